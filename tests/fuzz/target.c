#include "fuzz/target.h"

#include "base/crc.h"
#include "formats/npy/header.h"
#include "ledger.h"
#include "opgraph/opgraph.h"

#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <unistd.h>

enum { MOST_INPUTS = 32, MOST_ELEMENTS = 1 << 16, OPEN_LENGTH = 2 };
enum { TICK_MICROSECONDS = 100000, MOST_TICKS = 100 };

size_t finished_runs;
static og_error err;

static void require(bool condition, const char *promise) {
    if (condition)
        return;
    fprintf(stderr, "broken: %s (%s)\n", promise, err.message);
    abort();
}

static bool succeeds(og_status status) {
    require(status == OG_OK || err.message[0] != '\0', "a refusal has a message");
    err.message[0] = '\0';
    return status == OG_OK;
}

/* A valid model may loop for ever, so each tick cancels. Only what ignores that is a hang. */
static og_run *_Atomic current_run;
static atomic_int ticks;

static void tick(int number) {
    (void)number;
    if (++ticks > MOST_TICKS)
        abort();
    if (current_run != NULL)
        og_run_cancel(current_run);
}

/* It counts the processor's time, so a busy machine changes nothing. */
static void set_ticks(int microseconds) {
    ticks = 0;
    sigaction(SIGVTALRM, &(struct sigaction){.sa_handler = tick, .sa_flags = SA_RESTART}, NULL);
    setitimer(ITIMER_VIRTUAL, &(struct itimerval){{0, microseconds}, {0, microseconds}}, NULL);
}

static void store_crc(uint8_t *place, const uint8_t *bytes, size_t size) {
    const uint32_t crc = og_crc32c(0, bytes, size);
    memcpy(place, &crc, sizeof crc);
}

/* Otherwise hardly any change to a .og file would get past them. */
static void mend_checksums(uint8_t *file, size_t size) {
    enum { ROW_COUNT = 12, TABLE_CRC = 24, HEADER_CRC = 28, TABLE = 32, ROW = 32, ROW_CRC = 28 };
    uint32_t rows;
    if (size < TABLE || memcmp(file, "\x89OGF", 4) != 0)
        return;
    memcpy(&rows, file + ROW_COUNT, sizeof rows);
    if (rows > (size - TABLE) / ROW)
        return;
    for (uint8_t *row = file + TABLE; row < file + TABLE + (size_t)rows * ROW; row += ROW) {
        struct {
            uint64_t name, offset, size;
        } section;
        memcpy(&section, row, sizeof section);
        if (section.offset <= size && section.size <= size - section.offset)
            store_crc(row + ROW_CRC, file + section.offset, section.size);
    }
    store_crc(file + TABLE_CRC, file + TABLE, (size_t)rows * ROW);
    store_crc(file + HEADER_CRC, file, HEADER_CRC);
}

/* Integers are mostly small enough to be indices, and now and then not. */
static void fill(const og_tensor *tensor, size_t count, size_t size, uint32_t state) {
    const bool is_wild = state % 4 == 0;
    for (size_t i = 0; i < size; i++)
        ((uint8_t *)tensor->data)[i] = tensor->dtype == OG_BOOL ? (state + i) % 2 : state + 37 * i;
    for (size_t i = 0; i < count && !is_wild; i++) {
        const int small = (int)((state + i) % 3);
        if (tensor->dtype == OG_F32)
            ((float *)tensor->data)[i] = (float)small - 0.5F;
        else if (tensor->dtype == OG_I64)
            ((int64_t *)tensor->data)[i] = small;
        else if (tensor->dtype == OG_I32)
            ((int32_t *)tensor->data)[i] = small;
    }
}

/* Gives the elements, to be freed; NULL for an input that is left unbound. */
static void *bind_input(og_run *run, const og_port *port, uint32_t seed) {
    int64_t dims[OG_MAX_RANK];
    og_tensor tensor = {sizeof tensor, port->dtype, port->rank < 0 ? 1 : port->rank, dims};
    size_t count = 1;
    for (int axis = 0; axis < tensor.rank; axis++) {
        dims[axis] = port->rank < 0 || port->dims[axis] < 0 ? OPEN_LENGTH : port->dims[axis];
        if (__builtin_mul_overflow(count, dims[axis], &count) || count > MOST_ELEMENTS)
            return NULL;
    }
    if (port->has_default || og_dtype_bits(port->dtype) == 0)
        return NULL;
    const size_t size = (count * (size_t)og_dtype_bits(port->dtype) + 7) / 8;
    tensor.data = malloc(size + (size == 0));
    require(tensor.data != NULL, "there is memory for an input");
    fill(&tensor, count, size, seed);
    succeeds(og_run_bind_input(run, port->name, &tensor, &err));
    return tensor.data;
}

static void view(og_run *run, og_view_format format) {
    const og_view_options options = {sizeof options, format};
    void *bytes = NULL;
    succeeds(og_run_view_memory(run, &options, &bytes, &(size_t){0}, &err));
    og_bytes_free(bytes);
}

/* To keep it quick, the file's checksum picks the precision and the kind of view. */
static bool run_model(og_context *context, og_bytes file, const char *engine) {
    const uint32_t seed = og_crc32c(0, file.data, file.size);
    const og_session_options options = {sizeof options, engine,
                                        .precision = seed % 5 == 0 ? OG_BF16 : OG_F32};
    og_session *session = NULL;
    og_run *run = NULL;
    void *elements[MOST_INPUTS] = {NULL};
    if (!succeeds(og_session_open_memory(context, file.data, file.size, &options, &session, &err)))
        return false;
    if (succeeds(og_run_create(session, &run, &err))) {
        for (size_t i = 0; i < og_session_input_count(session) && i < MOST_INPUTS; i++)
            elements[i] = bind_input(run, og_session_input(session, i), seed + (uint32_t)i);
        current_run = run;
        const bool has_finished = succeeds(og_run_execute(run, &err));
        finished_runs += has_finished;
        if (has_finished && engine == NULL)
            view(run, (og_view_format)(seed / 5 % (OG_VIEW_DOT + 1)));
        current_run = NULL;
    }
    og_run_destroy(run);
    og_session_close(session);
    for (size_t i = 0; i < MOST_INPUTS; i++)
        free(elements[i]);
    return true;
}

static void convert(og_context *context, const og_graph *graph, og_format format, bool optimize) {
    const og_save_options options = {sizeof options, optimize};
    og_graph *again = NULL;
    void *saved = NULL;
    size_t size = 0;
    if (succeeds(og_graph_save_memory_with(graph, format, &options, &saved, &size, &err))) {
        const og_status status = og_graph_load_memory(context, saved, size, &again, &err);
        require(format > OG_FORMAT_JSON || status == OG_OK || status == OG_NO_MEMORY,
                "what is saved in opgraph's own formats loads again");
    }
    og_bytes_free(saved);
    og_graph_destroy(again);
}

static void convert_to_each(og_context *context, og_bytes file) {
    og_graph *graph = NULL;
    if (!succeeds(og_graph_load_memory(context, file.data, file.size, &graph, &err)))
        return;
    for (og_format format = OG_FORMAT_OG; format <= OG_FORMAT_ONNX; format++)
        convert(context, graph, format, false);
    convert(context, graph, OG_FORMAT_ONNX, true);
    og_graph_destroy(graph);
}

/* A mapping hides a read past its end from the sanitizer, so the header is also parsed in place. */
static void read_array(og_context *context, og_bytes file) {
    succeeds(og_npy_header_parse(file, &(og_npy_header){0}, &err));
    const int descriptor = memfd_create("array", 0);
    require(write(descriptor, file.data, file.size) == (ssize_t)file.size, "a file can be made");
    char path[40];
    snprintf(path, sizeof path, "/proc/self/fd/%d", descriptor);
    static const og_dtype wanted[] = {OG_F32, OG_F16, OG_BF16, OG_I4, OG_U2, OG_F6_E2M3};
    for (size_t i = 0; i < sizeof wanted / sizeof *wanted; i++) {
        og_tensor *tensor = NULL;
        finished_runs += succeeds(og_npy_load(context, path, wanted[i], &tensor, &err));
        og_npy_free(tensor);
    }
    close(descriptor);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    static const og_limits limits = {sizeof limits, .function_bytes = 1 << 22,
                                     .sparse_bytes = 1 << 22, .folding_work = 1 << 22,
                                     .memory_bytes = 1 << 26};
    ledger book = {0};
    const og_context_options options = {sizeof options, 1,     ledger_allocate,
                                        ledger_release, &book, .limits = &limits};
    og_context *context = NULL;
    uint8_t *copy = malloc(size + (size == 0));
    require(copy != NULL && og_context_create(&options, &context, &err) == OG_OK, "it can start");
    mend_checksums(memcpy(copy, bytes, size), size);
    const og_bytes file = {copy, size};
    set_ticks(TICK_MICROSECONDS);
    if (size > 0 && copy[0] == 0x93) {
        read_array(context, file);
    } else if (run_model(context, file, NULL)) {
        run_model(context, file, "reference");
        convert_to_each(context, file);
    }
    set_ticks(0);
    og_context_destroy(context);
    free(copy);
    require(book.live_bytes == 0, "nothing leaks");
    return 0;
}
