#include "quantize_constants.h"

#include "verify_compare.h"

int64_t int_attribute(const og_node *node, const char *name) {
    og_attr_value value;
    return og_node_get_attr(node, name, &value) ? value.i : 0;
}

double float_attribute(const og_node *node, const char *name) {
    og_attr_value value;
    return og_node_get_attr(node, name, &value) ? value.f : 1;
}

bool is_among(const og_node *node, const char *kinds) {
    const char *kind = node != NULL ? node_info(node).kind : "";
    const size_t length = strcspn(kind, "-");
    for (const char *word = kinds; *word != '\0'; word += strspn(word, " ")) {
        const size_t word_length = strcspn(word, " ");
        if (word_length == length && memcmp(word, kind, length) == 0)
            return true;
        word += word_length;
    }
    return false;
}

static bool check_plain(void *is_plain, og_node *node) {
    return *(bool *)is_plain = strstr(node_info(node).kind, "Dequantize") == NULL;
}

bool is_plain_constant(const og_graph *graph, const og_value *value) {
    if (value == NULL)
        return false;
    const og_value_info info = value_info(value);
    bool is_plain = info.is_constant && info.dtype == OG_F32 && info.rank >= 0;
    for (int axis = 0; axis < info.rank; axis++)
        is_plain &= info.dims[axis] > 0;
    if (is_plain && info.producer != NULL)
        return og_graph_visit(graph, &info.producer, 1, check_plain, &is_plain, NULL) == OG_OK &&
               is_plain;
    og_value_desc desc = {sizeof desc};
    /* One that is damaged is left for its reader to report. */
    return is_plain && (og_value_get_desc(value, &desc, NULL) != OG_OK || desc.data != NULL);
}

bool read_constant(const og_graph *graph, og_value *value, heap *memory, const void **out_elements,
                   og_error *err) {
    og_value_desc desc = {sizeof desc};
    if (og_value_get_desc(value, &desc, err) != OG_OK)
        return false;
    if ((*out_elements = desc.data) != NULL)
        return true;
    og_graph *part = NULL;
    og_session *session = NULL;
    og_run *run = NULL;
    if (og_graph_extract(graph, NULL, 0, &value, 1, &part, err) == OG_OK &&
        og_session_open_graph(part, NULL, &session, err) == OG_OK &&
        og_run_create(session, &run, err) == OG_OK && og_run_execute(run, err) == OG_OK) {
        const og_tensor *result = og_run_output(run, 0);
        void *copy = heap_take(memory, tensor_bytes(result), 1, err);
        if (copy != NULL)
            *out_elements = memcpy(copy, result->data, tensor_bytes(result));
    }
    og_run_destroy(run);
    og_session_close(session);
    og_graph_destroy(part);
    return *out_elements != NULL;
}

bool read_weights(const og_graph *graph, og_value *value, bool is_by_columns, heap *memory,
                  weights *out_weights, og_error *err) {
    og_value_info info = value_info(value);
    while (is_among(info.producer, info.rank == 2 ? "Identity Transpose" : "Identity")) {
        const og_attr *perm = og_node_find_attr(info.producer, "perm");
        is_by_columns ^= is_among(info.producer, "Transpose") &&
                         (perm == NULL || perm->value.ints.count == 0 || perm->value.ints.data[0]);
        value = og_node_input(info.producer, 0);
        info = value_info(value);
    }
    const int64_t channels = info.dims[is_by_columns];
    const int64_t count = element_count(&(og_tensor){.rank = info.rank, .dims = info.dims});
    *out_weights = (weights){value, NULL, channels, count / channels, is_by_columns};
    return read_constant(graph, value, memory, &out_weights->elements, err);
}
