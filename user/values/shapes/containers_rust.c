// Rust's collections.
#include "values/shapes/containers.h"

// A set is a map whose values are nothing.
static bool hashbrown(const struct type *type, bool is_set, struct container *map) {
    struct found table = member_at(type, "table");
    const struct type *entry = type_argument(table.type, 0);
    if (!entry || !member_word(type, "table.ctrl", &map->first) ||
        !member_word(type, "table.bucket_mask", &map->bucket_mask) ||
        !member_word(type, "table.items", &map->count))
        return false;
    struct found key = member_find_within(entry, "__0", 0);
    struct found value = member_find_within(entry, "__1", 0);
    map->kind = CONTAINER_HASHBROWN;
    map->hashed = true;
    map->key = key.type;
    map->value = is_set ? NULL : value.type;
    map->key_offset = key.offset;
    map->value_offset = value.offset;
    map->key_stride = map->value_stride = entry->size;
    return key.type && value.type;
}

// The member of an `Option`'s `Some`.
static struct found some(struct found option) {
    for (size_t i = 0; option.type && i < option.type->variant_count; i++) {
        const struct member *variant = &option.type->variants[i].member;
        struct found held = member_find_within(variant->type, "__0", 0);
        if (held.type)
            return (struct found){held.type, option.offset + variant->bit_offset / 8 + held.offset};
    }
    return (struct found){0};
}

static const struct type *node_behind(struct found holder, uint64_t *offset) {
    struct found pointer = holder.type ? member_at(holder.type, "pointer") : holder;
    *offset = holder.offset + pointer.offset;
    return pointer.type && pointer.type->kind == TYPE_POINTER ? type_target(pointer.type) : NULL;
}

static bool is_index(const struct type *node, const char *name, uint64_t *offset) {
    struct found found = member_find_within(node, name, 0);
    *offset = found.offset;
    return found.type && found.type->size == sizeof(uint16_t);
}

static bool btree(const struct type *type, bool is_set, struct container *map) {
    struct found root = some(member_find_within(type, "root", 0));
    const struct type *leaf = node_behind(root, &map->first);
    const struct type *key = type_argument(type, 0), *value = type_argument(type, 1);
    if (!leaf || !key || !value || !member_word(type, "length", &map->count) ||
        !member_word(root.type, "height", &map->btree.height) ||
        !member_word(leaf, "parent", &map->btree.parent) ||
        !is_index(leaf, "parent_idx", &map->btree.parent_index) ||
        !is_index(leaf, "len", &map->btree.length))
        return false;
    struct found keys = member_find_within(leaf, "keys", 0);
    struct found values = member_find_within(leaf, "vals", 0);
    map->kind = CONTAINER_BTREE;
    map->btree.height += root.offset;
    // An inner node is a leaf that its edges follow.
    map->btree.edges = leaf->size;
    map->key = key;
    map->value = is_set ? NULL : value;
    map->key_offset = keys.offset;
    map->value_offset = values.offset;
    map->key_stride = key->size;
    map->value_stride = value->size;
    return keys.type && values.type;
}

static bool ring(const struct type *type, struct container *deque) {
    struct found pointer = rust_heap_pointer(type);
    deque->kind = CONTAINER_RING;
    deque->key = type_argument(type, 0);
    deque->key_stride = deque->key ? deque->key->size : 0;
    deque->first = pointer.offset;
    return deque->key && pointer.type && member_word(type, "len", &deque->count) &&
           member_word(type, "head", &deque->ring.head) &&
           member_word(type, "buf.cap", &deque->ring.capacity);
}

static bool linked_list(const struct type *type, struct container *list) {
    const struct type *node = node_behind(some(member_find_within(type, "head", 0)), &list->first);
    if (!node || !member_word(type, "len", &list->count) ||
        !member_word(node, "next", &list->linked.next))
        return false;
    struct found element = member_find_within(node, "element", 0);
    list->kind = CONTAINER_LINKED;
    list->linked.end = NO_OFFSET;
    list->key = element.type;
    list->key_offset = element.offset;
    return element.type;
}

bool rust_container(const struct type *type, struct container *container) {
    if (type_name_starts(type, "std::collections::hash::map::HashMap<") ||
        type_name_starts(type, "hashbrown::map::HashMap<"))
        return hashbrown(type, false, container);
    if (type_name_starts(type, "std::collections::hash::set::HashSet<") ||
        type_name_starts(type, "hashbrown::set::HashSet<"))
        return hashbrown(type, true, container);
    if (type_name_starts(type, "alloc::collections::btree::map::BTreeMap<"))
        return btree(type, false, container);
    if (type_name_starts(type, "alloc::collections::btree::set::BTreeSet<"))
        return type->member_count == 1 && btree(type->members[0].type, true, container);
    if (type_name_starts(type, "alloc::collections::vec_deque::VecDeque<"))
        return ring(type, container);
    if (type_name_starts(type, "alloc::collections::linked_list::LinkedList<"))
        return linked_list(type, container);
    return false;
}
