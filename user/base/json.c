#include "base/json.h"

#include "base/clock.h"
#include "base/order.h"
#include "base/text.h"

static bool is_plain(unsigned char c) {
    return c >= ' ' && c < 0x7f && c != '"' && c != '\\';
}

// Whether any of eight bytes is not plain. Only the top bit of each byte's result counts.
static bool has_special(uint64_t bytes) {
    const uint64_t ones = 0x0101010101010101;
    uint64_t control = bytes - ' ' * ones, high = bytes | (bytes + ones);
    uint64_t quote = (bytes ^ '"' * ones) - ones, backslash = (bytes ^ '\\' * ones) - ones;
    return (control | high | quote | backslash) & 0x80 * ones;
}

size_t json_plain_length(struct slice text) {
    size_t length = 0;
    for (uint64_t bytes; length + sizeof bytes <= text.length; length += sizeof bytes) {
        memcpy(&bytes, text.data + length, sizeof bytes);
        if (has_special(bytes))
            break;
    }
    while (length < text.length && is_plain(text.data[length]))
        length++;
    return length;
}

static void add_escape(struct buf *out, uint32_t code) {
    static const char special[] = "\"\\\n\r\t", letters[] = "\"\\nrt";
    const char *known = code && code < 0x80 ? strchr(special, (int)code) : NULL;
    char escape[6] = {'\\', 'u'};
    if (known)
        escape[1] = letters[known - special];
    for (int i = 0; i < 4; i++)
        escape[2 + i] = "0123456789abcdef"[code >> (12 - 4 * i) & 15];
    buf_add(out, escape, known ? 2 : 6);
}

unsigned json_add_escaped(struct buf *out, struct slice text, size_t max_characters) {
    unsigned loss = 0;
    size_t at = 0;
    while (at < text.length && max_characters) {
        size_t most = MIN(text.length - at, max_characters);
        size_t plain = json_plain_length((struct slice){text.data + at, most});
        buf_add(out, text.data + at, plain);
        at += plain;
        max_characters -= plain;
        if (plain == most)
            break;

        uint32_t code = 0;
        size_t size = utf8_decode(text.data + at, text.length - at, &code);
        if (!size) {
            unsigned char byte = text.data[at];
            char escape[] = {'\\', '\\', 'x', "0123456789abcdef"[byte >> 4],
                             "0123456789abcdef"[byte & 15]};
            buf_add(out, escape, sizeof escape);
            loss |= JSON_NOT_UTF8;
        } else if (code <= 0x9f || code == 0x2028 || code == 0x2029) {
            add_escape(out, code);
        } else {
            buf_add(out, text.data + at, size);
        }
        at += size ? size : 1;
        max_characters--;
    }
    return at < text.length ? loss | JSON_CUT : loss;
}

void json_add_slice(struct buf *out, struct slice text) {
    buf_add_char(out, '"');
    json_add_escaped(out, text, SIZE_MAX);
    buf_add_char(out, '"');
}

void json_add_string(struct buf *out, const char *text) {
    if (text)
        json_add_slice(out, slice_of(text));
    else
        buf_add_text(out, "null");
}

void json_add_strings(struct buf *out, struct strings strings) {
    buf_add_char(out, '[');
    for (size_t i = 0; i < strings.count; i++) {
        json_add_comma(out);
        json_add_string(out, strings.items[i]);
    }
    buf_add_char(out, ']');
}

void json_add_seconds(struct buf *out, uint64_t nanoseconds) {
    buf_add_u64(out, nanoseconds / 1000000000);
    buf_add_char(out, '.');
    buf_add_padded(out, nanoseconds % 1000000000, 9);
}

void json_add_comma(struct buf *out) {
    if (out->length && out->data[out->length - 1] != '{' && out->data[out->length - 1] != '[')
        buf_add_char(out, ',');
}

void json_add_key(struct buf *out, const char *key) {
    json_add_comma(out);
    buf_add_char(out, '"');
    buf_add_text(out, key);
    buf_add_text(out, "\":");
}

void json_put_string(struct buf *out, const char *key, const char *text) {
    json_add_key(out, key);
    json_add_string(out, text);
}

void json_put_u64(struct buf *out, const char *key, uint64_t number) {
    json_add_key(out, key);
    buf_add_u64(out, number);
}

void json_put_i64(struct buf *out, const char *key, int64_t number) {
    json_add_key(out, key);
    buf_add_i64(out, number);
}

void json_put_bool(struct buf *out, const char *key, bool value) {
    json_add_key(out, key);
    buf_add_text(out, value ? "true" : "false");
}

void json_put_time(struct buf *out, const char *key, uint64_t wall) {
    json_add_key(out, key);
    buf_add_char(out, '"');
    clock_add_utc(out, wall);
    buf_add_char(out, '"');
}
