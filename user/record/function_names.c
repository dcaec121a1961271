#include "record/function_names.h"

#include "base/json.h"

void function_names_deinit(struct function_names *names) {
    vec_deinit(&names->functions);
    text_map_deinit(&names->alternatives);
    arena_deinit(&names->arena);
}

struct named_function *function_names_add(struct function_names *names,
                                          const struct function_plan *plan) {
    while (names->functions.count <= plan->id)
        VEC_PUSH(&names->functions, (struct named_function){0});
    AUTO(buf_deinit) struct buf json = {0};
    json_add_string(&json, plan->name);
    struct named_function *function = &names->functions.items[plan->id];
    function->plan = plan;
    function->name.text = plan->name;
    function->name.index = plan->id;
    function->name.json =
        (struct slice){arena_copy(&names->arena, json.data, json.length), json.length};
    return function;
}

// It takes the number of an earlier plan for the very same code, made for another main program;
// else the next free one for the name.
void function_names_number(struct function_names *names, struct named_function *function) {
    const struct function_plan *plan = function->plan;
    size_t length = strlen(plan->name);
    AUTO(buf_deinit) struct buf key = {0};
    buf_add(&key, plan->name, length + 1);
    const uint64_t code[] = {(uintptr_t)plan->object, plan->function->address};
    buf_add(&key, code, sizeof code);
    uintptr_t number = (uintptr_t)text_map_get(&names->alternatives, key.data, key.length);
    if (!number) {
        number = (uintptr_t)text_map_get(&names->alternatives, plan->name, length) + 1;
        text_map_put(&names->alternatives, plan->name, length, (void *)number);
        text_map_put(&names->alternatives, key.data, key.length, (void *)number);
    }
    function->name.alt = number - 1;
}
