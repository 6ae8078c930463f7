/* Adding, reading and editing nodes. */
#include "native.h"

FUNCTION(attribute_kinds) {
    const char *kind;
    if (!PyArg_ParseTuple(args, "s", &kind))
        return NULL;
    PyObject *pairs = PyList_New(0);
    og_attr_schema attr = {sizeof attr};
    for (size_t i = 0; pairs != NULL && og_op_get_attr_schema(NULL, kind, i, &attr); i++)
        append(&pairs, Py_BuildValue("ss", attr.name, og_attr_kind_name(attr.kind)));
    return pairs;
}

FUNCTION(add_node) {
    og_graph *graph;
    PyObject *held, *inputs, *attrs;
    og_op_desc desc = {sizeof desc};
    if (!PyArg_ParseTuple(args, "OO&sOOznn", &held, to_graph, &graph, &desc.kind, &inputs, &attrs,
                          &desc.name, &desc.output_count, &desc.capture_count) ||
        (desc.inputs = read_addresses(inputs, held, &desc.input_count)) == NULL ||
        (desc.attrs = read_attrs(attrs, held, &desc.attr_count)) == NULL)
        return NULL;
    og_error err;
    og_node *node = NULL;
    return succeeded(og_graph_add_op(graph, &desc, &node, &err), &err) ? address_of(node) : NULL;
}

static PyObject *ports_of(const og_node *node, og_value *(*port)(const og_node *, size_t),
                          size_t count) {
    PyObject *list = PyList_New(0);
    for (size_t i = 0; list != NULL && i < count; i++)
        append(&list, address_of(port(node, i)));
    return list;
}

FUNCTION(node_info) {
    og_node *node;
    og_node_info info = {sizeof info};
    if (!PyArg_ParseTuple(args, "O&", to_address, &node))
        return NULL;
    og_node_get_info(node, &info);
    return Py_BuildValue("{sssNsNsN}", "kind", info.kind, "name", text_of(info.name), "inputs",
                         ports_of(node, og_node_input, info.input_count), "outputs",
                         ports_of(node, og_node_output, info.output_count));
}

FUNCTION(get_attributes) {
    og_node *node;
    if (!PyArg_ParseTuple(args, "O&", to_address, &node))
        return NULL;
    size_t count;
    const og_attr *attrs = og_node_attrs(node, &count);
    PyObject *list = PyList_New(0);
    for (size_t i = 0; list != NULL && i < count; i++)
        append(&list, Py_BuildValue("ssN", attrs[i].name, og_attr_kind_name(attrs[i].kind),
                                    attr_value_of(&attrs[i])));
    return list;
}

FUNCTION(set_attributes) {
    og_node *node;
    PyObject *held, *list;
    const og_attr *attrs;
    size_t count;
    if (!PyArg_ParseTuple(args, "OO&O", &held, to_address, &node, &list) ||
        (attrs = read_attrs(list, held, &count)) == NULL)
        return NULL;
    og_error err;
    return none_if_succeeded(og_node_set_attrs(node, attrs, count, &err), &err);
}

FUNCTION(remove_attribute) {
    og_node *node;
    const char *name;
    og_error err;
    return PyArg_ParseTuple(args, "O&s", to_address, &node, &name)
               ? none_if_succeeded(og_node_remove_attr(node, name, &err), &err)
               : NULL;
}

FUNCTION(set_input) {
    og_node *node;
    Py_ssize_t index;
    og_value *value;
    og_error err;
    return PyArg_ParseTuple(args, "O&nO&", to_address, &node, &index, to_address, &value)
               ? none_if_succeeded(og_node_set_input(node, (size_t)index, value, &err), &err)
               : NULL;
}

FUNCTION(remove_node) {
    og_node *node;
    og_error err;
    return PyArg_ParseTuple(args, "O&", to_address, &node)
               ? none_if_succeeded(og_node_remove(node, &err), &err)
               : NULL;
}

PyMethodDef node_methods[] = {
    METHOD(attribute_kinds), METHOD(add_node),       METHOD(node_info),
    METHOD(get_attributes),  METHOD(set_attributes), METHOD(remove_attribute),
    METHOD(set_input),       METHOD(remove_node),    {NULL}};
