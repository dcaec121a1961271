#include "query/describe.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/order.h"
#include "base/text.h"
#include "base/units.h"
#include "query/stable.h"

enum {
    MAX_FOLDED_NAMED = 3,
    MAX_MUTED_NAMED = 20,
    NAME_WIDTH = 200,
    LEAST_VALUE_WIDTH = 20,
};

struct counted describe_count(uint64_t count, const char *noun) {
    struct counted counted;
    snprintf(counted.text, sizeof counted.text, "%s %s%s", format_count(count).text, noun,
             text_plural(count));
    return counted;
}

static bool starts_character(char byte) {
    return (byte & 0xc0) != 0x80;
}

static size_t count_characters(struct slice text) {
    size_t width = 0;
    for (size_t i = 0; i < text.length; i++)
        width += starts_character(text.data[i]);
    return width;
}

void describe_cut(struct buf *out, size_t start, size_t width) {
    size_t characters = 0, last_kept = start;
    for (size_t at = start; at < out->length; at++) {
        if (!starts_character(out->data[at]))
            continue;
        if (++characters > width) {
            out->length = last_kept;
            buf_add_text(out, "…");
            return;
        }
        last_kept = at;
    }
}

void describe_name(struct buf *out, const char *name, size_t width) {
    size_t start = out->length;
    text_add_printable(out, slice_of(name));
    describe_cut(out, start, width);
}

void describe_text(struct buf *out, struct slice value, size_t width) {
    AUTO(buf_deinit) struct buf text = {0};
    size_t start = out->length;
    json_scan_add_text(&text, value);
    text_add_printable(out, buf_slice(&text));
    describe_cut(out, start, width);
}

// The buffer length at which the appended text is sure to be wider than `width`, even at four bytes
// a character.
static size_t limit_for(const struct buf *out, size_t width) {
    return width < UINT32_MAX ? out->length + 4 * (width + 1) : SIZE_MAX;
}

static void add_value(struct buf *out, struct slice value, size_t limit);

// Appends the container's items, each cut to `each` characters. Returns whether the list has any
// item by now, counting those that `after_others` stands for.
static bool add_items(struct buf *out, struct slice container, bool after_others, size_t each,
                      size_t limit) {
    for (struct json_scan_items item = json_scan_items(container);
         out->length < limit && json_scan_next(&item);) {
        if (json_scan_equals(item.key, "@"))
            continue;
        if (after_others)
            buf_add_text(out, ", ");
        after_others = true;
        describe_text(out, item.key, SIZE_MAX);
        if (json_scan_equals(item.key, "…"))
            continue;
        if (item.key.length)
            buf_add_char(out, '=');
        if (each == SIZE_MAX)
            add_value(out, item.value, limit);
        else
            describe_value(out, item.value, each);
    }
    return after_others;
}

static void add_value(struct buf *out, struct slice value, size_t limit) {
    enum json_scan_type type = json_scan_type(value);
    if (json_scan_same(value, slice_of(STABLE_ADDRESS))) {
        buf_add_text(out, "<address>");
        return;
    }
    if (type != JSON_SCAN_ARRAY && type != JSON_SCAN_OBJECT) {
        AUTO(buf_deinit) struct buf json = {0};
        json_scan_add_compact(&json, value);
        text_add_printable(out, buf_slice(&json));
        return;
    }
    struct json_scan_items first = json_scan_items(value);
    if (json_scan_next(&first) && json_scan_equals(first.key, "?")) {
        buf_add_char(out, '<');
        describe_text(out, first.value, SIZE_MAX);
        buf_add_char(out, '>');
        return;
    }
    if (json_scan_member(value, "@").length)
        buf_add_char(out, '&');
    buf_add_char(out, value.data[0]);
    add_items(out, value, false, SIZE_MAX, limit);
    buf_add_char(out, value.data[value.length - 1]);
}

void describe_value(struct buf *out, struct slice value, size_t width) {
    size_t start = out->length;
    add_value(out, value, limit_for(out, width));
    describe_cut(out, start, width);
}

// The ouroboros tracer writes each list as one string.
static bool add_argument_list(struct buf *out, struct slice list, bool after_others, size_t each,
                              size_t limit) {
    if (json_scan_type(list) != JSON_SCAN_STRING || json_scan_equals(list, ""))
        return add_items(out, list, after_others, each, limit);
    if (after_others)
        buf_add_text(out, ", ");
    describe_text(out, list, SIZE_MAX);
    return true;
}

void describe_arguments(struct buf *out, struct slice args, struct slice kwargs, size_t width) {
    size_t start = out->length, limit = limit_for(out, width);
    // The longest values are shortened first, so that one large struct doesn't hide those after it.
    for (size_t each = width;; each = each * 3 / 4) {
        out->length = start;
        add_argument_list(out, kwargs, add_argument_list(out, args, false, each, limit), each,
                          limit);
        if (out->length - start <= width || each * 3 / 4 < LEAST_VALUE_WIDTH ||
            count_characters((struct slice){out->data + start, out->length - start}) <= width)
            break;
    }
    describe_cut(out, start, width);
}

void describe_invocation(struct buf *out, const char *name, struct slice args, struct slice kwargs,
                         size_t width) {
    size_t start = out->length;
    describe_name(out, name, width);
    size_t used = count_characters((struct slice){out->data + start, out->length - start}) + 2;
    buf_add_char(out, '(');
    describe_arguments(out, args, kwargs, width > used ? width - used : 1);
    buf_add_char(out, ')');
}

void describe_call(struct buf *out, const struct traced_call *call, size_t width) {
    struct slice args = call->entry_missing ? slice_of("\"?\"") : call->args;
    describe_invocation(out, call->function->label, args, call->kwargs, width);
}

void describe_outcome(struct buf *out, enum outcome outcome, struct slice value, size_t width) {
    switch (outcome) {
    case OUTCOME_IN_FLIGHT:
        buf_add_text(out, "never returned");
        break;
    case OUTCOME_RESULT:
        buf_add_text(out, "= ");
        describe_value(out, value, width);
        break;
    case OUTCOME_RAISED:
        buf_add_text(out, "raised ");
        describe_text(out, value, width);
        break;
    case OUTCOME_UNKNOWN:
        buf_add_text(out, "ended unseen");
        if (value.length) {
            buf_add_text(out, " (");
            describe_text(out, value, width);
            buf_add_char(out, ')');
        }
        break;
    }
}

void describe_source(struct buf *out, const char *path, uint64_t line) {
    const char *slash = strrchr(path, '/');
    describe_name(out, slash ? slash + 1 : path, NAME_WIDTH);
    if (line)
        buf_printf(out, ":%" PRIu64, line);
}

void describe_reference(struct buf *out, const struct traced_call *call) {
    buf_add_text(out, "  [");
    if (call->function->source) {
        describe_source(out, call->function->source, call->function->line);
        buf_add_text(out, ", ");
    }
    buf_add_text(out, "call ");
    describe_text(out, call->id_json, NAME_WIDTH);
    buf_add_char(out, ']');
}

void describe_thread(struct buf *out, const struct traced_thread *thread) {
    const char *name = thread->name ?: thread->process->name;
    buf_add_text(out, "thread ");
    describe_name(out, *thread->label ? thread->label : "?", NAME_WIDTH);
    if (name) {
        buf_add_text(out, " (");
        describe_name(out, name, NAME_WIDTH);
        buf_add_char(out, ')');
    }
}

// "<prefix><count> <noun>s <rest>", if the count is not zero.
static void add_omission(struct buf *out, const char *prefix, uint64_t count, const char *noun,
                         const char *rest) {
    if (count)
        buf_printf(out, "%s%s %s\n", prefix, describe_count(count, noun).text, rest);
}

static void add_stretches(struct buf *out, const char *prefix, uint64_t count, const char *noun,
                          uint64_t time, const char *rest) {
    AUTO_FREE char *text = str_format("of %s in all, %s", format_duration(time).text, rest);
    add_omission(out, prefix, count, noun, text);
}

static void add_folded(struct buf *out, const struct run_facts *facts, const char *prefix) {
    size_t count = 0;
    VEC_FOREACH (each, &facts->functions) {
        const struct traced_function *function = *each;
        if (!function->also || count++ >= MAX_FOLDED_NAMED)
            continue;
        buf_add_text(out, prefix);
        describe_name(out, function->label, NAME_WIDTH);
        buf_add_text(out, " shares its code with ");
        describe_name(out, function->also, NAME_WIDTH);
        if (function->also_count > 1)
            buf_printf(out, " and %s more", format_count(function->also_count - 1).text);
        buf_add_text(out, ": their calls can't be told apart\n");
    }
    add_omission(out, prefix, count - MIN(count, (size_t)MAX_FOLDED_NAMED), "more function",
                 "with shared code");
}

void describe_omissions(struct buf *out, const struct run_facts *facts, const char *prefix) {
    add_omission(out, prefix, facts->lost, "event", "lost: the ring was full (see --ring-size)");
    size_t named = MIN(facts->muted.count, MAX_MUTED_NAMED);
    for (size_t i = 0; i < named; i++) {
        buf_add_text(out, prefix);
        describe_name(out, facts->muted.items[i].function->label, NAME_WIDTH);
        buf_printf(out, " was muted after %s calls: its later calls are not recorded\n",
                   format_count(facts->muted.items[i].calls).text);
    }
    add_omission(out, prefix, facts->muted.count - named, "more function", "muted");
    add_folded(out, facts, prefix);
    add_stretches(out, prefix, facts->gaps, "gap", facts->gap_time,
                  "when a process or library was not yet probed");
    add_stretches(out, prefix, facts->pauses, "pause", facts->paused_time,
                  "when no calls were recorded");
    add_omission(out, prefix, facts->missing_parts, "part", "of the run deleted, or not given");
    add_omission(out, prefix, facts->skipped_lines, "line",
                 "lost from this stream: its reader was too slow");
    add_omission(out, prefix, facts->malformed, "malformed line",
                 facts->in_flight ? "skipped, so a call that seems open may have returned"
                                  : "skipped");
}

void describe_notify_omissions(const struct notices *notices, const struct run_facts *facts) {
    AUTO(buf_deinit) struct buf lines = {0};
    describe_omissions(&lines, facts, "  ");
    if (lines.length)
        notice(notices, NOTICE_INFO, "the record is incomplete:\n%.*s", (int)lines.length - 1,
               lines.data);
}
