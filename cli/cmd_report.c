#include "cli/query_options.h"
#include "cli/shared_options.h"

// In the order in which --format lists them.
static report_format *const formats[] = {
    report_text,   report_tree, report_stacks, report_processes, report_tags,
    report_graph,  report_csv,  report_html,   report_chrome,    report_flame,
    report_folded, report_dot,  report_otlp};

static const struct option_group report_options = {
    "Output",
    (const struct option_spec[]){
        {OPT_FORMAT, "format", 0,
         "text|tree|stacks|processes|tags|graph|csv|html|chrome|flame|folded|dot|otlp",
         "default text", NULL},
        {OPT_OUTPUT, "output", 'o', "FILE", "write there instead of to standard output", NULL},
        {0},
    },
};

static struct error *run_report(const struct arguments *arguments, int *status) {
    (void)status;
    int format = 0;
    TRY(arguments_choice(arguments, OPT_FORMAT, &format));
    return report_from_arguments(arguments, formats[format]);
}

static const struct command report_command = {
    .name = "report",
    .order = 70,
    .operands = "[RUN] [OPTIONS]",
    .summary = "show what is stuck, what failed and what is slow",
    .description =
        "text is one screen: calls that never returned, failures, functions by time, the slowest "
        "calls, and what the record lacks. tree shows each thread's calls, stacks all the open "
        "calls and blocked threads whole, processes the tree of processes, tags each tagged "
        "request and its stages, and graph who calls whom. html is one page to explore, chrome a "
        "timeline for Perfetto, and flame an SVG. folded, dot, csv and otlp feed other "
        "tools.\n\n" RUN_OPERAND_HELP,
    .examples = "# One screen on the newest run\n"
                "tracer report\n"
                "# Each thread's calls that took a millisecond or more\n"
                "tracer report --format tree --min-duration 1ms\n"
                "# A page to explore in a browser\n"
                "tracer report --format html -o report.html\n",
    .groups = (const struct option_group *const[]){&report_options, &filter_options,
                                                   &location_options, NULL},
    .max_operands = 1,
    .run = run_report,
};
REGISTER_COMMAND(report_command);
