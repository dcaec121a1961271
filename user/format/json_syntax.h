// The JSON grammar, for text that is not yet trusted. It checks no bounds: the text ends in a line
// feed, which no rule accepts, and JSON_SYNTAX_PADDING readable bytes follow that. Each rule takes
// where to start and returns where it ended, or NULL.
#pragma once

#include <endian.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

enum {
    JSON_SYNTAX_PADDING = 64
};

#define ALWAYS_INLINE static inline __attribute__((always_inline))
#define EVERY_BYTE(byte) (0x0101010101010101ULL * (byte))

ALWAYS_INLINE uint64_t json_syntax_word(const char *at) {
    uint64_t word;
    memcpy(&word, at, sizeof word);
    return le64toh(word);
}

ALWAYS_INLINE bool json_syntax_is_digit(char c) {
    return c >= '0' && c <= '9';
}

// Takes eight bytes, each XORed with '0'. The lowest bit of the result is in the first non-digit.
ALWAYS_INLINE uint64_t json_syntax_not_digits(uint64_t values) {
    return ((values + EVERY_BYTE(0x80 - 10)) | values) & EVERY_BYTE(0x80);
}

ALWAYS_INLINE const char *json_syntax_space(const char *at) {
    while (*at <= ' ' && (*at == ' ' || *at == '\t' || *at == '\r'))
        at++;
    return at;
}

// An escape or a character beyond ASCII, inside a string.
const char *json_syntax_special(const char *at);

// From the opening quote.
ALWAYS_INLINE const char *json_syntax_string(const char *at) {
    for (at++;;) {
        // The lowest high bit marks the first quote, backslash, control or non-ASCII byte.
        uint64_t word = json_syntax_word(at);
        uint64_t stops = (((word ^ EVERY_BYTE(2)) - EVERY_BYTE('!')) |
                          ((word ^ EVERY_BYTE('\\')) - EVERY_BYTE(1)) | word) &
                         EVERY_BYTE(0x80);
        if (!stops) {
            at += sizeof word;
            continue;
        }
        at += __builtin_ctzll(stops) / 8;
        if (__builtin_expect(*at == '"', 1))
            return at + 1;
        at = json_syntax_special(at);
        if (!at)
            return NULL;
    }
}

// `depth` is how many containers are around it. Sets `*too_deep` if that is why it failed.
const char *json_syntax_value(const char *at, unsigned depth, bool *too_deep);
