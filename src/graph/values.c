/* Describing values, and reading them back. */
#include "graph/change.h"

#include "ir/binding.h"

static og_status read_dim(og_change *c, int axis, int64_t length, const char *name, og_dim *out) {
    if (length < OG_UNKNOWN)
        return og_fail(c->err, OG_INVALID_ARGUMENT, "axis %d has the length %" PRId64, axis,
                       length);
    *out = length;
    if (length == OG_UNKNOWN && name != NULL && name[0] != '\0')
        OG_NEED(c, og_intern_symbol(c->graph, name, out));
    return OG_OK;
}

og_status og_read_type(og_change *c, og_dtype dtype, int rank, const int64_t *dims,
                       const char *const *dim_names, bool may_be_scalar, const og_type **out_type) {
    if (dtype != OG_DTYPE_UNSET && !og_is_dtype(dtype))
        return og_fail(c->err, OG_INVALID_ARGUMENT, "%d is not an element type", (int)dtype);
    if (rank < OG_UNKNOWN || rank > OG_MAX_RANK)
        return og_fail(c->err, rank < 0 ? OG_INVALID_ARGUMENT : OG_UNSUPPORTED,
                       "the rank is %d, not 0 to %d", rank, OG_MAX_RANK);
    if (rank > 0 && dims == NULL)
        return og_fail(c->err, OG_INVALID_ARGUMENT, "the rank is %d, but dims is NULL", rank);
    if (rank > 0 && og_is_container(dtype))
        return og_fail(c->err, OG_INVALID_ARGUMENT, "%s has no shape", og_dtype_name(dtype));
    const bool has_shape = (dims != NULL || may_be_scalar) && !og_is_container(dtype);
    og_type type = {dtype, has_shape ? rank : OG_RANK_UNKNOWN};
    for (int axis = 0; axis < rank; axis++)
        OG_TRY(read_dim(c, axis, dims[axis], dim_names != NULL ? dim_names[axis] : NULL,
                        &type.dims[axis]));
    OG_TRY(og_type_check(&type, c->err));
    const og_type *interned = og_intern_type(c->graph, &type);
    OG_NEED(c, interned);
    *out_type = interned;
    return OG_OK;
}

og_status og_read_elements(og_change *c, const og_tensor *given, bool borrows,
                           og_literal *out_literal) {
    og_binding from;
    OG_TRY(og_binding_read_unaligned(given, &from, c->err));
    const og_type *type = &from.type;
    *out_literal = (og_literal){*type, from.data};
    if (borrows)
        return og_binding_is_dense(&from)
                   ? OG_OK
                   : og_fail(c->err, OG_INVALID_ARGUMENT, "data that is borrowed must be dense");
    og_storage *storage = og_own_storage(c->graph);
    uint8_t *elements = storage ? og_arena_alloc(&storage->arena, og_type_bytes(type), 1) : NULL;
    OG_NEED(c, elements);
    og_binding_copy_dense(&from, elements);
    out_literal->data = elements;
    return OG_OK;
}

static og_status check_role(og_change *c, const og_value *value, const og_value_desc *desc,
                            const og_type *type) {
    const bool is_given = desc->role == OG_ROLE_INPUT || desc->role == OG_ROLE_CONSTANT;
    if (!is_given && desc->role != OG_ROLE_RESULT && desc->role != OG_ROLE_VARIABLE)
        return og_fail(c->err, OG_INVALID_ARGUMENT, "%d is not a role", (int)desc->role);
    if (value->producer != NULL && desc->role != OG_ROLE_RESULT)
        return og_fail(c->err, OG_INVALID_GRAPH, "must be a result, since %s produces it",
                       og_node_text(value->producer).text);
    if (og_is_container(type->dtype) &&
        (desc->data != NULL || desc->role == OG_ROLE_CONSTANT || desc->role == OG_ROLE_VARIABLE))
        return og_fail(c->err, OG_INVALID_ARGUMENT,
                       "%s can only be a result, or an input without data",
                       og_dtype_name(type->dtype));
    if (!is_given && (desc->data != NULL || desc->is_by_value))
        return og_fail(c->err, OG_INVALID_ARGUMENT, "only a constant or an input can %s",
                       desc->data != NULL ? "have data" : "be passed by value");
    if (desc->data != NULL && (type->dtype == OG_DTYPE_UNSET ||
                               (desc->role == OG_ROLE_CONSTANT && !og_type_is_static(type))))
        return og_fail(c->err, OG_INVALID_ARGUMENT, "data needs a type and a fixed shape");
    if (desc->is_by_value && (!og_type_is_static(type) || og_type_count(type) != 1))
        return og_fail(c->err, OG_INVALID_ARGUMENT,
                       "to be passed by value it must be a single element, but it has shape %s",
                       og_shape_text(type).text);
    return OG_OK;
}

static og_status set_uid(og_change *c, og_value *value, uint64_t uid) {
    og_graph *graph = c->graph;
    if (uid == value->uid.number)
        return OG_OK;
    if (og_graph_find_value(graph, uid) != NULL)
        return og_fail(c->err, OG_INVALID_GRAPH, "uid %" PRIu64 " is already in use", uid);
    OG_NEED(c, og_index_remove(&graph->uids, &value->uid, c->journal));
    value->uid.number = uid;
    OG_NEED(c, og_index_add(&graph->uids, &value->uid, graph->arena, c->journal));
    return OG_OK;
}

static og_status set_strides(og_change *c, og_value *value, const int64_t *strides) {
    const og_type *type = value->declared;
    value->has_declared_strides = strides != NULL && type->rank != 0;
    value->strides = NULL;
    if (!value->has_declared_strides)
        return OG_OK;
    if (type->rank == OG_RANK_UNKNOWN)
        return og_fail(c->err, OG_INVALID_ARGUMENT, "strides need a rank and dims");
    for (int axis = 0; axis < type->rank; axis++)
        if (strides[axis] > OG_MAX_ELEMENTS || strides[axis] < -OG_MAX_ELEMENTS)
            return og_fail(c->err, OG_INVALID_ARGUMENT, "the stride of axis %d is over 2^48", axis);
    OG_NEED(c, value->strides =
                   og_intern_bytes(c->graph, strides, (size_t)type->rank * sizeof *strides));
    return OG_OK;
}

/* NULL unless the value is a constant with data, or an input with a default. */
static const void *elements_of(const og_value *value) {
    const og_literal *fallback = og_fallback_of(value);
    return fallback != NULL ? fallback->data : og_is_constant(value) ? value->data : NULL;
}

/* Elements that the value already has are not copied again. */
static og_status read_data(og_change *c, const og_value *value, const og_value_desc *desc,
                           const og_type *type, og_literal *out_literal) {
    if (!og_type_is_static(type)) {
        const og_type *open = type;
        OG_TRY(og_read_type(c, open->dtype, desc->data_rank, desc->data_dims, NULL, true, &type));
        if (!og_type_is_static(type) || og_shapes_conflict(open, type))
            return og_fail(c->err, OG_INVALID_ARGUMENT,
                           "has shape %s, which the data's %s does not fix",
                           og_shape_text(open).text, og_shape_text(type).text);
    }
    const og_literal *fallback = og_fallback_of(value);
    const bool is_own = desc->data == elements_of(value) &&
                        og_same_type(type, fallback != NULL ? &fallback->type : value->type);
    const og_tensor tensor = {sizeof tensor,
                              type->dtype,
                              type->rank,
                              type->dims,
                              desc->role == OG_ROLE_CONSTANT ? desc->strides : NULL,
                              (void *)desc->data};
    return og_read_elements(c, &tensor, desc->borrows_data || (is_own && tensor.strides == NULL),
                            out_literal);
}

/* Enters the value among the inputs or the constants, where it keeps its place if it had one. */
static og_status set_role(og_change *c, og_value *value, og_role role, const og_literal *literal) {
    og_graph *graph = c->graph;
    const bool is_constant = role == OG_ROLE_CONSTANT && literal != NULL;
    const bool is_input = role != OG_ROLE_RESULT && !is_constant;
    if (is_constant != og_is_constant(value) || is_input != og_is_graph_input(value)) {
        OG_TRY(og_unlist_value(c, value));
        OG_WILL_CHANGE(c, graph->inputs);
        OG_WILL_CHANGE(c, graph->constants);
        value->position = (int)(is_input ? graph->inputs.count : graph->constants.count);
        OG_NEED(c, !is_input || OG_PUSH(graph->arena, &graph->inputs, (og_graph_input){value}));
        OG_NEED(c, !is_constant || OG_PUSH(graph->arena, &graph->constants, value));
    }
    value->role = role;
    value->key = is_constant ? og_literal_key(literal) : (og_key){0};
    if (value->producer == NULL)
        value->data = is_constant ? literal->data : NULL;
    if (!is_input)
        return OG_OK;
    og_graph_input *input = &graph->inputs.items[value->position];
    OG_WILL_CHANGE(c, *input);
    input->fallback = NULL;
    if (literal != NULL)
        OG_NEED(c, input->fallback = og_arena_copy(graph->arena, literal, 1, sizeof *literal));
    return OG_OK;
}

static og_status describe(og_change *c, og_value *value, const og_value_desc *desc) {
    const og_type *type = NULL;
    og_literal literal;
    OG_WILL_CHANGE(c, *value);
    OG_TRY(og_copy_name(c, desc->name, &value->name));
    OG_TRY(og_read_type(c, desc->dtype, desc->rank, desc->dims, desc->dim_names,
                        desc->role != OG_ROLE_RESULT, &type));
    OG_TRY(check_role(c, value, desc, type));
    if (desc->data != NULL)
        OG_TRY(read_data(c, value, desc, type, &literal));
    if (desc->has_uid)
        OG_TRY(set_uid(c, value, desc->uid));
    OG_TRY(set_role(c, value, desc->role, desc->data != NULL ? &literal : NULL));
    value->declared = type;
    value->is_by_value = desc->is_by_value;
    value->is_described = true;
    OG_TRY(set_strides(c, value, og_is_constant(value) ? NULL : desc->strides));
    return og_refresh_value(c, value);
}

static og_status describe_by_name(og_change *c, og_value *value, const og_value_desc *desc) {
    const og_status status = describe(c, value, desc);
    return status == OG_OK ? OG_OK : og_error_wrap(c->err, status, "%s", og_value_text(value).text);
}

static og_status add_value(og_change *c, const og_value_desc *desc, og_value **out_value) {
    *out_value = desc->has_uid ? og_graph_find_value(c->graph, desc->uid) : NULL;
    if (*out_value == NULL)
        OG_TRY(og_new_value(c, desc->has_uid ? &desc->uid : NULL, out_value));
    else if ((*out_value)->is_described)
        return og_fail(c->err, OG_INVALID_GRAPH, "uid %" PRIu64 " is already in use", desc->uid);
    return describe_by_name(c, *out_value, desc);
}

og_status og_graph_add_value(og_graph *graph, const og_value_desc *desc, og_value **out_value,
                             og_error *err) {
    og_change c;
    og_value_desc known;
    og_value *value = NULL;
    OG_TRY(og_read_struct("og_value_desc", desc, &known, sizeof known, err));
    OG_TRY(og_change_graph(graph, &c, err));
    OG_TRY(og_finish_change(&c, add_value(&c, &known, &value)));
    if (out_value != NULL)
        *out_value = value;
    return OG_OK;
}

og_status og_graph_add_input(og_graph *graph, const char *name, og_dtype dtype, int rank,
                             const int64_t *dims, og_value **out_value, og_error *err) {
    const og_value_desc desc = {sizeof desc,    OG_ROLE_INPUT, .name = name,
                                .dtype = dtype, .rank = rank,  .dims = dims};
    return og_graph_add_value(graph, &desc, out_value, err);
}

og_status og_graph_add_constant(og_graph *graph, const char *name, const og_tensor *tensor,
                                og_value **out_value, og_error *err) {
    og_binding from;
    const og_status status = og_binding_read_unaligned(tensor, &from, err);
    if (status != OG_OK)
        return og_error_wrap(err, status, "constant '%s'", name != NULL ? name : "");
    const og_value_desc desc = {sizeof desc,
                                OG_ROLE_CONSTANT,
                                .name = name,
                                .dtype = from.type.dtype,
                                .rank = from.type.rank,
                                .dims = from.type.dims,
                                .strides = from.strides,
                                .data = from.data};
    return og_graph_add_value(graph, &desc, out_value, err);
}

og_status og_value_set_desc(og_value *value, const og_value_desc *desc, og_error *err) {
    og_change c;
    og_value_desc known;
    OG_TRY(og_read_struct("og_value_desc", desc, &known, sizeof known, err));
    OG_TRY(og_change_value(value, &c, err));
    return og_finish_change(&c, describe_by_name(&c, value, &known));
}

/* The compiler's constants are results to it. */
static og_role role_of(const og_value *value) {
    return value->producer == NULL && og_is_constant(value) ? OG_ROLE_CONSTANT : value->role;
}

og_status og_value_get_desc(const og_value *value, og_value_desc *out_desc, og_error *err) {
    if (value == NULL || out_desc == NULL)
        return og_fail(err, OG_INVALID_ARGUMENT, "%s is NULL", value ? "out_desc" : "the value");
    const void *data = value->producer == NULL ? elements_of(value) : NULL;
    if (data != NULL)
        OG_TRY(og_check_storages(value->graph, err));
    const og_interned_type *type = og_interned(data != NULL ? value->type : value->declared);
    const og_literal *fallback = og_fallback_of(value);
    const og_value_desc desc = {.role = role_of(value),
                                .has_uid = true,
                                .uid = value->uid.number,
                                .name = value->name,
                                .dtype = type->type.dtype,
                                .rank = type->type.rank,
                                .dims = type->dims,
                                .dim_names = type->dim_names,
                                .strides = value->has_declared_strides ? value->strides : NULL,
                                .data = data,
                                .is_by_value = value->is_by_value,
                                .data_rank = fallback != NULL ? fallback->type.rank : 0,
                                .data_dims = fallback != NULL ? fallback->type.dims : NULL};
    og_write_struct(out_desc, &desc, sizeof desc);
    return OG_OK;
}

void og_value_get_info(const og_value *value, og_value_info *out_info) {
    const og_interned_type *type = og_interned(value->type);
    const og_value_info info = {
        .role = role_of(value),
        .uid = value->uid.number,
        .name = value->name != NULL ? value->name : "",
        .dtype = type->type.dtype,
        .rank = type->type.rank,
        .dims = type->dims,
        .dim_names = type->dim_names,
        .strides = og_strides_of(value),
        .producer = value->producer,
        .output_index = value->producer != NULL ? (size_t)value->position : 0,
        .version = value->version,
        .is_virtual = role_of(value) == OG_ROLE_RESULT && value->output_uses == 0,
        .is_output = value->output_uses > 0,
        .is_by_value = value->is_by_value,
        .is_constant = value->never_varies || og_is_constant(value),
        .is_removed = value->removed};
    og_write_struct(out_info, &info, sizeof info);
}

size_t og_value_consumers(const og_value *value, og_consumer *out_consumers, size_t capacity) {
    size_t count = 0;
    OG_FOR_USES (use, value) {
        count += use->node != NULL;
    }
    size_t position = count;
    for (const og_use *use = value->uses; use != NULL && capacity > 0; use = use->next)
        if (use->node != NULL && --position < capacity)
            out_consumers[position] = (og_consumer){use->node, (size_t)(use - use->node->inputs)};
    return count;
}
