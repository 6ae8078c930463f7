/* "Recurrence": the part of an RNN, a GRU or an LSTM that has to go one step at a time. Those
 * expand into one product of all inputs with their weights, and this.
 *
 * With T steps, N sequences, D directions, G gates and H hidden units, and in float32 or float64:
 *
 *   projected  [T, N, D, G * H]  the products, with the biases
 *   weights    [D, G * H, H]
 *   lengths    [N]               optional, int32
 *   state      [D, N, H]
 *   memory     [D, N, H]         only for an LSTM
 *   extra      [D, 3 * H]        optional: an LSTM's peepholes
 *              [D, H]            or the bias that a GRU's reset gate applies to
 *
 * The results are all states [T, N, D, H], which are 0 past a sequence's end, and the last state
 * and memory [D, N, H], which are 0 for a sequence of length 0. Other cells than an LSTM leave
 * their own working values in the memory. */
#ifndef OG_OPS_RECURRENT_RECURRENCE_H
#define OG_OPS_RECURRENT_RECURRENCE_H

#include "ops/ops.h"
#include "ops/recurrent/cell.h"

enum {
    OG_RECURRENCE_PROJECTED,
    OG_RECURRENCE_WEIGHTS,
    OG_RECURRENCE_LENGTHS,
    OG_RECURRENCE_STATE,
    OG_RECURRENCE_MEMORY,
    OG_RECURRENCE_EXTRA,
    OG_RECURRENCE_INPUTS
};
enum { OG_ALL_STATES, OG_LAST_STATE, OG_LAST_MEMORY, OG_RECURRENCE_OUTPUTS };

extern const og_op_def og_op_recurrence;

typedef enum og_direction { OG_FORWARD, OG_REVERSE, OG_BIDIRECTIONAL } og_direction;

/* The attributes of all three ops. Recurrence has these, the ops' own, and "cell". */
// clang-format off
#define OG_RECURRENT_ATTRS \
    {"direction", OG_KIND_STRING, .choices = og_directions}, {"hidden_size", OG_KIND_INT}, \
    {"layout", OG_KIND_INT}, {"clip", OG_KIND_FLOAT, {.f = INFINITY}}, \
    {"activations", OG_KIND_STRINGS}, {"activation_alpha", OG_KIND_FLOATS}, \
    {"activation_beta", OG_KIND_FLOATS}
// clang-format on
extern const char *const og_directions[];

static inline int og_direction_count(const og_node *node) {
    return og_attr_choice(node, "direction") == OG_BIDIRECTIONAL ? 2 : 1;
}

/* Reads a cell for each direction from the attributes of any of the four ops. */
og_status og_read_cells(const og_node *node, og_cell_kind kind, og_cell *out_cells, og_error *err);

typedef struct og_recurrence {
    int64_t steps, batch, directions, gates, hidden;
    bool starts_reversed;
    og_cell cells[2];
} og_recurrence;

/* For a Recurrence of static types. */
og_recurrence og_recurrence_of(const og_node *node);

/* `lengths` may be NULL, here and below, and has any alignment. */
OG_NODISCARD og_status og_recurrence_check_lengths(const og_recurrence *r, const void *lengths,
                                                   og_error *err);

static inline int64_t og_sequence_length(const og_recurrence *r, const void *lengths, int64_t n) {
    return lengths != NULL ? og_load_int(lengths, OG_I32, n) : r->steps;
}

/* Rows of `projected` and of all states. */
static inline int64_t og_row_at_time(const og_recurrence *r, int64_t direction, int64_t n,
                                     int64_t time) {
    return (time * r->batch + n) * r->directions + direction;
}

/* The row at which sequence `n`, of that length, takes its `step`. */
static inline int64_t og_row_of_step(const og_recurrence *r, int64_t direction, int64_t n,
                                     int64_t length, int64_t step) {
    const bool is_reversed = r->starts_reversed || direction == 1;
    return og_row_at_time(r, direction, n, is_reversed ? length - 1 - step : step);
}

/* Once a sequence's steps are done: sets its last state, and the results that are 0. */
void og_recurrence_finish(const og_recurrence *r, size_t size, int64_t direction, int64_t n,
                          int64_t length, void *const *outputs);

#endif
