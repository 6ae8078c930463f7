/* Builds a convolution with a bias and a ReLU, and runs it. */
#include <opgraph/opgraph.h>

#include <stdio.h>

static float image[3 * 3] = {1, 2, 3, 4, 5, 6, 7, 8, 9}, filter[2 * 2] = {1, 1, 1, 1}, shift = -15;

/* Each call gives OG_OK, which is 0, or else fills in `err`. */
int main(void) {
    const og_tensor weights = {sizeof weights, OG_F32, 4, (int64_t[]){1, 1, 2, 2}, NULL, filter};
    const og_tensor bias = {sizeof bias, OG_F32, 1, (int64_t[]){1}, NULL, &shift};
    const og_tensor input = {sizeof input, OG_F32, 4, (int64_t[]){1, 1, 3, 3}, NULL, image};
    og_graph *graph = NULL;
    og_session *session = NULL;
    og_run *run = NULL;
    og_value *x, *w, *b, *y;
    og_error err;
    const bool failed = og_graph_create(NULL, NULL, &graph, &err) ||
                        og_graph_add_input(graph, "x", OG_F32, 4, input.dims, &x, &err) ||
                        og_graph_add_constant(graph, "w", &weights, &w, &err) ||
                        og_graph_add_constant(graph, "b", &bias, &b, &err) ||
                        og_graph_add_conv(graph, x, w, b, NULL, &y, &err) ||
                        og_graph_add_pointwise(graph, "Relu", y, NULL, NULL, NULL, &y, &err) ||
                        og_graph_add_output(graph, y, &err) ||
                        og_session_open_graph(graph, NULL, &session, &err) ||
                        og_run_create(session, &run, &err) ||
                        og_run_bind_input(run, "x", &input, &err) || og_run_execute(run, &err);

    bool is_right = false;
    if (failed) {
        fprintf(stderr, "%s\n", err.message);
    } else {
        const float *result = og_run_output(run, 0)->data;
        printf("%g %g\n%g %g\n", result[0], result[1], result[2], result[3]);
        is_right = result[0] == 0 && result[1] == 1 && result[2] == 9 && result[3] == 13;
    }
    og_run_destroy(run);
    og_session_close(session);
    og_graph_destroy(graph);
    return is_right ? 0 : 1;
}
