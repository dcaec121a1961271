#include "cli/destination.h"
#include "cli/query_options.h"
#include "cli/shared_options.h"
#include "report/data/trace.h"

enum {
    DEFAULT_LIMIT = 200
};

static const struct option_group page_options = {
    "Output",
    (const struct option_spec[]){
        {OPT_LIMIT, "limit", 0, "N",
         "at most this many records; default 200, or all of --tail; 0 is all", NULL},
        {OPT_TAIL, "tail", 0, "N", "only the last N matches", NULL},
        {OPT_CURSOR, "cursor", 0, "CURSOR", "go on from an earlier answer's next_cursor", NULL},
        {OPT_STABLE, "stable", 0, NULL,
         "leave out times, ids, threads and addresses, so that two like runs print the same", NULL},
        {0},
    },
};

static struct error *read_options(const struct arguments *arguments,
                                  struct trace_options *options) {
    *options = (struct trace_options){
        .cursor = arguments_value(arguments, OPT_CURSOR),
        .stable = arguments_flag(arguments, OPT_STABLE),
    };
    TRY(arguments_count(arguments, OPT_TAIL, &options->tail));
    if (!options->tail && arguments_value(arguments, OPT_TAIL))
        return error_create("--tail must be 1 or more");
    options->limit = options->tail ? 0 : DEFAULT_LIMIT;
    return arguments_count(arguments, OPT_LIMIT, &options->limit);
}

static struct error *run_trace(const struct arguments *arguments, int *status) {
    (void)status;
    struct trace_options options;
    TRY(read_options(arguments, &options));
    AUTO(walk_destroyp) struct walk *walk = NULL;
    TRY(walk_from_arguments(arguments, arguments_operand(arguments, 0), &walk));
    AUTO(destination_deinit) struct destination destination = {0};
    TRY(destination_init(&destination, NULL));
    TRY(report_trace(walk, &options, &destination.out));
    return destination_finish(&destination);
}

static const struct command trace_command = {
    .name = "trace",
    .order = 50,
    .operands = "[RUN] [OPTIONS]",
    .summary = "print completed and in-flight calls as JSON",
    .description = "Lists the calls that pass the filters, in order of completion, and all that "
                   "have not returned.\n\n" RUN_OPERAND_HELP,
    .examples = "# What is the program stuck in?\n"
                "tracer trace --tail 5\n"
                "# Every failed call that had a.db among its arguments\n"
                "tracer trace --outcome failed --contains a.db --limit 0\n",
    .groups = (const struct option_group *const[]){&filter_options, &page_options,
                                                   &location_options, NULL},
    .max_operands = 1,
    .json_errors = true,
    .run = run_trace,
};
REGISTER_COMMAND(trace_command);
