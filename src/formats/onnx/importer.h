/* What the parts of the importer share. */
#ifndef OG_FORMATS_ONNX_IMPORTER_H
#define OG_FORMATS_ONNX_IMPORTER_H

#include "formats/onnx/proto.h"
#include "graph/editor.h"
#include "ops/ops.h"

typedef struct og_importer {
    og_graph *root; /* whose arena holds all that stays, but for elements */
    og_storage *storage;
    og_arena scratch; /* released when the import ends */
    const char *path; /* may be NULL */
    int64_t ir_version, opset;
    og_map entries;                   /* the registry's entries, by op type */
    og_map files;                     /* external data's mappings, by location and by real path */
    size_t densified_size;            /* of all sparse tensors so far */
    size_t mapped_size, claimed_size; /* of all external files, and of the tensors in them */
    og_error *err;
} og_importer;

bool og_onnx_is_default_domain(const char *domain);

/* Equal for the nodes of one op, or of one function. */
og_key og_onnx_op_key(const og_onnx_node *node);

/* Gives NULL if the registry lacks the node's op. */
OG_NODISCARD og_status og_onnx_find_entry(og_importer *im, const og_onnx_node *node,
                                          const og_op_entry **out_entry);

/* Looks up the op of each node, in subgraphs too, and names all unknown ones in one error. */
OG_NODISCARD og_status og_onnx_find_ops(og_importer *im, const og_onnx_graph *graph);

/* For a node that og_onnx_find_ops has seen. */
const og_op_entry *og_onnx_entry_of(const og_importer *im, const og_onnx_node *node);

/* Reads an attribute of a node of that entry. A graph is left for the caller to fill in, and an
 * attribute without effect gets no name. */
OG_NODISCARD og_status og_onnx_read_attribute(og_importer *im, const og_op_entry *entry,
                                              const og_onnx_attribute *source, og_attr *out_attr);

/* The literal lives in the graph's arena, and its elements in a mapping wherever they can. */
OG_NODISCARD og_status og_onnx_read_tensor(og_importer *im, const og_onnx_tensor *source,
                                           const og_literal **out_literal);
OG_NODISCARD og_status og_onnx_read_sparse_tensor(og_importer *im,
                                                  const og_onnx_sparse_tensor *source,
                                                  const og_literal **out_literal);

/* Finds the `size` bytes of a tensor that is stored in another file. */
OG_NODISCARD og_status og_onnx_map_external(og_importer *im, const og_onnx_tensor *source,
                                            size_t size, const void **out_data);

/* Gives the element type OG_DTYPE_UNSET if none is declared. */
OG_NODISCARD og_status og_onnx_read_type(og_importer *im, const og_onnx_type *source,
                                         og_type *out_type);

/* Gives the root the model's descriptive fields and properties (metadata.c). */
OG_NODISCARD og_status og_onnx_read_metadata(og_importer *im, const og_onnx_model *model);

/* Gives the model a graph that calls none of its functions (functions.c). */
OG_NODISCARD og_status og_onnx_inline_functions(og_importer *im, og_onnx_model *model);

/* Our own domain (own_ops.c). */

/* NULL if the node is of another domain, or the context lacks its op. */
const og_op_def *og_onnx_own_op(const og_importer *im, const og_onnx_node *node);

bool og_onnx_is_result_types(const og_onnx_node *node, const og_onnx_attribute *attribute);
OG_NODISCARD og_status og_onnx_declare_results(og_importer *im, const og_onnx_attribute *types,
                                               og_node *node);

/* ONNX has ints for bools. */
OG_NODISCARD og_status og_onnx_restore_bools(og_importer *im, og_attr_kind expected, og_attr *attr);

/* Makes a variable of each input that is written to, in a root that has been sorted. */
OG_NODISCARD og_status og_onnx_restore_variables(og_importer *im);

#endif
