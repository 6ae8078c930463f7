/* A thread for each LANES elements of the result. START, if there is one, gives the tail's start. */
KERNEL {
    const uint first = ((uint)BLOCK * THREADS + THREAD) * LANES;
    if (first >= (uint)COUNT)
        return;
    const int i = (int)first;
    VALUE values[LANES];
#ifdef START
    START(values, i);
#endif
    FINISH(values, i, 0, 0);
}
