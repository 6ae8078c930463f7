/* DequantizePacked: GGUF's blocks. With a scale and an offset for the block, and maybe a factor of
 * each for every run of elements,
 *
 *   element = scale * factor * code + offset,  or with runs  ... - offset * factor. */
#include "ops/quantized/quantize.h"
#include "ops/quantized/quantized.h"
#include "ops/scalar.h"

/* Fields that start at a byte of the block. Each `span` bytes hold that many fields in their lowest
 * bits, then as many in the next bits, and so on. Whole bytes are signed. */
typedef struct planes {
    uint8_t at, bits, span;
} planes;

typedef struct numbers {
    planes low, high;
    int8_t zero;
    const int8_t *table; /* what they stand for; may be NULL */
} numbers;

typedef struct format {
    int elements, bytes;
    og_dtype scale_dtype;
    uint8_t scale_at, offset_at; /* the offset is absent if it is at 0 */
    numbers codes;
    int run;
    numbers factors; /* the scale's and then the offset's; of six bits each if it is left empty */
} format;

static const int8_t signs[] = {-1, 1};
static const int8_t uneven[] = {-127, -104, -83, -65, -49, -35, -22, -10,
                                1,    13,   25,  38,  53,  69,  89,  113};
static const int8_t doubled_e2m1[] = {0, 1, 2, 3, 4, 6, 8, 12, 0, -1, -2, -3, -4, -6, -8, -12};

// clang-format off
static const char *const names[] = {
    "gguf:q1_0", "gguf:q2_0", "gguf:q4_0", "gguf:q4_1", "gguf:q5_0", "gguf:q5_1", "gguf:q8_0",
    "gguf:q8_1", "gguf:iq4_nl", "gguf:mxfp4", "gguf:tq2_0", "gguf:q8_k", "gguf:q2_k", "gguf:q3_k",
    "gguf:q4_k", "gguf:q5_k", "gguf:q6_k", "gguf:iq4_xs", NULL};

static const format formats[OG_COUNT_OF(names) - 1] = {
    /* q1_0 */   {128, 18, OG_F16, 0, 0, {{2, 1, 1}, .table = signs}},
    /* q2_0 */   {64, 18, OG_F16, 0, 0, {{2, 2, 1}, .zero = 1}},
    /* q4_0 */   {32, 18, OG_F16, 0, 0, {{2, 4, 16}, .zero = 8}},
    /* q4_1 */   {32, 20, OG_F16, 0, 2, {{4, 4, 16}}},
    /* q5_0 */   {32, 22, OG_F16, 0, 0, {{6, 4, 16}, {2, 1, 1}, 16}},
    /* q5_1 */   {32, 24, OG_F16, 0, 2, {{8, 4, 16}, {4, 1, 1}}},
    /* q8_0 */   {32, 34, OG_F16, 0, 0, {{2, 8, 1}}},
    /* q8_1 */   {32, 36, OG_F16, 0, 0, {{4, 8, 1}}},
    /* iq4_nl */ {32, 18, OG_F16, 0, 0, {{2, 4, 16}, .table = uneven}},
    /* mxfp4 */  {32, 17, OG_F8_E8M0, 0, 0, {{1, 4, 16}, .table = doubled_e2m1}},
    /* tq2_0 */  {256, 66, OG_F16, 64, 0, {{0, 2, 32}, .zero = 1}},
    /* q8_k */   {256, 292, OG_F32, 0, 0, {{4, 8, 1}}},
    /* q2_k */   {256, 84, OG_F16, 80, 82, {{16, 2, 32}}, 16, {{0, 4, 16}}},
    /* q3_k */   {256, 110, OG_F16, 108, 0, {{32, 2, 32}, {0, 1, 32}, 4},
                  16, {{96, 4, 8}, {104, 2, 4}, 32}},
    /* q4_k */   {256, 144, OG_F16, 0, 2, {{16, 4, 32}}, 32},
    /* q5_k */   {256, 176, OG_F16, 0, 2, {{48, 4, 32}, {16, 1, 32}}, 32},
    /* q6_k */   {256, 210, OG_F16, 208, 0, {{0, 4, 64}, {128, 2, 32}, 32}, 16, {{192, 8, 1}}},
    /* iq4_xs */ {256, 136, OG_F16, 0, 0, {{8, 4, 16}, .table = uneven},
                  32, {{4, 4, 1}, {2, 2, 1}, 32}},
};
// clang-format on

static int field_at(const uint8_t *block, planes p, int index) {
    if (p.bits == 0 || p.bits == 8)
        return p.bits == 0 ? 0 : (int)og_load_int(block, OG_I8, p.at + index);
    const int plane = index / p.span, per_byte = 8 / p.bits;
    const int byte = block[p.at + plane / per_byte * p.span + index % p.span];
    return byte >> plane % per_byte * p.bits & ((1 << p.bits) - 1);
}

static float number_at(const uint8_t *block, const numbers *n, int index) {
    const int code =
        field_at(block, n->low, index) + (field_at(block, n->high, index) << n->low.bits);
    return (float)(n->table != NULL ? n->table[code] : code - n->zero);
}

/* Of each eight six-bit factors, four have a byte each. The other four have those bytes' top bits,
 * above a nibble. */
static float factor_at(const uint8_t *block, const format *f, int index) {
    if (f->factors.low.bits != 0)
        return number_at(block, &f->factors, index);
    const int which = index / 8, own = block[4 + 4 * which + index % 4];
    const int nibble = block[12 + index % 4] >> 4 * which & 15;
    return (float)(index % 8 < 4 ? own & 63 : nibble | own >> 6 << 4);
}

static void decode_block(const uint8_t *block, const format *f, float *elements) {
    const float scale = f->scale_dtype == OG_F8_E8M0
                            ? ldexpf(1, block[0] - 128) /* halved, and never NaN */
                            : (float)og_load_double(block + f->scale_at, f->scale_dtype, 0);
    const float offset = f->offset_at ? (float)og_load_double(block + f->offset_at, OG_F16, 0) : 0;
    const int run = f->run > 0 ? f->run : f->elements, runs = f->elements / run;
    for (int r = 0; r < runs; r++) {
        const float step = f->run > 0 ? scale * factor_at(block, f, r) : scale;
        const float base =
            f->run && f->offset_at ? -offset * factor_at(block, f, runs + r) : offset;
        for (int i = r * run; i < (r + 1) * run; i++)
            elements[i] = step * number_at(block, &f->codes, i) + base;
    }
}

static og_status run_dequantize(const og_kernel_args *args, og_error *err) {
    (void)err;
    const format *f = &formats[og_attr_choice(args->node, "format")];
    const og_type *type = og_output_type(args->node, 0);
    for (int64_t block = 0; block < og_type_count(type) / f->elements; block++) {
        float elements[256] = {0};
        decode_block((const uint8_t *)args->inputs[0] + block * f->bytes, f, elements);
        for (int i = 0; i < f->elements; i++)
            og_store_double(args->outputs[0], type->dtype, block * f->elements + i, elements[i]);
    }
    return OG_OK;
}

static og_status infer_dequantize(const og_node *node, og_type *outputs, og_error *err) {
    const format *f = &formats[og_attr_choice(node, "format")];
    og_dtype dtype;
    og_list shape;
    OG_TRY(og_read_dtype(node, "output_dtype", OG_DTYPES_FLOAT, &dtype, err));
    OG_TRY(og_list_read(node, OG_NO_INPUT, "shape", &shape, err));
    OG_TRY(og_list_as_shape(&shape, dtype, outputs, err));
    OG_TRY(og_type_check(outputs, err));
    if (outputs->rank == 0 || og_dim_at(outputs, -1) % f->elements != 0)
        return og_fail(err, OG_INVALID_GRAPH, "the rows of %s are not whole blocks of %d",
                       og_shape_text(outputs).text, f->elements);
    return og_check_vector(node, 0, "x", og_type_count(outputs) / f->elements * f->bytes, err);
}

static const og_op_def dequantize = {
    OG_ROW("DequantizePacked", 1, 1),
    .dtypes = {OG_DTYPE_BIT(OG_U8)},
    .attrs = {{"format", OG_KIND_STRING, .required = true, .choices = names},
              {"shape", OG_KIND_INTS, .required = true},
              {"output_dtype", OG_KIND_INT, {.i = OG_F32}}},
    .traits = OG_TRAIT_OWN_TYPES,
    .infer = infer_dequantize,
    .reference = run_dequantize};

const og_op_entry og_gguf_ops[] = {{&dequantize, 29}, {0}};
