#include "base/sort.h"

#include <string.h>

#include "base/alloc.h"

enum {
    DIGIT_BITS = 12,
    DIGITS = 1 << DIGIT_BITS,
};

static uint64_t key_at(const char *key) {
    uint64_t number;
    memcpy(&number, key, sizeof number);
    return number;
}

void sort_by_key(void *items, size_t count, size_t size, size_t key_offset) {
    if (count < 2)
        return;
    AUTO_FREE char *spare = mem_resize(NULL, count, size);
    char *from = items, *to = spare;
    uint64_t varying = 0;
    for (size_t i = 1; i < count; i++)
        varying |= key_at(from + i * size + key_offset) ^ key_at(from + key_offset);

    for (unsigned shift = 0; shift < 64 && varying >> shift; shift += DIGIT_BITS) {
        size_t places[DIGITS + 1] = {0};
        for (size_t i = 0; i < count; i++)
            places[(key_at(from + i * size + key_offset) >> shift) % DIGITS + 1]++;
        for (size_t digit = 1; digit < DIGITS; digit++)
            places[digit] += places[digit - 1];
        for (size_t i = 0; i < count; i++) {
            const char *item = from + i * size;
            memcpy(to + places[(key_at(item + key_offset) >> shift) % DIGITS]++ * size, item, size);
        }
        char *sorted = to;
        to = from;
        from = sorted;
    }
    if (from != items)
        memcpy(items, from, count * size);
}
