#include "engines/cpu/panels.h"

#include <string.h>

void og_pack_panel(const og_kernels *kernels, og_panel panel, int64_t first_row, int64_t rows,
                   const float *source, int64_t row_stride, int64_t column_stride, float *packed) {
    source += panel.first_column * column_stride;
    if (panel.column_stride != 0) {
        /* NOLINTNEXTLINE(readability-suspicious-call-argument): it transposes */
        kernels->copy(panel.columns, rows, source, column_stride, row_stride,
                      packed + panel.offset + first_row, panel.column_stride);
        return;
    }
    float *to = packed + panel.offset + first_row * panel.width;
    if (panel.columns < panel.width)
        memset(to, 0, (size_t)(rows * panel.width) * sizeof(float));
    kernels->copy(rows, panel.columns, source, row_stride, column_stride, to, panel.width);
}

void og_complete_panel(const og_kernels *kernels, const og_panels *panels, og_panel panel,
                       float *packed) {
    if (panels->form == OG_FORM_BYTES)
        kernels->narrow->sum_columns(panels->depth, panel.width, packed + panel.offset);
    if (!panels->is_balanced)
        return;
    memset(packed + panel.offset - OG_PAIRED_HEAD * panel.width, 0,
           (size_t)(OG_PAIRED_HEAD * panel.width) * sizeof *packed);
    memset(packed + panel.offset + panels->depth * panel.width, 0,
           (size_t)(-panels->depth & (OG_PAIRED_STEP - 1)) * (size_t)panel.width * sizeof *packed);
    if (og_is_pairable(panels, panel))
        kernels->balance_panel(panels->depth, panel.width, packed + panel.offset);
}
