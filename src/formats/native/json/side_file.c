#include "formats/native/json/side_file.h"

#include "base/key.h"
#include "formats/native/json/scalars.h"

#include <string.h>
#include <unistd.h>

#define EXTENSION ".weights"

enum { KEY_DIGITS = 16, LONGEST_STEM = 200 };

/* What the names of all the JSON's side files start with. Any other JSON's start differently. */
static size_t write_stem(const char *json_path, char out_stem[NAME_MAX + 1]) {
    const char *name = og_file_name(json_path);
    if (strlen(name) <= LONGEST_STEM && og_is_utf8(name))
        snprintf(out_stem, NAME_MAX + 1, "%s.", name);
    else
        snprintf(out_stem, NAME_MAX + 1, "%016" PRIx64 ".", (uint64_t)og_name_id(name));
    return strlen(out_stem);
}

void og_name_side_file(const char *json_path, const og_weights *weights,
                       char out_name[NAME_MAX + 1]) {
    out_name[0] = '\0';
    if (weights->size == 0)
        return;
    og_key key = {0};
    for (size_t i = 0; i < weights->parts.count; i++)
        key = og_key_add_bytes(key, weights->parts.items[i].data, weights->parts.items[i].size);
    const size_t length = write_stem(json_path, out_name);
    snprintf(out_name + length, NAME_MAX + 1 - length, "%016" PRIx64 EXTENSION, key.high);
}

static bool was_written_for(const char *json_path, const char *name) {
    char stem[NAME_MAX + 1];
    const size_t length = write_stem(json_path, stem);
    return strncmp(name, stem, length) == 0 &&
           strspn(name + length, "0123456789abcdef") == KEY_DIGITS &&
           strcmp(name + length + KEY_DIGITS, EXTENSION) == 0;
}

/* False if the path is too long. */
static bool path_beside(const char *json_path, const char *name, char out_path[PATH_MAX]) {
    const int folder_length = (int)(og_file_name(json_path) - json_path);
    return snprintf(out_path, PATH_MAX, "%.*s%s", folder_length, json_path, name) < PATH_MAX;
}

/* False if there is none to remove, or the old JSON cannot be read. */
static bool find_superseded(const char *json_path, const char *side_name, char out_path[PATH_MAX]) {
    og_bytes text;
    json_object *root = NULL;
    if (og_file_map(json_path, &text, NULL) != OG_OK)
        return false;
    const og_status status = og_json_parse(text, &root, NULL);
    og_file_unmap(text);
    const char *name = json_object_get_string(
        json_object_object_get(json_object_object_get(root, "weights"), "file"));
    const bool is_found = status == OG_OK && name != NULL && strcmp(name, side_name) != 0 &&
                          was_written_for(json_path, name) &&
                          path_beside(json_path, name, out_path);
    json_object_put(root);
    return is_found;
}

static og_status put_weights(void *weights, og_sink *sink, og_error *err) {
    (void)err;
    og_put_weights(sink, weights);
    return OG_OK;
}

static og_status replace_both(const char *json_path, const char *side_name, og_weights *weights,
                              og_emitter *emit, void *state, og_error *err) {
    char side_path[PATH_MAX];
    if (!path_beside(json_path, side_name, side_path))
        return og_fail(err, OG_IO_ERROR, "cannot write: the path is too long");
    const bool was_there = access(side_path, F_OK) == 0;
    og_status status = og_deliver_file(side_path, put_weights, weights, err);
    if (status != OG_OK)
        return og_error_wrap(err, status, "side file '%s'", side_name);
    status = og_deliver_file(json_path, emit, state, err);
    if (status != OG_OK && !was_there)
        unlink(side_path);
    return status;
}

og_status og_replace_with_side_file(const char *json_path, const char *side_name,
                                    og_weights *weights, og_emitter *emit, void *state,
                                    og_error *err) {
    char superseded[PATH_MAX];
    const bool supersedes = find_superseded(json_path, side_name, superseded);
    OG_TRY(side_name[0] != '\0' ? replace_both(json_path, side_name, weights, emit, state, err)
                                : og_deliver_file(json_path, emit, state, err));
    if (supersedes)
        unlink(superseded);
    return OG_OK;
}
