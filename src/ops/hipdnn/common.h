/* What hipDNN's nodes share. Each is a composite whose tensors may have any mix of types: it widens
 * its operands to one working type, and narrows each result once. */
#ifndef OG_OPS_HIPDNN_COMMON_H
#define OG_OPS_HIPDNN_COMMON_H

#include "ops/family.h"
#include "ops/gradients.h"
#include "ops/hipdnn/hipdnn.h"

#define OG_HIPDNN_NUMBERS (OG_DTYPES_NUMBER | OG_DTYPES_STORAGE)

// clang-format off
/* The start of a row. */
#define OG_HIPDNN_ROW(type, min_inputs, max_inputs, min_outputs, max_outputs, more_traits) \
    .name = OG_HIPDNN_PREFIX type, .inputs = {min_inputs, max_inputs}, \
    .outputs = {min_outputs, max_outputs}, .traits = OG_TRAIT_MIXED_TYPES | (more_traits)
// clang-format on

/* Whether float32 cannot hold all its values. */
bool og_hipdnn_is_wide(og_dtype dtype);

/* float64 if the first input or the first result is wide. Takes an inferred node. */
og_dtype og_hipdnn_working_dtype(const og_node *node);

/* What the user declared of an output, which may be absent. */
const og_type *og_hipdnn_declared(const og_node *node, int output);

/* Gives an output, if the node has that slot, the shape of `like` and the type that was declared.
 * Failing that, it has the type of `like` if that is one to compute in, and otherwise float32. */
void og_hipdnn_set_result(const og_node *node, og_type *outputs, int output, const og_type *like);

/* Refuses one of two inputs without the other. */
og_status og_hipdnn_check_pair(const og_node *node, int first, const char *roles, og_error *err);

/* An input in the working type; NULL if it is absent. */
og_value *og_hipdnn_operand(og_builder *b, const og_node *node, int input);

/* The same for one of a single element, as a scalar. */
og_value *og_hipdnn_scalar(og_builder *b, const og_node *node, int input);

/* Makes `x` the output, if that is present, in the output's own shape and type. */
void og_hipdnn_give(og_builder *b, const og_node *node, og_value **outputs, int output,
                    og_value *x);

/* The statistics of a norm, which keep the reduced axes with length 1. */
typedef struct og_moments {
    og_value *mean; /* NULL unless they are centred */
    og_value *variance, *inverse_deviation;
} og_moments;

og_moments og_hipdnn_moments(og_builder *b, og_value *x, unsigned axes, bool centres,
                             og_value *epsilon);

/* 1 / sqrt(variance + epsilon) */
og_value *og_hipdnn_inverse_deviation(og_builder *b, og_value *variance, og_value *epsilon);

/* Gives a backward norm's dx, dscale and dbias, from its first input. Without statistics, `forward`
 * gets centred ones by `epsilon` or, if that is NULL, by hipDNN's default. */
void og_hipdnn_give_gradients(og_builder *b, const og_node *node, og_value **outputs,
                              og_norm_forward forward, og_value *epsilon);

#endif
