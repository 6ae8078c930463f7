/* The module opgraph._native, and the helpers that all its files use. */
#include "native.h"

#include <string.h>

static PyObject *errors; /* the module opgraph._errors */

PyObject *text_of(const char *text) {
    return PyUnicode_DecodeUTF8(text, text != NULL ? (Py_ssize_t)strlen(text) : 0,
                                "surrogateescape");
}

/* A message may have been cut short inside a character, and must be fit to print. */
static PyObject *message_of(const char *message) {
    return PyUnicode_DecodeUTF8(message, (Py_ssize_t)strlen(message), "backslashreplace");
}

bool succeeded(og_status status, const og_error *err) {
    if (status == OG_OK)
        return true;
    PyObject *type = PyObject_CallMethod(errors, "class_of", "i", (int)status);
    PyObject *message = type != NULL ? message_of(err->message) : NULL;
    if (message != NULL)
        PyErr_SetObject(type, message);
    Py_XDECREF(message);
    Py_XDECREF(type);
    return false;
}

PyObject *none_if_succeeded(og_status status, const og_error *err) {
    return succeeded(status, err) ? Py_NewRef(Py_None) : NULL;
}

PyObject *own_bytes(og_status status, void *bytes, size_t size, const og_error *err) {
    PyObject *copy =
        succeeded(status, err) ? PyBytes_FromStringAndSize(bytes, (Py_ssize_t)size) : NULL;
    og_bytes_free(bytes);
    return copy;
}

void collect_warning(void *list, const char *message) {
    const PyGILState_STATE state = PyGILState_Ensure();
    if (!hold(list, message_of(message)))
        PyErr_WriteUnraisable(list);
    PyGILState_Release(state);
}

bool hold(PyObject *held, PyObject *object) {
    const bool is_held = object != NULL && PyList_Append(held, object) == 0;
    Py_XDECREF(object);
    return is_held;
}

void *hold_memory(PyObject *held, size_t count, size_t size) {
    PyObject *bytes = PyBytes_FromStringAndSize(NULL, (Py_ssize_t)(count * size));
    return hold(held, bytes) ? memset(PyBytes_AsString(bytes), 0, count * size) : NULL;
}

void append(PyObject **list, PyObject *item) {
    if (*list == NULL)
        Py_XDECREF(item);
    else if (!hold(*list, item))
        Py_CLEAR(*list);
}

PyObject *shape_of(int rank, const int64_t *dims, const char *const *names) {
    if (rank == OG_UNKNOWN)
        return Py_NewRef(Py_None);
    PyObject *shape = PyList_New(0);
    for (int axis = 0; shape != NULL && axis < rank; axis++) {
        const char *name = names != NULL ? names[axis] : NULL;
        append(&shape, dims[axis] != OG_UNKNOWN ? PyLong_FromLongLong(dims[axis])
                       : name != NULL           ? text_of(name)
                                                : Py_NewRef(Py_None));
    }
    return shape;
}

PyMODINIT_FUNC PyInit__native(void); // NOLINT(*reserved-identifier,cert-dcl*): Python's name

PyMODINIT_FUNC PyInit__native(void) {
    static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "opgraph._native", NULL, -1};
    errors = PyImport_ImportModule("opgraph._errors");
    if (errors == NULL || !import_numpy() || !prepare_interrupts())
        return NULL;
    PyObject *module = PyModule_Create(&definition);
    if (module != NULL && (PyModule_AddFunctions(module, tensor_methods) < 0 ||
                           PyModule_AddFunctions(module, graph_methods) < 0 ||
                           PyModule_AddFunctions(module, node_methods) < 0 ||
                           PyModule_AddFunctions(module, value_methods) < 0 ||
                           PyModule_AddFunctions(module, session_methods) < 0 ||
                           PyModule_AddFunctions(module, run_methods) < 0 ||
                           PyModule_AddFunctions(module, partition_methods) < 0 ||
                           PyModule_AddFunctions(module, openmp_methods) < 0 ||
                           PyModule_AddStringConstant(module, "VERSION", og_version()) < 0))
        Py_CLEAR(module);
    return module;
}
