/* Damaged bytes, allocations that fail, and saves that are cut short. */
#include "base/crc.h"
#include "ledger.h"
#include "sample.h"

#include <signal.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>

/* Where docs/formats.md puts things. */
enum { TABLE_CRC = 24, HEADER_CRC = 28, TABLE = 32, ROW = 32, ROW_COUNT = 3, WEIGHTS_ROW = 2 };
enum { ROW_OFFSET = 8, ROW_SIZE = 16, ROW_CRC = 28 };

static size_t row_field(const uint8_t *file, int row, int field) {
    uint64_t number;
    memcpy(&number, file + TABLE + row * ROW + field, sizeof number);
    return number;
}

static void store_crc(uint8_t *place, const uint8_t *bytes, size_t size) {
    const uint32_t crc = og_crc32c(0, bytes, size);
    memcpy(place, &crc, sizeof crc);
}

/* Takes the sections' places from the intact file. */
static void mend_checksums(uint8_t *file, const uint8_t *intact) {
    for (int row = 0; row < ROW_COUNT; row++)
        store_crc(file + TABLE + row * ROW + ROW_CRC, file + row_field(intact, row, ROW_OFFSET),
                  row_field(intact, row, ROW_SIZE));
    store_crc(file + TABLE_CRC, file + TABLE, (size_t)ROW_COUNT * ROW);
    store_crc(file + HEADER_CRC, file, HEADER_CRC);
}

typedef struct trial {
    og_context *context;
    saved intact;
    uint8_t *copy;
} trial;

static trial start_trial(og_format format) {
    trial t = {sample_context()};
    og_graph *sample = new_sample(t.context);
    t.intact = save(sample, format);
    t.copy = test_malloc(t.intact.size);
    og_graph_destroy(sample);
    return t;
}

static void flip(const trial *t, size_t position, unsigned bits) {
    memcpy(t->copy, t->intact.bytes, t->intact.size);
    t->copy[position] ^= bits;
}

static void end_trial(trial t) {
    test_free(t.copy);
    og_bytes_free(t.intact.bytes);
    og_context_destroy(t.context);
}

TEST(every_truncation_is_refused) {
    for (size_t i = 0; i < COUNT_OF(formats); i++) {
        const trial t = start_trial(formats[i]);
        const size_t needed = t.intact.size - (formats[i] == OG_FORMAT_JSON); /* a line's end */
        og_graph *graph = NULL;
        for (size_t size = 1; size < needed; size++)
            assert_refused(
                og_graph_load_memory(t.context, t.intact.bytes, size, &graph, &last_error),
                OG_INVALID_FILE, "truncated");
        end_trial(t);
    }
}

static void assert_unusable(const og_graph *graph, const char *words) {
    og_session *session = NULL;
    og_value_desc desc = {sizeof desc};
    assert_refused(og_session_open_graph(graph, NULL, &session, &last_error), OG_INVALID_FILE,
                   words);
    assert_refused(og_value_get_desc(og_graph_find_value(graph, UINT64_MAX), &desc, &last_error),
                   OG_INVALID_FILE, words);
    assert_refused(
        og_graph_save_memory(graph, OG_FORMAT_OG, &(void *){NULL}, &(size_t){0}, &last_error),
        OG_INVALID_FILE, words);
}

TEST(every_flipped_byte_is_refused_at_load_or_among_the_weights_at_first_use) {
    const trial t = start_trial(OG_FORMAT_OG);
    for (size_t position = 0; position < t.intact.size; position++) {
        flip(&t, position, 1U << position % 8);
        og_graph *graph = NULL;
        const og_status status =
            og_graph_load_memory(t.context, t.copy, t.intact.size, &graph, &last_error);
        assert_int_equal(status == OG_OK,
                         position >= row_field(t.intact.bytes, WEIGHTS_ROW, ROW_OFFSET));
        if (status == OG_OK)
            assert_unusable(graph, "section 'weights' is damaged");
        og_graph_destroy(graph);
    }
    end_trial(t);
}

/* Whatever loads must be a graph like any other. Returns whether it did. */
static bool try_damaged(const trial *t) {
    og_graph *graph = NULL;
    last_error.message[0] = '\0';
    if (og_graph_load_memory(t->context, t->copy, t->intact.size, &graph, &last_error) != OG_OK) {
        assert_true(last_error.message[0] != '\0' && last_error.status != OG_NO_MEMORY);
        return false;
    }
    if (og_check_storages(graph, NULL) == OG_OK) {
        const saved again = save(graph, OG_FORMAT_OG);
        og_graph *reloaded = load(t->context, again);
        assert_true(graphs_equal(reloaded, graph, OG_COMPARE_ALL));
        og_graph_destroy(reloaded);
        og_bytes_free(again.bytes);
    }
    og_graph_destroy(graph);
    return true;
}

TEST(damage_that_no_checksum_shows_is_harmless) {
    for (size_t i = 0; i < COUNT_OF(formats); i++) {
        const trial t = start_trial(formats[i]);
        const bool is_binary = formats[i] == OG_FORMAT_OG;
        const size_t end =
            is_binary ? row_field(t.intact.bytes, WEIGHTS_ROW, ROW_OFFSET) : t.intact.size;
        size_t tries = 0, loads = 0;
        for (size_t position = 0; position < end; position += is_binary ? 1 : 5, tries++) {
            flip(&t, position, 1U << position % 8);
            if (is_binary)
                mend_checksums(t.copy, t.intact.bytes);
            loads += try_damaged(&t);
        }
        assert_in_range(loads, 100, tries - 100);
        end_trial(t);
    }
}

TEST(weights_that_decide_shapes_are_checked_at_load) {
    enum { PARTS = 200 };
    int64_t lengths[PARTS] = {1};
    og_graph *graph = new_graph(), *loaded = NULL;
    og_value *x = new_input(graph, "x", SHAPE(1));
    og_value *split = new_constant(graph, TENSOR(OG_I64, SHAPE(PARTS), lengths));
    new_node(graph, OP("Split", VALUES(x, split), .output_count = PARTS));
    const saved file = save(graph, OG_FORMAT_OG);
    uint8_t *weights = file.bytes + row_field(file.bytes, WEIGHTS_ROW, ROW_OFFSET);
    weights[0] = 0, weights[sizeof(int64_t)] = 1;
    assert_refused(og_graph_load_memory(NULL, file.bytes, file.size, &loaded, &last_error),
                   OG_INVALID_FILE, "section 'weights' is damaged");
    og_bytes_free(file.bytes);
    og_graph_destroy(graph);
}

static og_status save_and_load(const og_graph *graph, og_context *context, og_format format,
                               const char *path) {
    og_graph *loaded = NULL;
    void *bytes = NULL;
    size_t size = 0;
    og_status status = path != NULL
                           ? og_graph_save(graph, path, format, &last_error)
                           : og_graph_save_memory(graph, format, &bytes, &size, &last_error);
    if (status == OG_OK)
        status = path != NULL ? og_graph_load(context, path, &loaded, &last_error)
                              : og_graph_load_memory(context, bytes, size, &loaded, &last_error);
    og_bytes_free(bytes);
    og_graph_destroy(loaded);
    return status;
}

TEST(each_allocation_may_fail) {
    ledger book = {0};
    og_context *context = NULL;
    assert_ok(ledger_context(&book, 1, &context, &last_error));
    assert_ok(register_notes(context));
    og_graph *sample = new_sample(context);
    const size_t live_bytes = book.live_bytes;
    for (size_t i = 0; i < 2 * COUNT_OF(formats); i++) {
        const char *path = i % 2 ? "model" : NULL;
        book.requests = book.failing_request = 0;
        assert_ok(save_and_load(sample, context, formats[i / 2], path));
        const size_t count = book.requests;
        const int file_count = count_files();
        assert_true(count > 20);
        for (book.failing_request = 1; book.failing_request <= count; book.failing_request++) {
            book.requests = 0;
            assert_refused(save_and_load(sample, context, formats[i / 2], path), OG_NO_MEMORY,
                           "out of memory");
            assert_int_equal(book.live_bytes, live_bytes);
            assert_int_equal(count_files(), file_count);
        }
    }
    og_graph_destroy(sample);
    og_context_destroy(context);
}

/* Its structure takes more room than its weights, so that either file's write can be cut short. */
static og_graph *new_model(float weight) {
    char name[3000] = "";
    memset(name, 'n', sizeof name - 1);
    og_graph *graph = new_graph();
    add_output(graph, new_value(graph, DESC(OG_ROLE_CONSTANT, .name = name, OG_F32, SHAPE(300),
                                            .data = (float[300]){weight})));
    return graph;
}

/* Saves in a child whose files cannot grow beyond `limit`, and gives how that ended. */
static int save_within(const og_graph *graph, og_format format, rlim_t limit, bool is_killed) {
    const pid_t child = fork();
    if (child == 0) {
        signal(SIGXFSZ, is_killed ? SIG_DFL : SIG_IGN);
        setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
        setrlimit(RLIMIT_FSIZE, &(struct rlimit){limit, limit});
        const og_status status = og_graph_save(graph, "model", format, &last_error);
        _exit(strstr(last_error.message, "File too large") != NULL ? (int)status : 0);
    }
    int outcome = 0;
    waitpid(child, &outcome, 0);
    return is_killed ? WTERMSIG(outcome) : WEXITSTATUS(outcome);
}

TEST(a_save_that_fails_or_is_killed_leaves_the_old_model) {
    og_graph *old = new_model(1), *changed = new_model(2);
    for (size_t i = 0; i < COUNT_OF(formats); i++) {
        assert_ok(og_graph_save(old, "model", formats[i], &last_error));
        for (rlim_t limit = 0; limit <= 3000; limit += 1000) {
            const int file_count = count_files();
            assert_int_equal(save_within(changed, formats[i], limit, false), OG_IO_ERROR);
            assert_int_equal(save_within(old, formats[i], limit, false), OG_IO_ERROR);
            assert_int_equal(count_files(), file_count);
            assert_int_equal(save_within(changed, formats[i], limit, true), SIGXFSZ);
            assert_file_holds(NULL, "model", old);
        }
        assert_ok(og_graph_save(changed, "model", formats[i], &last_error));
        assert_file_holds(NULL, "model", changed);
    }
    og_graph_destroy(old);
    og_graph_destroy(changed);
}

/* In a container, the process that was killed and the one after it have the same id. */
TEST(drafts_that_a_killed_save_left_are_no_obstacle) {
    og_graph *graph = new_model(1);
    const pid_t child = fork();
    if (child == 0) {
        for (int serial = 0; serial < 1000; serial++) {
            char draft[40];
            snprintf(draft, sizeof draft, ".opgraph-%d-%d", (int)getpid(), serial);
            if (symlink("nowhere", draft) != 0)
                _exit(EXIT_FAILURE);
        }
        _exit((int)og_graph_save(graph, "model", OG_FORMAT_OG, NULL));
    }
    int outcome = -1;
    waitpid(child, &outcome, 0);
    assert_int_equal(outcome, 0);
    assert_file_holds(NULL, "model", graph);
    og_graph_destroy(graph);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_truncation_is_refused),
        cmocka_unit_test(every_flipped_byte_is_refused_at_load_or_among_the_weights_at_first_use),
        cmocka_unit_test(damage_that_no_checksum_shows_is_harmless),
        cmocka_unit_test(weights_that_decide_shapes_are_checked_at_load),
        IN_FOLDER(each_allocation_may_fail),
        IN_FOLDER(a_save_that_fails_or_is_killed_leaves_the_old_model),
        IN_FOLDER(drafts_that_a_killed_save_left_are_no_obstacle),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
