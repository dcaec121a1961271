// The sink that shows the call tree as it happens, for --live.
#include <unistd.h>

#include "base/json.h"
#include "base/units.h"
#include "query/describe.h"
#include "query/invocation.h"
#include "sinks/sink.h"

enum {
    BACKLOG = 1 << 20,
    WIDTH = 120,
    MAX_INDENT = 30,
    FINISH_TRIES = 200,
    FINISH_PAUSE_MICROSECONDS = 5000,
};

struct live {
    struct display display;
    struct buf text;
    uint64_t unfinished; // the call whose line still lacks its newline, in case it returns next
    uint64_t skipped;
    bool has_window; // the record may then lack what is shown
};

static void *live_create(const struct sink_setup *setup) {
    if (!setup->options->live)
        return NULL;
    struct live *live = NEW(struct live);
    live->has_window = setup->options->keep.last;
    live->display = setup->options->display;
    return live;
}

static void live_destroy(void *sink) {
    struct live *live = sink;
    buf_deinit(&live->text);
    free(live);
}

static void finish_line(struct live *live) {
    if (live->unfinished)
        buf_add_text(&live->text, " {\n");
    live->unfinished = 0;
}

static void begin_line(struct live *live, uint32_t tid, const struct call *parent) {
    finish_line(live);
    int depth = 0;
    for (; parent && depth < MAX_INDENT; parent = parent->parent)
        depth++;
    buf_printf(&live->text, "%7u  %*s", tid, 2 * depth, "");
}

static void add_entry(struct live *live, const struct entry_event *entry, const struct call *call) {
    struct traced_function function =
        traced_function_of(call->function->name, call->function->signature);
    begin_line(live, call->tid, call->parent);
    describe_invocation(
        &live->text,
        &(struct invocation){&function, entry->values.args, entry->values.kwargs, entry->tag},
        WIDTH);
    live->unfinished = call->id;
}

static void add_exit(struct live *live, const struct exit_event *exit, const struct call *call) {
    struct traced_function function =
        traced_function_of(call->function->name, call->function->signature);
    if (live->unfinished != call->id) {
        begin_line(live, call->tid, call->parent);
        buf_add_text(&live->text, "} ");
        describe_function_name(&live->text, call->function->name, WIDTH);
    }
    live->unfinished = 0;
    buf_add_char(&live->text, ' ');
    if (exit->values.result.length) {
        describe_outcome(&live->text, &function, OUTCOME_RESULT, exit->values.result,
                         exit->values.error, WIDTH);
        describe_outputs(&live->text, exit->values.error_number, exit->values.outputs, WIDTH);
        if (!call->function->signature)
            buf_add_text(&live->text, RAW_REGISTERS_NOTE);
    } else {
        AUTO(buf_deinit) struct buf text = {0};
        json_add_slice(&text, exit->why.length ? exit->why : exit->raised);
        describe_outcome(&live->text, &function,
                         exit->why.length ? OUTCOME_UNKNOWN : OUTCOME_RAISED, buf_slice(&text),
                         (struct slice){0}, WIDTH);
    }
    buf_printf(&live->text, "  %s\n", format_duration(exit->duration).text);
}

static void add_mark(struct live *live, const struct event *event, const struct call *around) {
    begin_line(live, event->tid, around);
    buf_add_text(&live->text, "* ");
    describe_name(&live->text, event->entry.mark_name, WIDTH);
    buf_add_char(&live->text, ' ');
    struct traced_function mark = {.name = event->entry.mark_name};
    const struct event_values *values = &event->entry.values;
    describe_arguments(&live->text,
                       &(struct invocation){&mark, values->args, values->kwargs, event->entry.tag},
                       WIDTH);
    buf_add_text(&live->text, event->entry.inlined ? "  (inlined)\n" : "\n");
}

static void live_add(void *sink, const struct event *event, const struct call *call) {
    struct live *live = sink;
    if (event->kind != RECORD_IN && event->kind != RECORD_OUT && event->kind != RECORD_MARK)
        return;
    if (live->skipped || live->text.length > BACKLOG) {
        live->skipped++;
    } else if (event->kind == RECORD_OUT) {
        add_exit(live, &event->exit, call);
    } else if (event->kind == RECORD_MARK) {
        add_mark(live, event, call);
    } else {
        add_entry(live, &event->entry, call);
    }
}

// Shows what there is room for. Past a backlog, lines are left out and counted.
static void live_flush(void *sink) {
    struct live *live = sink;
    finish_line(live);
    if (live->skipped && live->text.length < BACKLOG / 2) {
        buf_printf(&live->text, "… %s not shown%s\n", describe_count(live->skipped, "event").text,
                   live->has_window ? "" : "; the record has them");
        live->skipped = 0;
    }
    if (!live->text.length)
        return;
    size_t shown = live->display.tree(live->display.context, buf_slice(&live->text));
    live->text.length -= shown;
    memmove(live->text.data, live->text.data + shown, live->text.length);
}

// Gives the reader a short while to take the rest.
static void live_finish(void *sink) {
    struct live *live = sink;
    live_flush(live);
    for (int tries = 0; (live->text.length || live->skipped) && tries < FINISH_TRIES; tries++) {
        usleep(FINISH_PAUSE_MICROSECONDS);
        live_flush(live);
    }
}

const struct sink_type live_sink = {
    .create = live_create,
    .destroy = live_destroy,
    .add = live_add,
    .flush = live_flush,
    .finish = live_finish,
};
