/* Copying, transposing and blending rows. */
#include "engines/cpu/kernels/vector_math.h"

#include <string.h>

enum { FEW = 4 };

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

/* For a few contiguous columns, such as an image's colours. Returns how many rows it has done. */
OG_INLINE int64_t interleave(int64_t rows, int columns, const float *from, int64_t column_stride,
                             float *to) {
    og_vi lanes[FEW];
    og_vf owners[FEW];
    OG_UNROLL
    for (int i = 0; i < columns; i++) {
        OG_UNROLL
        for (int lane = 0; lane < OG_LANES; lane++) {
            lanes[i][lane] = (i * OG_LANES + lane) / columns;
            owners[i][lane] = (float)((i * OG_LANES + lane) % columns);
        }
    }
    int64_t row = 0;
    for (; rows - row >= OG_LANES; row += OG_LANES) {
        OG_UNROLL
        for (int i = 0; i < columns; i++, to += OG_LANES) {
            og_vf mixed = og_vf_permute(og_vf_load(from + row), lanes[i]);
            OG_UNROLL
            for (int k = 1; k < columns; k++)
                mixed = og_vf_select(
                    og_vf_equal(owners[i], og_vf_splat((float)k)),
                    og_vf_permute(og_vf_load(from + k * column_stride + row), lanes[i]), mixed);
            og_vf_store(to, mixed);
        }
    }
    return row;
}

void OG_ISA_NAME(og_copy)(int64_t rows, int64_t columns, const float *from, int64_t row_stride,
                          int64_t column_stride, float *to, int64_t to_stride) {
    if (row_stride == 1 && to_stride == columns && columns > 1 && columns <= FEW) {
        const int64_t done = columns == 2   ? interleave(rows, 2, from, column_stride, to)
                             : columns == 3 ? interleave(rows, 3, from, column_stride, to)
                                            : interleave(rows, 4, from, column_stride, to);
        rows -= done;
        from += done;
        to += done * columns;
    }
    if (column_stride != 1 && row_stride == 1 && og_min(rows, columns) > OG_LANES / 4) {
        transpose(rows, columns, from, column_stride, to, to_stride);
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
