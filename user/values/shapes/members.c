#include "values/shapes/members.h"

#include "base/order.h"
#include "base/text.h"

enum {
    MAX_SEARCH_DEPTH = 12,
    MAX_SEARCH_WIDTH = 16,
    MAX_SEARCH_VISITS = 512, // these types have few members, and a look-alike must not cost much
};

static struct found search(const struct type *type, struct slice name, unsigned depth,
                           unsigned *visits) {
    size_t count = ++*visits > MAX_SEARCH_VISITS ? 0 : MIN(type->member_count, MAX_SEARCH_WIDTH);
    for (size_t i = 0; i < count; i++) {
        const struct member *member = &type->members[i];
        struct found found = {0};
        if (depth)
            found = search(member->type, name, depth - 1, visits);
        else if (member->name && strncmp(member->name, name.data, name.length) == 0 &&
                 !member->name[name.length])
            found.type = member->type;
        found.offset += member->bit_offset / 8;
        if (found.type)
            return found;
    }
    return (struct found){0};
}

static struct found find_nearest(const struct type *type, struct slice name, unsigned most) {
    struct found found = {0};
    for (unsigned depth = 0; !found.type && depth <= most; depth++)
        found = search(type, name, depth, &(unsigned){0});
    return found;
}

struct found member_find_within(const struct type *type, const char *name, unsigned depth) {
    return find_nearest(type, slice_of(name), depth);
}

struct found member_find(const struct type *type, const char *name) {
    return member_find_within(type, name, MAX_SEARCH_DEPTH);
}

struct found member_at(const struct type *type, const char *path) {
    struct found at = {type, 0};
    while (at.type && *path) {
        const char *end = strchrnul(path, '.');
        struct found next = {0};
        for (size_t length; !next.type && path < end; path += length + 1) {
            length = strcspn(path, "|.");
            next = find_nearest(at.type, (struct slice){path, length}, MAX_SEARCH_DEPTH);
        }
        at = (struct found){next.type, at.offset + next.offset};
        path = *end ? end + 1 : end;
    }
    return at;
}

bool member_word(const struct type *type, const char *path, uint64_t *offset) {
    struct found found = member_at(type, path);
    *offset = found.offset;
    return found.type && found.type->size == sizeof(uint64_t);
}

const struct type *type_argument(const struct type *type, size_t index) {
    return type && index < type->template_type_count ? type->template_types[index] : NULL;
}

bool type_name_starts(const struct type *type, const char *prefix) {
    return type->own_name && text_starts_with(type->own_name, prefix);
}

const char *type_after_std(const struct type *type, const char *name) {
    static const char *const spaces[] = {"std::", "std::__cxx11::", "std::__1::"};
    for (size_t i = 0; i < ARRAY_SIZE(spaces); i++) {
        if (!type_name_starts(type, spaces[i]))
            continue;
        const char *rest = type->own_name + strlen(spaces[i]);
        if (text_starts_with(rest, name))
            return rest + strlen(name);
    }
    return NULL;
}

const char *rust_pointee(const struct type *type) {
    static const char *const pointers[] = {"&mut ", "&", "*const ", "*mut ", "alloc::boxed::Box<"};
    for (size_t i = 0; i < ARRAY_SIZE(pointers); i++)
        if (type_name_starts(type, pointers[i]))
            return type->own_name + strlen(pointers[i]);
    return "";
}

bool rust_names_text(const char *text) {
    static const char *const names[] = {"str", "std::path::Path", "std::ffi::os_str::OsStr"};
    for (size_t i = 0; i < ARRAY_SIZE(names); i++)
        if (text_starts_with(text, names[i]) && strchr(",>", text[strlen(names[i])]))
            return true;
    return false;
}

// A `Unique` has a `pointer`, which is a `NonNull` with a `pointer` of its own.
struct found rust_heap_pointer(const struct type *type) {
    struct found outer = member_find(type, "pointer");
    if (!outer.type || !type_name_starts(outer.type, "core::ptr::non_null::NonNull<"))
        return outer;
    struct found inner = member_find(outer.type, "pointer");
    inner.offset += outer.offset;
    return inner;
}
