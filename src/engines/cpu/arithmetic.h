/* The types in which a product is computed, and bringing its operands into them. */
#ifndef OG_ENGINES_CPU_ARITHMETIC_H
#define OG_ENGINES_CPU_ARITHMETIC_H

#include "engines/cpu/panels.h"

typedef struct og_arithmetic {
    const og_kernels *kernels;
    og_form form;
    og_dtype given, taken; /* A's type as it comes, and as the kernel takes it */
    og_dtype b_dtype;
    bool has_byte_dots;
    /* Of bytes. */
    const og_operand *a_zero, *b_zero; /* NULL if absent */
    bool gives_integers;
    /* Of codes: packed as B's columns are, with a row for each group. `zeros` may be NULL. */
    const float *scales, *zeros;
    int64_t group;
    float zero;
} og_arithmetic;

bool og_uses_bfloat_dots(const og_compiler *compiler);
bool og_uses_byte_dots(const og_compiler *compiler);

static inline og_arithmetic og_float_arithmetic(const og_kernels *kernels) {
    return (og_arithmetic){kernels, OG_FORM_FLOATS, OG_F32, OG_F32, OG_F32};
}

static inline og_arithmetic og_bfloat_arithmetic(const og_kernels *kernels) {
    return (og_arithmetic){kernels, OG_FORM_BFLOAT_DOTS, OG_F32, OG_BF16, OG_F32};
}

/* For the first node of a group, whose first inputs are A and B. Unless it `may_round`, float32
 * stays that whatever the session's precision. */
og_arithmetic og_choose_arithmetic(const og_compiler *compiler, const og_group *group,
                                   bool may_round);

static inline bool og_is_in_strips(og_form form) {
    return form > OG_FORM_BFLOAT_DOTS;
}

/* Such as "int8-gemm". */
const char *og_kernel_name(const og_arithmetic *arithmetic, bool convolves);

/* The kernel for tiles. */
static inline og_gemm_kernel *og_tile_kernel(const og_arithmetic *arithmetic) {
    const og_kernels *kernels = arithmetic->kernels;
    return arithmetic->form == OG_FORM_BFLOAT_DOTS ? kernels->narrow->bfloat_gemm : kernels->gemm;
}

/* A run of so many elements of the sum is padded to whole words of B. These give its length then,
 * and the words that it takes in A. */
static inline int64_t og_padded_run(const og_arithmetic *arithmetic, int64_t count) {
    return og_round_up(count, og_per_word(arithmetic->form));
}

int64_t og_words_of_run(const og_arithmetic *arithmetic, int64_t count);

/* Whether the kernel cannot read such a run of A where it lies. */
bool og_must_convert(const og_arithmetic *arithmetic, int64_t count);

/* The byte that pads A: its zero point. */
uint8_t og_padding_byte(const og_arithmetic *arithmetic, const og_call_args *args);

og_byte_input og_byte_input_of(const og_arithmetic *arithmetic, uint8_t zero_point);

void og_convert_run(const og_arithmetic *arithmetic, int64_t count, const void *from,
                    uint8_t padding, float *words);

/* The usual panels, for a sum of so many runs. */
og_panels og_panels_of_runs(const og_arithmetic *arithmetic, int64_t runs, int64_t count,
                            int64_t columns);

/* Part of B. The offset and the strides count its elements. */
typedef struct og_matrix {
    const void *data;
    int64_t offset, row_stride, column_stride;
} og_matrix;

/* Fills a panel's part for the run of that number. */
void og_pack_run(const og_arithmetic *arithmetic, og_panel panel, int64_t run, int64_t count,
                 og_matrix source, float *packed);

#endif
