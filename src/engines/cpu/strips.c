#include "engines/cpu/strips.h"

#include "ops/quantized/narrow.h"

#include <stdalign.h>

/* As B is packed, which makes unsigned bytes signed. False if all are 0. */
static bool read_column_zeros(const og_strip_task *task, og_panel panel, int32_t *zeros) {
    const og_arithmetic *arithmetic = &task->gemm->arithmetic;
    const og_operand *given = arithmetic->b_zero;
    if (given == NULL && arithmetic->b_dtype == OG_I8)
        return false;
    const uint8_t *bytes = given != NULL ? task->args->operands[OG_NARROW_B_ZERO] : (uint8_t[]){0};
    const int64_t stride =
        given != NULL && og_operand_type(given)->rank > 0 ? given->strides[0] : 0;
    const int64_t first = task->group * task->gemm->panels.columns + panel.first_column;
    const uint8_t sign = arithmetic->b_dtype == OG_I8 ? 0x80 : 0;
    bool matters = false;
    for (int i = 0; i < panel.width; i++) {
        zeros[i] = i < panel.columns ? (bytes[(first + i) * stride] ^ sign) - 0x80 : 0;
        matters |= zeros[i] != 0;
    }
    return matters;
}

/* Fetches what the tail will need of these rows for the next panel, where they lie too far apart
 * for the processor to follow them all. */
static void prefetch_tail(const og_tail *tail, const og_tail_tile *at, int rows, int width) {
    enum { FAR_BYTES = 1024 };
    for (int i = 0; i < tail->operand_count; i++) {
        const og_tile_operand *operand = &at->operands[i];
        const int64_t step = tail->operands[i].step, stride = operand->row_stride * step;
        if (operand->column_stride == 0 || stride < FAR_BYTES)
            continue;
        for (int64_t row = 0; row < rows; row++)
            for (int64_t byte = width * step; byte < 2 * width * step; byte += OG_CACHE_LINE)
                og_prefetch((uintptr_t)operand->data + (uintptr_t)(row * stride + byte));
    }
}

void og_run_strips(const og_strip_task *task, og_panel panel, const float *b, og_tail_tile *at) {
    const og_gemm *gemm = task->gemm;
    const og_arithmetic *arithmetic = &gemm->arithmetic;
    const og_narrow_kernels *kernels = arithmetic->kernels->narrow;
    const int64_t tiles = og_ceil_div(task->row_count, OG_TILE_ROWS), height = gemm->panels.height;
    og_strip strip = {
        arithmetic->form,           .columns = panel.columns,
        .blocks = gemm->blocks,     .block_count = gemm->block_count,
        .b = b + panel.offset,      .prefetch_step = og_prefetch_step(panel.width, tiles),
        .group = arithmetic->group, .zero = arithmetic->zero};
    strip.prefetch = (uintptr_t)strip.b + (uintptr_t)(height * panel.width) * sizeof(float);
    og_strip_kernel *kernel =
        strip.form == OG_FORM_NIBBLE_DOTS ? kernels->nibble_strip : kernels->widening_strip;
    int32_t zeros[OG_STRIP_WIDTH];
    if (strip.form == OG_FORM_BYTES) {
        kernel = kernels->byte_strip;
        strip.input = og_byte_input_of(arithmetic, og_padding_byte(arithmetic, task->args));
        strip.column_zeros = read_column_zeros(task, panel, zeros) ? zeros : NULL;
    } else if (arithmetic->scales != NULL) {
        const int64_t offset = panel.first_column * (gemm->run_length / strip.group);
        strip.scales = arithmetic->scales + offset;
        strip.zeros = arithmetic->zeros != NULL ? arithmetic->zeros + offset : NULL;
    }
    alignas(OG_CACHE_LINE) float sums[OG_STRIP_WORDS];
    for (int64_t first = 0; first < task->row_count && !og_must_stop(task->args);
         first += strip.rows) {
        const int64_t left = task->row_count - first;
        /* The last strip takes a tile from the one before, rather than be very short. */
        const bool spares = left < OG_STRIP_ROWS + OG_TILE_ROWS;
        strip.rows =
            (int)(left <= OG_STRIP_ROWS ? left : OG_STRIP_ROWS - spares * 2 * OG_TILE_ROWS);
        strip.a = task->rows + first;
        prefetch_tail(&gemm->tail, at, strip.rows, panel.width);
        kernel(&strip, sums);
        if (arithmetic->gives_integers)
            arithmetic->kernels->copy(strip.rows, strip.columns, sums, OG_STRIP_WIDTH, 1,
                                      at->operands[0].data, at->operands[0].row_stride);
        else
            og_tail_take_sums(&gemm->tail, at, strip.form == OG_FORM_BYTES, sums, strip.rows,
                              strip.columns);
        strip.prefetch += (uintptr_t)(strip.rows / OG_TILE_ROWS * height * strip.prefetch_step);
        og_tail_move(&gemm->tail, at, strip.rows < left ? strip.rows : -first, 0);
    }
}
