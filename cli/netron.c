#include "netron.h"

#include "text.h"

#include <errno.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static const int stop_signals[] = {SIGINT, SIGTERM, SIGHUP};

static volatile sig_atomic_t server, was_stopped;

/* The command outlives the server, so that it can remove the file. */
static void stop_server(int signal_number) {
    (void)signal_number;
    was_stopped = true;
    if (server > 0)
        kill(server, SIGTERM);
}

static void on_stop_signals(void (*handler)(int)) {
    const struct sigaction action = {.sa_handler = handler, .sa_flags = SA_RESTART};
    for (size_t i = 0; i < sizeof stop_signals / sizeof *stop_signals; i++)
        sigaction(stop_signals[i], &action, NULL);
}

static bool serve(const char *path, og_error *err) {
    char *const arguments[] = {"netron", "--host",     "127.0.0.1", "--browse",
                               "--",     (char *)path, NULL};
    pid_t process;
    const int failure = posix_spawnp(&process, arguments[0], NULL, NULL, arguments, environ);
    if (failure == ENOENT)
        return fail(err, "Netron is not installed. Install it with 'pip install netron', or write "
                         "the view to a file with --output");
    if (failure != 0)
        return fail(err, "cannot start netron: %s", strerror(failure));
    server = process;
    if (was_stopped)
        stop_server(0);
    tell("press Ctrl+C to stop Netron");
    int status = 0;
    const bool has_ended = waitpid(process, &status, 0) == process;
    server = 0;
    return was_stopped || (has_ended && status == 0) ||
           fail(err, "netron failed. --output writes the view to a file, for any Netron to open");
}

bool show_in_netron(const char *path, og_error *err) {
    on_stop_signals(stop_server);
    const bool done = serve(path, err);
    on_stop_signals(SIG_DFL);
    return done;
}
