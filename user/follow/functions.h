// What a recording knows of each planned function.
#pragma once

#include "base/map.h"
#include "plan/plan.h"

struct function_state {
    const struct function_plan *plan; // NULL in an entry that is not used
    struct buf name_keys;        // `,"fn":…` and any `,"alt":…`; empty before its first call
    size_t name_length;          // of the first of those
    uint64_t described_in;       // the last part that has its `fn` line
    uint64_t hits, earlier_hits; // of its entry: so far, and when overhead was last judged
    uint64_t recent_cost;        // of all its probes since then
    uint32_t cost;               // what its probes add to a call, in nanoseconds
    bool muted;
    bool refused; // the kernel will not probe it
};

// All zeros is an empty one.
struct function_table {
    VEC(struct function_state) states; // by the plan's id
    struct text_map names;             // how many called functions have each name
};

void function_table_deinit(struct function_table *table);
// The pointer is valid until another function is added.
struct function_state *function_table_add(struct function_table *table,
                                          const struct function_plan *plan);

// For a function that was added.
static inline struct function_state *function_state(const struct function_table *table,
                                                    const struct function_plan *plan) {
    return &table->states.items[plan->id];
}

// Fills in `name_keys`.
void function_table_name(struct function_table *table, struct function_state *state);
