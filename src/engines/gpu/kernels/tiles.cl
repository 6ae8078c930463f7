/* Multiplying tiles in shared memory. The threads stand 16 by 16, and each holds THREAD_ROWS by 4
 * sums. A tile has a line for each of STEP positions along the sum. */
#define STEP 16
#define TILE_ROWS (16 * THREAD_ROWS)
#define TILE_COLUMNS 64
#define PAD 4 /* keeps the lines aligned, and spreads a column over the banks */

/* Left to itself, NVIDIA's compiler would spill a few registers to fit in more than two blocks. */
#undef BOUNDS
#define BOUNDS THREADS, 2

/* Fills a tile that is `width` wide with zeros, or by FETCH(to, across, along). Neighbouring
 * threads and lanes go along the sum if `is_by_depth`, and else across it. */
#define STAGE(tile, width, FETCH, lanes, is_by_depth)                                   \
    EACH(round_, (STEP * (width) + THREADS * (lanes) - 1) / (THREADS * (lanes))) {      \
        const int at_ = (round_ * THREADS + THREAD) * (lanes);                          \
        const int across_ = (is_by_depth) ? at_ / STEP : at_ % (width);                 \
        const int along_ = (is_by_depth) ? at_ % STEP : at_ / (width);                  \
        float staged_[lanes] = {0.0f};                                                  \
        if (at_ < STEP * (width)) {                                                     \
            FETCH(staged_, across_, along_);                                            \
            EACH(lane, lanes)                                                           \
                tile[along_ + ((is_by_depth) ? lane : 0)]                               \
                    [across_ + ((is_by_depth) ? 0 : lane)] = staged_[lane];             \
        }                                                                               \
    }

/* `left` is read from line `first` on. */
#define MULTIPLY(sums, left, first, right)                                              \
    EACH(k_, STEP) EACH(r, THREAD_ROWS) EACH(c, 4)                                      \
        sums[r][c] = fma(left[(first) + k_][THREAD / 16 * THREAD_ROWS + r],             \
                         right[k_][THREAD % 16 * 4 + c], sums[r][c]);

/* Hands the thread's sums to the tail. */
#define FINISH_TILE(sums, batch, row, rows, column, columns)                            \
    EACH(r, THREAD_ROWS) EACH(part, 4 / LANES) {                                        \
        const int row_ = (row) + THREAD / 16 * THREAD_ROWS + r;                         \
        const int column_ = (column) + THREAD % 16 * 4 + part * LANES;                  \
        if (row_ < (rows) && column_ < (columns))                                       \
            FINISH(sums[r] + part * LANES, batch, row_, column_);                       \
    }
