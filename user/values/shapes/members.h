// Finds the members and names by which the standard libraries' types are recognised.
#pragma once

#include "types/type.h"

struct found {
    const struct type *type; // NULL if there is no such member
    uint64_t offset;
};

// The member of that name, sought through bases and the members that wrap it. The nearest wins.
struct found member_find(const struct type *type, const char *name);
// The same, through at most `depth` of those.
struct found member_find_within(const struct type *type, const char *name, unsigned depth);
// Follows names with dots between them, each sought as above. `a|b` is `a`, or else `b`.
struct found member_at(const struct type *type, const char *path);
// False unless there is such a member, and it has 8 bytes.
bool member_word(const struct type *type, const char *path, uint64_t *offset);

// NULL if DWARF does not give it.
const struct type *type_argument(const struct type *type, size_t index);
bool type_name_starts(const struct type *type, const char *prefix);
// What follows `std::`, any inline namespace, and `name`; or NULL.
const char *type_after_std(const struct type *type, const char *name);
// From where a Rust pointer's name says what it points at, such as "str" for "&str"; or "".
const char *rust_pointee(const struct type *type);
// Whether the text starts with all of the name of `str`, `Path` or `OsStr`.
bool rust_names_text(const char *text);
// The raw pointer inside a Rust `Unique` or `NonNull`, or inside the first that the type holds.
struct found rust_heap_pointer(const struct type *type);

static inline uint64_t align_up(uint64_t offset, uint64_t alignment) {
    return alignment ? (offset + alignment - 1) / alignment * alignment : offset;
}
