// A growable array of any type. All zeros is an empty one.
#pragma once

#include <stddef.h>

#include "base/alloc.h"

#define VEC(type)                                                                                  \
    struct {                                                                                       \
        __typeof__(type) *items;                                                                   \
        size_t count, capacity;                                                                    \
    }

#define VEC_RESERVE(vec, wanted)                                                                   \
    do {                                                                                           \
        if ((wanted) > (vec)->capacity) {                                                          \
            (vec)->capacity = (wanted) + (vec)->capacity + 4;                                      \
            (vec)->items = mem_resize((vec)->items, (vec)->capacity, sizeof *(vec)->items);        \
        }                                                                                          \
    } while (0)

#define VEC_PUSH(vec, ...)                                                                         \
    do {                                                                                           \
        __typeof__(*(vec)->items) pushed_ = (__VA_ARGS__);                                         \
        VEC_RESERVE(vec, (vec)->count + 1);                                                        \
        (vec)->items[(vec)->count++] = pushed_;                                                    \
    } while (0)

#define VEC_LAST(vec) ((vec)->items[(vec)->count - 1])
// Removes one item by moving the last into its place.
#define VEC_SWAP_REMOVE(vec, index) ((vec)->items[index] = (vec)->items[--(vec)->count])

// `item` points at each element in turn.
#define VEC_FOREACH(item, vec)                                                                     \
    for (__typeof__(*(vec)->items) *(item) = (vec)->items;                                         \
         (item) && (item) < (vec)->items + (vec)->count; (item)++)

#define VEC_SORT(vec, compare)                                                                     \
    do {                                                                                           \
        if ((vec)->count > 1)                                                                      \
            qsort((vec)->items, (vec)->count, sizeof *(vec)->items, compare);                      \
    } while (0)

// Takes a pointer to any VEC, so it also serves as a guard: `AUTO(vec_deinit) VEC(int) v = {0};`.
static inline void vec_deinit(void *vec) {
    void *items;
    __builtin_memcpy(&items, vec, sizeof items);
    free(items);
    __builtin_memset(vec, 0, sizeof(VEC(char)));
}

// Strings that someone else owns.
struct strings {
    const char *const *items;
    size_t count;
};
