#include "base/clock.h"
#include "base/io.h"
#include "base/json.h"
#include "base/text.h"
#include "base/units.h"
#include "format/lines.h"
#include "query/describe.h"
#include "record/session.h"
#include "report/formats.h"

static void put_counts(const struct session *session, struct buf *out) {
    json_put_u64(out, "calls", pairing_call_count(session->journal.pairing));
    json_put_u64(out, "in_flight", pairing_in_flight(session->journal.pairing));
    json_put_u64(out, "lost", session->losses_seen.calls);
}

static void put_muted(const struct session *session, struct buf *out) {
    json_add_key(out, "muted");
    buf_add_char(out, '[');
    VEC_FOREACH (state, &session->functions.states) {
        if (state->muted) {
            json_add_comma(out);
            json_add_string(out, state->plan->name);
        }
    }
    buf_add_char(out, ']');
}

void session_add_status(const struct session *session, const char *state, struct buf *out) {
    buf_add_text(out, "{\"ok\":true");
    json_put_string(out, "run_id", run_id(session->run));
    json_put_string(out, "state", state);
    json_put_u64(out, "pid", session->root.pid);
    json_put_u64(out, "wall_ms", (clock_monotonic() - session->started) / MILLISECOND);
    put_counts(session, out);
    json_put_u64(out, "bytes", writer_bytes(session->journal.writer));
    json_put_u64(out, "part", writer_part(session->journal.writer));
    json_put_u64(out, "processes", follower_count(session->follower));
    json_put_u64(out, "functions", follower_function_count(session->follower));
    put_muted(session, out);
    buf_add_char(out, '}');
}

static void put_skipped(const struct session *session, struct buf *out) {
    json_add_key(out, "skipped");
    buf_add_char(out, '[');
    size_t count;
    const struct skipped_function *skipped = planner_skipped(session->planner, &count);
    for (size_t i = 0; i < count; i++)
        skipped_function_add_json(out, &skipped[i]);
    VEC_FOREACH (state, &session->functions.states)
        if (state->refused)
            skipped_function_add_json(
                out,
                &(struct skipped_function){state->plan->name, object_path(state->plan->object),
                                           "the kernel will not probe one of its instructions"});
    buf_add_char(out, ']');
}

static struct strings command_of(const struct session *session) {
    const struct word_list *found = &session->root.command;
    return session->options->command.count
               ? session->options->command
               : (struct strings){found->words.items, found->words.count};
}

struct summary {
    struct session *session;
    uint64_t finished;
};

static struct error *write_summary(void *context, int fd) {
    const struct summary *summary = context;
    struct session *session = summary->session;
    const struct root *root = &session->root;
    const struct error *store_error = writer_error(session->journal.writer);
    const struct failures *failures = session->journal.failures;
    bool failed = (root->ended && root->status) || failures_count(failures) || store_error;

    AUTO(buf_deinit) struct buf out = {0};
    buf_add_char(&out, '{');
    json_put_string(&out, "status", failed ? "fail" : "ok");
    if (root->ended)
        json_put_i64(&out, "exit_code", exit_code_of(root->status));
    else
        json_put_string(&out, "exit_code", NULL);
    json_add_key(&out, "command");
    json_add_strings(&out, command_of(session));
    json_put_string(&out, "run_id", run_id(session->run));
    json_put_u64(&out, "pid", root->pid);
    uint64_t started = run_started(session->run);
    uint64_t finished = summary->finished + session->journal.wall_offset;
    json_put_time(&out, "started_at", started);
    json_put_time(&out, "finished_at", finished);
    json_put_u64(&out, "wall_ms", finished > started ? (finished - started) / MILLISECOND : 0);
    json_put_string(&out, "tracer_version", TRACER_VERSION);
    json_put_string(&out, "error", failures_error(failures));
    json_put_string(&out, "store_error", store_error ? error_message(store_error) : NULL);
    put_counts(session, &out);
    json_put_u64(&out, "gaps", session->gaps);
    put_muted(session, &out);
    put_skipped(session, &out);
    json_add_key(&out, "unmatched");
    json_add_strings(&out, planner_unmatched(session->planner));
    failures_add_json(failures, &out);
    buf_add_text(&out, "}\n");
    return io_write(fd, RUN_SUMMARY, buf_slice(&out));
}

static struct error *write_chrome(void *context, int fd) {
    struct session *session = context;
    return report_write(report_chrome, run_path(session->run), fd, RUN_CHROME, &session->notices);
}

static struct error *write_graph(void *context, int fd) {
    struct session *session = context;
    return report_write(report_graph, run_path(session->run), fd, "the call graph", NULL);
}

static void put_output(struct buf *out, const char *key, struct relay *relay) {
    if (!relay)
        return;
    AUTO(buf_deinit) struct buf kept = {0};
    relay_add_kept(relay, &kept);
    json_add_key(out, key);
    json_add_slice(out, buf_slice(&kept));
}

static void end_record(struct session *session, uint64_t now) {
    struct buf *out = session->journal.out;
    if (session->options->command.count && session->root.ended) {
        line_begin_untimed(out, "exec");
        json_add_key(out, "cmd");
        json_add_strings(out, session->options->command);
        json_put_i64(out, "rc", exit_code_of(session->root.status));
        put_output(out, "out", session->child.out);
        put_output(out, "err", session->child.err);
        line_end(out);
    }
    journal_begin(&session->journal, "end", now);
    put_counts(session, out);
    journal_end(&session->journal);
    writer_finish(session->journal.writer);
}

static void add_unless_zero(struct buf *out, uint64_t count, const char *noun, const char *after) {
    if (count)
        buf_printf(out, ", %s%s", describe_count(count, noun).text, after);
}

static void tell_summary(struct session *session, uint64_t finished) {
    failures_finish(session->journal.failures);
    struct strings unmatched = planner_unmatched(session->planner);
    for (size_t i = 0; i < unmatched.count; i++)
        notice(&session->notices, NOTICE_INFO, "nothing ever matched '%s'", unmatched.items[i]);

    const struct pairing *pairing = session->journal.pairing;
    AUTO(buf_deinit) struct buf text = {0};
    buf_printf(&text, "%s in %s", describe_count(pairing_call_count(pairing), "call").text,
               format_duration(finished - session->started).text);
    if (pairing_in_flight(pairing))
        buf_printf(&text, ", %s never returned", format_count(pairing_in_flight(pairing)).text);
    add_unless_zero(&text, failures_count(session->journal.failures), "failure", "");
    add_unless_zero(&text, session->muted, "function", " muted");
    add_unless_zero(&text, session->gaps, "gap", "");
    add_unless_zero(&text, session->losses_seen.calls, "event", " lost (raise --ring-size)");
    notice(&session->notices, NOTICE_INFO, "%s\n  the files are in %s; `tracer report` reads them",
           buf_text(&text), run_path(session->run));
}

struct error *session_conclude(struct session *session) {
    struct summary summary = {session, clock_monotonic()};
    end_record(session, summary.finished);
    const struct error *store_error = writer_error(session->journal.writer);
    struct error *error = NULL;
    if (store_error)
        error = error_create("the record is incomplete: %s", error_message(store_error));
    if (!error && session->options->chrome)
        error = run_write_file(session->run, RUN_FILE_CHROME, write_chrome, session);
    if (!error && session->options->print_graph)
        error = run_write_file(session->run, RUN_FILE_GRAPH, write_graph, session);
    error_keep_first(&error,
                     run_write_file(session->run, RUN_FILE_SUMMARY, write_summary, &summary));
    tell_summary(session, summary.finished);
    return error;
}
