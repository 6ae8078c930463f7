/* Weights of a few bits with a scale for each block: MatMulNBits and GatherBlockQuantized. */
#include "ops/microsoft/microsoft.h"
#include "ops/quantized/narrow.h"
#include "ops/scalar.h"

#include <string.h>

/* Field `index` of bytes that are filled from their low bits on. */
static int field_at(const void *bytes, int bits, int64_t index) {
    return ((const uint8_t *)bytes)[index * bits >> 3] >> (index * bits & 7) & ((1 << bits) - 1);
}

static og_status check_bits(const og_node *node, og_error *err) {
    const int64_t bits = og_attr_int(node, "bits");
    if (bits != 2 && bits != 4 && bits != 8)
        return og_fail(err, OG_UNSUPPORTED, "bits must be 2, 4 or 8, not %" PRId64, bits);
    return OG_OK;
}

static og_status check_block_size(int64_t size, og_error *err) {
    if (size < 16 || size > OG_MAX_ELEMENTS || (size & (size - 1)) != 0)
        return og_fail(err, OG_INVALID_GRAPH, "block_size cannot be %" PRId64, size);
    return OG_OK;
}

/* The weights are N rows of K, and older files hold the rest flat. "NBitWeights" is the internal
 * primitive that dequantises them, once if they are constant; its ports start at CODES. */
enum { X, CODES, SCALES, ZERO_POINTS, BLOCK_NUMBERS, BIAS };

typedef struct weight_grid {
    int64_t rows, depth, block, blocks;
    int bits;
    int64_t zero_point_bytes; /* in a row, if they are packed */
} weight_grid;

static weight_grid grid_of(const og_node *node) {
    weight_grid g = {og_attr_int(node, "N"), og_attr_int(node, "K"),
                     og_attr_int(node, "block_size"), .bits = (int)og_attr_int(node, "bits")};
    g.blocks = og_ceil_div(g.depth, g.block);
    g.zero_point_bytes = og_ceil_div(g.blocks * g.bits, 8);
    return g;
}

static og_status check_count(const og_node *node, int input, const char *role, int64_t rows,
                             int64_t each, og_error *err) {
    const og_value *value = og_input(node, input);
    if (value != NULL && og_dims_conflict(og_element_count(value->type), og_dim_mul(rows, each)))
        return og_fail(err, OG_INVALID_GRAPH, "%s has shape %s, but needs %s", role,
                       og_shape_text(value->type).text, og_shape_text(OG_SHAPE(rows, each)).text);
    return OG_OK;
}

static og_status check_weights(const og_node *node, const weight_grid *g, og_error *err) {
    const og_value *zero_points = og_input(node, ZERO_POINTS);
    const bool are_packed = zero_points != NULL && zero_points->type->dtype == OG_U8;
    const int64_t padded = g->blocks * g->block;
    OG_TRY(check_count(node, CODES, "B", g->rows, padded * g->bits / 8, err));
    OG_TRY(check_count(node, SCALES, "scales", g->rows, g->blocks, err));
    OG_TRY(check_count(node, ZERO_POINTS, "zero_points", g->rows,
                       are_packed ? g->zero_point_bytes : g->blocks, err));
    if (og_check_vector(node, BLOCK_NUMBERS, "g_idx", padded, NULL) == OG_OK)
        return OG_OK;
    return og_check_vector(node, BLOCK_NUMBERS, "g_idx", g->depth, err);
}

static og_status infer_matmul(const og_node *node, og_type *outputs, og_error *err) {
    OG_TRY(og_refuse_attr(node, "weight_prepacked", err));
    OG_TRY(check_bits(node, err));
    OG_TRY(check_block_size(og_attr_int(node, "block_size"), err));
    const og_type weights = {.rank = 2, .dims = {og_attr_int(node, "K"), og_attr_int(node, "N")}};
    if (weights.dims[0] < 1 || weights.dims[1] < 1)
        return og_fail(err, OG_INVALID_GRAPH, "K and N must be positive");
    OG_TRY(og_type_check(&weights, err));
    OG_TRY(og_infer_through(node, &og_op_matmul, og_input_type(node, X), &weights, outputs, err));
    const weight_grid g = grid_of(node);
    OG_TRY(og_check_vector(node, BIAS, "the bias", g.rows, err));
    return og_element_count(og_input_type(node, CODES)) == 0 ? OG_OK : check_weights(node, &g, err);
}

static og_status infer_weights(const og_node *node, og_type *outputs, og_error *err) {
    (void)err;
    outputs[0] = (og_type){OG_F32, 2, {og_attr_int(node, "N"), og_attr_int(node, "K")}};
    return OG_OK;
}

static float zero_point_at(const og_kernel_args *args, const weight_grid *g, int64_t row,
                           int64_t block) {
    const og_value *given = og_input(args->node, ZERO_POINTS - CODES);
    if (given == NULL)
        return (float)(1 << (g->bits - 1));
    const uint8_t *data = args->inputs[ZERO_POINTS - CODES];
    return given->type->dtype == OG_U8
               ? (float)field_at(data + row * g->zero_point_bytes, g->bits, block)
               : (float)og_real_at(data, given->type->dtype, row * g->blocks + block);
}

static og_status run_weights(const og_kernel_args *args, og_error *err) {
    const weight_grid g = grid_of(args->node);
    const bool is_shuffled = og_input(args->node, BLOCK_NUMBERS - CODES) != NULL;
    const og_dtype scale_dtype = og_input_type(args->node, SCALES - CODES)->dtype;
    const int64_t run = is_shuffled ? 1 : g.block;
    for (int64_t row = 0; row < g.rows; row++) {
        for (int64_t start = 0; start < g.depth; start += run) {
            const int64_t block =
                is_shuffled ? og_load_int(args->inputs[BLOCK_NUMBERS - CODES], OG_I32, start)
                            : start / g.block;
            if (block < 0 || block >= g.blocks)
                return og_fail(err, OG_INVALID_ARGUMENT, "there is no block %" PRId64, block);
            const float zero = zero_point_at(args, &g, row, block);
            const float scale = (float)og_real_at(args->inputs[SCALES - CODES], scale_dtype,
                                                  row * g.blocks + block);
            for (int64_t k = start; k < og_min(start + run, g.depth); k++) {
                const int code = field_at(args->inputs[0], g.bits, row * g.blocks * g.block + k);
                const float weight = ((float)code - zero) * scale;
                og_copy_elements(args->outputs[0], row * g.depth + k, &weight, 0, 1, sizeof weight);
            }
        }
    }
    return OG_OK;
}

// clang-format off
#define U8 OG_DTYPE_BIT(OG_U8)
#define WEIGHT_DTYPES U8, OG_DTYPES_SCALE, U8 | OG_DTYPES_SCALE, OG_DTYPE_BIT(OG_I32)
#define GRID_ATTRS \
    {"K", OG_KIND_INT, .required = true}, {"N", OG_KIND_INT, .required = true}, \
    {"block_size", OG_KIND_INT, .required = true}, {"bits", OG_KIND_INT, {.i = 4}}
// clang-format on

static const og_op_def weights = {OG_ROW("NBitWeights", 2, 4), .dtypes = {WEIGHT_DTYPES},
                                  .attrs = {GRID_ATTRS},       .traits = OG_TRAIT_INTERNAL,
                                  .infer = infer_weights,      .reference = run_weights};

static og_status infer_nibbles(const og_node *node, og_type *outputs, og_error *err) {
    (void)err;
    outputs[0] = *og_input_type(node, 0);
    outputs->dtype = OG_U4;
    outputs->dims[1] *= 2;
    return OG_OK;
}

static og_status run_nibbles(const og_kernel_args *args, og_error *err) {
    (void)err;
    memcpy(args->outputs[0], args->inputs[0], og_type_bytes(og_input_type(args->node, 0)));
    return OG_OK;
}

/* The halves of a matrix's bytes, as elements. */
static const og_op_def nibbles = {OG_ROW("Nibbles", 1, 1), .dtypes = {U8},
                                  .traits = OG_TRAIT_INTERNAL, .infer = infer_nibbles,
                                  .reference = run_nibbles};

/* Rows of bytes, as the fields that they hold. */
static og_value *build_fields(og_builder *b, og_value *bytes, const weight_grid *g) {
    bytes = og_build_shaped(b, bytes, OG_SHAPE(g->rows, og_element_count(bytes->type) / g->rows));
    return g->bits == 4 ? og_build_unary(b, &nibbles, bytes) : bytes;
}

static og_value *build_grid(og_builder *b, og_value *parameter, const weight_grid *g) {
    if (parameter->type->dtype == OG_U8)
        parameter = og_build_slice(b, og_build_cast(b, build_fields(b, parameter, g), OG_F32), 1, 0,
                                   g->blocks);
    parameter =
        og_build_shaped(b, og_build_cast(b, parameter, OG_F32), OG_SHAPE(g->rows, g->blocks));
    return og_build_swapped_last_axes(b, parameter);
}

/* An "accuracy_level" of 4 allows A to be rounded to 8 bits. Float32 meets the others. */
static og_value *build_coded(og_builder *b, const og_node *node, const weight_grid *g) {
    og_value *zero_points = og_input(node, ZERO_POINTS);
    og_coded_weights w = {build_fields(b, og_input(node, CODES), g), .is_transposed = true,
                          .allows_bytes = og_attr_int(node, "accuracy_level") == 4};
    w.scales = build_grid(b, og_input(node, SCALES), g);
    if (zero_points != NULL)
        w.zeros = build_grid(b, zero_points, g);
    else
        w.zero = 1 << (g->bits - 1);
    return og_build_coded_matmul(b, og_build_working(b, node, X), &w);
}

/* Without any codes, the product is left out. */
static void expand_matmul(og_builder *b, const og_node *node, og_value **outputs) {
    const weight_grid g = grid_of(node);
    og_value *y;
    if (og_element_count(og_input_type(node, CODES)) == 0) {
        y = og_build_filled(b, OG_F32, og_output_type(node, 0), 0);
    } else if (g.bits >= 4 && g.depth % g.block == 0 && og_input(node, BLOCK_NUMBERS) == NULL &&
               og_is_constant(og_input(node, CODES))) {
        y = build_coded(b, node, &g);
    } else {
        og_value *w =
            og_build_through(b, node, &weights,
                             OG_IN(og_input(node, CODES), og_input(node, SCALES),
                                   og_input(node, ZERO_POINTS), og_input(node, BLOCK_NUMBERS)));
        w = og_build_swapped_last_axes(b, w);
        y = og_build_binary(b, &og_op_matmul, og_build_working(b, node, X), w);
    }
    og_build_output(b, node, outputs, 0, og_biased(b, y, og_input(node, BIAS)));
}

static const og_op_def matmul = {
    OG_ROW(OG_MICROSOFT("MatMulNBits"), 3, 6),
    .dtypes = {OG_DTYPES_SCALE, WEIGHT_DTYPES},
    .attrs = {GRID_ATTRS, {"accuracy_level", OG_KIND_INT}, {"weight_prepacked", OG_KIND_INT}},
    .traits = OG_TRAIT_OWN_TYPES,
    .fusion = OG_FUSION_OUT_FUSIBLE,
    .infer = infer_matmul,
    .expand = expand_matmul};

enum { TABLE, INDICES, TABLE_SCALES, TABLE_ZERO_POINTS };

typedef struct table {
    og_type type; /* with each code as an element */
    int gathered_axis, blocked_axis;
    int bits; /* of the fields that its bytes are split into; 0 unless it is uint8 */
    og_dim block, blocks;
    og_dim zero_points; /* along the blocked axis, with any that only fill a byte */
} table;

static og_status describe_table(const og_node *node, table *t, og_error *err) {
    *t = (table){*og_input_type(node, TABLE), .block = og_attr_int(node, "block_size")};
    const int last = t->type.rank - 1;
    OG_TRY(og_resolve_axis(og_attr_int(node, "gather_axis"), last + 1, &t->gathered_axis, err));
    OG_TRY(og_resolve_axis(og_attr_int(node, "quantize_axis"), last + 1, &t->blocked_axis, err));
    int per_byte = 1;
    if (t->type.dtype == OG_U8) {
        OG_TRY(check_bits(node, err));
        t->bits = (int)og_attr_int(node, "bits");
        per_byte = 8 / t->bits;
        t->type.dims[last] = og_dim_mul(t->type.dims[last], per_byte);
        if (per_byte > 1 && t->blocked_axis != last)
            return og_fail(err, OG_UNSUPPORTED, "packed bytes need their blocks on the last axis");
    }
    if (t->block == 0 && og_dtype_is_float(t->type.dtype))
        t->block = OG_MAX_ELEMENTS;
    OG_TRY(check_block_size(t->block, err));
    t->blocks = og_ceil_div(t->type.dims[t->blocked_axis], t->block);
    t->zero_points = og_ceil_div(t->blocks, per_byte) * per_byte;
    return OG_OK;
}

static og_status infer_gather(const og_node *node, og_type *outputs, og_error *err) {
    const og_dtype dtype = og_input_type(node, TABLE_SCALES)->dtype;
    outputs[0] = og_type_unknown(dtype, OG_RANK_UNKNOWN);
    if (!og_type_is_static(og_input_type(node, TABLE)))
        return OG_OK;
    table t;
    OG_TRY(describe_table(node, &t, err));
    og_type grid = t.type;
    grid.dims[t.blocked_axis] = t.blocks;
    OG_TRY(og_check_shape(node, TABLE_SCALES, "scales", &grid, err));
    grid.dims[t.blocked_axis] = t.bits > 0 ? t.zero_points * t.bits / 8 : t.blocks;
    OG_TRY(og_check_shape(node, TABLE_ZERO_POINTS, "zero_points", &grid, err));
    og_node gather = *node;
    const og_attr axis = OG_INT_ATTR("axis", t.gathered_axis);
    gather.attrs = (og_attrs){&axis, 1};
    t.type.dtype = dtype;
    return og_infer_through(&gather, &og_op_gather, &t.type, og_input_type(node, INDICES), outputs,
                            err);
}

static double code_at(const og_kernel_args *args, const table *t, int input, int64_t index) {
    return t->bits > 0 ? field_at(args->inputs[input], t->bits, index)
                       : og_load_double(args->inputs[input], t->type.dtype, index);
}

/* `step` is how many elements apart neighbours along the blocked axis are. */
static double entry_at(const og_kernel_args *args, const table *t, int64_t step, int64_t index) {
    const int64_t length = t->type.dims[t->blocked_axis];
    const int64_t line = index / step / length, block = index / step % length / t->block;
    double zero = t->bits > 0 ? 1 << (t->bits - 1) : 0;
    if (og_input(args->node, TABLE_ZERO_POINTS) != NULL)
        zero = code_at(args, t, TABLE_ZERO_POINTS,
                       (line * t->zero_points + block) * step + index % step);
    return (code_at(args, t, TABLE, index) - zero) *
           og_real_at(args->inputs[TABLE_SCALES], og_output_type(args->node, 0)->dtype,
                      (line * t->blocks + block) * step + index % step);
}

/* An index that is out of range gives zeros. */
static og_status run_gather(const og_kernel_args *args, og_error *err) {
    const og_type *indices = og_input_type(args->node, INDICES),
                  *out = og_output_type(args->node, 0);
    table t;
    OG_TRY(describe_table(args->node, &t, err));
    const og_dim *dims = t.type.dims;
    const int64_t step = og_product(dims + t.blocked_axis + 1, t.type.rank - t.blocked_axis - 1);
    const int64_t width = og_product(dims + t.gathered_axis + 1, t.type.rank - t.gathered_axis - 1);
    const int64_t length = dims[t.gathered_axis], count = og_type_count(indices);
    for (int64_t slice = 0; slice < og_type_count(out) / width; slice++) {
        const int64_t index = og_load_int(args->inputs[INDICES], indices->dtype, slice % count);
        const bool is_inside = index >= -length && index < length;
        const int64_t row = is_inside ? slice / count * length + (index + length) % length : 0;
        for (int64_t i = 0; i < width; i++)
            og_store_double(args->outputs[0], out->dtype, slice * width + i,
                            is_inside ? entry_at(args, &t, step, row * width + i) : 0);
    }
    return OG_OK;
}

static const og_op_def gather = {
    OG_ROW(OG_MICROSOFT("GatherBlockQuantized"), 3, 4),
    .dtypes = {U8 | OG_DTYPES_4BIT | OG_DTYPES_SIGNED_F8, OG_DTYPES_INDEX, OG_DTYPES_SCALE},
    .attrs = {{"gather_axis", OG_KIND_INT},
              {"quantize_axis", OG_KIND_INT, {.i = 1}},
              {"block_size", OG_KIND_INT, {.i = 128}},
              {"bits", OG_KIND_INT, {.i = 4}}},
    .traits = OG_TRAIT_OWN_TYPES,
    .infer = infer_gather,
    .reference = run_gather};

const og_op_entry og_microsoft_block_ops[] = {{&matmul}, {&weights}, {&gather}, {0}};
