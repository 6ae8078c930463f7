/* Saving a session's packed weights with its graph, and taking them from there again. */
#ifndef OG_API_PREPACK_H
#define OG_API_PREPACK_H

#include "api/handles.h"
#include "formats/native/native.h"

/* Comes before the program is made. Checks the graph's weights and, if it has any that this
 * processor can use, the packed ones. Those are in `*out_section`, which is otherwise empty. */
OG_NODISCARD og_status og_open_weights(og_graph *graph, const og_program_options *options,
                                       og_bytes *out_section, og_error *err);

/* Comes before the first plan. */
OG_NODISCARD og_status og_lend_packed(og_program *program, og_bytes section, og_error *err);

/* For a graph that has been validated, and whose storages have been checked. */
OG_NODISCARD og_status og_save_prepacked(const og_graph *graph, og_target *target, og_error *err);

#endif
