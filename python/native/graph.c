/* Graphs as wholes: making, loading, saving and listing them. */
#include "native.h"

static const char capsule_name[] = "opgraph.Graph";

static void destroy_capsule(PyObject *capsule) {
    og_graph_destroy(PyCapsule_GetPointer(capsule, capsule_name));
}

/* Takes over what a call has made, if it succeeded. */
static PyObject *own(og_status status, og_graph *const *graph, const og_error *err) {
    if (!succeeded(status, err))
        return NULL;
    PyObject *capsule = PyCapsule_New(*graph, capsule_name, destroy_capsule);
    if (capsule == NULL)
        og_graph_destroy(*graph);
    return capsule;
}

PyObject *own_clone(const og_graph *graph) {
    og_error err;
    og_graph *clone = NULL;
    return own(og_graph_clone(graph, &clone, &err), &clone, &err);
}

int to_graph(PyObject *object, void *out_graph) {
    return (*(og_graph **)out_graph = PyCapsule_GetPointer(object, capsule_name)) != NULL;
}

int to_address(PyObject *object, void *out_pointer) {
    *(void **)out_pointer = object != Py_None ? PyLong_AsVoidPtr(object) : NULL;
    return PyErr_Occurred() == NULL;
}

PyObject *address_of(const void *pointer) {
    return pointer != NULL ? PyLong_FromVoidPtr((void *)pointer) : Py_NewRef(Py_None);
}

void *read_addresses(PyObject *list, PyObject *held, size_t *out_count) {
    const Py_ssize_t count = PyList_Size(list);
    void **pointers = count >= 0 ? hold_memory(held, (size_t)count, sizeof *pointers) : NULL;
    for (Py_ssize_t i = 0; pointers != NULL && i < count; i++)
        if (!to_address(PyList_GetItem(list, i), &pointers[i]))
            return NULL;
    *out_count = (size_t)count;
    return pointers;
}

/* It is never destroyed. */
FUNCTION(create_context) {
    og_error err;
    og_context *context = NULL;
    og_context_options options = {sizeof options};
    return PyArg_ParseTuple(args, "i", &options.threads) &&
                   succeeded(og_context_create(&options, &context, &err), &err)
               ? address_of(context)
               : NULL;
}

FUNCTION(create_graph) {
    og_error err;
    og_context *context = NULL;
    og_graph *graph = NULL;
    return PyArg_ParseTuple(args, "|O&", to_address, &context)
               ? own(og_graph_create(context, NULL, &graph, &err), &graph, &err)
               : NULL;
}

FUNCTION(load) {
    og_context *context;
    const char *source;
    Py_ssize_t size;
    int is_path;
    og_load_options options = {sizeof options, .warn = collect_warning};
    if (!PyArg_ParseTuple(args, "O&y#pO", to_address, &context, &source, &size, &is_path,
                          &options.warn_state))
        return NULL;
    og_error err;
    og_graph *graph = NULL;
    PyThreadState *state = PyEval_SaveThread();
    const og_status status =
        is_path ? og_graph_load_with(context, source, &options, &graph, &err)
                : og_graph_load_memory_with(context, source, (size_t)size, &options, &graph, &err);
    PyEval_RestoreThread(state);
    return own(status, &graph, &err);
}

/* It keeps the GIL, so that no other thread edits the graph meanwhile. */
FUNCTION(save) {
    og_graph *graph;
    const char *path;
    Py_ssize_t path_size;
    og_format format;
    int optimize, prepack;
    og_save_options options = {sizeof options, .warn = collect_warning};
    if (!PyArg_ParseTuple(args, "O&z#ippO", to_graph, &graph, &path, &path_size, &format, &optimize,
                          &prepack, &options.warn_state))
        return NULL;
    options.optimize = optimize;
    options.prepack = prepack;
    og_error err;
    if (path != NULL)
        return none_if_succeeded(og_graph_save_with(graph, path, format, &options, &err), &err);
    void *bytes = NULL;
    size_t size = 0;
    const og_status status =
        og_graph_save_memory_with(graph, format, &options, &bytes, &size, &err);
    return own_bytes(status, bytes, size, &err);
}

int to_view_options(PyObject *object, void *out_options) {
    og_view_options *options = out_options;
    *options = (og_view_options){sizeof *options, .warn = collect_warning};
    return PyArg_ParseTuple(object, "ibbnO", &options->format, &options->omit_weights,
                            &options->flat, &options->timed_executions, &options->warn_state);
}

FUNCTION(view_graph) {
    og_graph *graph;
    const char *path;
    og_view_options options;
    og_error err;
    return PyArg_ParseTuple(args, "O&yO&", to_graph, &graph, &path, to_view_options, &options)
               ? none_if_succeeded(og_graph_view(graph, &options, path, &err), &err)
               : NULL;
}

FUNCTION(graph_text) {
    og_graph *graph;
    if (!PyArg_ParseTuple(args, "O&", to_graph, &graph))
        return NULL;
    og_error err;
    void *bytes = NULL;
    size_t size = 0;
    const og_status status = og_graph_view_memory(graph, NULL, &bytes, &size, &err);
    return own_bytes(status, bytes, size, &err);
}

FUNCTION(clone_graph) {
    og_graph *graph;
    return PyArg_ParseTuple(args, "O&", to_graph, &graph) ? own_clone(graph) : NULL;
}

FUNCTION(extract) {
    og_graph *graph, *part = NULL;
    PyObject *held, *input_list, *output_list;
    og_value **inputs, **outputs;
    size_t input_count, output_count;
    if (!PyArg_ParseTuple(args, "OO&OO", &held, to_graph, &graph, &input_list, &output_list) ||
        (inputs = read_addresses(input_list, held, &input_count)) == NULL ||
        (outputs = read_addresses(output_list, held, &output_count)) == NULL)
        return NULL;
    og_error err;
    return own(og_graph_extract(graph, inputs, input_count, outputs, output_count, &part, &err),
               &part, &err);
}

FUNCTION(get_options) {
    og_graph *graph;
    og_graph_options options = {sizeof options};
    if (!PyArg_ParseTuple(args, "O&", to_graph, &graph))
        return NULL;
    og_graph_get_options(graph, &options);
    PyObject *metadata = PyList_New(0);
    for (size_t i = 0; metadata != NULL && i < options.metadata_count; i++)
        append(&metadata, Py_BuildValue("NN", text_of(options.metadata[i].key),
                                        text_of(options.metadata[i].value)));
    return Py_BuildValue("NN", text_of(options.name), metadata);
}

FUNCTION(set_options) {
    og_graph *graph;
    PyObject *held, *pairs;
    const char *name;
    if (!PyArg_ParseTuple(args, "OO&yO!", &held, to_graph, &graph, &name, &PyList_Type, &pairs))
        return NULL;
    og_graph_options options = {sizeof options};
    og_graph_get_options(graph, &options);
    options.name = name;
    options.metadata_count = (size_t)PyList_Size(pairs);
    og_metadata *metadata = hold_memory(held, options.metadata_count, sizeof *metadata);
    if ((options.metadata = metadata) == NULL)
        return NULL;
    for (Py_ssize_t i = 0; i < PyList_Size(pairs); i++)
        if (!PyArg_ParseTuple(PyList_GetItem(pairs, i), "yy", &metadata[i].key, &metadata[i].value))
            return NULL;
    og_error err;
    return none_if_succeeded(og_graph_set_options(graph, &options, &err), &err);
}

static size_t list_parts(const og_graph *graph, int letter, void *out, size_t capacity) {
    return letter == 'n'   ? og_graph_nodes(graph, out, capacity)
           : letter == 'v' ? og_graph_values(graph, out, capacity)
           : letter == 'i' ? og_graph_inputs(graph, out, capacity)
                           : og_graph_outputs(graph, out, capacity);
}

FUNCTION(parts) {
    og_graph *graph;
    PyObject *held;
    const char *which;
    if (!PyArg_ParseTuple(args, "OO&s", &held, to_graph, &graph, &which))
        return NULL;
    const size_t count = list_parts(graph, which[0], NULL, 0);
    void **pointers = hold_memory(held, count, sizeof *pointers);
    if (pointers == NULL)
        return NULL;
    list_parts(graph, which[0], pointers, count);
    PyObject *list = PyList_New(0);
    for (size_t i = 0; list != NULL && i < count; i++)
        append(&list, address_of(pointers[i]));
    return list;
}

FUNCTION(find_value) {
    og_graph *graph;
    const char *name;
    return PyArg_ParseTuple(args, "O&s", to_graph, &graph, &name)
               ? address_of(og_graph_find_named_value(graph, name))
               : NULL;
}

/* Without a value, it removes the output. */
FUNCTION(set_output) {
    og_graph *graph;
    Py_ssize_t index;
    og_output_desc desc = {sizeof desc};
    if (!PyArg_ParseTuple(args, "O&nO&z", to_graph, &graph, &index, to_address, &desc.value,
                          &desc.name))
        return NULL;
    og_error err;
    return none_if_succeeded(
        og_graph_set_output(graph, (size_t)index, desc.value != NULL ? &desc : NULL, &err), &err);
}

static PyObject *apply(og_status (*change)(og_graph *, og_error *), PyObject *args) {
    og_graph *graph;
    og_error err;
    return PyArg_ParseTuple(args, "O&", to_graph, &graph)
               ? none_if_succeeded(change(graph, &err), &err)
               : NULL;
}

FUNCTION(remove_dead) {
    return apply(og_graph_remove_dead, args);
}

FUNCTION(begin) {
    return apply(og_graph_begin, args);
}

FUNCTION(commit) {
    return apply(og_graph_commit, args);
}

FUNCTION(rollback) {
    og_graph *graph;
    if (!PyArg_ParseTuple(args, "O&", to_graph, &graph))
        return NULL;
    og_graph_rollback(graph);
    return Py_NewRef(Py_None);
}

PyMethodDef graph_methods[] = {METHOD(create_context), METHOD(create_graph), METHOD(load),
                               METHOD(save),           METHOD(view_graph),   METHOD(graph_text),
                               METHOD(clone_graph),    METHOD(extract),      METHOD(get_options),
                               METHOD(set_options),    METHOD(parts),        METHOD(find_value),
                               METHOD(set_output),     METHOD(remove_dead),  METHOD(begin),
                               METHOD(commit),         METHOD(rollback),     {NULL}};
