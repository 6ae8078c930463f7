/* Rounds weights to signed codes, without zero points. */
#include "quantize_plan.h"

#include "progress.h"
#include "text.h"

#include <math.h>

enum { LOWEST_NIBBLE = -8, HIGHEST_NIBBLE = 7 };

/* For magnitudes of under 2^22. Unlike rintf, it needs no call on any processor. */
static float nearest(float x) {
    const float shifted = x + 0x1.8p23F;
    return shifted - 0x1.8p23F;
}

static float nibble_of(float steps) {
    const float low = steps > LOWEST_NIBBLE ? steps : LOWEST_NIBBLE;
    return nearest(low < HIGHEST_NIBBLE ? low : HIGHEST_NIBBLE);
}

/* The number of the largest magnitude, with its sign. */
static float extreme_of(const float *numbers, int64_t count) {
    float extreme = 0;
    for (int64_t i = 0; i < count; i++)
        extreme = fabsf(numbers[i]) > fabsf(extreme) ? numbers[i] : extreme;
    return extreme;
}

/* Tries scales that put the extreme number at about the lowest code, which has no opposite. Each is
 * then fitted to the codes that it gives, by least squares. */
static float nibble_scale(const float *numbers, int64_t count) {
    enum { TRIALS = 8 };
    static const float extreme_codes[TRIALS] = {-8, -7, -7.35F, -7.7F, -8.3F, -8.6F, -9, -9.5F};
    const float extreme = extreme_of(numbers, count);
    if (fabsf(extreme) < 0x1p-100F)
        return 1;
    float products[TRIALS] = {0}, squares[TRIALS] = {0};
    for (int64_t i = 0; i < count; i++) {
        const float share = numbers[i] / extreme;
        for (int trial = 0; trial < TRIALS; trial++) {
            const float code = nibble_of(share * extreme_codes[trial]);
            products[trial] += code * share;
            squares[trial] += code * code;
        }
    }
    int best = 0;
    for (int trial = 1; trial < TRIALS; trial++)
        if (products[trial] * products[trial] * squares[best] >
            products[best] * products[best] * squares[trial])
            best = trial;
    return extreme * (products[best] / squares[best]);
}

static void encode_nibbles(const plan *todo, const weights *w, int64_t channel, const float *line,
                           codes *out) {
    uint8_t *pairs = out->elements;
    for (int64_t start = 0, group = 0; start < w->depth; start += todo->group_size, group++) {
        const int64_t end =
            start + todo->group_size < w->depth ? start + todo->group_size : w->depth;
        const float scale = nibble_scale(line + start, end - start);
        out->scales[group * w->channels + channel] = scale;
        for (int64_t i = start; i < end; i++) {
            const int64_t at = i * w->channels + channel;
            pairs[at / 2] |= ((int)nibble_of(line[i] / scale) & 0xF) << at % 2 * 4;
        }
    }
}

/* A channel whose weights are tiny beside its bias gets a scale at which that fits an int32, with
 * room for the sum. */
static void encode_bytes(const plan *todo, const layer *each, int64_t channel, const float *line,
                         codes *out) {
    const weights *w = &each->weights;
    float scale = fabsf(extreme_of(line, w->depth)) / INT8_MAX;
    if (each->bias != NULL)
        scale = fmaxf(scale, fabsf(float_at(each->bias, channel)) * 0x1p-30F /
                                 layer_input(todo, each, 0)->scale);
    out->scales[channel] = scale = fmaxf(scale, 0x1p-60F);
    int8_t *first = (int8_t *)out->elements + (out->is_by_columns ? channel : channel * w->depth);
    const int64_t stride = out->is_by_columns ? w->channels : 1;
    for (int64_t i = 0; i < w->depth; i++)
        first[i * stride] = (int8_t)nearest(line[i] / scale);
}

static const float *factors_of(const plan *todo, const layer *each) {
    return each->rounded_inputs > 0 ? layer_input(todo, each, 0)->factors : NULL;
}

/* False if a number is not finite. */
static bool read_channel(const layer *each, const float *factors, int64_t channel, float *line) {
    bool is_finite = each->bias == NULL || isfinite(float_at(each->bias, channel));
    for (int64_t i = 0; i < each->weights.depth; i++) {
        line[i] = weight_at(&each->weights, channel, i);
        if (factors != NULL)
            line[i] /= factors[i];
        is_finite &= isfinite(line[i]) != 0;
    }
    return is_finite;
}

static bool encode(plan *todo, layer *each, og_error *err) {
    const weights *w = &each->weights;
    const bool is_narrow = has_nibbles(todo, each);
    const int64_t count = w->channels * w->depth;
    const int64_t groups = is_narrow ? (w->depth - 1) / todo->group_size + 1 : 1;
    codes *out = heap_take(&todo->memory, 1, sizeof *out, err);
    float *line = heap_take(&todo->memory, (size_t)w->depth, sizeof *line, err);
    if (out == NULL || line == NULL)
        return false;
    *out = (codes){(size_t)(each - todo->layers), each->kind == LAYER_MATRIX,
                   heap_take(&todo->memory, (size_t)(is_narrow ? (count + 1) / 2 : count), 1, err),
                   heap_take(&todo->memory, (size_t)(groups * w->channels), sizeof(float), err)};
    if (out->elements == NULL || out->scales == NULL)
        return false;
    const float *factors = factors_of(todo, each);
    for (int64_t channel = 0; channel < w->channels; channel++) {
        if (!read_channel(each, factors, channel, line))
            return fail(err, "layer '%s' has a NaN or an infinity among its weights; --exclude it",
                        each->name);
        if (is_narrow)
            encode_nibbles(todo, w, channel, line, out);
        else
            encode_bytes(todo, each, channel, line, out);
    }
    each->codes = out;
    return true;
}

/* Both have their codes. Equal scales for the same numbers give the same codes. */
static bool can_share(const plan *todo, const layer *a, const layer *b) {
    return a->weights.source == b->weights.source &&
           a->weights.is_by_columns == b->weights.is_by_columns &&
           has_nibbles(todo, a) == has_nibbles(todo, b) &&
           factors_of(todo, a) == factors_of(todo, b) &&
           memcmp((const char *)a->codes->scales, (const char *)b->codes->scales,
                  (size_t)a->weights.channels * sizeof(float)) == 0;
}

bool encode_weights(plan *todo, og_error *err) {
    for (layer *each = todo->layers; each < todo->layers + todo->layer_count; each++) {
        show_progress("rounding weights", (double)(each - todo->layers), (double)todo->layer_count);
        if (!has_weights(each))
            continue;
        if (!encode(todo, each, err))
            return false;
        const layer *first = todo->layers;
        while (first < each && !can_share(todo, first, each))
            first++;
        each->codes = first->codes;
    }
    return true;
}
