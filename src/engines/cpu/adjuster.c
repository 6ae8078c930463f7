#include "engines/cpu/adjuster.h"

#include "engines/cpu/translate.h"

enum { TILE_SLOT, NO_AXIS = 0 };

bool og_adjuster_accepts(const og_graph *adjustment) {
    OG_FOR_NODES (node, adjustment) {
        if (!og_can_translate(node))
            return false;
    }
    return adjustment->node_count <= OG_MAX_GROUP_NODES;
}

/* An adjustment, and the axis of each loop, counted from the end. */
typedef struct outline {
    const og_graph *graph;
    og_adjustment which;
    int matrix_rank;
    int axes[OG_ADJUSTER_LOOPS];
    bool transposes;
} outline;

/* Keys and values are packed afterwards, so they can be read in the order that they have. */
static outline outline_of(const og_group *group, og_adjustment which) {
    static const int axes[][2][OG_ADJUSTER_LOOPS] = {
        [OG_SPLIT_NONE] = {{NO_AXIS, -2, -1}, {NO_AXIS, -1, -2}},
        [OG_SPLIT_ROWS] = {{-3, -2, -1}, {-1, -3, -2}},
        [OG_SPLIT_COLUMNS] = {{-3, -2, -1}, {-2, -1, -3}}};
    const og_attention a = og_attention_of(group->nodes[0]);
    const bool is_packed = which == OG_ADJUST_KEYS || which == OG_ADJUST_VALUES;
    const og_split split = is_packed ? a.splits[which] : OG_SPLIT_NONE;
    outline o = {a.adjustments[which], which, split == OG_SPLIT_NONE ? 2 : 3};
    if (is_packed) {
        const og_type *type = og_operand_type(&group->inputs[which]);
        const int axis = type->rank + axes[split][true][OG_ADJUSTER_LOOPS - 1];
        o.transposes = type->dims[axis] > 1 && group->inputs[which].strides[axis] == 1;
    }
    for (int i = 0; i < OG_ADJUSTER_LOOPS; i++)
        o.axes[i] = axes[split][o.transposes][i];
    return o;
}

/* The port that feeds one of the adjustment's inputs; -1 if that is unread, or is the tile. */
static int port_of(const outline *o, size_t input) {
    if (o->graph->inputs.items[input].value->uses == NULL)
        return -1;
    if (input > 0)
        return OG_ATTENTION_INPUTS + (int)input - 1;
    return o->which < OG_ADJUST_SCORES ? (int)o->which : -1;
}

void og_adjuster_choose_layouts(og_group *group, og_adjustment which) {
    const outline o = outline_of(group, which);
    for (size_t i = 0; i < o.graph->inputs.count; i++) {
        if (port_of(&o, i) < 0)
            continue;
        og_operand *operand = &group->inputs[port_of(&o, i)];
        const int axis = og_operand_type(operand)->rank + o.axes[OG_ADJUSTER_LOOPS - 1];
        if (axis >= 0 && operand->strides[axis] != 0)
            og_require_innermost(operand, axis);
    }
}

static og_adjuster_operand describe_operand(const og_group *group, const outline *o, int port) {
    const og_type *type = og_operand_type(&group->inputs[port]);
    const int batch_rank = og_operand_type(group->outputs)->rank - 2;
    const int rank = batch_rank + o->matrix_rank;
    og_adjuster_operand operand = {port, type->dtype, .extent = og_extent_of(&group->inputs[port])};
    og_broadcast_strides(type->rank, type->dims, group->inputs[port].strides, rank,
                         operand.batch_strides);
    for (int i = 0; i < OG_ADJUSTER_LOOPS; i++)
        operand.strides[i] = o->axes[i] == NO_AXIS ? 0 : operand.batch_strides[rank + o->axes[i]];
    return operand;
}

og_status og_adjuster_compile(const og_compiler *compiler, const og_group *group,
                              og_adjustment which, const og_value *bytes, og_adjuster *adjuster,
                              og_error *err) {
    const outline o = outline_of(group, which);
    const og_value *first = o.graph->inputs.items[0].value;
    og_program_input inputs[OG_MAX_TILE_OPERANDS];
    const og_node *nodes[OG_MAX_GROUP_NODES];
    og_program_source source = {nodes, 0, inputs, 0, TILE_SLOT};
    *adjuster = (og_adjuster){
        .transposes = o.transposes,
        .operands = OG_NEW(compiler->arena, og_adjuster_operand, o.graph->inputs.count)};
    if (adjuster->operands == NULL)
        return og_fail_no_memory(err);
    for (int i = 0; i < OG_ADJUSTER_LOOPS; i++)
        adjuster->dims[i] =
            o.axes[i] == NO_AXIS ? 1 : first->type->dims[first->type->rank + o.axes[i]];
    if (which >= OG_ADJUST_SCORES)
        inputs[source.input_count++] = (og_program_input){first, TILE_SLOT};
    for (size_t i = 0; i < o.graph->inputs.count; i++) {
        if (port_of(&o, i) < 0)
            continue;
        adjuster->operands[adjuster->operand_count++] = describe_operand(group, &o, port_of(&o, i));
        inputs[source.input_count++] =
            (og_program_input){o.graph->inputs.items[i].value, adjuster->operand_count};
    }
    OG_FOR_NODES (node, o.graph) {
        nodes[source.node_count++] = node;
        if (node->outputs[0] == bytes) {
            source.output_slot = 1 + adjuster->operand_count;
            break;
        }
    }
    OG_TRY(og_translate_nodes(&source, compiler->arena, &adjuster->code, &adjuster->length, err));
    adjuster->run_program =
        og_interpreter_for(og_kernels_for(compiler->isa), adjuster->code, adjuster->length);
    return OG_OK;
}

void og_adjuster_run(const og_adjuster *adjuster, const og_call_args *args,
                     const og_matrix_index *matrix, og_range rows, og_range columns, float *tile,
                     int64_t stride, const og_tile_operand *bytes) {
    og_tile_operand slots[OG_MAX_TILE_OPERANDS];
    if (bytes != NULL)
        slots[1 + adjuster->operand_count] = *bytes;
    const int64_t height = rows.end - rows.first;
    for (int64_t plane = 0; plane < adjuster->dims[0]; plane++) {
        const int64_t corner[OG_ADJUSTER_LOOPS] = {plane, rows.first, columns.first};
        slots[TILE_SLOT] = (og_tile_operand){tile + plane * height * stride, stride, 1, OG_F32};
        for (int i = 0; i < adjuster->operand_count; i++) {
            const og_adjuster_operand *operand = &adjuster->operands[i];
            og_adjuster_operand shrunk;
            if (operand->extent.number != 0) {
                shrunk = *operand;
                og_shrink_strides(&shrunk.extent, args, matrix->rank, shrunk.batch_strides);
                og_shrink_strides(&shrunk.extent, args, OG_ADJUSTER_LOOPS, shrunk.strides);
                operand = &shrunk;
            }
            slots[1 + i] = (og_tile_operand){args->operands[operand->port], operand->strides[1],
                                             operand->strides[2] != 0, operand->dtype};
            og_tile_advance(&slots[1 + i], og_tile_step(operand->dtype),
                            og_offset_of(matrix->rank, matrix->index, operand->batch_strides) +
                                og_offset_of(OG_ADJUSTER_LOOPS, corner, operand->strides));
        }
        adjuster->run_program(adjuster->code, adjuster->length, slots, height,
                              columns.end - columns.first);
    }
}
