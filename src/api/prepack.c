/* The store finds packed weights by a key of their sources and their transform. A weight of an .og
 * file goes by its place in that file, so those keys are the same in every process. Whatever a plan
 * does not find, as on another processor or after an edit, it packs as usual. */
#include "api/prepack.h"

#include "formats/native/binary/binary.h"
#include "formats/native/loader.h"

/* The length for which weights are packed where the model leaves an axis other than the first open.
 */
enum { USUAL_LENGTH = 128 };

static og_packed_tag tag_for(og_isa isa) {
    og_packed_tag tag = {0};
    snprintf(tag.text, sizeof tag.text, "%s %s", OG_VERSION, og_isa_name(isa));
    return tag;
}

static void key_by_place(og_graph *graph, og_bytes weights) {
    for (size_t i = 0; i < graph->constants.count; i++) {
        og_value *constant = graph->constants.items[i];
        if (constant == NULL || og_type_count(constant->type) <= OG_SMALL_CONSTANT)
            continue;
        const size_t offset = (uintptr_t)constant->data - (uintptr_t)weights.data;
        if (offset < weights.size)
            constant->key = og_key_add(og_key_add(og_key_of_text("place"), offset),
                                       og_type_bytes(constant->type));
    }
    OG_FOR_NODES (node, graph) {
        for (int i = 0; i < node->attrs.count; i++)
            if (node->attrs.items[i].kind == OG_KIND_GRAPH)
                key_by_place((og_graph *)node->attrs.items[i].value.graph, weights);
    }
}

typedef struct checks {
    const og_graph *graph;
    const og_storage *file;
    og_status statuses[2];
    og_error errors[2];
} checks;

static void check_section(const void *job, int64_t index, int thread) {
    (void)thread;
    checks *c = (checks *)job;
    og_error *err = &c->errors[index];
    c->statuses[index] =
        index == 0 ? og_check_storages(c->graph, err)
                   : og_check_now(c->file->packed, c->file->packed_crc, "section 'packed'", err);
}

og_status og_open_weights(og_graph *graph, const og_program_options *options, og_bytes *out_section,
                          og_error *err) {
    static const atomic_bool never;
    checks c = {graph};
    for (size_t i = 0; i < graph->storages.count && c.file == NULL; i++)
        if (graph->storages.items[i]->weights.data != NULL)
            c.file = graph->storages.items[i];
    if (c.file != NULL)
        key_by_place(graph, c.file->weights);
    const og_packed_tag tag = tag_for(options->isa);
    const bool is_usable = c.file != NULL && og_packed_has_tag(c.file->packed, &tag);
    if (c.file != NULL && c.file->packed.size > 0 && !is_usable)
        og_log(options->context, OG_LOG_WARNING,
               "the file's packed weights are not for %s, so they are packed anew", tag.text);
    *out_section = is_usable ? c.file->packed : (og_bytes){0};
    og_pool_run(options->pool, 1 + is_usable, check_section, &c, &never);
    const int first = c.statuses[0] == OG_OK;
    if (c.statuses[first] != OG_OK && err != NULL)
        *err = c.errors[first];
    return c.statuses[first];
}

og_status og_lend_packed(og_program *program, og_bytes section, og_error *err) {
    if (section.size == 0)
        return OG_OK;
    og_packed packed = {0};
    OG_TRY(og_read_packed(section, &program->arena, &packed, err));
    for (size_t i = 0; i < packed.parts.count; i++) {
        const og_packed_part *part = &packed.parts.items[i];
        if (!og_store_lend(&program->store, part->key, part->bytes.data, part->bytes.size))
            return og_fail_no_memory(err);
    }
    return OG_OK;
}

static og_status bind_usual(const og_value *input, og_binding *out_binding, og_error *err) {
    og_type type = *input->type;
    if (type.rank == OG_RANK_UNKNOWN || og_is_container(type.dtype))
        return og_fail(err, OG_UNSUPPORTED, "%s has no known rank", og_value_text(input).text);
    for (int axis = 0; axis < type.rank; axis++)
        if (!og_dim_is_known(type.dims[axis]))
            type.dims[axis] = axis == 0 ? 1 : USUAL_LENGTH;
    *out_binding = og_dense_binding(&type, og_stand_in());
    out_binding->fallback = og_fallback_of(input);
    return OG_OK;
}

static og_status list_parts(const og_plan *plan, og_arena *arena, og_packed *packed,
                            og_error *err) {
    og_map listed = {.arena = arena};
    for (size_t i = 0; i < plan->constants.count; i++) {
        og_stored *entry = plan->constants.items[i];
        if (og_map_get(&listed, entry->key) == NULL &&
            (!og_map_put(&listed, entry->key, entry) ||
             !OG_PUSH(arena, &packed->parts,
                      (og_packed_part){entry->key, {entry->data, entry->bytes}})))
            return og_fail_no_memory(err);
    }
    return OG_OK;
}

static og_status save_session(og_session *session, const og_graph *graph, og_target *target,
                              og_error *err) {
    og_program *program = &session->program;
    og_binding *inputs = OG_NEW(&session->arena, og_binding, session->graph->inputs.count);
    if (inputs == NULL)
        return og_fail_no_memory(err);
    for (size_t i = 0; i < session->graph->inputs.count; i++)
        OG_TRY(bind_usual(session->graph->inputs.items[i].value, &inputs[i], err));
    og_plan *plan = NULL;
    og_status status =
        og_program_get_plan(program, NULL, &program->first_stage, inputs, NULL, &plan, err);
    if (status != OG_OK)
        return og_error_wrap(err, status,
                             "compiling for the inputs' shapes, in which an open length is 1 on "
                             "the first axis and %d on others",
                             USUAL_LENGTH);
    og_packed packed = {tag_for(program->options.isa)};
    status = list_parts(plan, &session->arena, &packed, err);
    if (status == OG_OK)
        status = og_binary_write(graph, &packed, target, err);
    og_program_drop_plan(program, plan);
    return status;
}

/* The graph is saved and opened again first, which gives its weights their places. */
og_status og_save_prepacked(const og_graph *graph, og_target *target, og_error *err) {
    og_target plain = {0};
    OG_TRY(og_binary_write(graph, NULL, &plain, err));
    og_session *session = NULL;
    og_status status = og_session_open_memory(graph->editor->context, plain.bytes, plain.size, NULL,
                                              &session, err);
    if (status == OG_OK)
        status = save_session(session, graph, target, err);
    og_session_close(session);
    og_release_delivered(plain.bytes);
    return status;
}
