/* Lowers a graph to descriptors, reads them as a backend would, and lifts the same graph back. */
#include <opgraph/opgraph.h>

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

static og_error err;

static void check(og_status status) {
    if (status != OG_OK) {
        fprintf(stderr, "%s\n", err.message);
        exit(1);
    }
}

static og_graph *build(void) {
    const og_resample_params pooling = {sizeof pooling, "pool", OG_RESAMPLE_MAX,
                                        .window = {(int64_t[]){2, 2}, 2},
                                        .stride = {(int64_t[]){2, 2}, 2}};
    og_graph *graph = NULL;
    og_value *x, *y;
    check(og_graph_create(NULL, NULL, &graph, &err));
    check(og_graph_add_input(graph, "x", OG_F32, 4, (int64_t[]){1, 3, 32, 32}, &x, &err));
    check(og_graph_add_resample(graph, x, &pooling, &y, NULL, &err));
    check(og_graph_add_output(graph, y, &err));
    return graph;
}

/* The caller destroys it. */
static og_descriptor *only_item(const og_descriptor *descriptor, int64_t attribute) {
    og_descriptor *item = NULL;
    check(og_descriptor_get(descriptor, attribute, OG_TAG_DESCRIPTOR, 1, NULL, &item, &err));
    return item;
}

int main(void) {
    og_graph *graph = build(), *lifted = NULL;
    og_descriptor *lowered = NULL;
    check(og_graph_lower(graph, false, &lowered, &err));

    og_descriptor *operation = only_item(lowered, OG_GRAPH_OPERATIONS);
    og_descriptor *output = only_item(operation, OG_OPERATION_OUTPUTS);
    const char *kind = NULL;
    int64_t window[2], dims[4];
    check(og_descriptor_get(operation, OG_OPERATION_KIND, OG_TAG_STRING, 1, NULL, &kind, &err));
    check(og_descriptor_get(operation, og_name_id("window"), OG_TAG_INT, 2, NULL, window, &err));
    check(og_descriptor_get(output, OG_TENSOR_DIMS, OG_TAG_INT, 4, NULL, dims, &err));
    printf("%s with a window of %" PRId64 " gives %" PRId64 " rows\n", kind, window[0], dims[2]);
    og_descriptor_destroy(output);
    og_descriptor_destroy(operation);

    bool is_equal = false;
    check(og_graph_lift(lowered, &lifted, &err));
    check(og_graph_equal(graph, lifted, OG_COMPARE_ALL, &is_equal, &err));
    printf("the lifted graph is %s\n", is_equal ? "the same" : "different");
    og_descriptor_destroy(lowered);
    og_graph_destroy(lifted);
    og_graph_destroy(graph);
    return is_equal && window[0] == 2 && dims[2] == 16 ? 0 : 1;
}
