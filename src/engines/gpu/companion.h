/* The GPU engines are a plugin that is built with the library, and has the whole engine interface.
 * The library exports none of that, so it hands over the functions that know its ops' rows or its
 * allocator. */
#ifndef OG_GPU_COMPANION_H
#define OG_GPU_COMPANION_H

#include "ops/fused_attention.h"
#include "ops/params.h"
#include "plan/engine.h"

#define OG_COMPANION_FILE "opgraph-gpu.so"

// clang-format off
#define OG_LENT_FUNCTIONS(F) \
    F(arena_copy) F(attr_get) F(axis_of) F(reduced_axes) F(gelu_is_approximate) F(window_of) \
    F(resize_keeps_axis) F(resize_extrapolates) F(resize_tap_count) F(resize_taps) \
    F(attention_of) F(attention_scores_type)
// clang-format on

typedef struct og_companion_host {
#define OG_LENT_MEMBER(name) __typeof__(og_##name) *(name);
    OG_LENT_FUNCTIONS(OG_LENT_MEMBER)
} og_companion_host;

/* Tells builds apart that do not agree on the structs which they share. */
static inline uint64_t og_companion_stamp(void) {
    static const size_t facts[] = {
        OG_ENGINE_VERSION,   sizeof(og_companion_host), sizeof(og_engine),    sizeof(og_compiler),
        sizeof(og_device),   sizeof(og_call),           sizeof(og_call_args), sizeof(og_operand),
        sizeof(og_node),     sizeof(og_value),          sizeof(og_graph),     sizeof(og_op_def),
        sizeof(og_attention)};
    return og_key_add_bytes(og_key_of_text(OG_VERSION), facts, sizeof facts).low;
}

/* What the plugin defines. NULL if the stamp is not its own, or it has no such engine. A process
 * may hold several copies of the library, each of which knows only its own ops, so the plugin
 * serves just the first that asks. */
OG_API const og_engine *opgraph_companion(uint64_t stamp, const og_companion_host *host,
                                          const char *name);

/* Within the plugin, from that call on. */
extern const og_companion_host *_Atomic og_host;

#endif
