/* Plugins and knobs on the command line. */
#ifndef CLI_ENGINES_H
#define CLI_ENGINES_H

#include "options.h"

/* Makes a context that has the plugins. The caller destroys it, even after a failure. */
bool open_context(const options *opts, og_context **out_context, og_error *err);

/* Reads each --knob by its knob's kind. The results point into the options. */
bool read_knobs(const options *opts, og_context *context, og_attr *out_knobs, og_error *err);

#endif
