#include "base/text.h"

size_t utf8_decode(const char *bytes, size_t length, uint32_t *code_point) {
    static const uint32_t least[] = {0, 0, 0x80, 0x800, 0x10000};
    if (!length)
        return 0;
    uint32_t code = (unsigned char)bytes[0];
    if (code < 0x80) {
        *code_point = code;
        return 1;
    }
    size_t size = code >= 0xf8 ? 0 : code >= 0xf0 ? 4 : code >= 0xe0 ? 3 : code >= 0xc0 ? 2 : 0;
    if (!size || size > length)
        return 0;
    code &= 0x7fU >> size;
    for (size_t i = 1; i < size; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return 0;
        code = code << 6 | (bytes[i] & 0x3f);
    }
    if (code < least[size] || code > 0x10ffff || (code >= 0xd800 && code <= 0xdfff))
        return 0;
    *code_point = code;
    return size;
}

static bool steers_layout(uint32_t code) {
    return (code >= 0x80 && code <= 0x9f) || (code >= 0x2028 && code <= 0x202e) ||
           (code >= 0x2066 && code <= 0x2069);
}

static void add_printable(struct buf *out, struct slice text, bool keep_lines) {
    for (size_t at = 0; at < text.length;) {
        size_t start = at;
        while (at < text.length && text.data[at] >= ' ' && text.data[at] < 0x7f)
            at++;
        buf_add(out, text.data + start, at - start);
        if (at == text.length)
            break;
        uint32_t code = 0;
        size_t size = utf8_decode(text.data + at, text.length - at, &code);
        if (!size || code == 0x7f || (code < ' ' && !(keep_lines && code == '\n')))
            buf_printf(out, "\\x%02x", (unsigned char)text.data[at]);
        else if (steers_layout(code))
            buf_printf(out, "\\u%04x", code);
        else
            buf_add(out, text.data + at, size);
        at += size ? size : 1;
    }
}

void text_add_printable(struct buf *out, struct slice text) {
    add_printable(out, text, false);
}

void text_add_printable_lines(struct buf *out, struct slice text) {
    add_printable(out, text, true);
}

bool text_starts_with(const char *text, const char *prefix) {
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

bool text_ends_with(const char *text, const char *suffix) {
    size_t length = strlen(text), suffix_length = strlen(suffix);
    return length >= suffix_length && text_equal(text + length - suffix_length, suffix);
}
