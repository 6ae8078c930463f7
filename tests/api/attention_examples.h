/* The rows of op_examples.h for hipDNN's attention. */
#ifndef OG_TESTS_API_ATTENTION_EXAMPLES_H
#define OG_TESTS_API_ATTENTION_EXAMPLES_H

// clang-format off
#define SDPA_OPERANDS "f[1,4,3,2] f[1,2,5,2] f[1,2,5,3] "
#define SDPA_MASKING \
    "alibi_mask=1 padding_mask=0 causal_mask=1 causal_mask_bottom_right=0 dropout_probability=0 " \
    "attn_scale_value=0.5 left_bound=2 right_bound=1 diagonal_alignment=BOTTOM_RIGHT " \
    "left_bound_inclusive=1 "

#define ATTENTION_EXAMPLES \
    {"hipdnn.Sdpa", SDPA_OPERANDS "f[3,5]", SDPA_MASKING "generate_stats=1 max_seq_len_kv=5 " \
     "mma_core_mode=half implementation=UNIFIED", 4}, \
    {"hipdnn.SdpaBackward", SDPA_OPERANDS "f[1,4,3,3] f[1,4,3,3] f[1,4,3,1] - f[3,5]", \
     SDPA_MASKING, 4}
// clang-format on

#endif
