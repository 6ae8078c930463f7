/* Dropout, with oneDNN's random numbers bit for bit. */
#include "ops/onednn/recipe.h"

enum { SEED = 1, OFFSET, PROBABILITY };

/* Philox4x32-10, which turns the counter into four random words. */
static void philox(uint32_t *counter, uint32_t key_low, uint32_t key_high) {
    for (int round = 0; round < 10; round++, key_low += 0x9E3779B9, key_high += 0xBB67AE85) {
        const uint64_t first = (uint64_t)0xD2511F53 * counter[0];
        const uint64_t second = (uint64_t)0xCD9E8D57 * counter[2];
        counter[0] = (uint32_t)(second >> 32) ^ counter[1] ^ key_low;
        counter[1] = (uint32_t)second;
        counter[2] = (uint32_t)(first >> 32) ^ counter[3] ^ key_high;
        counter[3] = (uint32_t)first;
    }
}

/* Offset 0 asks for oneDNN's older scheme, in 32 bits and with one word for all four elements. */
static void draw_shared(uint32_t seed, uint32_t first, uint32_t *words) {
    uint32_t counter[] = {first, first + 1, first, first + 3};
    philox(counter, seed, seed);
    words[0] = words[1] = words[2] = words[3] = counter[2];
}

/* The random words of the four elements from `first` on. */
static void draw(uint64_t seed, uint64_t offset, uint64_t first, uint32_t *words) {
    if (offset == 0) {
        draw_shared((uint32_t)seed, (uint32_t)first, words);
        return;
    }
    words[0] = (uint32_t)offset;
    words[1] = (uint32_t)(offset >> 32);
    words[2] = (uint32_t)first;
    words[3] = (uint32_t)(first >> 32);
    philox(words, (uint32_t)seed, (uint32_t)(seed >> 32));
}

static og_status infer_keeps(const og_node *node, og_type *outputs, og_error *err) {
    og_list shape;
    OG_TRY(og_list_read(node, 0, "the shape", &shape, err));
    return og_list_as_shape(&shape, OG_BOOL, outputs, err);
}

static og_status run_keeps(const og_kernel_args *args, og_error *err) {
    const uint64_t seed = (uint64_t)og_load_int(args->inputs[SEED], OG_I64, 0);
    const uint64_t offset = (uint64_t)og_load_int(args->inputs[OFFSET], OG_I64, 0);
    const double probability = og_load_double(args->inputs[PROBABILITY], OG_F32, 0);
    if (!(probability >= 0 && probability <= 1))
        return og_fail(err, OG_INVALID_ARGUMENT, "the probability is %g, but must be from 0 to 1",
                       probability);
    const int64_t count = og_type_count(og_output_type(args->node, 0));
    uint8_t *keeps = args->outputs[0];
    uint32_t words[4] = {0};
    for (int64_t i = 0; i < count; i++) {
        if (i % 4 == 0)
            draw(seed, offset, (uint64_t)i, words);
        keeps[i] = words[i % 4] > probability * UINT32_MAX;
    }
    return OG_OK;
}

/* Which elements a Dropout keeps. It takes the Dropout's inputs, with a shape for the first. */
static const og_op_def dropout_keeps = {OG_ROW("DropoutKeeps", 4, 4),
                                        .dtypes = {OG_DTYPES_I64, 0, 0, OG_DTYPE_BIT(OG_F32)},
                                        .shape_inputs = OG_INPUT_BIT(0),
                                        .traits = OG_TRAIT_INTERNAL,
                                        .infer = infer_keeps,
                                        .reference = run_keeps};

static og_status infer_dropout(const og_node *node, og_type *outputs, og_error *err) {
    OG_TRY(og_check_single(node, SEED, "the seed", err));
    OG_TRY(og_check_single(node, OFFSET, "the offset", err));
    OG_TRY(og_check_single(node, PROBABILITY, "the probability", err));
    outputs[0] = outputs[1] = *og_input_type(node, 0);
    outputs[1].dtype = OG_U8;
    return OG_OK;
}

static void expand_dropout(og_builder *b, const og_node *node, og_value **outputs) {
    og_value *x = og_input(node, 0), *shape = og_build_ints(b, x->type->dims, x->type->rank);
    og_value *probability = og_build_shaped(b, og_input(node, PROBABILITY), &(og_type){0});
    og_value *keeps = og_build(
        b, &dropout_keeps, OG_IN(shape, og_input(node, SEED), og_input(node, OFFSET), probability),
        OG_NO_ATTRS);
    og_value *scaled = og_build_binary(b, &og_op_div, x, og_minus(b, og_real(b, 1), probability));
    outputs[0] = og_build_where(b, keeps, scaled, og_real(b, 0));
    outputs[1] = keeps;
}

// clang-format off
const og_op_entry og_onednn_dropouts[] = {
    OG_ONEDNN("Dropout", 4, 4, 1, 2,
              .dtypes = {OG_ONEDNN_FLOATS, OG_DTYPES_I64, OG_DTYPES_I64, OG_DTYPE_BIT(OG_F32)},
              OG_RECIPE(infer_dropout, expand_dropout)),
    {&dropout_keeps},
    {0},
};
// clang-format on
