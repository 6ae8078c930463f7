/* From elementwise nodes to the instructions of a program. */
#ifndef OG_ENGINES_CPU_TRANSLATE_H
#define OG_ENGINES_CPU_TRANSLATE_H

#include "engines/cpu/lowering.h"

/* Whether a program can compute the elementwise node. */
bool og_can_translate(const og_node *node);

/* Whether a program that has `reader` can compute its input too. Integers that a float cannot hold
 * pass only through memory. */
bool og_can_feed(const og_node *producer, const og_node *reader);

typedef struct og_program_input {
    const og_value *value;
    int slot;
} og_program_input;

typedef struct og_program_source {
    const og_node *const *nodes; /* in order; the last one's result is the program's */
    int node_count;
    const og_program_input *inputs; /* all that the nodes read and don't make */
    int input_count;
    int output_slot; /* may be an input's too, since only the last instruction writes it */
} og_program_source;

OG_NODISCARD og_status og_translate_nodes(const og_program_source *source, og_arena *arena,
                                          const og_instruction **out_code, int *out_length,
                                          og_error *err);

/* The fastest of the kernels that can run that code. */
og_program_kernel *og_interpreter_for(const og_kernels *kernels, const og_instruction *code,
                                      int length);

#endif
