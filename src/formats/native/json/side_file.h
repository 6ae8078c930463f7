/* Replacing a JSON file together with the side file that holds its weights.
 *
 * A side file is named after the JSON and after its own contents. So the new one can be written
 * while the old JSON still has its own, and replacing the JSON switches both at once. */
#ifndef OG_FORMATS_NATIVE_JSON_SIDE_FILE_H
#define OG_FORMATS_NATIVE_JSON_SIDE_FILE_H

#include "formats/native/sink.h"

/* "" if there are no weights. */
void og_name_side_file(const char *json_path, const og_weights *weights,
                       char out_name[NAME_MAX + 1]);

/* Writes the weights under that name and has `emit` write the JSON. Then it removes the side file
 * that the old JSON named, if that is one that was written for this path. */
OG_NODISCARD og_status og_replace_with_side_file(const char *json_path, const char *side_name,
                                                 og_weights *weights, og_emitter *emit, void *state,
                                                 og_error *err);

#endif
