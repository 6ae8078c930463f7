#include "quantize_report.h"

#include "element.h"
#include "progress.h"
#include "text.h"
#include "verify_compare.h"

#include <math.h>
#include <stdlib.h>

enum { MOST_OUTPUT_SAMPLES = 64, MOST_LAYER_SAMPLES = 16, SHOWN_LAYERS = 10 };

/* Sums over one output's elements, in all the samples so far. */
typedef struct deviation {
    double expected_squares, actual_squares, error_squares, products;
    double largest_error;
    size_t misshapen_count; /* of samples, whose elements are left out */
} deviation;

static double number_at(const og_tensor *tensor, int64_t index) {
    return tensor->dtype == OG_F32 ? ((const float *)tensor->data)[index]
                                   : element_value(tensor, index);
}

static void add_deviation(deviation *sums, const og_tensor *actual, const og_tensor *expected) {
    bool has_shape = actual->rank == expected->rank;
    for (int axis = 0; has_shape && axis < actual->rank; axis++)
        has_shape = actual->dims[axis] == expected->dims[axis];
    sums->misshapen_count += !has_shape;
    const int64_t count = has_shape ? element_count(expected) : 0;
    for (int64_t i = 0; i < count; i++) {
        const double a = number_at(actual, i), e = number_at(expected, i);
        if (!isfinite(e) && (a == e || (isnan(a) && isnan(e))))
            continue;
        const double error = isfinite(a - e) ? fabs(a - e) : INFINITY;
        sums->error_squares += error * error;
        sums->largest_error = error > sums->largest_error ? error : sums->largest_error;
        if (isfinite(error)) {
            sums->expected_squares += e * e;
            sums->actual_squares += a * a;
            sums->products += a * e;
        }
    }
}

static double relative_error(const deviation *sums) {
    return sums->error_squares > 0 ? sqrt(sums->error_squares / sums->expected_squares) : 0;
}

static double cosine(const deviation *sums) {
    const double norms = sqrt(sums->expected_squares * sums->actual_squares);
    return norms > 0 ? sums->products / norms : sums->error_squares == 0;
}

static bool run_original(samples *all, size_t index, og_error *err) {
    return run_sample(all, index, (runner){all->work->session, all->work->run}, err);
}

/* Runs a sample that the original has just run. `sums` has an element for each output. */
static bool compare(samples *all, size_t index, runner quantized, deviation *sums, og_error *err) {
    if (!run_sample(all, index, quantized, err))
        return false;
    for (size_t i = 0; i < og_session_output_count(quantized.session); i++)
        add_deviation(&sums[i], og_run_output(quantized.run, i), og_run_output(all->work->run, i));
    return true;
}

static size_t at_most(size_t count, size_t limit) {
    return count < limit ? count : limit;
}

static void print_heading(const char *subject, const samples *all, size_t used) {
    hide_progress();
    if (all->first == NULL)
        printf("\n%s, on seeded inputs (--inputs gives real figures):\n", subject);
    else
        printf("\n%s, on %zu of %zu sample%s:\n", subject, used, all->count,
               all->count == 1 ? "" : "s");
}

bool report_outputs(plan *todo, samples *all, const og_graph *quantized, og_error *err) {
    const size_t count = og_session_output_count(all->work->session);
    const size_t used = at_most(all->count, MOST_OUTPUT_SAMPLES);
    deviation *sums = heap_take(&todo->memory, count, sizeof *sums, err);
    runner trial = {0};
    bool is_fine = sums != NULL && runner_open(&trial, all->work, quantized, err);
    for (size_t i = 0; is_fine && i < used; i++) {
        show_progress("measuring outputs", (double)i, (double)used);
        const size_t index = i * all->count / used;
        is_fine = run_original(all, index, err) && compare(all, index, trial, sums, err);
    }
    runner_close(&trial);
    if (!is_fine)
        return false;
    print_heading("Error of each output", all, used);
    printf("  %9s  %9s  %9s  output\n", "relative", "cosine", "largest");
    for (size_t i = 0; i < count; i++) {
        if (sums[i].misshapen_count == used)
            printf("  %9s  %9s  %9s  ", "-", "-", "-");
        else
            printf("  %8.3f%%  %9.6f  %9.3g  ", 100 * relative_error(&sums[i]), cosine(&sums[i]),
                   sums[i].largest_error);
        print_text(stdout, og_session_output(all->work->session, i)->name);
        if (sums[i].misshapen_count > 0)
            printf(" (has another shape in %zu, which are left out)", sums[i].misshapen_count);
        putchar('\n');
    }
    fflush(stdout);
    return true;
}

/* Each sample is run once for each layer, so a large model gets few. That goes by its size and not
 * by the clock, so that the figures can be repeated. */
static bool count_layer_samples(const plan *todo, samples *all, size_t *out_count, og_error *err) {
    const double budget = 2e11, flops_per_weight_read = 32;
    const og_plan_report *report;
    if (!run_original(all, 0, err) || og_run_report(all->work->run, &report, err) != OG_OK)
        return false;
    double cost = 1 + report->flops;
    for (const layer *each = todo->layers; each < todo->layers + todo->layer_count; each++)
        cost += flops_per_weight_read * (double)(each->weights.channels * each->weights.depth);
    const double affordable = fmax(1, budget / (cost * (double)todo->layer_count));
    *out_count = at_most(all->count, (size_t)fmin(affordable, MOST_LAYER_SAMPLES));
    return true;
}

/* What a carry rounds, its readers would round alike. */
static bool is_ranked(const layer *each) {
    return each->kind != LAYER_CARRY;
}

/* `sums` has a row of outputs for each layer. */
static bool try_layers(plan *todo, samples *all, size_t used, runner switched, deviation *sums,
                       og_error *err) {
    const size_t count = todo->layer_count, outputs = og_session_output_count(switched.session);
    const og_port *port =
        og_session_input(switched.session, og_session_input_count(switched.session) - 1);
    bool *is_on = heap_take(&todo->memory, count, sizeof *is_on, err);
    const og_tensor switches = {sizeof switches, OG_BOOL, 1, port->dims, .data = is_on};
    for (size_t i = 0; is_on != NULL && i < used; i++) {
        const size_t index = i * all->count / used;
        if (!run_original(all, index, err))
            return false;
        for (size_t at = 0; at < count; at++) {
            show_progress("measuring layers", (double)(i * count + at), (double)(used * count));
            is_on[at] = true;
            if (is_ranked(&todo->layers[at]) &&
                (og_run_bind_input(switched.run, port->name, &switches, err) != OG_OK ||
                 !compare(all, index, switched, sums + at * outputs, err)))
                return false;
            is_on[at] = false;
        }
    }
    return is_on != NULL;
}

typedef struct culprit {
    const layer *layer;
    double error; /* the root mean square of the outputs' relative errors */
} culprit;

static int worst_first(const void *left, const void *right) {
    const culprit *a = left, *b = right;
    if (a->error != b->error)
        return a->error < b->error ? 1 : -1;
    return (a->layer > b->layer) - (a->layer < b->layer);
}

static void print_culprits(const plan *todo, const deviation *sums, culprit *ranking) {
    const size_t outputs = og_session_output_count(todo->work->session);
    size_t count = 0;
    for (size_t at = 0; at < todo->layer_count; at++) {
        double square_sum = 0;
        for (size_t i = 0; i < outputs; i++)
            square_sum += pow(relative_error(&sums[at * outputs + i]), 2);
        if (is_ranked(&todo->layers[at]))
            ranking[count++] = (culprit){&todo->layers[at], sqrt(square_sum / (double)outputs)};
    }
    qsort(ranking, count, sizeof *ranking, worst_first);
    printf("  %9s  %-17s  layer\n", "relative", "op");
    for (size_t i = 0; i < at_most(count, SHOWN_LAYERS); i++) {
        printf("  %8.3f%%  %-17s  ", 100 * ranking[i].error,
               node_info(ranking[i].layer->node).kind);
        print_text(stdout, ranking[i].layer->name);
        putchar('\n');
    }
    puts("--exclude NAME keeps a layer in float32.");
}

bool report_layers(plan *todo, samples *all, og_error *err) {
    const size_t outputs = og_session_output_count(all->work->session);
    deviation *sums = heap_take(&todo->memory, todo->layer_count, outputs * sizeof *sums, err);
    culprit *ranking = heap_take(&todo->memory, todo->layer_count, sizeof *ranking, err);
    og_graph *graph = NULL;
    runner switched = {0};
    size_t used = 0;
    const bool is_measured =
        sums != NULL && ranking != NULL && count_layer_samples(todo, all, &used, err) &&
        build_quantized(todo, true, &graph, err) && runner_open(&switched, all->work, graph, err) &&
        try_layers(todo, all, used, switched, sums, err);
    runner_close(&switched);
    og_graph_destroy(graph);
    if (is_measured) {
        print_heading("Error of the outputs if only one layer is quantised", all, used);
        print_culprits(todo, sums, ranking);
    }
    return is_measured;
}
