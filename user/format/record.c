#include "format/record.h"

#include <limits.h>
#include <xxhash.h>

#include "format/json_syntax.h"

// The keys that `struct record` has a field for.
enum field {
    FIELD_P,
    FIELD_T,
    FIELD_ID,
    FIELD_PAR,
    FIELD_CI,
    FIELD_TH,
    FIELD_GO,
    FIELD_FN,
    FIELD_ALT,
    FIELD_A,
    FIELD_K,
    FIELD_R,
    FIELD_X,
    FIELD_WHY,
    FIELD_FAIL,
    FIELD_D,
    FIELD_STACK,
    FIELD_BLOCKED,
    FIELD_QUEUED,
    FIELD_TAG,
    FIELD_LITERAL,
    FIELD_O,
    FIELD_ERRNO,
    FIELD_ERR,
    FIELD_FUT,
    FIELD_POLL,
    FIELD_DONE,
    FIELD_OTHER,
};

static const char *const field_keys[FIELD_OTHER] = {
    [FIELD_P] = KEY_P,           [FIELD_T] = KEY_T,         [FIELD_ID] = KEY_ID,
    [FIELD_PAR] = KEY_PAR,       [FIELD_CI] = KEY_CI,       [FIELD_TH] = KEY_TH,
    [FIELD_GO] = KEY_GO,         [FIELD_FN] = KEY_FN,       [FIELD_ALT] = KEY_ALT,
    [FIELD_A] = KEY_A,           [FIELD_K] = KEY_K,         [FIELD_R] = KEY_R,
    [FIELD_X] = KEY_X,           [FIELD_WHY] = KEY_WHY,     [FIELD_FAIL] = KEY_FAIL,
    [FIELD_D] = KEY_D,           [FIELD_STACK] = KEY_STACK, [FIELD_BLOCKED] = KEY_BLOCKED,
    [FIELD_QUEUED] = KEY_QUEUED, [FIELD_TAG] = KEY_TAG,     [FIELD_LITERAL] = KEY_LITERAL,
    [FIELD_O] = KEY_O,           [FIELD_ERRNO] = KEY_ERRNO, [FIELD_ERR] = KEY_ERR,
    [FIELD_FUT] = KEY_FUT,       [FIELD_POLL] = KEY_POLL,   [FIELD_DONE] = KEY_DONE,
};

// The string's place among the names, or `count`.
static size_t find_name(struct slice string, const char *const *names, size_t count) {
    bool escaped = memchr(string.data, '\\', string.length);
    size_t i = 0;
    while (i < count &&
           !((escaped || string.data[1] == names[i][0]) && json_scan_equals(string, names[i])))
        i++;
    return i;
}

static uint64_t id_of(struct slice value) {
    uint64_t id;
    if (json_scan_u64(value, &id))
        return id;
    AUTO(buf_deinit) struct buf text = {0};
    json_scan_add_text(&text, value);
    return XXH3_64bits(text.data, text.length);
}

static uint64_t number_or(struct slice value, uint64_t most, uint64_t otherwise) {
    uint64_t number;
    return json_scan_u64(value, &number) && number <= most ? number : otherwise;
}

// Takes any value of any key.
static void store_member(struct record *record, enum field field, struct slice value) {
    struct slice given = json_scan_type(value) == JSON_SCAN_NULL ? (struct slice){0} : value;
    switch (field) {
    case FIELD_P:
        record->has_kind = json_scan_type(value) == JSON_SCAN_STRING;
        if (record->has_kind)
            record->kind =
                find_name(value, record_kind_names, RECORD_KIND_COUNT) % RECORD_KIND_COUNT;
        break;
    case FIELD_T:
        json_scan_time(value, &record->time);
        break;
    case FIELD_ID:
        record->id_json = given;
        record->id = id_of(value);
        break;
    case FIELD_PAR:
        record->has_parent = given.length;
        record->parent = id_of(value);
        break;
    case FIELD_CI:
        record->cpu = (int)number_or(value, INT_MAX, -1);
        break;
    case FIELD_TH:
        record->thread = given;
        break;
    case FIELD_GO:
        record->goroutine = number_or(value, UINT64_MAX, 0);
        break;
    case FIELD_FN:
        record->fn = given;
        break;
    case FIELD_ALT:
        record->alt = number_or(value, UINT32_MAX - 1, 0);
        break;
    case FIELD_A:
        record->args = value;
        break;
    case FIELD_K:
        record->kwargs = value;
        break;
    case FIELD_R:
        record->result = value;
        break;
    case FIELD_X:
        record->raised = given;
        break;
    case FIELD_WHY:
        record->why = given;
        break;
    case FIELD_FAIL:
        record->fail = value.data[0] == 't';
        break;
    case FIELD_D:
        record->has_duration = json_scan_seconds(value, &record->duration);
        break;
    case FIELD_STACK:
        record->stack = given;
        break;
    case FIELD_BLOCKED:
        json_scan_seconds(value, &record->blocked);
        break;
    case FIELD_QUEUED:
        json_scan_seconds(value, &record->queued);
        break;
    case FIELD_TAG:
        record->tag = given;
        break;
    case FIELD_LITERAL:
        record->literal = given;
        break;
    case FIELD_O:
        record->outputs = given;
        break;
    case FIELD_ERRNO:
        record->error_number = given;
        break;
    case FIELD_ERR:
        record->error = given;
        break;
    case FIELD_FUT:
        record->future = number_or(value, UINT64_MAX, 0);
        break;
    case FIELD_POLL:
        record->poll = given;
        break;
    case FIELD_DONE:
        record->done = json_scan_is_true(value);
        break;
    case FIELD_OTHER:
        break;
    }
}

// `"key":value`, in any spelling.
static const char *parse_member(struct record_parser *parser, const char *at,
                                struct record *record) {
    const char *key = json_syntax_space(at),
               *key_end = *key == '"' ? json_syntax_string(key) : NULL;
    if (!key_end)
        return NULL;
    at = json_syntax_space(key_end);
    if (*at != ':')
        return NULL;
    const char *value = json_syntax_space(at + 1),
               *end = json_syntax_value(value, 1, &parser->too_deep);
    if (end)
        store_member(record, find_name((struct slice){key, key_end - key}, field_keys, FIELD_OTHER),
                     (struct slice){value, end - value});
    return end;
}

// The shortcuts below take members as the recorder spells and orders them, which is nearly all
// input. Each moves `*at` past its member if that is next, and otherwise leaves it to parse_member.

ALWAYS_INLINE const char *after(const char *at, const char *text) {
    return memcmp(at, text, strlen(text)) == 0 ? at + strlen(text) : NULL;
}

ALWAYS_INLINE bool ends_member(char c) {
    return c == ',' || c == '}';
}

// Eight digit values, one in each byte, the most significant first.
ALWAYS_INLINE uint64_t combine_digits(uint64_t values) {
    values = (values * 10 + (values >> 8)) & 0x00ff00ff00ff00ff;
    values = (values * 100 + (values >> 16)) & 0x0000ffff0000ffff;
    return (values * 10000 + (values >> 32)) & 0xffffffff;
}

ALWAYS_INLINE bool read_nine_digits(const char *at, uint64_t *number) {
    uint64_t values = json_syntax_word(at) ^ EVERY_BYTE('0');
    *number = combine_digits(values) * 10 + (at[8] - '0');
    return !json_syntax_not_digits(values) && json_syntax_is_digit(at[8]);
}

// Of up to 18 digits.
ALWAYS_INLINE const char *read_whole(const char *at, uint64_t *number) {
    uint64_t values = json_syntax_word(at) ^ EVERY_BYTE('0'),
             others = json_syntax_not_digits(values);
    unsigned length = others ? __builtin_ctzll(others) / 8 : 8;
    if (!length || (length > 1 && *at == '0'))
        return NULL;
    *number = combine_digits(values << (64 - 8 * length));
    for (; !others && length < 18 && json_syntax_is_digit(at[length]); length++)
        *number = *number * 10 + (at[length] - '0');
    return at + length;
}

ALWAYS_INLINE bool take_number(const char **at, const char *key, uint64_t most, uint64_t *number) {
    uint64_t read;
    const char *start = after(*at, key), *end = start ? read_whole(start, &read) : NULL;
    if (!end || !ends_member(*end) || read > most)
        return false;
    *number = read;
    *at = end;
    return true;
}

ALWAYS_INLINE void take_id(const char **at, struct record *record) {
    const char *start = *at + strlen(MEMBER(KEY_ID));
    if (take_number(at, MEMBER(KEY_ID), UINT64_MAX, &record->id))
        record->id_json = (struct slice){start, *at - start};
}

ALWAYS_INLINE void take_string(const char **at, const char *key, struct slice *value) {
    const char *start = after(*at, key);
    const char *end = start && *start == '"' ? json_syntax_string(start) : NULL;
    if (end) {
        *value = (struct slice){start, end - start};
        *at = end;
    }
}

ALWAYS_INLINE void take_value(struct record_parser *parser, const char **at, const char *key,
                              struct slice *value) {
    const char *start = after(*at, key);
    if (!start)
        return;
    const char *end = after(start, "[]") ?: json_syntax_value(start, 1, &parser->too_deep);
    if (end) {
        *value = (struct slice){start, end - start};
        *at = end;
    }
}

static bool remember_second(struct record_parser *parser, const char *string) {
    size_t size = sizeof parser->second;
    if (string[0] != '"' || string[size - 1] != '.' || string[size - 4] != ':' ||
        string[size - 7] != ':' || string[size - 10] != 'T' ||
        !json_scan_time_text((struct slice){string + 1, size - 2}, &parser->second_time))
        return false;
    memcpy(parser->second, string, size);
    return true;
}

ALWAYS_INLINE void take_time(struct record_parser *parser, const char **at, struct record *record) {
    const char *start = after(*at, MEMBER(KEY_T));
    if (!start || *start != '"')
        return;
    const char *fraction = start + sizeof parser->second, *end = after(fraction + 9, "Z\"");
    uint64_t nanoseconds;
    if (end && read_nine_digits(fraction, &nanoseconds) &&
        (memcmp(start, parser->second, sizeof parser->second) == 0 ||
         remember_second(parser, start))) {
        record->time = parser->second_time + nanoseconds;
        *at = end;
    }
}

ALWAYS_INLINE void take_duration(const char **at, struct record *record) {
    const char *start = after(*at, MEMBER(KEY_D));
    uint64_t nanoseconds;
    if (start && json_syntax_is_digit(start[0]) && start[1] == '.' &&
        read_nine_digits(start + 2, &nanoseconds) && ends_member(start[11])) {
        record->duration = (start[0] - '0') * 1000000000ULL + nanoseconds;
        record->has_duration = true;
        *at = start + 11;
    }
}

ALWAYS_INLINE const char *take_entry(struct record_parser *parser, const char *at,
                                     struct record *record) {
    uint64_t number;
    record->kind = RECORD_IN;
    record->has_kind = true;
    take_time(parser, &at, record);
    take_id(&at, record);
    record->has_parent = take_number(&at, MEMBER(KEY_PAR), UINT64_MAX, &record->parent);
    if (take_number(&at, MEMBER(KEY_CI), INT_MAX, &number))
        record->cpu = (int)number;
    take_string(&at, MEMBER(KEY_TH), &record->thread);
    take_number(&at, MEMBER(KEY_GO), UINT64_MAX, &record->goroutine);
    take_string(&at, MEMBER(KEY_FN), &record->fn);
    if (take_number(&at, MEMBER(KEY_ALT), UINT32_MAX - 1, &number))
        record->alt = number;
    take_value(parser, &at, MEMBER(KEY_A), &record->args);
    take_value(parser, &at, MEMBER(KEY_K), &record->kwargs);
    return at;
}

ALWAYS_INLINE const char *take_exit(struct record_parser *parser, const char *at,
                                    struct record *record) {
    record->kind = RECORD_OUT;
    record->has_kind = true;
    take_id(&at, record);
    take_string(&at, MEMBER(KEY_FN), &record->fn);
    take_value(parser, &at, MEMBER(KEY_R), &record->result);
    take_duration(&at, record);
    return at;
}

// Up to the end of the first member, or further; or up to the closing brace if there is none.
ALWAYS_INLINE const char *parse_start(struct record_parser *parser, const char *at,
                                      struct record *record) {
    const char *rest = after(at, LINE_START(KIND_IN));
    if (rest)
        return take_entry(parser, rest, record);
    rest = after(at, LINE_START(KIND_OUT));
    if (rest)
        return take_exit(parser, rest, record);
    if (*at != '{')
        return NULL;
    at = json_syntax_space(at + 1);
    return *at == '}' ? at : parse_member(parser, at, record);
}

const char *record_parse(struct record_parser *parser, const char *text, struct record *record) {
    // With its size hidden, this is libc's memset, and not the slower string instruction that
    // compilers clear so much memory with.
    size_t size = sizeof *record;
    __asm__("" : "+r"(size));
    memset(record, 0, size);
    record->cpu = -1;
    const char *start = json_syntax_space(text), *at = parse_start(parser, start, record);
    while (at) {
        at = json_syntax_space(at);
        if (*at != ',')
            break;
        at = parse_member(parser, at + 1, record);
    }
    if (!at || *at != '}')
        return NULL;
    record->line = (struct slice){start, at + 1 - start};
    at = json_syntax_space(at + 1);
    return *at == '\n' ? at + 1 : NULL;
}
