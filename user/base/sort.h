// Sorting by a number in linear time, for the tables that a large file has millions of entries in.
#pragma once

#include <stddef.h>
#include <stdint.h>

// Orders a VEC by a uint64_t member. Items with equal keys keep their order.
#define VEC_SORT_BY(vec, member)                                                                   \
    sort_by_key((vec)->items, (vec)->count, sizeof *(vec)->items,                                  \
                offsetof(__typeof__(*(vec)->items), member))

void sort_by_key(void *items, size_t count, size_t size, size_t key_offset);
