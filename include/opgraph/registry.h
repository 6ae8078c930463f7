/* The registry. */
#ifndef OPGRAPH_REGISTRY_H
#define OPGRAPH_REGISTRY_H

#include "opgraph/node.h"

#ifdef __cplusplus
extern "C" {
#endif

#ifdef __cplusplus
}
#endif

#endif
