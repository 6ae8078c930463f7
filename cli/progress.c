#include "progress.h"

#include "workload.h"

#include <math.h>
#include <stdio.h>
#include <unistd.h>

enum { PATIENCE_MS = 500, FRAME_MS = 100, BAR_WIDTH = 24 };

static double next_frame_ms;
static bool is_shown;

void show_progress(const char *work, double done, double total) {
    const double now = now_ms();
    if (next_frame_ms == 0)
        next_frame_ms = isatty(STDERR_FILENO) ? now + PATIENCE_MS : INFINITY;
    if (now < next_frame_ms)
        return;
    next_frame_ms = now + FRAME_MS;
    const double share = fmin(done / total, 1);
    fprintf(stderr, "\r%s [%-*.*s] %3.0f%%\033[K", work, BAR_WIDTH, (int)(share * BAR_WIDTH),
            "########################", 100 * share);
    fflush(stderr);
    is_shown = true;
}

void hide_progress(void) {
    if (is_shown)
        fputs("\r\033[K", stderr);
    fflush(stderr);
    is_shown = false;
}

static void show_steps(void *work, size_t done, size_t total) {
    show_progress(work, (double)done, (double)total);
}

bool execute_with_progress(og_run *run, const char *work, og_error *err) {
    show_progress(work, 0, 1);
    og_run_set_progress(run, show_steps, (void *)work);
    const og_status status = og_run_execute(run, err);
    og_run_set_progress(run, NULL, NULL);
    hide_progress();
    return status == OG_OK;
}
