/* The fast Fourier transform, in matrix products, so that it runs on each engine's best kernels.
 * Its tables are constants that plans share. */
#include "ops/signal/signal.h"

#include <math.h>

/* A transform whose table has up to LARGEST_TABLE entries is one product. */
enum { LARGEST_TABLE = 1 << 17, LARGEST_RADIX = 64 };

/* In bfloat16, the error of a strong frequency would drown the faint ones. */
static og_value *real_product(og_builder *b, const og_op_def *op, og_value *x, og_value *y) {
    og_value *z = og_build_binary(b, op, x, y);
    if (z != NULL && z->producer != NULL)
        z->producer->keeps_precision = true;
    return z;
}

/* `op` is Mul or MatMul. */
static og_complex product(og_builder *b, const og_op_def *op, og_complex x, og_complex y) {
    og_complex z = {real_product(b, op, x.real, y.real)};
    if (x.imaginary != NULL)
        z.imaginary = real_product(b, op, x.imaginary, y.real);
    if (y.imaginary == NULL)
        return z;
    og_value *cross = real_product(b, op, x.real, y.imaginary);
    if (x.imaginary == NULL)
        return (og_complex){z.real, cross};
    z.real = og_build_binary(b, &og_op_sub, z.real, real_product(b, op, x.imaginary, y.imaginary));
    z.imaginary = og_build_binary(b, &og_op_add, z.imaginary, cross);
    return z;
}

static og_complex shaped(og_builder *b, og_complex x, const og_type *shape) {
    return (og_complex){og_build_shaped(b, x.real, shape), og_build_shaped(b, x.imaginary, shape)};
}

static og_value *fitted(og_builder *b, og_value *x, int64_t length) {
    if (x == NULL || og_dim_at(x->type, -1) == length)
        return x;
    og_type rest = *x->type;
    const int last = rest.rank - 1;
    rest.dims[last] = length - rest.dims[last];
    if (rest.dims[last] < 0)
        return og_build_slice(b, x, last, 0, length);
    return og_build_concat(b, OG_IN(x, og_build_filled(b, rest.dtype, &rest, 0)), last);
}

og_complex og_build_fitted(og_builder *b, og_complex x, int64_t length) {
    return (og_complex){fitted(b, x.real, length), fitted(b, x.imaginary, length)};
}

/* exp(2 pi i * steps / period), for integer steps. A negative period turns the other way. */
static og_complex phasors(og_builder *b, og_dtype dtype, og_value *steps, int64_t period) {
    steps = og_build_with_scalar(b, &og_op_mod, steps, (double)period);
    og_value *angles =
        og_build_scaled(b, og_build_cast(b, steps, OG_F64), 2 * M_PI / (double)period);
    return (og_complex){og_build_cast(b, og_build_unary(b, &og_op_cos, angles), dtype),
                        og_build_cast(b, og_build_unary(b, &og_op_sin, angles), dtype)};
}

/* The matrix whose steps are its row times its column. */
static og_complex table(og_builder *b, og_dtype dtype, int64_t rows, int64_t columns,
                        int64_t period) {
    og_value *down = og_build_positions(b, rows, 1);
    return phasors(b, dtype,
                   og_build_binary(b, &og_op_mul, down, og_build_positions(b, columns, 0)), period);
}

/* Cooley and Tukey: folded into a matrix of `radix` rows, a signal is transformed down its columns,
 * twisted, and transformed along its rows. The terms then run down the columns. */
static og_complex in_two_steps(og_builder *b, og_complex x, int64_t radix, bool is_inverse) {
    const og_type type = *x.real->type;
    const int64_t count = type.dims[0], width = type.dims[1] / radix, sign = is_inverse ? 1 : -1;
    const og_type folded = *OG_SHAPE(count, radix, width);
    x = shaped(b, x, &folded);
    x = product(b, &og_op_matmul, table(b, type.dtype, radix, radix, sign * radix), x);
    x = product(b, &og_op_mul, x, table(b, type.dtype, radix, width, sign * type.dims[1]));
    x = og_build_fourier(b, shaped(b, x, OG_SHAPE(count * radix, width)), width, is_inverse);
    x = shaped(b, x, &folded);
    return shaped(b,
                  (og_complex){og_build_swapped_last_axes(b, x.real),
                               og_build_swapped_last_axes(b, x.imaginary)},
                  &type);
}

static og_complex chirp(og_builder *b, og_dtype dtype, og_value *times, int64_t period) {
    return phasors(b, dtype, og_build_binary(b, &og_op_mul, times, times), period);
}

/* Bluestein: between two multiplications by a chirp, a transform of any length is a convolution,
 * which transforms of a power of two can do. */
static og_complex as_convolution(og_builder *b, og_complex x, bool is_inverse) {
    const og_dtype dtype = x.real->type->dtype;
    const int64_t length = x.real->type->dims[1], period = (is_inverse ? 2 : -2) * length;
    int64_t padded = 1;
    while (padded < 2 * length)
        padded *= 2;
    og_value *times = og_build_shaped(b, og_build_positions(b, padded, 0), OG_SHAPE(1, padded));
    og_value *backwards =
        og_build_unary(b, &og_op_neg, og_build_with_scalar(b, &og_op_sub, times, (double)padded));
    og_complex filter = chirp(b, dtype, og_build_binary(b, &og_op_min, times, backwards), -period);
    filter = og_build_fourier(b, filter, padded, false);
    filter =
        product(b, &og_op_mul, filter, (og_complex){og_build_scalar(b, dtype, 1 / (double)padded)});
    const og_complex twist = chirp(b, dtype, og_build_positions(b, length, 0), period);
    x = og_build_fitted(b, product(b, &og_op_mul, x, twist), padded);
    x = product(b, &og_op_mul, og_build_fourier(b, x, padded, false), filter);
    return product(b, &og_op_mul, og_build_fourier(b, x, length, true), twist);
}

/* The largest factor that is neither over the square root nor over LARGEST_RADIX. */
static int64_t radix_of(int64_t length) {
    int64_t radix = LARGEST_RADIX;
    while (radix * radix > length || length % radix != 0)
        radix--;
    return radix;
}

og_complex og_build_fourier(og_builder *b, og_complex x, int64_t bins, bool is_inverse) {
    if (b->status != OG_OK || x.real == NULL)
        return (og_complex){0};
    const og_type *type = x.real->type;
    const int64_t length = type->dims[1];
    if (og_dim_mul(length, x.imaginary != NULL ? 2 * bins : bins) <= LARGEST_TABLE)
        return product(b, &og_op_matmul, x,
                       table(b, type->dtype, length, bins, is_inverse ? length : -length));
    const int64_t radix = radix_of(length);
    x = radix > 1 ? in_two_steps(b, x, radix, is_inverse) : as_convolution(b, x, is_inverse);
    return og_build_fitted(b, x, bins);
}
