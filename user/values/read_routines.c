#include "values/read_routines.h"

#include "base/order.h"
#include "values/go_reads.h"
#include "values/walks.h"

enum {
    // Past these, further routines send nothing, and what they stand for is shown as cut.
    MOST_OPS_FOR_A_LIST = MAX_READ_OPS / 8,
    MOST_OPS_FOR_A_FILE = MAX_READ_OPS / 2,
};

enum routine_kind {
    ROUTINE_SENDING,
    ROUTINE_WALKING,
    ROUTINE_DISPATCHING,
    ROUTINE_GO,
    ROUTINE_KINDS,
};

struct wanted_routine {
    enum routine_kind kind;
    const void *subject;
    struct routine *routine;
};

static uint64_t key_of(enum routine_kind kind, const void *subject) {
    return (uintptr_t)subject * ROUTINE_KINDS + kind;
}

static const struct routine *want(struct routine_maker *maker, enum routine_kind kind,
                                  const void *subject) {
    struct shaper *shaper = maker->shaper;
    struct routine *routine = map_get(&shaper->routines, key_of(kind, subject));
    if (routine)
        return routine;
    struct wanted_routine wanted = {kind, subject, routine_create(shaper->arena)};
    map_put(&shaper->routines, key_of(kind, subject), wanted.routine);
    VEC_PUSH(&maker->wanted, mem_copy(&wanted, sizeof wanted));
    return wanted.routine;
}

const struct routine *routine_sending(struct routine_maker *maker, const struct shape *shape) {
    return want(maker, ROUTINE_SENDING, shape);
}

const struct routine *routine_walking(struct routine_maker *maker, const struct shape *container) {
    return want(maker, ROUTINE_WALKING, container);
}

const struct routine *routine_dispatching(struct routine_maker *maker,
                                          const struct implementers *implementers) {
    return want(maker, ROUTINE_DISPATCHING, implementers);
}

const struct routine *routine_for_go_interfaces(struct routine_maker *maker) {
    return want(maker, ROUTINE_GO, NULL);
}

// ---- Containers ----

struct sender {
    struct routine_maker *maker;
    struct op_list *list;
    const struct shape *shape;
};

static void send_bytes(struct op_list *list, uint8_t address, int64_t offset, uint64_t size) {
    if (size)
        ops_add(list, (struct read_op){READ_BYTES, 0, address, SLOT_ZERO, size, offset});
}

static void send_entry(void *context, const struct walk_entry *entry) {
    const struct sender *sender = context;
    const struct container *container = sender->shape->container;
    const struct shape *key = sender->shape->target, *value = sender->shape->value;
    struct op_list *list = sender->list;
    ops_add(list, (struct read_op){READ_ENTRY, entry->index, ROUTINE_ARGUMENTS, entry->key, 0, 0});
    // Where the two lie side by side, one read does for both.
    bool paired = value && key->size && value->size && !container->key_indirect &&
                  !container->value_indirect && container->kind != CONTAINER_BTREE &&
                  (!container->value_stride || container->key_stride == container->value_stride) &&
                  container->kind != CONTAINER_GO_BUCKETS;
    int64_t distance = (int64_t)(container->value_offset - container->key_offset);
    uint64_t span = distance < 0 ? key->size - distance : distance + (value ? value->size : 0);
    paired = paired && span < key->size + value->size + sizeof(uint64_t);
    if (paired)
        send_bytes(list, entry->key, MIN(distance, 0), span);
    reads_add_shape(sender->maker, list, key, entry->key, entry->first_free, paired);
    if (value)
        reads_add_shape(sender->maker, list, value, entry->value, entry->first_free, paired);
}

static void add_walk(struct routine_maker *maker, struct op_list *list, const struct shape *shape) {
    struct sender sender = {maker, list, shape};
    struct walk_request request = {
        list,       shape->container,  ROUTINE_ARGUMENTS, ROUTINE_ARGUMENTS + 1, ops_label(list),
        send_entry, .context = &sender};
    walk_and_send_end(&request);
}

// ---- Trait objects ----

enum {
    OBJECT = ROUTINE_ARGUMENTS,
    VTABLE,
    KEY,
};

// A binary search for the key.
static void add_search(struct routine_maker *maker, struct op_list *list,
                       const struct implementer *items, size_t count, struct op_label unknown) {
    if (count > 1) {
        struct op_label lower = ops_label(list);
        ops_move(list, OPS_TEMPORARY, SLOT_ZERO, (int64_t)items[count / 2].key);
        ops_branch(list, READ_JUMP_BELOW, KEY, OPS_TEMPORARY, lower);
        add_search(maker, list, items + count / 2, count - count / 2, unknown);
        ops_place_label(list, lower);
        add_search(maker, list, items, count / 2, unknown);
        return;
    }
    ops_jump_unless(list, KEY, items->key, unknown);
    if (items->shape->follows) {
        ops_move(list, routine_argument(OBJECT + 1, 0), OBJECT, (int64_t)items->offset);
        ops_call(list, OBJECT + 1, routine_sending(maker, items->shape));
    } else {
        send_bytes(list, OBJECT, (int64_t)items->offset, items->shape->size);
    }
    ops_return(list);
}

static void add_dispatch(struct routine_maker *maker, struct op_list *list,
                         const struct implementers *implementers) {
    struct op_label unknown = ops_label(list);
    send_bytes(list, VTABLE, (int64_t)implementers->method, sizeof(uint64_t));
    // As vtable_key() does.
    ops_load(list, KEY, VTABLE, (int64_t)implementers->method, sizeof(uint64_t));
    ops_subtract(list, KEY, KEY, VTABLE);
    ops_add(list, (struct read_op){READ_BITS, VTABLE, VTABLE, SLOT_ZERO, 0, CPU_PAGE_SIZE - 1});
    ops_sum(list, KEY, VTABLE, KEY, CPU_PAGE_SIZE);
    if (implementers->count)
        add_search(maker, list, implementers->items, implementers->count, unknown);
    ops_place_label(list, unknown);
}

// ---- Defining ----

static void define(struct routine_maker *maker, const struct wanted_routine *wanted) {
    struct op_list list = {0};
    if (wanted->kind == ROUTINE_SENDING)
        reads_add_shape(maker, &list, wanted->subject, ROUTINE_ARGUMENTS, ROUTINE_ARGUMENTS + 1,
                        false);
    else if (wanted->kind == ROUTINE_WALKING)
        add_walk(maker, &list, wanted->subject);
    else if (wanted->kind == ROUTINE_DISPATCHING)
        add_dispatch(maker, &list, wanted->subject);
    else
        go_reads_add(&list, maker->go ? maker->go->offset_shift : 0);
    routine_define(wanted->routine, maker->shaper->arena, &list);
    maker->shaper->routine_ops += wanted->routine->op_count;
}

void routine_maker_finish(struct routine_maker *maker) {
    struct shaper *shaper = maker->shaper;
    size_t most = MIN(shaper->routine_ops + MOST_OPS_FOR_A_LIST, MOST_OPS_FOR_A_FILE);
    for (size_t i = 0; i < maker->wanted.count; i++) {
        AUTO_FREE struct wanted_routine *wanted = maker->wanted.items[i];
        if (shaper->routine_ops < most || wanted->kind == ROUTINE_GO)
            define(maker, wanted);
        else if (most < MOST_OPS_FOR_A_FILE)
            // A later list may need it sooner.
            map_remove(&shaper->routines, key_of(wanted->kind, wanted->subject));
    }
    vec_deinit(&maker->wanted);
}
