/* One call from Python: binding its arrays, executing, and handing back the results. */
#include "session.h"

/* From this size on, it pays to find an output's shape first, and have it written to its array. */
enum { LARGE_OUTPUT_ELEMENTS = 1 << 14 };

static runner *executing;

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

typedef struct call {
    session *session;
    runner *runner;
    PyObject *held;
} call;

static bool begin_call(PyObject *capsule, call *out_call) {
    *out_call = (call){.held = PyList_New(0)};
    if (out_call->held != NULL && to_session(capsule, &out_call->session))
        out_call->runner = take_runner(out_call->session);
    if (out_call->runner == NULL)
        Py_XDECREF(out_call->held);
    return out_call->runner != NULL;
}

static PyObject *end_call(const call *c, PyObject *result) {
    c->runner->next = c->session->idle;
    c->session->idle = c->runner;
    Py_DECREF(c->held);
    return result;
}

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
    if (is_on_device(value))
        return view_device_tensor(value, held, view);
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
    binder *bind = is_given && is_on_device(value) ? og_run_bind_device_input : og_run_bind_input;
    return succeeded(bind(c->runner->run, port->name, tensor, &err), &err);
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
        if (!(is_on_device(value) ? view_device_tensor : view_writable_array)(value, c->held,
                                                                              &view))
            return blame("output", port);
        binder *bind = is_on_device(value) ? og_run_bind_device_output : og_run_bind_output;
        if (!succeeded(bind(run, port->name, &view.tensor, &err), &err))
            return false;
    }
    return true;
}

static og_status call_listed(run_step *step, runner *r, PyObject *options, og_error *err) {
    *r = (runner){r->run, options, executing};
    executing = r;
    const og_status status = call_interruptibly(step, r->run, err);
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
static bool take_step(const call *c, run_step *step, PyObject *options) {
    for (og_error err; may_execute(options);) {
        const og_status status = call_listed(step, c->runner, options, &err);
        if (status == OG_CANCELLED && PyErr_CheckSignals() < 0)
            return false;
        if (status != OG_CANCELLED || c->session->has_variables)
            return succeeded(status, &err);
    }
    return false;
}

static bool is_large(const og_tensor *tensor) {
    if (tensor == NULL || is_packed(tensor->dtype))
        return false;
    double count = 1;
    for (int axis = 0; axis < tensor->rank; axis++)
        count *= (double)tensor->dims[axis];
    return count >= LARGE_OUTPUT_ELEMENTS;
}

/* `out`, with a new array for each large output whose shape the plan knows. It is borrowed. */
static PyObject *with_new_arrays(const call *c, PyObject *names, PyObject *options, PyObject *out) {
    if (!take_step(c, og_run_prepare, options) || PyErr_CheckSignals() < 0)
        return NULL;
    PyObject *all = out != Py_None ? PyDict_Copy(out) : PyDict_New();
    if (!hold(c->held, all))
        return NULL;
    for (Py_ssize_t i = 0; i < PyTuple_Size(names); i++) {
        size_t index;
        PyObject *name = PyTuple_GetItem(names, i);
        if (!find_output(c, name, &index))
            return NULL;
        const og_tensor *planned = og_run_planned_output(c->runner->run, index);
        if (!is_large(planned) || PyDict_GetItem(all, name) != NULL)
            continue;
        PyObject *array = empty_like(planned);
        if (!hold(c->held, array) || PyDict_SetItem(all, name, array) < 0)
            return NULL;
    }
    return all;
}

static PyObject *result_of(const call *c, PyObject *name, PyObject *out) {
    size_t index;
    if (!find_output(c, name, &index))
        return NULL;
    const og_tensor *output = og_run_output(c->runner->run, index);
    c->session->has_large_outputs |= is_large(output);
    PyObject *given = out != Py_None ? PyDict_GetItem(out, name) : NULL;
    return given != NULL ? Py_NewRef(given) : object_of(output);
}

static PyObject *perform(const call *c, PyObject *names, PyObject *feed, PyObject *options,
                         PyObject *out) {
    for (Py_ssize_t i = 0; i < PyTuple_Size(names); i++)
        if (!find_output(c, PyTuple_GetItem(names, i), &(size_t){0}))
            return NULL;
    if (!bind_inputs(c, feed) ||
        (c->session->has_large_outputs &&
         (out = with_new_arrays(c, names, options, out)) == NULL) ||
        !bind_outputs(c, out) || !take_step(c, og_run_execute, options))
        return NULL;
    c->session->has_large_outputs = false;
    PyObject *results = PyList_New(0);
    for (Py_ssize_t i = 0; results != NULL && i < PyTuple_Size(names); i++)
        append(&results, result_of(c, PyTuple_GetItem(names, i), out));
    return results;
}

/* Its arguments are not in a tuple, which would slow a small model's call. */
static PyObject *run(PyObject *module, PyObject *const *args, Py_ssize_t count) {
    (void)module;
    if (count != 5 || !PyTuple_Check(args[1]) || !PyDict_Check(args[2])) {
        PyErr_BadArgument();
        return NULL;
    }
    call c;
    return begin_call(args[0], &c) ? end_call(&c, perform(&c, args[1], args[2], args[3], args[4]))
                                   : NULL;
}

/* A layout is a rank, followed by the dimensions and the strides. */
static bool bind_at(const call *c, const int64_t *layouts, PyObject *addresses) {
    const og_session *core = c->session->core;
    const size_t inputs = og_session_input_count(core);
    for (size_t i = 0; i < inputs + og_session_output_count(core); i++) {
        const og_port *port =
            i < inputs ? og_session_input(core, i) : og_session_output(core, i - inputs);
        const int rank = (int)*layouts++;
        og_tensor tensor = {sizeof tensor, port->dtype, rank, layouts, layouts + rank};
        layouts = tensor.strides + rank;
        PyObject *address = PyList_GetItem(addresses, (Py_ssize_t)i);
        binder *bind = i < inputs ? og_run_bind_input : og_run_bind_output;
        og_error err;
        if (address == NULL || !to_address(address, &tensor.data) ||
            !succeeded(bind(c->runner->run, port->name, &tensor, &err), &err))
            return false;
    }
    return true;
}

FUNCTION(run_at) {
    PyObject *capsule, *addresses;
    const int64_t *layouts;
    Py_ssize_t size;
    call c;
    if (!PyArg_ParseTuple(args, "Oy#O", &capsule, &layouts, &size, &addresses) ||
        !begin_call(capsule, &c))
        return NULL;
    const bool has_run = bind_at(&c, layouts, addresses) && take_step(&c, og_run_execute, Py_None);
    return end_call(&c, has_run ? Py_NewRef(Py_None) : NULL);
}

static PyObject *write_view(const call *c, PyObject *feed, const og_view_options *options,
                            const char *path) {
    if (!bind_inputs(c, feed) || !bind_outputs(c, Py_None))
        return NULL;
    og_error err;
    PyThreadState *state = PyEval_SaveThread();
    const og_status status = og_run_view(c->runner->run, options, path, &err);
    PyEval_RestoreThread(state);
    return none_if_succeeded(status, &err);
}

FUNCTION(view_run) {
    PyObject *capsule, *feed;
    const char *path;
    og_view_options options;
    call c;
    return PyArg_ParseTuple(args, "OO!yO&", &capsule, &PyDict_Type, &feed, &path, to_view_options,
                            &options) &&
                   begin_call(capsule, &c)
               ? end_call(&c, write_view(&c, feed, &options, path))
               : NULL;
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

PyMethodDef run_methods[] = {{"run", (PyCFunction)(void (*)(void))run, METH_FASTCALL},
                             METHOD(run_at),
                             METHOD(view_run),
                             METHOD(cancel),
                             {NULL}};
