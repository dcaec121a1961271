#include "base/json.h"
#include "base/text.h"
#include "base/units.h"
#include "cli/console.h"
#include "cli/shared_options.h"
#include "store/overview.h"

#define ROW "%-25s  %4s  %-11s  %4s  %8s  %11s  %9s  %8s  "

enum {
    COMMAND_WIDTH = 60
};

static void put_if_known(struct buf *out, const char *key, int64_t number) {
    if (number < 0)
        json_put_string(out, key, NULL);
    else
        json_put_i64(out, key, number);
}

static void add_json(const struct stored_run *run, const struct overview *overview,
                     struct buf *out) {
    json_add_comma(out);
    buf_add_char(out, '{');
    json_put_string(out, "run_id", run->id);
    json_put_string(out, "path", run->path);
    put_if_known(out, "node", run->node);
    json_put_string(out, "state", run_state_name(overview->state));
    json_put_time(out, "started_at", run->started);
    json_add_key(out, "command");
    json_add_strings(out, (struct strings){(const char *const *)overview->command.list.items,
                                           overview->command.list.count});
    json_put_string(out, "status", overview->status);
    put_if_known(out, "exit_code", overview->exit_code);
    put_if_known(out, "wall_ms", overview->wall_ms);
    put_if_known(out, "calls", overview->calls);
    put_if_known(out, "failures", overview->failures);
    json_put_u64(out, "bytes", overview->bytes);
    buf_add_char(out, '}');
}

static struct quantity if_known(int64_t number, struct quantity (*format)(uint64_t)) {
    return number < 0 ? (struct quantity){"-"} : format(number);
}

static struct quantity format_milliseconds(uint64_t milliseconds) {
    return format_duration(milliseconds * MILLISECOND);
}

static void add_command(const struct names *command, struct buf *out) {
    AUTO(buf_deinit) struct buf line = {0};
    VEC_FOREACH (word, &command->list) {
        buf_add_text(&line, line.length ? " " : "");
        text_add_printable(&line, slice_of(*word));
    }
    size_t end = 0;
    uint32_t character;
    for (int width = 0; width < COMMAND_WIDTH && end < line.length; width++)
        end += utf8_decode(line.data + end, line.length - end, &character);
    buf_add(out, line.data, end);
    buf_add_text(out, !line.length ? "-" : end < line.length ? "…" : "");
}

static void add_row(const struct stored_run *run, const struct overview *overview,
                    struct buf *out) {
    buf_printf(out, ROW, run->id, if_known(run->node, format_count).text,
               run_state_name(overview->state), if_known(overview->exit_code, format_count).text,
               if_known(overview->wall_ms, format_milliseconds).text,
               if_known(overview->calls, format_count).text,
               if_known(overview->failures, format_count).text, format_size(overview->bytes).text);
    add_command(&overview->command, out);
    buf_add_char(out, '\n');
}

static void add_each(const struct catalog *catalog,
                     void (*add)(const struct stored_run *, const struct overview *, struct buf *),
                     struct buf *out) {
    VEC_FOREACH (run, &catalog->runs) {
        AUTO(overview_deinit) struct overview overview = {0};
        overview_init(run, &overview);
        add(run, &overview, out);
    }
}

static struct error *run_runs(const struct arguments *arguments, int *status) {
    (void)status;
    struct location location;
    AUTO(catalog_deinit) struct catalog catalog = {0};
    TRY(location_from_arguments(arguments, &location));
    bool narrowed = location.log_dir || arguments_value(arguments, OPT_NODE);
    TRY(catalog_list(&location, narrowed ? CATALOG_HERE : CATALOG_CLUSTER, &catalog));

    AUTO(buf_deinit) struct buf out = {0};
    if (arguments_flag(arguments, OPT_JSON)) {
        buf_add_text(&out, "{\"ok\":true,\"runs\":[");
        add_each(&catalog, add_json, &out);
        buf_add_text(&out, "]}\n");
    } else if (catalog.runs.count) {
        buf_printf(&out, ROW "COMMAND\n", "RUN", "NODE", "STATE", "EXIT", "TIME", "CALLS",
                   "FAILURES", "SIZE");
        add_each(&catalog, add_row, &out);
    } else {
        AUTO_FREE char *path = area_path(&location, AREA_RUNS);
        notice(console_notices(false), NOTICE_INFO, "there are no runs in %s", path);
    }
    return console_print(buf_slice(&out));
}

static const struct option_group runs_options = {
    "Output",
    (const struct option_spec[]){
        {OPT_JSON, "json", 0, NULL, "print JSON instead of a table", NULL},
        {0},
    },
};

static const struct command runs_command = {
    .name = "runs",
    .order = 120,
    .operands = "[--json]",
    .summary = "list the stored runs",
    .description = "Lists the runs of every node, oldest first; --node or --log-dir narrows it. A "
                   "run is recording, finished, or interrupted (its tracer was killed; its records "
                   "can still be read).",
    .examples = "tracer runs\n"
                "# The ids of the runs that failed\n"
                "tracer runs --json | jq -r '.runs[] | select(.status == \"fail\").run_id'\n",
    .groups = (const struct option_group *const[]){&runs_options, &location_options, NULL},
    .run = run_runs,
};
REGISTER_COMMAND(runs_command);
