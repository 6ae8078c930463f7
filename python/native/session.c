/* Sessions and their runs. The GIL guards both lists of runs. */
#include "native.h"

typedef struct runner {
    og_run *run;
    PyObject *options; /* the RunOptions that it is executing under */
    struct runner *next;
} runner;

typedef struct session {
    og_session *core;
    PyObject *input_names;    /* a list */
    PyObject *output_indices; /* a dict by name */
    bool has_variables;
    runner *idle;
} session;

static const char capsule_name[] = "opgraph.Session";
static runner *executing;

static void close_session(session *s) {
    for (runner *r = s->idle, *next; r != NULL; r = next) {
        next = r->next;
        og_run_destroy(r->run);
        PyMem_Free(r);
    }
    og_session_close(s->core);
    Py_XDECREF(s->input_names);
    Py_XDECREF(s->output_indices);
    PyMem_Free(s);
}

static void destroy_capsule(PyObject *capsule) {
    close_session(PyCapsule_GetPointer(capsule, capsule_name));
}

static int to_session(PyObject *object, void *out_session) {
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
    og_session_options options = {sizeof options};
    if (!PyArg_ParseTuple(args, "OO&zznO", &held, to_graph, &graph, &options.engine,
                          &options.disabled, &options.max_plans, &knobs) ||
        (options.knobs = read_attrs(knobs, held, &options.knob_count)) == NULL)
        return NULL;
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

static runner *take_runner(session *s) {
    runner *r = s->idle;
    if (r != NULL) {
        s->idle = r->next;
        return r;
    }
    og_error err;
    r = PyMem_Calloc(1, sizeof *r);
    if (r != NULL && succeeded(og_run_create(s->core, &r->run, &err), &err))
        return r;
    if (r == NULL)
        PyErr_NoMemory();
    PyMem_Free(r);
    return NULL;
}

static void return_runner(session *s, runner *r) {
    r->next = s->idle;
    s->idle = r;
}

/* One call from Python. */
typedef struct call {
    session *session;
    runner *runner;
    PyObject *held;
} call;

typedef og_status binder(og_run *run, const char *name, const og_tensor *tensor, og_error *err);

/* Unbinds by a name of the caller's, so that the library refuses one that the model lacks. */
static bool check_name(const call *c, binder *bind, PyObject *name) {
    if (!PyUnicode_Check(name))
        return PyErr_Format(PyExc_TypeError, "a tensor's name must be a str, not %R", name) != NULL;
    og_error err;
    const char *text = PyUnicode_AsUTF8AndSize(name, NULL);
    return text != NULL && succeeded(bind(c->runner->run, text, NULL, &err), &err);
}

static bool check_names(const call *c, binder *bind, PyObject *dict) {
    PyObject *name = NULL;
    for (Py_ssize_t position = 0; PyDict_Next(dict, &position, &name, NULL);)
        if (!check_name(c, bind, name))
            return false;
    return true;
}

/* Says which tensor an array that could not be read was meant for. */
static bool blame(const char *what, const og_port *port) {
    PyObject *type, *error, *traceback;
    PyErr_Fetch(&type, &error, &traceback);
    PyErr_NormalizeException(&type, &error, &traceback);
    Py_XDECREF(PyObject_CallMethod(error, "add_note", "N",
                                   PyUnicode_FromFormat("in %s '%s'", what, port->name)));
    PyErr_Restore(type, error, traceback);
    return false;
}

static bool view_input(const og_port *port, PyObject *value, PyObject *held, array_view *view) {
    const og_dtype dtype = port->dtype & ~(OG_SEQUENCE | OG_OPTIONAL);
    if (port->dtype & OG_SEQUENCE)
        return view_sequence(value, dtype, held, view);
    return port->is_variable ? view_writable_array(value, held, view)
                             : view_array(value, dtype, held, view);
}

/* `value` may be NULL. */
static bool bind_input(const call *c, const og_port *port, PyObject *value) {
    og_error err;
    array_view view;
    const bool is_given = value != NULL && value != Py_None;
    if (is_given && !view_input(port, value, c->held, &view))
        return blame("input", port);
    const og_tensor *tensor = is_given ? &view.tensor : NULL;
    return succeeded(og_run_bind_input(c->runner->run, port->name, tensor, &err), &err);
}

/* Every port is bound or unbound anew, since the arrays of the last call may be gone. */
static bool bind_inputs(const call *c, PyObject *feed) {
    PyObject *names = c->session->input_names;
    Py_ssize_t used = 0;
    for (Py_ssize_t i = 0; i < PyList_Size(names); i++) {
        PyObject *value = PyDict_GetItem(feed, PyList_GetItem(names, i));
        used += value != NULL;
        if (!bind_input(c, og_session_input(c->session->core, (size_t)i), value))
            return false;
    }
    return used == PyDict_Size(feed) || check_names(c, og_run_bind_input, feed);
}

static bool find_output(const call *c, PyObject *name, size_t *out_index) {
    PyObject *index = PyDict_GetItem(c->session->output_indices, name);
    if (index == NULL && check_name(c, og_run_bind_output, name))
        PyErr_SetObject(PyExc_KeyError, name); /* it has a zero byte */
    if (index != NULL)
        *out_index = PyLong_AsSize_t(index);
    return index != NULL;
}

static bool bind_outputs(const call *c, PyObject *out) {
    og_error err;
    const og_session *core = c->session->core;
    og_run *run = c->runner->run;
    for (size_t i = 0; i < og_session_output_count(core); i++)
        if (!succeeded(og_run_bind_output(run, og_session_output(core, i)->name, NULL, &err), &err))
            return false;
    PyObject *name = NULL, *value = NULL;
    for (Py_ssize_t position = 0; out != Py_None && PyDict_Next(out, &position, &name, &value);) {
        size_t index;
        array_view view;
        if (!find_output(c, name, &index))
            return false;
        const og_port *port = og_session_output(core, index);
        if (!view_writable_array(value, c->held, &view))
            return blame("output", port);
        if (!succeeded(og_run_bind_output(run, port->name, &view.tensor, &err), &err))
            return false;
    }
    return true;
}

static og_status execute_listed(runner *r, PyObject *options, og_error *err) {
    *r = (runner){r->run, options, executing};
    executing = r;
    const og_status status = execute_interruptibly(r->run, err);
    runner **link = &executing;
    while (*link != r)
        link = &(*link)->next;
    *link = r->next;
    return status;
}

static bool may_execute(PyObject *options) {
    static const og_error refusal = {.message = "the run's options say to terminate"};
    PyObject *flag =
        options != Py_None ? PyObject_GetAttrString(options, "_terminate") : Py_NewRef(Py_False);
    const bool is_set = flag == Py_True;
    Py_XDECREF(flag);
    return flag != NULL && (!is_set || succeeded(OG_CANCELLED, &refusal));
}

/* A run starts over after a signal whose handler returns, unless it may have written variables. */
static bool execute(const call *c, PyObject *options) {
    for (og_error err; may_execute(options);) {
        const og_status status = execute_listed(c->runner, options, &err);
        if (status == OG_CANCELLED && PyErr_CheckSignals() < 0)
            return false;
        if (status != OG_CANCELLED || c->session->has_variables)
            return succeeded(status, &err);
    }
    return false;
}

static PyObject *result_of(const call *c, PyObject *name, PyObject *out) {
    size_t index;
    PyObject *given = out != Py_None ? PyDict_GetItem(out, name) : NULL;
    if (given != NULL)
        return Py_NewRef(given);
    return find_output(c, name, &index) ? object_of(og_run_output(c->runner->run, index)) : NULL;
}

static PyObject *perform(const call *c, PyObject *names, PyObject *feed, PyObject *options,
                         PyObject *out) {
    for (Py_ssize_t i = 0; i < PyTuple_Size(names); i++)
        if (!find_output(c, PyTuple_GetItem(names, i), &(size_t){0}))
            return NULL;
    if (!bind_inputs(c, feed) || !bind_outputs(c, out) || !execute(c, options))
        return NULL;
    PyObject *results = PyList_New(0);
    for (Py_ssize_t i = 0; results != NULL && i < PyTuple_Size(names); i++)
        append(&results, result_of(c, PyTuple_GetItem(names, i), out));
    return results;
}

/* run(session, names: tuple, feed: dict, options, out: dict | None). It is called the fast way. */
static PyObject *run(PyObject *module, PyObject *const *args, Py_ssize_t count) {
    (void)module;
    call c;
    if (count != 5 || !PyTuple_Check(args[1]) || !PyDict_Check(args[2])) {
        PyErr_BadArgument();
        return NULL;
    }
    if (!to_session(args[0], &c.session) || (c.runner = take_runner(c.session)) == NULL)
        return NULL;
    c.held = PyList_New(0);
    PyObject *results = c.held != NULL ? perform(&c, args[1], args[2], args[3], args[4]) : NULL;
    return_runner(c.session, c.runner);
    Py_XDECREF(c.held);
    return results;
}

FUNCTION(cancel) {
    PyObject *options;
    if (!PyArg_ParseTuple(args, "O", &options))
        return NULL;
    bool is_any = false;
    for (const runner *r = executing; r != NULL; r = r->next) {
        is_any |= r->options == options;
        if (r->options == options)
            og_run_cancel(r->run);
    }
    return PyBool_FromLong(is_any);
}

PyMethodDef session_methods[] = {METHOD(open_session),
                                 METHOD(ports),
                                 {"run", (PyCFunction)(void (*)(void))run, METH_FASTCALL},
                                 METHOD(cancel),
                                 {NULL}};
