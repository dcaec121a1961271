#include "values/routines.h"

#include <stdatomic.h>

struct routine *routine_create(struct arena *arena) {
    static const struct read_op only_return = {.code = READ_RETURN};
    static atomic_uint_fast64_t created;
    struct routine routine = {++created, &only_return, 1};
    return arena_copy(arena, &routine, sizeof routine);
}

void routine_define(struct routine *routine, struct arena *arena, struct op_list *list) {
    ops_return(list);
    op_list_resolve(list);
    routine->ops = ARENA_ITEMS(arena, &list->ops);
    routine->op_count = list->ops.count;
    op_list_deinit(list);
}

void ops_call(struct op_list *list, unsigned first_free, const struct routine *routine) {
    ops_add(list, (struct read_op){READ_CALL, .size = first_free - SLOT_TARGET,
                                   .immediate = (intptr_t)routine});
}

void ops_call_label(struct op_list *list, unsigned first_free, struct op_label label) {
    ops_branch(list, READ_CALL_NEAR, SLOT_ZERO, SLOT_ZERO, label);
    VEC_LAST(&list->ops).size = first_free - SLOT_TARGET;
}

void ops_return(struct op_list *list) {
    ops_add(list, (struct read_op){.code = READ_RETURN});
}

static void add_callees(const struct read_op *ops, size_t count, struct map *known,
                        routine_list *found) {
    for (size_t i = 0; i < count; i++) {
        if (ops[i].code != READ_CALL || map_get(known, routine_of(&ops[i])->id))
            continue;
        map_put(known, routine_of(&ops[i])->id, known);
        VEC_PUSH(found, routine_of(&ops[i]));
    }
}

void routines_find_new(const struct read_op *ops, size_t count, struct map *known,
                       routine_list *found) {
    size_t next = found->count;
    add_callees(ops, count, known, found);
    for (; next < found->count; next++)
        add_callees(found->items[next]->ops, found->items[next]->op_count, known, found);
}
