/* The packed form of a matrix product's B. Its columns are cut into panels, as even as whole
 * vectors allow and no wider than a tile, and each panel is stored row by row, padded with zeros.
 * For dot products it is stored column by column instead. */
#ifndef OG_ENGINES_CPU_PANELS_H
#define OG_ENGINES_CPU_PANELS_H

#include "engines/cpu/lowering.h"
#include "engines/cpu/narrow_kernels.h"

typedef struct og_panels {
    int64_t depth, columns;
    int64_t count;
    int64_t floats; /* in all of them */
    /* The first `wide_count` panels are a vector wider than the `width` of the others. */
    int64_t width, wide_count, lanes;
    int64_t column_stride; /* 0 unless it is stored by columns */
    int64_t row_stride;    /* 0 unless B is read where it lies, by rows */
    bool is_balanced;      /* for paired inner products */
    og_form form;
    int64_t height; /* of a narrow form: its rows of words, where `depth` counts A's words */
} og_panels;

typedef struct og_panel {
    int64_t first_column, offset;
    int columns, width;
    int64_t column_stride;
} og_panel;

static inline og_panels og_panels_for(const og_kernels *kernels, int64_t depth, int64_t columns) {
    const int64_t lanes = kernels->lanes, vectors = og_ceil_div(columns, lanes);
    const int64_t count = og_ceil_div(vectors, kernels->tile_vectors);
    return (og_panels){
        depth,           columns, count, depth * vectors * lanes, vectors / count * lanes,
        vectors % count, lanes};
}

static inline int64_t og_balanced_height(int64_t depth) {
    return OG_PAIRED_HEAD + og_round_up(depth, OG_PAIRED_STEP);
}

static inline og_panels og_balanced_panels(const og_kernels *kernels, int64_t depth,
                                           int64_t columns) {
    const int64_t lanes = kernels->lanes, vectors = og_ceil_div(columns, lanes);
    const int64_t count = og_ceil_div(vectors, og_min(kernels->tile_vectors, OG_PAIRED_VECTORS));
    return (og_panels){depth,
                       columns,
                       count,
                       og_balanced_height(depth) * vectors * lanes,
                       vectors / count * lanes,
                       vectors % count,
                       lanes,
                       .is_balanced = true};
}

static inline og_panels og_panels_by_columns(int64_t depth, int64_t columns) {
    enum { WIDEST = 64 };
    const int64_t count = og_ceil_div(columns, WIDEST);
    return (og_panels){depth,           columns,         count, depth * columns,
                       columns / count, columns % count, 1,     depth};
}

/* Wide, so that each row of a panel is a long run in memory. */
static inline og_panels og_panels_in_place(const og_kernels *kernels, int64_t depth,
                                           int64_t columns, int64_t row_stride,
                                           int64_t tasks_wanted) {
    enum { NARROWEST = 128, WIDEST = 2048 };
    const int64_t lanes = kernels->lanes, vectors = og_ceil_div(columns, lanes);
    const int64_t even = og_round_up(og_ceil_div(columns, WIDEST), tasks_wanted);
    const int64_t count = og_min(even, og_ceil_div(columns, NARROWEST));
    return (og_panels){depth,
                       columns,
                       count,
                       depth * columns,
                       vectors / count * lanes,
                       vectors % count,
                       lanes,
                       .row_stride = row_stride};
}

static inline og_panel og_panel_at(const og_panels *panels, int64_t index) {
    const int64_t first = index * panels->width + og_min(index, panels->wide_count) * panels->lanes;
    const int64_t width = panels->width + (index < panels->wide_count ? panels->lanes : 0);
    const int64_t step = panels->column_stride != 0 ? panels->column_stride
                         : panels->row_stride != 0  ? 1
                                                    : panels->depth;
    int64_t offset = first * step;
    if (panels->is_balanced)
        offset = first * og_balanced_height(panels->depth) + OG_PAIRED_HEAD * width;
    else if (panels->form != OG_FORM_FLOATS)
        offset = first * panels->height + (panels->form == OG_FORM_BYTES ? width : 0);
    return (og_panel){first, offset, (int)og_min(width, panels->columns - first), (int)width,
                      panels->column_stride};
}

static inline bool og_is_pairable(const og_panels *panels, og_panel panel) {
    return panels->is_balanced && panel.width > panels->lanes;
}

/* The og_gemm_tile.prefetch_step with which so many tiles fetch, between them, as much as each
 * reads. */
static inline int64_t og_prefetch_step(int width, int64_t tiles) {
    return og_min(og_ceil_div(width * (int64_t)sizeof(float), tiles), OG_CACHE_LINE);
}

/* Fills `rows` rows of a panel, from its `first_row` on. `source` is the first of them at column 0.
 */
void og_pack_panel(const og_kernels *kernels, og_panel panel, int64_t first_row, int64_t rows,
                   const float *source, int64_t row_stride, int64_t column_stride, float *packed);

/* Comes once all rows of a panel are filled. */
void og_complete_panel(const og_kernels *kernels, const og_panels *panels, og_panel panel,
                       float *packed);

/* Stands for the form, in the key of packed weights. */
static inline og_key og_key_add_form(og_key key, const og_panels *panels) {
    if (panels->form != OG_FORM_FLOATS)
        return og_key_add(og_key_add(key, 2 + (uint64_t)panels->form), (uint64_t)panels->count);
    return og_key_add(key, panels->column_stride != 0 ? 1 : panels->is_balanced ? 2 : 0);
}

#endif
