/* The opgraph command: picks a subcommand, and turns its outcome into an exit status. */
#include "commands.h"
#include "text.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>

enum { EXIT_USAGE = 2 };

typedef struct command {
    const char *name;
    const char *summary;
    const char *details;
    unsigned takes;
    bool (*perform)(workload *work, og_error *err);
    bool (*check)(const options *opts, og_error *err); /* or NULL */
} command;

static const command commands[] = {
    {"run", "Run a model once.", "Without --outputs, a summary of each output is printed.",
     TAKES_WORKLOAD | TAKES_OUTPUTS | TAKES_FETCH, run_command},
    {"bench", "Time a model.",
     "Without --runs or --seconds, at least 10 runs and 1 second are timed.",
     TAKES_WORKLOAD | TAKES_OUTPUTS | TAKES_TIMING | TAKES_JSON, bench_command},
    {"info", "Describe a model and its compiled plan.",
     "Prints inputs, outputs, ops, parameters, fused groups, rules fired, FLOPs and workspace.",
     TAKES_WORKLOAD | TAKES_GROUPS | TAKES_JSON, info_command},
    {"view", "Show a model, or what the compiler made of it.",
     "Without --output, Netron is opened on it.", TAKES_WORKLOAD | TAKES_VIEW, view_command,
     check_view_options},
    {"profile", "Time each fused group, and each kind of op.",
     "A time is the median over the runs, of which there are as many as for bench.",
     TAKES_WORKLOAD | TAKES_TIMING | TAKES_JSON | TAKES_TRACE, profile_command},
    {"verify", "Compare the optimised plan with the reference engine.",
     "On a mismatch, it names the first tensor that differs and the rule or kernel behind that,\n"
     "saves a small model that shows it, and exits with 1.",
     TAKES_WORKLOAD | TAKES_CHECKS, verify_command},
    {"convert", "Save a model in another format.",
     "JSON keeps tensors of over 1 kB in a side file beside OUT.\n"
     "A vendor's format keeps weights in OUT.inputs, and needs open shapes fixed by --shape.",
     TAKES_OUT | TAKES_CONVERTING, convert_command, check_convert_options},
    {"quantize", "Save a model as ONNX with 8-bit or 4-bit weights.",
     "Static int8 is calibrated on --inputs, which holds a folder of tensors for each sample, or\n"
     "the samples stacked. Prints each output's error, and the layers that add most to it.",
     TAKES_WORKLOAD | TAKES_OUT | TAKES_QUANTIZING, quantize_command, check_quantize_options},
    {"engines", "List the engines and their knobs.", "With a model, they are also ranked for it.",
     TAKES_NO_MODEL | TAKES_GPU, engines_command},
    {"rules", "List the rewrite rules.", "With a model, each comes with how often it fires.",
     TAKES_WORKLOAD | TAKES_NO_MODEL, rules_command},
};
static const command *const commands_end = commands + sizeof commands / sizeof *commands;

static void print_overview(FILE *stream) {
    fputs("Usage: opgraph COMMAND MODEL [OPTION]...\n"
          "       opgraph convert MODEL OUT [--to FORMAT]\n"
          "       opgraph quantize MODEL OUT [--mode WORD] [--inputs DIR]\n"
          "       opgraph engines|rules [MODEL]\n"
          "       opgraph --help | --version\n\nCommands:\n",
          stream);
    for (const command *each = commands; each < commands_end; each++)
        fprintf(stream, "  %-9s%s\n", each->name, each->summary);
    fputs("\n'opgraph COMMAND --help' lists a command's options.\n"
          "Exit status: 0 on success, 1 on a refusal or failure, 2 on wrong usage.\n",
          stream);
}

static int perform(const command *chosen, const options *opts) {
    if (opts->help) {
        printf("Usage: opgraph %s %s%s [OPTION]...\n\n%s\n%s\n\nOptions:\n", chosen->name,
               chosen->takes & TAKES_NO_MODEL ? "[MODEL]" : "MODEL",
               chosen->takes & TAKES_OUT ? " OUT" : "", chosen->summary, chosen->details);
        options_print_help(chosen->takes);
        return EXIT_SUCCESS;
    }
    og_error err;
    workload work = {.opts = opts};
    const bool needs_session =
        (chosen->takes & TAKES_WORKLOAD) && !(chosen->takes & TAKES_VIEW) && opts->model != NULL;
    const bool done =
        (!needs_session || workload_open(&work, opts, &err)) && chosen->perform(&work, &err);
    workload_close(&work);
    if (!done)
        tell("%s", err.message);
    return done ? EXIT_SUCCESS : EXIT_FAILURE;
}

static int parse_and_perform(const command *chosen, int argc, char **argv) {
    og_error err;
    options opts;
    int status = EXIT_USAGE;
    if (options_parse(&opts, chosen->takes, argc, argv, &err) &&
        (opts.help || chosen->check == NULL || chosen->check(&opts, &err)))
        status = perform(chosen, &opts);
    else
        tell("%s; see 'opgraph %s --help'", err.message, chosen->name);
    options_release(&opts);
    return status;
}

static int dispatch(int argc, char **argv) {
    if (argc < 2) {
        print_overview(stderr);
        return EXIT_USAGE;
    }
    const char *word = argv[1];
    if (strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0) {
        print_overview(stdout);
        return EXIT_SUCCESS;
    }
    if (strcmp(word, "--version") == 0) {
        printf("opgraph %s\n", og_version());
        return EXIT_SUCCESS;
    }
    for (const command *each = commands; each < commands_end; each++)
        if (strcmp(word, each->name) == 0)
            return parse_and_perform(each, argc - 1, argv + 1);
    tell("unknown %s '%s'; see 'opgraph --help'", word[0] == '-' ? "option" : "command", word);
    return EXIT_USAGE;
}

int main(int argc, char **argv) {
    signal(SIGPIPE, SIG_IGN); /* A closed pipe is a failed write like any other. */
    setlinebuf(stderr);
    const int status = dispatch(argc, argv);
    if (fflush(stdout) == 0 && !ferror(stdout))
        return status;
    tell("cannot write to standard output: %m");
    return EXIT_FAILURE;
}
