/* From a mismatch to its cause. */
#ifndef CLI_VERIFY_BLAME_H
#define CLI_VERIFY_BLAME_H

#include "verify_trial.h"

/* Options for the reference engine on the graph as it was written. */
static const options as_written = {.engine = "reference"};

/* For a model whose results differ from the reference engine's: prints the first tensor that
 * differs and the cause, saves a reproducer, and fails with a summary. */
void explain_mismatch(const subject *model, og_error *err);

/* Where the inputs of the reproducer at `path` are kept. The caller frees it; NULL without memory.
 */
char *reproducer_folder(const char *path);

#endif
