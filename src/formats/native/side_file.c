#include "formats/native/side_file.h"

#include "base/key.h"
#include "base/text.h"
#include "opgraph/registry.h"

#include <string.h>
#include <unistd.h>

#define EXTENSION ".weights"

enum { KEY_DIGITS = 16, LONGEST_STEM = 200 };

/* What the names of all the model's side files start with. Any other model's start differently. */
static size_t write_stem(const char *path, char out_stem[NAME_MAX + 1]) {
    const char *name = og_file_name(path);
    if (strlen(name) <= LONGEST_STEM && og_is_utf8(name))
        snprintf(out_stem, NAME_MAX + 1, "%s.", name);
    else
        snprintf(out_stem, NAME_MAX + 1, "%016" PRIx64 ".", (uint64_t)og_name_id(name));
    return strlen(out_stem);
}

void og_name_side_file(const char *path, const og_weights *weights, char out_name[NAME_MAX + 1]) {
    out_name[0] = '\0';
    if (weights->size == 0)
        return;
    og_key key = {0};
    for (size_t i = 0; i < weights->parts.count; i++)
        key = og_key_add_bytes(key, weights->parts.items[i].data, weights->parts.items[i].size);
    const size_t length = write_stem(path, out_name);
    snprintf(out_name + length, NAME_MAX + 1 - length, "%016" PRIx64 EXTENSION, key.high);
}

static bool was_written_for(const char *path, const char *name) {
    char stem[NAME_MAX + 1];
    const size_t length = write_stem(path, stem);
    return strncmp(name, stem, length) == 0 &&
           strspn(name + length, "0123456789abcdef") == KEY_DIGITS &&
           strcmp(name + length + KEY_DIGITS, EXTENSION) == 0;
}

/* False if the path is too long. */
static bool path_beside(const char *path, const char *name, char out_path[PATH_MAX]) {
    const int folder_length = (int)(og_file_name(path) - path);
    return snprintf(out_path, PATH_MAX, "%.*s%s", folder_length, path, name) < PATH_MAX;
}

static og_status put_weights(void *weights, og_sink *sink, og_error *err) {
    (void)err;
    og_put_weights(sink, weights);
    return OG_OK;
}

static og_status replace_both(const char *path, const char *side_name, og_weights *weights,
                              og_emitter *emit, void *state, og_error *err) {
    char side_path[PATH_MAX];
    if (!path_beside(path, side_name, side_path))
        return og_fail(err, OG_IO_ERROR, "cannot write: the path is too long");
    const bool was_there = access(side_path, F_OK) == 0;
    og_status status = og_deliver_file(side_path, put_weights, weights, err);
    if (status != OG_OK)
        return og_error_wrap(err, status, "side file '%s'", side_name);
    status = og_deliver_file(path, emit, state, err);
    if (status != OG_OK && !was_there)
        unlink(side_path);
    return status;
}

/* False if there is none to remove, or the old model cannot be read. */
static bool find_superseded(const char *path, const og_side_file *side, char out_path[PATH_MAX]) {
    og_bytes model;
    char name[NAME_MAX + 1] = "";
    if (og_file_map(path, &model, NULL) != OG_OK)
        return false;
    side->read_name(side->weights->arena, model, name);
    og_file_unmap(model);
    return strcmp(name, side->name) != 0 && was_written_for(path, name) &&
           path_beside(path, name, out_path);
}

og_status og_replace_with_side_file(const char *path, const og_side_file *side, og_emitter *emit,
                                    void *state, og_error *err) {
    char superseded[PATH_MAX];
    const bool supersedes = find_superseded(path, side, superseded);
    OG_TRY(side->name[0] != '\0' ? replace_both(path, side->name, side->weights, emit, state, err)
                                 : og_deliver_file(path, emit, state, err));
    if (supersedes)
        unlink(superseded);
    return OG_OK;
}
