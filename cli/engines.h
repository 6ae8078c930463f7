/* Knobs on the command line. */
#ifndef CLI_ENGINES_H
#define CLI_ENGINES_H

#include "options.h"

/* Reads each --knob by its knob's kind. The results point into the options. */
bool read_knobs(const options *opts, og_context *context, og_attr *out_knobs, og_error *err);

#endif
