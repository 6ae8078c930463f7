/* Compiled kernels, kept in memory for the process and on disk for later ones.
 *
 * A file is named by the key of its source, device, driver and compiler. It is replaced atomically,
 * so writers may race, and starts with a checksum, so one that is damaged is built again. A folder
 * that cannot be written costs only time. */
#include "engines/gpu/device.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

typedef struct og_kernel {
    struct og_kernel *next;
    og_key key;
    void *handle;
} og_kernel;

static void make_folders_for(char *path) {
    for (char *slash = path; (slash = strchr(slash + 1, '/')) != NULL; *slash = '/') {
        *slash = '\0';
        mkdir(path, S_IRWXU);
    }
}

static bool name_file(char path[PATH_MAX], const char *folder, const char *below, og_key key,
                      const char *suffix) {
    return snprintf(path, PATH_MAX, "%s%s/%016" PRIx64 "%016" PRIx64 "%s", folder, below, key.high,
                    key.low, suffix) < PATH_MAX;
}

/* False if there is no cache. */
static bool name_cached(const og_gpu *gpu, og_key key, char path[PATH_MAX]) {
    const char *given = gpu->knobs[OG_GPU_CACHE].string;
    const char *caches = secure_getenv("XDG_CACHE_HOME"), *home = secure_getenv("HOME");
    if (given[0] != '\0')
        return strcmp(given, "off") != 0 && name_file(path, given, "", key, ".kernel");
    if (caches != NULL && caches[0] == '/')
        return name_file(path, caches, "/opgraph", key, ".kernel");
    return home != NULL && home[0] == '/' &&
           name_file(path, home, "/.cache/opgraph", key, ".kernel");
}

static bool load_cached(og_gpu *gpu, const char *path, og_kernel *kernel) {
    og_bytes file;
    if (og_file_map(path, &file, NULL) != OG_OK)
        return false;
    bool is_loaded = false;
    if (file.size > sizeof(og_key)) {
        const og_key *checksum = file.data;
        const og_bytes binary = {checksum + 1, file.size - sizeof *checksum};
        is_loaded =
            og_key_equal(*checksum, og_key_add_bytes(kernel->key, binary.data, binary.size)) &&
            gpu->backend->load(gpu, binary, &kernel->handle, NULL) == OG_OK;
    }
    og_file_unmap(file);
    return is_loaded;
}

static void store(char *path, og_key key, og_bytes binary) {
    const og_key checksum = og_key_add_bytes(key, binary.data, binary.size);
    make_folders_for(path);
    (void)!og_file_replace(path, (og_bytes[]){{&checksum, sizeof checksum}, binary}, 2, NULL);
}

static og_status dump(const og_gpu *gpu, og_key key, const char *suffix, const char *text,
                      og_error *err) {
    const char *folder = gpu->knobs[OG_GPU_DUMP].string;
    char path[PATH_MAX];
    if (folder[0] == '\0' || text == NULL)
        return OG_OK;
    if (!name_file(path, folder, "", key, suffix))
        return og_fail(err, OG_IO_ERROR, "the knob dump is too long");
    make_folders_for(path);
    const og_status status = og_file_replace(path, &(og_bytes){text, strlen(text)}, 1, err);
    return status == OG_OK ? OG_OK : og_error_wrap(err, status, "%s", path);
}

static og_status obtain(og_gpu *gpu, const char *source, og_kernel *kernel, og_error *err) {
    char path[PATH_MAX];
    const bool has_cache = name_cached(gpu, kernel->key, path);
    OG_TRY(dump(gpu, kernel->key, gpu->backend->source_suffix, source, err));
    if (has_cache && load_cached(gpu, path, kernel))
        return OG_OK;
    og_build_result built = {0};
    og_status status = gpu->backend->build(gpu, source, &built, err);
    const og_status dumped = dump(gpu, kernel->key, ".log", built.log, status ? NULL : err);
    const og_bytes binary = {built.binary, built.size};
    if (status == OG_OK)
        status = dumped != OG_OK ? dumped : gpu->backend->load(gpu, binary, &kernel->handle, err);
    if (status == OG_OK && has_cache)
        store(path, kernel->key, binary);
    free(built.binary);
    free(built.log);
    return status;
}

static og_status find_or_add(og_gpu *gpu, const char *source, void **out_kernel, og_error *err) {
    const og_key key = og_key_add_text(gpu->chip->identity, source);
    og_kernel **list = &gpu->chip->kernels[key.high % OG_KERNEL_LISTS], *kernel = *list;
    while (kernel != NULL && !og_key_equal(kernel->key, key))
        kernel = kernel->next;
    if (kernel == NULL) {
        if ((kernel = malloc(sizeof *kernel)) == NULL)
            return og_fail_no_memory(err);
        *kernel = (og_kernel){*list, key};
        const og_status status = obtain(gpu, source, kernel, err);
        if (status != OG_OK) {
            free(kernel);
            return status;
        }
        *list = kernel;
    }
    *out_kernel = kernel->handle;
    return OG_OK;
}

og_status og_gpu_find_kernel(og_gpu *gpu, const char *source, void **out_kernel, og_error *err) {
    pthread_mutex_lock(&gpu->chip->mutex);
    const og_status status = find_or_add(gpu, source, out_kernel, err);
    pthread_mutex_unlock(&gpu->chip->mutex);
    return status;
}
