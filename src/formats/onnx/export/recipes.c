/* Standard ops for the primitives that ONNX lacks. */
#include "formats/onnx/export/exporter.h"

og_expander *og_export_expander(const og_node *node) {
    return node->op->expand;
}
