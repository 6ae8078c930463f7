/* What oneDNN's rows share. Most are recipes, which see their node in a plain form: with channels
 * first, transposes applied and, when expanding, 16-bit floats widened to float32. */
#ifndef OG_OPS_ONEDNN_RECIPE_H
#define OG_OPS_ONEDNN_RECIPE_H

#include "ops/composing.h"
#include "ops/onednn/onednn.h"

typedef struct og_recipe {
    /* As in a row. A float result then takes the float type that was declared of it, if any. */
    og_status (*infer)(const og_node *node, og_type *outputs, og_error *err);
    void (*expand)(og_builder *b, const og_node *node, og_value **outputs);
    /* A letter for each of the first inputs, then '>', and one for each of the first outputs:
     * 'x' goes by data_format, 'w' by weights_format, 'a' by transpose_a and 'b' by transpose_b.
     * Any other is left in its order. May be NULL. */
    const char *layouts;
    /* For recipes that share their functions. */
    const char *like; /* the name of an ONNX row */
    og_value *(*formula)(og_builder *b, const og_node *node, og_value *x, og_value *y);
} og_recipe;

og_status og_recipe_infer(const og_node *node, og_type *outputs, og_error *err);
void og_recipe_expand(og_builder *b, const og_node *node, og_value **outputs);

/* The input, or the float32 that the recipe before rounded to it, if only this elementwise op reads
 * it. oneDNN does not round inside an epilogue, and a Quantize after one shows the difference. */
og_value *og_unrounded_input(const og_node *node, int index);

static inline const og_recipe *og_recipe_of(const og_node *node) {
    return node->op->detail;
}

/* The row that the recipe is `like`. */
static inline const og_op_def *og_recipe_op(const og_node *node) {
    return og_op_find(NULL, og_recipe_of(node)->like);
}

extern const char *const og_data_formats[];

// clang-format off
/* An entry in a family's list. The rest of the row follows, with its OG_RECIPE. */
#define OG_ONEDNN(kind, min_inputs, max_inputs, min_outputs, max_outputs, ...) \
    {&(const og_op_def){.name = "onednn." kind, .inputs = {min_inputs, max_inputs}, \
                        .outputs = {min_outputs, max_outputs}, __VA_ARGS__}}
#define OG_RECIPE(...) \
    .detail = &(const og_recipe){__VA_ARGS__}, .infer = og_recipe_infer, .expand = og_recipe_expand

#define OG_DATA_FORMAT {"data_format", OG_KIND_STRING, .choices = og_data_formats}
// clang-format on

#define OG_ONEDNN_FLOATS (OG_DTYPE_BIT(OG_F32) | OG_DTYPE_BIT(OG_BF16) | OG_DTYPE_BIT(OG_F16))

static inline bool og_attr_bool(const og_node *node, const char *name) {
    return og_attr_get(node, name).b;
}

static inline bool og_has_channels_last(const og_node *node) {
    return og_attr_choice(node, "data_format") == 0;
}

static inline const og_type *og_declared(const og_node *node, int output) {
    return node->outputs[output]->declared;
}

/* For gradients: two inputs of one shape, and an output like them. */
og_status og_infer_alike(const og_node *node, og_type *outputs, og_error *err);

/* The shape of a backward op's first output, of the first input's element type: from the shape
 * input if there is one, else as it was declared, else from the attribute `name`. `layout` is its
 * letter. The rank stays unknown if none of them tells it. */
og_status og_read_result_shape(const og_node *node, int input, const char *name, char layout,
                               og_type *out_type, og_error *err);

#endif
