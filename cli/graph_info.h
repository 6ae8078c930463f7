/* The facts of nodes and values, for use in place: node_info(node).kind. */
#ifndef CLI_GRAPH_INFO_H
#define CLI_GRAPH_INFO_H

#include "opgraph/opgraph.h"

static inline og_node_info node_info(const og_node *node) {
    og_node_info info = {sizeof info};
    og_node_get_info(node, &info);
    return info;
}

static inline og_value_info value_info(const og_value *value) {
    og_value_info info = {sizeof info};
    og_value_get_info(value, &info);
    return info;
}

#endif
