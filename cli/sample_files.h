/* Finding which files of a tree of folders belong together, as the inputs of a model. */
#ifndef CLI_SAMPLE_FILES_H
#define CLI_SAMPLE_FILES_H

#include "heap.h"
#include "workload.h"

typedef struct file_set {
    struct file_set *next;
    const char *paths[]; /* one for each input; NULL where it keeps its default */
} file_set;

/* Lists the sets under --inputs in the order of their names. There is at least one. */
bool find_file_sets(const workload *work, heap *memory, file_set **out_first, og_error *err);

#endif
