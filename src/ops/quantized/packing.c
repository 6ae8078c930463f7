/* Ops on the bits of elements: BitCast, Pack and Unpack. */
#include "ops/quantized/quantize.h"
#include "ops/quantized/quantized.h"

#include <string.h>

static og_status infer_bit_cast(const og_node *node, og_type *outputs, og_error *err) {
    const og_dtype from = og_input_type(node, 0)->dtype;
    OG_TRY(og_check_dtype_code(og_attr_int(node, "to"), err));
    outputs[0] = *og_input_type(node, 0);
    outputs[0].dtype = (og_dtype)og_attr_int(node, "to");
    if (og_dtype_bits(from) != og_dtype_bits(outputs->dtype))
        return og_fail(err, OG_INVALID_GRAPH, "%s and %s differ in width", og_dtype_name(from),
                       og_dtype_name(outputs->dtype));
    return OG_OK;
}

/* Any byte but 0 becomes a true that is 1, as kernels need it. */
static og_status run_bit_cast(const og_kernel_args *args, og_error *err) {
    (void)err;
    const og_type *type = og_output_type(args->node, 0);
    uint8_t *bytes = memcpy(args->outputs[0], args->inputs[0], og_type_bytes(type));
    for (size_t i = 0; type->dtype == OG_BOOL && i < og_type_bytes(type); i++)
        bytes[i] = bytes[i] != 0;
    return OG_OK;
}

static const og_op_def bit_cast = {OG_ROW("BitCast", 1, 1),
                                   .dtypes = {OG_DTYPES_ANY},
                                   .attrs = {{"to", OG_KIND_INT, .required = true}},
                                   .traits = OG_TRAIT_OWN_TYPES,
                                   .infer = infer_bit_cast,
                                   .reference = run_bit_cast};

/* Each `group` codes are the digits, lowest first, of a number that takes `width` bits. */
typedef struct packing {
    int64_t radix, group;
    int width;
} packing;

static og_status read_packing(const og_node *node, packing *out, og_error *err) {
    const int64_t bits = og_attr_int(node, "bits");
    *out = (packing){og_attr_int(node, "radix"), og_attr_int(node, "group_size")};
    if (og_attr_find(node, "bits") != NULL) {
        if (bits < 1 || bits > 8 || out->radix != 0 || out->group != 0)
            return og_fail(err, OG_INVALID_GRAPH, "bits must be 1 to 8, and excludes a radix");
        *out = (packing){1 << bits, 1};
    }
    bool fits = out->radix >= 2 && out->radix <= 256 && out->group >= 1;
    int64_t numbers = 1;
    for (int64_t i = 0; fits && i < out->group; i++)
        fits = !__builtin_mul_overflow(numbers, out->radix, &numbers);
    if (!fits)
        return og_fail(err, OG_INVALID_GRAPH,
                       "needs bits, or a radix of 2 to 256 and a group_size that fits 63 bits");
    out->width = 64 - __builtin_clzll((uint64_t)numbers - 1);
    return OG_OK;
}

static og_dim count_words(const packing *p, og_dim codes, og_dtype word) {
    if (!og_dim_is_known(codes))
        return OG_DIM_UNKNOWN;
    return og_ceil_div(og_ceil_div(codes, p->group) * p->width, og_dtype_bits(word));
}

static og_status infer_pack(const og_node *node, og_type *outputs, og_error *err) {
    const int64_t word = og_attr_int(node, "output_type");
    packing p;
    int axis;
    OG_TRY(read_packing(node, &p, err));
    OG_TRY(og_node_axis(node, &axis, err));
    if (word != OG_U8 && word != OG_U32)
        return og_fail(err, OG_INVALID_GRAPH, "output_type must be uint8 or uint32");
    outputs[0] = *og_input_type(node, 0);
    outputs[0].dtype = (og_dtype)word;
    outputs[0].dims[axis] = count_words(&p, og_dim_at(outputs, axis), outputs->dtype);
    return OG_OK;
}

static og_status infer_unpack(const og_node *node, og_type *outputs, og_error *err) {
    const og_value *given = og_input(node, 1);
    packing p;
    int axis;
    OG_TRY(read_packing(node, &p, err));
    OG_TRY(og_node_axis(node, &axis, err));
    OG_TRY(og_check_single(node, 1, "count", err));
    outputs[0] = *og_input_type(node, 0);
    const og_dim words = og_dim_at(outputs, axis);
    const og_dim count = given->data != NULL ? og_load_int(given->data, OG_I64, 0) : OG_DIM_UNKNOWN;
    if (given->data != NULL && (count < 0 || count > OG_MAX_ELEMENTS ||
                                og_dims_conflict(count_words(&p, count, outputs->dtype), words)))
        return og_fail(err, OG_INVALID_GRAPH, "axis %d of %s does not hold just %" PRId64 " codes",
                       axis, og_shape_text(outputs).text, count);
    outputs[0].dtype = OG_U8;
    outputs[0].dims[axis] = count;
    return OG_OK;
}

/* The codes along the axis at one position of the others, and their words. */
typedef struct line {
    packing p;
    int64_t count, stride; /* of the codes; the words have that stride too */
    og_dtype word;
    int64_t first_code, first_word;
} line;

/* Where a bit of the line is, counted in bits from the start of the words. */
static int64_t bit_position(const line *l, int64_t bit) {
    const int width = og_dtype_bits(l->word);
    return (l->first_word + bit / width * l->stride) * width + bit % width;
}

static void pack_line(const line *l, const uint8_t *codes, uint8_t *words) {
    for (int64_t start = 0, bit = 0; start < l->count; start += l->p.group) {
        uint64_t number = 0;
        for (int64_t i = og_min(start + l->p.group, l->count) - 1; i >= start; i--)
            number = number * (uint64_t)l->p.radix + codes[l->first_code + i * l->stride];
        for (int k = 0; k < l->p.width; k++, bit++) {
            const int64_t at = bit_position(l, bit);
            words[at / 8] |= (uint8_t)((number >> k & 1) << at % 8);
        }
    }
}

static void unpack_line(const line *l, const uint8_t *words, uint8_t *codes) {
    for (int64_t start = 0, bit = 0; start < l->count; start += l->p.group) {
        uint64_t number = 0;
        for (int k = 0; k < l->p.width; k++, bit++) {
            const int64_t at = bit_position(l, bit);
            number |= (uint64_t)(words[at / 8] >> at % 8 & 1) << k;
        }
        for (int64_t i = start; i < og_min(start + l->p.group, l->count); i++) {
            codes[l->first_code + i * l->stride] = (uint8_t)(number % (uint64_t)l->p.radix);
            number /= (uint64_t)l->p.radix;
        }
    }
}

static og_status run_packing(const og_kernel_args *args, og_error *err) {
    const og_node *node = args->node;
    const bool packs = node->input_count == 1;
    const og_type *from = og_input_type(node, 0), *to = og_output_type(node, 0);
    const og_type *codes = packs ? from : to, *words = packs ? to : from;
    const int axis = og_axis_of(node);
    line l = {.count = codes->dims[axis],
              .stride = og_product(codes->dims + axis + 1, codes->rank - axis - 1),
              .word = words->dtype};
    OG_TRY(read_packing(node, &l.p, err));
    memset(args->outputs[0], 0, og_type_bytes(to));
    for (int64_t outer = 0; outer < og_product(codes->dims, axis); outer++) {
        for (int64_t inner = 0; inner < l.stride; inner++) {
            l.first_code = outer * l.count * l.stride + inner;
            l.first_word = outer * words->dims[axis] * l.stride + inner;
            (packs ? pack_line : unpack_line)(&l, args->inputs[0], args->outputs[0]);
        }
    }
    return OG_OK;
}

// clang-format off
#define PACKING_ATTRS \
    {"axis", OG_KIND_INT, {.i = -1}}, {"bits", OG_KIND_INT}, {"radix", OG_KIND_INT}, \
    {"group_size", OG_KIND_INT}
// clang-format on

static const og_op_def pack = {OG_ROW("Pack", 1, 1), .dtypes = {OG_DTYPE_BIT(OG_U8)},
                               .attrs = {PACKING_ATTRS, {"output_type", OG_KIND_INT, {.i = OG_U8}}},
                               .infer = infer_pack, .reference = run_packing};

static const og_op_def unpack = {
    OG_ROW("Unpack", 2, 2),   .dtypes = {OG_DTYPE_BIT(OG_U8) | OG_DTYPE_BIT(OG_U32), OG_DTYPES_I64},
    .attrs = {PACKING_ATTRS}, .shape_inputs = OG_INPUT_BIT(1),
    .infer = infer_unpack,    .reference = run_packing};

const og_op_entry og_packing_ops[] = {{&bit_cast, 26}, {&pack, 29}, {&unpack, 29}, {0}};
