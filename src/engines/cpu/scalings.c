/* Reading the start of a tail as scalings. Between two quantised layers, that is all of it. */
#include "engines/cpu/tail_draft.h"

#include "ops/quantized/quantize.h"

#include <math.h>

static const og_scaling identity = {.factor = 1, .low = -INFINITY, .high = INFINITY};

bool og_read_scalar(const og_value *value, float *out) {
    if (value->data == NULL || og_type_count(value->type) != 1 || value->type->dtype != OG_F32)
        return false;
    *out = (float)og_load_double(value->data, OG_F32, 0);
    return isfinite(*out);
}

static bool is_clamped(const og_scaling *s) {
    return s->low != -INFINITY || s->high != INFINITY;
}

/* Small enough for sums of a few to be exact. */
static bool is_whole(float x) {
    return x == floorf(x) && fabsf(x) <= 0x1p16F;
}

static bool add_scalar(og_scaling *s, float term) {
    if (s->rounds) {
        s->shift += is_whole(term) ? term : 0;
        return is_whole(term);
    }
    s->offset += term;
    s->low += term;
    s->high += term;
    return true;
}

/* A factor far from 1 could overflow, or vanish, where the nodes one by one would not. */
static bool scale(og_scaling *s, double factor) {
    const double size = fabs(s->factor * factor);
    if (s->rounds || (is_clamped(s) && factor < 0) || !(size > 0x1p-60 && size < 0x1p60))
        return false;
    float *const terms[] = {&s->factor, &s->after_factor, &s->offset, &s->addend_factor};
    for (size_t i = 0; i < OG_COUNT_OF(terms); i++)
        *terms[i] = (float)(*terms[i] * factor);
    s->low = (float)(s->low * fabs(factor));
    s->high = (float)(s->high * fabs(factor));
    return true;
}

static bool clamp(og_scaling *s, const og_node *node) {
    float low = node->op == &og_op_relu ? 0 : -INFINITY, high = INFINITY;
    if (!og_read_bound(node, 1, &low) || !og_read_bound(node, 2, &high) ||
        (s->rounds && !((isinf(low) || is_whole(low)) && (isinf(high) || is_whole(high)))))
        return false;
    s->low = fminf(fmaxf(s->low, low - s->shift), high - s->shift);
    s->high = fminf(fmaxf(s->high, low - s->shift), high - s->shift);
    return true;
}

/* Which ways an operand varies. */
enum { ALONG_ROWS = 1, ALONG_COLUMNS = 2 };

static int variation_of(const og_tail_draft *d, const og_operand *operand) {
    int64_t strides[OG_MAX_RANK];
    og_strides_along(d, operand, strides);
    const int columns = d->loops->count - 1;
    int ways = strides[columns] != 0 || d->loops->dims[columns] == 1 ? ALONG_COLUMNS : 0;
    for (int i = 0; i < columns; i++)
        ways |= strides[i] != 0 && d->loops->dims[i] > 1 ? ALONG_ROWS : 0;
    return ways;
}

static bool take_operand(og_tail_draft *d, og_scaling *s, bool multiplies,
                         const og_operand *other) {
    const int ways = variation_of(d, other);
    if (multiplies) {
        if ((ways & ALONG_ROWS) || s->scale != 0 || s->addend != 0 || s->offset != 0 ||
            (s->after != 0 && s->after_factor != s->factor))
            return false;
        s->before = s->after;
        s->after = 0;
        s->scale = og_add_tail_operand(d, other);
    } else if (!(ways & ALONG_ROWS) && s->after == 0) {
        s->after = og_add_tail_operand(d, other);
        s->after_factor = 1;
    } else {
        if (!(ways & ALONG_COLUMNS) || s->addend != 0)
            return false;
        s->addend = og_add_tail_operand(d, other);
        s->addend_factor = 1;
    }
    return true;
}

/* Steps back over `x op scalar`, if that is how the value is made. */
static const og_value *step_back(const og_value *value, const og_op_def *op, float *scalar) {
    const og_node *node = value->producer;
    const bool fits = node != NULL && node->op == op && og_sole_reader(value) != NULL &&
                      og_read_scalar(og_input(node, 1), scalar);
    return fits ? og_input(node, 0) : value;
}

/* A residual that is dequantized just for this. */
static bool take_bytes(og_tail_draft *d, og_scaling *s, const og_value *real) {
    float factor = 1, zero = 0;
    const og_value *centred = step_back(real, &og_op_mul, &factor);
    const og_value *widened = step_back(centred, &og_op_sub, &zero);
    const og_node *cast = widened->producer;
    const og_operand *bytes = cast != NULL ? og_outer_input(d->group, cast, 0) : NULL;
    if (bytes == NULL || cast->op != &og_op_cast || og_sole_reader(widened) == NULL ||
        !og_dtype_in(og_operand_type(bytes)->dtype, OG_DTYPES_BYTE) || s->addend != 0 ||
        !(variation_of(d, bytes) & ALONG_COLUMNS))
        return false;
    s->addend = og_add_tail_operand(d, bytes);
    s->addend_factor = factor;
    s->offset -= zero * factor;
    const og_value *const steps[] = {real, centred, widened};
    for (size_t i = 0; i < OG_COUNT_OF(steps); i++)
        d->is_done[og_position_in(d->group, steps[i]->producer)] = true;
    return true;
}

static bool take_arithmetic(og_tail_draft *d, og_scaling *s, const og_node *node) {
    const og_op_def *op = node->op;
    const bool commutes = op == &og_op_add || op == &og_op_mul;
    const int side = og_input(node, 0) == d->result;
    const og_value *other = og_input(node, side);
    float scalar;
    if (other == d->result || (!commutes && side == 0))
        return false;
    if (og_read_scalar(other, &scalar))
        return op == &og_op_mul   ? scale(s, scalar)
               : op == &og_op_div ? scale(s, 1.0 / scalar)
                                  : add_scalar(s, op == &og_op_add ? scalar : -scalar);
    if (!commutes || s->rounds || is_clamped(s))
        return false;
    const og_operand *outer = og_outer_input(d->group, node, side);
    return outer != NULL ? take_operand(d, s, op == &og_op_mul, outer)
                         : op == &og_op_add && take_bytes(d, s, other);
}

/* A Cast of whole numbers that fit a byte changes nothing, if it is the last node or is undone. */
static bool is_plain_cast(const og_tail_draft *d, const og_scaling *s, const og_node *cast) {
    const og_dtype dtype = og_output_type(cast, 0)->dtype;
    const og_node *reader = og_sole_reader(cast->outputs[0]);
    const float low = dtype == OG_I8 ? INT8_MIN : 0;
    if (dtype == OG_F32)
        return true;
    return og_dtype_in(dtype, OG_DTYPES_BYTE) && s->rounds && s->low + s->shift >= low &&
           s->high + s->shift <= low + UINT8_MAX &&
           (cast->outputs[0] == d->group->outputs->value ||
            (reader != NULL && reader->op == &og_op_cast &&
             og_output_type(reader, 0)->dtype == OG_F32));
}

/* Changes nothing if it cannot. */
static bool take(og_tail_draft *d, og_scaling *s, const og_node *node) {
    const og_op_def *op = node->op;
    if (op == &og_op_cast)
        return is_plain_cast(d, s, node);
    if (op == &og_op_round)
        return s->rounds = true;
    if (op == &og_op_relu || op == &og_op_clip)
        return og_input(node, 0) == d->result && clamp(s, node);
    return (op == &og_op_add || op == &og_op_sub || op == &og_op_mul || op == &og_op_div) &&
           take_arithmetic(d, s, node);
}

int og_find_scalings(og_tail_draft *d, int bias, og_scaling scalings[OG_MAX_SCALINGS]) {
    og_scaling *last = scalings;
    *last = identity;
    last->after = bias;
    last->after_factor = 1;
    for (;;) {
        const og_node *next = og_sole_reader(d->result);
        const int position = og_position_in(d->group, next);
        if (position < 0)
            break;
        if (!take(d, last, next)) {
            og_scaling another = identity;
            if (last + 1 == scalings + OG_MAX_SCALINGS || !take(d, &another, next))
                break;
            *++last = another;
        }
        d->is_done[position] = true;
        d->result = next->outputs[0];
    }
    return (int)(last - scalings) + 1;
}
