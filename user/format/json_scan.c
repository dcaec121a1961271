#include "format/json_scan.h"

#include <time.h>

#include "base/alloc.h"
#include "base/json.h"
#include "base/units.h"
#include "format/json_syntax.h"

struct slice json_scan_check(struct slice text) {
    AUTO_FREE char *line = mem_zeroed(text.length + 1 + JSON_SYNTAX_PADDING, 1);
    // A tab is allowed and refused in the same places as a line feed.
    for (size_t i = 0; i < text.length; i++)
        line[i] = text.data[i] == '\n' ? '\t' : text.data[i];
    line[text.length] = '\n';
    bool too_deep = false;
    const char *start = json_syntax_space(line), *end = json_syntax_value(start, 0, &too_deep);
    if (!end || json_syntax_space(end) != line + text.length)
        return (struct slice){0};
    return (struct slice){text.data + (start - line), end - start};
}

enum json_scan_type json_scan_type(struct slice value) {
    if (!value.length)
        return JSON_SCAN_ABSENT;
    switch (value.data[0]) {
    case 'n':
        return JSON_SCAN_NULL;
    case 't':
    case 'f':
        return JSON_SCAN_BOOL;
    case '"':
        return JSON_SCAN_STRING;
    case '[':
        return JSON_SCAN_ARRAY;
    case '{':
        return JSON_SCAN_OBJECT;
    default:
        return JSON_SCAN_NUMBER;
    }
}

static bool is_space(char c) {
    return (unsigned char)c <= ' ';
}

static const char *string_end(const char *at) {
    for (at++; *at != '"'; at++)
        at += *at == '\\';
    return at + 1;
}

// Of a value inside a container.
static const char *item_end(const char *at) {
    for (size_t depth = 0;;) {
        if (*at == '"') {
            at = string_end(at);
            continue;
        }
        bool closes = *at == '}' || *at == ']';
        if (!depth && (closes || *at == ',' || *at == ':' || is_space(*at)))
            return at;
        depth += *at == '{' || *at == '[';
        depth -= closes;
        at++;
    }
}

struct json_scan_items json_scan_items(struct slice container) {
    enum json_scan_type type = json_scan_type(container);
    if (type != JSON_SCAN_ARRAY && type != JSON_SCAN_OBJECT)
        return (struct json_scan_items){0};
    return (struct json_scan_items){.at = container.data + 1,
                                    .end = container.data + container.length - 1};
}

static struct slice take_item(struct json_scan_items *items) {
    while (is_space(*items->at) || *items->at == ',' || *items->at == ':')
        items->at++;
    const char *start = items->at;
    items->at = item_end(start);
    return (struct slice){start, items->at - start};
}

bool json_scan_next(struct json_scan_items *items) {
    if (items->at == items->end)
        return false;
    if (*items->end == '}')
        items->key = take_item(items);
    items->value = take_item(items);
    return items->value.length;
}

struct slice json_scan_member(struct slice object, const char *key) {
    for (struct json_scan_items item = json_scan_items(object); json_scan_next(&item);)
        if (json_scan_equals(item.key, key))
            return item.value;
    return (struct slice){0};
}

// What follows the `e` of a number, held to a size that can't overflow.
static int64_t parse_exponent(const char *at, const char *end) {
    bool negative = *at == '-';
    int64_t exponent = 0;
    for (at += negative || *at == '+'; at < end && exponent < INT32_MAX; at++)
        exponent = exponent * 10 + (*at - '0');
    return negative ? -exponent : exponent;
}

// The number's magnitude times 10^scale, rounded. False if it does not fit.
static bool parse_magnitude(struct slice value, int scale, uint64_t *result, bool *exact) {
    const char *start = value.data + (value.data[0] == '-'), *end = value.data + value.length;
    const char *stop = start, *point = NULL;
    for (; stop < end && (*stop | 0x20) != 'e'; stop++)
        if (*stop == '.')
            point = stop;
    // How many digits lie before the point once it has moved.
    int64_t whole = (point ?: stop) - start + scale;
    if (stop < end)
        whole += parse_exponent(stop + 1, end);

    uint64_t number = 0;
    *exact = true;
    for (const char *at = start; at < stop; at++) {
        if (at == point)
            continue;
        unsigned digit = *at - '0';
        if (whole > 0 && __builtin_mul_overflow(number, 10, &number))
            return false;
        if (whole >= 0 && __builtin_add_overflow(number, whole ? digit : digit >= 5, &number))
            return false;
        *exact &= whole-- > 0 || !digit;
    }
    for (; whole > 0 && number; whole--)
        if (__builtin_mul_overflow(number, 10, &number))
            return false;
    *result = number;
    return true;
}

static bool parse_whole(struct slice value, uint64_t *magnitude) {
    bool exact;
    return json_scan_type(value) == JSON_SCAN_NUMBER &&
           parse_magnitude(value, 0, magnitude, &exact) && exact;
}

bool json_scan_u64(struct slice value, uint64_t *number) {
    uint64_t magnitude;
    if (!parse_whole(value, &magnitude) || (value.data[0] == '-' && magnitude))
        return false;
    *number = magnitude;
    return true;
}

bool json_scan_i64(struct slice value, int64_t *number) {
    uint64_t magnitude;
    if (!parse_whole(value, &magnitude))
        return false;
    bool negative = value.data[0] == '-';
    if (magnitude > (uint64_t)INT64_MAX + negative)
        return false;
    *number = (int64_t)(negative ? -magnitude : magnitude);
    return true;
}

bool json_scan_seconds(struct slice value, uint64_t *nanoseconds) {
    bool exact;
    return json_scan_type(value) == JSON_SCAN_NUMBER && value.data[0] != '-' &&
           parse_magnitude(value, 9, nanoseconds, &exact);
}

// Takes one of the characters from the front of the text.
static bool take_one_of(struct slice *text, const char *characters) {
    if (!text->length || !text->data[0] || !strchr(characters, text->data[0]))
        return false;
    text->data++;
    text->length--;
    return true;
}

static bool take_number(struct slice *text, int digits, int least, int most, int *number) {
    for (*number = 0; digits--; *number = *number * 10 + (text->data[-1] - '0'))
        if (!take_one_of(text, "0123456789"))
            return false;
    return *number >= least && *number <= most;
}

static bool take_date(struct slice *text, struct tm *fields) {
    if (!take_number(text, 4, 1970, 2261, &fields->tm_year) || !take_one_of(text, "-") ||
        !take_number(text, 2, 1, 12, &fields->tm_mon) || !take_one_of(text, "-") ||
        !take_number(text, 2, 1, 31, &fields->tm_mday))
        return false;
    fields->tm_year -= 1900;
    fields->tm_mon--;
    return true;
}

static bool take_clock(struct slice *text, struct tm *fields, uint64_t *fraction) {
    if (!take_number(text, 2, 0, 23, &fields->tm_hour) || !take_one_of(text, ":") ||
        !take_number(text, 2, 0, 59, &fields->tm_min))
        return false;
    if (take_one_of(text, ":") && !take_number(text, 2, 0, 59, &fields->tm_sec))
        return false;
    if (take_one_of(text, ".,"))
        for (uint64_t unit = SECOND / 10; take_one_of(text, "0123456789"); unit /= 10)
            *fraction += unit * (text->data[-1] - '0');
    return true;
}

// Seconds east of Greenwich.
static bool take_zone(struct slice *text, int *offset) {
    if (take_one_of(text, "Zz") || !take_one_of(text, "+-"))
        return true;
    int sign = text->data[-1] == '-' ? -1 : 1, hours, minutes = 0;
    if (!take_number(text, 2, 0, 23, &hours))
        return false;
    if ((take_one_of(text, ":") || text->length) && !take_number(text, 2, 0, 59, &minutes))
        return false;
    *offset = sign * (hours * 60 + minutes) * 60;
    return true;
}

bool json_scan_time_text(struct slice text, uint64_t *wall) {
    struct tm fields = {0};
    uint64_t fraction = 0;
    int offset = 0;
    if (!take_date(&text, &fields))
        return false;
    if (take_one_of(&text, "Tt ") &&
        !(take_clock(&text, &fields, &fraction) && take_zone(&text, &offset)))
        return false;
    int month = fields.tm_mon;
    time_t seconds = timegm(&fields) - offset;
    // timegm moves a day that the month lacks into the next.
    if (text.length || seconds < 0 || fields.tm_mon != month)
        return false;
    *wall = seconds * SECOND + fraction;
    return true;
}

static struct slice inside_quotes(struct slice string) {
    return (struct slice){string.data + 1, string.length - 2};
}

static bool has_escape(struct slice string) {
    return memchr(string.data, '\\', string.length);
}

bool json_scan_time(struct slice value, uint64_t *wall) {
    if (json_scan_type(value) != JSON_SCAN_STRING)
        return false;
    if (!has_escape(value))
        return json_scan_time_text(inside_quotes(value), wall);
    AUTO(buf_deinit) struct buf text = {0};
    json_scan_add_text(&text, value);
    return json_scan_time_text(buf_slice(&text), wall);
}

bool json_scan_equals(struct slice value, const char *text) {
    if (json_scan_type(value) != JSON_SCAN_STRING)
        return false;
    if (!has_escape(value))
        return json_scan_same(inside_quotes(value), slice_of(text));
    AUTO(buf_deinit) struct buf decoded = {0};
    json_scan_add_text(&decoded, value);
    return json_scan_same(buf_slice(&decoded), slice_of(text));
}

static uint32_t parse_hex4(const char *at) {
    char digits[5] = {0};
    memcpy(digits, at, 4);
    return strtoul(digits, NULL, 16);
}

static void add_utf8(struct buf *out, uint32_t code) {
    static const unsigned char leads[] = {0, 0xc0, 0xe0, 0xf0};
    int following = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
    buf_add_char(out, (char)(leads[following] | code >> 6 * following));
    while (following--)
        buf_add_char(out, (char)(0x80 | (code >> 6 * following & 0x3f)));
}

// Returns where the escape ends. Half of a surrogate pair becomes U+FFFD.
static const char *add_unescaped(struct buf *out, const char *at) {
    static const char letters[] = "\"\\/bfnrt", meanings[] = "\"\\/\b\f\n\r\t";
    if (at[1] != 'u') {
        buf_add_char(out, meanings[strchr(letters, at[1]) - letters]);
        return at + 2;
    }
    uint32_t code = parse_hex4(at + 2);
    at += 6;
    if ((code & 0xfc00) == 0xd800 && at[0] == '\\' && at[1] == 'u' &&
        (parse_hex4(at + 2) & 0xfc00) == 0xdc00) {
        code = 0x10000 + ((code & 0x3ff) << 10 | (parse_hex4(at + 2) & 0x3ff));
        at += 6;
    }
    add_utf8(out, code >= 0xd800 && code <= 0xdfff ? 0xfffd : code);
    return at;
}

void json_scan_add_text(struct buf *out, struct slice value) {
    if (json_scan_type(value) != JSON_SCAN_STRING) {
        if (value.length)
            json_scan_add_compact(out, value);
        return;
    }
    const char *at = value.data + 1, *end = value.data + value.length - 1;
    for (const char *escape; (escape = memchr(at, '\\', end - at));) {
        buf_add(out, at, escape - at);
        at = add_unescaped(out, escape);
    }
    buf_add(out, at, end - at);
}

static void add_compact_string(struct buf *out, struct slice string) {
    if (!has_escape(string)) {
        json_add_slice(out, inside_quotes(string));
        return;
    }
    AUTO(buf_deinit) struct buf text = {0};
    json_scan_add_text(&text, string);
    json_add_slice(out, buf_slice(&text));
}

// The first space, or the first string that would not be written as it is.
static const char *compact_end(const char *at, const char *end) {
    while (at < end && !is_space(*at)) {
        size_t plain = *at == '"' ? 1 + json_plain_length((struct slice){at + 1, end - at - 1}) : 0;
        if (plain && at[plain] != '"')
            break;
        at += plain + 1;
    }
    return at;
}

void json_scan_add_compact(struct buf *out, struct slice value) {
    if (!value.length) {
        buf_add_text(out, "null");
        return;
    }
    for (const char *at = value.data, *end = at + value.length, *next; at < end; at = next) {
        next = compact_end(at, end);
        buf_add(out, at, next - at);
        if (next == end)
            break;
        at = next;
        next = *at == '"' ? string_end(at) : at + 1;
        if (*at == '"')
            add_compact_string(out, (struct slice){at, next - at});
    }
}
