#include "cli/call_filters.h"
#include "cli/recording.h"
#include "cli/shared_options.h"

static struct error *run_attach(const struct arguments *arguments, int *status) {
    (void)status;
    if (!arguments_flag(arguments, OPT_PID))
        return error_create("attach needs --pid PID");
    struct recorder_options options = {0};
    TRY(pid_from_arguments(arguments, &options.pid));
    TRY(arguments_time(arguments, OPT_DURATION, &options.duration));
    if (arguments_flag(arguments, OPT_DURATION) && !options.duration)
        return error_create("--duration must be more than 0");
    return record_from_arguments(arguments, options, &(struct recorder_result){0});
}

static const struct option_group process_options = {
    "The process",
    (const struct option_spec[]){
        {OPT_PID, "pid", 'p', "PID", "the process to record", NULL},
        {OPT_DURATION, "duration", 0, "TIME", "stop after this long", NULL},
        {0},
    },
};

static const struct command attach_command = {
    .name = "attach",
    .order = 20,
    .operands = "--pid PID [OPTIONS]",
    .summary = "record a running process",
    .description =
        "Records a running process and its descendants, present and future, until it "
        "ends, Ctrl-C, --duration or `tracer ctl stop`. It first shows where each thread "
        "is blocked. The process runs on unchanged afterwards. Needs root.",
    .examples = "# Where is it stuck?\n"
                "sudo tracer attach --pid 4242 --duration 1s\n"
                "# Leave it attached, and be told of slow requests\n"
                "sudo tracer attach --pid 4242 -f 'handle_*' --hang-after 2s --compress "
                "--rotate-keep 8\n",
    .groups =
        (const struct option_group *const[]){&process_options, &selection_options, &value_options,
                                             &keep_options, &recording_options, &failure_options,
                                             &record_file_options, &location_options, NULL},
    .run = run_attach,
};
REGISTER_COMMAND(attach_command);
