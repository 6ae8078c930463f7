#include "engines/cpu/arithmetic.h"

#include "ops/quantized/narrow.h"

#include <string.h>

enum { SIGN = 0x80, BLOCK_ROWS = 64 };

/* The instruction takes denormal numbers as zeros. */
bool og_uses_bfloat_dots(const og_compiler *compiler) {
    return compiler->knobs[OG_CPU_DOTS].b && compiler->knobs[OG_CPU_FLUSH].b &&
           og_cpu_has_bfloat_dots(compiler->isa);
}

bool og_uses_byte_dots(const og_compiler *compiler) {
    return compiler->knobs[OG_CPU_DOTS].b && og_cpu_has_byte_dots(compiler->isa);
}

static const og_operand *if_present(const og_operand *operand) {
    return operand->value != NULL ? operand : NULL;
}

og_arithmetic og_choose_arithmetic(const og_compiler *compiler, const og_group *group,
                                   bool may_round) {
    const og_node *node = group->nodes[0];
    og_arithmetic chosen = og_float_arithmetic(og_kernels_for(compiler->isa));
    chosen.given = og_input_type(node, 0)->dtype;
    chosen.b_dtype = og_input_type(node, 1)->dtype;
    chosen.has_byte_dots = og_uses_byte_dots(compiler);
    const bool rounds = may_round && compiler->precision == OG_BF16 && !node->sums_exactly &&
                        !node->keeps_precision;
    if (og_dtype_in(chosen.given, OG_DTYPES_BYTE)) {
        chosen.form = OG_FORM_BYTES;
        chosen.taken = chosen.given;
        chosen.a_zero = if_present(&group->inputs[OG_NARROW_A_ZERO]);
        chosen.b_zero = if_present(&group->inputs[OG_NARROW_B_ZERO]);
        chosen.gives_integers = og_output_type(node, 0)->dtype == OG_I32;
    } else if (chosen.b_dtype == OG_F16) {
        chosen.form = OG_FORM_HALVES;
    } else if ((rounds || chosen.given == OG_BF16) && og_uses_bfloat_dots(compiler)) {
        chosen.form = OG_FORM_BFLOAT_DOTS;
        chosen.taken = OG_BF16;
    } else if (chosen.b_dtype == OG_BF16 || (rounds && og_is_constant(og_input(node, 1)))) {
        chosen.form = OG_FORM_BFLOATS;
    }
    return chosen;
}

const char *og_kernel_name(const og_arithmetic *arithmetic, bool convolves) {
    static const char *const names[][2] = {
        [OG_FORM_FLOATS] = {"gemm", "direct-conv"},
        [OG_FORM_BFLOAT_DOTS] = {"bf16-gemm", "bf16-conv"},
        [OG_FORM_BFLOATS] = {"bf16-weights-gemm", "bf16-weights-conv"},
        [OG_FORM_HALVES] = {"f16-weights-gemm", "f16-weights-conv"},
        [OG_FORM_BYTE_CODES] = {"int8-weights-gemm"},
        [OG_FORM_NIBBLE_CODES] = {"int4-weights-gemm"},
        [OG_FORM_NIBBLE_DOTS] = {"int4-gemm"},
        [OG_FORM_BYTES] = {"int8-gemm", "int8-conv"}};
    return names[arithmetic->form][convolves];
}

int64_t og_words_of_run(const og_arithmetic *arithmetic, int64_t count) {
    if (arithmetic->form == OG_FORM_NIBBLE_DOTS)
        return count / 4 + count / arithmetic->group * OG_GROUP_TRAILER;
    return og_padded_run(arithmetic, count) * og_tile_step(arithmetic->taken) / 4;
}

bool og_must_convert(const og_arithmetic *arithmetic, int64_t count) {
    return arithmetic->given != arithmetic->taken || og_padded_run(arithmetic, count) != count;
}

uint8_t og_padding_byte(const og_arithmetic *arithmetic, const og_call_args *args) {
    return arithmetic->a_zero != NULL ? *(const uint8_t *)args->operands[OG_NARROW_A_ZERO] : 0;
}

og_byte_input og_byte_input_of(const og_arithmetic *arithmetic, uint8_t zero_point) {
    const int low = arithmetic->kernels->narrow->dot_low;
    const uint8_t sign = arithmetic->given == OG_I8 ? SIGN : 0;
    return (og_byte_input){arithmetic->has_byte_dots, sign ^ (low != 0 ? SIGN : 0),
                           (zero_point ^ sign) + low};
}

void og_convert_run(const og_arithmetic *arithmetic, int64_t count, const void *from,
                    uint8_t padding, float *words) {
    const og_narrow_kernels *kernels = arithmetic->kernels->narrow;
    if (arithmetic->form == OG_FORM_NIBBLE_DOTS) {
        kernels->quantize_row(count, arithmetic->group, from, words);
        return;
    }
    if (arithmetic->given == OG_F32 && arithmetic->taken == OG_BF16) {
        kernels->round_row(count, from, words);
        return;
    }
    const int64_t size = og_tile_step(arithmetic->taken);
    if (arithmetic->given == arithmetic->taken)
        memcpy(words, from, (size_t)(count * size));
    else
        kernels->convert(&(og_instruction){OG_OPCODE_WIDEN},
                         &(og_tile_operand){(void *)from, count, 1, arithmetic->given},
                         &(og_tile_operand){words, count, 1, OG_F32}, 1, count);
    memset((char *)words + count * size, padding,
           (size_t)((og_padded_run(arithmetic, count) - count) * size));
}

/* A strip's sum is never cut, so a very deep panel is narrower, to stay in the cache. */
og_panels og_panels_of_runs(const og_arithmetic *arithmetic, int64_t runs, int64_t count,
                            int64_t columns) {
    const og_kernels *kernels = arithmetic->kernels;
    const og_form form = arithmetic->form;
    og_panels panels = og_panels_for(kernels, runs * og_words_of_run(arithmetic, count), columns);
    const int64_t vectors = og_ceil_div(columns, panels.lanes);
    panels.form = form;
    panels.height = runs * og_ceil_div(count, og_per_word(form)) + (form == OG_FORM_BYTES);
    panels.floats = panels.height * vectors * panels.lanes;
    if (og_is_in_strips(form)) {
        const int64_t room = (int64_t)(og_cpu_cache_bytes() / sizeof(float)) / 3 / panels.lanes;
        panels.count =
            og_ceil_div(vectors, og_clamp(room / panels.height, 2, kernels->tile_vectors));
        panels.width = vectors / panels.count * panels.lanes;
        panels.wide_count = vectors % panels.count;
    }
    return panels;
}

static void flip_words(float *words, int64_t rows, og_panel panel, uint32_t bits) {
    for (int64_t row = 0; row < rows && bits != 0; row++) {
        for (float *word = words + row * panel.width;
             word < words + row * panel.width + panel.columns; word++) {
            uint32_t held;
            memcpy(&held, word, sizeof held);
            memcpy(word, &(uint32_t){held ^ bits}, sizeof held);
        }
    }
}

static void gather_nibbles(og_panel panel, int64_t count, og_matrix m, float *words) {
    const uint8_t *bytes = m.data;
    for (int64_t row = 0; row < count; row += 8, words += panel.width) {
        for (int column = 0; column < panel.columns; column++) {
            uint32_t word = 0;
            for (int i = 0; i < 8; i++) {
                const int64_t at = m.offset + (row + i) * m.row_stride + column * m.column_stride;
                word |= (uint32_t)(bytes[at >> 1] >> (at & 1) * 4 & 0xF) << 4 * i;
            }
            memcpy(words + column, &word, sizeof word);
        }
    }
}

/* A block whose columns are not contiguous is copied first. */
static void interleave_rows(const og_arithmetic *arithmetic, og_panel panel, int64_t count,
                            og_matrix m, float *words) {
    const int64_t size = og_tile_step(arithmetic->b_dtype);
    float block[BLOCK_ROWS * OG_STRIP_WIDTH];
    for (int64_t row = 0; row < count; row += BLOCK_ROWS) {
        const void *from = (const char *)m.data + (m.offset + row * m.row_stride) * size;
        og_interleaving rows = {arithmetic->b_dtype,
                                og_min(count - row, BLOCK_ROWS),
                                panel.columns,
                                m.column_stride == 1 ? from : block,
                                m.column_stride == 1 ? m.row_stride : OG_STRIP_WIDTH,
                                .flip = arithmetic->b_dtype == OG_U8 ? SIGN : 0,
                                .width = panel.width};
        if (m.column_stride != 1 && size == sizeof(float))
            arithmetic->kernels->copy(rows.rows, rows.columns, from, m.row_stride, m.column_stride,
                                      block, OG_STRIP_WIDTH);
        else if (m.column_stride != 1)
            og_copy_strided(2, (int64_t[]){rows.rows, rows.columns}, (size_t)size, block,
                            (int64_t[]){OG_STRIP_WIDTH, 1}, from,
                            (int64_t[]){m.row_stride, m.column_stride});
        arithmetic->kernels->narrow->interleave(&rows, words + row / og_per_word(arithmetic->form) *
                                                                   panel.width);
    }
}

void og_pack_run(const og_arithmetic *arithmetic, og_panel panel, int64_t run, int64_t count,
                 og_matrix source, float *packed) {
    if (arithmetic->form == OG_FORM_FLOATS) {
        og_pack_panel(arithmetic->kernels, panel, run * count, count,
                      (const float *)source.data + source.offset, source.row_stride,
                      source.column_stride, packed);
        return;
    }
    const og_dtype dtype = arithmetic->b_dtype;
    const int per_word = og_per_word(arithmetic->form), bits = og_dtype_bits(dtype);
    const int64_t height = og_ceil_div(count, per_word);
    float *words = packed + panel.offset + run * height * panel.width;
    if (panel.columns < panel.width || count % per_word != 0)
        memset(words, 0, (size_t)(height * panel.width) * sizeof *words);
    source.offset += panel.first_column * source.column_stride;
    const void *start = (const char *)source.data + source.offset * bits / 8;
    const bool has_words = bits * per_word == 32 && source.row_stride == 1 &&
                           (count | source.column_stride) % per_word == 0;
    if (dtype == OG_F16) {
        og_copy_strided(2, (int64_t[]){count, panel.columns}, 2, words, (int64_t[]){panel.width, 1},
                        start, (int64_t[]){source.row_stride, source.column_stride});
    } else if (has_words) {
        arithmetic->kernels->copy(height, panel.columns, start, 1, source.column_stride / per_word,
                                  words, panel.width);
        flip_words(words, height, panel, dtype == OG_U8 ? 0x80808080 : 0);
    } else if (bits == 4) {
        gather_nibbles(panel, count, source, words);
    } else {
        interleave_rows(arithmetic, panel, count, source, words);
    }
    flip_words(words, height, panel, dtype == OG_I4 ? 0x88888888 : 0);
}
