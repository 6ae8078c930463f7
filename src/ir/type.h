/* Tensor types. A dimension is a length, unknown, or a symbol; a rank may be unknown.
 *
 * There is no solver. Inference passes symbols through and otherwise gives unknown, and compiling
 * fixes the input shapes. A symbol only labels a dimension: two with the same symbol may still
 * differ at run time, so nothing is checked, rewritten or sized by it. */
#ifndef OG_IR_TYPE_H
#define OG_IR_TYPE_H

#include "base/error.h"
#include "base/key.h"
#include "base/number.h"
#include "base/strides.h"

/* A length is >= 0. Symbol i of a graph is OG_DIM_FIRST_SYMBOL - i. */
typedef int64_t og_dim;
enum { OG_DIM_UNKNOWN = -1, OG_DIM_FIRST_SYMBOL = -2, OG_RANK_UNKNOWN = -1 };

/* No tensor has more elements, so that sizes and offsets can't overflow once a type is checked. */
#define OG_MAX_ELEMENTS ((int64_t)1 << 48)

typedef struct og_type {
    og_dtype dtype;
    int rank;
    og_dim dims[OG_MAX_RANK];
} og_type;

static inline bool og_dim_is_known(og_dim dim) {
    return dim >= 0;
}

/* Whether the two are known to be of different lengths. */
static inline bool og_dims_conflict(og_dim a, og_dim b) {
    return a >= 0 && b >= 0 && a != b;
}

/* The better known of two dimensions that must be equal. */
static inline og_dim og_dim_merge(og_dim a, og_dim b) {
    return og_dim_is_known(b) || a == OG_DIM_UNKNOWN ? b : a;
}

/* These saturate at INT64_MAX, which og_type_check then refuses. */
og_dim og_dim_add(og_dim a, og_dim b);
og_dim og_dim_mul(og_dim a, og_dim b);
og_dim og_dim_product(const og_dim *dims, int count);

/* A type whose dimensions are all unknown. `rank` may be OG_RANK_UNKNOWN. */
og_type og_type_unknown(og_dtype dtype, int rank);

/* Whether the rank and every length are known. */
bool og_type_is_static(const og_type *type);

/* For static types only. */
static inline int64_t og_type_count(const og_type *type) {
    return og_product(type->dims, type->rank);
}

static inline size_t og_type_bytes(const og_type *type) {
    return og_dtype_bytes(type->dtype, og_type_count(type));
}

/* Copies between two tensors of a static type that don't overlap, at any alignment. */
void og_copy_tensor(const og_type *type, void *to, const int64_t *to_strides, const void *from,
                    const int64_t *from_strides);

/* Whether the two are known to differ in their rank or in a length. */
bool og_shapes_conflict(const og_type *a, const og_type *b);

bool og_same_shape(const og_type *a, const og_type *b);
bool og_same_type(const og_type *a, const og_type *b);
og_key og_key_add_type(og_key key, const og_type *type);

/* Refuses a type whose nonzero lengths multiply to over OG_MAX_ELEMENTS. */
OG_NODISCARD og_status og_type_check(const og_type *type, og_error *err);

/* Broadcasts the shape of `type` with that of `other`, NumPy style, in place. */
OG_NODISCARD og_status og_broadcast(og_type *type, const og_type *other, og_error *err);

/* Whether `from` broadcasts to `to` without widening it, as far as they are known. */
bool og_broadcasts_to(const og_type *from, const og_type *to);

/* Turns an axis in [-rank, rank) into one in [0, rank). */
OG_NODISCARD og_status og_resolve_axis(int64_t axis, int rank, int *out_axis, og_error *err);

/* A shape for messages, such as "[1,3,?,?]". Use it in place: og_shape_text(type).text. */
typedef struct og_text {
    char text[320];
} og_text;
og_text og_shape_text(const og_type *type);

#endif
