/* Usage: replay FILE...   Gives each to the fuzzers' target, without libFuzzer.
 * Prints each name before it starts, and then how many runs that file has finished. */
#include "fuzz/target.h"

#include <stdio.h>

int main(int argc, char **argv) {
    static uint8_t bytes[1 << 22];
    for (int i = 1; i < argc; i++) {
        FILE *file = fopen(argv[i], "rb");
        if (file == NULL) {
            perror(argv[i]);
            return 1;
        }
        const size_t size = fread(bytes, 1, sizeof bytes, file);
        fclose(file);
        printf("%s ", argv[i]);
        fflush(stdout);
        finished_runs = 0;
        LLVMFuzzerTestOneInput(bytes, size);
        printf("%zu\n", finished_runs);
    }
    return 0;
}
