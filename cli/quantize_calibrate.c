/* Watches the activations of the float32 model, and gives each a grid that covers all it held. */
#include "quantize_plan.h"

#include "progress.h"
#include "text.h"
#include "verify_compare.h"

#include <math.h>

static bool is_watched(const activation *tensor) {
    return tensor->is_rounded && tensor->grid_source == NULL;
}

static bool add_watched_outputs(plan *todo, og_graph *graph, og_error *err) {
    while (og_graph_outputs(graph, NULL, 0) > 0)
        if (og_graph_set_output(graph, 0, NULL, err) != OG_OK)
            return false;
    for (size_t i = 0; i < todo->activation_count; i++) {
        activation *tensor = &todo->activations[i];
        if (!is_watched(tensor))
            continue;
        tensor->channels =
            heap_take(&todo->memory, (size_t)tensor->channel_count, sizeof(channel_range), err);
        og_value *own = og_graph_find_value(graph, value_info(tensor->value).uid);
        if (tensor->channels == NULL || og_graph_add_output(graph, own, err) != OG_OK)
            return false;
    }
    return true;
}

/* False if a number is not finite. */
static bool observe(activation *tensor, const float *numbers, int64_t count) {
    float low = tensor->low, high = tensor->high;
    bool is_finite = true;
    for (int64_t i = 0; i < count; i++) {
        low = numbers[i] < low ? numbers[i] : low;
        high = numbers[i] > high ? numbers[i] : high;
        is_finite &= isfinite(numbers[i]) != 0;
    }
    tensor->seen_count += count;
    tensor->low = low;
    tensor->high = high;
    for (int64_t row = 0; tensor->channel_count > 0 && row < count; row += tensor->channel_count)
        for (int64_t i = 0; i < tensor->channel_count; i++) {
            channel_range *channel = &tensor->channels[i];
            const float number = numbers[row + i];
            channel->low = number < channel->low ? number : channel->low;
            channel->high = number > channel->high ? number : channel->high;
            channel->square_sum += (double)number * number;
        }
    return is_finite;
}

static bool observe_outputs(plan *todo, const og_run *run, const char *file, og_error *err) {
    for (size_t i = 0, output = 0; i < todo->activation_count; i++) {
        activation *tensor = &todo->activations[i];
        if (!is_watched(tensor))
            continue;
        const og_tensor *seen = og_run_output(run, output++);
        if (!observe(tensor, seen->data, element_count(seen)))
            return fail(err,
                        "%s: tensor '%s' holds a NaN or an infinity, so it has no range; mend the "
                        "sample, or --exclude the layers that read the tensor",
                        file, value_info(tensor->value).name);
    }
    return true;
}

static bool watch(plan *todo, samples *all, og_error *err) {
    og_graph *graph = NULL;
    runner watcher = {0};
    bool is_fine =
        og_graph_clone(todo->graph, &graph, err) == OG_OK && add_watched_outputs(todo, graph, err);
    const size_t count = is_fine && og_graph_outputs(graph, NULL, 0) > 0 ? all->count : 0;
    is_fine = is_fine && (count == 0 || runner_open(&watcher, todo->work, graph, err));
    for (size_t i = 0; is_fine && i < count; i++) {
        show_progress("calibrating", (double)i, (double)count);
        is_fine =
            run_sample(all, i, watcher, err) && observe_outputs(todo, watcher.run, all->file, err);
    }
    runner_close(&watcher);
    og_graph_destroy(graph);
    return is_fine;
}

static void choose_grid(activation *tensor) {
    const float scale = (float)(((double)tensor->high - tensor->low) / UINT8_MAX);
    tensor->scale = isnormal(scale) ? scale : 1;
    tensor->zero_point = (uint8_t)fminf(rintf(-tensor->low / tensor->scale), UINT8_MAX);
}

bool calibrate(plan *todo, samples *all, og_error *err) {
    if (!watch(todo, all, err))
        return false;
    phrase silent = {0};
    for (size_t i = 0; i < todo->activation_count; i++) {
        activation *tensor = &todo->activations[i];
        if (!is_watched(tensor))
            continue;
        show_progress("choosing ranges", (double)i, (double)todo->activation_count);
        if (tensor->low == tensor->high)
            append_item(&silent, value_info(tensor->value).name);
        else if (tensor->channel_count > 0 && !balance_channels(todo, tensor, err))
            return false;
        choose_grid(tensor);
    }
    if (silent.text[0] != '\0' && todo->mode == STATIC_INT8)
        tell("warning: these tensors are 0 in every sample, so their ranges are guesses: %s",
             silent.text);
    for (const layer *each = todo->layers; each < todo->layers + todo->layer_count; each++) {
        activation *result = activation_of(todo, og_node_output(each->node, 0));
        if (result->grid_source != NULL) {
            result->scale = result->grid_source->scale;
            result->zero_point = result->grid_source->zero_point;
        }
    }
    return true;
}
