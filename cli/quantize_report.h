/* Measuring what quantising costs, on samples that are spread evenly over all. */
#ifndef CLI_QUANTIZE_REPORT_H
#define CLI_QUANTIZE_REPORT_H

#include "quantize_plan.h"

/* Prints how far each output of `quantized` is from the float32 model's. */
bool report_outputs(plan *todo, samples *all, const og_graph *quantized, og_error *err);

/* Prints the layers that move the outputs most, when each alone is quantised. */
bool report_layers(plan *todo, samples *all, og_error *err);

#endif
