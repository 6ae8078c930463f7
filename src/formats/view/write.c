#include "formats/view/write.h"

#include "formats/native/sink.h"
#include "formats/onnx/export/export.h"

#include <string.h>

/* Netron lists metadata in its sidebar, but can draw attributes in the box itself. */
static void export_facts(og_exporter *e, const og_box *box, og_doc_node *node) {
    for (size_t i = 0; node != NULL && i < box->facts.count; i++) {
        const og_fact *fact = &box->facts.items[i];
        og_export_note(e, &node->notes, fact->key, fact->text);
        if (box->kind != OG_BOX_OP &&
            (strcmp(fact->key, "kernel") == 0 || strcmp(fact->key, "time_us") == 0))
            og_export_attribute(e, node, (og_attr)OG_STRING_ATTR(fact->key, fact->text));
    }
}

/* Netron's title is what follows the last dot. A group's name goes before that, since ONNX Runtime
 * can take a function that is called just "Sub" for the op. */
static const char *function_name(og_exporter *e, const og_box *box) {
    if (box->kind == OG_BOX_BLOCK)
        return box->title;
    char *title = og_arena_string(e->document.arena, box->title, strlen(box->title));
    for (char *dot = title; dot != NULL && (dot = strchr(dot, '.')) != NULL;)
        *dot = ':';
    return og_export_need(e, title != NULL) ? og_export_text(e, "%s.%s", box->name, title) : NULL;
}

static bool is_shared_and_small(const og_value *value) {
    return value != NULL && og_is_constant(value) && value->uses->next != NULL &&
           og_type_count(value->type) <= OG_SMALL_CONSTANT;
}

/* Netron draws a constant on its reader only if it has no other. Else it lists it on each box
 * around them. So this gives the node its own copies of small ones. */
static const og_node *with_own_constants(og_exporter *e, const og_node *node) {
    og_arena *arena = e->document.arena;
    og_node *copy = og_arena_copy(arena, node, 1, sizeof *node);
    og_use *inputs = og_arena_copy(arena, node->inputs, (size_t)node->input_count, sizeof *inputs);
    if (!og_export_need(e, copy != NULL && inputs != NULL) || copy == NULL || inputs == NULL)
        return node;
    copy->inputs = inputs;
    for (int i = 0; i < node->input_count; i++) {
        if (!is_shared_and_small(inputs[i].value))
            continue;
        og_value *own = inputs[i].value = og_arena_copy(arena, inputs[i].value, 1, sizeof *own);
        if (og_export_need(e, own != NULL) && own != NULL && own->name == NULL)
            own->name = "constant";
    }
    return copy;
}

static void export_parts(og_exporter *e, og_doc_body *body, const og_box *whole) {
    for (size_t i = 0; i < whole->parts.count; i++) {
        const og_box *box = &whole->parts.items[i];
        if (box->kind == OG_BOX_OP) {
            const bool is_boxed = whole->kind != OG_BOX_GRAPH;
            export_facts(
                e, box,
                og_export_node(e, body, is_boxed ? with_own_constants(e, box->first) : box->first));
            continue;
        }
        og_doc_body *function = og_export_box(e, body, function_name(e, box));
        if (function == NULL)
            return;
        function->call->name = og_export_node_name(e, box->name);
        export_facts(e, box, function->call);
        export_parts(e, function, box);
    }
}

static og_status write_onnx(const og_picture *picture, const og_graph *model,
                            const og_view_options *options, og_target *target, og_error *err) {
    const og_export_options how = {.source = model != picture->graph ? model : NULL,
                                   .omits_weights = options->omit_weights,
                                   .warn = options->warn,
                                   .warn_state = options->warn_state};
    const og_box *whole = &picture->whole;
    og_exporter e;
    og_export_begin(&e, picture->scribe.arena, picture->graph, &how, err);
    for (size_t i = 0; i < whole->facts.count; i++)
        og_export_note(&e, &e.document.notes, whole->facts.items[i].key,
                       whole->facts.items[i].text);
    export_parts(&e, &e.document.graph, whole);
    OG_TRY(og_export_end(&e));
    const og_format format = options->format == OG_VIEW_ONNX ? OG_FORMAT_ONNX : OG_FORMAT_ONNX_JSON;
    return og_document_write(&e.document, format, target, err);
}

static og_status emit_text(void *state, og_sink *sink, og_error *err) {
    (void)err;
    const og_scribe *document = state;
    og_put(sink, document->text.items, document->text.count);
    return OG_OK;
}

og_status og_write_picture(const og_picture *picture, const og_graph *model,
                           const og_view_options *options, og_target *target, og_error *err) {
    if (picture->scribe.failed)
        return og_fail_no_memory(err);
    if (og_is_onnx_view(options->format))
        return write_onnx(picture, model, options, target, err);
    og_scribe document = {picture->scribe.arena};
    (options->format == OG_VIEW_DOT ? og_write_dot : og_write_listing)(picture, &document);
    if (document.failed)
        return og_fail_no_memory(err);
    return og_deliver(target, document.arena->allocator, document.text.count, emit_text, &document,
                      err);
}
