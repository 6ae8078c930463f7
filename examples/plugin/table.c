/* A plugin whose engine looks sines up in a table, and whose op triples a tensor.
 *
 *     cc -shared -fPIC -I include examples/plugin/table.c -o table.so -lm
 *     opgraph run model.onnx --plugin ./table.so --knob table.entries=256 */
#include <opgraph/plugin.h>

#include <math.h>
#include <string.h>

static const double turn = 6.283185307179586;
static const og_plugin_host *host;

static double cost(void *state, const og_node *node) {
    (void)state;
    og_node_info op = {.struct_size = sizeof op};
    host->node_get_info(node, &op);
    if (strcmp(op.kind, "Sin") != 0)
        return INFINITY;
    og_value_info x = {.struct_size = sizeof x};
    host->value_get_info(host->node_input(node, 0), &x);
    return x.dtype == OG_F32 ? 0.005 : INFINITY;
}

typedef struct kernel {
    int64_t count, entries;
    float sines[];
} kernel;

static og_status compile(void *state, const og_engine_group *group, const void **out_kernel,
                         size_t *out_scratch_bytes, og_error *err) {
    (void)state, (void)err;
    const int64_t entries = group->knobs[0].i;
    kernel *k = group->allocate(group, sizeof *k + (size_t)entries * sizeof(float));
    if (k == NULL)
        return OG_NO_MEMORY;
    og_value_info y = {.struct_size = sizeof y};
    host->value_get_info(group->outputs[0], &y);
    k->count = 1;
    for (int axis = 0; axis < y.rank; axis++)
        k->count *= y.dims[axis];
    k->entries = entries;
    for (int64_t i = 0; i < entries; i++)
        k->sines[i] = (float)sin(turn * (double)i / (double)entries);
    *out_kernel = k;
    *out_scratch_bytes = 0;
    return OG_OK;
}

static og_status execute(void *state, const og_engine_call *call, og_error *err) {
    (void)state, (void)err;
    const kernel *k = call->kernel;
    const float *x = call->inputs[0];
    float *y = call->outputs[0];
    for (int64_t i = 0; i < k->count; i++) {
        const double turns = x[i] / turn, part = turns - floor(turns);
        y[i] = isnan(part) ? NAN : k->sines[llround(part * (double)k->entries) % k->entries];
    }
    return OG_OK;
}

static void triple(void *state, const og_node *node, size_t count, const void *const *inputs,
                   void *output) {
    (void)state, (void)node;
    for (size_t i = 0; i < count; i++)
        ((float *)output)[i] = 3 * ((const float *)inputs[0])[i];
}

static const og_knob entries = {.struct_size = sizeof entries,
                                .name = "entries",
                                .description = "how many sines the table holds",
                                .kind = OG_KIND_INT,
                                .default_value = {.i = 65536},
                                .has_range = true,
                                .least = {.i = 4},
                                .most = {.i = 1 << 20}};

static const og_custom_engine engine = {.struct_size = sizeof engine,
                                        .name = "table",
                                        .description = "sines from a table",
                                        .knob_count = 1,
                                        .knobs = (const og_knob *const[]){&entries},
                                        .cost = cost,
                                        .compile = compile,
                                        .execute = execute};

static const og_custom_op op = {.struct_size = sizeof op,
                                .kind = "example.Triple",
                                .min_inputs = 1,
                                .fusion = OG_FUSION_ELEMENTWISE,
                                .map = triple};

const og_plugin *opgraph_plugin(const og_plugin_host *given) {
    static const og_custom_op *const ops[] = {&op};
    static const og_plugin plugin = {sizeof plugin, OG_PLUGIN_VERSION, &engine, 1, ops};
    host = given;
    return &plugin;
}
