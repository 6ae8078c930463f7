#include "ops/microsoft/microsoft.h"

const og_op_entry og_microsoft_attention_ops[] = {{0}};
