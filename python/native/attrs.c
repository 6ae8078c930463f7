/* The attributes of ops, and the knobs of engines. Lists of numbers travel in as packed bytes. */
#include "native.h"

static bool read_strings(PyObject *list, PyObject *held, og_strings *out) {
    const Py_ssize_t count = PyList_Size(list);
    const char **texts = count >= 0 ? hold_memory(held, (size_t)count, sizeof *texts) : NULL;
    for (Py_ssize_t i = 0; texts != NULL && i < count; i++)
        if (!PyArg_Parse(PyList_GetItem(list, i), "s", &texts[i]))
            return false;
    *out = (og_strings){texts, count};
    return texts != NULL;
}

static bool read_tensor(PyObject *array, PyObject *held, const og_tensor **out) {
    array_view *view = hold_memory(held, 1, sizeof *view);
    if (view == NULL || !view_array(array, OG_DTYPE_UNSET, held, view))
        return false;
    *out = &view->tensor;
    return true;
}

static bool read_numbers(PyObject *bytes, Py_ssize_t item_size, void *out_data,
                         int64_t *out_count) {
    Py_ssize_t size = 0;
    const bool is_read = PyArg_Parse(bytes, "y#", out_data, &size);
    *out_count = size / item_size;
    return is_read;
}

static bool read_value(PyObject *given, og_attr_kind kind, PyObject *held, og_attr_value *out) {
    switch (kind) {
    case OG_KIND_BOOL:
        out->b = given == Py_True;
        return true;
    case OG_KIND_INT:
        return PyArg_Parse(given, "L", &out->i);
    case OG_KIND_FLOAT:
        return PyArg_Parse(given, "d", &out->f);
    case OG_KIND_STRING:
        return PyArg_Parse(given, "s", &out->string);
    case OG_KIND_BOOLS:
        return read_numbers(given, sizeof(bool), &out->bools.data, &out->bools.count);
    case OG_KIND_INTS:
        return read_numbers(given, sizeof(int64_t), &out->ints.data, &out->ints.count);
    case OG_KIND_FLOATS:
        return read_numbers(given, sizeof(double), &out->floats.data, &out->floats.count);
    case OG_KIND_STRINGS:
        return read_strings(given, held, &out->strings);
    case OG_KIND_TENSOR:
        return read_tensor(given, held, &out->tensor);
    default:
        return to_graph(given, &out->graph);
    }
}

const og_attr *read_attrs(PyObject *list, PyObject *held, size_t *out_count) {
    const Py_ssize_t count = PyList_Size(list);
    og_attr *attrs = count >= 0 ? hold_memory(held, (size_t)count, sizeof *attrs) : NULL;
    for (Py_ssize_t i = 0; attrs != NULL && i < count; i++) {
        const char *kind;
        PyObject *value;
        if (!PyArg_ParseTuple(PyList_GetItem(list, i), "ssO", &attrs[i].name, &kind, &value))
            return NULL;
        og_attr_kind_from_name(kind, &attrs[i].kind);
        if (!read_value(value, attrs[i].kind, held, &attrs[i].value))
            return NULL;
    }
    *out_count = (size_t)count;
    return attrs;
}

static PyObject *list_of(og_dtype dtype, const void *data, int64_t count) {
    PyObject *array =
        array_of(&(og_tensor){sizeof(og_tensor), dtype, 1, &count, NULL, (void *)data});
    PyObject *list = array != NULL ? PyObject_CallMethod(array, "tolist", NULL) : NULL;
    Py_XDECREF(array);
    return list;
}

static PyObject *list_of_texts(og_strings texts) {
    PyObject *list = PyList_New(0);
    for (int64_t i = 0; list != NULL && i < texts.count; i++)
        append(&list, text_of(texts.data[i]));
    return list;
}

PyObject *attr_value_of(const og_attr *attr) {
    const og_attr_value *value = &attr->value;
    switch (attr->kind) {
    case OG_KIND_BOOL:
        return PyBool_FromLong(value->b);
    case OG_KIND_INT:
        return PyLong_FromLongLong(value->i);
    case OG_KIND_FLOAT:
        return PyFloat_FromDouble(value->f);
    case OG_KIND_STRING:
        return text_of(value->string);
    case OG_KIND_BOOLS:
        return list_of(OG_BOOL, value->bools.data, value->bools.count);
    case OG_KIND_INTS:
        return list_of(OG_I64, value->ints.data, value->ints.count);
    case OG_KIND_FLOATS:
        return list_of(OG_F64, value->floats.data, value->floats.count);
    case OG_KIND_STRINGS:
        return list_of_texts(value->strings);
    case OG_KIND_TENSOR:
        return array_of(value->tensor);
    default:
        return own_clone(value->graph);
    }
}
