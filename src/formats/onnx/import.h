/* Reads an ONNX model into a graph. */
#ifndef OG_FORMATS_ONNX_IMPORT_H
#define OG_FORMATS_ONNX_IMPORT_H

#include "ir/graph.h"

/* Fills a new user's graph, which is good only for destroying if this fails. Weights stay where
 * they are, so `model` must outlive it. External data is looked up beside `path`, and refused if
 * that is NULL. Errors leave out `path`. */
OG_NODISCARD og_status og_onnx_import(og_graph *graph, og_bytes model, const char *path,
                                      og_error *err);

#endif
