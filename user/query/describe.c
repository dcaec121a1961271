#include "query/describe.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/order.h"
#include "base/text.h"
#include "base/units.h"
#include "query/stable.h"

enum {
    NAME_WIDTH = 200,
    ERROR_WIDTH = 160,
    SHORT_BRACKETS = 12, // what is no longer than this, as in Go's `(*Server)`, is worth keeping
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

size_t describe_width(const struct buf *out, size_t start) {
    size_t width = 0;
    for (size_t at = start; at < out->length; at++)
        width += starts_character(out->data[at]);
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

// Appends the name with "…" for what is inside the brackets at that depth, counting from 1.
static void add_without_brackets(struct buf *out, const char *name, int depth) {
    size_t inside = 0;
    int level = 0;
    for (const char *at = name; *at; at++) {
        if (text_starts_with(at, "operator") || text_starts_with(at, "->")) {
            size_t length = strspn(at, "operator");
            length += strspn(at + length, "<=>-");
            buf_add(out, at, length);
            at += length - 1;
            continue;
        }
        if (strchr(">])", *at) && level && level-- == depth &&
            out->length - inside > SHORT_BRACKETS) {
            out->length = inside;
            buf_add_text(out, "…");
        }
        buf_add_char(out, *at);
        // Rust's `<Type as Trait>::method` starts with a bracket that holds the type's name.
        if (strchr("<[(", *at) && at > name && ++level == depth)
            inside = out->length;
    }
}

// Where the text's character of that number begins.
static size_t offset_of_character(const struct buf *text, size_t number) {
    size_t at = 0;
    while (at < text->length && (!starts_character(text->data[at]) || number--))
        at++;
    return at;
}

void describe_function_name(struct buf *out, const char *name, size_t width) {
    size_t start = out->length;
    text_add_printable(out, slice_of(name));
    if (out->length - start <= width || describe_width(out, start) <= width)
        return;
    AUTO_FREE char *whole = str_copy_n(out->data + start, out->length - start);
    AUTO(buf_deinit) struct buf text = {0};
    out->length = start;
    for (int depth = 2; depth && (!text.length || describe_width(&text, 0) > width); depth--) {
        text.length = 0;
        add_without_brackets(&text, whole, depth);
    }
    size_t length = describe_width(&text, 0), from = 0;
    if (length > width) {
        // The function's own name is at the end, and has as much of the room as it needs.
        const char *own = text.data + text.length;
        while (own > text.data && !strchr(":./", own[-1]))
            own--;
        size_t room = MAX(width, 1) - 1, own_length = describe_width(&text, own - text.data);
        size_t head = own_length < room ? MIN(room / 4, room - own_length) : 0;
        if (own == text.data)
            head = room / 2;
        buf_add(out, text.data, offset_of_character(&text, head));
        buf_add_text(out, "…");
        from = offset_of_character(&text, length - (room - head));
    }
    buf_add(out, text.data + from, text.length - from);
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

static void add_items(struct buf *out, struct slice container, size_t limit) {
    size_t start = out->length;
    for (struct json_scan_items item = json_scan_items(container);
         out->length < limit && json_scan_next(&item);) {
        if (json_scan_equals(item.key, "@"))
            continue;
        if (out->length > start)
            buf_add_text(out, ", ");
        describe_text(out, item.key, SIZE_MAX);
        if (json_scan_equals(item.key, "…"))
            continue;
        if (item.key.length)
            buf_add_char(out, '=');
        add_value(out, item.value, limit);
    }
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
    add_items(out, value, limit);
    buf_add_char(out, value.data[value.length - 1]);
}

void describe_value(struct buf *out, struct slice value, size_t width) {
    size_t start = out->length;
    add_value(out, value, limit_for(out, width));
    describe_cut(out, start, width);
}

void describe_value_of(struct buf *out, const struct traced_function *function, struct slice value,
                       size_t width) {
    uint64_t number;
    if (function_shows_registers(function) && json_scan_u64(value, &number) &&
        number > UINT32_MAX && number < END_OF_USER_SPACE)
        buf_add_hex(out, number);
    else
        describe_value(out, value, width);
}

// The error is the last of a Go function's results. It gets more room than a value, and what must
// be left out of it is taken from the middle, since its first cause comes last.
void describe_result(struct buf *out, const struct traced_function *function, struct slice value,
                     struct slice error, size_t width) {
    if (!error.length) {
        describe_value_of(out, function, value, width);
        return;
    }
    bool several = json_scan_type(value) == JSON_SCAN_ARRAY;
    buf_add_text(out, several ? "[" : "");
    struct json_scan_items item = json_scan_items(several ? value : (struct slice){0});
    for (struct slice previous = {0}; json_scan_next(&item); previous = item.value) {
        if (previous.length) {
            describe_value(out, previous, width / 2);
            buf_add_text(out, ", ");
        }
    }
    AUTO(buf_deinit) struct buf text = {0};
    describe_text(&text, error, SIZE_MAX);
    size_t length = describe_width(&text, 0), room = MAX(width, ERROR_WIDTH), from = 0;
    buf_add_text(out, "error(");
    if (length > room) {
        buf_add(out, text.data, offset_of_character(&text, room / 2));
        buf_add_text(out, "…");
        from = offset_of_character(&text, length - room / 2);
    }
    buf_add(out, text.data + from, text.length - from);
    buf_add_text(out, several ? ")]" : ")");
}

void describe_outcome(struct buf *out, const struct traced_function *function, enum outcome outcome,
                      struct slice value, struct slice error, size_t width) {
    switch (outcome) {
    case OUTCOME_IN_FLIGHT:
        buf_add_text(out, "never returned");
        break;
    case OUTCOME_RESULT:
        buf_add_text(out, "= ");
        describe_result(out, function, value, error, width);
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

void describe_future(struct buf *out, const struct traced_call *call) {
    if (call->future.number)
        buf_printf(out, "  (busy for %s in %s, suspended for %s)",
                   format_duration(call->future.busy).text,
                   describe_count(call->future.polls, "poll").text,
                   format_duration(call_suspended(call)).text);
}

void describe_outputs(struct buf *out, struct slice error_number, struct slice outputs,
                      size_t width) {
    if (json_scan_type(error_number) == JSON_SCAN_STRING) {
        buf_add_char(out, ' ');
        describe_text(out, error_number, width);
    } else if (error_number.length) {
        buf_add_text(out, " errno=");
        describe_value(out, error_number, width);
    }
    if (json_scan_type(outputs) != JSON_SCAN_OBJECT)
        return;
    buf_add_text(out, " -> ");
    size_t start = out->length;
    add_items(out, outputs, limit_for(out, width));
    describe_cut(out, start, width);
}

void describe_command(struct buf *out, struct slice words, size_t width) {
    size_t start = out->length;
    for (struct json_scan_items word = json_scan_items(words); json_scan_next(&word);) {
        buf_add_text(out, out->length > start ? " " : "");
        describe_text(out, word.value, width);
    }
    describe_cut(out, start, width);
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
