/* opgraph view. */
#include "commands.h"
#include "text.h"

bool view_command(workload *work, og_error *err) {
    return fail(err, "%s cannot be viewed yet", work->opts->model);
}
