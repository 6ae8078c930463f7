#include "sample_files.h"

#include "folder.h"
#include "text.h"

#include <ctype.h>
#include <dirent.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

enum { DEEPEST = 8, SUFFIX_LENGTH = sizeof ".npy" - 1 };

typedef struct search {
    const workload *work;
    heap *memory;
    file_set **end;
    size_t lead; /* the input whose files each start a set: the first that has no default */
    size_t required_count;
    phrase strays; /* the files that are left out */
    bool met_archive;
    og_error *err;
} search;

/* Where a file's name has that of an input. */
typedef struct mention {
    size_t input, start, length;
} mention;

static const og_port *port_of(const search *s, size_t input) {
    return og_session_input(s->work->session, input);
}

static bool is_npy(const char *file) {
    return fnmatch("*.npy", file, FNM_CASEFOLD) == 0;
}

/* The longest name that stands in the file's as a word; of length 0 if there is none. */
static mention find_mention(const search *s, const char *file) {
    mention found = {0};
    for (size_t i = 0; is_npy(file) && i < s->work->input_count; i++) {
        const path_text name = file_name(port_of(s, i)->name);
        const size_t length = strlen(name.text) - SUFFIX_LENGTH;
        for (size_t at = 0; length > found.length && at + length + SUFFIX_LENGTH <= strlen(file);
             at++)
            if (memcmp(file + at, name.text, length) == 0 &&
                !isalpha((unsigned char)file[at + length]) &&
                (at == 0 || !isalpha((unsigned char)file[at - 1])))
                found = (mention){i, at, length};
    }
    return found;
}

/* The file of `input` that is named like `file`, which is that of another. */
static path_text sibling(const search *s, const char *folder, const char *file, mention named,
                         size_t input) {
    const path_text name = file_name(port_of(s, input)->name);
    path_text joined = {0};
    append(joined.text, sizeof joined.text, "%s%.*s%.*s%s", folder, (int)named.start, file,
           (int)(strlen(name.text) - SUFFIX_LENGTH), name.text, file + named.start + named.length);
    return joined;
}

static bool exists(const path_text *file) {
    struct stat info;
    return lstat(file->text, &info) == 0;
}

static bool check_siblings(const search *s, const char *folder, const char *file, mention named) {
    for (size_t i = 0; i < s->work->input_count; i++) {
        const og_port *port = port_of(s, i);
        const path_text other = sibling(s, folder, file, named, i);
        if (!port->has_default && !exists(&other))
            return fail(s->err, "%s is missing: expected input '%s' there, as %s, to go with %s",
                        other.text, port->name, describe_port(port).text, file);
    }
    return true;
}

static bool add_set(search *s, const char *folder, const char *file, mention named) {
    file_set *set =
        heap_take(s->memory, 1, sizeof *set + s->work->input_count * sizeof(const char *), s->err);
    if (set == NULL)
        return false;
    for (size_t i = 0; i < s->work->input_count; i++) {
        path_text own = {0};
        if (i == s->lead)
            append(own.text, sizeof own.text, "%s%s", folder, file);
        else if (named.length > 0)
            own = sibling(s, folder, file, named, i);
        if (!exists(&own))
            continue;
        char *kept = heap_take(s->memory, strlen(own.text) + 1, 1, s->err);
        if (kept == NULL)
            return false;
        set->paths[i] = memcpy(kept, own.text, strlen(own.text) + 1);
    }
    *s->end = set;
    s->end = &set->next;
    return true;
}

/* `takes_any` tells that a file need not be named after the input. */
static bool take_file(search *s, const char *folder, const char *file, bool takes_any) {
    const mention named = find_mention(s, file);
    if (named.length > 0)
        return check_siblings(s, folder, file, named) &&
               (named.input != s->lead || add_set(s, folder, file, named));
    if (takes_any && is_npy(file))
        return add_set(s, folder, file, named);
    s->met_archive |= fnmatch("*.npz", file, FNM_CASEFOLD) == 0;
    append_item(&s->strays, file);
    return true;
}

static int is_visible(const struct dirent *entry) {
    return entry->d_name[0] != '.';
}

static bool search_folder(search *s, const char *name, int depth) {
    if (depth > DEEPEST)
        return fail(s->err, "%s: folders of inputs nest more than %d deep", name, DEEPEST);
    struct dirent **entries;
    const int count = scandir(name, &entries, is_visible, versionsort);
    if (count < 0)
        return fail_to_list(name, s->err);
    path_text folder = {0};
    append(folder.text, sizeof folder.text, "%s%s", name, name[strlen(name) - 1] == '/' ? "" : "/");
    bool takes_any = s->required_count == 1, is_fine = true;
    for (int i = 0; takes_any && i < count; i++)
        takes_any = find_mention(s, entries[i]->d_name).length == 0;
    for (int i = 0; is_fine && i < count; i++) {
        path_text inner = folder;
        append(inner.text, sizeof inner.text, "%s", entries[i]->d_name);
        struct stat info;
        is_fine = stat(inner.text, &info) == 0 && S_ISDIR(info.st_mode)
                      ? search_folder(s, inner.text, depth + 1)
                      : take_file(s, folder.text, entries[i]->d_name, takes_any);
    }
    for (int i = 0; i < count; i++)
        free(entries[i]);
    free(entries);
    return is_fine;
}

static bool refuse_folder(const search *s) {
    phrase expected = {0};
    for (size_t i = 0; i < s->work->input_count; i++)
        if (!port_of(s, i)->has_default) {
            append_item(&expected, file_name(port_of(s, i)->name).text);
            append(expected.text, sizeof expected.text, " as %s",
                   describe_port(port_of(s, i)).text);
        }
    return fail(s->err, "%s holds no samples: expected %s, there or in a folder for each; %s%s%s",
                s->work->opts->inputs, expected.text,
                s->met_archive ? ".npz archives are not read, so unzip each into a folder; " : "",
                s->strays.text[0] != '\0' ? "these files match no input: " : "it has no files",
                s->strays.text);
}

bool find_file_sets(const workload *work, heap *memory, file_set **out_first, og_error *err) {
    search s = {work, memory, out_first, .err = err};
    *out_first = NULL;
    for (size_t i = work->input_count; i-- > 0;)
        if (!port_of(&s, i)->has_default) {
            s.lead = i;
            s.required_count++;
        }
    if (!search_folder(&s, work->opts->inputs, 0))
        return false;
    if (*out_first == NULL)
        return refuse_folder(&s);
    if (s.strays.text[0] != '\0')
        tell("note: these files in %s match no input: %s", work->opts->inputs, s.strays.text);
    return true;
}
