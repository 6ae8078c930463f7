/* Edits a graph: y = Relu(x) + x becomes y = Abs(x) + Neg(x), with a wrong edit on the way. */
#include <opgraph/opgraph.h>

#include <stdio.h>
#include <stdlib.h>

static og_error err;

static void check(og_status status) {
    if (status != OG_OK) {
        fprintf(stderr, "%s\n", err.message);
        exit(EXIT_FAILURE);
    }
}

static og_node *add_op(og_graph *graph, const char *kind, size_t count, og_value *const *inputs) {
    og_node *node = NULL;
    check(og_graph_add_op(graph, &(og_op_desc){sizeof(og_op_desc), kind, count, inputs}, &node,
                          &err));
    return node;
}

static bool print_kind(void *out, og_node *node) {
    og_node_info info = {sizeof info};
    og_node_get_info(node, &info);
    fprintf(out, "%s ", info.kind);
    return true;
}

int main(void) {
    og_graph *graph = NULL;
    og_value *x = NULL;
    check(og_graph_create(NULL, NULL, &graph, &err));
    check(og_graph_add_input(graph, "x", OG_F32, 1, (int64_t[]){2}, &x, &err));
    og_node *relu = add_op(graph, "Relu", 1, &x);
    og_node *add = add_op(graph, "Add", 2, (og_value *[]){og_node_output(relu, 0), x});
    check(og_graph_add_output(graph, og_node_output(add, 0), &err));

    /* Replace one op with another. */
    og_node *magnitude = add_op(graph, "Abs", 1, &x);
    check(og_value_replace_uses(og_node_output(relu, 0), og_node_output(magnitude, 0), &err));
    check(og_node_remove(relu, &err));

    /* Put an op between x and the second input of the Add, and no other reader. */
    check(og_value_insert_after(x, add, 1, &(og_op_desc){sizeof(og_op_desc), "Neg"}, NULL, &err));

    /* A wrong edit is refused, and changes nothing. */
    if (og_node_set_input(magnitude, 0, og_node_output(add, 0), &err) == OG_OK)
        return EXIT_FAILURE;
    printf("refused: %s\n", err.message);
    check(og_graph_visit(graph, &add, 1, print_kind, stdout, &err));

    og_session *session = NULL;
    og_run *run = NULL;
    const og_tensor input = {sizeof input, OG_F32, 1, (int64_t[]){2}, NULL, (float[]){3, -2}};
    check(og_session_open_graph(graph, NULL, &session, &err));
    check(og_run_create(session, &run, &err));
    check(og_run_bind_input(run, "x", &input, &err));
    check(og_run_execute(run, &err));
    const float *y = og_run_output(run, 0)->data;
    printf("-> %g %g\n", y[0], y[1]);
    const bool is_right = y[0] == 0 && y[1] == 4;

    og_run_destroy(run);
    og_session_close(session);
    og_graph_destroy(graph);
    return is_right ? EXIT_SUCCESS : EXIT_FAILURE;
}
