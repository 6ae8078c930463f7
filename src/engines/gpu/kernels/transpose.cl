/* A copy from a tensor whose columns are adjacent to one whose rows are, through a tile. */
KERNEL {
    SHARED VALUE tile[32][33];
    const int columns = (COLUMNS + 31) / 32, rows = (ROWS + 31) / 32;
    const int column = BLOCK % columns * 32, row = BLOCK / columns % rows * 32;
    const int batch = BLOCK / columns / rows, x = THREAD % 32;
    VALUE value[1];
    for (int y = THREAD / 32; y < 32; y += THREADS / 32) {
        if (row + y < ROWS && column + x < COLUMNS) {
            FROM(value, 0, batch, row + y, column + x);
            tile[y][x] = value[0];
        }
    }
    BARRIER;
    for (int y = THREAD / 32; y < 32; y += THREADS / 32) {
        if (row + x < ROWS && column + y < COLUMNS) {
            value[0] = tile[x][y];
            TO(value, 0, batch, row + x, column + y);
        }
    }
}
