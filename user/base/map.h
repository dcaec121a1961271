// Hash tables from a number, or from bytes, to a pointer that is not NULL. All zeros is empty.
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "base/vec.h"

struct map_slot {
    uint64_t key;
    void *value;
};

struct map {
    struct map_slot *slots;
    size_t count, capacity;
};

void map_deinit(struct map *map);
void *map_get(const struct map *map, uint64_t key);
void map_put(struct map *map, uint64_t key, void *value);
// Returns the value that the key had, or NULL.
void *map_remove(struct map *map, uint64_t key);

// `slot` points at each used slot, in no order. The map may not change meanwhile.
#define MAP_FOREACH(slot, map)                                                                     \
    for (struct map_slot * (slot) = map_next(map, NULL); (slot); (slot) = map_next(map, slot))
struct map_slot *map_next(const struct map *map, struct map_slot *previous);

typedef VEC(struct map_slot) slot_list;

// Makes `slots` a copy of the used slots, by key.
void map_sort(const struct map *map, slot_list *slots);

// Keeps its own copy of each key.
struct text_map {
    struct map by_hash;
};

void text_map_deinit(struct text_map *map);
void *text_map_get(const struct text_map *map, const void *key, size_t length);
// Returns the map's copy of the key, which ends in a NUL and lives as long as the map.
const char *text_map_put(struct text_map *map, const void *key, size_t length, void *value);
