/* How the format spells things, for both directions. */
#ifndef OG_FORMATS_ONEDNN_NAMES_H
#define OG_FORMATS_ONEDNN_NAMES_H

#include "opgraph/graph.h"

#define OG_ONEDNN_PREFIX "onednn."

/* By og_dtype; NULL for one that oneDNN lacks. */
static const char *const og_onednn_dtypes[OG_F6_E3M2 + 1] = {[OG_DTYPE_UNSET] = "undef",
                                                             [OG_F32] = "f32",
                                                             [OG_BF16] = "bf16",
                                                             [OG_F16] = "f16",
                                                             [OG_F8_E4M3] = "f8_e4m3",
                                                             [OG_F8_E5M2] = "f8_e5m2",
                                                             [OG_I64] = "s64",
                                                             [OG_I32] = "s32",
                                                             [OG_I8] = "s8",
                                                             [OG_U8] = "u8",
                                                             [OG_I4] = "s4",
                                                             [OG_U4] = "u4",
                                                             [OG_BOOL] = "boolean"};

/* A graph prefers the engine of that name, unless it is the first. */
static const char *const og_onednn_engines[] = {"cpu", "gpu", "any"};

#endif
