#include "sinks/live.h"

#include <unistd.h>

#include "base/units.h"
#include "query/describe.h"
#include "sinks/display.h"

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
};

struct live *live_create(const struct display *display) {
    struct live *live = NEW(struct live);
    live->display = *display;
    return live;
}

void live_destroy(struct live *live) {
    if (live)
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

static void add_exit(struct live *live, const struct record *line, const struct call *call) {
    if (live->unfinished != call->id) {
        begin_line(live, call->tid, call->parent);
        buf_add_text(&live->text, "} ");
        describe_name(&live->text, call->function->name, WIDTH);
    }
    live->unfinished = 0;
    buf_add_char(&live->text, ' ');
    if (line->result.length)
        describe_outcome(&live->text, OUTCOME_RESULT, line->result, WIDTH);
    else if (line->raised.length)
        describe_outcome(&live->text, OUTCOME_RAISED, line->raised, WIDTH);
    else
        describe_outcome(&live->text, OUTCOME_UNKNOWN, line->why, WIDTH);
    buf_printf(&live->text, "  %s\n", format_duration(line->duration).text);
}

static void add_mark(struct live *live, const struct record *line, const struct call *around) {
    const char *dot = memchr(line->thread.data, '.', line->thread.length);
    begin_line(live, dot ? strtoul(dot + 1, NULL, 10) : 0, around);
    buf_add_text(&live->text, "* ");
    describe_text(&live->text, json_scan_member(line->line, "name"), WIDTH);
    buf_add_char(&live->text, ' ');
    describe_arguments(&live->text, line->args, line->kwargs, WIDTH);
    buf_add_char(&live->text, '\n');
}

void live_add(struct live *live, const struct record *line, const struct call *call) {
    if (live->skipped || live->text.length > BACKLOG) {
        live->skipped++;
    } else if (line->kind == RECORD_OUT) {
        add_exit(live, line, call);
    } else if (line->kind == RECORD_MARK) {
        add_mark(live, line, call);
    } else {
        begin_line(live, call->tid, call->parent);
        describe_invocation(&live->text, call->function->name, line->args, line->kwargs, WIDTH);
        live->unfinished = call->id;
    }
}

void live_flush(struct live *live) {
    finish_line(live);
    if (live->skipped && live->text.length < BACKLOG / 2) {
        buf_printf(&live->text, "… %s not shown; the record has them\n",
                   describe_count(live->skipped, "event").text);
        live->skipped = 0;
    }
    if (!live->text.length)
        return;
    size_t shown = live->display.tree(live->display.context, buf_slice(&live->text));
    live->text.length -= shown;
    memmove(live->text.data, live->text.data + shown, live->text.length);
}

void live_finish(struct live *live) {
    live_flush(live);
    for (int tries = 0; (live->text.length || live->skipped) && tries < FINISH_TRIES; tries++) {
        usleep(FINISH_PAUSE_MICROSECONDS);
        live_flush(live);
    }
}
