/* Opening and describing sessions. */
#include "session.h"

static const char capsule_name[] = "opgraph.Session";

static void destroy_idle_runs(session *s) {
    while (s->idle != NULL) {
        runner *r = s->idle;
        s->idle = r->next;
        og_run_destroy(r->run);
        PyMem_Free(r);
    }
}

static void close_session(session *s) {
    destroy_idle_runs(s);
    og_session_close(s->core);
    Py_XDECREF(s->input_names);
    Py_XDECREF(s->output_indices);
    PyMem_Free(s);
}

static void destroy_capsule(PyObject *capsule) {
    close_session(PyCapsule_GetPointer(capsule, capsule_name));
}

int to_session(PyObject *object, void *out_session) {
    return (*(session **)out_session = PyCapsule_GetPointer(object, capsule_name)) != NULL;
}

static bool index_ports(session *s) {
    s->input_names = PyList_New(0);
    for (size_t i = 0; s->input_names != NULL && i < og_session_input_count(s->core); i++) {
        s->has_variables |= og_session_input(s->core, i)->is_variable;
        append(&s->input_names, text_of(og_session_input(s->core, i)->name));
    }
    PyObject *pairs = s->input_names != NULL ? PyList_New(0) : NULL;
    for (size_t i = 0; pairs != NULL && i < og_session_output_count(s->core); i++)
        append(&pairs, Py_BuildValue("Nn", text_of(og_session_output(s->core, i)->name), i));
    if (pairs != NULL)
        s->output_indices = PyObject_CallFunctionObjArgs((PyObject *)&PyDict_Type, pairs, NULL);
    Py_XDECREF(pairs);
    return s->output_indices != NULL;
}

FUNCTION(open_session) {
    og_graph *graph;
    PyObject *held, *knobs;
    int allows_bfloats;
    og_session_options options = {sizeof options};
    if (!PyArg_ParseTuple(args, "OO&zznOp", &held, to_graph, &graph, &options.engine,
                          &options.disabled, &options.max_plans, &knobs, &allows_bfloats) ||
        (options.knobs = read_attrs(knobs, held, &options.knob_count)) == NULL)
        return NULL;
    options.precision = allows_bfloats ? OG_BF16 : OG_F32;
    session *s = PyMem_Calloc(1, sizeof *s);
    if (s == NULL)
        return PyErr_NoMemory();
    og_error err;
    PyThreadState *state = PyEval_SaveThread();
    const og_status status = og_session_open_graph(graph, &options, &s->core, &err);
    PyEval_RestoreThread(state);
    PyObject *capsule = succeeded(status, &err) && index_ports(s)
                            ? PyCapsule_New(s, capsule_name, destroy_capsule)
                            : NULL;
    if (capsule == NULL)
        close_session(s);
    return capsule;
}

FUNCTION(ports) {
    session *s;
    int of_outputs;
    if (!PyArg_ParseTuple(args, "O&p", to_session, &s, &of_outputs))
        return NULL;
    PyObject *list = PyList_New(0);
    for (size_t i = 0; list != NULL; i++) {
        const og_port *port = (of_outputs ? og_session_output : og_session_input)(s->core, i);
        if (port == NULL)
            break;
        append(&list, Py_BuildValue("NiNN", text_of(port->name), (int)port->dtype,
                                    shape_of(port->rank, port->dims, port->dim_names),
                                    PyBool_FromLong(port->has_default)));
    }
    return list;
}

FUNCTION(trim) {
    session *s;
    if (!PyArg_ParseTuple(args, "O&", to_session, &s))
        return NULL;
    destroy_idle_runs(s);
    PyThreadState *state = PyEval_SaveThread();
    og_session_trim(s->core);
    PyEval_RestoreThread(state);
    Py_RETURN_NONE;
}

FUNCTION(find_device) {
    const char *engine;
    int index;
    if (!PyArg_ParseTuple(args, "si", &engine, &index))
        return NULL;
    og_error err;
    char name[OG_DEVICE_NAME_SIZE];
    return succeeded(og_gpu_find_device(engine, index, name, &err), &err) ? text_of(name) : NULL;
}

PyMethodDef session_methods[] = {
    METHOD(find_device), METHOD(open_session), METHOD(ports), METHOD(trim), {NULL}};
