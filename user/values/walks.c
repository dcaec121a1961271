#include "values/walks.h"

#include "runtimes/go_records.h"

enum {
    WORD = 8,
    LIBCXX_BLOCK_BYTES = 4096,
    LIBCXX_LEAST_BLOCK_LENGTH = 16,
    GO_FIRST_FULL_TOPHASH = 5, // lower ones mark slots that are empty, or were moved to new buckets
    GO_SAME_SIZE_GROWTH_BIT = 3, // of a map's flags
};

// In a Swiss table, Go's or Rust's, this bit of a slot's control byte is set unless it is full.
#define EMPTY_BITS 0x8080808080808080ULL

struct walker {
    const struct walk_request *request;
    const struct container *container;
    struct op_list *list;
    uint8_t next_slot;
    uint8_t index, count, temporary, key, value;
    struct op_label done;
};

// ---- Operations ----

static uint8_t new_slot(struct walker *walker) {
    return walker->next_slot++;
}

static uint8_t constant(struct walker *walker, uint64_t number) {
    ops_move(walker->list, walker->next_slot, SLOT_ZERO, (int64_t)number);
    return new_slot(walker);
}

static void load(struct walker *walker, uint8_t to, uint8_t base, uint64_t offset) {
    ops_load(walker->list, to, base, (int64_t)offset, WORD);
}

// A new slot that holds a word of the container.
static uint8_t member(struct walker *walker, uint64_t offset) {
    load(walker, walker->next_slot, walker->request->address, offset);
    return new_slot(walker);
}

static void advance(struct walker *walker, uint8_t slot, int64_t distance) {
    ops_move(walker->list, slot, slot, distance);
}

static void bits(struct walker *walker, uint8_t to, uint8_t from, unsigned shift, uint64_t mask) {
    ops_add(walker->list, (struct read_op){READ_BITS, to, from, SLOT_ZERO, shift, (int64_t)mask});
}

static struct op_label label_here(struct walker *walker) {
    struct op_label label = ops_label(walker->list);
    ops_place_label(walker->list, label);
    return label;
}

static void jump_if_zero(struct walker *walker, uint8_t slot, struct op_label label) {
    ops_branch(walker->list, READ_JUMP_EQUAL, slot, SLOT_ZERO, label);
}

static void give_up_if_zero(struct walker *walker, uint8_t slot) {
    jump_if_zero(walker, slot, walker->request->incomplete);
}

// The top of a loop. What the program holds may be garbage, so each loop must have one.
static struct op_label begin_loop(struct walker *walker) {
    struct op_label top = label_here(walker);
    ops_branch(walker->list, READ_JUMP_SPENT, SLOT_ZERO, SLOT_ZERO, walker->request->incomplete);
    return top;
}

// Visits the entry that the slots `key` and `value` point at, and ends the walk if it is the last.
static void visit(struct walker *walker) {
    const struct container *container = walker->container;
    struct walk_entry entry = {walker->index, walker->key, walker->value, walker->next_slot};
    if (container->key_indirect || container->value_indirect) {
        entry.key = entry.first_free++;
        entry.value = entry.first_free++;
        ops_move(walker->list, entry.key, walker->key, 0);
        ops_move(walker->list, entry.value, walker->value, 0);
        if (container->key_indirect)
            load(walker, entry.key, entry.key, 0);
        if (container->value_indirect)
            load(walker, entry.value, entry.value, 0);
        give_up_if_zero(walker, entry.key);
    }
    walker->request->visit(walker->request->context, &entry);
    advance(walker, walker->index, 1);
    if (container->count != NO_OFFSET)
        ops_branch(walker->list, READ_JUMP_EQUAL, walker->index, walker->count, walker->done);
}

static void visit_node(struct walker *walker, uint8_t node) {
    ops_move(walker->list, walker->key, node, (int64_t)walker->container->key_offset);
    if (walker->container->value)
        ops_move(walker->list, walker->value, node, (int64_t)walker->container->value_offset);
    visit(walker);
}

// ---- Nodes ----

static uint8_t end_node(struct walker *walker, uint64_t offset) {
    if (offset == NO_OFFSET)
        return SLOT_ZERO;
    ops_move(walker->list, walker->next_slot, walker->request->address, (int64_t)offset);
    return new_slot(walker);
}

static void walk_linked(struct walker *walker) {
    const struct container *list = walker->container;
    uint8_t node = member(walker, list->first), end = end_node(walker, list->linked.end);
    struct op_label top = begin_loop(walker);
    ops_branch(walker->list, READ_JUMP_EQUAL, node, end,
               list->count == NO_OFFSET ? walker->done : walker->request->incomplete);
    if (end != SLOT_ZERO)
        give_up_if_zero(walker, node);
    visit_node(walker, node);
    load(walker, node, node, list->linked.next);
    ops_jump(walker->list, top);
}

// The next node is the leftmost of the right subtree, or else the nearest ancestor on the right.
static void walk_tree(struct walker *walker) {
    const struct container *map = walker->container;
    struct op_list *list = walker->list;
    uint8_t node = member(walker, map->first), end = end_node(walker, map->tree.end);
    uint8_t other = new_slot(walker);
    struct op_label climb = ops_label(list), top = label_here(walker);
    give_up_if_zero(walker, node);
    visit_node(walker, node);
    load(walker, other, node, map->tree.right);
    jump_if_zero(walker, other, climb);

    struct op_label descend = begin_loop(walker);
    ops_move(list, node, other, 0);
    load(walker, other, node, map->tree.left);
    jump_if_zero(walker, other, top);
    ops_jump(list, descend);

    ops_place_label(list, climb);
    begin_loop(walker);
    ops_move(list, other, node, 0);
    load(walker, node, node, map->tree.parent);
    ops_branch(list, READ_JUMP_EQUAL, node, end, walker->request->incomplete);
    load(walker, walker->temporary, node, map->tree.left);
    ops_branch(list, READ_JUMP_EQUAL, walker->temporary, other, top);
    ops_jump(list, climb);
}

static void walk_btree(struct walker *walker) {
    const struct container *map = walker->container;
    struct op_list *list = walker->list;
    uint8_t node = member(walker, map->first), height = member(walker, map->btree.height);
    uint8_t at = constant(walker, 0), temporary = walker->temporary;
    struct op_label climb = ops_label(list), found = ops_label(list);

    struct op_label descend = begin_loop(walker);
    jump_if_zero(walker, height, climb);
    ops_sum(list, node, node, at, WORD);
    load(walker, node, node, map->btree.edges);
    ops_move(list, at, SLOT_ZERO, 0);
    advance(walker, height, -1);
    give_up_if_zero(walker, node);
    ops_jump(list, descend);

    ops_place_label(list, climb);
    ops_load(list, temporary, node, (int64_t)map->btree.length, sizeof(uint16_t));
    ops_branch(list, READ_JUMP_BELOW, at, temporary, found);
    begin_loop(walker);
    ops_load(list, at, node, (int64_t)map->btree.parent_index, sizeof(uint16_t));
    load(walker, node, node, map->btree.parent);
    advance(walker, height, 1);
    give_up_if_zero(walker, node);
    ops_jump(list, climb);

    ops_place_label(list, found);
    ops_add(list, (struct read_op){READ_ADD, walker->key, node, at, map->key_stride,
                                   (int64_t)map->key_offset});
    ops_add(list, (struct read_op){READ_ADD, walker->value, node, at, map->value_stride,
                                   (int64_t)map->value_offset});
    visit(walker);
    advance(walker, at, 1);
    ops_jump(list, descend);
}

// ---- Queues ----

static void walk_gnu_deque(struct walker *walker) {
    const struct container *deque = walker->container;
    struct op_list *list = walker->list;
    uint8_t block = member(walker, deque->gnu_deque.block), key = walker->key;
    uint8_t block_end = member(walker, deque->gnu_deque.block_end);
    uint8_t end = member(walker, deque->gnu_deque.end), block_size = new_slot(walker);
    load(walker, key, walker->request->address, deque->first);
    load(walker, block_size, block, 0);
    ops_subtract(list, block_size, block_end, block_size);

    struct op_label top = begin_loop(walker);
    give_up_if_zero(walker, key);
    ops_branch(list, READ_JUMP_EQUAL, key, end, walker->done);
    visit(walker);
    advance(walker, key, (int64_t)deque->key_stride);
    ops_branch(list, READ_JUMP_BELOW, key, block_end, top);
    advance(walker, block, WORD);
    load(walker, key, block, 0);
    ops_sum(list, block_end, key, block_size, 1);
    ops_jump(list, top);
}

static void walk_libcxx_deque(struct walker *walker) {
    const struct container *deque = walker->container;
    struct op_list *list = walker->list;
    uint64_t fitting = LIBCXX_BLOCK_BYTES / deque->key_stride;
    uint8_t block = member(walker, deque->first), at = member(walker, deque->start);
    uint8_t block_length =
        constant(walker, fitting > LIBCXX_LEAST_BLOCK_LENGTH ? fitting : LIBCXX_LEAST_BLOCK_LENGTH);
    struct op_label within = ops_label(list), top = begin_loop(walker);
    ops_branch(list, READ_JUMP_BELOW, at, block_length, within);
    ops_subtract(list, at, at, block_length);
    advance(walker, block, WORD);
    ops_jump(list, top);

    ops_place_label(list, within);
    load(walker, walker->key, block, 0);
    give_up_if_zero(walker, walker->key);
    ops_sum(list, walker->key, walker->key, at, deque->key_stride);
    visit(walker);
    advance(walker, at, 1);
    ops_jump(list, top);
}

static void walk_ring(struct walker *walker) {
    const struct container *deque = walker->container;
    struct op_list *list = walker->list;
    uint8_t storage = member(walker, deque->first), at = member(walker, deque->ring.head);
    uint8_t capacity = member(walker, deque->ring.capacity);
    if (deque->key_stride)
        ops_branch(list, READ_JUMP_BELOW, capacity, walker->count, walker->request->incomplete);
    struct op_label top = begin_loop(walker);
    ops_sum(list, walker->key, storage, at, deque->key_stride);
    visit(walker);
    advance(walker, at, 1);
    ops_branch(list, READ_JUMP_BELOW, at, capacity, top);
    ops_move(list, at, SLOT_ZERO, 0);
    ops_jump(list, top);
}

// ---- Hash tables ----

// Visits the full ones of the eight slots whose control bytes lie at `group`. `key` and `value`
// point into the first slot. The strides are slots too.
static void visit_group(struct walker *walker, uint8_t group, uint8_t key_stride,
                        uint8_t value_stride) {
    struct op_list *list = walker->list;
    uint8_t control = new_slot(walker), temporary = walker->temporary;
    bool buckets = walker->container->kind == CONTAINER_GO_BUCKETS;
    struct op_label next = ops_label(list), test = ops_label(list);
    load(walker, control, group, 0);
    if (!buckets) {
        ops_move(list, temporary, SLOT_ZERO, -1);
        ops_subtract(list, control, temporary, control);
        bits(walker, control, control, 0, EMPTY_BITS);
    }
    // A byte of `control` is now 0 if its slot is empty, and the loop ends when all are.
    uint8_t least = buckets ? constant(walker, GO_FIRST_FULL_TOPHASH) : SLOT_ZERO;
    ops_jump(list, test);
    struct op_label top = label_here(walker);
    bits(walker, temporary, control, 0, UINT8_MAX);
    ops_branch(list, buckets ? READ_JUMP_BELOW : READ_JUMP_EQUAL, temporary, least, next);
    begin_loop(walker);
    visit(walker);
    ops_place_label(list, next);
    ops_sum(list, walker->key, walker->key, key_stride, 1);
    if (walker->container->value || walker->request->group_layout)
        ops_sum(list, walker->value, walker->value, value_stride, 1);
    bits(walker, control, control, 8, UINT64_MAX);
    ops_place_label(list, test);
    ops_branch(list, READ_JUMP_UNEQUAL, control, SLOT_ZERO, top);
}

// The entries lie before the control bytes, in the opposite order.
static void walk_hashbrown(struct walker *walker) {
    const struct container *map = walker->container;
    struct op_list *list = walker->list;
    uint8_t group = member(walker, map->first), last = member(walker, map->bucket_mask);
    uint8_t entry = new_slot(walker), stride = constant(walker, -map->key_stride);
    give_up_if_zero(walker, group);
    ops_sum(list, last, last, group, 1);
    ops_sum(list, entry, group, stride, 1);

    struct op_label top = begin_loop(walker);
    ops_branch(list, READ_JUMP_BELOW, last, group, walker->request->incomplete);
    ops_move(list, walker->key, entry, (int64_t)map->key_offset);
    ops_move(list, walker->value, entry, (int64_t)map->value_offset);
    visit_group(walker, group, stride, stride);
    advance(walker, group, WORD);
    ops_sum(list, entry, entry, stride, WORD);
    ops_jump(list, top);
}

static uint8_t go_group_layout(struct walker *walker) {
    const struct container *map = walker->container;
    if (walker->request->group_layout)
        return walker->request->group_layout;
    uint8_t first = constant(walker, map->group_size);
    constant(walker, map->key_stride);
    constant(walker, map->value_offset);
    constant(walker, map->value_stride);
    return first;
}

static void visit_go_group(struct walker *walker, uint8_t group, uint8_t layout) {
    ops_move(walker->list, walker->key, group, GO_GROUP_SLOTS);
    ops_sum(walker->list, walker->value, group, layout + GROUP_VALUE_OFFSET, 1);
    visit_group(walker, group, layout + GROUP_KEY_STRIDE, layout + GROUP_VALUE_STRIDE);
}

// While a map grows, each entry is either in the new buckets or still in the old. Each bucket ends
// with a pointer to its overflow.
static void walk_go_buckets(struct walker *walker) {
    struct op_list *list = walker->list;
    uint8_t map = walker->request->address, temporary = walker->temporary;
    uint8_t layout = go_group_layout(walker), size = layout + GROUP_SIZE;
    uint8_t next = member(walker, GO_MAP_STORAGE), left = constant(walker, 1);
    uint8_t bucket = new_slot(walker);
    ops_load(list, temporary, map, GO_MAP_LOG_BUCKETS, 1);
    ops_add(list, (struct read_op){READ_SHIFT_LEFT, left, left, temporary, 0, 0});
    // The old buckets are counted in the high half of `left`, which is 0 once they are reached.
    ops_load(list, bucket, map, GO_MAP_FLAGS, 1);
    bits(walker, bucket, bucket, GO_SAME_SIZE_GROWTH_BIT, 1);
    ops_add(list, (struct read_op){READ_SHIFT_LEFT, temporary, left, bucket, 0, 0});
    bits(walker, temporary, temporary, 1, UINT32_MAX);
    ops_move(list, bucket, SLOT_ZERO, 32);
    ops_add(list, (struct read_op){READ_SHIFT_LEFT, temporary, temporary, bucket, 0, 0});
    ops_sum(list, left, left, temporary, 1);

    struct op_label array = label_here(walker);
    give_up_if_zero(walker, next);
    struct op_label chain = label_here(walker);
    ops_move(list, bucket, next, 0);
    struct op_label overflow = begin_loop(walker);
    visit_go_group(walker, bucket, layout);
    ops_sum(list, bucket, bucket, size, 1);
    load(walker, bucket, bucket, -WORD);
    ops_branch(list, READ_JUMP_UNEQUAL, bucket, SLOT_ZERO, overflow);
    ops_sum(list, next, next, size, 1);
    advance(walker, left, -1);
    bits(walker, temporary, left, 0, UINT32_MAX);
    ops_branch(list, READ_JUMP_UNEQUAL, temporary, SLOT_ZERO, chain);
    bits(walker, left, left, 32, UINT32_MAX);
    give_up_if_zero(walker, left);
    load(walker, next, map, GO_MAP_OLD_BUCKETS);
    ops_jump(list, array);
}

// A small map is one group. A larger one has a directory of tables, in which a table may stand
// several times in a row; it knows its first place.
static void walk_go_swiss(struct walker *walker) {
    struct op_list *list = walker->list;
    uint8_t map = walker->request->address, temporary = walker->temporary;
    uint8_t layout = go_group_layout(walker), group = member(walker, GO_MAP_STORAGE);
    uint8_t left = constant(walker, 1), place = constant(walker, 0);
    struct op_label groups = ops_label(list), incomplete = walker->request->incomplete;
    load(walker, temporary, map, GO_MAP_DIRECTORY_LENGTH);
    jump_if_zero(walker, temporary, groups);

    struct op_label tables = begin_loop(walker), within = ops_label(list);
    load(walker, temporary, map, GO_MAP_DIRECTORY_LENGTH);
    ops_branch(list, READ_JUMP_BELOW, place, temporary, within);
    ops_jump(list, incomplete);
    ops_place_label(list, within);
    load(walker, group, map, GO_MAP_STORAGE);
    ops_sum(list, group, group, place, WORD);
    load(walker, group, group, 0);
    load(walker, temporary, group, GO_TABLE_INDEX);
    ops_subtract(list, temporary, temporary, place);
    advance(walker, place, 1);
    ops_branch(list, READ_JUMP_UNEQUAL, temporary, SLOT_ZERO, tables);
    load(walker, left, group, GO_TABLE_GROUP_MASK);
    advance(walker, left, 1);
    load(walker, group, group, GO_TABLE_GROUPS);

    ops_place_label(list, groups);
    begin_loop(walker);
    give_up_if_zero(walker, group);
    visit_go_group(walker, group, layout);
    ops_sum(list, group, group, layout + GROUP_SIZE, 1);
    advance(walker, left, -1);
    ops_branch(list, READ_JUMP_UNEQUAL, left, SLOT_ZERO, groups);
    ops_jump(list, tables);
}

void walk_container(const struct walk_request *request) {
    static void (*const walks[])(struct walker *) = {
        [CONTAINER_LINKED] = walk_linked,       [CONTAINER_TREE] = walk_tree,
        [CONTAINER_GNU_DEQUE] = walk_gnu_deque, [CONTAINER_LIBCXX_DEQUE] = walk_libcxx_deque,
        [CONTAINER_RING] = walk_ring,           [CONTAINER_HASHBROWN] = walk_hashbrown,
        [CONTAINER_BTREE] = walk_btree,         [CONTAINER_GO_BUCKETS] = walk_go_buckets,
        [CONTAINER_GO_SWISS] = walk_go_swiss,
    };
    struct walker walker = {request, request->container, request->list, request->first_free,
                            .done = ops_label(request->list)};
    walker.index = constant(&walker, 0);
    if (walker.container->count != NO_OFFSET) {
        walker.count = member(&walker, walker.container->count);
        jump_if_zero(&walker, walker.count, walker.done);
    }
    walker.temporary = new_slot(&walker);
    walker.key = new_slot(&walker);
    walker.value = new_slot(&walker);
    walks[walker.container->kind](&walker);
    ops_place_label(walker.list, walker.done);
}

void walk_and_send_end(const struct walk_request *request) {
    struct op_list *list = request->list;
    uint8_t count = request->first_free, none = count + 1;
    if (container_is_pointer(request->container)) {
        // A count that can't be read is 0, so the decoder must see that this one could.
        ops_branch(list, READ_JUMP_EQUAL, request->address, SLOT_ZERO, request->incomplete);
        ops_add(list,
                (struct read_op){READ_BYTES, 0, request->address, SLOT_ZERO, 1, GO_MAP_COUNT});
    }
    walk_container(request);
    ops_move(list, none, SLOT_ZERO, 0);
    ops_add(list, (struct read_op){READ_ENTRY, count, request->address, none, 0, 0});
    ops_place_label(list, request->incomplete);
}
