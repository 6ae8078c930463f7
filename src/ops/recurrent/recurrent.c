#include "ops/recurrent/recurrent.h"

const og_op_entry og_recurrent_ops[] = {{0}};
