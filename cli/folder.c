#include "folder.h"

#include "text.h"

#include <ctype.h>
#include <dirent.h>
#include <errno.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

path_text file_name(const char *tensor) {
    path_text name = {0};
    for (const unsigned char *byte = (const unsigned char *)tensor; *byte != '\0'; byte++)
        append(name.text, sizeof name.text,
               isalnum(*byte) || strchr("._-", *byte) ? "%c" : "%%%02X", *byte);
    append(name.text, sizeof name.text, ".npy");
    return name;
}

static path_text file_path(const char *folder, const char *tensor) {
    path_text joined = {0};
    append(joined.text, sizeof joined.text, "%s%s%s", folder,
           folder[strlen(folder) - 1] == '/' ? "" : "/", file_name(tensor).text);
    return joined;
}

static bool belongs_to_input(const workload *work, const char *file) {
    for (size_t i = 0; i < work->input_count; i++)
        if (strcmp(file, file_name(og_session_input(work->session, i)->name).text) == 0)
            return true;
    return false;
}

bool fail_to_list(const char *folder, og_error *err) {
    return fail(
        err, "%s: cannot read the folder of inputs: %m%s", folder,
        errno == ENOTDIR ? "; --inputs takes the folder that holds <name>.npy for each input" : "");
}

/* Lists the .npy files that belong to no input. */
static bool find_strays(const workload *work, phrase *strays, og_error *err) {
    struct dirent **entries;
    const int count = scandir(work->opts->inputs, &entries, NULL, alphasort);
    if (count < 0)
        return fail_to_list(work->opts->inputs, err);
    for (int i = 0; i < count; i++) {
        const char *file = entries[i]->d_name;
        if (fnmatch("*.np[yz]", file, FNM_CASEFOLD) == 0 && !belongs_to_input(work, file))
            append_item(strays, file);
        free(entries[i]);
    }
    free(entries);
    return true;
}

static bool has_shape(const og_tensor *tensor, const shape *wanted) {
    return tensor->rank == wanted->rank &&
           memcmp(tensor->dims, wanted->dims, (size_t)wanted->rank * sizeof(int64_t)) == 0;
}

static bool load_input(workload *work, size_t index, const phrase *strays, og_error *err) {
    const og_port *port = og_session_input(work->session, index);
    const path_text file = file_path(work->opts->inputs, port->name);
    struct stat info;
    if (lstat(file.text, &info) != 0 && errno == ENOENT)
        return port->has_default ||
               fail(err, "%s is missing: expected input '%s' there, as %s%s%s", file.text,
                    port->name, describe_port(port).text,
                    strays->text[0] != '\0' ? "; these files match no input: " : "", strays->text);

    if (og_npy_load(work->context, file.text, port->dtype, &work->inputs[index].loaded, err) !=
        OG_OK)
        return false;
    const og_tensor *tensor = work->inputs[index].bound = work->inputs[index].loaded;
    const shape *wanted = options_shape(work->opts, port->name);
    if (wanted != NULL && !has_shape(tensor, wanted))
        return fail(err, "%s: --shape asks for %s, but the file holds %s", file.text,
                    describe_type(port->dtype, wanted->rank, wanted->dims).text,
                    describe_type(tensor->dtype, tensor->rank, tensor->dims).text);
    og_error cause;
    if (og_run_bind_input(work->run, port->name, tensor, &cause) != OG_OK)
        return fail(err, "%s: %s", file.text, cause.message);
    return true;
}

bool load_inputs(workload *work, og_error *err) {
    phrase strays = {0};
    if (!find_strays(work, &strays, err))
        return false;
    for (size_t i = 0; i < work->input_count; i++)
        if (!load_input(work, i, &strays, err))
            return false;
    if (strays.text[0] != '\0')
        tell("note: these files in %s match no input: %s", work->opts->inputs, strays.text);
    return true;
}

/* Creates the folder and its parents. */
static bool create_folder(const char *folder, og_error *err) {
    for (const char *end = folder; *end != '\0';) {
        end = strchrnul(end + 1, '/');
        path_text part = {0};
        append(part.text, sizeof part.text, "%.*s", (int)(end - folder), folder);
        if (mkdir(part.text, 0777) != 0 && errno != EEXIST)
            return fail(err, "%s: cannot create the folder of outputs: %m", folder);
    }
    return true;
}

bool save_tensor(og_context *context, const char *folder, const char *name, const og_tensor *tensor,
                 og_error *err) {
    return create_folder(folder, err) &&
           og_npy_save(context, file_path(folder, name).text, tensor, err) == OG_OK;
}

bool save_outputs(const workload *work, og_error *err) {
    const char *folder = work->opts->outputs;
    for (size_t i = 0; i < og_session_output_count(work->session); i++)
        if (!save_tensor(work->context, folder, og_session_output(work->session, i)->name,
                         og_run_output(work->run, i), err))
            return false;
    return true;
}
