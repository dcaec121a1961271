#include "format/json_syntax.h"

#include <ctype.h>

#include "base/text.h"
#include "format/json_scan.h"

const char *json_syntax_special(const char *at) {
    if (*at & 0x80) {
        uint32_t code;
        size_t size = utf8_decode(at, 4, &code);
        return size ? at + size : NULL;
    }
    if (*at != '\\')
        return NULL;
    if (at[1] != 'u')
        return at[1] && strchr("\"\\/bfnrt", at[1]) ? at + 2 : NULL;
    for (int i = 2; i < 6; i++)
        if (!isxdigit((unsigned char)at[i]))
            return NULL;
    return at + 6;
}

// One or more.
ALWAYS_INLINE const char *digits(const char *at) {
    const char *start = at;
    for (;; at += 8) {
        uint64_t others = json_syntax_not_digits(json_syntax_word(at) ^ EVERY_BYTE('0'));
        if (others) {
            at += __builtin_ctzll(others) / 8;
            return at > start ? at : NULL;
        }
    }
}

ALWAYS_INLINE const char *number(const char *at) {
    at += *at == '-';
    at = *at == '0' ? at + 1 : digits(at);
    if (at && *at == '.')
        at = digits(at + 1);
    if (at && (*at | 0x20) == 'e')
        at = digits(at + 1 + (at[1] == '+' || at[1] == '-'));
    return at;
}

ALWAYS_INLINE const char *keyword(const char *at, const char *word) {
    return memcmp(at, word, strlen(word)) == 0 ? at + strlen(word) : NULL;
}

static const char *container(const char *at, unsigned depth, bool *too_deep);

ALWAYS_INLINE const char *value(const char *at, unsigned depth, bool *too_deep) {
    if (*at <= '9')
        return *at == '"' ? json_syntax_string(at) : number(at);
    if (*at == '{' || *at == '[')
        return container(at, depth, too_deep);
    return keyword(at, "null") ?: keyword(at, "true") ?: keyword(at, "false");
}

static const char *container(const char *at, unsigned depth, bool *too_deep) {
    if (depth >= JSON_SCAN_MAX_DEPTH) {
        *too_deep = true;
        return NULL;
    }
    char closer = *at == '{' ? '}' : ']';
    at = json_syntax_space(at + 1);
    if (*at == closer)
        return at + 1;
    for (;; at = json_syntax_space(at + 1)) {
        if (closer == '}') {
            at = *at == '"' ? json_syntax_string(at) : NULL;
            if (!at)
                return NULL;
            at = json_syntax_space(at);
            if (*at != ':')
                return NULL;
            at = json_syntax_space(at + 1);
        }
        at = value(at, depth + 1, too_deep);
        if (!at)
            return NULL;
        at = json_syntax_space(at);
        if (*at != ',')
            return *at == closer ? at + 1 : NULL;
    }
}

const char *json_syntax_value(const char *at, unsigned depth, bool *too_deep) {
    return value(at, depth, too_deep);
}
