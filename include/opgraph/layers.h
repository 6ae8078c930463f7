/* Typed helpers. */
#ifndef OPGRAPH_LAYERS_H
#define OPGRAPH_LAYERS_H

#include "opgraph/node.h"

#ifdef __cplusplus
extern "C" {
#endif

#ifdef __cplusplus
}
#endif

#endif
