#ifndef OG_TESTS_FUZZ_TARGET_H
#define OG_TESTS_FUZZ_TARGET_H

#include <stddef.h>
#include <stdint.h>

/* Takes any bytes as far as they go: a .npy file is read, and a model is loaded, saved, compiled
 * and run. A refusal is fine; a broken promise aborts. Returns 0, as libFuzzer wants. */
int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

/* How many runs have come to their end. */
extern size_t finished_runs;

#endif
