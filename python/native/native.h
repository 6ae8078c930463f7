/* What the files of the extension module share. The package's Python code is its only caller, and
 * ../opgraph/_native.pyi describes its functions.
 *
 * A function that returns NULL or false has raised an exception. A `PyObject *` that is returned is
 * a new reference. */
#ifndef OG_PYTHON_NATIVE_H
#define OG_PYTHON_NATIVE_H

#define PY_SSIZE_T_CLEAN
#include <Python.h>
#include <opgraph/opgraph.h>

enum { MAX_RANK = 64 }; /* NumPy's; the library refuses what is beyond its own */

/* A function of the module, whose arguments are the tuple `args`. */
#define FUNCTION(name)                                                                             \
    static PyObject *name(PyObject *module __attribute__((unused)), PyObject *args)
#define METHOD(name)                                                                               \
    { #name, name, METH_VARARGS }

extern PyMethodDef tensor_methods[], graph_methods[], node_methods[], value_methods[],
    session_methods[], run_methods[], partition_methods[], openmp_methods[];

/* Errors, texts and lists (module.c). */

/* Raises the exception that stands for a failed call. */
bool succeeded(og_status status, const og_error *err);
PyObject *none_if_succeeded(og_status status, const og_error *err);

/* Takes over the bytes that a call has made, if it succeeded. */
PyObject *own_bytes(og_status status, void *bytes, size_t size, const og_error *err);

/* NULL gives "". Bytes that are not UTF-8 are escaped as in file names. */
PyObject *text_of(const char *text);

/* For the `warn` of the library's options: appends to a list. It takes the GIL itself. */
void collect_warning(void *list, const char *message);

/* Takes over `item`, which may be NULL. On failure it frees the list, and makes `*list` NULL. */
void append(PyObject **list, PyObject *item);

/* A list of lengths, names and None; or None if the rank is unknown. `names` may be NULL. */
PyObject *shape_of(int rank, const int64_t *dims, const char *const *names);

/* `held` is a list that keeps what a call of the library borrows. `hold` takes over `object`, which
 * may be NULL, and `hold_memory` gives zeroed items. */
bool hold(PyObject *held, PyObject *object);
void *hold_memory(PyObject *held, size_t count, size_t size);

/* Arrays (tensor.c). */

typedef struct array_view {
    og_tensor tensor;
    int64_t dims[MAX_RANK], strides[MAX_RANK];
} array_view;

bool import_numpy(void);

/* Whether it has several elements in a byte, where ml_dtypes has one. */
static inline bool is_packed(og_dtype dtype) {
    return og_dtype_bits(dtype) < 8;
}

/* Describes an array, which is copied only if the library cannot read it where it lies. What has no
 * element type of its own, such as a list, gets `dtype`. */
bool view_array(PyObject *value, og_dtype dtype, PyObject *held, array_view *out_view);

/* The same for an array that is to be written, which is never copied. */
bool view_writable_array(PyObject *value, PyObject *held, array_view *out_view);

/* Whether it is a DeviceTensor, and the description of one that is. */
bool is_on_device(PyObject *value);
bool view_device_tensor(PyObject *value, PyObject *held, array_view *out_view);

/* As view_array, for the arrays of a sequence. `dtype` is that of their elements. */
bool view_sequence(PyObject *value, og_dtype dtype, PyObject *held, array_view *out_view);

/* A new array with a tensor's type and shape; and one with a dense tensor's elements too. */
PyObject *empty_like(const og_tensor *tensor);
PyObject *array_of(const og_tensor *tensor);

/* An output of a run, as an array, a list of arrays, or None. */
PyObject *object_of(const og_tensor *output);

/* Graphs (graph.c). A graph is a capsule, and its nodes and values are their addresses. */

/* The capsule of a new clone. */
PyObject *own_clone(const og_graph *graph);

/* Converters for PyArg_ParseTuple's "O&". None is a NULL node or value. */
int to_graph(PyObject *object, void *out_graph);
int to_address(PyObject *object, void *out_pointer);

/* From a tuple of the format, `omit_weights`, `flat`, `timed_executions` and a list for warnings.
 */
int to_view_options(PyObject *object, void *out_options);

PyObject *address_of(const void *pointer);

/* The addresses in a list. */
void *read_addresses(PyObject *list, PyObject *held, size_t *out_count);

/* Attributes (attrs.c). */

/* Reads a list of (name, the name of its kind, value). */
const og_attr *read_attrs(PyObject *list, PyObject *held, size_t *out_count);

PyObject *attr_value_of(const og_attr *attr);

/* Ctrl-C (interrupt.c). */

bool prepare_interrupts(void);

typedef og_status run_step(og_run *run, og_error *err); /* preparing or executing */

/* Without the GIL. On the main thread, SIGINT cancels the run before Python hears of it. */
og_status call_interruptibly(run_step *step, og_run *run, og_error *err);

#endif
