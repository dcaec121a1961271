#include "cli/call_filters.h"
#include "cli/recording.h"
#include "cli/shared_options.h"

static struct error *read_scope(const struct arguments *arguments, struct scope *scope) {
    struct strings pids = arguments_values(arguments, OPT_PID);
    struct strings programs = arguments_values(arguments, OPT_EXE);
    struct strings cgroups = arguments_values(arguments, OPT_CGROUP);
    size_t ways = (pids.count > 0) + programs.count + cgroups.count;
    if (ways != 1)
        return error_create(ways ? "attach takes one --exe, one --cgroup, or any number of --pid"
                                 : "attach needs --pid PID, --exe PATH or --cgroup PATH");
    if (!pids.count && arguments_flag(arguments, OPT_NO_FOLLOW))
        return error_create("--no-follow goes only with --pid: a child %s",
                            programs.count ? "runs the same file" : "is in the same cgroup");
    scope->kind = pids.count ? SCOPE_PIDS : programs.count ? SCOPE_EXE : SCOPE_CGROUP;
    scope->path = arguments_value(arguments, OPT_EXE) ?: arguments_value(arguments, OPT_CGROUP);
    for (size_t i = 0; i < pids.count; i++) {
        // As `pidof` and `pgrep -d,` print them.
        AUTO_FREE char *list = str_copy(pids.items[i]);
        char *rest = list;
        const char *word = strtok_r(list, ", \t\n", &rest) ?: pids.items[i];
        for (; word; word = strtok_r(NULL, ", \t\n", &rest)) {
            pid_t pid;
            TRY(parse_pid(word, &pid));
            VEC_PUSH(&scope->pids, pid);
        }
    }
    return NULL;
}

static struct error *run_attach(const struct arguments *arguments, int *status) {
    (void)status;
    AUTO(scope_deinit) struct scope scope = {0};
    TRY(read_scope(arguments, &scope));
    struct recorder_options options = {.scope = &scope};
    TRY(arguments_time(arguments, OPT_DURATION, &options.duration));
    if (arguments_flag(arguments, OPT_DURATION) && !options.duration)
        return error_create("--duration must be more than 0");
    return record_from_arguments(arguments, options, &(struct recorder_result){0});
}

static const struct option_group process_options = {
    "The processes",
    (const struct option_spec[]){
        {OPT_PID, "pid", 'p', "PID", "a process to record; repeat it, or give a list", NULL},
        {OPT_EXE, "exe", 0, "FILE", "every process on the machine that runs it, now or later",
         NULL},
        {OPT_CGROUP, "cgroup", 0, "DIR", "every process in that cgroup or below, now or later",
         NULL},
        {OPT_DURATION, "duration", 0, "TIME", "stop after this long", NULL},
        {0},
    },
};

static const struct command attach_command = {
    .name = "attach",
    .order = 20,
    .operands = "--pid PID | --exe FILE | --cgroup DIR [OPTIONS]",
    .summary = "record a running process",
    .description =
        "Records a running process and its descendants, present and future, until it "
        "ends, Ctrl-C, --duration or `tracer ctl stop`. It first shows where each thread "
        "is blocked. The process runs on unchanged afterwards. Needs root.",
    .examples = "# Where is it stuck?\n"
                "sudo tracer attach --pid 4242 --duration 1s\n"
                "# Leave it attached, and be told of slow requests\n"
                "sudo tracer attach --pid 4242 -f 'handle_*' --hang-after 2s --compress "
                "--rotate-keep 8\n"
                "# Every worker of a server, also those that start later\n"
                "sudo tracer attach --exe /usr/sbin/nginx -f ngx_http_finalize_request\n",
    .groups =
        (const struct option_group *const[]){&process_options, &selection_options, &value_options,
                                             &keep_options, &recording_options, &failure_options,
                                             &record_file_options, &location_options, NULL},
    .run = run_attach,
};
REGISTER_COMMAND(attach_command);
