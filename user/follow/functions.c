#include "follow/functions.h"

#include <sys/stat.h>

#include "base/order.h"
#include "base/text.h"

void function_table_deinit(struct function_table *table) {
    MAP_FOREACH (slot, &table->plans) {
        struct plan_state *plan = slot->value;
        breakpoints_destroy(plan->breakpoints);
        free(plan->offsets);
        free(plan->ids);
        vec_deinit(&plan->sites);
        free(plan);
    }
    MAP_FOREACH (slot, &table->files)
        free(slot->value);
    map_deinit(&table->plans);
    map_deinit(&table->files);
    map_deinit(&table->refused_sites);
    vec_deinit(&table->states);
    vec_deinit(&table->files_in_use);
}

static void add_list(site_vec *sites, struct site_list list) {
    for (size_t i = 0; i < list.count; i++)
        VEC_PUSH(sites, list.items[i]);
}

void function_add_sites(const struct function_plan *function, site_vec *sites) {
    VEC_PUSH(sites, function->entry);
    if (function->uretprobe)
        VEC_PUSH(sites, function->uretprobe);
    add_list(sites, function->inner);
    add_list(sites, function->exits);
}

bool function_can_jump_away(const struct function_plan *function) {
    for (size_t i = 0; i < function->exits.count; i++)
        if (function->exits.items[i]->kind != SITE_KIND_RETURN)
            return true;
    return false;
}

static struct file_state *add_file(struct function_table *table, struct object *object) {
    struct file_state *file = map_get(&table->files, (uintptr_t)object);
    if (!file) {
        struct stat status = {0};
        fstat(object_fd(object), &status);
        file = NEW(struct file_state);
        *file = (struct file_state){object, status.st_ino, .is_runtime = object_is_runtime(object),
                                    .is_idle = true};
        map_put(&table->files, (uintptr_t)object, file);
    }
    if (file->is_idle)
        VEC_PUSH(&table->files_in_use, file);
    file->is_idle = false;
    file->unused_since = 0;
    return file;
}

static void add_function(struct function_table *table, const struct function_plan *function,
                         site_vec *sites) {
    function_add_sites(function, sites);
    while (table->states.count <= function->id)
        VEC_PUSH(&table->states, (struct function_state){0});
    struct function_state *state = function_state(table, function);
    if (state->plan)
        return;
    state->plan = function;
    // It would be found to be long-lived in nearly every run: see lease.h.
    state->long_lived = text_equal(function->name, "main") && !function_can_jump_away(function);
    state->exits = state->long_lived ? EXITS_BY_PROBES : EXITS_BY_URETPROBE;
}

static int by_offset(const void *left, const void *right) {
    return COMPARE((*(const struct site *const *)left)->offset,
                   (*(const struct site *const *)right)->offset);
}

struct plan_state *function_table_add(struct function_table *table, const struct file_plan *plan,
                                      bool *is_new) {
    struct plan_state *state = map_get(&table->plans, (uintptr_t)plan);
    struct file_state *file = add_file(table, plan->object);
    *is_new = !state;
    if (state)
        return state;
    state = NEW(struct plan_state);
    state->plan = plan;
    state->file = file;
    for (size_t i = 0; i < plan->function_count; i++)
        add_function(table, plan->functions[i], &state->sites);
    add_list(&state->sites, plan->marks);
    add_list(&state->sites, plan->hooks);
    VEC_SORT(&state->sites, by_offset);
    state->offsets = mem_zeroed(state->sites.count, sizeof *state->offsets);
    state->ids = mem_zeroed(state->sites.count, sizeof *state->ids);
    for (size_t i = 0; i < state->sites.count; i++) {
        state->offsets[i] = state->sites.items[i]->offset;
        state->ids[i] = state->sites.items[i]->id;
    }
    state->breakpoints =
        breakpoints_create(object_fd(plan->object), state->offsets, state->sites.count);
    map_put(&table->plans, (uintptr_t)plan, state);
    function_table_recount(table, state);
    state->changed = false;
    return state;
}

void function_table_recount(struct function_table *table, struct plan_state *plan) {
    size_t count = 0;
    for (size_t i = 0; i < plan->plan->function_count; i++)
        count += function_is_active(function_state(table, plan->plan->functions[i]));
    table->active_count += count - plan->active_count;
    plan->changed |= count != plan->active_count;
    plan->active_count = count;
}
