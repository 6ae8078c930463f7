/* Measures how building, sorting, saving and loading a graph grow from 100,000 nodes to a million.
 * Usage: graphs FOLDER, in which it writes a file and removes it again. */
#include <opgraph/opgraph.h>

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { SMALL = 100000, LARGE = 1000000, ROUNDS = 9 };
enum { BUILD, SORT, SAVE, LOAD, TOTAL, PHASES };

typedef struct result {
    double seconds[PHASES];
    double peak_bytes, file_bytes;
} result;

static og_error err;

static void check(og_status status) {
    if (status != OG_OK) {
        fprintf(stderr, "graphs: %s\n", err.message);
        exit(EXIT_FAILURE);
    }
}

/* The seconds since the last call. */
static double lap(void) {
    static double last;
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    const double earlier = last;
    last = (double)now.tv_sec + (double)now.tv_nsec / 1e9;
    return last - earlier;
}

static double peak_resident_bytes(void) {
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    return 1024.0 * (double)usage.ru_maxrss;
}

/* Tensor 0 is the input. */
static void add_relu(og_graph *graph, uint64_t from, uint64_t to, bool is_output) {
    const og_op_desc relu = {sizeof relu,       "Relu",
                             .input_count = 1,  .input_uids = &from,
                             .output_count = 1, .output_uids = &to};
    check(og_graph_add_op(graph, &relu, NULL, &err));
    if (is_output)
        check(og_graph_add_output(graph, og_graph_find_value(graph, to), &err));
}

static void chain(og_graph *graph, uint64_t count) {
    for (uint64_t i = 0; i < count; i++)
        add_relu(graph, i, i + 1, i + 1 == count);
}

static void reversed_chain(og_graph *graph, uint64_t count) {
    for (uint64_t i = count; i > 0; i--)
        add_relu(graph, i - 1, i, i == count);
}

static void fan_out(og_graph *graph, uint64_t count) {
    for (uint64_t i = 0; i < count; i++)
        add_relu(graph, 0, i + 1, true);
}

typedef void builder(og_graph *graph, uint64_t count);

static bool count_node(void *count, og_node *node) {
    (void)node;
    ++*(size_t *)count;
    return true;
}

/* Adding keeps the nodes sorted, so what is left of sorting is to validate and to walk the order.
 */
static size_t walk(const og_graph *graph, uint64_t count) {
    og_value_info last = {sizeof last};
    og_value_get_info(og_graph_find_value(graph, count), &last);
    size_t visited = 0;
    check(og_graph_validate(graph, &err));
    check(og_graph_visit(graph, &last.producer, 1, count_node, &(size_t){0}, &err));
    check(og_graph_visit(graph, NULL, 0, count_node, &visited, &err));
    return visited;
}

static bool measure(builder *build, uint64_t count, const char *path, result *out) {
    const double start_bytes = peak_resident_bytes();
    const og_value_desc input = {sizeof input, OG_ROLE_INPUT, true, 0,
                                 "x",          OG_F32,        2,    (int64_t[]){8, 8}};
    og_graph *graph = NULL;
    lap();
    check(og_graph_create(NULL, NULL, &graph, &err));
    check(og_graph_add_value(graph, &input, NULL, &err));
    build(graph, count);
    out->seconds[BUILD] = lap();
    const size_t visited = walk(graph, count);
    out->seconds[SORT] = lap();
    check(og_graph_save(graph, path, OG_FORMAT_OG, &err));
    out->seconds[SAVE] = lap();
    og_graph_destroy(graph);
    lap();
    check(og_graph_load(NULL, path, &graph, &err));
    out->seconds[LOAD] = lap();
    for (int phase = 0; phase < TOTAL; phase++)
        out->seconds[TOTAL] += out->seconds[phase];
    out->peak_bytes = peak_resident_bytes() - start_bytes;
    struct stat file;
    if (stat(path, &file) != 0 || unlink(path) != 0)
        return false;
    out->file_bytes = (double)file.st_size;
    return visited == count && og_graph_nodes(graph, NULL, 0) == count;
}

/* In a new process, so that no size gains from memory that an earlier round left at hand. */
static result measure_apart(builder *build, uint64_t count, const char *path) {
    result *shared =
        mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    const pid_t child = shared != MAP_FAILED ? fork() : -1;
    if (child == 0)
        _exit(measure(build, count, path, shared) ? EXIT_SUCCESS : EXIT_FAILURE);
    int status = 0;
    if (child < 0 || waitpid(child, &status, 0) != child || status != 0) {
        fputs("graphs: a measurement failed\n", stderr);
        exit(EXIT_FAILURE);
    }
    const result copy = *shared;
    munmap(shared, sizeof *shared);
    return copy;
}

static int by_size(const void *left, const void *right) {
    const double a = *(const double *)left, b = *(const double *)right;
    return (a > b) - (a < b);
}

static double median(const result *rounds, int phase) {
    double seconds[ROUNDS];
    for (int round = 0; round < ROUNDS; round++)
        seconds[round] = rounds[round].seconds[phase];
    qsort(seconds, ROUNDS, sizeof *seconds, by_size);
    return seconds[ROUNDS / 2];
}

static void report(const char *name, builder *build, const char *path) {
    result small[ROUNDS], large[ROUNDS];
    for (int round = 0; round < ROUNDS; round++) {
        small[round] = measure_apart(build, SMALL, path);
        large[round] = measure_apart(build, LARGE, path);
    }
    printf("| %s |", name);
    for (int phase = 0; phase < PHASES; phase++)
        printf(" %.0f ms (%.1f) |", 1e3 * median(large, phase),
               median(large, phase) / median(small, phase));
    printf(" %.0f | %.1f |\n", large[0].peak_bytes / LARGE, large[0].file_bytes / LARGE);
    fflush(stdout);
}

int main(int argc, char **argv) {
    if (argc != 2) {
        fputs("usage: graphs FOLDER\n", stderr);
        return 2;
    }
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/graphs-%d.og", argv[1], (int)getpid());
    puts("A million nodes, and in brackets the ratio to 100,000.\n\n"
         "| Graph | Build | Sort | Save | Load | All four | Peak bytes a node | File bytes a node "
         "|\n"
         "|---|---|---|---|---|---|---|---|");
    fflush(stdout);
    report("chain", chain, path);
    report("chain, added last node first", reversed_chain, path);
    report("fan-out, each result an output", fan_out, path);
    return EXIT_SUCCESS;
}
