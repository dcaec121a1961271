// Text that comes from a traced program or its files, and so may hold any bytes.
#pragma once

#include <ctype.h>
#include <stdbool.h>
#include <stdint.h>

#include "base/buf.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

// The length of the UTF-8 character that starts the bytes, or 0 if none does.
size_t utf8_decode(const char *bytes, size_t length, uint32_t *code_point);

// Appends text that can't steer a terminal: control characters, direction overrides and bytes that
// are not UTF-8 become \xNN or \uNNNN.
void text_add_printable(struct buf *out, struct slice text);
// The same, but line breaks stay.
void text_add_printable_lines(struct buf *out, struct slice text);

bool text_starts_with(const char *text, const char *prefix);
bool text_ends_with(const char *text, const char *suffix);

static inline bool text_equal(const char *a, const char *b) {
    return strcmp(a, b) == 0;
}

static inline bool text_is_word_character(char c) {
    return isalnum((unsigned char)c) || c == '_';
}

// "s" unless the count is one.
static inline const char *text_plural(uint64_t count) {
    return count == 1 ? "" : "s";
}
