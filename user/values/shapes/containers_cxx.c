// The containers of libstdc++ and libc++. DWARF gives their members, but often leaves out their
// nodes, which no member points at. Those have been the same for as long as each library's ABI.
#include "base/order.h"
#include "values/shapes/containers.h"

enum {
    WORD = 8,
    // The links before a node's element.
    GNU_TREE_LINKS = 4 * WORD,
    LIBCXX_TREE_LINKS = 3 * WORD + 1, // an element may use the padding after the colour
    LIST_LINKS = 2 * WORD,
    GNU_HASH_LINKS = WORD,
    LIBCXX_HASH_LINKS = 2 * WORD,
};

struct extent {
    uint64_t size, alignment; // both 0 if they are unknown
};

// clang may only declare strings and vectors.
static struct extent extent_of(const struct type *type) {
    if (!type->incomplete)
        return (struct extent){type->size, type->size ? type->alignment : 0};
    if (type_after_std(type, "vector<") && !type_after_std(type, "vector<bool,"))
        return (struct extent){3 * WORD, WORD};
    if (!type_after_std(type, "basic_string<char, "))
        return (struct extent){0};
    return (struct extent){type_name_starts(type, "std::__1::")       ? 3 * WORD
                           : type_name_starts(type, "std::__cxx11::") ? 4 * WORD
                                                                      : WORD,
                           WORD};
}

// Places the element, or the pair of key and value, after a node's links.
static bool place_entry(struct container *container, uint64_t links) {
    struct extent key = extent_of(container->key);
    struct extent value = container->value ? extent_of(container->value) : key;
    container->key_offset = align_up(links, MAX(key.alignment, value.alignment));
    container->value_offset = container->key_offset + align_up(key.size, value.alignment);
    container->key_stride = key.size;
    return key.size && value.size;
}

static bool member_offset(const struct type *type, const char *path, uint64_t *offset) {
    struct found found = member_at(type, path);
    *offset = found.offset;
    return found.type;
}

// Before version 20, libc++ kept many members in pairs with allocators and the like. Such a member
// is the first of its pair.
static bool tree(const struct type *type, struct container *map) {
    map->kind = CONTAINER_TREE;
    if (member_offset(type, "_M_t._M_header", &map->tree.end)) {
        map->tree.parent = WORD;
        map->tree.left = 2 * WORD;
        map->tree.right = 3 * WORD;
        map->first = map->tree.end + map->tree.left;
        return member_word(type, "_M_t._M_node_count", &map->count) &&
               place_entry(map, GNU_TREE_LINKS);
    }
    map->tree.right = WORD;
    map->tree.parent = 2 * WORD;
    return member_word(type, "__tree_.__begin_node_", &map->first) &&
           member_offset(type, "__tree_.__pair1_|__end_node_", &map->tree.end) &&
           member_offset(type, "__tree_.__pair3_|__size_", &map->count) &&
           place_entry(map, LIBCXX_TREE_LINKS);
}

static bool hash_table(const struct type *type, struct container *map) {
    map->kind = CONTAINER_LINKED;
    map->hashed = true;
    map->linked.end = NO_OFFSET;
    if (member_offset(type, "_M_h._M_before_begin", &map->first))
        return member_word(type, "_M_h._M_element_count", &map->count) &&
               place_entry(map, GNU_HASH_LINKS);
    return member_offset(type, "__table_.__p1_|__first_node_", &map->first) &&
           member_offset(type, "__table_.__p2_|__size_", &map->count) &&
           place_entry(map, LIBCXX_HASH_LINKS);
}

static bool list(const struct type *type, struct container *list) {
    list->kind = CONTAINER_LINKED;
    if (member_offset(type, "_M_impl._M_node", &list->linked.end)) {
        if (!member_word(type, "_M_impl._M_node._M_size", &list->count))
            list->count = NO_OFFSET;
    } else {
        list->linked.next = WORD;
        if (!member_offset(type, "__end_", &list->linked.end) ||
            !member_offset(type, "__size_alloc_|__size_", &list->count))
            return false;
    }
    list->first = list->linked.end + list->linked.next;
    return place_entry(list, LIST_LINKS);
}

static bool forward_list(const struct type *type, struct container *list) {
    list->kind = CONTAINER_LINKED;
    list->count = list->linked.end = NO_OFFSET;
    return member_offset(type, "_M_head|__before_begin_", &list->first) && place_entry(list, WORD);
}

static bool deque(const struct type *type, struct container *deque) {
    if (member_word(type, "_M_start._M_cur", &deque->first)) {
        deque->kind = CONTAINER_GNU_DEQUE;
        deque->count = NO_OFFSET;
        return member_word(type, "_M_start._M_node", &deque->gnu_deque.block) &&
               member_word(type, "_M_start._M_last", &deque->gnu_deque.block_end) &&
               member_word(type, "_M_finish._M_cur", &deque->gnu_deque.end) &&
               place_entry(deque, 0);
    }
    deque->kind = CONTAINER_LIBCXX_DEQUE;
    return member_word(type, "__map_.__begin_", &deque->first) &&
           member_word(type, "__start_", &deque->start) &&
           member_offset(type, "__size_", &deque->count) && place_entry(deque, 0);
}

// An allocator may have pointers of its own kind, such as offsets into shared memory.
static bool has_plain_pointers(const struct type *type) {
    return strstr(type->own_name, ", std::allocator<") ||
           strstr(type->own_name, ", std::__1::allocator<") ||
           strstr(type->own_name, "::pmr::polymorphic_allocator<");
}

bool cxx_container(const struct type *type, struct container *container) {
    static const struct {
        const char *name;
        bool (*read)(const struct type *type, struct container *container);
        bool is_map, repeats;
    } known[] = {
        {"map<", tree, true, false},
        {"multimap<", tree, true, true},
        {"set<", tree, false, false},
        {"multiset<", tree, false, true},
        {"unordered_map<", hash_table, true, false},
        {"unordered_multimap<", hash_table, true, true},
        {"unordered_set<", hash_table, false, false},
        {"unordered_multiset<", hash_table, false, true},
        {"list<", list, false, true},
        {"forward_list<", forward_list, false, true},
        {"deque<", deque, false, true},
    };
    for (size_t i = 0; i < ARRAY_SIZE(known); i++) {
        if (!type_after_std(type, known[i].name))
            continue;
        container->key = type_argument(type, 0);
        container->value = known[i].is_map ? type_argument(type, 1) : NULL;
        container->repeats = known[i].repeats;
        return container->key && (container->value || !known[i].is_map) &&
               has_plain_pointers(type) && known[i].read(type, container);
    }
    return false;
}
