/* Python only notes a signal, and acts on it once the main thread is back in the interpreter. So
 * while that thread executes a run, a handler of ours stands before Python's. */
#include "native.h"

#include <signal.h>
#include <stdatomic.h>

static unsigned long main_thread;
static og_run *_Atomic main_run;
static struct sigaction displaced;

bool prepare_interrupts(void) {
    sigaction(SIGINT, NULL, &displaced); /* for a signal that comes before the first swap returns */
    PyObject *threading = PyImport_ImportModule("threading");
    PyObject *thread = threading ? PyObject_CallMethod(threading, "main_thread", NULL) : NULL;
    PyObject *ident = thread != NULL ? PyObject_GetAttrString(thread, "ident") : NULL;
    if (ident != NULL)
        main_thread = PyLong_AsUnsignedLong(ident);
    Py_XDECREF(ident);
    Py_XDECREF(thread);
    Py_XDECREF(threading);
    return PyErr_Occurred() == NULL;
}

static void interrupt(int number, siginfo_t *info, void *context) {
    og_run *run = main_run;
    if (displaced.sa_handler == SIG_IGN)
        return;
    if (displaced.sa_handler == SIG_DFL) {
        sigaction(number, &displaced, NULL);
        raise(number);
    } else if (displaced.sa_flags & SA_SIGINFO) {
        displaced.sa_sigaction(number, info, context);
    } else {
        displaced.sa_handler(number);
    }
    if (run != NULL)
        og_run_cancel(run); /* one atomic store */
}

og_status call_interruptibly(run_step *step, og_run *run, og_error *err) {
    static const struct sigaction ours = {.sa_sigaction = interrupt,
                                          .sa_flags = SA_SIGINFO | SA_ONSTACK};
    const bool is_main = PyThread_get_thread_ident() == main_thread;
    if (is_main) {
        main_run = run;
        sigaction(SIGINT, &ours, &displaced);
    }
    PyThreadState *state = PyEval_SaveThread();
    const og_status status = step(run, err);
    if (is_main) {
        sigaction(SIGINT, &displaced, NULL);
        main_run = NULL;
    }
    PyEval_RestoreThread(state);
    return status;
}
