/* Variant packs: the buffers of one execution, and the shapes that override the graph's. */
#include "api/handles.h"
#include "descriptor/kinds.h"

typedef struct buffer {
    uint64_t uid;
    void *data;
    og_field dims, strides; /* unset without an override */
} buffer;

typedef struct og_pack {
    og_arena arena; /* holds it */
    buffer *buffers;
    size_t count;
    og_map by_uid;
} og_pack;

static og_key key_of(uint64_t uid) {
    return og_key_add((og_key){0}, uid);
}

static og_status read_buffers(og_pack *pack, og_field uids, og_field pointers, og_error *err) {
    if (uids.count != pointers.count)
        return og_fail(err, OG_INVALID_ARGUMENT, "the pack has %zu uids, but %zu pointers",
                       uids.count, pointers.count);
    if ((pack->buffers = OG_NEW(&pack->arena, buffer, uids.count)) == NULL)
        return og_fail_no_memory(err);
    for (; pack->count < uids.count; pack->count++) {
        buffer *b = &pack->buffers[pack->count];
        b->uid = ((const uint64_t *)uids.items)[pack->count];
        b->data = ((void *const *)pointers.items)[pack->count];
        if (b->data == NULL || og_map_get(&pack->by_uid, key_of(b->uid)) != NULL)
            return og_fail(err, OG_INVALID_ARGUMENT, "uid %" PRIu64 " %s", b->uid,
                           b->data == NULL ? "has a NULL pointer" : "is in the pack twice");
        if (!og_map_put(&pack->by_uid, key_of(b->uid), b))
            return og_fail_no_memory(err);
    }
    return OG_OK;
}

static bool are_positive(og_field list) {
    for (size_t i = 0; i < list.count; i++)
        if (((const int64_t *)list.items)[i] <= 0)
            return false;
    return true;
}

static og_status read_override(buffer *b, const og_descriptor *tensor, og_error *err) {
    if (b == NULL || b->dims.items != NULL)
        return og_fail(err, OG_INVALID_ARGUMENT,
                       b == NULL ? "it is not in the pack" : "it is given twice");
    b->dims = og_field_of(tensor, OG_TENSOR_DIMS);
    b->strides = og_field_of(tensor, OG_TENSOR_STRIDES);
    if (b->dims.items == NULL || b->strides.count != b->dims.count)
        return og_fail(err, OG_INVALID_ARGUMENT, "it needs dims and strides");
    if (!are_positive(b->dims) || !are_positive(b->strides))
        return og_fail(err, OG_INVALID_ARGUMENT, "dims and strides must be positive");
    return OG_OK;
}

static og_status blame_override(og_error *err, og_status status, uint64_t uid) {
    return status == OG_OK ? OG_OK
                           : og_error_wrap(err, status, "the override of uid %" PRIu64, uid);
}

static og_status fill_pack(og_pack *pack, const og_descriptor *d, og_error *err) {
    OG_TRY(read_buffers(pack, og_field_of(d, OG_PACK_UIDS), og_field_of(d, OG_PACK_POINTERS), err));
    const og_field overrides = og_field_of(d, OG_PACK_OVERRIDES);
    for (size_t i = 0; i < overrides.count; i++) {
        const og_descriptor *tensor = og_field_descriptor(overrides, i);
        const uint64_t uid = (uint64_t)og_field_int(og_field_of(tensor, OG_TENSOR_UID));
        buffer *b = og_map_get(&pack->by_uid, key_of(uid));
        OG_TRY(blame_override(err, read_override(b, tensor, err), uid));
    }
    return OG_OK;
}

og_status og_finalize_pack(og_descriptor *pack, og_error *err) {
    og_arena arena = {.allocator = &pack->context->allocator};
    og_pack *made = OG_NEW(&arena, og_pack, 1);
    if (made == NULL)
        return og_fail_no_memory(err);
    *made = (og_pack){arena, .by_uid = {.arena = &made->arena}};
    const og_status status = fill_pack(made, pack, err);
    if (status == OG_OK)
        pack->pack = made;
    else
        og_destroy_pack(made);
    return status;
}

void og_destroy_pack(og_pack *pack) {
    if (pack != NULL)
        og_arena_release(&pack->arena);
}

/* An axis of length 1 has no place in the order. */
static bool keeps_stride_order(const og_port *port, const og_tensor *given) {
    for (int outer = 0; port->strides != NULL && outer < port->rank; outer++)
        for (int inner = 0; inner < port->rank; inner++)
            if (given->dims[outer] > 1 && given->dims[inner] > 1 &&
                port->strides[outer] > port->strides[inner] &&
                given->strides[outer] <= given->strides[inner])
                return false;
    return true;
}

/* Without the graph's flag, an override can only fill in what the graph leaves open. */
static og_status check_override(const og_port *port, const og_tensor *given, bool is_enabled,
                                og_error *err) {
    if (!is_enabled && og_port_is_fixed(port))
        return og_fail(err, OG_INVALID_ARGUMENT, "OG_GRAPH_OVERRIDE_SHAPES is not true");
    if (port->rank != OG_RANK_UNKNOWN && port->rank != given->rank)
        return og_fail(err, OG_INVALID_ARGUMENT, "the rank is %d, not %d", given->rank, port->rank);
    for (int axis = 0; axis < port->rank; axis++)
        if (og_dim_is_known(port->dims[axis]) && given->dims[axis] > port->dims[axis])
            return og_fail(err, OG_INVALID_ARGUMENT,
                           "axis %d has the length %" PRId64 ", over the declared %" PRId64, axis,
                           given->dims[axis], port->dims[axis]);
    if (!keeps_stride_order(port, given))
        return og_fail(err, OG_INVALID_ARGUMENT, "the strides are not in the declared order");
    return OG_OK;
}

static og_status describe_buffer(const og_run *run, const og_port *port, const buffer *b,
                                 og_tensor *out, og_error *err) {
    *out = (og_tensor){sizeof *out, port->dtype, port->rank, port->dims, port->strides, b->data};
    if (b->dims.items == NULL)
        return og_port_is_fixed(port)
                   ? OG_OK
                   : og_fail(err, OG_INVALID_ARGUMENT,
                             "uid %" PRIu64 " has no fixed shape, and needs an override", b->uid);
    out->rank = (int)b->dims.count;
    out->dims = b->dims.items;
    out->strides = b->strides.items;
    const bool is_enabled = run->session->graph->options.override_shapes;
    return blame_override(err, check_override(port, out, is_enabled, err), b->uid);
}

typedef og_status binder(og_run *run, const char *name, const og_tensor *tensor, og_error *err);

static og_status bind_port(const og_pack *pack, og_run *run, const og_port *port, bool is_optional,
                           binder *bind, og_error *err) {
    const buffer *b = og_map_get(&pack->by_uid, key_of(port->uid));
    if (b == NULL)
        return is_optional
                   ? bind(run, port->name, NULL, err)
                   : og_fail(err, OG_INVALID_ARGUMENT, "the pack lacks uid %" PRIu64 " ('%s')",
                             port->uid, port->name);
    og_tensor tensor;
    OG_TRY(describe_buffer(run, port, b, &tensor, err));
    return bind(run, port->name, &tensor, err);
}

static og_status check_uids(const og_pack *pack, const og_session *session, og_error *err) {
    for (const buffer *b = pack->buffers; b < pack->buffers + pack->count; b++)
        if (og_find_port_by_uid(&session->inputs, b->uid) == NULL &&
            og_find_port_by_uid(&session->outputs, b->uid) == NULL)
            return og_fail(err, OG_INVALID_ARGUMENT, "no input or output has the uid %" PRIu64,
                           b->uid);
    return OG_OK;
}

og_status og_bind_pack(const og_descriptor *pack, og_run *run, og_error *err) {
    const og_session *session = run->session;
    OG_TRY(check_uids(pack->pack, session, err));
    for (size_t i = 0; i < session->inputs.count; i++) {
        const og_port *port = &session->inputs.items[i];
        OG_TRY(bind_port(pack->pack, run, port, port->has_default, og_run_bind_input, err));
    }
    /* A uid has one buffer, even if it is an output twice, or an input as well. */
    for (size_t i = 0; i < session->outputs.count; i++) {
        const og_port *port = &session->outputs.items[i];
        const og_value *value = session->graph->outputs.items[i]->use.value;
        if (!og_is_graph_input(value) && og_find_port_by_uid(&session->outputs, port->uid) == port)
            OG_TRY(
                bind_port(pack->pack, run, port, og_is_constant(value), og_run_bind_output, err));
    }
    return OG_OK;
}
