/* Matrix products, and convolutions as products whose left operand is read through a window. */
#define FETCH_LEFT(to, across, along)                               \
    if (row + across < ROWS && depth + along < DEPTH) {             \
        uint shift = 0;                                             \
        int is_inside = 1, is_counted = 1;                          \
        LOCATE(row + across, depth + along);                        \
        if (is_inside)                                              \
            LEFT(to, (int)shift, batch, row + across, depth + along); \
    }

#define FETCH_RIGHT(to, across, along)                              \
    if (column + across < COLUMNS && depth + along < DEPTH)         \
        RIGHT(to, 0, batch, column + across, depth + along);

KERNEL {
    SHARED float left[STEP][TILE_ROWS + PAD];
    SHARED float right[STEP][TILE_COLUMNS + PAD];
    const int columns = (COLUMNS + TILE_COLUMNS - 1) / TILE_COLUMNS;
    const int rows = (ROWS + TILE_ROWS - 1) / TILE_ROWS;
    const int column = BLOCK % columns * TILE_COLUMNS, row = BLOCK / columns % rows * TILE_ROWS;
    const int batch = BLOCK / columns / rows;
    float sums[THREAD_ROWS][4] = {{0.0f}};
    for (int depth = 0; depth < DEPTH; depth += STEP) {
        STAGE(left, TILE_ROWS, FETCH_LEFT, LEFT_LANES, LEFT_BY_DEPTH);
        STAGE(right, TILE_COLUMNS, FETCH_RIGHT, RIGHT_LANES, RIGHT_BY_DEPTH);
        BARRIER;
        MULTIPLY(sums, left, 0, right);
        BARRIER;
    }
    FINISH_TILE(sums, batch, row, ROWS, column, COLUMNS);
}
