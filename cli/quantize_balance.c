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
