/* Shorthands for tests that save and load. Each fails the test if its call does. */
#ifndef OG_TESTS_FORMATS_NATIVE_SAVING_H
#define OG_TESTS_FORMATS_NATIVE_SAVING_H

#include "building.h"

#include <dirent.h>
#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static const og_format formats[] __attribute__((unused)) = {OG_FORMAT_OG, OG_FORMAT_JSON};

typedef struct saved {
    uint8_t *bytes;
    size_t size;
} saved;

static inline saved save(const og_graph *graph, og_format format) {
    void *bytes = NULL;
    size_t size = 0;
    assert_ok(og_graph_save_memory(graph, format, &bytes, &size, &last_error));
    return (saved){bytes, size};
}

static inline og_graph *load(og_context *context, saved from) {
    og_graph *graph = NULL;
    assert_ok(og_graph_load_memory(context, from.bytes, from.size, &graph, &last_error));
    return graph;
}

static inline og_graph *load_file(og_context *context, const char *path) {
    og_graph *graph = NULL;
    assert_ok(og_graph_load(context, path, &graph, &last_error));
    return graph;
}

static inline void assert_same_bytes(const og_graph *a, const og_graph *b, og_format format) {
    const saved of_a = save(a, format), of_b = save(b, format);
    assert_int_equal(of_a.size, of_b.size);
    assert_memory_equal(of_a.bytes, of_b.bytes, of_a.size);
    og_bytes_free(of_a.bytes);
    og_bytes_free(of_b.bytes);
}

static inline void assert_file_holds(og_context *context, const char *path, const og_graph *graph) {
    og_graph *loaded = load_file(context, path);
    assert_true(graphs_equal(loaded, graph, OG_COMPARE_ALL));
    og_graph_destroy(loaded);
}

/* In the working folder, hidden ones too. */
static inline int count_files(void) {
    DIR *folder = opendir(".");
    int count = -2;
    while (folder != NULL && readdir(folder) != NULL)
        count++;
    if (folder != NULL)
        closedir(folder);
    return count;
}

static inline int enter_new_folder(void **state) {
    (void)state;
    char path[] = "/tmp/opgraph-test-XXXXXX";
    return mkdtemp(path) == NULL || chdir(path) != 0;
}

static inline int remove_entry(const char *path, const struct stat *info, int type,
                               struct FTW *place) {
    (void)info, (void)type, (void)place;
    return remove(path);
}

static inline int remove_new_folder(void **state) {
    (void)state;
    char path[256];
    return getcwd(path, sizeof path) == NULL || strstr(path, "/opgraph-test-") == NULL ||
           chdir("/") != 0 || nftw(path, remove_entry, 8, FTW_DEPTH | FTW_PHYS) != 0;
}

/* A test that runs in an empty folder of its own. */
#define IN_FOLDER(test) cmocka_unit_test_setup_teardown(test, enter_new_folder, remove_new_folder)

#endif
