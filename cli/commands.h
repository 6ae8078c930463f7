/* The commands. Each returns false if it fails. Those that take a workload get it opened, but for
 * view, which may do without. */
#ifndef CLI_COMMANDS_H
#define CLI_COMMANDS_H

#include "folder.h"
#include "seed.h"

bool run_command(workload *work, og_error *err);
bool bench_command(workload *work, og_error *err);
bool info_command(workload *work, og_error *err);
bool view_command(workload *work, og_error *err);
bool profile_command(workload *work, og_error *err);
bool verify_command(workload *work, og_error *err);
bool rules_command(workload *work, og_error *err);
bool convert_command(workload *work, og_error *err);
bool quantize_command(workload *work, og_error *err);
bool engines_command(workload *work, og_error *err);

/* False on wrong usage. */
bool check_view_options(const options *opts, og_error *err);
bool check_convert_options(const options *opts, og_error *err);
bool check_quantize_options(const options *opts, og_error *err);

static inline bool bind_inputs(workload *work, og_error *err) {
    return has_plain_inputs(work, err) &&
           (work->opts->inputs != NULL ? load_inputs(work, err) : seed_inputs(work, err));
}

#endif
