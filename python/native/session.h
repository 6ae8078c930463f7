/* A session, with the runs that it keeps for its callers. The GIL guards all of it. */
#ifndef OG_PYTHON_SESSION_H
#define OG_PYTHON_SESSION_H

#include "native.h"

typedef struct runner {
    og_run *run;
    PyObject *options; /* the RunOptions that it is executing under */
    struct runner *next;
} runner;

typedef struct session {
    og_session *core;
    PyObject *input_names;    /* a list */
    PyObject *output_indices; /* a dict by name */
    bool has_variables;
    bool has_large_outputs; /* in its last run */
    runner *idle;
} session;

/* A converter for PyArg_ParseTuple's "O&". */
int to_session(PyObject *object, void *out_session);

#endif
