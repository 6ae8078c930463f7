#include "ops/quantized/quantized.h"

const og_op_entry og_quantizing_ops[] = {{0}};
