/* Registers an elementwise op, and runs it fused into the matrix product before it. */
#include <opgraph/opgraph.h>

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static og_error err;

static void check(og_status status) {
    if (status == OG_OK)
        return;
    fprintf(stderr, "%s\n", err.message);
    exit(1);
}

/* Moves each element towards zero by the attribute "margin". */
static void soft_threshold(void *state, const og_node *node, size_t count,
                           const void *const *inputs, void *output) {
    (void)state;
    og_attr_value value;
    og_node_get_attr(node, "margin", &value);
    const float margin = (float)value.f, *x = inputs[0];
    float *y = output;
    for (size_t i = 0; i < count; i++)
        y[i] = x[i] > margin ? x[i] - margin : x[i] < -margin ? x[i] + margin : 0;
}

static void register_soft_threshold(void) {
    const og_attr_schema margin = {sizeof margin, "margin", OG_KIND_FLOAT, .default_value.f = 0.5};
    const og_custom_op op = {
        sizeof op,        "example.SoftThreshold",         .min_inputs = 1,      .attr_count = 1,
        .attrs = &margin, .fusion = OG_FUSION_ELEMENTWISE, .map = soft_threshold};
    check(og_register_op(NULL, &op, &err));
}

static og_value *apply(og_graph *graph, og_op_desc desc) {
    og_node *node;
    desc.struct_size = sizeof desc;
    check(og_graph_add_op(graph, &desc, &node, &err));
    return og_node_output(node, 0);
}

static og_session *open_model(void) {
    float weights[] = {1, 0, -2, 0, 0.25F, -1};
    const og_tensor tensor = {sizeof tensor, OG_F32, 2, (int64_t[]){2, 3}, NULL, weights};
    const og_attr margin = OG_FLOAT_ATTR("margin", 1);
    og_graph *graph;
    og_value *factors[2];
    check(og_graph_create(NULL, NULL, &graph, &err));
    check(og_graph_add_input(graph, "x", OG_F32, 2, (int64_t[]){1, 2}, &factors[0], &err));
    check(og_graph_add_constant(graph, "w", &tensor, &factors[1], &err));
    og_value *product = apply(graph, (og_op_desc){0, "MatMul", 2, factors});
    og_value *y = apply(graph, (og_op_desc){0, "example.SoftThreshold", 1, &product,
                                            .attr_count = 1, .attrs = &margin});
    check(og_graph_add_output(graph, y, &err));
    og_session *session;
    check(og_session_open_graph(graph, NULL, &session, &err));
    og_graph_destroy(graph);
    return session;
}

int main(void) {
    register_soft_threshold();
    og_session *session = open_model();
    og_run *run;
    const og_tensor x = {sizeof x, OG_F32, 2, (int64_t[]){1, 2}, NULL, (float[]){3, 2}};
    check(og_run_create(session, &run, &err));
    check(og_run_bind_input(run, "x", &x, &err));

    const og_plan_report *report;
    check(og_run_report(run, &report, &err));
    printf("%s\n", report->groups[0]->ops);
    const bool is_fused = strcmp(report->groups[0]->ops, "MatMul+example.SoftThreshold") == 0;

    check(og_run_execute(run, &err));
    const float *y = og_run_output(run, 0)->data;
    printf("%g %g %g\n", y[0], y[1], y[2]);
    const bool is_right = y[0] == 2 && y[1] == 0 && y[2] == -7;
    og_run_destroy(run);
    og_session_close(session);
    return is_fused && is_right ? 0 : 1;
}
