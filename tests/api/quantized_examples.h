/* Rows of op_examples.h. */
#ifndef OG_TESTS_API_QUANTIZED_EXAMPLES_H
#define OG_TESTS_API_QUANTIZED_EXAMPLES_H

// clang-format off
#define QUANTIZED_EXAMPLES \
    {"Identity", "f[2]"}
// clang-format on

#endif
