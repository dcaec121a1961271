#include "record/summary.h"

#include "base/clock.h"
#include "base/io.h"
#include "base/text.h"
#include "base/units.h"
#include "format/document.h"
#include "query/describe.h"
#include "report/formats.h"
#include "sinks/sinks.h"

static void put_count(cJSON *object, const char *key, uint64_t count) {
    cJSON_AddNumberToObject(object, key, (double)count);
}

static void put_calls(const struct recording *recording, cJSON *object) {
    const struct pairing *pairing = pipeline_pairing(recording->pipeline);
    put_count(object, "calls", pairing_call_count(pairing));
    put_count(object, "in_flight", pairing_in_flight(pairing));
    put_count(object, "lost", drain_lost(recording->drain));
    if (recording->options->sample_hz) {
        put_count(object, "samples", pipeline_counts(recording->pipeline)->samples);
        put_count(object, "lost_samples", pipeline_counts(recording->pipeline)->lost_samples);
    }
}

// What tracing has cost, and what was given up to keep that down.
static void put_overhead(const struct recording *recording, cJSON *object) {
    cJSON *muted = cJSON_AddArrayToObject(object, "muted");
    VEC_FOREACH (function, &pipeline_names(recording->pipeline)->functions)
        if (function->muted)
            cJSON_AddItemToArray(muted, document_text(function->name.text));
    put_count(object, "unprobed", pipeline_counts(recording->pipeline)->unprobed);
    cJSON_AddNumberToObject(object, "overhead_seconds",
                            (double)follower_bill(recording->follower) / SECOND);
}

static void put_pid(const struct recording *recording, cJSON *object) {
    pid_t pid = processes_root(recording->processes)->pid;
    cJSON_AddItemToObject(object, "pid", pid ? cJSON_CreateNumber(pid) : cJSON_CreateNull());
}

void summary_add_status(const struct recording *recording, const char *state, struct buf *out) {
    const struct writer *writer = pipeline_writer(recording->pipeline);
    AUTO(cJSON_Deletep) cJSON *status = cJSON_CreateObject();
    cJSON_AddTrueToObject(status, "ok");
    cJSON_AddStringToObject(status, "run_id", run_id(recording->run));
    cJSON_AddStringToObject(status, "state", state);
    put_pid(recording, status);
    put_count(status, "wall_ms", (clock_monotonic() - recording->started) / MILLISECOND);
    put_calls(recording, status);
    put_count(status, "bytes", writer_bytes(writer));
    put_count(status, "part", writer_part(writer));
    put_count(status, "processes", processes_count(recording->processes));
    put_count(status, "functions", follower_function_count(recording->follower));
    put_overhead(recording, status);
    document_add(out, status);
}

struct conclusion {
    const struct recording *recording;
    struct planner *planner;
    struct strings command;
    uint64_t finished;
};

static void put_skipped(const struct conclusion *conclusion, cJSON *summary) {
    AUTO(buf_deinit) struct buf json = {0};
    buf_add_char(&json, '[');
    size_t count;
    const struct skipped_function *skipped = planner_skipped(conclusion->planner, &count);
    for (size_t i = 0; i < count; i++)
        skipped_function_add_json(&json, &skipped[i]);
    AUTO(vec_deinit) function_plan_list refused = {0};
    follower_list_refused(conclusion->recording->follower, &refused);
    VEC_FOREACH (function, &refused)
        skipped_function_add_json(
            &json, &(struct skipped_function){(*function)->name, object_path((*function)->object),
                                              "the kernel will not probe one of its instructions"});
    buf_add_char(&json, ']');
    cJSON_AddRawToObject(summary, "skipped", buf_text(&json));
}

static struct error *write_summary(void *context, int fd) {
    const struct conclusion *conclusion = context;
    const struct recording *recording = conclusion->recording;
    const struct root *root = processes_root(recording->processes);
    const struct event_counts *counts = pipeline_counts(recording->pipeline);
    const struct error *store_error = writer_error(pipeline_writer(recording->pipeline));
    bool failed = (root->ended && root->status) || counts->failures || store_error;
    uint64_t started = run_started(recording->run);
    uint64_t finished = pipeline_wall_time(recording->pipeline, conclusion->finished);

    AUTO(cJSON_Deletep) cJSON *summary = cJSON_CreateObject();
    cJSON_AddStringToObject(summary, "status", failed ? "fail" : "ok");
    cJSON_AddItemToObject(summary, "exit_code",
                          root->ended ? cJSON_CreateNumber(exit_code_of(root->status))
                                      : cJSON_CreateNull());
    cJSON_AddItemToObject(summary, "command", document_texts(conclusion->command));
    cJSON_AddStringToObject(summary, "run_id", run_id(recording->run));
    put_pid(recording, summary);
    cJSON_AddItemToObject(summary, "started_at", document_time(started));
    cJSON_AddItemToObject(summary, "finished_at", document_time(finished));
    put_count(summary, "wall_ms", finished > started ? (finished - started) / MILLISECOND : 0);
    cJSON_AddStringToObject(summary, "tracer_version", TRACER_VERSION);
    cJSON_AddItemToObject(summary, "store_error",
                          document_text(store_error ? error_message(store_error) : NULL));
    put_calls(recording, summary);
    cJSON_AddItemToObject(summary, "filter",
                          document_texts(recording->options->pipeline.writer.filters));
    put_count(summary, "gaps", counts->gaps);
    put_overhead(recording, summary);
    cJSON_AddItemToObject(summary, "passed_over",
                          document_texts(planner_passed_over(conclusion->planner)));
    put_skipped(conclusion, summary);
    cJSON_AddItemToObject(summary, "unmatched",
                          document_texts(planner_unmatched(conclusion->planner)));
    sinks_put_summary(pipeline_sinks(recording->pipeline), summary);

    AUTO(buf_deinit) struct buf out = {0};
    document_add(&out, summary);
    buf_add_char(&out, '\n');
    return io_write(fd, RUN_SUMMARY, buf_slice(&out));
}

static struct error *write_chrome(void *context, int fd) {
    const struct recording *recording = ((const struct conclusion *)context)->recording;
    return report_write(report_chrome, run_path(recording->run), fd, RUN_CHROME,
                        recording->notices);
}

static struct error *write_graph(void *context, int fd) {
    const struct recording *recording = ((const struct conclusion *)context)->recording;
    return report_write(report_graph, run_path(recording->run), fd, "the call graph", NULL);
}

static void add_exec(const struct recording *recording, const struct child *child) {
    AUTO(buf_deinit) struct buf out = {0};
    AUTO(buf_deinit) struct buf err = {0};
    if (child->out) {
        relay_add_kept(child->out, &out);
        relay_add_kept(child->err, &err);
    }
    struct slice kept[] = {buf_slice(&out), buf_slice(&err)};
    struct event event = {.kind = RECORD_EXEC};
    event.exec.command = recording->options->command;
    event.exec.exit_code = exit_code_of(processes_root(recording->processes)->status);
    event.exec.out = child->out ? &kept[0] : NULL;
    event.exec.err = child->out ? &kept[1] : NULL;
    pipeline_emit(recording->pipeline, event, NULL);
}

static void end_record(const struct recording *recording, const struct child *child,
                       uint64_t finished) {
    const struct pairing *pairing = pipeline_pairing(recording->pipeline);
    pipeline_finish_calls(recording->pipeline, finished);
    if (recording->options->command.count && processes_root(recording->processes)->ended)
        add_exec(recording, child);
    pipeline_emit(
        recording->pipeline,
        (struct event){RECORD_END, finished,
                       .end = {pairing_call_count(pairing), pairing_in_flight(pairing),
                               drain_lost(recording->drain), follower_bill(recording->follower)}},
        NULL);
    sinks_finish(pipeline_sinks(recording->pipeline));
}

static void add_unless_zero(struct buf *out, uint64_t count, const char *noun, const char *after) {
    if (count)
        buf_printf(out, ", %s%s", describe_count(count, noun).text, after);
}

static void add_kept(const struct recording *recording, struct buf *out) {
    AUTO(cJSON_Deletep) cJSON *summary = cJSON_CreateObject();
    sinks_put_summary(pipeline_sinks(recording->pipeline), summary);
    const cJSON *kept = cJSON_GetObjectItem(summary, "calls_kept");
    if (kept)
        buf_printf(out, ", %s kept", format_count((uint64_t)cJSON_GetNumberValue(kept)).text);
}

static void tell_summary(const struct conclusion *conclusion) {
    const struct recording *recording = conclusion->recording;
    planner_explain_end(conclusion->planner);
    struct strings unmatched = planner_unmatched(conclusion->planner);
    for (size_t i = 0; i < unmatched.count; i++)
        notice(recording->notices, NOTICE_INFO, "nothing ever matched '%s'", unmatched.items[i]);

    const struct pairing *pairing = pipeline_pairing(recording->pipeline);
    const struct event_counts *counts = pipeline_counts(recording->pipeline);
    AUTO(buf_deinit) struct buf text = {0};
    bool no_calls = recording->options->plan.no_calls;
    if (!no_calls)
        buf_add_text(&text, describe_count(pairing_call_count(pairing), "call").text);
    if (no_calls || counts->samples)
        buf_printf(&text, "%s%s", no_calls ? "" : " and ",
                   describe_count(counts->samples, "sample").text);
    buf_printf(&text, " in %s", format_duration(conclusion->finished - recording->started).text);
    add_kept(recording, &text);
    if (pairing_in_flight(pairing))
        buf_printf(&text, ", %s never returned", format_count(pairing_in_flight(pairing)).text);
    add_unless_zero(&text, counts->failures, "failure", "");
    add_unless_zero(&text, counts->muted, "function", " muted");
    add_unless_zero(&text, counts->unprobed, "function", " not probed");
    add_unless_zero(&text, counts->gaps, "gap", "");
    add_unless_zero(&text, drain_lost(recording->drain), "event", " lost (raise --ring-size)");
    add_unless_zero(&text, counts->lost_samples, "sample", " dropped");
    if (counts->muted || counts->unprobed)
        buf_printf(&text,
                   "\n  tracing cost the program about %s; -f NAME keeps one function, and "
                   "--max-overhead off all",
                   format_duration(follower_bill(recording->follower)).text);
    notice(recording->notices, NOTICE_INFO, "%s\n  the files are in %s; `tracer report` reads them",
           buf_text(&text), run_path(recording->run));
}

struct error *summary_conclude(const struct recording *recording, struct planner *planner,
                               struct strings command, const struct child *child,
                               uint64_t finished) {
    struct conclusion conclusion = {recording, planner, command, finished};
    end_record(recording, child, finished);
    const struct error *store_error = writer_error(pipeline_writer(recording->pipeline));
    struct error *error = NULL;
    if (store_error)
        error = error_create("the record is incomplete: %s", error_message(store_error));
    if (!error && recording->options->chrome)
        error = run_write_file(recording->run, RUN_FILE_CHROME, write_chrome, &conclusion);
    if (!error && recording->options->print_graph)
        error = run_write_file(recording->run, RUN_FILE_GRAPH, write_graph, &conclusion);
    error_keep_first(&error,
                     run_write_file(recording->run, RUN_FILE_SUMMARY, write_summary, &conclusion));
    tell_summary(&conclusion);
    return error;
}
