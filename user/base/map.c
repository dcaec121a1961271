#include "base/map.h"

#include <string.h>
#include <xxhash.h>

#include "base/alloc.h"
#include "base/order.h"

static size_t home_of(const struct map *map, uint64_t key) {
    return (key * 0x9e3779b97f4a7c15ULL) >> (64 - __builtin_ctzl(map->capacity));
}

// The slot that holds the key, or the free one where it belongs.
static struct map_slot *slot_for(const struct map *map, uint64_t key) {
    size_t at = home_of(map, key);
    while (map->slots[at].value && map->slots[at].key != key)
        at = (at + 1) & (map->capacity - 1);
    return &map->slots[at];
}

static void grow(struct map *map) {
    struct map larger = {.count = map->count, .capacity = map->capacity ? map->capacity * 2 : 8};
    larger.slots = mem_zeroed(larger.capacity, sizeof *larger.slots);
    MAP_FOREACH (slot, map)
        *slot_for(&larger, slot->key) = *slot;
    free(map->slots);
    *map = larger;
}

void map_deinit(struct map *map) {
    free(map->slots);
    *map = (struct map){0};
}

void *map_get(const struct map *map, uint64_t key) {
    return map->count ? slot_for(map, key)->value : NULL;
}

void map_put(struct map *map, uint64_t key, void *value) {
    if (map->count * 2 >= map->capacity)
        grow(map);
    struct map_slot *slot = slot_for(map, key);
    map->count += !slot->value;
    *slot = (struct map_slot){key, value};
}

void *map_remove(struct map *map, uint64_t key) {
    if (!map->count)
        return NULL;
    struct map_slot *slot = slot_for(map, key);
    void *value = slot->value;
    if (!value)
        return NULL;
    // Move later keys back into the hole, or probing from their first slot would stop there.
    size_t mask = map->capacity - 1, hole = slot - map->slots;
    for (size_t at = (hole + 1) & mask; map->slots[at].value; at = (at + 1) & mask) {
        if (((at - home_of(map, map->slots[at].key)) & mask) >= ((at - hole) & mask)) {
            map->slots[hole] = map->slots[at];
            hole = at;
        }
    }
    map->slots[hole].value = NULL;
    map->count--;
    return value;
}

struct map_slot *map_next(const struct map *map, struct map_slot *previous) {
    for (size_t at = previous ? (size_t)(previous - map->slots) + 1 : 0; at < map->capacity; at++)
        if (map->slots[at].value)
            return &map->slots[at];
    return NULL;
}

static int by_key(const void *left, const void *right) {
    const struct map_slot *a = left, *b = right;
    return COMPARE(a->key, b->key);
}

void map_sort(const struct map *map, slot_list *slots) {
    slots->count = 0;
    MAP_FOREACH (slot, map)
        VEC_PUSH(slots, *slot);
    VEC_SORT(slots, by_key);
}

struct text_entry {
    struct text_entry *same_hash;
    void *value;
    size_t length;
    char key[];
};

static struct text_entry *find_entry(struct text_entry *entry, const void *key, size_t length) {
    while (entry && (entry->length != length || (length && memcmp(entry->key, key, length) != 0)))
        entry = entry->same_hash;
    return entry;
}

void text_map_deinit(struct text_map *map) {
    MAP_FOREACH (slot, &map->by_hash) {
        for (struct text_entry *entry = slot->value, *next; entry; entry = next) {
            next = entry->same_hash;
            free(entry);
        }
    }
    map_deinit(&map->by_hash);
}

void *text_map_get(const struct text_map *map, const void *key, size_t length) {
    struct text_entry *first = map_get(&map->by_hash, XXH3_64bits(key, length));
    struct text_entry *entry = find_entry(first, key, length);
    return entry ? entry->value : NULL;
}

const char *text_map_put(struct text_map *map, const void *key, size_t length, void *value) {
    uint64_t hash = XXH3_64bits(key, length);
    struct text_entry *first = map_get(&map->by_hash, hash);
    struct text_entry *entry = find_entry(first, key, length);
    if (!entry) {
        entry = mem_zeroed(1, sizeof *entry + length + 1);
        entry->same_hash = first;
        entry->length = length;
        if (length)
            memcpy(entry->key, key, length);
        map_put(&map->by_hash, hash, entry);
    }
    entry->value = value;
    return entry->key;
}
