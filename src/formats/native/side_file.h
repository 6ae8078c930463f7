/* Replacing a model's file together with the side file that holds its weights.
 *
 * A side file is named after the model and after its own contents. So the new one can be written
 * while the old model still has its own, and replacing the model switches both at once. */
#ifndef OG_FORMATS_NATIVE_SIDE_FILE_H
#define OG_FORMATS_NATIVE_SIDE_FILE_H

#include "formats/native/sink.h"

/* "" if there are no weights. */
void og_name_side_file(const char *path, const og_weights *weights, char out_name[NAME_MAX + 1]);

typedef struct og_side_file {
    const char *name;
    og_weights *weights;
    /* Copies the name of the side file that a model has, if it can be read and has one. */
    void (*read_name)(og_arena *scratch, og_bytes model, char out_name[NAME_MAX + 1]);
} og_side_file;

/* Writes the weights and has `emit` write the model. Then it removes the side file that the old
 * model named, if that is one that was written for this path. */
OG_NODISCARD og_status og_replace_with_side_file(const char *path, const og_side_file *side,
                                                 og_emitter *emit, void *state, og_error *err);

#endif
