/* Random numbers that are the same everywhere. Start with (dice){seed}. */
#ifndef OG_TESTS_DICE_H
#define OG_TESTS_DICE_H

#include <stdint.h>

typedef struct dice {
    uint64_t state, rolls;
} dice;

/* From 0 up to but without `sides`. */
static inline int roll(dice *d, int sides) {
    d->rolls++;
    d->state = d->state * 6364136223846793005U + 1442695040888963407U;
    return (int)((d->state >> 32) * (uint64_t)sides >> 32);
}

#endif
