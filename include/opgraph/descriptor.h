/* Descriptors. */
#ifndef OPGRAPH_DESCRIPTOR_H
#define OPGRAPH_DESCRIPTOR_H

#include "opgraph/graph.h"

#ifdef __cplusplus
extern "C" {
#endif

#ifdef __cplusplus
}
#endif

#endif
