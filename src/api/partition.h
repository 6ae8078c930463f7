/* What the files of the partition API share. */
#ifndef OG_API_PARTITION_H
#define OG_API_PARTITION_H

#include "graph/editor.h"
#include "opgraph/partition.h"

typedef struct og_part {
    og_partition listed;
    OG_ARRAY(og_node *) nodes;
    OG_ARRAY(og_value *) inputs, outputs;
    OG_ARRAY(og_value *) cuts; /* the inputs as the nodes read them: a variable by its version */
} og_part;

struct og_partitioning {
    og_arena arena;
    const og_graph *graph;
    og_part *parts;
    size_t count;
    og_part **homes; /* by node index */
    int node_slots;
};

/* Sets `*out_refusal` to NULL if the node can be compiled, alone or with its readers, as far as its
 * types are known, and otherwise to the reason, in `arena`. Fails only for lack of memory. */
OG_NODISCARD og_status og_find_refusal(const og_node *node, bool is_alone, og_arena *arena,
                                       const char **out_refusal, og_error *err);

#endif
