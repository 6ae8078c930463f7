/* Checking and copying what callers hand to the registry, and what their callbacks hand back. */
#ifndef OG_OPS_GIVEN_H
#define OG_OPS_GIVEN_H

#include "ir/attr.h"

/* Copies the name of an op, an attribute or a rule. */
OG_NODISCARD og_status og_read_given_name(og_arena *arena, const char *name, const char **out_copy,
                                          og_error *err);

/* Makes a transient copy. */
OG_NODISCARD og_status og_read_given_tensor(og_arena *arena, const og_tensor *tensor,
                                            og_literal *out_literal, og_error *err);

/* Gives the attribute its own copy of its value, unless that is a graph. */
OG_NODISCARD og_status og_read_given_value(og_arena *arena, og_attr *attr, og_error *err);

/* Readies an error for a callback to write to. */
static inline og_error *og_blank_error(og_error *reported) {
    reported->status = OG_OK;
    reported->message[0] = '\0';
    return reported;
}

/* Passes on what a callback returned and `reported`. Messages call it `callback`. */
OG_NODISCARD og_status og_callback_result(const char *callback, og_status status,
                                          const og_error *reported, og_error *err);

#endif
