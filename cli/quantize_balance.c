/* A transformer's activations have a few channels that are far larger than the rest, and that would
 * take up most of a byte's range. Those are scaled down, and the weights that they meet up. */
#include "quantize_plan.h"

#include <math.h>
#include <stdlib.h>

/* With fewer, a channel would be large by chance. */
enum { FEWEST_ROWS = 32 };

static float reach_of(const channel_range *channel) {
    return fmaxf(channel->high, -channel->low);
}

static int by_size(const void *left, const void *right) {
    const float a = *(const float *)left, b = *(const float *)right;
    return (a > b) - (a < b);
}

/* Of the channels that are not always 0, of which there must be one. */
static float median_reach(const activation *tensor, float *scratch) {
    size_t count = 0;
    for (int64_t i = 0; i < tensor->channel_count; i++)
        if (reach_of(&tensor->channels[i]) > 0)
            scratch[count++] = reach_of(&tensor->channels[i]);
    qsort(scratch, count, sizeof *scratch, by_size);
    return scratch[count / 2];
}

/* No channel is scaled up: one that was faint in the samples need not be so in other inputs. */
static void fill_factors(const activation *tensor, float median, float strength, float *factors) {
    for (int64_t i = 0; i < tensor->channel_count; i++)
        factors[i] = powf(median / fmaxf(reach_of(&tensor->channels[i]), median), strength);
}

static channel_range range_after(const activation *tensor, const float *factors) {
    channel_range all = {0};
    for (int64_t i = 0; i < tensor->channel_count; i++) {
        all.low = fminf(all.low, tensor->channels[i].low * factors[i]);
        all.high = fmaxf(all.high, tensor->channels[i].high * factors[i]);
        all.square_sum += tensor->channels[i].square_sum * factors[i] * factors[i];
    }
    return all;
}

/* In proportion to the squared error that rounding both operands gives the tensor's products. */
static double noise_of(const plan *todo, const activation *tensor, const float *factors,
                       double rows) {
    enum { MOST_CHANNELS_READ = 256 };
    const channel_range all = range_after(tensor, factors);
    const double step = ((double)all.high - all.low) / UINT8_MAX;
    double noise = 0;
    for (const layer *each = todo->layers; each < todo->layers + todo->layer_count; each++) {
        if (each->kind != LAYER_MATRIX || layer_input(todo, each, 0) != tensor)
            continue;
        const weights *w = &each->weights;
        const int64_t stride = (w->channels - 1) / MOST_CHANNELS_READ + 1;
        for (int64_t channel = 0; channel < w->channels; channel += stride) {
            double square_sum = 0, largest = 0;
            for (int64_t i = 0; i < w->depth; i++) {
                const double magnitude = fabsf(weight_at(w, channel, i)) / factors[i];
                square_sum += magnitude * magnitude;
                largest = magnitude > largest ? magnitude : largest;
            }
            const double own_step = largest / INT8_MAX;
            noise += (double)stride *
                     (step * step * square_sum + own_step * own_step * all.square_sum / rows);
        }
    }
    return noise;
}

bool balance_channels(plan *todo, activation *tensor, og_error *err) {
    static const float strengths[] = {0.5F, 0.75F};
    const double rows = (double)tensor->seen_count / (double)tensor->channel_count;
    if (rows < FEWEST_ROWS)
        return true;
    float *factors = heap_take(&todo->memory, (size_t)tensor->channel_count, sizeof(float), err);
    if (factors == NULL)
        return false;
    const float median = median_reach(tensor, factors);
    fill_factors(tensor, median, 0, factors);
    /* The factors cost a multiplication at run time, so they must halve the noise. */
    double least_noise = noise_of(todo, tensor, factors, rows) / 2;
    float best = 0;
    for (size_t i = 0; i < sizeof strengths / sizeof *strengths; i++) {
        fill_factors(tensor, median, strengths[i], factors);
        const double noise = noise_of(todo, tensor, factors, rows);
        if (noise < least_noise) {
            least_noise = noise;
            best = strengths[i];
        }
    }
    if (best == 0)
        return true;
    fill_factors(tensor, median, best, factors);
    const channel_range all = range_after(tensor, factors);
    tensor->factors = factors;
    tensor->low = all.low;
    tensor->high = all.high;
    return true;
}

/* The input of `node` that is a constant with an element for each channel; else NULL. */
static og_value *channel_constant(const plan *todo, const og_node *node, size_t index,
                                  int64_t channel_count) {
    og_value *value = og_node_input(node, index);
    return is_plain_constant(todo->graph, value) && value_info(value).rank == 1 &&
                   value_info(value).dims[0] == channel_count
               ? value
               : NULL;
}

/* A norm is one op, or else ends as x * gain + bias, with or without the bias. */
static og_value *find_gain(const plan *todo, const activation *tensor, og_value **out_bias) {
    const int64_t count = tensor->channel_count;
    const og_node *node = value_info(tensor->value).producer;
    *out_bias = NULL;
    if (is_among(node, "LayerNormalization RMSNormalization")) {
        *out_bias = channel_constant(todo, node, 2, count);
        return channel_constant(todo, node, 1, count);
    }
    if (is_among(node, "Add") && (*out_bias = channel_constant(todo, node, 1, count)) != NULL)
        node = value_info(og_node_input(node, 0)).producer;
    if (!is_among(node, "Mul"))
        return NULL;
    og_value *gain = channel_constant(todo, node, 1, count);
    return gain != NULL ? gain : channel_constant(todo, node, 0, count);
}

/* Takes each channel to be normally distributed before the gain and the bias. */
static bool balance_by_norm(plan *todo, activation *tensor, og_error *err) {
    enum { DEVIATIONS = 4 };
    og_value *bias, *gain = find_gain(todo, tensor, &bias);
    const void *gains, *biases = NULL;
    if (gain == NULL)
        return true;
    tensor->channels =
        heap_take(&todo->memory, (size_t)tensor->channel_count, sizeof(channel_range), err);
    if (tensor->channels == NULL || !read_constant(todo->graph, gain, &todo->memory, &gains, err) ||
        (bias != NULL && !read_constant(todo->graph, bias, &todo->memory, &biases, err)))
        return false;
    double total = 0;
    for (int64_t i = 0; i < tensor->channel_count; i++) {
        const float spread = fabsf(float_at(gains, i)), mean = biases ? float_at(biases, i) : 0;
        tensor->channels[i] =
            (channel_range){mean - DEVIATIONS * spread, mean + DEVIATIONS * spread,
                            FEWEST_ROWS * (spread * spread + mean * mean)};
        total += tensor->channels[i].square_sum;
    }
    tensor->seen_count = FEWEST_ROWS * tensor->channel_count;
    return !isnormal(total) || balance_channels(todo, tensor, err);
}

bool balance_by_norms(plan *todo, og_error *err) {
    for (size_t i = 0; i < todo->activation_count; i++)
        if (todo->activations[i].channel_count > 0 &&
            !balance_by_norm(todo, &todo->activations[i], err))
            return false;
    return true;
}
