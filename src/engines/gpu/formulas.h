/* Elementwise ops as expressions. */
#ifndef OG_GPU_FORMULAS_H
#define OG_GPU_FORMULAS_H

#include "engines/gpu/writer.h"

enum { OG_MOST_TAIL_INPUTS = 20 };

/* For a node whose types the device has. */
bool og_has_formula(const og_node *node);

/* Writes the statements that give the node's result to the variable `v<number>`. `inputs` are
 * expressions for its ports, of which absent ones are empty. */
typedef struct og_term {
    char text[16];
} og_term;
void og_write_formula(og_writer *w, const og_node *node, int number, const og_term *inputs);

#endif
