#include "engines/cpu/attention_bytes.h"

#include "ops/quantized/dequantized.h"
#include "ops/quantized/narrow.h"

#include <math.h>
#include <stdalign.h>

/* An adjustment that ends in (bytes - zero) * scale. */
typedef struct coding {
    const og_value *bytes;
    float scale, zero;
} coding;

/* `parameter` is a value of the adjustment, or NULL, which leaves `out` as it is. */
static bool read_parameter(const og_node *node, const og_graph *adjustment,
                           const og_value *parameter, float *out) {
    for (size_t i = 1; i < adjustment->inputs.count; i++)
        if (adjustment->inputs.items[i].value == parameter)
            return og_read_scalar(node->inputs[OG_ATTENTION_INPUTS + i - 1].value, out);
    return parameter == NULL;
}

/* An operand must be stored as the bytes, while the weights become bytes on the way. */
static bool match_coding(const og_node *node, og_adjustment which, coding *c) {
    const og_attention a = og_attention_of(node);
    const og_graph *adjustment = a.adjustments[which];
    og_dequantized x;
    *c = (coding){.scale = 1};
    if (adjustment == NULL ||
        !og_match_dequantized(adjustment->last->outputs[0], OG_DTYPES_BYTE, &x) ||
        !read_parameter(node, adjustment, x.parts.scale, &c->scale) ||
        !read_parameter(node, adjustment, x.parts.zero_point, &c->zero))
        return false;
    c->bytes = x.parts.tensor;
    const float low = c->bytes->type->dtype == OG_I8 ? INT8_MIN : 0;
    const bool has_bytes =
        which == OG_ADJUST_WEIGHTS
            ? c->bytes->producer != NULL
            : c->bytes == adjustment->inputs.items[0].value && a.splits[which] == OG_SPLIT_NONE;
    return has_bytes && c->zero == floorf(c->zero) && c->zero >= low &&
           c->zero <= low + UINT8_MAX && fabsf(c->scale) > 0x1p-40F && fabsf(c->scale) < 0x1p40F;
}

bool og_match_byte_product(const og_compiler *compiler, const og_node *node, og_adjustment left,
                           int operand, og_arithmetic *out_arithmetic,
                           og_byte_product *out_product) {
    const og_type right = og_attention_operand_type(node, operand);
    const int64_t depth = right.dims[right.rank - 2];
    coding a, b;
    if (!og_uses_byte_dots(compiler) || depth == 0 || depth > OG_MOST_BYTE_TERMS ||
        !match_coding(node, left, &a) || !match_coding(node, (og_adjustment)operand, &b))
        return false;
    const og_dtype a_dtype = a.bytes->type->dtype, b_dtype = b.bytes->type->dtype;
    *out_arithmetic = (og_arithmetic){
        og_kernels_for(compiler->isa), OG_FORM_BYTES, a_dtype, a_dtype, b_dtype, true};
    *out_product =
        (og_byte_product){a.bytes, (uint8_t)(int)a.zero,
                          (int32_t)b.zero + (b_dtype == OG_U8 ? INT8_MIN : 0), a.scale * b.scale};
    return true;
}

void og_multiply_byte_rows(const og_arithmetic *arithmetic, const og_byte_product *product,
                           const og_panels *panels, og_panel panel, const float *packed,
                           og_byte_rows rows) {
    const float *starts[OG_STRIP_ROWS];
    for (int64_t row = 0; row < rows.count; row++)
        starts[row] = rows.words + row * panels->depth;
    int32_t zeros[OG_STRIP_WIDTH];
    for (int i = 0; i < OG_STRIP_WIDTH; i++)
        zeros[i] = product->right_zero;
    const og_strip strip = {OG_FORM_BYTES,
                            (int)rows.count,
                            panel.columns,
                            starts,
                            &(og_depth_block){0, panels->depth},
                            1,
                            packed + panel.offset,
                            (uintptr_t)packed,
                            .input = og_byte_input_of(arithmetic, product->left_zero),
                            .column_zeros = product->right_zero != 0 ? zeros : NULL};
    const og_scaling scaling = {.factor = product->scale, .low = -INFINITY, .high = INFINITY};
    const og_narrow_kernels *kernels = arithmetic->kernels->narrow;
    alignas(OG_CACHE_LINE) float sums[OG_STRIP_WORDS];
    kernels->byte_strip(&strip, sums);
    kernels->scale_strip(&scaling, 1, true, sums,
                         &(og_tile_operand){rows.result, rows.result_stride, 1, OG_F32}, strip.rows,
                         strip.columns);
}
