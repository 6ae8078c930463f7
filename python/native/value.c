/* Adding, reading and editing values. */
#include "native.h"

/* A description, with room for what it points to. */
typedef struct draft {
    og_value_desc desc;
    int64_t dims[MAX_RANK];
    const char *dim_names[MAX_RANK];
    array_view data;
} draft;

static bool read_shape(PyObject *shape, draft *d) {
    const Py_ssize_t rank = shape != Py_None ? PyList_Size(shape) : OG_UNKNOWN;
    if (PyErr_Occurred() != NULL)
        return false;
    if (rank != d->desc.rank || d->desc.role == OG_ROLE_CONSTANT)
        d->desc.strides = NULL;
    d->desc.rank = rank < MAX_RANK ? (int)rank : MAX_RANK;
    d->desc.dims = shape != Py_None ? d->dims : NULL;
    d->desc.dim_names = d->dim_names;
    for (int axis = 0; axis < d->desc.rank; axis++) {
        PyObject *dim = PyList_GetItem(shape, axis);
        d->dims[axis] = OG_UNKNOWN;
        d->dim_names[axis] = NULL;
        if (dim == Py_None || PyUnicode_Check(dim) ? !PyArg_Parse(dim, "z", &d->dim_names[axis])
                                                   : !PyArg_Parse(dim, "L", &d->dims[axis]))
            return false;
    }
    return true;
}

/* The array's type and shape become the value's, so that no more is read than it holds. */
static bool read_data(PyObject *array, PyObject *held, draft *d) {
    const og_tensor *data = &d->data.tensor;
    if (!view_array(array, d->desc.dtype, held, &d->data))
        return false;
    d->desc = (og_value_desc){sizeof d->desc,           OG_ROLE_CONSTANT,   .name = d->desc.name,
                              .dtype = data->dtype,     .rank = data->rank, .dims = data->dims,
                              .strides = data->strides, .data = data->data};
    return true;
}

/* Applies a dict of "role", "name", "dtype", and either "shape" or "data". */
static bool read_changes(PyObject *changes, PyObject *held, draft *d) {
    static const og_error refusal = {.message = "a value that has data cannot change its shape"};
    static char *keys[] = {"role", "name", "dtype", "shape", "data", NULL};
    PyObject *nothing = PyTuple_New(0), *shape = NULL, *data = NULL;
    if (!hold(held, nothing) ||
        !PyArg_ParseTupleAndKeywords(nothing, changes, "|iziOO", keys, &d->desc.role, &d->desc.name,
                                     &d->desc.dtype, &shape, &data))
        return false;
    if (shape != NULL && d->desc.data != NULL)
        return succeeded(OG_INVALID_ARGUMENT, &refusal);
    return (shape == NULL || read_shape(shape, d)) && (data == NULL || read_data(data, held, d));
}

FUNCTION(add_value) {
    og_graph *graph;
    PyObject *held, *changes;
    draft d = {{sizeof d.desc}};
    if (!PyArg_ParseTuple(args, "OO&O!", &held, to_graph, &graph, &PyDict_Type, &changes) ||
        !read_changes(changes, held, &d))
        return NULL;
    og_error err;
    og_value *value = NULL;
    return succeeded(og_graph_add_value(graph, &d.desc, &value, &err), &err) ? address_of(value)
                                                                             : NULL;
}

FUNCTION(edit_value) {
    og_value *value;
    PyObject *held, *changes;
    og_error err;
    draft d = {{sizeof d.desc}};
    if (!PyArg_ParseTuple(args, "OO&O!", &held, to_address, &value, &PyDict_Type, &changes) ||
        !succeeded(og_value_get_desc(value, &d.desc, &err), &err) ||
        !read_changes(changes, held, &d))
        return NULL;
    return none_if_succeeded(og_value_set_desc(value, &d.desc, &err), &err);
}

FUNCTION(value_info) {
    og_value *value;
    og_value_info info = {sizeof info};
    if (!PyArg_ParseTuple(args, "O&", to_address, &value))
        return NULL;
    og_value_get_info(value, &info);
    return Py_BuildValue("{sisNsisNsN}", "role", (int)info.role, "name", text_of(info.name),
                         "dtype", (int)info.dtype, "shape",
                         shape_of(info.rank, info.dims, info.dim_names), "producer",
                         address_of(info.producer));
}

FUNCTION(value_data) {
    og_value *value;
    og_error err;
    og_value_desc desc = {sizeof desc};
    if (!PyArg_ParseTuple(args, "O&", to_address, &value) ||
        !succeeded(og_value_get_desc(value, &desc, &err), &err))
        return NULL;
    if (desc.data == NULL)
        return Py_NewRef(Py_None);
    const bool is_open = desc.data_dims != NULL;
    return array_of(&(og_tensor){sizeof(og_tensor), desc.dtype,
                                 is_open ? desc.data_rank : desc.rank,
                                 is_open ? desc.data_dims : desc.dims, NULL, (void *)desc.data});
}

FUNCTION(consumers) {
    og_value *value;
    PyObject *held;
    if (!PyArg_ParseTuple(args, "OO&", &held, to_address, &value))
        return NULL;
    const size_t count = og_value_consumers(value, NULL, 0);
    og_consumer *all = hold_memory(held, count, sizeof *all);
    if (all == NULL)
        return NULL;
    og_value_consumers(value, all, count);
    PyObject *list = PyList_New(0);
    for (size_t i = 0; list != NULL && i < count; i++)
        append(&list, address_of(all[i].node));
    return list;
}

FUNCTION(replace_uses) {
    og_value *value, *replacement;
    og_error err;
    return PyArg_ParseTuple(args, "O&O&", to_address, &value, to_address, &replacement)
               ? none_if_succeeded(og_value_replace_uses(value, replacement, &err), &err)
               : NULL;
}

FUNCTION(remove_value) {
    og_value *value;
    og_error err;
    return PyArg_ParseTuple(args, "O&", to_address, &value)
               ? none_if_succeeded(og_value_remove(value, &err), &err)
               : NULL;
}

PyMethodDef value_methods[] = {
    METHOD(add_value), METHOD(edit_value),   METHOD(value_info),   METHOD(value_data),
    METHOD(consumers), METHOD(replace_uses), METHOD(remove_value), {NULL}};
