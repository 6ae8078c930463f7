#include "formats/hipdnn/schema.h"

#include "ops/hipdnn/hipdnn.h"

#include <stdio.h>
#include <string.h>
#include <strings.h>

#define CONVOLUTION "pre_padding post_padding stride dilation conv_mode", "parameters"
#define RESAMPLING "pre_padding post_padding stride window resample_mode padding_mode-"
#define MASKING                                                                                    \
    "alibi_mask padding_mask causal_mask causal_mask_bottom_right dropout_probability? "           \
    "attn_scale_value? left_bound? right_bound? "

// clang-format off
static const og_hipdnn_node nodes[] = {
    {"ConvolutionFwdAttributes", "x w", "y", CONVOLUTION},
    {"ConvolutionBwdAttributes", "dy w", "dx", CONVOLUTION},
    {"ConvolutionWrwAttributes", "x dy", "dw", CONVOLUTION},
    {"BatchnormAttributes",
     "x scale bias epsilon peer_stats! prev_running_mean? prev_running_variance? momentum?",
     "y mean? inv_variance? next_running_mean? next_running_variance?", ""},
    {"BatchnormInferenceAttributes", "x mean inv_variance scale bias", "y", ""},
    {"BatchnormInferenceAttributesVarianceExt", "x mean variance scale bias epsilon", "y", ""},
    {"BatchnormBackwardAttributes", "dy x mean? inv_variance? scale peer_stats!",
     "dx dscale dbias", ""},
    {"LayernormAttributes", "x scale bias epsilon", "y mean? inv_variance?",
     "normalized_dim_count forward_phase#"},
    {"LayernormBackwardAttributes", "dy x scale mean? inv_variance? epsilon?", "dx dscale dbias",
     "normalized_dim_count"},
    {"RMSNormAttributes", "x scale epsilon bias~", "y inv_rms~", "forward_phase~"},
    {"RMSNormBackwardAttributes", "dy x scale inv_rms", "dx dscale dbias~", ""},
    {"MatmulAttributes", "a b", "c", ""},
    {"PointwiseAttributes", "in_0 in_1? in_2?", "out_0",
     "operation relu_lower_clip? relu_upper_clip? relu_lower_clip_slope? swish_beta? elu_alpha? "
     "softplus_beta? axis_tensor_uid?", "inputs"},
    {"ReductionAttributes", "in", "out", "mode is_deterministic", .has_flat_ports = true},
    {"ResampleFwdAttributes", "x", "y index~", RESAMPLING " generate_index~",
     .has_flat_ports = true},
    {"ResampleBwdAttributes", "dy index~", "dx", RESAMPLING, .has_flat_ports = true},
    {"SdpaAttributes",
     "q k v attn_mask? scale? seq_len_q? seq_len_kv? seed? offset? dropout_mask? dropout_scale? "
     "page_table_k? page_table_v? block_mask? sink_token? descale_q? descale_k? descale_v? "
     "descale_s? scale_s? scale_o?",
     "o stats? max? sum_exp? rng_dump? amax_s? amax_o?",
     "generate_stats? " MASKING "max_seq_len_kv? diagonal_alignment mma_core_mode implementation",
     "attributes"},
    {"SdpaBackwardAttributes",
     "q k v o do stats scale? attn_mask? seq_len_q? seq_len_kv? seed? offset? dropout_mask? "
     "dropout_scale? dropout_scale_inv?",
     "dq dk dv dbias?", MASKING "diagonal_alignment", "parameters"},
    {"BlockScaleDequantizeAttributes", "x scale", "y", "block_size is_negative_scale"},
    {"BlockScaleQuantizeAttributes", "x", "y scale", "block_size~ axis~ transpose"},
    {"CustomOpAttributes", "input*", "output*", "custom_op_id data", .has_flat_ports = true},
};
// clang-format on

const og_hipdnn_dtype og_hipdnn_dtypes[] = {
    {"unset", OG_DTYPE_UNSET},
    {"float", OG_F32, "Float32Value"},
    {"half", OG_F16, "Float16Value"},
    {"bfloat16", OG_BF16, "BFloat16Value"},
    {"double", OG_F64, "Float64Value"},
    {"uint8", OG_U8, "Float8Value"},
    {"int32", OG_I32, "Int32Value"},
    {"int8", OG_I8},
    {"fp8_e4m3", OG_F8_E4M3, "Float8Value"},
    {"fp8_e5m2", OG_F8_E5M2, "Float8Value"},
    {"fp8_e8m0", OG_F8_E8M0, "Float8Value"},
    {"fp4_e2m1", OG_F4_E2M1},
    {"int4", OG_I4},
    {"int64", OG_I64, "Int64Value"},
    {"boolean", OG_BOOL, "BoolValue"},
    {"fp8_e4m3_fnuz", OG_F8_E4M3_FNUZ, "Float8Value"},
    {"fp8_e5m2_fnuz", OG_F8_E5M2_FNUZ, "Float8Value"},
    {0},
};

const og_hipdnn_node *og_hipdnn_node_of_type(const char *type) {
    for (size_t i = 0; i < OG_COUNT_OF(nodes); i++)
        if (strcasecmp(nodes[i].type, type) == 0)
            return &nodes[i];
    return NULL;
}

const og_hipdnn_node *og_hipdnn_node_of_kind(const char *kind) {
    for (size_t i = 0; i < OG_COUNT_OF(nodes); i++)
        if (strcmp(og_hipdnn_kind(&nodes[i]).text, kind) == 0)
            return &nodes[i];
    return NULL;
}

og_hipdnn_key og_hipdnn_kind(const og_hipdnn_node *node) {
    static const char dropped[] = "Attributes";
    const char *gap = strstr(node->type, dropped);
    og_hipdnn_key kind = {""};
    snprintf(kind.text, sizeof kind.text, OG_HIPDNN_PREFIX "%.*s%s", (int)(gap - node->type),
             node->type, gap + strlen(dropped));
    return kind;
}

bool og_hipdnn_next_attr(const char **list, og_hipdnn_key *out_key) {
    const size_t length = strcspn(*list, "?~#-*! ");
    *out_key = (og_hipdnn_key){.mark = (char)((*list)[length] == ' ' ? '\0' : (*list)[length])};
    memcpy(out_key->text, *list, length);
    *list += length + (out_key->mark != '\0');
    *list += **list == ' ';
    return length > 0;
}

bool og_hipdnn_next_port(const char **list, og_hipdnn_key *out_key) {
    if (!og_hipdnn_next_attr(list, out_key))
        return false;
    const size_t length = strlen(out_key->text);
    snprintf(out_key->text + length, sizeof out_key->text - length, "_tensor_uid%s",
             out_key->mark == OG_HIPDNN_ALL_PORTS ? "s" : "");
    return true;
}
