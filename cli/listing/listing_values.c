#include "cli/listing/listing_values.h"

#include "base/json.h"
#include "base/text.h"
#include "values/locations/evidence.h"

enum {
    NAME_COLUMN = 10,
    LOCATION_COLUMN = 28,
    EVIDENCE_COLUMN = 46,
};

// Raw registers have no witnesses. Go's tables can place the arguments of a function with no types.
static const struct capture *argument_capture(const struct function_plan *function) {
    const struct capture *capture = function->entry->capture;
    AUTO(buf_deinit) struct buf location = {0};
    bool placed = function->signature;
    for (size_t i = 0; !placed && i < capture_value_count(capture); i++) {
        struct value_evidence value = capture_value_evidence(capture, i, &location);
        placed = !value.name && (value.witnesses || value.marker);
    }
    return placed ? capture : NULL;
}

// NULL if it never returns by itself.
static const struct capture *result_capture(const struct function_plan *function) {
    const struct capture *capture = function->uretprobe ? function->uretprobe->capture : NULL;
    for (size_t i = 0; !capture && i < function->exits.count; i++)
        capture = function->exits.items[i]->capture;
    return function->signature ? capture : NULL;
}

static void pad_to(struct buf *out, size_t length) {
    do
        buf_add_char(out, ' ');
    while (out->length < length);
}

// A value without a name goes by its place under `key` in the records, as in `a[0]`.
static void add_values_text(struct buf *out, const struct capture *capture, const char *key) {
    AUTO(buf_deinit) struct buf location = {0};
    size_t count = capture ? capture_value_count(capture) : 0;
    for (size_t i = 0, unnamed = 0; i < count; i++) {
        size_t start = out->length;
        location.length = 0;
        struct value_evidence value = capture_value_evidence(capture, i, &location);
        pad_to(out, start + NAME_COLUMN);
        text_add_printable(out, slice_of(value.name ?: key));
        if (!value.name && (count > 1 || !text_equal(key, "r")))
            buf_printf(out, "[%zu]", unnamed++);
        pad_to(out, start + LOCATION_COLUMN);
        buf_add_text(out, location.length ? buf_text(&location) : "-");
        if (value.witnesses || value.marker)
            pad_to(out, start + EVIDENCE_COLUMN);
        for (const char *name; (name = witnesses_next_name(&value.witnesses));) {
            buf_add_text(out, name);
            buf_add_text(out, value.witnesses ? " + " : value.marker ? "; " : "");
        }
        if (value.marker)
            buf_printf(out, "%s<%s>%s%s", location.length ? "the rest is " : "", value.marker,
                       value.doubt ? ": " : "", value.doubt ?: "");
        buf_add_char(out, '\n');
    }
}

void function_values_add_text(struct buf *out, const struct function_plan *function) {
    add_values_text(out, argument_capture(function), "a");
    add_values_text(out, result_capture(function), "r");
}

void mark_values_add_text(struct buf *out, const struct site *mark) {
    add_values_text(out, mark->capture, "a");
}

static void put_values_json(struct buf *out, const char *key, const struct capture *capture) {
    AUTO(buf_deinit) struct buf location = {0};
    json_add_key(out, key);
    buf_add_char(out, '[');
    for (size_t i = 0; capture && i < capture_value_count(capture); i++) {
        location.length = 0;
        struct value_evidence value = capture_value_evidence(capture, i, &location);
        json_add_comma(out);
        buf_add_char(out, '{');
        json_put_string(out, "name", value.name);
        json_put_string(out, "type", value.type);
        json_put_string(out, "location", location.length ? buf_text(&location) : NULL);
        json_add_key(out, "evidence");
        buf_add_char(out, '[');
        for (const char *name; (name = witnesses_next_name(&value.witnesses));) {
            json_add_comma(out);
            json_add_string(out, name);
        }
        buf_add_char(out, ']');
        json_put_string(out, "marker", value.marker);
        json_put_string(out, "why", value.doubt);
        buf_add_char(out, '}');
    }
    buf_add_char(out, ']');
}

void function_values_put_json(struct buf *out, const struct function_plan *function) {
    put_values_json(out, "arguments", argument_capture(function));
    put_values_json(out, "results", result_capture(function));
}

void mark_values_put_json(struct buf *out, const struct site *mark) {
    put_values_json(out, "values", mark->capture);
}
