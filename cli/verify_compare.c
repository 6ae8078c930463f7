#include "verify_compare.h"

#include "element.h"
#include "options.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

bool is_float(og_dtype dtype) {
    return strstr(og_dtype_name(dtype), "float") != NULL;
}

/* Where a float is rounded to a few bits, the least change before can tip it by a whole step. */
leeway leeway_of(og_dtype dtype, bool comes_from_floats) {
    dtype &= ~(OG_SEQUENCE | OG_OPTIONAL);
    const int bits = og_dtype_bits(dtype);
    if (is_float(dtype))
        return (leeway){bits == 64        ? 1e-10
                        : bits == 32      ? 1e-4
                        : dtype == OG_F16 ? 4e-3
                        : bits == 16      ? 3e-2
                                          : 0.25};
    return comes_from_floats && dtype != OG_BOOL && bits <= 8
               ? (leeway){bits == 8 ? 2e-2 : 0.25, true}
               : (leeway){0};
}

leeway wider_leeway(leeway a, leeway b) {
    return (leeway){fmax(a.share, b.share), a.is_quantised || b.is_quantised,
                    fmax(a.drift, b.drift)};
}

/* Once two runs differ by a step, they go on to round unlike each other. Such errors are
 * independent, so their squares add up. Each is a little over a step at the largest magnitude. */
leeway leeway_after_rounding(leeway before, og_dtype dtype) {
    const double step = dtype == OG_BF16 ? 5e-3 : 1e-2, most = 0.25;
    before.share = fmax(before.share, leeway_of(dtype, true).share);
    before.drift = fmin(hypot(before.drift, step), most);
    return before;
}

int64_t element_count(const og_tensor *tensor) {
    int64_t count = 1;
    for (int axis = 0; axis < tensor->rank; axis++)
        count *= tensor->dims[axis];
    return count;
}

size_t tensor_bytes(const og_tensor *tensor) {
    return ((size_t)element_count(tensor) * (size_t)og_dtype_bits(tensor->dtype) + 7) / 8;
}

static double largest_magnitude(const og_tensor *tensor) {
    double largest = 0;
    for (int64_t i = element_count(tensor); i-- > 0;) {
        const double magnitude = fabs(element_value(tensor, i));
        largest = isfinite(magnitude) ? fmax(largest, magnitude) : largest;
    }
    return largest;
}

static double distance(const og_tensor *actual, const og_tensor *expected, int64_t index) {
    const double a = element_value(actual, index), b = element_value(expected, index);
    if (a == b && (actual->dtype == OG_I64 || actual->dtype == OG_U64)) /* which doubles round */
        return memcmp((const int64_t *)actual->data + index,
                      (const int64_t *)expected->data + index, sizeof(int64_t)) != 0;
    return a == b || (isnan(a) && isnan(b)) ? 0 : isnan(a - b) ? INFINITY : fabs(a - b);
}

static void append_position(phrase *text, const og_tensor *tensor, int64_t index) {
    int64_t stride = element_count(tensor);
    for (int axis = 0; axis < tensor->rank; axis++) {
        stride /= tensor->dims[axis];
        append(text->text, sizeof text->text, "%s%" PRId64, axis > 0 ? "," : "",
               index / stride % tensor->dims[axis]);
    }
}

static comparison compare_items(const og_tensor *actual, const og_tensor *expected,
                                leeway allowed) {
    const og_tensor *const *items = actual->data, *const *wanted = expected->data;
    for (int64_t i = 0; i < expected->dims[0]; i++) {
        const comparison item = compare_tensors(items[i], wanted[i], allowed);
        if (!item.differs)
            continue;
        comparison result = {.differs = true};
        append(result.finding.text, sizeof(phrase), "has an item %" PRId64 " that %s", i,
               item.finding.text);
        return result;
    }
    return (comparison){.finding = {"matches"}};
}

static phrase describe_tensor(const og_tensor *tensor) {
    return tensor != NULL ? describe_type(tensor->dtype, tensor->rank, tensor->dims)
                          : (phrase){"empty"};
}

comparison compare_tensors(const og_tensor *actual, const og_tensor *expected, leeway allowed) {
    comparison result = {.differs = true};
    char *text = result.finding.text;
    const phrase type = describe_tensor(actual), wanted = describe_tensor(expected);
    if (strcmp(type.text, wanted.text) != 0) {
        append(text, sizeof(phrase), "is %s, but the reference engine's is %s", type.text,
               wanted.text);
        return result;
    }
    if (actual == NULL || expected == NULL)
        return (comparison){.finding = {"matches"}};
    if (expected->dtype & OG_SEQUENCE)
        return compare_items(actual, expected, allowed);
    const double largest = largest_magnitude(expected);
    const double share = fmax(allowed.share, allowed.drift);
    const double limit = is_float(expected->dtype) ? share * largest
                         : allowed.is_quantised    ? fmax(share * largest, 1)
                                                   : 0;
    const int64_t count = element_count(expected);
    int64_t wrong = 0, first = 0;
    double worst = 0;
    for (int64_t i = 0; i < count; i++) {
        const double error = distance(actual, expected, i);
        worst = fmax(worst, error);
        if (error > limit && wrong++ == 0)
            first = i;
    }
    result.differs = wrong > 0;
    if (!result.differs) {
        append(text, sizeof(phrase), "matches, within %.2g of its largest magnitude",
               largest > 0 ? worst / largest : worst);
        return result;
    }
    append(text, sizeof(phrase), "differs in %" PRId64 " of %" PRId64 " elements, first at [",
           wrong, count);
    append_position(&result.finding, expected, first);
    append(text, sizeof(phrase), "]: %.9g, but the reference engine has %.9g",
           element_value(actual, first), element_value(expected, first));
    return result;
}
