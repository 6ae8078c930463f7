/* Poolings, depthwise convolutions and resizing: each element combines TAPS of the input. LOCATE
 * moves `shift` to a tap, and may clear `is_inside` and `is_counted` or scale `weight`. */
KERNEL {
    const uint first = ((uint)BLOCK * THREADS + THREAD) * LANES;
    if (first >= (uint)COUNT)
        return;
    const int i = (int)first;
    float totals[LANES];
    int inside = 0, counted = 0;
    EACH(lane, LANES) totals[lane] = IS_MAXIMUM ? -INFINITY : 0.0f;
    for (int tap = 0; tap < TAPS; tap++) {
        uint shift = 0;
        int is_inside = 1, is_counted = 1;
        float weight = 1.0f, x[LANES], w[LANES];
        LOCATE(i, tap);
        counted += is_counted;
        if (!is_inside || weight == 0)
            continue;
        inside++;
        INPUT(x, (int)shift, i, 0, 0);
#ifdef WEIGHTS
        WEIGHTS(w, 0, i, tap, 0);
#else
        EACH(lane, LANES) w[lane] = weight;
#endif
        EACH(lane, LANES) totals[lane] =
            IS_MAXIMUM ? LARGER(totals[lane], x[lane]) : fma(x[lane], w[lane], totals[lane]);
    }
#ifdef COUNTS_PADDING
    EACH(lane, LANES) totals[lane] /= (float)(COUNTS_PADDING ? counted : max(inside, 1));
#endif
    FINISH(totals, i, 0, 0);
}
