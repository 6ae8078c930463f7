/* opgraph run: executes a model once. */
#include "commands.h"
#include "element.h"
#include "progress.h"
#include "text.h"

#include <inttypes.h>
#include <math.h>

enum { SHOWN_ELEMENTS = 8 };

static void print_statistics(const og_tensor *tensor, int64_t count) {
    double least = NAN, greatest = NAN, sum = 0;
    int64_t nans = 0;
    for (int64_t i = 0; i < count; i++) {
        const double value = element_value(tensor, i);
        least = fmin(least, value);
        greatest = fmax(greatest, value);
        sum += isnan(value) ? 0 : value;
        nans += isnan(value) != 0;
    }
    printf("  min %g, max %g, mean %g", least, greatest,
           nans < count ? sum / (double)(count - nans) : NAN);
    if (nans > 0)
        printf(", besides %" PRId64 " NaN", nans);
    putchar('\n');
}

static void print_summary(const char *name, const og_tensor *tensor) {
    int64_t count = 1;
    for (int axis = 0; axis < tensor->rank; axis++)
        count *= tensor->dims[axis];
    print_text(stdout, name);
    printf(": %s\n", describe_type(tensor->dtype, tensor->rank, tensor->dims).text);
    if (count == 0)
        return;
    putchar(' ');
    for (int64_t i = 0; i < count && i < SHOWN_ELEMENTS; i++) {
        const double value = element_value(tensor, i);
        const bool is_whole = value == trunc(value) && fabs(value) < 0x1p53;
        printf(is_whole ? " %.0f" : " %g", value);
    }
    puts(count > SHOWN_ELEMENTS ? " ..." : "");
    if (count > SHOWN_ELEMENTS)
        print_statistics(tensor, count);
}

bool run_command(workload *work, og_error *err) {
    if (!bind_inputs(work, err) || !has_plain_outputs(work, err) ||
        !execute_with_progress(work->run, "running", err))
        return false;
    if (work->opts->outputs != NULL)
        return save_outputs(work, err);
    for (size_t i = 0; i < og_session_output_count(work->session); i++)
        print_summary(og_session_output(work->session, i)->name, og_run_output(work->run, i));
    return true;
}
