#include <errno.h>

#include "cli/call_filters.h"
#include "cli/recording.h"
#include "cli/shared_options.h"

// The exit statuses that env(1) uses when it can't run its command.
enum {
    EXIT_OWN_FAILURE = 125,
    EXIT_CANNOT_RUN = 126,
    EXIT_NOT_FOUND = 127,
};

static struct error *run_run(const struct arguments *arguments, int *status) {
    struct recorder_result result = {0};
    struct recorder_options options = {.command = arguments_operands(arguments)};
    struct error *error = record_from_arguments(arguments, options, &result);
    if (!error)
        *status = result.exit_code;
    else if (result.start_errno)
        *status = result.start_errno == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN;
    return error;
}

static const struct option_group program_options = {
    "The program",
    (const struct option_spec[]){
        {OPT_USER, "user", 0, "NAME", "who it runs as; default: whoever called sudo", NULL},
        {OPT_CAPTURE_OUTPUT, "capture-output", 0, NULL,
         "copy its output into the record, up to 64k a stream; its streams become pipes", NULL},
        {0},
    },
};

static const struct command run_command = {
    .name = "run",
    .order = 10,
    .operands = "[OPTIONS] -- COMMAND [ARGUMENT...]",
    .summary = "start a program and record it",
    .description =
        "Starts a program and records its calls, and those of its descendants, until all "
        "have ended. Needs root. The exit status is the program's (128+N after signal "
        "N), 125 if the tracer fails, 126 if the program can't be run, and 127 if it is "
        "not found.",
    .examples =
        "# The program's own functions\n"
        "sudo tracer run -- ./app\n"
        "# Some of a library's, with a failing result counted as a failure\n"
        "sudo tracer run -f 'libc:open*' --fail-if 'ret<0' -- ./app\n"
        "# A function that has no debug information\n"
        "sudo tracer run --signature 'int sqlite3_prepare_v2(void *db, const char *sql, int "
        "n)' -- sqlite3 :memory: 'select 1'\n",
    .groups =
        (const struct option_group *const[]){&selection_options, &value_options, &program_options,
                                             &keep_options, &recording_options, &failure_options,
                                             &record_file_options, &location_options, NULL},
    .min_operands = 1,
    .max_operands = SIZE_MAX,
    .operands_end_options = true,
    .error_status = EXIT_OWN_FAILURE,
    .run = run_run,
};
REGISTER_COMMAND(run_command);
