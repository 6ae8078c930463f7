/* NumPy's arrays as tensors and back. They are reached through the buffer protocol, so that
 * building needs no NumPy, and element types are known by their names, as are those of ml_dtypes.
 */
#include "native.h"

#include <string.h>

enum { DTYPE_LIMIT = 64 };

static PyObject *arrays; /* the module opgraph._arrays */
static PyObject *ndarray, *empty, *device_tensor, *dtype_word;

/* What has been met so far, each way. */
static PyObject *numbers_of_dtypes, *numpy_dtypes[DTYPE_LIMIT];

bool import_numpy(void) {
    PyObject *numpy = PyImport_ImportModule("numpy");
    const bool is_whole = numpy != NULL && (ndarray = PyObject_GetAttrString(numpy, "ndarray")) &&
                          (empty = PyObject_GetAttrString(numpy, "empty")) &&
                          (arrays = PyImport_ImportModule("opgraph._arrays")) &&
                          (device_tensor = PyObject_GetAttrString(arrays, "DeviceTensor")) &&
                          (dtype_word = PyUnicode_InternFromString("dtype")) &&
                          (numbers_of_dtypes = PyDict_New());
    Py_XDECREF(numpy);
    return is_whole;
}

/* A borrowed reference. */
static PyObject *numpy_dtype(og_dtype dtype) {
    if (numpy_dtypes[dtype] == NULL)
        numpy_dtypes[dtype] = PyObject_CallMethod(arrays, "dtype_named", "s", og_dtype_name(dtype));
    return numpy_dtypes[dtype];
}

static bool learn_dtype(PyObject *dtype, og_dtype *out_dtype) {
    PyObject *name = PyObject_Str(dtype); /* which is no plain name if the bytes are swapped */
    const char *text = name != NULL ? PyUnicode_AsUTF8AndSize(name, NULL) : NULL;
    *out_dtype = OG_DTYPE_UNSET;
    if (text != NULL)
        og_dtype_from_name(text, out_dtype);
    Py_XDECREF(name);
    PyObject *number = text != NULL ? PyLong_FromLong(*out_dtype) : NULL;
    const bool is_learnt = number != NULL && PyDict_SetItem(numbers_of_dtypes, dtype, number) == 0;
    Py_XDECREF(number);
    return is_learnt;
}

/* The type is unset if the library has no such one. */
static bool find_dtype(PyObject *array, og_dtype *out_dtype) {
    PyObject *dtype = PyObject_GetAttr(array, dtype_word);
    if (dtype == NULL)
        return false;
    PyObject *number = PyDict_GetItem(numbers_of_dtypes, dtype);
    if (number != NULL)
        *out_dtype = (og_dtype)PyLong_AsLong(number);
    const bool is_found = number != NULL || learn_dtype(dtype, out_dtype);
    Py_DECREF(dtype);
    return is_found;
}

/* Leaves the type unset unless the library could address the elements where they lie. */
static bool describe(PyObject *array, int flags, array_view *view) {
    og_dtype dtype = OG_DTYPE_UNSET;
    Py_buffer buffer;
    view->tensor.dtype = OG_DTYPE_UNSET;
    if (!PyObject_TypeCheck(array, (PyTypeObject *)ndarray))
        return true;
    if (!find_dtype(array, &dtype))
        return false;
    if (dtype == OG_DTYPE_UNSET)
        return true;
    if (PyObject_GetBuffer(array, &buffer, PyBUF_STRIDES | flags) < 0)
        return false;
    uintptr_t offsets = (uintptr_t)buffer.buf;
    for (int axis = 0; axis < buffer.ndim; axis++) {
        view->dims[axis] = buffer.shape[axis];
        view->strides[axis] = buffer.strides[axis] / buffer.itemsize;
        offsets |= (uintptr_t)buffer.strides[axis];
    }
    if ((offsets & (uintptr_t)(buffer.itemsize - 1)) == 0)
        view->tensor = (og_tensor){sizeof(og_tensor), dtype,         buffer.ndim,
                                   view->dims,        view->strides, buffer.buf};
    PyBuffer_Release(&buffer);
    return true;
}

static bool pack(PyObject *array, PyObject *held, og_tensor *tensor) {
    PyObject *bytes =
        PyObject_CallMethod(arrays, "pack", "Oi", array, og_dtype_bits(tensor->dtype));
    if (!hold(held, bytes))
        return false;
    tensor->strides = NULL;
    tensor->data = PyBytes_AsString(bytes);
    return tensor->data != NULL;
}

bool view_array(PyObject *value, og_dtype dtype, PyObject *held, array_view *out_view) {
    og_tensor *tensor = &out_view->tensor;
    if (!hold(held, Py_NewRef(value)) || !describe(value, 0, out_view))
        return false;
    if (tensor->dtype == OG_DTYPE_UNSET) {
        value = PyObject_CallMethod(arrays, "as_array", "Oz", value,
                                    dtype != OG_DTYPE_UNSET ? og_dtype_name(dtype) : NULL);
        if (!hold(held, value) || !describe(value, 0, out_view))
            return false;
    }
    if (tensor->dtype == OG_DTYPE_UNSET) {
        Py_XDECREF(PyObject_CallMethod(arrays, "refuse_type", "O", value));
        return false;
    }
    return !is_packed(tensor->dtype) || pack(value, held, tensor);
}

bool view_writable_array(PyObject *value, PyObject *held, array_view *out_view) {
    static const og_error refusal = {.message =
                                         "only a NumPy array of aligned numbers, of 8 bits "
                                         "or more in this machine's byte order, can be written"};
    if (!hold(held, Py_NewRef(value)) || !describe(value, PyBUF_WRITABLE, out_view))
        return false;
    const og_dtype dtype = out_view->tensor.dtype;
    return (dtype != OG_DTYPE_UNSET && !is_packed(dtype)) ||
           succeeded(OG_INVALID_ARGUMENT, &refusal);
}

bool is_on_device(PyObject *value) {
    return Py_IS_TYPE(value, (PyTypeObject *)device_tensor);
}

bool view_device_tensor(PyObject *value, PyObject *held, array_view *out_view) {
    static const og_error refusal = {.message = "the tensor has too many axes"};
    PyObject *address, *shape, *strides, *owner;
    int dtype;
    if (!hold(held, Py_NewRef(value)) ||
        !PyArg_ParseTuple(value, "OiO!O!O", &address, &dtype, &PyTuple_Type, &shape, &PyTuple_Type,
                          &strides, &owner))
        return false;
    const Py_ssize_t rank = PyTuple_Size(shape);
    const bool has_strides = PyTuple_Size(strides) == rank;
    if (rank > MAX_RANK)
        return succeeded(OG_INVALID_ARGUMENT, &refusal);
    for (Py_ssize_t axis = 0; axis < rank && !PyErr_Occurred(); axis++) {
        out_view->strides[axis] =
            has_strides ? PyLong_AsLongLong(PyTuple_GetItem(strides, axis)) : 0;
        out_view->dims[axis] = PyLong_AsLongLong(PyTuple_GetItem(shape, axis));
    }
    void *data = PyErr_Occurred() ? NULL : PyLong_AsVoidPtr(address);
    out_view->tensor = (og_tensor){sizeof(og_tensor),
                                   dtype,
                                   (int)rank,
                                   out_view->dims,
                                   has_strides ? out_view->strides : NULL,
                                   data};
    return !PyErr_Occurred();
}

bool view_sequence(PyObject *value, og_dtype dtype, PyObject *held, array_view *out_view) {
    PyObject *arrays_given = PySequence_Tuple(value);
    if (!hold(held, arrays_given))
        return false;
    const Py_ssize_t count = PyTuple_Size(arrays_given);
    array_view *views = hold_memory(held, (size_t)count, sizeof *views);
    const og_tensor **items = views ? hold_memory(held, (size_t)count, sizeof(void *)) : NULL;
    for (Py_ssize_t i = 0; items != NULL && i < count; i++) {
        if (!view_array(PyTuple_GetItem(arrays_given, i), dtype, held, &views[i]))
            return false;
        items[i] = &views[i].tensor;
    }
    out_view->dims[0] = count;
    out_view->tensor =
        (og_tensor){sizeof(og_tensor), OG_SEQUENCE | dtype, 1, out_view->dims, NULL, items};
    return items != NULL;
}

PyObject *empty_like(const og_tensor *tensor) {
    PyObject *dtype = numpy_dtype(tensor->dtype);
    PyObject *shape = dtype != NULL ? shape_of(tensor->rank, tensor->dims, NULL) : NULL;
    PyObject *array =
        shape != NULL ? PyObject_CallFunctionObjArgs(empty, shape, dtype, NULL) : NULL;
    Py_XDECREF(shape);
    return array;
}

static void unpack(const uint8_t *packed, size_t bits, size_t count, uint8_t *elements) {
    for (size_t i = 0, bit = 0; i < count; i++, bit += bits) {
        const unsigned next = bit % 8 + bits > 8 ? packed[bit / 8 + 1] : 0;
        elements[i] = ((packed[bit / 8] | next << 8) >> bit % 8) & ((1U << bits) - 1);
    }
}

PyObject *array_of(const og_tensor *tensor) {
    PyObject *array = empty_like(tensor);
    Py_buffer buffer;
    if (array == NULL || PyObject_GetBuffer(array, &buffer, PyBUF_WRITABLE) < 0) {
        Py_XDECREF(array);
        return NULL;
    }
    if (is_packed(tensor->dtype))
        unpack(tensor->data, (size_t)og_dtype_bits(tensor->dtype), (size_t)buffer.len, buffer.buf);
    else if (buffer.len > 0)
        memcpy(buffer.buf, tensor->data, (size_t)buffer.len);
    PyBuffer_Release(&buffer);
    return array;
}

PyObject *object_of(const og_tensor *output) {
    if (output == NULL)
        return Py_NewRef(Py_None);
    if (!(output->dtype & OG_SEQUENCE))
        return array_of(output);
    PyObject *list = PyList_New(0);
    for (int64_t i = 0; list != NULL && i < output->dims[0]; i++)
        append(&list, array_of(((const og_tensor *const *)output->data)[i]));
    return list;
}

FUNCTION(element_types) {
    (void)args;
    PyObject *types = PyList_New(0);
    for (int dtype = 0; types != NULL && dtype < DTYPE_LIMIT; dtype++)
        if (og_dtype_bits(dtype) > 0)
            append(&types, Py_BuildValue("isi", dtype, og_dtype_name(dtype), og_dtype_bits(dtype)));
    return types;
}

PyMethodDef tensor_methods[] = {METHOD(element_types), {NULL}};
