#include "formats/native/loader.h"

#include "base/crc.h"
#include "formats/native/sink.h"
#include "ops/ops.h"

#include <string.h>

typedef struct pending_check {
    og_bytes bytes;
    uint32_t crc;
    const char *what;
} pending_check;

typedef struct og_pending_checks {
    const og_storage *storage;
    OG_ARRAY(pending_check) list;
} og_pending_checks;

static og_status compare_checksums(uint32_t found, uint32_t stated, const char *what,
                                   og_error *err) {
    if (found == stated)
        return OG_OK;
    return og_fail(err, OG_INVALID_FILE,
                   "%s is damaged: its checksum is %08" PRIx32 ", not %08" PRIx32, what, found,
                   stated);
}

og_status og_check_now(og_bytes bytes, uint32_t crc, const char *what, og_error *err) {
    return compare_checksums(og_crc32c(0, bytes.data, bytes.size), crc, what, err);
}

/* Pages are given back on the way, since a run may never read most of a table. */
static uint32_t checksum_of_weights(const og_storage *storage, og_bytes weights) {
    enum { STEP = 4 << 20 };
    uint32_t crc = 0;
    for (size_t done = 0; done < weights.size; done += STEP) {
        const og_bytes part = {(const char *)weights.data + done,
                               (size_t)og_min(STEP, (int64_t)(weights.size - done))};
        crc = og_crc32c(crc, part.data, part.size);
        og_storage_evict(storage, part);
    }
    return crc;
}

static og_status run_checks(const void *state, og_error *err) {
    const og_pending_checks *checks = state;
    for (size_t i = 0; i < checks->list.count; i++) {
        const pending_check *check = &checks->list.items[i];
        OG_TRY(compare_checksums(checksum_of_weights(checks->storage, check->bytes), check->crc,
                                 check->what, err));
    }
    return OG_OK;
}

og_status og_check_later(og_loader *loader, og_bytes bytes, uint32_t crc, const char *what) {
    og_arena *arena = &loader->storage->arena;
    if (loader->checks == NULL)
        loader->checks = og_arena_copy(arena, &(og_pending_checks){loader->storage}, 1,
                                       sizeof(og_pending_checks));
    const pending_check check = {bytes, crc, og_arena_string(arena, what, strlen(what))};
    if (loader->checks == NULL || check.what == NULL ||
        !OG_PUSH(arena, &loader->checks->list, check))
        return og_fail_no_memory(loader->err);
    return OG_OK;
}

og_status og_accept_version(og_loader *loader, uint64_t major, uint64_t minor) {
    if (major == 0)
        return og_fail(loader->err, OG_INVALID_FILE, "the format has no version 0.%" PRIu64, minor);
    if (major > OG_FORMAT_MAJOR)
        return og_fail(loader->err, OG_UNSUPPORTED,
                       "is of format version %" PRIu64 ".%" PRIu64
                       ", which needs a newer opgraph: this one reads up to %d.x",
                       major, minor, OG_FORMAT_MAJOR);
    loader->minor = minor;
    return OG_OK;
}

og_status og_start_loader(og_graph *graph, og_loader *out_loader, og_error *err) {
    *out_loader = (og_loader){graph, og_own_storage(graph), .err = err};
    og_begin_loading(graph);
    return out_loader->storage != NULL ? OG_OK : og_fail_no_memory(err);
}

static og_status complete(og_loader *loader) {
    if (loader->checks != NULL) {
        loader->storage->check = run_checks;
        loader->storage->check_state = loader->checks;
    }
    if (loader->inference_reads_weights)
        OG_TRY(og_storage_check(loader->storage, loader->err));
    OG_TRY(og_graph_commit(loader->root, loader->err));
    return og_graph_validate(loader->root, loader->err);
}

og_status og_finish_loader(og_loader *loader, og_status status) {
    if (status == OG_OK)
        status = complete(loader);
    if (status == OG_INVALID_ARGUMENT) /* the arguments came from the file */
        status = OG_INVALID_FILE;
    if (status != OG_OK && loader->err != NULL)
        loader->err->status = status;
    if (status != OG_OK && status != OG_NO_MEMORY && loader->minor > OG_FORMAT_MINOR)
        og_error_prefix(loader->err, "its format version %d.%" PRIu64 " is newer than %d.%d",
                        OG_FORMAT_MAJOR, loader->minor, OG_FORMAT_MAJOR, OG_FORMAT_MINOR);
    return status;
}

og_status og_add_dim(og_read_shape *shape, int64_t length, const char *name, og_error *err) {
    if (shape->rank == OG_MAX_RANK)
        return og_fail(err, OG_UNSUPPORTED, "a shape has over %d axes", OG_MAX_RANK);
    shape->dims[shape->rank] = length;
    shape->names[shape->rank++] = name;
    return OG_OK;
}

static og_type type_of(og_dtype dtype, const og_read_shape *shape) {
    og_type type = {dtype, shape->has_rank ? shape->rank : OG_RANK_UNKNOWN};
    memcpy(type.dims, shape->dims, sizeof type.dims);
    return type;
}

og_status og_find_data_type(og_read_tensor *tensor, og_error *err) {
    const og_read_shape *shape = tensor->data_shape.has_rank ? &tensor->data_shape : &tensor->shape;
    tensor->data.type = type_of(tensor->desc.dtype, shape);
    if (og_dtype_bits(tensor->desc.dtype) == 0 || !og_type_is_static(&tensor->data.type))
        return og_fail(err, OG_INVALID_FILE, "data needs a type and a fixed shape");
    return og_type_check(&tensor->data.type, err);
}

og_status og_find_weights(og_loader *loader, og_bytes weights, uint64_t offset, og_literal *data) {
    og_error *err = loader->err;
    const size_t size = og_type_bytes(&data->type);
    if (offset > weights.size || size > weights.size - offset)
        return og_fail(err, OG_INVALID_FILE,
                       "needs %zu bytes from byte %" PRIu64 " of the weights, which have %zu", size,
                       offset, weights.size);
    /* Bytes that tensors share are checked for each. */
    loader->claimed_size += size;
    if (loader->claimed_size > weights.size)
        OG_TRY_LIMIT(loader->root->arena, folding_work, loader->claimed_size - weights.size,
                     "the tensors that share weights would take over %s steps", err);
    data->data = (const char *)weights.data + offset;
    return OG_OK;
}

og_status og_check_bools(const uint8_t *bools, int64_t count, og_error *err) {
    for (int64_t i = 0; i < count; i++)
        if (bools[i] > 1)
            return og_fail(err, OG_INVALID_FILE, "bool %" PRId64 " is neither 0 nor 1", i);
    return OG_OK;
}

static og_status check_tensor(const og_read_tensor *tensor, og_error *err) {
    const og_type declared = type_of(tensor->desc.dtype, &tensor->shape);
    const bool has_data = tensor->data.data != NULL;
    if (tensor->stride_count > 0 && tensor->stride_count != (size_t)tensor->shape.rank)
        return og_fail(err, OG_INVALID_FILE, "has %zu strides for %d dims", tensor->stride_count,
                       tensor->shape.rank);
    if (tensor->stride_count > 0 && has_data && tensor->desc.role == OG_ROLE_CONSTANT)
        return og_fail(err, OG_INVALID_FILE, "a constant's data is dense, so it has no strides");
    if (tensor->data_shape.has_rank && (!has_data || tensor->desc.role != OG_ROLE_INPUT))
        return og_fail(err, OG_INVALID_FILE, "only an input's default can have a shape of its own");
    if (has_data && og_shapes_conflict(&declared, &tensor->data.type))
        return og_fail(err, OG_INVALID_GRAPH, "has shape %s, but its default has %s",
                       og_shape_text(&declared).text, og_shape_text(&tensor->data.type).text);
    if (has_data && declared.dtype == OG_BOOL)
        return og_check_bools(tensor->data.data, og_type_count(&tensor->data.type), err);
    return OG_OK;
}

og_status og_load_tensor(og_loader *loader, og_graph *graph, const og_read_tensor *tensor) {
    OG_TRY(check_tensor(tensor, loader->err));
    og_value_desc desc = tensor->desc;
    desc.struct_size = sizeof desc;
    desc.has_uid = desc.borrows_data = true;
    desc.rank = tensor->shape.has_rank ? tensor->shape.rank : OG_UNKNOWN;
    desc.dims = tensor->shape.has_rank ? tensor->shape.dims : NULL;
    desc.dim_names = tensor->shape.names;
    desc.strides = tensor->stride_count > 0 ? tensor->strides : NULL;
    desc.data = tensor->data.data;
    desc.data_rank = tensor->data.type.rank;
    desc.data_dims = tensor->data.type.dims;
    return og_graph_add_value(graph, &desc, NULL, loader->err);
}

og_status og_load_output(og_loader *loader, og_graph *graph, uint64_t uid, const char *name,
                         const og_read_shape *hint) {
    const og_output_desc desc = {sizeof desc, og_graph_find_value(graph, uid),    name,
                                 hint->rank,  hint->has_rank ? hint->dims : NULL, hint->names};
    if (desc.value == NULL)
        return og_fail(loader->err, OG_INVALID_GRAPH, "no tensor has the uid %" PRIu64, uid);
    return og_graph_set_output(graph, graph->outputs.count, &desc, loader->err);
}

og_status og_start_draft(og_loader *loader, og_graph *graph, const char *kind,
                         og_draft *out_draft) {
    *out_draft =
        (og_draft){loader, graph, {graph->arena->allocator}, .desc = {sizeof(og_op_desc), kind}};
    out_draft->inputs = (og_port_list){out_draft->first_inputs, 0, OG_USUAL_PORTS};
    out_draft->outputs = (og_port_list){out_draft->first_outputs, 0, OG_USUAL_PORTS};
    OG_TRY(og_check_node_count(graph->arena, ++loader->node_count, loader->err));
    return og_op_find_listed(graph->editor->context, kind, &out_draft->op, loader->err);
}

og_status og_draft_port(og_draft *draft, og_port_list *ports, const uint64_t *uid) {
    og_value *value = uid != NULL ? og_graph_find_value(draft->graph, *uid) : NULL;
    if (uid != NULL && value == NULL) {
        const og_value_desc result = {sizeof result, OG_ROLE_RESULT, true, *uid};
        OG_TRY(og_graph_add_value(draft->graph, &result, &value, draft->loader->err));
    }
    return OG_PUSH(&draft->arena, ports, value) ? OG_OK : og_fail_no_memory(draft->loader->err);
}

og_status og_draft_attr(og_draft *draft, const char *name, og_attr **out_attr) {
    og_error *err = draft->loader->err;
    const og_attr_spec *spec = og_attr_spec_of(draft->op, name);
    if (spec == NULL)
        return og_fail(err, OG_INVALID_GRAPH, "%s has no attribute '%.300s'", draft->op->name,
                       name);
    for (size_t i = 0; i < draft->attrs.count; i++)
        if (draft->attrs.items[i].name == spec->name)
            return og_fail(err, OG_INVALID_GRAPH, "attribute '%s' is given twice", name);
    if (!OG_PUSH(&draft->arena, &draft->attrs, (og_attr){spec->name, spec->kind}))
        return og_fail_no_memory(err);
    *out_attr = &draft->attrs.items[draft->attrs.count - 1];
    return OG_OK;
}

og_status og_draft_tensor(og_draft *draft, const og_read_tensor *tensor, og_attr *attr) {
    if (tensor->data.data == NULL)
        return og_fail(draft->loader->err, OG_INVALID_FILE, "the tensor has no data");
    OG_TRY(check_tensor(tensor, draft->loader->err));
    attr->value.tensor = og_tensor_of(&draft->arena, &tensor->data);
    return attr->value.tensor != NULL ? OG_OK : og_fail_no_memory(draft->loader->err);
}

og_status og_draft_subgraph(og_draft *draft, og_attr *attr, og_graph_reader *read, void *state) {
    og_loader *loader = draft->loader;
    if (loader->depth == OG_MAX_NESTING)
        return og_fail(loader->err, OG_UNSUPPORTED, "subgraphs nest over %d deep", OG_MAX_NESTING);
    og_graph *subgraph = NULL;
    OG_TRY(og_graph_create(loader->root->editor->context, NULL, &subgraph, loader->err));
    attr->value.graph = subgraph;
    og_begin_loading(subgraph);
    loader->depth++;
    const og_status status = read(state, subgraph);
    loader->depth--;
    return status;
}

static bool is_shaped_by_weights(const og_node *node) {
    for (int i = 0; i < node->input_count; i++)
        if (og_is_shape_input(node, i) && og_is_constant(og_input(node, i)) &&
            og_type_bytes(og_input_type(node, i)) > OG_MAX_INLINE_BYTES)
            return true;
    return false;
}

static og_status add_node(og_draft *draft, og_node **out_node) {
    og_loader *loader = draft->loader;
    /* It would be given as many as its attributes call for. */
    if (draft->outputs.count == 0 && (draft->op->outputs.min > 0 || draft->op->output_count))
        return og_fail(loader->err, OG_INVALID_GRAPH, "the %s has no outputs", draft->op->name);
    og_op_desc *desc = &draft->desc;
    desc->input_count = draft->inputs.count;
    desc->inputs = draft->inputs.items;
    desc->output_count = draft->outputs.count;
    desc->outputs = draft->outputs.count > 0 ? draft->outputs.items : NULL;
    desc->attr_count = draft->attrs.count;
    desc->attrs = draft->attrs.items;
    OG_TRY(og_graph_add_op(draft->graph, desc, out_node, loader->err));
    loader->inference_reads_weights |= is_shaped_by_weights(*out_node);
    return OG_OK;
}

og_status og_finish_draft(og_draft *draft, og_status status, og_node **out_node) {
    if (status == OG_OK)
        status = add_node(draft, out_node != NULL ? out_node : &(og_node *){NULL});
    for (size_t i = 0; i < draft->attrs.count; i++)
        if (draft->attrs.items[i].kind == OG_KIND_GRAPH)
            og_graph_destroy((og_graph *)draft->attrs.items[i].value.graph);
    og_arena_release(&draft->arena);
    return status;
}
