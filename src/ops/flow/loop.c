#include "ops/flow/flow.h"

const og_op_entry og_loop_ops[] = {{0}};
