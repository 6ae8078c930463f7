#include "engines/gpu/writer.h"

#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

/* A small kernel's offsets have a multiple of so many terms, until its arguments near the 1024
 * bytes that every OpenCL device takes. */
enum { USUAL_TERMS = 3, MOST_PADDED_NUMBERS = 150 };

void og_write(og_writer *w, const char *format, ...) {
    va_list args;
    va_start(args, format);
    vfprintf(w->text, format, args);
    va_end(args);
}

int og_add_number(og_writer *w, int64_t number) {
    if (w->call->number_count == OG_MOST_NUMBERS) {
        w->is_too_large = true;
        return 0;
    }
    w->numbers[w->call->number_count] = (uint32_t)number;
    return (int)w->call->number_count++;
}

int og_add_real(og_writer *w, double real) {
    const float narrow = (float)real;
    uint32_t bits;
    memcpy(&bits, &narrow, sizeof bits);
    return og_add_number(w, bits);
}

/* Granlund and Montgomery's method, with the multiplier's 33rd bit left implicit. */
int og_add_divisor(og_writer *w, int64_t divisor) {
    const uint64_t d = (uint64_t)og_clamp(divisor, 1, INT32_MAX);
    int shift = 0;
    while ((uint64_t)1 << shift < d)
        shift++;
    const int slot = og_add_number(w, (int64_t)(((((uint64_t)1 << shift) - d) << 32) / d + 1));
    og_add_number(w, shift);
    return slot;
}

static int64_t span_of(const og_operand *operand) {
    const og_type *type = og_operand_type(operand);
    int64_t span = 1;
    for (int axis = 0; axis < type->rank; axis++)
        span += (type->dims[axis] - 1) * llabs(operand->strides[axis]);
    return og_max(span, og_type_count(type));
}

int og_add_pointer(og_writer *w, int source, og_dtype dtype) {
    og_gpu_call *call = w->call;
    for (int i = 0; i < call->pointer_count; i++)
        if (call->sources[i] == source)
            return i;
    if (source >= 0) {
        w->group->inputs[source].access = OG_ACCESS_ALIGNED;
        w->is_too_large |= span_of(&w->group->inputs[source]) > OG_GPU_MOST_ELEMENTS;
    }
    if (call->pointer_count == OG_MOST_POINTERS) {
        w->is_too_large = true;
        return 0;
    }
    call->sources[call->pointer_count] = source;
    w->pointer_dtypes[call->pointer_count] = dtype;
    return call->pointer_count++;
}

void og_define_number(og_writer *w, const char *name, int64_t number) {
    og_write(w, "#define %s N(%d)\n", name, og_add_number(w, number));
}

void og_define_real(og_writer *w, const char *name, double real) {
    og_write(w, "#define %s REAL(%d)\n", name, og_add_real(w, real));
}

void og_define_fixed(og_writer *w, const char *name, int value) {
    og_write(w, "#define %s %d\n", name, value);
}

const char *og_stored_name(og_dtype dtype) {
    static const char *const names[] = {
        [OG_F32] = "f32", [OG_F16] = "f16", [OG_BF16] = "bf16", [OG_BOOL] = "bool", [OG_U8] = "u8",
        [OG_I8] = "i8",   [OG_U16] = "u16", [OG_I32] = "i32",   [OG_I64] = "i64"};
    return names[dtype];
}

const char *og_computed_name(og_dtype dtype) {
    return og_dtype_is_float(dtype) ? "float" : dtype == OG_I64 ? "long" : "int";
}

og_array og_array_of(const og_writer *w, int operand, int rank) {
    const og_operand *from = &w->group->inputs[operand];
    const og_type *type = og_operand_type(from);
    og_array array = {operand, type->dtype, from->offset};
    og_broadcast_strides(type->rank, type->dims, from->strides, rank, array.strides);
    return array;
}

og_route og_route_over(const og_type *type, unsigned axes, const int64_t *strides) {
    int order[OG_MAX_RANK];
    if (strides != NULL)
        og_stride_order(type->rank, type->dims, strides, order);
    og_route route = {0};
    for (int i = 0; i < type->rank; i++) {
        const int axis = strides != NULL ? order[i] : i;
        if (axes >> axis & 1)
            og_add_leg(&route, axis, type->dims[axis], 1);
    }
    return route;
}

int64_t og_route_length(const og_route *route) {
    int64_t length = 1;
    for (int i = 0; i < route->count; i++)
        length *= route->legs[i].length;
    return length;
}

/* A route through one tensor, with the legs that it walks as one merged. The first is the fastest.
 */
typedef struct path {
    int count;
    int64_t lengths[OG_MAX_RANK + 1], strides[OG_MAX_RANK + 1];
} path;

static path path_of(const og_route *route, const int64_t *strides) {
    path p = {0};
    for (int i = route->count - 1; i >= 0; i--) {
        const og_leg *leg = &route->legs[i];
        const int64_t stride = strides[leg->axis] * leg->step;
        if (p.count > 0 && stride == p.strides[p.count - 1] * p.lengths[p.count - 1]) {
            p.lengths[p.count - 1] *= leg->length;
            continue;
        }
        p.lengths[p.count] = leg->length;
        p.strides[p.count++] = stride;
    }
    return p;
}

bool og_route_stride(const og_route *route, const int64_t *strides, int64_t *out_stride) {
    const path p = path_of(route, strides);
    *out_stride = p.strides[0];
    return p.count <= 1;
}

void og_choose_lanes(const og_writer *w, og_course *course, int route) {
    course->lane_route = route;
    course->lanes = !w->is_small && og_route_length(&course->routes[route]) % 4 == 0 ? 4 : 1;
}

/* Each leg adds its quotient of the index times what its stride has over the leg within. */
void og_write_offset(og_writer *w, const og_route *route, const int64_t *strides,
                     const char *index) {
    const path p = path_of(route, strides);
    const bool is_padded = w->is_small && w->call->number_count < MOST_PADDED_NUMBERS;
    const int terms = is_padded ? (int)og_round_up(og_max(p.count, 1), USUAL_TERMS) : p.count;
    if (!is_padded && p.strides[0] == 0)
        og_write(w, "0u");
    else if (!is_padded && p.strides[0] == 1)
        og_write(w, "(uint)(%s)", index);
    else
        og_write(w, "TIMES(%s, %d)", index, og_add_number(w, p.strides[0]));
    int64_t divisor = 1;
    for (int i = 1; i < terms; i++) {
        const bool is_real = i < p.count;
        divisor *= is_real ? p.lengths[i - 1] : 1;
        const int slot = og_add_divisor(w, divisor);
        og_write(
            w, " + TIMES(QUOTIENT(%s, %d), %d)", index, slot,
            og_add_number(w, is_real ? p.strides[i] - p.lengths[i - 1] * p.strides[i - 1] : 0));
    }
}

typedef enum lane_layout { LANES_APART, LANES_SAME, LANES_ADJACENT } lane_layout;

static lane_layout lanes_in(const og_array *array, const og_course *course) {
    const path along = path_of(&course->routes[course->lane_route], array->strides);
    if (course->lanes != 4 || along.lengths[0] % 4 != 0)
        return LANES_APART;
    if (along.strides[0] == 0)
        return LANES_SAME;
    int64_t bits = array->offset_bits;
    for (int r = 0; r < course->route_count; r++) {
        const path p = path_of(&course->routes[r], array->strides);
        for (int i = r == course->lane_route; i < p.count; i++)
            bits |= p.strides[i];
    }
    return along.strides[0] == 1 && bits % 4 == 0 && array->dtype != OG_I64 ? LANES_ADJACENT
                                                                            : LANES_APART;
}

static void define_access(og_writer *w, const char *name, const og_array *array,
                          const og_course *course, bool stores) {
    static const char *const indices[][OG_ROUTES] = {{"i", "j", "k"},
                                                     {"(i) + e_", "(j) + e_", "(k) + e_"}};
    const lane_layout layout = lanes_in(array, course);
    const char *type = og_stored_name(array->dtype);
    const int pointer = og_add_pointer(w, array->source, array->dtype);
    og_write(w, "#define %s(values, shift, i, j, k) ", name);
    if (layout == LANES_ADJACENT)
        og_write(w, "%s_FOUR(%s, values, p%d + ", stores ? "WRITE" : "READ", type, pointer);
    else if (stores)
        og_write(w, "{ EACH(e_, %d) p%d[", course->lanes, pointer);
    else
        og_write(w, "{ EACH(e_, %d) (values)[e_] = %s_get(p%d[", course->lanes, type, pointer);
    og_write(w, "(int)((uint)(shift)");
    for (int r = 0; r < course->route_count; r++) {
        const bool moves = course->lanes > 1 && layout == LANES_APART && r == course->lane_route;
        og_write(w, " + ");
        og_write_offset(w, &course->routes[r], array->strides, indices[moves][r]);
    }
    if (layout == LANES_ADJACENT)
        og_write(w, "))\n");
    else if (stores)
        og_write(w, ")] = %s_put((values)[e_]); }\n", type);
    else
        og_write(w, ")]); }\n");
}

void og_define_load(og_writer *w, const char *name, const og_array *array,
                    const og_course *course) {
    define_access(w, name, array, course, false);
}

void og_define_store(og_writer *w, const char *name, const og_array *array,
                     const og_course *course) {
    define_access(w, name, array, course, true);
}

char *og_finish_source(og_writer *w, char **macros) {
    const og_gpu_call *call = w->call;
    og_write(w, "typedef struct { uint at[%zu]; } Numbers;\n#define PARAMETERS ",
             call->number_count);
    for (int i = 0; i < call->pointer_count; i++) {
        const int source = call->sources[i];
        const bool is_written = source >= w->group->input_count || source == OG_FROM_FAULT;
        og_write(w, "GLOBAL %s%s_stored *RESTRICT p%d, ", is_written ? "" : "const ",
                 og_stored_name(w->pointer_dtypes[i]), i);
    }
    og_write(w, "const Numbers numbers\n\n");
    const bool has_failed = ferror(w->text) != 0;
    const bool is_whole = fclose(w->text) == 0 && !has_failed && *macros != NULL;
    w->text = NULL;
    char *source = NULL;
    if (!is_whole || asprintf(&source, "%s\n%s%s%s", og_prelude_text, *macros, w->templates[0],
                              w->templates[1] != NULL ? w->templates[1] : "") < 0)
        return NULL;
    return source;
}
