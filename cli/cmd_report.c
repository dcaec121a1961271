#include "cli/destination.h"
#include "cli/query_options.h"
#include "cli/shared_options.h"
#include "report/formats.h"

// In the order in which --format lists them.
static report_format *const formats[] = {report_graph, report_csv,    report_html, report_chrome,
                                         report_flame, report_folded, report_dot,  report_otlp};

static const struct option_group report_options = {
    "Output",
    (const struct option_spec[]){
        {"format", 0, "graph|csv|html|chrome|flame|folded|dot|otlp", "default text", NULL},
        {"output", 'o', "FILE", "write there instead of to standard output", NULL},
        {0},
    },
};

static struct error *run_report(const struct arguments *arguments, int *status) {
    (void)status;
    int format = 0;
    TRY(arguments_choice(arguments, "format", &format));
    AUTO(walk_destroyp) struct walk *walk = NULL;
    TRY(walk_from_arguments(arguments, arguments_operand(arguments, 0), &walk));
    AUTO(destination_deinit) struct destination destination = {0};
    TRY(destination_init(&destination, arguments_value(arguments, "output")));
    TRY(formats[format](walk, &destination.out));
    return destination_finish(&destination);
}

static const struct command report_command = {
    .name = "report",
    .order = 70,
    .operands = "[RUN] [OPTIONS]",
    .summary = "show what is stuck, what failed and what is slow",
    .description =
        "Reads only a run's files, so it needs no root and no binary, and works while the run "
        "records. RUN is a run's id or a prefix of it, its directory, a file of records, or - for "
        "standard input; the default is the newest run.",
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
