/* The kernels for types narrower than float32. They count in words of four bytes, which pointers to
 * floats stand for: a word of a panel holds consecutive elements of one column. */
#ifndef OG_ENGINES_CPU_NARROW_KERNELS_H
#define OG_ENGINES_CPU_NARROW_KERNELS_H

#include "engines/cpu/kernels.h"
#include "ops/window.h"

/* What a product multiplies. */
typedef enum og_form {
    OG_FORM_FLOATS,
    OG_FORM_BFLOAT_DOTS, /* bfloat16 by bfloat16, in ordinary tiles */
    /* The rest are computed in strips. These four widen B to floats. */
    OG_FORM_BFLOATS,
    OG_FORM_HALVES,     /* float16; each pair of rows lies one row after the other */
    OG_FORM_BYTE_CODES, /* signed; a weight is (code - zero point) * scale */
    OG_FORM_NIBBLE_CODES,
    OG_FORM_NIBBLE_DOTS, /* the same unsigned codes, by rows from quantize_row */
    OG_FORM_BYTES        /* in int32; B is signed, and has a row of its columns' sums before it */
} og_form;

/* How many of B's elements a word holds. */
static inline int og_per_word(og_form form) {
    static const int counts[] = {1, 2, 2, 2, 4, 8, 8, 4};
    return counts[form];
}

/* A strip's sums are a matrix with rows of OG_STRIP_WIDTH words, and a tile's rows to spare. */
enum { OG_STRIP_ROWS = 5 * OG_TILE_ROWS, OG_STRIP_WIDTH = 64 };
enum { OG_STRIP_WORDS = (OG_STRIP_ROWS + OG_TILE_ROWS) * OG_STRIP_WIDTH };

/* An input of bytes, as the dot products want it. */
typedef struct og_byte_input {
    bool has_dots;
    uint8_t flip; /* the bits that are inverted first */
    int zero;     /* the zero point after that */
} og_byte_input;

/* A few tiles of C = A x B, with one panel. */
typedef struct og_strip {
    og_form form;
    int rows, columns;
    const float *const *a;
    const og_depth_block *blocks; /* each of whole words of B */
    int64_t block_count;
    const float *b;
    uintptr_t prefetch; /* each tile fetches on from where the last one stopped */
    int64_t prefetch_step;

    /* Of codes: a row for each `group` elements of the sum. `zeros` may be NULL. */
    const float *scales, *zeros;
    int64_t group;
    float zero; /* is added to those */

    /* Of bytes. B's zero points may be NULL. */
    og_byte_input input;
    const int32_t *column_zeros;
} og_strip;

/* x becomes (x + before) * scale * factor + after * after_factor + offset + addend * addend_factor,
 * which is clamped, and then perhaps rounded and shifted. Operands go by their slots, of which 0 is
 * none. Only the addend differs from row to row, and may be of bytes. */
typedef struct og_scaling {
    int before, scale, after, addend;
    float factor, after_factor, offset, addend_factor;
    float low, high, shift;
    bool rounds;
} og_scaling;

enum { OG_MAX_SCALINGS = 3 };

/* A depthwise kernel of bytes is cut into square parts of this side, and padded with zeros. */
enum { OG_FILTER_PART = 3 };

/* Consecutive pixels of a depthwise convolution of bytes, and up to a strip's channels. */
typedef struct og_byte_filter {
    og_byte_input input;
    og_window_axis height, width;
    int64_t row, column; /* of the first pixel */
    int pixels, channels;
    const uint8_t *x; /* the image */
    int64_t line_stride, pixel_stride;
    /* For each column of each part, a word for each channel, with the first row in its lowest byte.
     */
    const float *weights;
    int64_t weight_stride;
} og_byte_filter;

/* Rows of float32, bfloat16 or bytes that become words of bfloat16 or bytes. */
typedef struct og_interleaving {
    og_dtype dtype;
    int64_t rows, columns;
    const void *from; /* at any alignment */
    int64_t stride;   /* in elements */
    uint8_t flip,
        fill;      /* of bytes: the bits to invert, and what stands for the rows past the last */
    int64_t width; /* of the result, in whole vectors; columns past the last are left open */
} og_interleaving;

typedef void og_strip_kernel(const og_strip *strip, float *sums);
typedef void og_byte_filter_kernel(const og_byte_filter *filter, float *sums);
typedef void og_interleave_kernel(const og_interleaving *source, float *words);

/* Takes a strip's sums through one scaling or more, to the first operand: floats, or bytes. */
typedef void og_scale_strip_kernel(const og_scaling *scalings, int count, bool are_integers,
                                   float *sums, const og_tile_operand *operands, int rows,
                                   int columns);

/* Writes the row of sums before a panel of bytes. */
typedef void og_sum_columns_kernel(int64_t height, int width, float *b);

/* Rounds floats to bfloat16, with a zero after an odd count. */
typedef void og_round_row_kernel(int64_t count, const float *from, float *words);

/* Each group, a multiple of 16 long, becomes signed bytes in the order that nibbles need them,
 * followed by their scale and their sum. */
enum { OG_GROUP_TRAILER = 2 };
typedef void og_quantize_row_kernel(int64_t count, int64_t group, const float *from, float *words);

typedef void og_byte_box_kernel(const og_box *box, bool is_signed, int64_t columns,
                                const uint8_t *x, uint8_t *largest);

typedef struct og_narrow_kernels {
    int dot_low; /* the least of A's bytes */
    og_strip_kernel *widening_strip, *byte_strip;
    og_strip_kernel *nibble_strip; /* needs og_cpu_has_byte_dots */
    og_byte_filter_kernel *byte_filter;
    og_scale_strip_kernel *scale_strip;
    og_interleave_kernel *interleave;
    og_sum_columns_kernel *sum_columns;
    og_quantize_row_kernel *quantize_row;
    og_byte_box_kernel *byte_box;
    og_convert_kernel *convert;
    /* These need og_cpu_has_bfloat_dots. */
    og_gemm_kernel *bfloat_gemm;
    og_round_row_kernel *round_row;
} og_narrow_kernels;

#endif
