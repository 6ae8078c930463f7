#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

static og_status map_descriptor(int fd, og_bytes *out_mapping, og_error *err) {
    struct stat info;
    if (fstat(fd, &info) != 0)
        return og_fail(err, OG_IO_ERROR, "cannot read: %m");
    if (!S_ISREG(info.st_mode))
        return og_fail(err, OG_IO_ERROR, "is %s",
                       S_ISDIR(info.st_mode) ? "a folder, not a file" : "not a regular file");
    const size_t size = (size_t)info.st_size;
    const void *data = size == 0 ? "" : mmap(NULL, size, PROT_READ, MAP_PRIVATE, fd, 0);
    if (data == MAP_FAILED)
        return og_fail(err, OG_IO_ERROR, "cannot map: %m");
    *out_mapping = (og_bytes){data, size};
    return OG_OK;
}

og_status og_file_map(const char *path, og_bytes *out_mapping, og_error *err) {
    const int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK); /* a FIFO must not block */
    if (fd < 0)
        return og_fail(err, OG_IO_ERROR, "cannot open: %m");
    const og_status status = map_descriptor(fd, out_mapping, err);
    close(fd);
    return status;
}

void og_file_unmap(og_bytes mapping) {
    if (mapping.size > 0)
        munmap((void *)mapping.data, mapping.size);
}

void og_file_evict(og_bytes mapping, og_bytes part) {
    const size_t start = (uintptr_t)part.data - (uintptr_t)mapping.data;
    if (start >= mapping.size || part.size > mapping.size - start)
        return;
    const size_t page = (size_t)getpagesize();
    const size_t first = (start + page - 1) / page * page, end = (start + part.size) / page * page;
    if (first < end)
        madvise((char *)mapping.data + first, end - first, MADV_DONTNEED);
}

const char *og_file_name(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash != NULL ? slash + 1 : path;
}

/* With the slash at its end; 0 for a bare name. */
static int folder_length(const char *path) {
    return (int)(og_file_name(path) - path);
}

/* Named apart from the target, whose name may already be as long as names can be. A process that
 * was killed may have left a draft, and in a container it had this one's id. */
static FILE *create_draft(const char *path, char draft[PATH_MAX]) {
    static atomic_uint serial;
    FILE *file = NULL;
    do {
        const int length = snprintf(draft, PATH_MAX, "%.*s.opgraph-%d-%u", folder_length(path),
                                    path, (int)getpid(), atomic_fetch_add(&serial, 1));
        errno = ENAMETOOLONG;
        file = length < PATH_MAX ? fopen(draft, "wxe") : NULL;
    } while (file == NULL && errno == EEXIST);
    return file;
}

/* As /dev/stdout does. What it stands for may be a regular file, but is not what a rename hits. */
static bool links_to_descriptor(const char *path) {
    char start[sizeof "/proc/" - 1];
    return readlink(path, start, sizeof start) == sizeof start &&
           memcmp(start, "/proc/", sizeof start) == 0;
}

og_status og_file_replace_by(const char *path, og_file_filler *fill, void *state, og_error *err) {
    struct stat old;
    const bool exists = stat(path, &old) == 0 && !S_ISDIR(old.st_mode); /* rename refuses folders */
    if (exists && (!S_ISREG(old.st_mode) || links_to_descriptor(path)))
        return og_fail(err, OG_IO_ERROR, "cannot write: it is a device or a stream, not a file");
    char draft[PATH_MAX];
    FILE *file = create_draft(path, draft);
    if (file == NULL)
        return og_fail(err, OG_IO_ERROR, "cannot write: %m");
    if (exists) /* A file system without permissions may refuse this. */
        fchmod(fileno(file), old.st_mode & 0777);
    og_status status = fill(state, file, err);
    if (status == OG_OK &&
        (fflush(file) != 0 || ferror(file) || fsync(fileno(file)) != 0 || rename(draft, path) != 0))
        status = og_fail(err, OG_IO_ERROR, "cannot write: %m");
    if (status != OG_OK)
        unlink(draft);
    fclose(file); /* already flushed and synced */
    return status;
}

typedef struct part_list {
    const og_bytes *parts;
    size_t count;
} part_list;

static og_status write_parts(void *state, FILE *file, og_error *err) {
    const part_list *list = state;
    for (const og_bytes *part = list->parts; part < list->parts + list->count; part++)
        if (part->size > 0 && fwrite(part->data, part->size, 1, file) != 1)
            return og_fail(err, OG_IO_ERROR, "cannot write: %m");
    return OG_OK;
}

og_status og_file_replace(const char *path, const og_bytes *parts, size_t part_count,
                          og_error *err) {
    return og_file_replace_by(path, write_parts, &(part_list){parts, part_count}, err);
}

/* Resolves the path of `name` in the folder of `sibling`. */
static bool resolve_beside(const char *sibling, const char *name, char resolved[PATH_MAX]) {
    char path[PATH_MAX];
    if (snprintf(path, sizeof path, "%.*s%s", folder_length(sibling), sibling, name) <
        (int)sizeof path)
        return realpath(path, resolved) != NULL;
    errno = ENAMETOOLONG;
    return false;
}

static bool lies_under_folder_of(const char *sibling, const char *real_path) {
    char folder[PATH_MAX];
    if (!resolve_beside(sibling, ".", folder))
        return false;
    const size_t length = strcmp(folder, "/") == 0 ? 0 : strlen(folder);
    return strncmp(real_path, folder, length) == 0 && real_path[length] == '/';
}

og_status og_file_locate(const char *model_path, const char *location, char out_real_path[PATH_MAX],
                         og_error *err) {
    if (model_path == NULL)
        return og_fail(err, OG_UNSUPPORTED,
                       "it can be found only for a model that is opened by its path");
    if (location[0] == '/')
        return og_fail(err, OG_INVALID_FILE, "the location must be relative to the model's folder");
    if (!resolve_beside(model_path, location, out_real_path))
        return og_fail(err, OG_IO_ERROR, "cannot open: %m");
    char real_model[PATH_MAX];
    if (lies_under_folder_of(model_path, out_real_path) ||
        (realpath(model_path, real_model) != NULL &&
         lies_under_folder_of(real_model, out_real_path)))
        return OG_OK;
    return og_fail(err, OG_INVALID_FILE, "the location leads outside the model's folder");
}
