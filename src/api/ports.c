/* A session's inputs and outputs, as its caller sees them. */
#include "api/handles.h"

#include <string.h>

static og_key uid_key(uint64_t uid) {
    return og_key_add((og_key){0}, uid);
}

const og_port *og_find_port(const og_ports *ports, const char *name) {
    return og_map_get(&ports->by_name, og_key_of_text(name));
}

const og_port *og_find_port_by_uid(const og_ports *ports, uint64_t uid) {
    return og_map_get(&ports->by_uid, uid_key(uid));
}

bool og_port_is_fixed(const og_port *port) {
    bool is_fixed = port->rank != OG_RANK_UNKNOWN;
    for (int axis = 0; axis < port->rank; axis++)
        is_fixed &= og_dim_is_known(port->dims[axis]);
    return is_fixed;
}

static void describe(og_port *port, const char *name, const og_value *value, const og_type *type) {
    const og_interned_type *form = og_interned(type);
    static const char *const no_names[OG_MAX_RANK];
    *port = (og_port){.struct_size = sizeof *port,
                      .name = name,
                      .dtype = type->dtype,
                      .rank = type->rank,
                      .dims = form->dims != NULL ? form->dims : type->dims,
                      .dim_names = form->dim_names != NULL ? form->dim_names : no_names,
                      .uid = value->uid.number,
                      .strides = og_strides_of(value)};
}

static bool name_by_uid(og_session *session, og_port *port) {
    const og_text number = og_uid_text(session->graph, port->uid);
    port->name = og_arena_string(&session->arena, number.text, strlen(number.text));
    return port->name != NULL;
}

/* A port goes by its uid if it has no name, or shares its name with another value. */
static og_status index_ports(og_session *session, og_ports *ports, og_error *err) {
    og_arena *arena = &session->arena;
    og_map first_bearers = {.arena = arena}, shared_names = {.arena = arena};
    bool is_whole = true;
    for (og_port *port = ports->items; port < ports->items + ports->count; port++) {
        if (session->graph->options.ports_by_uid)
            port->name = NULL;
        if (port->name == NULL)
            continue;
        const og_key key = og_key_of_text(port->name);
        const og_port *first = og_map_get(&first_bearers, key);
        if (first == NULL || first->uid != port->uid)
            is_whole &= og_map_put(first == NULL ? &first_bearers : &shared_names, key, port);
    }
    ports->by_name = ports->by_uid = (og_map){.arena = arena};
    for (og_port *port = ports->items; is_whole && port < ports->items + ports->count; port++) {
        if ((port->name == NULL || og_map_get(&shared_names, og_key_of_text(port->name))) &&
            !name_by_uid(session, port))
            return og_fail_no_memory(err);
        const og_port *other = og_find_port(ports, port->name);
        if (other != NULL && other->uid != port->uid)
            return og_fail(err, OG_INVALID_GRAPH,
                           "tensors %" PRIu64 " and %" PRIu64 " would both go by the name '%s'",
                           other->uid, port->uid, port->name);
        is_whole = og_map_put(&ports->by_name, og_key_of_text(port->name), port) &&
                   og_map_put(&ports->by_uid, uid_key(port->uid), port);
    }
    return is_whole ? OG_OK : og_fail_no_memory(err);
}

/* `type`, filled in from `other` where it has no length. NULL if there is no memory. */
static const og_type *fill_in(og_graph *graph, const og_type *type, const og_type *other) {
    if (og_is_container(type->dtype))
        return type;
    og_type filled = type->rank == OG_RANK_UNKNOWN ? *other : *type;
    filled.dtype = type->dtype;
    for (int axis = 0; axis < filled.rank && filled.rank == other->rank; axis++)
        if (!og_dim_is_known(filled.dims[axis]) && other->dims[axis] != OG_DIM_UNKNOWN)
            filled.dims[axis] = other->dims[axis];
    return og_type_check(&filled, NULL) == OG_OK ? og_intern_type(graph, &filled) : type;
}

og_status og_describe_ports(og_session *session, og_error *err) {
    og_graph *graph = session->graph;
    og_port *inputs = OG_NEW(&session->arena, og_port, graph->inputs.count);
    og_port *outputs = OG_NEW(&session->arena, og_port, graph->outputs.count);
    if (inputs == NULL || outputs == NULL)
        return og_fail_no_memory(err);
    for (size_t i = 0; i < graph->inputs.count; i++) {
        const og_value *value = graph->inputs.items[i].value;
        describe(&inputs[i], value->name, value, value->type);
        inputs[i].has_default = graph->inputs.items[i].fallback != NULL;
        inputs[i].is_variable = value->role == OG_ROLE_VARIABLE;
    }
    for (size_t i = 0; i < graph->outputs.count; i++) {
        const og_graph_output *output = graph->outputs.items[i];
        const og_type *type = fill_in(graph, output->use.value->type, output->hint);
        if (type == NULL)
            return og_fail_no_memory(err);
        describe(&outputs[i], og_output_name(output), output->use.value, type);
    }
    session->inputs = (og_ports){inputs, graph->inputs.count};
    session->outputs = (og_ports){outputs, graph->outputs.count};
    OG_TRY(index_ports(session, &session->inputs, err));
    OG_TRY(index_ports(session, &session->outputs, err));
    for (size_t i = 0; i < graph->outputs.count; i++)
        graph->outputs.items[i]->name = outputs[i].name; /* for the planner's messages */
    return OG_OK;
}

og_status og_refine_outputs(og_session *session, og_error *err) {
    const og_graph *simplified = session->program.first_stage.graph;
    for (size_t i = 0; i < session->outputs.count; i++) {
        const og_graph_output *output = session->graph->outputs.items[i];
        const og_value *value = output->use.value;
        if (og_is_container(value->type->dtype))
            continue;
        const og_type *type =
            fill_in(session->graph, simplified->outputs.items[i]->use.value->type, value->type);
        if (type == NULL || (type = fill_in(session->graph, type, output->hint)) == NULL)
            return og_fail_no_memory(err);
        describe(&session->outputs.items[i], output->name, value, type);
    }
    return OG_OK;
}

size_t og_session_input_count(const og_session *session) {
    return session->inputs.count;
}

size_t og_session_output_count(const og_session *session) {
    return session->outputs.count;
}

const og_port *og_session_input(const og_session *session, size_t index) {
    return index < session->inputs.count ? &session->inputs.items[index] : NULL;
}

const og_port *og_session_output(const og_session *session, size_t index) {
    return index < session->outputs.count ? &session->outputs.items[index] : NULL;
}
