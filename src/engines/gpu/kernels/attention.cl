/* Attention in one pass. A block takes a tile of queries through the keys with a running softmax,
 * so the scores never leave it, and gives TILE_COLUMNS columns of their results. */
#undef BOUNDS
#define BOUNDS THREADS, 1

#define FETCH_QUERIES(to, across, along)                            \
    if (row + across < QUERIES && depth + along < DEPTH)            \
        Q(to, batch, row + across, depth + along);

#define FETCH_KEYS(to, across, along)                               \
    if (key + across < KEYS && depth + along < DEPTH)               \
        K(to, batch, key + across, depth + along);

#define FETCH_VALUES(to, across, along)                             \
    if (column + across < WIDTH && key + first + along < KEYS)      \
        V(to, batch, column + across, key + first + along);

KERNEL {
    SHARED float left[STEP][TILE_ROWS + PAD];
    SHARED float right[STEP][TILE_COLUMNS + PAD];
    SHARED float weights[TILE_COLUMNS][TILE_ROWS + PAD];
    const int columns = (WIDTH + TILE_COLUMNS - 1) / TILE_COLUMNS;
    const int rows = (QUERIES + TILE_ROWS - 1) / TILE_ROWS;
    const int column = BLOCK % columns * TILE_COLUMNS, row = BLOCK / columns % rows * TILE_ROWS;
    const int batch = BLOCK / columns / rows;
    const int x = THREAD % 16, y = THREAD / 16 * THREAD_ROWS;
    float fill[1] = {-INFINITY}, factor[1] = {1.0f};
#ifdef FACTOR
    FACTOR(factor, 0, batch, 0, 0);
#endif
#ifdef FILL
    FILL(fill, 0, batch, 0, 0);
    const int first_key = 0, end_key = KEYS;
#else
    const int first_key = max(row - BEFORE, 0), end_key = min(row + TILE_ROWS + AFTER, KEYS);
#endif

    float sums[THREAD_ROWS][4] = {{0.0f}}, totals[THREAD_ROWS] = {0.0f}, largest[THREAD_ROWS];
    EACH(r, THREAD_ROWS) largest[r] = -INFINITY;
    for (int key = first_key / 4 * 4; key < end_key; key += TILE_COLUMNS) {
        float scores[THREAD_ROWS][4] = {{0.0f}};
        for (int depth = 0; depth < DEPTH; depth += STEP) {
            STAGE(left, TILE_ROWS, FETCH_QUERIES, Q_LANES, Q_BY_DEPTH);
            STAGE(right, TILE_COLUMNS, FETCH_KEYS, K_LANES, K_BY_DEPTH);
            BARRIER;
            MULTIPLY(scores, left, 0, right);
            BARRIER;
        }
        EACH(r, THREAD_ROWS) {
            float most = largest[r];
            EACH(c, 4) {
                const int i = row + y + r, j = key + x * 4 + c;
                float score[1] = {-INFINITY};
                if (i < QUERIES && j < KEYS) {
                    const float scaled = scores[r][c] * SCALE;
                    const float plain[1] = {DIVIDES ? scaled / factor[0] : scaled * factor[0]};
                    ADJUST(score, plain, batch, i, j);
#ifdef MASK
                    float mask[1];
                    MASK(mask, 0, batch, i, j);
                    score[0] += mask[0];
#endif
                    score[0] = j - i < -BEFORE || j - i > AFTER ? fill[0] : score[0];
                }
                scores[r][c] = score[0];
                most = fmax(most, score[0]);
            }
            left[x][y + r] = most;
        }
        BARRIER;
        EACH(r, THREAD_ROWS) {
            float most = -INFINITY;
            EACH(other, 16) most = fmax(most, left[other][y + r]);
            const float shift = most == -INFINITY ? 0.0f : most, decay = exp(largest[r] - shift);
            largest[r] = most;
            totals[r] *= decay;
            EACH(c, 4) {
                const float weight = exp(scores[r][c] - shift);
                weights[x * 4 + c][y + r] = weight;
                totals[r] += weight;
                sums[r][c] *= decay;
            }
        }
        for (int first = 0; first < TILE_COLUMNS; first += STEP) {
            STAGE(right, TILE_COLUMNS, FETCH_VALUES, V_LANES, V_BY_DEPTH);
            BARRIER;
            MULTIPLY(sums, weights, first, right);
            BARRIER;
        }
    }

    EACH(r, THREAD_ROWS) left[x][y + r] = totals[r];
    BARRIER;
    EACH(r, THREAD_ROWS) {
        float total = 0.0f;
        EACH(other, 16) total += left[other][y + r];
        const int is_void = (ZEROES_EMPTY_ROWS && total == 0) || (ZEROES_NAN_ROWS && total != total);
        EACH(c, 4) sums[r][c] = is_void ? 0.0f : sums[r][c] / total;
    }
    FINISH_TILE(sums, batch, row, QUERIES, column, WIDTH);
}
