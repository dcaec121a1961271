#include "cli/query_options.h"
#include "cli/shared_options.h"

// In the order in which --format lists them.
static report_format *const formats[] = {
    report_text,  report_tree,   report_stacks, report_callers, report_processes,
    report_tags,  report_graph,  report_csv,    report_html,    report_chrome,
    report_flame, report_folded, report_pprof,  report_dot,     report_otlp};

static const struct option_group report_options = {
    "Output",
    (const struct option_spec[]){
        {OPT_FORMAT, "format", 0,
         "text|tree|stacks|callers|processes|tags|graph|csv|html|chrome|flame|folded|pprof|dot|"
         "otlp",
         "default text", NULL},
        {OPT_SAMPLES, "samples", 0, "cpu|wall",
         "make flame, folded and pprof from samples: time on a CPU, or with waits too. Without it "
         "they come from calls, if the run has any",
         NULL},
        {OPT_OUTPUT, "output", 'o', "FILE", "write there instead of to standard output", NULL},
        {0},
    },
};

static struct error *run_report(const struct arguments *arguments, int *status) {
    (void)status;
    int format = 0;
    TRY(arguments_choice(arguments, OPT_FORMAT, &format));
    report_format *chosen = formats[format];
    if (arguments_value(arguments, OPT_SAMPLES) && chosen != report_flame &&
        chosen != report_folded && chosen != report_pprof)
        return error_hint(error_create("--samples is for --format flame, folded and pprof"),
                          "text and html show the samples without it");
    return report_from_arguments(arguments, chosen);
}

static const struct command report_command = {
    .name = "report",
    .order = 70,
    .operands = "[RUN] [OPTIONS]",
    .summary = "show what is stuck, what failed and what is slow",
    .description =
        "text is one screen: crashes and deadlocks, where the time went, calls that never "
        "returned, failures, functions by time, the slowest calls, and what the record lacks. tree "
        "shows each thread's calls, stacks all the open calls and blocked threads whole, callers "
        "the calls with --stack by who made them, processes "
        "the tree of processes, tags each tagged request and its stages, and graph who calls whom. "
        "html is one page to explore, chrome a timeline for Perfetto, and flame an SVG. folded, "
        "pprof, dot, csv and otlp feed other tools. The filters also choose the samples and waits: "
        "those within the calls that pass.\n\n" RUN_OPERAND_HELP,
    .examples = "# One screen on the newest run\n"
                "tracer report\n"
                "# Each thread's calls that took a millisecond or more\n"
                "tracer report --format tree --min-duration 1ms\n"
                "# Where one request's time went, waits included\n"
                "tracer report --tag 1017 --format flame --samples wall -o request.svg\n"
                "# A page to explore in a browser\n"
                "tracer report --format html -o report.html\n",
    .groups = (const struct option_group *const[]){&report_options, &filter_options,
                                                   &location_options, NULL},
    .max_operands = 1,
    .run = run_report,
};
REGISTER_COMMAND(report_command);
