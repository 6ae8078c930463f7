/* Gather, GatherElements and GatherND. Each element of the result reads a tuple of indices, which
 * give its position along some of the data's axes. Its own position gives the others. */
#include "engines/gpu/lowering.h"

/* The strides of both are by the result's axes. */
typedef struct gathering {
    og_array data, indices;
    int first_axis, tuple_length;
    int64_t tuple_stride;
} gathering;

static gathering read_gathering(const og_writer *w) {
    const og_node *node = w->group->nodes[0];
    const og_array data = og_own_array(w, 0), indices = og_own_array(w, 1);
    const og_type *index_type = og_input_type(node, 1);
    gathering g = {{0, data.dtype, data.offset_bits}, {1, indices.dtype}, .tuple_length = 1};
    const bool has_tuples = og_is_op(node, "GatherND"), is_plain = og_is_op(node, "Gather");
    g.first_axis =
        has_tuples ? (int)og_host->attr_get(node, "batch_dims").i : og_host->axis_of(node);
    if (has_tuples) {
        g.tuple_length = (int)index_type->dims[index_type->rank - 1];
        g.tuple_stride = indices.strides[index_type->rank - 1];
    }
    const int index_rank = index_type->rank - has_tuples, before = is_plain ? g.first_axis : 0;
    for (int axis = 0; axis < index_rank; axis++)
        g.indices.strides[before + axis] = indices.strides[axis];
    const int end = g.first_axis + g.tuple_length;
    const int moved = has_tuples || is_plain ? before + index_rank - end : 0;
    for (int axis = 0; axis < og_input_type(node, 0)->rank; axis++) {
        if (axis >= g.first_axis && axis < end)
            g.data.offset_bits |= data.strides[axis];
        else
            g.data.strides[axis < end ? axis : axis + moved] = data.strides[axis];
    }
    return g;
}

static void define_start(og_writer *w, const gathering *g) {
    const og_operand *data = w->group->inputs;
    const int fault = og_add_pointer(w, OG_FROM_FAULT, OG_I32);
    og_write(w, "#define START(values, i) { \\\n    int shift = 0; long index[1];");
    for (int i = 0; i < g->tuple_length; i++) {
        const int axis = g->first_axis + i;
        const int length = og_add_number(w, og_operand_type(data)->dims[axis]);
        og_write(w, " \\\n    INDEX(index, N(%d), i, 0, 0);",
                 og_add_number(w, i * g->tuple_stride));
        og_write(w, " \\\n    if (index[0] < -N(%d) || index[0] >= N(%d)) {", length, length);
        og_write(w, " \\\n        if (atomic_cmpxchg(p%d, 0, STEP) == 0)", fault);
        og_write(w, " \\\n            p%d[1] = N(%d), p%d[2] = N(%d),", fault,
                 og_add_number(w, axis), fault, length);
        og_write(w, " p%d[3] = (int)index[0], p%d[4] = (int)(index[0] >> 32);", fault, fault);
        og_write(w, " \\\n        index[0] = 0; }");
        og_write(w, " \\\n    shift += ((int)index[0] + (index[0] < 0 ? N(%d) : 0)) * N(%d);",
                 length, og_add_number(w, data->strides[axis]));
    }
    og_write(w, " \\\n    DATA(values, shift, i, 0, 0); }\n");
}

static og_status write_gather(og_writer *w, og_error *err) {
    (void)err;
    const gathering g = read_gathering(w);
    og_course course = og_course_of_result(w), single = course;
    unsigned unindexed = 0;
    for (int axis = 0; axis < og_result_type(w)->rank; axis++)
        unindexed |= (unsigned)(g.indices.strides[axis] == 0) << axis;
    og_keep_lanes_within(&course, unindexed);
    single.lanes = 1;
    og_write(w, "#define VALUE %s\n", og_computed_name(g.data.dtype));
    og_define_number(w, "STEP", (int64_t)w->compiler->step + 1);
    og_define_load(w, "INDEX", &g.indices, &single);
    og_define_load(w, "DATA", &g.data, &course);
    define_start(w, &g);
    og_spread_over(w, &course, NULL);
    w->call->gpu->may_fault = true;
    w->name = "gather";
    w->templates[0] = og_map_text;
    return OG_OK;
}

const og_gpu_lowering og_gpu_gather = {OG_GPU_DTYPES, .choose_layouts = og_lay_rows,
                                       .write = write_gather};
