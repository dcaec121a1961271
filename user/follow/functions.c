#include "follow/functions.h"

#include "base/json.h"

void function_table_deinit(struct function_table *table) {
    VEC_FOREACH (state, &table->states)
        buf_deinit(&state->name_keys);
    vec_deinit(&table->states);
    text_map_deinit(&table->names);
}

struct function_state *function_table_add(struct function_table *table,
                                          const struct function_plan *plan) {
    while (table->states.count <= plan->id)
        VEC_PUSH(&table->states, (struct function_state){0});
    struct function_state *state = function_state(table, plan);
    state->plan = plan;
    return state;
}

// The number of an earlier plan for the very same code, made for another main program; else the
// next free one for the name.
static uintptr_t alternative_of(struct function_table *table, const struct function_plan *plan) {
    size_t length = strlen(plan->name);
    AUTO(buf_deinit) struct buf key = {0};
    buf_add(&key, plan->name, length + 1);
    buf_add(&key, &plan->function, sizeof plan->function);
    uintptr_t number = (uintptr_t)text_map_get(&table->names, key.data, key.length);
    if (!number) {
        number = (uintptr_t)text_map_get(&table->names, plan->name, length) + 1;
        text_map_put(&table->names, plan->name, length, (void *)number);
        text_map_put(&table->names, key.data, key.length, (void *)number);
    }
    return number - 1;
}

void function_table_name(struct function_table *table, struct function_state *state) {
    buf_add_text(&state->name_keys, ",\"fn\":");
    json_add_string(&state->name_keys, state->plan->name);
    state->name_length = state->name_keys.length;
    uintptr_t alternative = alternative_of(table, state->plan);
    if (alternative)
        json_put_u64(&state->name_keys, "alt", alternative);
}
