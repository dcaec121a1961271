// What the record has said of each function.
#pragma once

#include "base/arena.h"
#include "base/map.h"
#include "format/event.h"
#include "plan/plan.h"

struct named_function {
    const struct function_plan *plan; // NULL in an entry that is not used
    struct function_name name;        // its `alt` is set with its first `fn` line
    uint64_t described_in;            // the last part that has its `fn` line
    uint64_t calls;
    bool muted;
};

// All zeros is an empty one.
struct function_names {
    VEC(struct named_function) functions; // by the plan's id
    struct text_map alternatives;         // how many called functions have each name
    struct arena arena;
};

void function_names_deinit(struct function_names *names);

struct named_function *function_names_add(struct function_names *names,
                                          const struct function_plan *plan);

// Adds the function if it is new. The pointer is valid until another is added.
static inline struct named_function *function_names_find(struct function_names *names,
                                                         const struct function_plan *plan) {
    if (plan->id < names->functions.count && names->functions.items[plan->id].plan)
        return &names->functions.items[plan->id];
    return function_names_add(names, plan);
}

// Sets the function's `alt`, which tells it from others of its name.
void function_names_number(struct function_names *names, struct named_function *function);

static inline bool function_names_is_muted(const struct function_names *names,
                                           const struct function_plan *plan) {
    return plan->id < names->functions.count && names->functions.items[plan->id].muted;
}
