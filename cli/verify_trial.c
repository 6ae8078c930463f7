#include "verify_trial.h"

#include "graph_info.h"
#include "progress.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

static int by_value(const void *left, const void *right) {
    const uintptr_t a = (uintptr_t)((const record *)left)->value,
                    b = (uintptr_t)((const record *)right)->value;
    return (a > b) - (a < b);
}

record *record_of(const subject *model, const og_value *value) {
    return bsearch(&(record){(og_value *)value}, model->records, model->record_count,
                   sizeof(record), by_value);
}

/* Whether the op is a matrix product or a convolution, or may hold some. */
static bool has_products(const og_node *node, const og_op_schema *schema) {
    static const char *const marks[] = {"Attention", "Sdpa", "MatMul", "Conv",
                                        "Einsum",    "RNN",  "GRU",    "LSTM"};
    bool has = schema->fusion == OG_FUSION_OUT_FUSIBLE || schema->is_custom;
    for (size_t i = 0; i < sizeof marks / sizeof *marks; i++)
        has |= strstr(schema->kind, marks[i]) != NULL;
    size_t count;
    for (const og_attr *attrs = og_node_attrs(node, &count); count-- > 0;)
        has |= attrs[count].kind == OG_KIND_GRAPH;
    return has;
}

/* Whether the op may quantise floats that it then multiplies. */
static bool quantises_within(const og_node *node, const og_op_schema *schema) {
    const og_attr *level = og_node_find_attr(node, "accuracy_level");
    return strcmp(schema->kind, "com.microsoft.DynamicQuantizeMatMul") == 0 ||
           (level != NULL && level->kind == OG_KIND_INT && level->value.i == 4);
}

/* What the node rounds to on the way to a result of this type; unset if it is nothing coarse. */
static og_dtype rounding_of(const subject *model, const og_node *node, const og_op_schema *schema,
                            og_dtype dtype, bool reads_floats) {
    if ((og_dtype_bits(dtype) == 8 && leeway_of(dtype, reads_floats).is_quantised) ||
        quantises_within(node, schema))
        return OG_U8;
    const bool may_be_bfloat = dtype == OG_BF16 || ((dtype == OG_F32 || dtype == OG_F16) &&
                                                    model->work->opts->precision == OG_BF16);
    return may_be_bfloat && has_products(node, schema) ? OG_BF16 : OG_DTYPE_UNSET;
}

/* A result has the leeway of the narrowest type that it has been through. */
static void survey_node(const subject *model, const og_node *node, og_dtype usual_compute_dtype) {
    const og_node_info op = node_info(node);
    og_op_schema schema = {sizeof schema};
    og_op_get_schema(model->work->context, op.kind, &schema);
    const og_dtype compute_dtype = op.compute_dtype ? op.compute_dtype : usual_compute_dtype;
    leeway inherited = compute_dtype ? leeway_of(compute_dtype, true) : (leeway){0};
    bool is_fixed = !schema.has_effects, reads_floats = false;
    for (size_t i = 0; i < op.input_count; i++) {
        const record *input = record_of(model, og_node_input(node, i));
        if (input == NULL)
            continue;
        inherited = wider_leeway(inherited, input->allowed);
        is_fixed &= input->is_fixed;
        reads_floats |= is_float(input->info.dtype);
    }
    for (size_t i = 0; i < op.output_count; i++) {
        record *result = record_of(model, og_node_output(node, i));
        if (result == NULL)
            continue;
        result->is_fixed =
            is_fixed || strcmp(op.kind, "Shape") == 0 || strcmp(op.kind, "Size") == 0;
        result->allowed = wider_leeway(inherited, leeway_of(result->info.dtype, reads_floats));
        const og_dtype rounding =
            rounding_of(model, node, &schema, result->info.dtype, reads_floats);
        if (rounding != OG_DTYPE_UNSET && !is_fixed)
            result->allowed = leeway_after_rounding(result->allowed, rounding);
        if (model->work->opts->tolerance > 0)
            result->allowed = (leeway){model->work->opts->tolerance, result->allowed.is_quantised};
    }
}

/* `values` has room for all. */
static void survey(subject *model, og_value **values) {
    og_graph_nodes(model->graph, model->nodes, model->node_count);
    og_graph_values(model->graph, values, model->record_count);
    for (size_t i = 0; i < model->record_count; i++) {
        record *tensor = &model->records[i];
        *tensor = (record){values[i], {sizeof tensor->info}};
        og_value_get_info(tensor->value, &tensor->info);
        tensor->is_fixed = tensor->info.is_constant;
    }
    qsort(model->records, model->record_count, sizeof(record), by_value);
    og_graph_inputs(model->graph, values, model->record_count);
    for (size_t i = 0; i < model->work->input_count; i++) {
        record *input = record_of(model, values[i]);
        input->expected = model->work->inputs[i].bound;
        input->is_fixed |= input->expected == NULL;
    }
    og_graph_options defaults = {sizeof defaults};
    og_graph_get_options(model->graph, &defaults);
    for (size_t i = 0; i < model->node_count; i++)
        survey_node(model, model->nodes[i], defaults.compute_dtype);
}

bool subject_open(subject *model, const workload *work, og_error *err) {
    *model = (subject){work};
    og_load_options quietly = work->opts->load;
    quietly.warn = NULL;
    if (og_graph_load_with(work->context, work->opts->model, &quietly, &model->graph, err) != OG_OK)
        return false;
    model->node_count = og_graph_nodes(model->graph, NULL, 0);
    model->record_count = og_graph_values(model->graph, NULL, 0);
    model->nodes = calloc(model->node_count + 1, sizeof(og_node *));
    model->records = calloc(model->record_count + 1, sizeof(record));
    og_value **values = calloc(model->record_count + 1, sizeof(og_value *));
    const bool has_memory = model->nodes != NULL && model->records != NULL && values != NULL;
    if (has_memory)
        survey(model, values);
    free(values);
    return has_memory || fail(err, "out of memory");
}

void subject_close(subject *model) {
    free(model->nodes);
    free(model->records);
    og_graph_destroy(model->graph);
}

phrase describe_record(const record *tensor) {
    phrase text = {0};
    if (tensor->info.name[0] != '\0')
        append(text.text, sizeof text.text, "'%s'", tensor->info.name);
    else
        append(text.text, sizeof text.text, "%" PRIu64, tensor->info.uid);
    if (tensor->info.producer == NULL)
        return text;
    const og_node_info op = node_info(tensor->info.producer);
    if (op.name[0] != '\0')
        append(text.text, sizeof text.text, " of node '%s'", op.name);
    else if (op.has_id)
        append(text.text, sizeof text.text, " of node %" PRIu64, op.id);
    append(text.text, sizeof text.text, " (%s)", op.kind);
    return text;
}

/* Lists the ports that the excerpt's graph has come to have, which keep their uids. */
static bool find_ports(const subject *model, excerpt *part, og_error *err) {
    part->input_count = og_graph_inputs(part->graph, NULL, 0);
    part->output_count = og_graph_outputs(part->graph, NULL, 0);
    const size_t count = part->input_count + part->output_count;
    og_value **values = calloc(count + 1, sizeof(og_value *));
    part->inputs = calloc(count + 1, sizeof(record *));
    const bool has_memory = values != NULL && part->inputs != NULL;
    if (has_memory) {
        og_graph_inputs(part->graph, values, part->input_count);
        og_graph_outputs(part->graph, values + part->input_count, part->output_count);
        part->outputs = part->inputs + part->input_count;
    }
    for (size_t i = 0; has_memory && i < count; i++) {
        og_value_info info = {sizeof info};
        og_value_get_info(values[i], &info);
        part->inputs[i] = record_of(model, og_graph_find_value(model->graph, info.uid));
    }
    free(values);
    return has_memory || fail(err, "out of memory");
}

bool excerpt_whole(const subject *model, excerpt *out_whole, og_error *err) {
    *out_whole = (excerpt){0};
    return og_graph_clone(model->graph, &out_whole->graph, err) == OG_OK &&
           find_ports(model, out_whole, err);
}

static void mark_ports(const subject *model, const bool *kept) {
    for (record *each = model->records; each < model->records + model->record_count; each++) {
        each->is_made = each->is_read = false;
        each->leaves = each->info.is_output || each->info.version > 0;
    }
    for (size_t at = 0; at < model->node_count; at++) {
        const og_node_info op = node_info(model->nodes[at]);
        record *port;
        for (size_t i = 0; i < op.input_count; i++)
            if ((port = record_of(model, og_node_input(model->nodes[at], i))) != NULL)
                *(kept[at] ? &port->is_read : &port->leaves) = true;
        for (size_t i = 0; i < op.output_count; i++)
            if ((port = record_of(model, og_node_output(model->nodes[at], i))) != NULL)
                port->is_made = kept[at];
    }
}

/* Gives an input the shape that it had, and makes a weight of it if the compiler knew it. */
static bool pin_input(og_graph *graph, const record *input, og_error *err) {
    og_value *value = og_graph_find_value(graph, input->info.uid);
    og_value_desc desc = {sizeof desc};
    if (input->expected == NULL || (input->info.dtype & (OG_SEQUENCE | OG_OPTIONAL)))
        return true;
    if (og_value_get_desc(value, &desc, err) != OG_OK)
        return false;
    desc.role = input->is_fixed ? OG_ROLE_CONSTANT : desc.role;
    desc.rank = input->expected->rank;
    desc.dims = input->expected->dims;
    desc.dim_names = NULL;
    desc.strides = desc.data_dims = NULL;
    desc.data_rank = 0;
    desc.data = input->is_fixed ? input->expected->data : NULL;
    desc.borrows_data = input->is_fixed;
    return og_value_set_desc(value, &desc, err) == OG_OK;
}

/* A weight comes along by itself. */
static bool enters(const record *tensor) {
    return tensor->is_read && !tensor->is_made &&
           (tensor->info.role != OG_ROLE_CONSTANT || tensor->expected != NULL);
}

static bool extract(const subject *model, const bool *kept, bool gives_all, og_value **ports,
                    og_graph **out_graph, og_error *err) {
    size_t inputs = 0, outputs = 0;
    for (size_t at = 0; at < model->node_count; at++)
        for (size_t i = 0; kept[at] && i < node_info(model->nodes[at]).output_count; i++) {
            const record *result = record_of(model, og_node_output(model->nodes[at], i));
            if (result != NULL && (result->leaves || gives_all))
                ports[outputs++] = result->value;
        }
    for (const record *each = model->records; each < model->records + model->record_count; each++)
        if (enters(each))
            ports[outputs + inputs++] = each->value;
    if (og_graph_extract(model->graph, ports + outputs, inputs, ports, outputs, out_graph, err) !=
            OG_OK ||
        og_graph_begin(*out_graph, err) != OG_OK)
        return false;
    for (size_t i = 0; i < inputs; i++)
        if (!pin_input(*out_graph, record_of(model, ports[outputs + i]), err))
            return false;
    return og_graph_commit(*out_graph, err) == OG_OK;
}

bool excerpt_cut(const subject *model, const bool *kept, bool gives_all, excerpt *out_part,
                 og_error *err) {
    *out_part = (excerpt){0};
    og_value **ports = calloc(model->record_count + 1, sizeof(og_value *));
    if (ports == NULL)
        return fail(err, "out of memory");
    mark_ports(model, kept);
    const bool is_cut = extract(model, kept, gives_all, ports, &out_part->graph, err);
    free(ports);
    return is_cut && find_ports(model, out_part, err);
}

void excerpt_close(excerpt *part) {
    og_graph_destroy(part->graph);
    free(part->inputs);
}

static bool bind(trial *attempt, size_t index, const og_tensor *tensor, og_error *err) {
    const og_port *port = og_session_input(attempt->session, index);
    if (port->is_variable && tensor != NULL) {
        void *copy = malloc(tensor_bytes(tensor) + 1);
        if (copy == NULL)
            return fail(err, "out of memory");
        attempt->variables[index] = *tensor;
        attempt->variables[index].data = memcpy(copy, tensor->data, tensor_bytes(tensor));
        tensor = &attempt->variables[index];
    }
    return og_run_bind_input(attempt->run, port->name, tensor, err) == OG_OK;
}

bool trial_run(trial *out_trial, const subject *model, const excerpt *part, const options *opts,
               const char *work, og_error *err) {
    *out_trial = (trial){.variables = calloc(part->input_count + 1, sizeof(og_tensor))};
    if (out_trial->variables == NULL)
        return fail(err, "out of memory");
    out_trial->input_count = part->input_count;
    if (!open_session(opts, model->work->context, part->graph, &out_trial->session, err) ||
        og_run_create(out_trial->session, &out_trial->run, err) != OG_OK)
        return false;
    for (size_t i = 0; i < part->input_count; i++)
        if (!bind(out_trial, i, part->inputs[i]->expected, err))
            return false;
    return execute_with_progress(out_trial->run, work, err);
}

void trial_close(trial *done) {
    og_run_destroy(done->run);
    og_session_close(done->session);
    for (size_t i = 0; i < done->input_count; i++)
        free(done->variables[i].data);
    free(done->variables);
}
