/* The whole public API of opgraph. */
#ifndef OPGRAPH_OPGRAPH_H
#define OPGRAPH_OPGRAPH_H

#include "opgraph/attr.h"
#include "opgraph/context.h"
#include "opgraph/descriptor.h"
#include "opgraph/edit.h"
#include "opgraph/engine.h"
#include "opgraph/file.h"
#include "opgraph/gpu.h"
#include "opgraph/graph.h"
#include "opgraph/layers.h"
#include "opgraph/node.h"
#include "opgraph/npy.h"
#include "opgraph/partition.h"
#include "opgraph/plugin.h"
#include "opgraph/registry.h"
#include "opgraph/report.h"
#include "opgraph/rewrite.h"
#include "opgraph/run.h"
#include "opgraph/session.h"
#include "opgraph/status.h"
#include "opgraph/tensor.h"
#include "opgraph/value.h"
#include "opgraph/view.h"

#endif
