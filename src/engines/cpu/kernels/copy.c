/* Copying, transposing and blending rows. */
#include "engines/cpu/kernels/vector_math.h"

#include <string.h>

/* Zipping the two halves of the rows, as often as there are bits in a lane's number, transposes. */
OG_INLINE void transpose_block(int64_t rows, int64_t columns, const float *from,
                               int64_t from_stride, float *to, int64_t to_stride) {
    og_vf block[OG_LANES], zipped[OG_LANES];
    OG_UNROLL
    for (int i = 0; i < OG_LANES; i++)
        block[i] = i < columns ? og_vf_load_up_to(from + i * from_stride, rows) : og_vf_splat(0);
    OG_UNROLL
    for (int round = 0; round < __builtin_ctz(OG_LANES); round++) {
        OG_UNROLL
        for (int i = 0; i < OG_LANES; i += 2) {
            zipped[i] = og_vf_zip_low(block[i / 2], block[(i + OG_LANES) / 2]);
            zipped[i + 1] = og_vf_zip_high(block[i / 2], block[(i + OG_LANES) / 2]);
        }
        OG_UNROLL
        for (int i = 0; i < OG_LANES; i++)
            block[i] = zipped[i];
    }
    OG_UNROLL
    for (int i = 0; i < OG_LANES; i++)
        if (i < rows)
            og_vf_store_up_to(to + i * to_stride, block[i], columns);
}

static void transpose(int64_t rows, int64_t columns, const float *from, int64_t from_stride,
                      float *to, int64_t to_stride) {
    for (int64_t row = 0; row < rows; row += OG_LANES) {
        for (int64_t column = 0; column < columns; column += OG_LANES) {
            const float *source = from + column * from_stride + row;
            float *target = to + row * to_stride + column;
            if (rows - row >= OG_LANES && columns - column >= OG_LANES)
                transpose_block(OG_LANES, OG_LANES, source, from_stride, target, to_stride);
            else
                transpose_block(rows - row, columns - column, source, from_stride, target,
                                to_stride);
        }
    }
}

/* For a few columns, such as an image's colours: the long loop goes inside. */
static void interleave(int64_t rows, int64_t columns, const float *from, int64_t row_stride,
                       int64_t column_stride, float *to, int64_t to_stride) {
    enum { BLOCK = 256 };
    for (int64_t first = 0; first < rows; first += BLOCK) {
        const int64_t end = og_min(first + BLOCK, rows);
        for (int64_t column = 0; column < columns; column++) {
            const float *source = from + column * column_stride;
            for (int64_t row = first; row < end; row++)
                memcpy((char *)(to + row * to_stride + column),
                       (const char *)(source + row * row_stride), sizeof(float));
        }
    }
}

void OG_ISA_NAME(og_copy)(int64_t rows, int64_t columns, const float *from, int64_t row_stride,
                          int64_t column_stride, float *to, int64_t to_stride) {
    if (column_stride != 1 && row_stride == 1 && og_min(rows, columns) > OG_LANES / 4) {
        transpose(rows, columns, from, column_stride, to, to_stride);
        return;
    }
    if (column_stride != 1 && columns <= OG_LANES / 4 && rows > columns) {
        interleave(rows, columns, from, row_stride, column_stride, to, to_stride);
        return;
    }
    for (int64_t row = 0; row < rows; row++, from += row_stride, to += to_stride) {
        if (column_stride == 1) {
            for (int64_t i = 0; i < columns; i += OG_LANES)
                og_vf_store_up_to(to + i, og_vf_load_up_to(from + i, columns - i), columns - i);
        } else {
            for (int64_t i = 0; i < columns; i++)
                memcpy((char *)(to + i), (const char *)(from + i * column_stride), sizeof(float));
        }
    }
}

void OG_ISA_NAME(og_blend)(int count, const float *const *rows, const float *weights,
                           int64_t columns, float *y) {
    for (int64_t column = 0; column < columns; column += OG_LANES) {
        const int64_t left = columns - column;
        og_vf sum = og_vf_splat(-0.0F); /* the one start that keeps the sign of any zero */
        for (int i = 0; i < count; i++)
            sum = og_vf_fma(og_vf_splat(weights[i]), og_vf_load_up_to(rows[i] + column, left), sum);
        og_vf_store_up_to(y + column, sum, left);
    }
}
