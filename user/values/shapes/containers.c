#include "values/shapes/containers.h"

#include "base/text.h"
#include "runtimes/go_records.h"

// ---- Go's maps ----

static const struct type *pointed_at(struct found pointer) {
    return pointer.type && pointer.type->kind == TYPE_POINTER ? type_target(pointer.type) : NULL;
}

static bool lies_at(const struct type *type, const char *name, uint64_t offset) {
    struct found found = member_at(type, name);
    return found.type && found.offset == offset;
}

static bool is_group_array(struct found array) {
    return array.type && array.type->kind == TYPE_ARRAY && array.type->count == GO_GROUP_SLOTS;
}

// A group holds an array of keys and one of values, or one array of both.
static bool read_go_group(const struct type *group, struct container *map) {
    struct found slots = member_find_within(group, "slots", 0), key, value;
    if (is_group_array(slots)) {
        const struct type *slot = type_target(slots.type);
        key = member_find_within(slot, "key", 0);
        value = member_find_within(slot, "elem", 0);
        key.offset += slots.offset;
        value.offset += slots.offset;
        map->key_stride = map->value_stride = slot->size;
    } else {
        key = member_at(group, "keys");
        value = member_at(group, "values|elems");
        if (!is_group_array(key) || !is_group_array(value))
            return false;
        key.type = type_target(key.type);
        value.type = type_target(value.type);
        map->key_stride = key.type->size;
        map->value_stride = value.type->size;
    }
    map->key = key.type;
    map->value = value.type;
    map->key_offset = key.offset;
    map->value_offset = value.offset;
    map->group_size = group->size;
    return key.type && value.type && key.offset == GO_GROUP_SLOTS;
}

// A slot holds a pointer in place of what is too large for it. Only the header's name, such as
// `map<string,main.Big>`, tells that from a map of pointers.
static void find_go_indirection(const struct type *header, struct container *map) {
    const char *arguments = strchr(header->own_name, '<') + 1;
    if (map->key->kind == TYPE_POINTER && map->key->name[0] == '*' && *arguments != '*') {
        map->key_indirect = true;
        map->key = type_target(map->key);
    }
    AUTO_FREE char *ending = str_format(",%s>", map->value->name);
    if (map->value->kind == TYPE_POINTER && map->value->name[0] == '*' &&
        type_target(map->value)->size > GO_LARGEST_SLOT && !text_ends_with(arguments, ending)) {
        map->value_indirect = true;
        map->value = type_target(map->value);
    }
}

static bool go_container(const struct type *type, struct container *map) {
    if (type->go_kind != GO_MAP || type->kind != TYPE_POINTER)
        return false;
    const struct type *header = type_target(type), *group = NULL;
    *map = (struct container){.hashed = true, .count = GO_MAP_COUNT, .first = GO_MAP_STORAGE};
    if (!header->own_name || !strchr(header->own_name, '<'))
        return false;
    if (lies_at(header, "count", GO_MAP_COUNT) && lies_at(header, "B", GO_MAP_LOG_BUCKETS) &&
        lies_at(header, "buckets", GO_MAP_STORAGE) &&
        lies_at(header, "oldbuckets", GO_MAP_OLD_BUCKETS)) {
        map->kind = CONTAINER_GO_BUCKETS;
        group = pointed_at(member_at(header, "buckets"));
    } else if (lies_at(header, "used", GO_MAP_COUNT) && lies_at(header, "dirPtr", GO_MAP_STORAGE) &&
               lies_at(header, "dirLen", GO_MAP_DIRECTORY_LENGTH)) {
        map->kind = CONTAINER_GO_SWISS;
        const struct type *table =
            pointed_at((struct found){pointed_at(member_at(header, "dirPtr")), 0});
        if (table && lies_at(table, "index", GO_TABLE_INDEX) &&
            lies_at(table, "groups.data", GO_TABLE_GROUPS) &&
            lies_at(table, "groups.lengthMask", GO_TABLE_GROUP_MASK))
            group = pointed_at(member_at(table, "groups.data"));
    }
    if (!group || !read_go_group(group, map))
        return false;
    find_go_indirection(header, map);
    return true;
}

bool container_of_type(const struct type *type, struct container *container) {
    *container = (struct container){0};
    bool known = type->language == LANGUAGE_GO     ? go_container(type, container)
                 : type->language == LANGUAGE_RUST ? rust_container(type, container)
                                                   : cxx_container(type, container);
    return known && container->key_stride <= UINT32_MAX && container->value_stride <= UINT32_MAX;
}

// ---- Pointers and wrappers ----

bool smart_pointer_of_type(const struct type *type, struct smart_pointer *pointer) {
    if (type_name_starts(type, "alloc::rc::Rc<") || type_name_starts(type, "alloc::sync::Arc<")) {
        struct found raw = rust_heap_pointer(type);
        const struct type *counted = pointed_at(raw);
        if (!counted)
            return false;
        struct found value = member_find_within(counted, "value", 0);
        value = value.type ? value : member_find_within(counted, "data", 0);
        *pointer = (struct smart_pointer){value.type, raw.offset, value.offset};
        return value.type;
    }
    // Both libraries put the pointer first, unless a deleter has state.
    *pointer = (struct smart_pointer){.target = type_argument(type, 0)};
    return pointer->target && ((type_after_std(type, "unique_ptr<") && type->size == 8) ||
                               (type_after_std(type, "shared_ptr<") && type->size == 16));
}

bool wrapper_of_type(const struct type *type, struct found *held) {
    static const char *const wrappers[] = {
        "core::cell::UnsafeCell<",
        "core::cell::Cell<",
        "core::cell::RefCell<",
        "core::mem::manually_drop::ManuallyDrop<",
        "core::pin::Pin<",
        "core::ptr::non_null::NonNull<",
        "std::sync::mutex::Mutex<",
        "std::sync::poison::mutex::Mutex<",
        "std::sync::rwlock::RwLock<",
        "std::sync::poison::rwlock::RwLock<",
    };
    for (size_t i = 0; i < ARRAY_SIZE(wrappers); i++) {
        if (!type_name_starts(type, wrappers[i]))
            continue;
        if (type->member_count == 1)
            *held = (struct found){type->members[0].type, type->members[0].bit_offset / 8};
        else
            *held = member_find_within(type, strstr(wrappers[i], "::sync::") ? "data" : "value", 0);
        return held->type;
    }
    return false;
}
