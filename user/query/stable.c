#include "query/stable.h"

// Nothing is mapped below vm.mmap_min_addr or above user space, so a pointer there is a flag or a
// number, and the same in every run.
#define LOWEST_ADDRESS 0x10000ULL
#define HIGHEST_ADDRESS 0x00ffffffffffffffULL
// A register is taken to hold an address from here up. This also covers the shifted and
// scrambled addresses, and the stack canaries, that are left behind in registers.
#define LOWEST_WIDE_NUMBER (1LL << 32)

struct rules {
    struct slice literal;
    enum number_kind numbers;
};

enum number_kind stable_number_kind(const struct traced_function *function) {
    if (!function->signature)
        return function->file ? NUMBERS_REGISTERS : NUMBERS_TYPED;
    return strstr(function->signature, "intptr") ? NUMBERS_POINTERS : NUMBERS_TYPED;
}

static bool is_address_string(struct slice string, struct slice literal) {
    if (string.length < sizeof "\"0x\"" || string.length > strlen("\"0x\"") + 16 ||
        memcmp(string.data, "\"0x", 3) != 0 || string.data[3] == '0')
        return false;
    const char *digits = string.data + 3;
    uint64_t address = 0;
    for (; *digits != '"'; digits++) {
        bool is_letter = *digits >= 'a' && *digits <= 'f';
        if (!is_letter && (*digits < '0' || *digits > '9'))
            return false;
        address = address << 4 | (is_letter ? *digits - 'a' + 10 : *digits - '0');
    }
    for (struct json_scan_items item = json_scan_items(literal); json_scan_next(&item);)
        if (json_scan_same(item.value, string))
            return false;
    return address >= LOWEST_ADDRESS && address <= HIGHEST_ADDRESS;
}

static bool is_wide(struct slice value) {
    int64_t number;
    uint64_t bits;
    if (json_scan_u64(value, &bits))
        number = (int64_t)bits;
    else if (!json_scan_i64(value, &number))
        return false;
    return number >= LOWEST_WIDE_NUMBER || number <= -LOWEST_WIDE_NUMBER;
}

static bool is_address(struct slice value, const struct rules *rules) {
    if (json_scan_type(value) == JSON_SCAN_STRING)
        return is_address_string(value, rules->literal);
    uint64_t number;
    if (rules->numbers == NUMBERS_POINTERS)
        return json_scan_u64(value, &number) && number >= LOWEST_RANDOM_ADDRESS &&
               number < END_OF_USER_SPACE;
    return rules->numbers == NUMBERS_REGISTERS && is_wide(value);
}

static void add_value(struct buf *out, struct slice value, const struct rules *rules) {
    enum json_scan_type type = json_scan_type(value);
    if (type != JSON_SCAN_ARRAY && type != JSON_SCAN_OBJECT) {
        if (is_address(value, rules))
            buf_add_text(out, STABLE_ADDRESS);
        else
            json_scan_add_compact(out, value);
        return;
    }
    buf_add_char(out, value.data[0]);
    size_t start = out->length;
    for (struct json_scan_items item = json_scan_items(value); json_scan_next(&item);) {
        if (json_scan_same(item.key, slice_of("\"@\"")))
            continue;
        if (out->length > start)
            buf_add_char(out, ',');
        if (item.key.length) {
            json_scan_add_compact(out, item.key);
            buf_add_char(out, ':');
        }
        add_value(out, item.value, rules);
    }
    buf_add_char(out, value.data[value.length - 1]);
}

void stable_add_value(struct buf *out, struct slice value, struct slice literal,
                      enum number_kind numbers) {
    add_value(out, value, &(struct rules){literal, numbers});
}
