#include "base/text.h"
#include "base/units.h"
#include "cli/console.h"
#include "cli/shared_options.h"
#include "store/gc.h"

static struct error *print_result(const struct gc_result *result) {
    AUTO(buf_deinit) struct buf out = {0};
    buf_printf(&out, "removed %s run%s and %s snapshot%s (%s); kept %s run%s",
               format_count(result->runs_removed).text, text_plural(result->runs_removed),
               format_count(result->snapshots_removed).text, text_plural(result->snapshots_removed),
               format_size(result->bytes_freed).text, format_count(result->runs_kept).text,
               text_plural(result->runs_kept));
    if (result->runs_recording)
        buf_printf(&out, " (%s recording)", format_count(result->runs_recording).text);
    buf_add_char(&out, '\n');
    return console_print(buf_slice(&out));
}

static struct error *run_gc(const struct arguments *arguments, int *status) {
    if (!arguments_value(arguments, OPT_KEEP) && !arguments_value(arguments, OPT_OLDER_THAN))
        return error_hint(error_create("gc needs --keep N or --older-than TIME"),
                          "`tracer gc --keep 0` deletes every run that has ended");
    struct location location;
    struct gc_options options = {0};
    struct gc_result result;
    TRY(location_from_arguments(arguments, &location));
    TRY(arguments_count(arguments, OPT_KEEP, &options.keep));
    TRY(arguments_time(arguments, OPT_OLDER_THAN, &options.older_than));
    TRY(gc_collect(&location, &options, console_notices(false), &result));
    if (result.errors)
        *status = EXIT_ERROR;
    return print_result(&result);
}

static const struct option_group gc_options = {
    "Which runs go",
    (const struct option_spec[]){
        {OPT_KEEP, "keep", 0, "N", "all but the newest N that have ended", NULL},
        {OPT_OLDER_THAN, "older-than", 0, "TIME", "those that ended at least this long ago", NULL},
        {0},
    },
};

static const struct command gc_command = {
    .name = "gc",
    .order = 130,
    .operands = "--keep N | --older-than TIME",
    .summary = "delete old runs, and the snapshots that no run names",
    .description =
        "Deletes finished and interrupted runs of this node, or of the log dir, with their links "
        "and graphs. With both options, a run goes only if both say so. A run that is recording "
        "is never touched, nor is a snapshot that a remaining run names. Snapshots in a debug dir "
        "are collected when --debug-dir names it.",
    .examples = "# Keep the last ten runs\n"
                "tracer gc --keep 10\n"
                "# Delete runs after a week, but never the last three\n"
                "tracer gc --older-than 7d --keep 3\n",
    .groups = (const struct option_group *const[]){&gc_options, &location_options, NULL},
    .run = run_gc,
};
REGISTER_COMMAND(gc_command);
