/* A node that is being expanded in a graph of its own. */
#ifndef OG_FORMATS_ONNX_EXPORT_TRIAL_H
#define OG_FORMATS_ONNX_EXPORT_TRIAL_H

#include "formats/onnx/export/exporter.h"

/* It has failed once its builder has. */
typedef struct og_trial {
    og_builder b;
    og_map known;
    og_node node; /* on the graph's inputs, and with results of its own */
    og_error cause;
} og_trial;

/* Gives the graph its inputs. Their types and the results' may then be changed. */
void og_trial_start(og_exporter *e, const og_node *node, og_trial *t);

/* Gives it its nodes and outputs. */
void og_trial_finish(og_trial *t);

/* Makes it fail for want of memory unless `succeeded`. True while all is well. */
bool og_trial_need(og_trial *t, bool succeeded);

/* Finishes the trial of a node whose inputs have open dimensions (open_shapes.c). */
void og_trial_finish_open(og_exporter *e, const og_node *node, og_trial *t);

#endif
