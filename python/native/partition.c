/* What the partition API says of a graph. */
#include "native.h"

FUNCTION(refusals) {
    og_graph *graph;
    og_error err;
    og_partitioning *partitioning = NULL;
    if (!PyArg_ParseTuple(args, "O&", to_graph, &graph) ||
        !succeeded(og_graph_partition(graph, OG_PARTITION_FUSION, &partitioning, &err), &err))
        return NULL;
    PyObject *list = PyList_New(0);
    for (size_t i = 0; list != NULL && i < og_partition_count(partitioning); i++) {
        const og_partition *partition = og_partition_at(partitioning, i);
        if (partition->is_supported)
            continue;
        og_node_info info = {sizeof info};
        og_node_get_info(partition->nodes[0], &info);
        append(&list, Py_BuildValue("NN", text_of(info.name), text_of(partition->refusal)));
    }
    og_partitioning_destroy(partitioning);
    return list;
}

PyMethodDef partition_methods[] = {METHOD(refusals), {NULL}};
