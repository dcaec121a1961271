// A report's buffered output: `struct output out = {.fd = fd, .name = path};`
#pragma once

#include <stdbool.h>

#include "base/buf.h"
#include "base/error.h"
#include "base/notice.h"

struct output {
    struct buf buf; // append here
    int fd;
    const char *name; // what an error calls it
    bool color;
    const struct notices *notices; // for what the format has no place for; or NULL
    uint64_t written;
    struct error *error; // the first failure to write; later output is dropped
};

void output_deinit(struct output *out);
// Call between items: writes once the buffer is large. The last byte stays in the buffer, so
// json_add_comma still works.
void output_commit(struct output *out);
// Writes the rest, and hands over the first failure. The owner of the output calls this.
MUST_USE struct error *output_finish(struct output *out);

enum style {
    STYLE_PLAIN,
    STYLE_HEADING,
    STYLE_FAINT,
    STYLE_BAD,
    STYLE_WARNING,
    STYLE_GOOD,
};

// Colours what follows, if the output takes colour.
void output_style(struct output *out, enum style style);
void output_styled(struct output *out, enum style style, const char *format, ...) PRINTF_LIKE(3);
// A line of its own, after an empty one.
void output_heading(struct output *out, const char *format, ...) PRINTF_LIKE(2);

// Bytes so far, written or not.
static inline uint64_t output_size(const struct output *out) {
    return out->written + out->buf.length;
}
