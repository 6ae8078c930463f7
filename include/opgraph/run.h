/* A run holds one caller's bindings, workspace and results. Bind the inputs, execute, read the
 * outputs, and repeat: nothing is compiled or allocated while the shapes, the strides, and any
 * values that decide shapes or branches stay the same.
 * Only one thread at a time may use a run, except to cancel it.
 *
 * A sequence travels as an og_tensor of its type, with OG_SEQUENCE, and of rank 1, whose `data` is
 * an array of `const og_tensor *`. Binding one copies all of it. An optional travels as the tensor
 * or the sequence that it holds, without OG_OPTIONAL; an empty one is an input that is not bound,
 * or an output that is NULL. Neither can be written to a caller's buffer. */
#ifndef OPGRAPH_RUN_H
#define OPGRAPH_RUN_H

#include "opgraph/session.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct og_run og_run;

/* The run starts with nothing bound, and must be destroyed before its session is closed. */
OG_API OG_NODISCARD og_status og_run_create(og_session *session, og_run **out_run, og_error *err);
OG_API void og_run_destroy(og_run *run);

/* Binds an input until it is bound again. The description is copied; the elements are borrowed,
 * read by each execution, and written only if they are a variable's, which must overlap no other
 * input. A NULL `tensor` unbinds. A wrong name, type or shape is OG_INVALID_ARGUMENT.
 *
 * An OG_ROLE_CONSTANT is compiled in: the session packs it once for each address that it is bound
 * at, and takes that address to hold the same elements whenever it is bound there again. */
OG_API OG_NODISCARD og_status og_run_bind_input(og_run *run, const char *name,
                                                const og_tensor *tensor, og_error *err);

/* Has an output written to the caller's buffer, whose shape must be the output's when the run
 * executes. It may overlap an input. A NULL `tensor` goes back to a buffer that the run owns. */
OG_API OG_NODISCARD og_status og_run_bind_output(og_run *run, const char *name,
                                                 const og_tensor *tensor, og_error *err);

/* Binds the input, or else the output, that has this uid, with the shape and the strides that the
 * graph gives it. Those must be fixed. NULL `data` unbinds. */
OG_API OG_NODISCARD og_status og_run_bind_uid(og_run *run, uint64_t uid, void *data, og_error *err);

/* Compiles a plan for the bound inputs' shapes and allocates its memory, so that the first
 * execution need not. Optional. Where values decide shapes, it reaches only as far as those.
 * Even if it fails, the last execution's outputs are gone. */
OG_API OG_NODISCARD og_status og_run_prepare(og_run *run, og_error *err);

/* The type and shape, without data, that og_run_prepare has found output `index` to have, so that
 * a buffer can be made for it. NULL if only an execution can tell. It is valid until the run is
 * next prepared, executed or reported on. */
OG_API const og_tensor *og_run_planned_output(const og_run *run, size_t index);

/* Computes all outputs. After a failure the run is still usable, but it has no outputs, and the
 * caller's output buffers and variables may have been partly written. */
OG_API OG_NODISCARD og_status og_run_execute(og_run *run, og_error *err);

/* Output `index` of the last execution, valid until the run is next prepared, executed or reported
 * on. It is dense unless the caller bound it otherwise. NULL if there is no such result. It may be
 * bound as an input of the same run, which then takes a copy. */
OG_API const og_tensor *og_run_output(const og_run *run, size_t index);

/* Makes an og_run_execute or og_run_prepare that is in progress return OG_CANCELLED soon. A plan
 * that it was compiling is dropped. It has no effect on later calls. Any thread may call it, and so
 * may a signal handler. */
OG_API void og_run_cancel(og_run *run);

#ifdef __cplusplus
}
#endif

#endif
