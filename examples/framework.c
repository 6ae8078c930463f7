/* Plays a framework. It hands opgraph MatMul -> ReLU -> Wildcard -> Add -> End, in which the
 * Wildcard is a running sum that only it can compute, and runs the partitions around that. */
#include <opgraph/opgraph.h>

#include <stdio.h>
#include <stdlib.h>

enum { X, WEIGHTS, PRODUCT, POSITIVE, SUMS, Y, TENSOR_COUNT };
enum { WIDTH = 4, MOST_PORTS = 2 };

/* The framework owns every buffer, and finds it by its tensor's uid. */
static float buffers[TENSOR_COUNT][WIDTH * WIDTH] = {
    [X] = {1, -2, 3, 4}, [WEIGHTS] = {2, 0, 0, 0, 0, 2, 0, 0, 0, 0, 2, 0, 0, 0, 0, 2}};
static const int64_t row[] = {1, WIDTH}, square[] = {WIDTH, WIDTH};

static og_status add_tensor(og_graph *graph, uint64_t uid, og_role role, const int64_t *dims,
                            og_error *err) {
    const og_value_desc desc = {sizeof desc,     role,      true,        uid,
                                .dtype = OG_F32, .rank = 2, .dims = dims};
    return og_graph_add_value(graph, &desc, NULL, err);
}

static bool build(og_graph *graph, og_error *err) {
    static const struct {
        const char *kind;
        size_t input_count, output_count;
        uint64_t inputs[MOST_PORTS], output;
    } ops[] = {{"onednn.MatMul", 2, 1, {X, WEIGHTS}, PRODUCT},
               {"onednn.ReLU", 1, 1, {PRODUCT}, POSITIVE},
               {"onednn.Wildcard", 1, 1, {POSITIVE}, SUMS},
               {"onednn.Add", 2, 1, {SUMS, X}, Y},
               {"onednn.End", 1, 0, {Y}}};
    bool failed = add_tensor(graph, X, OG_ROLE_INPUT, row, err) ||
                  add_tensor(graph, WEIGHTS, OG_ROLE_CONSTANT, square, err) ||
                  add_tensor(graph, SUMS, OG_ROLE_RESULT, row, err);
    for (size_t i = 0; i < sizeof ops / sizeof *ops && !failed; i++) {
        const og_op_desc op = {sizeof op,
                               ops[i].kind,
                               ops[i].input_count,
                               .input_uids = ops[i].inputs,
                               .output_count = ops[i].output_count,
                               .output_uids = ops[i].output_count > 0 ? &ops[i].output : NULL,
                               .has_id = true,
                               .id = i};
        failed = og_graph_add_op(graph, &op, NULL, err);
    }
    return !failed;
}

/* One side of a partition, as compiling and executing take it. */
typedef struct ports {
    og_tensor tensors[MOST_PORTS];
    const og_tensor *list[MOST_PORTS];
    void *data[MOST_PORTS];
} ports;

static void find_buffers(og_value *const *values, size_t count, ports *side) {
    for (size_t i = 0; i < count; i++) {
        og_value_info info = {sizeof info};
        og_value_get_info(values[i], &info);
        side->data[i] = buffers[info.uid];
        side->tensors[i] =
            (og_tensor){sizeof(og_tensor), info.dtype, info.rank, info.dims, NULL, side->data[i]};
        side->list[i] = &side->tensors[i];
    }
}

/* A framework that runs a graph more than once keeps what it has compiled. */
static bool delegate(const og_partitioning *all, size_t index, const ports *in, const ports *out,
                     og_error *err) {
    og_compiled_partition *compiled = NULL;
    if (og_partition_compile(all, index, in->list, out->list, NULL, &compiled, err))
        return false;
    const og_compiled_partition_info *info = og_compiled_partition_get_info(compiled);
    for (size_t i = 0; i < info->plan->group_count; i++)
        printf("partition %zu: opgraph runs %s\n", index, info->plan->groups[i]->ops);
    void *workspace = malloc(info->workspace_bytes + 1);
    const bool failed =
        og_compiled_partition_execute(compiled, in->data, out->data, workspace, err);
    free(workspace);
    og_compiled_partition_destroy(compiled);
    return !failed;
}

static void running_sum(const float *x, float *sums) {
    float sum = 0;
    for (int i = 0; i < WIDTH; i++)
        sums[i] = sum += x[i];
}

static bool run(const og_partitioning *all, og_error *err) {
    for (size_t i = 0; i < og_partition_count(all); i++) {
        const og_partition *partition = og_partition_at(all, i);
        ports in = {0}, out = {0};
        find_buffers(partition->inputs, partition->input_count, &in);
        find_buffers(partition->outputs, partition->output_count, &out);
        if (partition->is_supported) {
            if (!delegate(all, i, &in, &out, err))
                return false;
            continue;
        }
        printf("partition %zu: %s\n", i, partition->refusal);
        if (in.data[0] != NULL && out.data[0] != NULL) /* an End has nothing to do */
            running_sum(in.data[0], out.data[0]);
    }
    return true;
}

/* Each call of the library gives OG_OK, which is 0, or else fills in `err`. */
int main(void) {
    og_graph *graph = NULL;
    og_partitioning *all = NULL;
    og_error err;
    const bool failed = og_graph_create(NULL, NULL, &graph, &err) || !build(graph, &err) ||
                        og_graph_partition(graph, OG_PARTITION_FUSION, &all, &err) ||
                        !run(all, &err);
    og_partitioning_destroy(all);
    og_graph_destroy(graph);
    if (failed) {
        fprintf(stderr, "%s\n", err.message);
        return 1;
    }
    const float *y = buffers[Y];
    printf("%g %g %g %g\n", y[0], y[1], y[2], y[3]);
    return y[0] == 3 && y[1] == 0 && y[2] == 11 && y[3] == 20 ? 0 : 1;
}
