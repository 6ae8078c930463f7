/* A line on stderr that shows how far long work has come. It appears only on a terminal, and only
 * once the work has taken half a second. */
#ifndef CLI_PROGRESS_H
#define CLI_PROGRESS_H

#include "opgraph/opgraph.h"

void show_progress(const char *work, double done, double total);

/* To be called before anything else is printed. */
void hide_progress(void);

/* Executes the run, showing its progress. */
bool execute_with_progress(og_run *run, const char *work, og_error *err);

#endif
