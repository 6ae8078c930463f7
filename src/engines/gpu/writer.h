/* Writing a kernel. Its source is a template from kernels/, after macros that say how its indices
 * lead to its tensors' elements, and what its tail does.
 *
 * The source holds only fixed text and small numbers, so no text of the user's. Lengths, strides
 * and attributes are the kernel's arguments, so that one kernel serves many shapes. */
#ifndef OG_GPU_WRITER_H
#define OG_GPU_WRITER_H

#include "engines/gpu/device.h"

#include <string.h>

enum { OG_MOST_NUMBERS = 960, OG_ROUTES = 3 };

#define OG_GPU_FLOATS (OG_DTYPE_BIT(OG_F32) | OG_DTYPES_16BIT_FLOAT)
#define OG_GPU_DTYPES                                                                              \
    (OG_GPU_FLOATS | OG_DTYPES_BOOL | OG_DTYPES_INDEX | OG_DTYPE_BIT(OG_I8) | OG_DTYPE_BIT(OG_U8))

/* Indices and offsets have 32 bits, and leave room for a tile's overhang. */
enum { OG_GPU_MOST_ELEMENTS = INT32_MAX - (1 << 16) };

/* One digit of an index, which moves `step` at a time along an axis of a tensor. */
typedef struct og_leg {
    int axis;
    int64_t length, step;
} og_leg;

/* How an index runs through a tensor. The last leg is the fastest. */
typedef struct og_route {
    int count;
    og_leg legs[OG_MAX_RANK + 1];
} og_route;

/* The indices of an access. With 4 lanes, it takes that many neighbours along one route. */
typedef struct og_course {
    int route_count;
    og_route routes[OG_ROUTES];
    int lanes, lane_route;
} og_course;

/* Where a pointer comes from, if not from an operand. */
enum { OG_FROM_SCRATCH = -1, OG_FROM_FAULT = -2, OG_FROM_TABLE = -3 };

typedef struct og_array {
    int source; /* an operand's number in the group, or one of those */
    og_dtype dtype;
    int64_t offset_bits; /* its offset, and whatever a kernel may add to that, ORed together */
    int64_t strides[OG_MAX_RANK];
} og_array;

/* What a run needs of a compiled group: a library's call, a kernel, or the one and then the other.
 */
typedef struct og_gpu_call {
    og_gpu *gpu;
    struct og_library_call *library;
    void *table; /* on the device */
    void *kernel;
    int64_t blocks;
    int pointer_count;
    int sources[OG_MOST_POINTERS];
    const uint32_t *numbers;
    size_t number_count;
} og_gpu_call;

typedef struct og_writer {
    const og_compiler *compiler;
    og_group *group;
    og_gpu_call *call;
    size_t scratch_bytes;
    const char *name;         /* of the kernel, for reports */
    const char *templates[2]; /* none if no kernel is needed */
    /* Little work is done by the most general kernel, which is likely to be compiled already. */
    bool is_small;
    bool is_too_large; /* for the indices, or for the arguments */
    FILE *text;
    og_dtype pointer_dtypes[OG_MOST_POINTERS];
    uint32_t numbers[OG_MOST_NUMBERS];
} og_writer;

extern const char og_prelude_text[], og_map_text[], og_transpose_text[], og_window_text[],
    og_rows_text[], og_tiles_text[], og_product_text[], og_attention_text[];

/* The plugin has no copy of the ops' rows, so it knows them by name. */
static inline bool og_is_op(const og_node *node, const char *name) {
    return !(node->op->traits & OG_TRAIT_CUSTOM) && strcmp(node->op->name, name) == 0;
}

void og_write(og_writer *w, const char *format, ...) OG_PRINTF(2);

/* These add an argument, and give its slot. A divisor takes two. */
int og_add_number(og_writer *w, int64_t number);
int og_add_real(og_writer *w, double real);
int og_add_divisor(og_writer *w, int64_t divisor);
int og_add_pointer(og_writer *w, int source, og_dtype dtype);

/* A macro that stands for an argument, and one that is part of the source. */
void og_define_number(og_writer *w, const char *name, int64_t number);
void og_define_real(og_writer *w, const char *name, double real);
void og_define_fixed(og_writer *w, const char *name, int value);

/* "f16", and "float". */
const char *og_stored_name(og_dtype dtype);
const char *og_computed_name(og_dtype dtype);

/* The operand of that number, broadcast to `rank` axes. */
og_array og_array_of(const og_writer *w, int operand, int rank);

static inline og_array og_own_array(const og_writer *w, int operand) {
    return og_array_of(w, operand, og_operand_type(&w->group->inputs[operand])->rank);
}

static inline void og_add_leg(og_route *route, int axis, int64_t length, int64_t step) {
    if (length != 1)
        route->legs[route->count++] = (og_leg){axis, length, step};
}

/* Over the axes that have a bit in `axes`: in the order of `strides`, or row-major without those.
 */
og_route og_route_over(const og_type *type, unsigned axes, const int64_t *strides);

int64_t og_route_length(const og_route *route);

/* Whether the route moves evenly through the tensor. The stride is that of its last leg anyway, and
 * 0 if it has none. */
bool og_route_stride(const og_route *route, const int64_t *strides, int64_t *out_stride);

/* Gives the course 4 lanes along that route if it can, and else 1. */
void og_choose_lanes(const og_writer *w, og_course *course, int route);

/* Writes the unsigned offset to which `index` leads. */
void og_write_offset(og_writer *w, const og_route *route, const int64_t *strides,
                     const char *index);

/* Each defines NAME(values, shift, i, j, k), which moves an array of the course's lanes. `shift`
 * is added to the offset. */
void og_define_load(og_writer *w, const char *name, const og_array *array, const og_course *course);
void og_define_store(og_writer *w, const char *name, const og_array *array,
                     const og_course *course);

/* The whole source, from malloc. It closes `text`, which wrote to `*macros`. */
char *og_finish_source(og_writer *w, char **macros);

#endif
