/* Reading a whole graph. */
#include "formats/hipdnn/meanings.h"
#include "formats/hipdnn/reader.h"
#include "formats/vendor/inputs.h"

#include <string.h>

static bool has(json_object *object, const char *key) {
    return json_object_object_get_ex(object, key, NULL);
}

/* NULL if no string in the tree is a sweep's placeholder. */
static const char *find_placeholder(json_object *value) {
    const char *found = NULL;
    if (json_object_is_type(value, json_type_string)) {
        const char *text = json_object_get_string(value);
        return strncmp(text, "${case.", strlen("${case.")) == 0 ? text : NULL;
    }
    if (json_object_is_type(value, json_type_array))
        for (size_t i = 0; found == NULL && i < json_object_array_length(value); i++)
            found = find_placeholder(json_object_array_get_idx(value, i));
    if (json_object_is_type(value, json_type_object)) {
        struct json_object_iter each;
        json_object_object_foreachC(value, each) {
            found = found != NULL ? found : find_placeholder(each.val);
        }
    }
    return found;
}

static og_status refuse_lookalikes(og_hipdnn_reader *r, json_object *root) {
    if (has(root, "json_version") && has(root, "context"))
        return og_fail(r->err, OG_UNSUPPORTED,
                       "this is cudnn-frontend's JSON, which is another format than hipDNN's");
    if (has(root, "cases") && !has(root, "nodes"))
        return og_fail(r->err, OG_UNSUPPORTED, "this lists the cases of a sweep, and is no graph");
    const char *placeholder = find_placeholder(root);
    if (placeholder != NULL)
        return og_fail(r->err, OG_UNSUPPORTED,
                       "this is a sweep's template: fill in \"%.200s\" and the like from a case",
                       placeholder);
    int64_t major = OG_HIPDNN_MAJOR;
    const char *key = "min_required_engine_api_version";
    json_object *version = json_object_object_get(root, key);
    OG_TRY(og_hipdnn_blame(r, key, og_hipdnn_get_element(r, version, "major", OG_I64, &major)));
    if (major > OG_HIPDNN_MAJOR)
        return og_fail(r->err, OG_UNSUPPORTED, "%s is %" PRId64 ", and only %d is known", key,
                       major, OG_HIPDNN_MAJOR);
    return OG_OK;
}

static og_status read_options(og_hipdnn_reader *r, json_object *root) {
    og_graph_options options = {sizeof options, .ports_by_uid = true};
    /* The early name of each comes first, and so gives way. */
    const struct {
        const char *key;
        og_dtype *dtype;
    } types[] = {{"compute_type", &options.compute_dtype},
                 {"compute_data_type", &options.compute_dtype},
                 {"intermediate_type", &options.intermediate_dtype},
                 {"intermediate_data_type", &options.intermediate_dtype},
                 {"io_type", &options.io_dtype},
                 {"io_data_type", &options.io_dtype}};
    for (size_t i = 0; i < OG_COUNT_OF(types); i++)
        OG_TRY(og_hipdnn_get_dtype(r, root, types[i].key, types[i].dtype));
    OG_TRY(og_hipdnn_get_text(r, root, "name", &options.name));
    options.has_preferred_engine = json_object_object_get(root, "preferred_engine_id") != NULL;
    OG_TRY(
        og_hipdnn_get_element(r, root, "preferred_engine_id", OG_I64, &options.preferred_engine));
    OG_TRY(og_hipdnn_get_element(r, root, "is_override_shape_enabled", OG_BOOL,
                                 &options.override_shapes));
    return og_graph_set_options(r->graph, &options, r->err);
}

static og_status read_list(og_hipdnn_reader *r, json_object *root, const char *key,
                           og_status (*read_item)(og_hipdnn_reader *r, json_object *item)) {
    OG_TRY(og_hipdnn_require(r, root, key));
    json_object *list = json_object_object_get(root, key);
    if (!json_object_is_type(list, json_type_array))
        return og_hipdnn_blame(r, key, og_json_mismatch(list, "a list", r->err));
    for (size_t i = 0; i < json_object_array_length(list); i++) {
        const og_status status = read_item(r, json_object_array_get_idx(list, i));
        if (status != OG_OK)
            return og_error_wrap(r->err, status, "%s[%zu]", key, i);
    }
    return OG_OK;
}

static og_status add_tensor(og_hipdnn_reader *r, og_hipdnn_tensor *tensor) {
    og_value_desc *desc = &tensor->desc;
    const bool is_given = !tensor->is_produced && (!tensor->is_virtual || desc->is_by_value);
    if (!is_given && !tensor->is_produced && !tensor->is_read)
        return OG_OK;
    if (is_given && desc->dims == NULL && !desc->is_by_value)
        return og_fail(r->err, OG_INVALID_FILE, "tensor %" PRId64 " is an input, but has no dims",
                       (int64_t)desc->uid);
    if (is_given)
        desc->role =
            desc->data != NULL && !tensor->is_runtime_scalar ? OG_ROLE_CONSTANT : OG_ROLE_INPUT;
    return og_graph_add_value(r->graph, desc, &tensor->value, r->err);
}

/* NULL if there is no memory. */
static og_value **values_of(og_hipdnn_reader *r, const og_hipdnn_tensors *tensors) {
    og_value **values = OG_NEW(&r->scratch, og_value *, tensors->count);
    for (size_t i = 0; values != NULL && i < tensors->count; i++)
        values[i] = tensors->items[i] != NULL ? tensors->items[i]->value : NULL;
    return values;
}

static og_status add_node(og_hipdnn_reader *r, const og_hipdnn_draft *draft) {
    og_op_desc desc = draft->desc;
    desc.struct_size = sizeof desc;
    desc.kind = draft->op->name;
    desc.input_count = draft->inputs.count;
    desc.inputs = values_of(r, &draft->inputs);
    desc.output_count = draft->outputs.count;
    desc.outputs = values_of(r, &draft->outputs);
    desc.attr_count = draft->attrs.count;
    desc.attrs = draft->attrs.items;
    if (desc.inputs == NULL || desc.outputs == NULL)
        return og_fail_no_memory(r->err);
    og_node *node = NULL;
    OG_TRY(og_graph_add_op(r->graph, &desc, &node, r->err));
    return og_hipdnn_settle_meanings(node, r->options, r->err);
}

static og_status read_graph(og_hipdnn_reader *r, json_object *root) {
    OG_TRY(refuse_lookalikes(r, root));
    og_begin_loading(r->graph);
    OG_TRY(read_options(r, root));
    OG_TRY(read_list(r, root, "tensors", og_hipdnn_read_tensor));
    OG_TRY(read_list(r, root, "nodes", og_hipdnn_read_node));
    if (r->drafts.count == 0)
        return og_fail(r->err, OG_INVALID_FILE, "the graph has no nodes");
    for (size_t i = 0; i < r->tensors.count; i++)
        OG_TRY(add_tensor(r, r->tensors.items[i]));
    for (size_t i = 0; i < r->drafts.count; i++)
        OG_TRY(add_node(r, &r->drafts.items[i]));
    for (size_t i = 0; i < r->tensors.count; i++)
        if (r->tensors.items[i]->is_produced && !r->tensors.items[i]->is_virtual)
            OG_TRY(og_graph_add_output(r->graph, r->tensors.items[i]->value, r->err));
    OG_TRY(og_graph_commit(r->graph, r->err));
    return og_graph_validate(r->graph, r->err);
}

og_status og_hipdnn_read(og_graph *graph, og_bytes text, const char *path,
                         const og_load_options *options, og_error *err) {
    og_hipdnn_reader r = {
        graph, options, {graph->arena->allocator}, .by_uid = {&r.scratch}, .err = err};
    json_object *root = NULL;
    OG_TRY(og_json_check_node_count(text, "\"nodes\"", &r.scratch, err));
    OG_TRY(og_json_parse(text, &r.scratch, &root, err));
    og_status status = json_object_is_type(root, json_type_object)
                           ? og_json_check_exact(text, &r.scratch, err)
                           : og_json_mismatch(root, "an object", err);
    if (status == OG_OK)
        status = read_graph(&r, root);
    json_object_put(root);
    og_arena_release(&r.scratch);
    return status == OG_OK ? og_load_weights(graph, path, err) : status;
}
