/* Reductions, softmax and norms. A TEAM of threads shares each row. Its members are MEMBER_STEP
 * apart, so that neighbouring threads read neighbouring elements whichever way the rows lie. */

/* Goes through this member's elements, as `x`, with the lanes' first at position `j`. */
#define FOR_ELEMENTS(...)                                                   \
    for (int j = member * ROW_LANES; j < length; j += TEAM * ROW_LANES) {           \
        VALUE values[ROW_LANES];                                                \
        INPUT(values, 0, row, j, 0);                                        \
        EACH(lane, ROW_LANES) {                                                 \
            const VALUE x = values[lane];                                   \
            __VA_ARGS__;                                                    \
        }                                                                   \
    }

/* Gives every member the whole team's total, in an order that depends on the shapes alone. */
#define SHARE(total, COMBINE, first, second) {                              \
    first[THREAD] = total;                                                  \
    BARRIER;                                                                \
    for (int m = member + 16; m < (member < 16 ? TEAM : 0); m += 16)        \
        total = COMBINE(total, first[leader + m * MEMBER_STEP]);            \
    second[THREAD] = total;                                                 \
    BARRIER;                                                                \
    total = second[leader];                                                 \
    for (int m = 1; m < min(TEAM, 16); m++)                                 \
        total = COMBINE(total, second[leader + m * MEMBER_STEP]);           \
}

KERNEL {
    SHARED VALUE first[THREADS];
    SHARED VALUE second[THREADS];
    const int member = THREAD / MEMBER_STEP % TEAM, leader = THREAD - member * MEMBER_STEP;
    const int own_row = BLOCK * (THREADS / TEAM) + (MEMBER_STEP > 1 ? leader : leader / TEAM);
    const int row = min(own_row, ROWS - 1), length = own_row < ROWS ? LENGTH : 0;
    const int leads = member == 0 && own_row < ROWS;
    VALUE start[ROW_LANES];
    INPUT(start, 0, row, 0, 0);

#if defined REDUCE
    VALUE total[1] = {IDENTITY};
    FOR_ELEMENTS(total[0] = REDUCE(total[0], x));
    SHARE(total[0], REDUCE, first, second);
#ifdef FINDS_LAST
    SHARED int third[THREADS];
    SHARED int fourth[THREADS];
    int found = -LENGTH; /* negated, unless it is the last that counts */
    FOR_ELEMENTS(if (x == total[0] || x != x) found = max(found, FINDS_LAST ? j + lane : -j - lane));
    SHARE(found, max, third, fourth);
    const long result[1] = {FINDS_LAST ? found : -found};
#else
    const VALUE result[1] = {total[0] / (VALUE)DIVISOR};
#endif
    if (leads)
        FINISH(result, row, 0, 0);

#elif defined IS_REVERSED /* running sums, with a thread to a row */
    VALUE total = 0;
    for (int step = 0; step < length; step++) {
        const int j = IS_REVERSED ? length - 1 - step : step;
        INPUT(start, 0, row, j, 0);
        const VALUE result[1] = {IS_EXCLUSIVE ? total : total + start[0]};
        total += start[0];
        FINISH(result, row, j, 0);
    }

#else
#ifdef EPSILON
    /* Measured from the first element, a large mean costs no digits. */
    const float pivot = CENTRES ? start[0] : 0.0f;
    float mean = 0.0f, squares = 0.0f;
#if CENTRES
    FOR_ELEMENTS(mean += x - pivot);
    SHARE(mean, SUM, first, second);
    mean /= (float)LENGTH;
#endif
    FOR_ELEMENTS(squares = fma(x - pivot - mean, x - pivot - mean, squares));
    SHARE(squares, SUM, first, second);
    const float factor[1] = {1.0f / sqrt(squares / (float)LENGTH + EPSILON)};
#ifdef MEAN
    const float whole_mean[1] = {pivot + mean};
    if (leads)
        MEAN(whole_mean, 0, row, 0, 0);
#endif
#ifdef FACTOR
    if (leads)
        FACTOR(factor, 0, row, 0, 0);
#endif
#else
    float largest = -INFINITY, sum = 0.0f;
    FOR_ELEMENTS(largest = fmax(largest, x));
    SHARE(largest, fmax, first, second);
    FOR_ELEMENTS(sum += exp(x - largest));
    SHARE(sum, SUM, first, second);
#endif
    for (int j = member * ROW_LANES; j < length; j += TEAM * ROW_LANES) {
        float values[ROW_LANES];
        INPUT(values, 0, row, j, 0);
#ifdef EPSILON
        float scales[ROW_LANES];
        SCALE(scales, 0, row, j, 0);
        EACH(lane, ROW_LANES) values[lane] = (values[lane] - pivot - mean) * factor[0] * scales[lane];
#else
        EACH(lane, ROW_LANES) values[lane] = exp(values[lane] - largest) / sum;
#endif
        FINISH(values, row, j, 0);
    }
#endif
}
