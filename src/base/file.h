/* Mapped files, and files that are replaced atomically. Errors give the cause but not the path,
 * which the caller adds. */
#ifndef OG_BASE_FILE_H
#define OG_BASE_FILE_H

#include "base/error.h"

#include <limits.h>
#include <stddef.h>
#include <stdio.h>

typedef struct og_bytes {
    const void *data;
    size_t size;
} og_bytes;

/* Maps a whole regular file for reading. An empty one gives a size of 0. */
OG_NODISCARD og_status og_file_map(const char *path, og_bytes *out_mapping, og_error *err);
void og_file_unmap(og_bytes mapping);

/* Gives back the memory behind `part`, if it lies in `mapping`. It stays readable. */
void og_file_evict(og_bytes mapping, og_bytes part);

/* Writes the parts one after another. On failure, whatever was at `path` is still there. A file
 * keeps its permissions, and a device or a stream is refused. */
OG_NODISCARD og_status og_file_replace(const char *path, const og_bytes *parts, size_t part_count,
                                       og_error *err);

/* The same for what `fill` writes. That need not look for errors of the stream. */
typedef og_status og_file_filler(void *state, FILE *file, og_error *err);
OG_NODISCARD og_status og_file_replace_by(const char *path, og_file_filler *fill, void *state,
                                          og_error *err);

/* What follows the last slash. */
const char *og_file_name(const char *path);

/* Finds a file that a model names. A model must not be able to read files elsewhere on the machine,
 * yet download caches keep both it and its data as symbolic links into a folder of blobs. So the
 * file is looked up beside `model_path`, and must turn out to lie under that folder or under the
 * one that really holds the model. A NULL `model_path` is refused. */
OG_NODISCARD og_status og_file_locate(const char *model_path, const char *location,
                                      char out_real_path[PATH_MAX], og_error *err);

#endif
