/* Matrix products and convolutions of quantised tensors. Their ops differ only in which ports they
 * have, and where; a row's detail says that. */
#ifndef OG_OPS_QUANTIZED_PRODUCTS_H
#define OG_OPS_QUANTIZED_PRODUCTS_H

#include "ops/quantized/quantize.h"

typedef enum og_product_kind {
    OG_PRODUCT_MATMUL,
    OG_PRODUCT_GEMM,
    OG_PRODUCT_CONV
} og_product_kind;

/* A float32 `left` is quantised first, as by DynamicQuantizeLinear. The result has its zero point's
 * type; without one, that of the scales; and without those, int32. */
typedef struct og_product_ports {
    og_product_kind kind;
    og_quantized_ports left, right;
    int bias; /* an int32 one is added to the sums, and a float one to their real values */
    int result_scale, result_zero_point;
} og_product_ports;

og_status og_infer_quantized_product(const og_node *node, og_type *outputs, og_error *err);
void og_expand_quantized_product(og_builder *b, const og_node *node, og_value **outputs);

/* The result, but a real one still in float32. */
og_value *og_build_quantized_product(og_builder *b, const og_node *node);

// clang-format off
/* The rest of a row, from the fields of its og_product_ports. */
#define OG_QUANTIZED_PRODUCT(...) \
    .traits = OG_TRAIT_OWN_TYPES, .fusion = OG_FUSION_OUT_FUSIBLE, \
    .detail = &(const og_product_ports){__VA_ARGS__}, .infer = og_infer_quantized_product, \
    .expand = og_expand_quantized_product
// clang-format on

#endif
