#include "query/stable.h"

#include <fnmatch.h>

#include "base/text.h"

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
    bool has_hasher; // Rust's hasher is among the function's types
    struct ignored_members *ignored;
};

// Members that a library fills with random bits, or derives from those, in every process. Each is
// known by its name and that of another member of the same struct.
static const struct {
    const char *name, *beside;
} random_members[] = {
    {"hash_builder", "table"},        // Rust's HashMap and HashSet
    {"hash_builder", "core"},         // IndexMap
    {"growth_left", "bucket_mask"},   // after a removal it depends on the hashes
    {"hash0", "buckets"},             // Go's map, before 1.24
    {"seed", "dirPtr"},               // and since
    {"__jmpbuf", "__mask_was_saved"}, // glibc scrambles the registers in a jmp_buf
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

static bool is_random(struct slice object, struct slice key, const struct rules *rules) {
    for (size_t i = 0; i < ARRAY_SIZE(random_members); i++)
        if (key.data[1] == random_members[i].name[0] &&
            json_scan_equals(key, random_members[i].name) &&
            json_scan_member(object, random_members[i].beside).length)
            return true;
    // SipHash's keys are k0 and k1, and its state v0 to v3.
    return rules->has_hasher && key.length == strlen("\"k0\"") && strchr("kv", key.data[1]) &&
           strchr("0123", key.data[2]);
}

static bool is_ignored(struct slice key, struct ignored_members *ignored) {
    if (!ignored || !ignored->patterns.count)
        return false;
    AUTO(buf_deinit) struct buf name = {0};
    json_scan_add_text(&name, key);
    bool found = false;
    for (size_t i = 0; i < ignored->patterns.count; i++)
        if (fnmatch(ignored->patterns.items[i], buf_text(&name), 0) == 0)
            found = ignored->matched[i] = true;
    return found;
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
        if (item.key.length && is_ignored(item.key, rules->ignored))
            buf_add_text(out, "{\"?\":\"ignored\"}");
        else if (item.key.length && is_random(value, item.key, rules))
            buf_add_text(out, "{\"?\":\"random\"}");
        else
            add_value(out, item.value, rules);
    }
    buf_add_char(out, value.data[value.length - 1]);
}

void stable_add_value(struct buf *out, const struct traced_function *function, struct slice value,
                      struct slice literal, struct ignored_members *ignored) {
    const char *signature = json_scan_type(value) >= JSON_SCAN_ARRAY ? function->signature : NULL;
    bool has_hasher = signature && text_starts_with(signature, "fn ") &&
                      (strstr(signature, "RandomState") || strstr(signature, "Hasher"));
    add_value(out, value,
              &(struct rules){literal, stable_number_kind(function), has_hasher, ignored});
}
