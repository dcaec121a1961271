#include "sinks/journal.h"

#include "base/clock.h"
#include "base/json.h"
#include "format/json_syntax.h"
#include "format/lines.h"
#include "query/describe.h"

enum {
    DESCRIPTION_WIDTH = 200
};

struct buf *journal_begin(struct journal *journal, const char *kind, uint64_t time) {
    journal->line_start = journal->out->length;
    line_begin(journal->out, kind, time + journal->wall_offset);
    return journal->out;
}

void journal_end(struct journal *journal) {
    line_end(journal->out);
}

static uint64_t standing_key(enum standing kind, uint32_t id) {
    return (uint64_t)kind << 32 | id;
}

void journal_end_standing(struct journal *journal, enum standing kind, uint32_t id) {
    journal_withdraw(journal, kind, id);
    char *line = str_copy_n(journal->out->data + journal->line_start,
                            journal->out->length - journal->line_start);
    map_put(&journal->standing, standing_key(kind, id), line);
    journal_end(journal);
}

void journal_withdraw(struct journal *journal, enum standing kind, uint32_t id) {
    free(map_remove(&journal->standing, standing_key(kind, id)));
}

bool journal_stands_with(const struct journal *journal, enum standing kind, uint32_t id,
                         const char *text) {
    const char *line = map_get(&journal->standing, standing_key(kind, id));
    return line && strstr(line, text);
}

static void add_function_line(struct journal *journal, struct function_state *state) {
    const struct function_plan *plan = state->plan;
    struct buf *out = journal->out;
    if (!state->name_keys.length)
        function_table_name(journal->functions, state);
    state->described_in = writer_part(journal->writer);
    line_begin_untimed(out, "fn");
    buf_add(out, state->name_keys.data, state->name_keys.length);
    json_put_string(out, "file", object_path(plan->object));
    struct strings symbols = plan->function->symbols;
    json_put_string(out, "sym", symbols.count ? symbols.items[0] : plan->name);
    if (plan->position.file) {
        json_put_string(out, "src", plan->position.file);
        json_put_u64(out, "line", plan->position.line);
    }
    if (plan->signature)
        json_put_string(out, "sig", plan->signature);
    json_add_key(out, "cost");
    json_add_seconds(out, state->cost);
    line_end(out);
}

static void add_tag(struct buf *out, const struct call *call) {
    if (call && call->tag.length) {
        buf_add_text(out, ",\"tag\":");
        buf_add(out, call->tag.data, call->tag.length);
    }
}

// All of an `in` or `open` line but its end.
static void begin_call_line(struct journal *journal, const char *kind, const struct call *call,
                            struct buf *out) {
    const struct function_state *state = function_state(journal->functions, call->function);
    struct line_origin origin = {
        .time = call->time + journal->wall_offset,
        .id = call->id,
        .parent = call->parent ? call->parent->id : 0,
        .goroutine = call->goroutine,
        .pid = call->pid,
        .tid = call->tid,
        .cpu = call->cpu,
    };
    line_begin_at(out, kind, &origin);
    buf_add(out, state->name_keys.data, state->name_keys.length);
    buf_add_char(out, ',');
    decode_arguments(journal->decoder, call->function->entry->capture, &call->arguments, out);
    add_tag(out, call);
}

// Reads back the line that the buffer ends with.
static struct record parse_last_line(struct buf *lines, size_t start) {
    struct record record = {0};
    memset(buf_reserve(lines, JSON_SYNTAX_PADDING), 0, JSON_SYNTAX_PADDING);
    record_parse(&(struct record_parser){0}, lines->data + start, &record);
    return record;
}

static void show_live(struct journal *journal, size_t start, const struct call *call) {
    if (journal->live) {
        struct record record = parse_last_line(journal->out, start);
        live_add(journal->live, &record, call);
    }
}

static void add_entry(struct journal *journal, const char *kind, const struct call *call) {
    struct function_state *state = function_state(journal->functions, call->function);
    if (state->described_in != writer_part(journal->writer))
        add_function_line(journal, state);
    journal->line_start = journal->out->length;
    begin_call_line(journal, kind, call, journal->out);
    failures_snapshot_call(journal->failures, call, journal->out);
    line_end(journal->out);
}

static void on_began(void *context, const struct call *call) {
    struct journal *journal = context;
    add_entry(journal, "in", call);
    show_live(journal, journal->line_start, call);
}

static void add_result_failure(struct journal *journal, const struct call *call, size_t start) {
    struct record record = parse_last_line(journal->out, start);
    AUTO(buf_deinit) struct buf cause = {0};
    buf_add_text(&cause, call->function->name);
    buf_add_text(&cause, " returned ");
    describe_value(&cause, record.result, DESCRIPTION_WIDTH);
    failures_add(journal->failures, buf_text(&cause), false, call->pid, call->tid, call);
}

static void on_ended(void *context, const struct call *call, const struct call_end *end) {
    struct journal *journal = context;
    struct buf *out = journal->out;
    const struct function_state *state = function_state(journal->functions, call->function);
    size_t start = out->length;
    bool failed = false;
    line_begin_out(out, call->id, (struct slice){state->name_keys.data, state->name_length});
    if (end->ending == ENDING_RETURNED) {
        buf_add_char(out, ',');
        failed = decode_result(journal->decoder, end->capture, end->hit_data, out);
    } else {
        json_add_key(out, end->ending == ENDING_RAISED ? "x" : "why");
        json_add_slice(out, end->text);
    }
    line_end_out(out, failed, end->time > call->time ? end->time - call->time : 0);
    show_live(journal, start, call);
    if (failed)
        add_result_failure(journal, call, start);
}

static void on_marked(void *context, const struct hit *hit, const struct call *parent) {
    struct journal *journal = context;
    struct buf *out = journal->out;
    size_t start = out->length;
    struct line_origin origin = {
        .time = hit->event->time + journal->wall_offset,
        .parent = parent ? parent->id : 0,
        .goroutine = hit->event->goroutine,
        .pid = hit->event->pid,
        .tid = hit->event->tid,
        .cpu = hit->event->cpu,
    };
    line_begin_at(out, "mark", &origin);
    json_put_string(out, "name", hit->site->mark_name);
    buf_add_char(out, ',');
    decode_arguments(journal->decoder, hit->site->capture, &hit->hit_data, out);
    add_tag(out, parent);
    line_end(out);
    show_live(journal, start, parent);
}

void journal_add_loss(struct journal *journal, uint32_t pid, uint32_t tid, uint64_t count,
                      uint64_t time) {
    struct buf *out = journal_begin(journal, "lost", time);
    if (tid)
        line_add_thread(out, pid, tid);
    json_put_u64(out, "n", count);
    journal->losses_written += count;
    journal_end(journal);
}

static void on_lost(void *context, uint32_t pid, uint32_t tid, uint64_t count, uint64_t time) {
    journal_add_loss(context, pid, tid, count, time);
}

static void on_failed(void *context, const char *cause, bool fatal, uint32_t pid, uint32_t tid,
                      const struct call *innermost) {
    failures_add(((struct journal *)context)->failures, cause, fatal, pid, tid, innermost);
}

static void restate(void *context) {
    struct journal *journal = context;
    AUTO(vec_deinit) slot_list lines = {0};
    map_sort(&journal->standing, &lines);
    VEC_FOREACH (line, &lines) {
        buf_add_text(journal->out, line->value);
        json_put_bool(journal->out, "again", true);
        line_end(journal->out);
    }
    for (const struct call *call = NULL; (call = pairing_next_open(journal->pairing, call));)
        add_entry(journal, "open", call);
}

void journal_describe_call(struct journal *journal, const struct call *call, struct buf *out) {
    AUTO(buf_deinit) struct buf line = {0};
    begin_call_line(journal, "in", call, &line);
    line_end(&line);
    struct record record = parse_last_line(&line, 0);
    describe_invocation(out, call->function->name, record.args, record.kwargs, DESCRIPTION_WIDTH);
}

struct error *journal_init(struct run *run, const struct journal_options *options,
                           struct journal *journal) {
    *journal = (struct journal){
        .decoder = decoder_create(options->max_value),
        .functions = options->functions,
        .live = options->live,
        .wall_offset = clock_wall() - clock_monotonic(),
    };
    journal->failures =
        failures_create(&options->failures, run, journal->decoder, options->writer.notices);
    struct pairing_sink sink = {journal, on_began, on_ended, on_marked, on_lost, on_failed};
    journal->pairing = pairing_create(&sink, journal->decoder);

    struct writer_options writer = options->writer;
    writer.part_begun = restate;
    writer.context = journal;
    TRY(writer_create(run, &writer, &journal->writer));
    journal->out = writer_buffer(journal->writer);
    return NULL;
}

void journal_deinit(struct journal *journal) {
    writer_destroy(journal->writer);
    pairing_destroy(journal->pairing);
    failures_destroy(journal->failures);
    decoder_destroy(journal->decoder);
    MAP_FOREACH (slot, &journal->standing)
        free(slot->value);
    map_deinit(&journal->standing);
    *journal = (struct journal){0};
}
