#include <cjson/cJSON.h>

#include "base/text.h"
#include "base/units.h"
#include "cli/console.h"
#include "cli/shared_options.h"
#include "record/control.h"
#include "store/catalog.h"

DEFINE_GUARD(cJSON *, cJSON_Delete)

// With no name, the newest run that is recording. The caller frees `*path`.
static struct error *find_recording(const struct location *location, const char *name,
                                    char **path) {
    AUTO(catalog_deinit) struct catalog catalog = {0};
    if (!name)
        TRY(catalog_list(location, CATALOG_HERE, &catalog));
    for (size_t i = catalog.runs.count; i-- && !name;)
        if (stored_run_state(&catalog.runs.items[i]) == RUN_RECORDING)
            name = catalog.runs.items[i].path;

    AUTO(stored_run_deinit) struct stored_run run = {0};
    TRY(catalog_resolve(location, name, &run));
    enum run_state state = stored_run_state(&run);
    if (state != RUN_RECORDING)
        return error_create("%s is not recording: it is %s", run.id ?: run.path,
                            run_state_name(state));
    *path = TAKE(run.path);
    return NULL;
}

static const char *text_of(const cJSON *status, const char *key) {
    return cJSON_GetStringValue(cJSON_GetObjectItem(status, key)) ?: "";
}

static uint64_t count_of(const cJSON *status, const char *key) {
    double number = cJSON_GetNumberValue(cJSON_GetObjectItem(status, key));
    return number >= 0 && number < 0x1p64 ? (uint64_t)number : 0;
}

static void describe_status(const cJSON *status, struct buf *out) {
    buf_printf(out, "run        %s\nstate      %s\n", text_of(status, "run_id"),
               text_of(status, "state"));
    buf_printf(out, "time       %s\n",
               format_duration(count_of(status, "wall_ms") * MILLISECOND).text);
    static const char *const counts[][2] = {
        {"processes", "processes"}, {"functions", "functions"}, {"calls", "calls"},
        {"in flight", "in_flight"}, {"lost", "lost"},           {"part", "part"},
    };
    for (size_t i = 0; i < ARRAY_SIZE(counts); i++)
        buf_printf(out, "%-11s%s\n", counts[i][0],
                   format_count(count_of(status, counts[i][1])).text);
    buf_printf(out, "written    %s\n", format_size(count_of(status, "bytes")).text);
    const cJSON *muted = cJSON_GetObjectItem(status, "muted");
    for (const cJSON *name = muted ? muted->child : NULL; name; name = name->next)
        buf_printf(out, "muted      %s\n", cJSON_GetStringValue(name) ?: "");
}

static struct error *print_answer(struct buf *answer, bool as_json) {
    AUTO(cJSON_Deletep) cJSON *status = cJSON_Parse(buf_text(answer));
    if (!cJSON_IsTrue(cJSON_GetObjectItem(status, "ok")))
        return error_create("the recorder refused: %s",
                            status ? text_of(status, "error") : "no reason");
    if (as_json) {
        buf_add_char(answer, '\n');
        return console_print(buf_slice(answer));
    }
    AUTO(buf_deinit) struct buf text = {0};
    AUTO(buf_deinit) struct buf printable = {0};
    describe_status(status, &text);
    text_add_printable_lines(&printable, buf_slice(&text));
    return console_print(buf_slice(&printable));
}

static struct error *run_ctl(const struct arguments *arguments, int *status) {
    (void)status;
    struct strings operands = arguments_operands(arguments);
    const char *word = operands.items[operands.count - 1];
    enum control_request request;
    if (!control_request_parse(word, &request))
        return error_create("'%s' is not one of status, pause, resume, rotate, dump, stop", word);
    struct location location;
    TRY(location_from_arguments(arguments, &location));
    AUTO_FREE char *path = NULL;
    TRY(find_recording(&location, operands.count > 1 ? operands.items[0] : NULL, &path));
    AUTO(buf_deinit) struct buf answer = {0};
    TRY(control_ask(path, request, &answer));
    return print_answer(&answer, arguments_flag(arguments, OPT_JSON));
}

static const struct option_group ctl_options = {
    "Output",
    (const struct option_spec[]){
        {OPT_JSON, "json", 0, NULL, "print the status as JSON", NULL},
        {0},
    },
};

static const struct command ctl_command = {
    .name = "ctl",
    .order = 40,
    .operands = "[RUN] status|pause|resume|rotate|dump|stop",
    .summary = "steer a recording that is going on",
    .description =
        "Steers the newest run that is recording, or RUN, and prints its status once that "
        "has taken effect. pause removes the probes, so the program runs at full speed. "
        "rotate begins a new part of the records. dump writes what --last holds, and brings the "
        "totals of --last and --slower-than up to date. stop ends the recording and leaves the "
        "program running. Only the run's owner and root may do this.",
    .examples = "tracer ctl status\n"
                "tracer ctl pause\n"
                "tracer ctl 20261225T0841 stop\n",
    .groups = (const struct option_group *const[]){&ctl_options, &location_options, NULL},
    .min_operands = 1,
    .max_operands = 2,
    .run = run_ctl,
};
REGISTER_COMMAND(ctl_command);
