/* Recognising masks that go by the positions of a query and a key, such as causal ones. */
#ifndef OG_PASSES_BAND_H
#define OG_PASSES_BAND_H

#include "ops/fused_attention.h"

typedef struct og_band_match {
    og_band band;
    /* If the band aligns lengths: what its offset adds and subtracts. Either may be NULL, for 0. */
    og_value *key_length, *query_length;
} og_band_match;

/* Whether the places in `scores` at which `condition` is `wanted` are a band. */
bool og_match_band(og_value *condition, bool wanted, const og_type *scores,
                   og_band_match *out_band);

#endif
