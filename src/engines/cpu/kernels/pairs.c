/* The kernels of paired inner products. engines/cpu/pairs.h has the method. */
#include "engines/cpu/kernels/tile.h"

#include <string.h>

enum { VECTORS = OG_TILE_VECTORS > 2 ? OG_PAIRED_VECTORS : 2 };

/* Mean squares beyond these are left to the plain product, so that no factor overflows. */
#define FAINTEST 0x1p-80F
#define STRONGEST 0x1p80F

/* The power of two that is nearest to the root of each lane, which must be a normal number. */
OG_INLINE og_vf rough_root(og_vf x) {
    return (og_vf)((((og_vi)x >> 24) + 64) << 23);
}

/* Of a power of two. */
OG_INLINE og_vf inverse(og_vf x) {
    return (og_vf)((254 << 23) - (og_vi)x);
}

/* Lane 2i has the product of lanes 2i and 2i + 1, and the others have 0. */
OG_INLINE og_vf add_pair_products(og_vf x, og_vf sum) {
    typedef uint64_t pairs __attribute__((vector_size(sizeof(og_vf))));
    return og_vf_fma(x, (og_vf)((pairs)x >> 32), sum);
}

static float sum_of_squares(int64_t count, const float *x) {
    og_vf even = og_vf_splat(0), odd = even;
    int64_t i = 0;
    for (; count - i >= 2 * OG_LANES; i += 2 * OG_LANES) {
        const og_vf first = og_vf_load(x + i), second = og_vf_load(x + i + OG_LANES);
        even = og_vf_fma(first, first, even);
        odd = og_vf_fma(second, second, odd);
    }
    for (; i < count; i += OG_LANES) {
        const og_vf rest = og_vf_load_up_to(x + i, count - i);
        even = og_vf_fma(rest, rest, even);
    }
    return og_vf_sum(even + odd);
}

static bool is_all_zero(int64_t count, const float *x) {
    for (int64_t i = 0; i < count; i += OG_LANES)
        if (og_any(og_vf_less(og_vf_splat(0), og_vf_abs(og_vf_load_up_to(x + i, count - i)))))
            return false;
    return true;
}

og_balanced_row OG_ISA_NAME(og_balance_row)(int64_t count, const float *from, float least,
                                            float *to) {
    static const float signs[] = {1, 0, -1, 0, 1, 0, -1, 0, 1, 0, -1, 0, 1, 0, -1, 0};
    const float mean = sum_of_squares(count, from) * (1 / (float)count);
    if (!(mean >= FAINTEST && mean <= STRONGEST)) {
        const bool is_zero = mean == 0 && is_all_zero(count, from);
        memset(to, 0, (size_t)og_round_up(count, OG_LANES) * sizeof *to);
        return (og_balanced_row){.least = is_zero ? 0 : INFINITY};
    }
    const og_vf factor = rough_root(og_vf_splat(mean)), scale = inverse(factor);
    og_vf even = og_vf_splat(0), odd = even;
    int64_t i = 0;
    for (; count - i >= 2 * OG_LANES; i += 2 * OG_LANES) {
        const og_vf first = og_vf_load(from + i) * scale;
        const og_vf second = og_vf_load(from + i + OG_LANES) * scale;
        og_vf_store(to + i, first);
        og_vf_store(to + i + OG_LANES, second);
        even = add_pair_products(first, even);
        odd = add_pair_products(second, odd);
    }
    for (; i < count; i += OG_LANES) {
        const og_vf rest = og_vf_load_up_to(from + i, count - i) * scale;
        og_vf_store(to + i, rest);
        even = add_pair_products(rest, even);
    }
    return (og_balanced_row){factor[0], og_vf_sum((even + odd) * og_vf_load(signs)), least};
}

/* Sets the factors of one vector of columns. False if one of them does not suit the method: its
 * mean magnitude must not be far below the root of its mean square. */
static bool find_factors(int64_t depth, int width, const float *b, float *factors) {
    const float narrowest = 0.3F;
    og_vf sizes = og_vf_splat(0), squares = sizes;
    for (int64_t k = 0; k < depth; k++) {
        const og_vf x = og_vf_load(b + k * width);
        sizes += og_vf_abs(x);
        squares = og_vf_fma(x, x, squares);
    }
    sizes /= (float)depth;
    squares /= (float)depth;
    for (int i = 0; i < OG_LANES; i++)
        if (sizes[i] != 0 && !(squares[i] >= FAINTEST && squares[i] <= STRONGEST &&
                               sizes[i] * sizes[i] >= narrowest * narrowest * squares[i]))
            return false;
    og_vf_store(factors,
                og_vf_select(og_vf_equal(sizes, og_vf_splat(0)), sizes, rough_root(squares)));
    return true;
}

static void scale_columns(int64_t depth, int width, float *b, const float *factors, float *terms) {
    const og_vf scale = inverse(og_vf_load(factors));
    og_vf sum = og_vf_splat(0), lost = sum; /* by rounding, as in Kahan's summation */
    for (int64_t k = 0; k < depth; k += OG_PAIRED_STEP) {
        og_vf x[OG_PAIRED_STEP];
        OG_UNROLL
        for (int i = 0; i < OG_PAIRED_STEP; i++) {
            x[i] = og_vf_load(b + (k + i) * width) * scale;
            og_vf_store(b + (k + i) * width, x[i]);
        }
        const og_vf term = og_vf_fma(x[0], x[1], -x[2] * x[3]) + lost, next = sum + term;
        lost = term - (next - sum);
        sum = next;
    }
    og_vf_store(terms, sum);
}

/* Paired and plain columns round differently, which would break the ties of weights that were
 * filled with one value. */
static bool starts_with_twins(int64_t depth, int width, const float *b) {
    for (int64_t k = 0; k < depth; k++)
        if (b[k * width] != b[k * width + 1])
            return false;
    return true;
}

void OG_ISA_NAME(og_balance_panel)(int64_t depth, int width, float *b) {
    const int64_t padded = og_round_up(depth, OG_PAIRED_STEP);
    float *factors = b - OG_PAIRED_HEAD * width, *terms = factors + width;
    for (int column = 0; column < width; column += OG_LANES) {
        if (starts_with_twins(depth, width, b) ||
            !find_factors(depth, width, b + column, factors + column)) {
            *factors = NAN;
            return;
        }
    }
    for (int column = 0; column < width; column += OG_LANES)
        scale_columns(padded, width, b + column, factors + column, terms + column);
}

/* The last vector is a plain product, which keeps the multipliers as busy as the adders. */
OG_INLINE void add_pair(int rows, int vectors, bool is_odd, const og_gemm_tile *tile, int64_t k,
                        const float *b, sums c) {
    const int plain = vectors - 1;
    og_vf b0[VECTORS], b1[VECTORS];
    OG_UNROLL
    for (int v = 0; v < vectors; v++) {
        b0[v] = og_vf_held(og_vf_load(b + v * OG_LANES));
        b1[v] = og_vf_held(og_vf_load(b + (vectors + v) * OG_LANES));
    }
    OG_UNROLL
    for (int r = 0; r < rows; r++) {
        const og_vf a0 = og_vf_splat(tile->a[r][k]), a1 = og_vf_splat(tile->a[r][k + 1]);
        c[r][plain] = og_vf_accumulate(c[r][plain], a0, b0[plain]);
        OG_UNROLL
        for (int v = 0; v < plain; v++)
            c[r][v] = is_odd ? og_vf_accumulate(c[r][v], b1[v] - a0, a1 - b0[v])
                             : og_vf_accumulate(c[r][v], b1[v] + a0, a1 + b0[v]);
        c[r][plain] = og_vf_accumulate(c[r][plain], a1, b1[plain]);
    }
}

OG_INLINE void start_with_terms(int rows, int vectors, const og_balanced_row *own,
                                const float *head, sums c) {
    OG_UNROLL
    for (int v = 0; v < vectors - 1; v++) {
        const og_vf negated = -og_vf_load(head + (vectors + v) * OG_LANES);
        OG_UNROLL
        for (int r = 0; r < rows; r++)
            c[r][v] = negated - own[r].term;
    }
}

OG_INLINE bool is_trusted(int vectors, const og_vf *sum, float least) {
    OG_UNROLL
    for (int v = 0; v < vectors; v++)
        if (__builtin_expect(og_any(og_vf_less_equal(og_vf_splat(least), og_vf_abs(sum[v]))), 1))
            return true;
    return false;
}

OG_INLINE unsigned unbalance(int rows, int vectors, const og_balanced_row *own, const float *head,
                             sums c) {
    unsigned doubtful = 0;
    OG_UNROLL
    for (int r = 0; r < rows; r++) {
        if (!is_trusted(vectors, c[r], own[r].least))
            doubtful |= 1U << r;
        OG_UNROLL
        for (int v = 0; v < vectors; v++)
            c[r][v] *= og_vf_load(head + v * OG_LANES) * own[r].factor;
    }
    return doubtful;
}

/* Each addition rounds by the size of the sum so far, also where A has zeros. So paired sums start
 * afresh after a stretch of terms, which keeps a deep one about as exact as a plain one. Meanwhile
 * the earlier sums wait in memory, since registers are short. */
enum { STRETCH = 256 };
typedef volatile og_vf sums_aside[OG_TILE_ROWS][VECTORS - 1];

OG_INLINE void set_aside(int rows, int vectors, sums c, sums_aside earlier) {
    OG_UNROLL
    for (int r = 0; r < rows; r++) {
        OG_UNROLL
        for (int v = 0; v < vectors - 1; v++) {
            earlier[r][v] = c[r][v];
            c[r][v] = og_vf_splat(0);
        }
    }
}

OG_INLINE void take_back(int rows, int vectors, sums_aside earlier, sums c) {
    OG_UNROLL
    for (int r = 0; r < rows; r++) {
        OG_UNROLL
        for (int v = 0; v < vectors - 1; v++)
            c[r][v] += earlier[r][v];
    }
}

OG_INLINE unsigned compute_tile(int rows, int vectors, const og_gemm_tile *tile,
                                const og_balanced_row *own, const float *head) {
    sums c;
    start_tile(rows, vectors, tile, c);
    if (!tile->accumulates)
        start_with_terms(rows, vectors, own, head, c);
    const float *b = tile->b;
    uintptr_t prefetch = tile->prefetch;
    const int64_t step = 2 * tile->prefetch_step, end = tile->blocks->offset + tile->blocks->depth;
    for (int64_t k = tile->blocks->offset; k < end;) {
        sums_aside earlier;
        set_aside(rows, vectors, c, earlier);
        const int64_t stop = og_min(k + STRETCH, end);
        do {
            OG_UNROLL
            for (int pair = 0; pair < 2; pair++, b += 2 * vectors * OG_LANES) {
                fetch_ahead(&prefetch, step);
                add_pair(rows, vectors, pair, tile, k + 2 * pair, b, c);
            }
        } while ((k += OG_PAIRED_STEP) < stop);
        take_back(rows, vectors, earlier, c);
    }
    const unsigned doubtful = tile->finish != NULL ? unbalance(rows, vectors, own, head, c) : 0;
    finish_tile(rows, vectors, tile, c);
    return doubtful;
}

/* A copy of the body for each size of tile. */
#define DEFINE_KERNEL(name, rows)                                                                  \
    static unsigned name(const og_gemm_tile *tile, const og_balanced_row *own,                     \
                         const float *head) {                                                      \
        return VECTORS > 2 && tile->columns > 2 * OG_LANES                                         \
                   ? compute_tile(rows, 3, tile, own, head)                                        \
                   : compute_tile(rows, 2, tile, own, head);                                       \
    }
DEFINE_KERNEL(one_row, 1)
DEFINE_KERNEL(two_rows, 2)
DEFINE_KERNEL(three_rows, 3)
DEFINE_KERNEL(four_rows, 4)
DEFINE_KERNEL(five_rows, 5)
DEFINE_KERNEL(six_rows, 6)

unsigned OG_ISA_NAME(og_paired_gemm)(const og_gemm_tile *tile, const og_balanced_row *rows,
                                     const float *head) {
    static og_paired_kernel *const by_rows[OG_TILE_ROWS] = {one_row,   two_rows,  three_rows,
                                                            four_rows, five_rows, six_rows};
    return by_rows[tile->rows - 1](tile, rows, head);
}

OG_INLINE void redo_row(int vectors, const og_gemm_tile *tile) {
    sums c;
    start_tile(1, vectors, tile, c);
    const float *b = tile->b, *factors = b - OG_PAIRED_HEAD * vectors * OG_LANES;
    for (const og_depth_block *block = tile->blocks; block < tile->blocks + tile->block_count;
         block++) {
        for (int64_t k = 0; k < block->depth; k++, b += vectors * OG_LANES) {
            const og_vf a = og_vf_splat(tile->a[0][block->offset + k]);
            OG_UNROLL
            for (int v = 0; v < vectors; v++)
                c[0][v] = og_vf_fma(
                    a, og_vf_load(b + v * OG_LANES) * og_vf_load(factors + v * OG_LANES), c[0][v]);
        }
    }
    finish_tile(1, vectors, tile, c);
}

void OG_ISA_NAME(og_redo_row)(const og_gemm_tile *tile) {
    if (VECTORS > 2 && tile->columns > 2 * OG_LANES)
        redo_row(3, tile);
    else
        redo_row(2, tile);
}
