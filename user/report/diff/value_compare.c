#include "report/diff/value_compare.h"

#include "base/order.h"
#include "query/describe.h"

#define LOWEST_STACK_ADDRESS 0x7ff000000000ULL
// The heap of a program at a fixed address starts above this.
#define LOWEST_HEAP_ADDRESS 0x400000ULL

enum {
    MAPPING_ALIGNMENT = 1 << 12, // the least that Linux has on any CPU
    STACK_ALIGNMENT = 16,
    KEY_WIDTH = 60,
};

// Randomisation moves a mapping by whole pages, and a stack by less.
static bool same_address_moved(uint64_t a, uint64_t b, enum number_kind numbers) {
    uint64_t low = MIN(a, b), high = MAX(a, b);
    uint64_t lowest = numbers == NUMBERS_TYPED ? LOWEST_RANDOM_ADDRESS : LOWEST_HEAP_ADDRESS;
    return low >= lowest && high < END_OF_USER_SPACE &&
           (high - low) % (low >= LOWEST_STACK_ADDRESS ? STACK_ALIGNMENT : MAPPING_ALIGNMENT) == 0;
}

static bool is_own_id(const struct value_compare *compare, int side, uint64_t number) {
    return map_get(compare->ids[side], number) && !map_get(compare->ids[!side], number);
}

static bool is_float(struct slice number) {
    return memchr(number.data, '.', number.length) || memchr(number.data, 'e', number.length);
}

static double float_of(struct slice number) {
    AUTO_FREE char *text = str_copy_n(number.data, number.length);
    return strtod(text, NULL);
}

static bool numbers_alike(const struct value_compare *compare, struct slice a, struct slice b) {
    uint64_t x, y;
    int64_t signed_x, signed_y;
    if (json_scan_u64(a, &x) && json_scan_u64(b, &y))
        return x == y || same_address_moved(x, y, compare->numbers) ||
               (is_own_id(compare, 0, x) && is_own_id(compare, 1, y));
    if (json_scan_i64(a, &signed_x) && json_scan_i64(b, &signed_y))
        return signed_x == signed_y;
    // Integers wider than 64 bits are equal only if their text is.
    return (is_float(a) || is_float(b)) && float_of(a) == float_of(b);
}

static bool is_unreadable(struct slice value) {
    return value.length > strlen("{\"?\":") &&
           memcmp(value.data, "{\"?\":", strlen("{\"?\":")) == 0;
}

static bool unlike(struct value_compare *compare, struct slice a, struct slice b) {
    compare->unlike[0] = a;
    compare->unlike[1] = b;
    return false;
}

static struct slice member_named(struct slice object, struct slice key) {
    for (struct json_scan_items item = json_scan_items(object); json_scan_next(&item);)
        if (json_scan_same(item.key, key))
            return item.value;
    return (struct slice){0};
}

// The member of that name. It is usually the next of `rest`, which then moves past it.
static struct slice find_partner(struct json_scan_items *rest, struct slice object,
                                 struct slice key) {
    for (struct json_scan_items item = *rest; json_scan_next(&item);) {
        if (json_scan_same(item.key, key)) {
            *rest = item;
            return item.value;
        }
    }
    return member_named(object, key);
}

static bool items_alike(struct value_compare *compare, struct slice key, size_t index,
                        struct slice a, struct slice b) {
    struct buf *path = compare->path;
    size_t length = path ? path->length : 0;
    if (path && key.length) {
        buf_add_char(path, '.');
        describe_text(path, key, KEY_WIDTH);
    } else if (path) {
        buf_printf(path, "[%zu]", index);
    }
    if (!(a.length && b.length ? values_alike(compare, a, b) : unlike(compare, a, b)))
        return false;
    if (path)
        path->length = length;
    return true;
}

// Members are paired by name, since those of a map may come in any order. One that only the other
// object has is no difference if this one was cut.
static bool objects_alike(struct value_compare *compare, struct slice a, struct slice b) {
    const struct slice sides[] = {a, b}, none = {0}, cut_key = slice_of("\"…\"");
    for (int side = 0; side < 2; side++) {
        struct slice other = sides[!side];
        bool other_is_cut = member_named(other, cut_key).length;
        struct json_scan_items beside = json_scan_items(other);
        for (struct json_scan_items item = json_scan_items(sides[side]); json_scan_next(&item);) {
            struct slice partner = find_partner(&beside, other, item.key);
            if (json_scan_same(item.key, cut_key) || (partner.length ? side : other_is_cut))
                continue;
            if (!items_alike(compare, item.key, 0, side ? none : item.value,
                             side ? item.value : partner))
                return false;
        }
    }
    return true;
}

static bool arrays_alike(struct value_compare *compare, struct slice a, struct slice b) {
    struct json_scan_items left = json_scan_items(a), right = json_scan_items(b);
    struct slice none = {0};
    for (size_t index = 0;; index++) {
        bool more_left = json_scan_next(&left), more_right = json_scan_next(&right);
        if (!more_left && !more_right)
            return true;
        if (!items_alike(compare, none, index, more_left ? left.value : none,
                         more_right ? right.value : none))
            return false;
    }
}

bool values_alike(struct value_compare *compare, struct slice a, struct slice b) {
    if (!a.length || !b.length || json_scan_same(a, b) || is_unreadable(a) || is_unreadable(b))
        return true;
    enum json_scan_type type = json_scan_type(a);
    if (type != json_scan_type(b))
        return unlike(compare, a, b);
    if (type == JSON_SCAN_ARRAY || type == JSON_SCAN_OBJECT)
        return type == JSON_SCAN_ARRAY ? arrays_alike(compare, a, b) : objects_alike(compare, a, b);
    return (type == JSON_SCAN_NUMBER && numbers_alike(compare, a, b)) || unlike(compare, a, b);
}
