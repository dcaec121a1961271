#include "decode/encoder.h"

#include <math.h>
#include <stdio.h>

#include "base/json.h"
#include "base/json_float.h"
#include "base/order.h"
#include "base/text.h"

#define ELLIPSIS "…"

// glibc declares these only for compilers that have _Float128.
#if !__HAVE_FLOAT128
int strfromf128(char *text, size_t size, const char *format, __float128 number);
__float128 strtof128(const char *text, char **end);
#endif

enum {
    MAX_QUAD_DIGITS = 36,
    MAX_ADDRESS_LENGTH = 18,
};

static int add_packed(void *out, const char *bytes, size_t length) {
    buf_add(out, bytes, length);
    return 0;
}

void encoder_begin(struct encoder *encoder, struct buf *out, bool packed, size_t limit) {
    encoder->out = out;
    encoder->packed = packed;
    encoder->end = out->length + limit;
    encoder->lossy = false;
    encoder->nesting = 0;
    msgpack_packer_init(&encoder->packer, out, add_packed);
}

// ---- Numbers ----

void encode_null(struct encoder *encoder) {
    if (encoder->packed)
        msgpack_pack_nil(&encoder->packer);
    else
        buf_add_text(encoder->out, "null");
}

void encode_bool(struct encoder *encoder, bool value) {
    if (!encoder->packed)
        buf_add_text(encoder->out, value ? "true" : "false");
    else if (value)
        msgpack_pack_true(&encoder->packer);
    else
        msgpack_pack_false(&encoder->packer);
}

// A number that MessagePack has no type for goes there as its digits.
static void encode_digits(struct encoder *encoder, const char *digits) {
    if (encoder->packed)
        encode_name(encoder, slice_of(digits));
    else
        buf_add_text(encoder->out, digits);
}

static void encode_wide_integer(struct encoder *encoder, unsigned __int128 bits, bool negative) {
    char text[48], *start = text + sizeof text;
    *--start = '\0';
    for (bits = negative ? -bits : bits; bits; bits /= 10)
        *--start = (char)('0' + bits % 10);
    if (negative)
        *--start = '-';
    encode_digits(encoder, start);
}

void encode_integer(struct encoder *encoder, unsigned __int128 bits, bool is_signed) {
    bool negative = is_signed && (__int128)bits < 0;
    if (negative ? (__int128)bits < INT64_MIN : bits > UINT64_MAX)
        encode_wide_integer(encoder, bits, negative);
    else if (encoder->packed && negative)
        msgpack_pack_int64(&encoder->packer, (int64_t)bits);
    else if (encoder->packed)
        msgpack_pack_uint64(&encoder->packer, (uint64_t)bits);
    else if (negative)
        buf_add_i64(encoder->out, (int64_t)bits);
    else
        buf_add_u64(encoder->out, (uint64_t)bits);
}

static void encode_double(struct encoder *encoder, double number) {
    if (encoder->packed)
        msgpack_pack_double(&encoder->packer, number);
    else
        json_add_double(encoder->out, number);
}

static void encode_wide_float(struct encoder *encoder, const void *bytes, bool extended) {
    long double long_double;
    __float128 number;
    memcpy(&long_double, bytes, sizeof long_double);
    memcpy(&number, bytes, sizeof number);
    if (extended)
        number = long_double;
    bool is_double = number == (double)number;
    if (isnan((double)number) || (is_double && (encoder->packed || isinf((double)number)))) {
        encode_double(encoder, (double)number);
        return;
    }
    char format[16], text[64];
    for (int digits = 1; digits <= MAX_QUAD_DIGITS; digits++) {
        snprintf(format, sizeof format, "%%.%dg", digits);
        strfromf128(text, sizeof text, format, number);
        if ((extended ? (__float128)strtold(text, NULL) : strtof128(text, NULL)) == number)
            break;
    }
    // Where a double has the same digits, it also has the usual spelling: 100.0 and not 1e+02.
    if (is_double && strlen(text) < 15)
        encode_double(encoder, (double)number);
    else
        encode_digits(encoder, text);
}

void encode_float(struct encoder *encoder, const void *bytes, size_t size, bool extended) {
    union {
        float narrow;
        double wide;
    } number;
    if (size > sizeof number) {
        encode_wide_float(encoder, bytes, extended);
        return;
    }
    memcpy(&number, bytes, size);
    if (size == sizeof number.wide)
        encode_double(encoder, number.wide);
    else if (encoder->packed)
        msgpack_pack_float(&encoder->packer, number.narrow);
    else
        json_add_float(encoder->out, number.narrow);
}

// ---- Strings ----

void encode_address(struct encoder *encoder, uint64_t address) {
    struct buf *out = encoder->out;
    if (!address || encoder->hides_addresses) {
        encode_null(encoder);
    } else if (encoder->packed) {
        msgpack_pack_str(&encoder->packer, strlen("0x") + (67 - __builtin_clzll(address)) / 4);
        buf_add_hex(out, address);
    } else {
        buf_add_char(out, '"');
        buf_add_hex(out, address);
        buf_add_char(out, '"');
    }
}

static bool is_utf8(struct slice text) {
    uint32_t code;
    for (size_t at = 0, size; at < text.length; at += size)
        if (!(size = utf8_decode(text.data + at, text.length - at, &code)))
            return false;
    return true;
}

static void pack_text(struct encoder *encoder, struct slice text, const char *ending) {
    size_t length = text.length + strlen(ending);
    if (is_utf8(text))
        msgpack_pack_str(&encoder->packer, length);
    else
        msgpack_pack_bin(&encoder->packer, length);
    buf_add(encoder->out, text.data, text.length);
    buf_add_text(encoder->out, ending);
}

void encode_name(struct encoder *encoder, struct slice name) {
    if (encoder->packed)
        pack_text(encoder, name, "");
    else
        json_add_slice(encoder->out, name);
}

static bool is_continuation(char byte) {
    return (byte & 0xc0) == 0x80;
}

// If the text was cut in the middle of a UTF-8 character, leaves that character out.
static size_t whole_length(struct slice text) {
    uint32_t code;
    for (size_t tail = 1; tail < 4 && tail <= text.length; tail++) {
        const char *start = text.data + text.length - tail;
        if (!is_continuation(*start))
            return (*start & 0x80) && !utf8_decode(start, tail, &code) ? text.length - tail
                                                                       : text.length;
    }
    return text.length;
}

static size_t count_characters(struct slice text, size_t most) {
    size_t count = 0;
    for (size_t at = 0; at < text.length && count < most; at++)
        count += !is_continuation(text.data[at]);
    return count;
}

static bool looks_like_address(struct slice text) {
    if (text.length < 3 || text.length > MAX_ADDRESS_LENGTH || memcmp(text.data, "0x", 2) != 0)
        return false;
    for (size_t at = 2; at < text.length; at++)
        if (!text.data[at] || !strchr("0123456789abcdef", text.data[at]))
            return false;
    return true;
}

void encode_text(struct encoder *encoder, struct slice text, bool cut) {
    struct buf *out = encoder->out;
    if (cut)
        text.length = whole_length(text);
    if (encoder->packed) {
        pack_text(encoder, text, cut ? ELLIPSIS : "");
        return;
    }
    size_t room = encoder_is_full(encoder) ? 0 : encoder->end - out->length;
    buf_add_char(out, '"');
    size_t start = out->length;
    unsigned loss = json_add_escaped(out, text, room) | (cut ? JSON_CUT : 0);
    // The limit counts characters, not the bytes of their escapes and encodings.
    size_t written = out->length - start;
    if (written && json_plain_length(text) < text.length)
        encoder->end += written - count_characters(text, MIN(room, written));
    buf_add_text(out, loss & JSON_CUT ? ELLIPSIS "\"" : "\"");
    encoder->lossy |= loss != 0;
    if (encoder->literals && !loss && looks_like_address(text)) {
        buf_add_char(encoder->literals, ',');
        json_add_slice(encoder->literals, text);
    }
}

void encode_marker(struct encoder *encoder, const char *why) {
    struct group group = encode_open(encoder, true);
    encode_key(encoder, &group, "?", slice_of("\"?\":"));
    encode_name(encoder, slice_of(why));
    encode_close(encoder, &group, false);
}

// ---- Arrays and objects ----

struct group encode_open(struct encoder *encoder, bool keyed) {
    if (!encoder->packed)
        buf_add_char(encoder->out, keyed ? '{' : '[');
    encoder->nesting++;
    return (struct group){keyed, .start = encoder->out->length};
}

void encode_item(struct encoder *encoder, struct group *group) {
    group->item_start = encoder->out->length;
    if (group->count++ && !encoder->packed)
        buf_add_char(encoder->out, ',');
}

void encode_key(struct encoder *encoder, struct group *group, const char *name, struct slice key) {
    encode_item(encoder, group);
    if (encoder->packed)
        pack_text(encoder, slice_of(name), "");
    else
        buf_add(encoder->out, key.data, key.length);
}

void encode_key_end(struct encoder *encoder) {
    if (!encoder->packed)
        buf_add_char(encoder->out, ':');
}

void encode_undo_item(struct encoder *encoder, struct group *group) {
    encoder->out->length = group->item_start;
    group->count--;
}

void encode_own_address(struct encoder *encoder, struct group *group, uint64_t address) {
    if (encoder->packed)
        return;
    size_t start = encoder->out->length;
    encode_key(encoder, group, "@", slice_of("\"@\":"));
    encode_address(encoder, address);
    encoder->end += encoder->out->length - start;
}

// MessagePack puts the count first, in as few bytes as it needs.
static void insert_header(struct encoder *encoder, const struct group *group) {
    struct buf *out = encoder->out;
    size_t end = out->length;
    if (group->keyed)
        msgpack_pack_map(&encoder->packer, group->count);
    else
        msgpack_pack_array(&encoder->packer, group->count);
    char header[8];
    size_t size = out->length - end;
    memcpy(header, out->data + end, size);
    memmove(out->data + group->start + size, out->data + group->start, end - group->start);
    memcpy(out->data + group->start, header, size);
}

void encode_close(struct encoder *encoder, struct group *group, bool cut) {
    if (cut && group->keyed) {
        encode_key(encoder, group, ELLIPSIS, slice_of("\"" ELLIPSIS "\":"));
        encode_bool(encoder, true);
    } else if (cut) {
        encode_item(encoder, group);
        encode_name(encoder, slice_of(ELLIPSIS));
    }
    encoder->lossy |= cut;
    encoder->nesting--;
    if (encoder->packed)
        insert_header(encoder, group);
    else
        buf_add_char(encoder->out, group->keyed ? '}' : ']');
}
