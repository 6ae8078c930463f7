/* Rows of op_examples.h. */
#ifndef OG_TESTS_API_MICROSOFT_EXAMPLES_H
#define OG_TESTS_API_MICROSOFT_EXAMPLES_H

#define MS " com.microsoft."
#define MS_HEADS "num_heads=2 scale=0.5 unidirectional=1 mask_filter_value=-9 "
#define MS_PROJECTING MS_HEADS "do_rotary=0 past_present_share_buffer=0 "
#define MS_IMAGE "u[1,2,4,4] f[]=0.5 u[] f[]=0.25 u[]"

// clang-format off
#define MICROSOFT_EXAMPLES \
    {MS "Gelu" MS "FastGelu", "f[2,3]"}, \
    {MS "BiasGelu", "f[2,3] f[3]"}, \
    {MS "QuickGelu", "f[3]", "alpha=2"}, \
    {MS "FusedMatMul", "f[2,1,3] f[4,1,2]", "alpha=2 transA=1 transB=1 transBatchA=1 transBatchB=1"}, \
    {MS "FusedConv", "f[1,2,4,4] f[2,1,2,2]", WINDOW "group=2 activation=Clip activation_params=0,1"}, \
    {MS "FusedGemm", "f[2,3] f[4,2] f[4]", \
     "alpha=2 beta=3 transA=1 transB=1 activation=Selu activation_alpha=1 activation_beta=2 " \
     "activation_gamma=3"}, \
    {"SimplifiedLayerNormalization", "f[2,3] f[3]", "axis=1 epsilon=0.1 stash_type=1", 2}, \
    {MS "SkipLayerNormalization" MS "SkipSimplifiedLayerNormalization", "f[1,2,3] f[2,3] f[3] f[3]", \
     "epsilon=0.1"}, \
    {MS "EmbedLayerNormalization", "n[1,2]=1,0 - f[2,3] f[2,3] - f[3] f[3]", \
     "epsilon=0.1 mask_index_type=1", 3}, \
    {MS "Attention", "f[1,2,3] f[3,6] f[6]", MS_PROJECTING "qkv_hidden_sizes=2,2,2", 2}, \
    {MS "QAttention", "u[1,2,3] u[3,6] f[6] f[] f[]", MS_PROJECTING}, \
    {MS "MultiHeadAttention", "f[1,2,4] f[1,3,4] f[1,3,2]", MS_HEADS, 4}, \
    {MS "GroupQueryAttention", "f[1,2,8] - - - - n[1]=1 n[]=2 f[2,1] f[2,1]", \
     "num_heads=2 kv_num_heads=1 scale=2 softcap=3 causal=1 local_window_size=1 smooth_softmax=1 " \
     "do_rotary=1 rotary_interleaved=1 qk_norm_epsilon=1 q_norm_epsilon=1 k_norm_epsilon=1 " \
     "qk_output=0 sliding_window_cache=0 kv_cache_bit_width=0 k_quant_type=NONE v_quant_type=NONE", 3}, \
    {MS "RotaryEmbedding", "f[1,2,8] i[1]=1 f[3,1] f[3,1]", \
     "interleaved=1 num_heads=2 rotary_embedding_dim=2 is_packed_batching=0 scale=1"}, \
    {MS "MatMulNBits", "f[1,16] u[2,1,4] f[2,1]", \
     "K=16 N=2 block_size=16 bits=2 accuracy_level=4 weight_prepacked=0"}, \
    {MS "GatherBlockQuantized", "u[2,4] i[1]=1 f[2,1]", \
     "gather_axis=0 quantize_axis=-1 block_size=16 bits=2"}, \
    {MS "QuantizeLinear", "f[2,3] f[2]", "axis=0"}, \
    {MS "DequantizeLinear", "u[2,3] f[2]", "axis=0"}, \
    {MS "QLinearAdd" MS "QLinearMul", "u[2,3] f[]=1 - u[3] f[]=2 u[] f[]=3"}, \
    {MS "QLinearConcat", "f[]=1 u[] u[2] f[]=2 u[] u[1] f[]=3 u[]", "axis=0"}, \
    {MS "QLinearSigmoid", MS_IMAGE}, \
    {MS "QLinearLeakyRelu", MS_IMAGE, "alpha=0.5"}, \
    {MS "QLinearSoftmax", MS_IMAGE, "axis=2 opset=11"}, \
    {MS "QLinearGlobalAveragePool", MS_IMAGE, "channels_last=0"}, \
    {MS "QLinearAveragePool", MS_IMAGE, WINDOW "ceil_mode=1 count_include_pad=1 channels_last=0"}, \
    {MS "DynamicQuantizeMatMul", "f[2,3] u[3,2] f[2]"}, \
    {MS "MatMulIntegerToFloat", "u[2,3] u[3,2] f[] f[2]"}, \
    {MS "QGemm", "u[3,2] f[] u[] u[2,3] f[2] u[2]", "alpha=2 transA=1 transB=1"}
// clang-format on

#endif
