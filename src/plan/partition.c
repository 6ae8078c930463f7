/* Partitioning: each node goes to the engine that is cheapest for it.
 *
 * A node's level is the most changes of engine on any path to it, and a partition is one engine's
 * nodes of one level. A path that leaves a partition comes back at a higher level, if at all, so
 * partitions are convex, and running them by level is a valid order. */
#include "plan/compile.h"

#include <math.h>

typedef struct standing {
    int engine, level;
    bool will_fold;
} standing;

/* Among those that accept the node, if its types are static. */
static int cheapest_engine(const og_program_options *options, const og_node *node, bool is_static) {
    int best = options->engine_count - 1;
    double lowest = INFINITY;
    for (int i = best; i >= 0; i--) {
        const og_engine *engine = options->engines[i];
        double cost = engine->cost(engine, node);
        if (!isfinite(cost) || (is_static && !engine->accepts(engine, node)))
            continue;
        cost = engine == options->favourite ? -1 : cost;
        if (cost <= lowest) {
            best = i;
            lowest = cost;
        }
    }
    return best;
}

static void rise_above(standing *node, standing earlier) {
    node->level = (int)og_max(node->level, earlier.level + (earlier.engine != node->engine));
}

/* Arithmetic on shapes and constants never runs, so it keeps no partitions apart. */
static void stand_after_inputs(const og_node *node, standing *standings) {
    standing *own = &standings[node->index];
    bool reads_data = false;
    for (int i = 0; i < node->input_count; i++) {
        const og_value *input = node->inputs[i].value;
        const standing *earlier =
            input != NULL && input->producer != NULL ? &standings[input->producer->index] : NULL;
        if (input == NULL || og_is_constant(input) || (earlier != NULL && earlier->will_fold))
            continue;
        reads_data = true;
        if (earlier != NULL)
            rise_above(own, *earlier);
    }
    own->will_fold =
        !node->pinned && (!reads_data || (node->op->traits & OG_TRAIT_READS_ONLY_TYPES));
}

static og_status assign(og_program *program, og_graph *graph, og_arena *scratch, og_error *err) {
    const og_program_options *options = &program->options;
    standing *standings = OG_NEW(scratch, standing, graph->node_slots);
    /* One more than the partition, by level and engine. */
    int *numbers = OG_NEW(scratch, int, (size_t)graph->node_count * options->engine_count);
    if (standings == NULL || numbers == NULL)
        return og_fail_no_memory(err);
    const og_node *last_pinned = NULL;
    OG_FOR_NODES (node, graph) {
        standing *own = &standings[node->index];
        own->engine = cheapest_engine(options, node, false);
        stand_after_inputs(node, standings);
        if (node->pinned && last_pinned != NULL)
            rise_above(own, standings[last_pinned->index]);
        last_pinned = node->pinned ? node : last_pinned;

        int *number = &numbers[(size_t)own->level * options->engine_count + own->engine];
        if (*number == 0) {
            if (!OG_PUSH(&program->arena, &program->partitions, options->engines[own->engine]))
                return og_fail_no_memory(err);
            *number = (int)program->partitions.count;
        }
        node->partition = *number - 1;
        node->is_reserved = options->engines[own->engine]->takes_ops_as_written;
    }
    return OG_OK;
}

og_status og_assign_engines(og_program *program, og_graph *graph, og_error *err) {
    og_arena scratch = {.allocator = program->arena.allocator};
    const og_status status = assign(program, graph, &scratch, err);
    og_arena_release(&scratch);
    return status;
}

const og_engine *og_engine_for(const og_program *program, const og_node *node) {
    return program->options.engines[cheapest_engine(&program->options, node, true)];
}
