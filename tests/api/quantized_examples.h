/* Rows of op_examples.h. */
#ifndef OG_TESTS_API_QUANTIZED_EXAMPLES_H
#define OG_TESTS_API_QUANTIZED_EXAMPLES_H

// clang-format off
#define QUANTIZED_EXAMPLES \
    {"QuantizeLinear", "f[3,4] f[2,4]", "axis=0 block_size=2 output_dtype=3 saturate=0 precision=1"}, \
    {"DequantizeLinear", "u[3,4] f[2,4] u[2,4]", "axis=0 block_size=2 output_dtype=10"}, \
    {"DynamicQuantizeLinear", "f[5]", NULL, 3}, \
    {"MatMulInteger", "u[2,3] u[3,2] - u[2]"}, \
    {"ConvInteger", "u[1,2,4,4] u[2,1,2,2] u[]", WINDOW "group=2"}, \
    {"QLinearMatMul", "u[2,3] f[]=1 u[] u[3,2] f[2] u[2] f[]=2 u[]"}, \
    {"QLinearConv", "u[1,2,4,4] f[]=1 u[] u[2,1,2,2] f[2] u[2] f[]=2 u[]", WINDOW "group=2"}, \
    {"DequantizePacked", "u[18]", "format=gguf:q4_0 shape=1,32 output_dtype=11"}, \
    {"BitCast", "f[3]", "to=6"}, \
    {"Pack", "u[3,2]", "axis=0 bits=8 output_type=12"}, \
    {"Pack", "u[3]=0,2,1", "radix=3 group_size=5"}, \
    {"Unpack", "u[1,2] i[]=2", "axis=0 bits=4"}, \
    {"Unpack", "u[1]=7 i[]=2", "radix=3 group_size=5"}, \
    {"Attention", "f[1,2,4] f[1,3,2] f[1,3,2] b[2,3]", \
     "q_num_heads=2 kv_num_heads=1 scale=0.5 softcap=2 is_causal=1 left_window_size=1 " \
     "right_window_size=0 softmax_precision=1 qk_matmul_output_mode=3", 4}, \
    {"ai.onnx.preview.FlexAttention", "f[1,2,2,3] f[1,1,4,3] f[1,1,4,2] f[1,2,2,4]", \
     "scale=2 softmax_precision=1 score_mod=Tanh,1,1 prob_mod=Abs,1,1"}, \
    {"RotaryEmbedding", "f[1,2,8] f[1,2,1] f[1,2,1]", \
     "interleaved=1 num_heads=2 rotary_embedding_dim=2"}, \
    {"TensorScatter", "f[1,3] f[1,2] i[1]=2", "axis=1 mode=circular"}, \
    {"CausalConvWithState", "f[1,2,3] f[2,1,2]", "activation=silu dilation=2", 2}, \
    {"LinearAttention", "f[1,2,2] f[1,2,2] f[1,2,4]", \
     "q_num_heads=1 kv_num_heads=1 v_num_heads=2 update_rule=linear scale=2 chunk_size=8", 3}
// clang-format on

#endif
