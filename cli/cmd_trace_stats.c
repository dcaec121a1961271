#include "cli/query_options.h"
#include "cli/shared_options.h"
#include "report/data/trace.h"

static struct error *run_trace_stats(const struct arguments *arguments, int *status) {
    (void)status;
    return report_from_arguments(arguments, report_trace_stats);
}

static const struct command trace_stats_command = {
    .name = "trace-stats",
    .order = 60,
    .operands = "[RUN] [OPTIONS]",
    .summary = "print totals by function and thread as JSON",
    .description = "Counts and times the completed calls that pass the filters, and lists all "
                   "that have not returned.\n\n" RUN_OPERAND_HELP,
    .examples = "tracer trace-stats\n"
                "# Only the second second of the run\n"
                "tracer trace-stats --since 1s --until 2s\n",
    .groups = (const struct option_group *const[]){&filter_options, &location_options, NULL},
    .max_operands = 1,
    .json_errors = true,
    .run = run_trace_stats,
};
REGISTER_COMMAND(trace_stats_command);
