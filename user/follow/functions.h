// What the follower knows of each file, plan and function, whichever processes have them.
#pragma once

#include "base/map.h"
#include "probe/link.h"
#include "target/breakpoints.h"

// Where a function could take a uretprobe: what sees its exits.
enum exit_mode {
    EXITS_BY_URETPROBE,
    EXITS_BY_BOTH, // on the way from one to the other
    EXITS_BY_PROBES,
};

struct function_state {
    const struct function_plan *plan; // NULL in an entry that is not used
    // The hits of its entry and of its uretprobe, so far.
    uint64_t calls, uretprobe_hits;
    // These fade: see FADE_NS.
    double recent_calls, recent_cost;
    enum exit_mode exits;
    bool long_lived; // it stays with EXITS_BY_PROBES
    bool dropped;    // because of its cost
    bool refused;    // the kernel will not probe it
};

struct file_state {
    struct object *object;
    uint64_t inode;
    bool is_runtime;
    // The kernel sets a uretprobe for every process's link at a hit in any of them. So those of one
    // process are subject to the hazards of all that have had probes in the file.
    unsigned hazards;
    size_t users;          // processes that have it, or still have links in it
    uint64_t unused_since; // when UPDATE_UNUSED named it, if no process has had it since; or 0
    bool is_idle;          // see follow/idle_files.h
};

struct plan_state {
    const struct file_plan *plan;
    struct file_state *file;
    site_vec sites;    // all that may ever be placed, by offset
    uint64_t *offsets; // these two are theirs, in the same order
    uint32_t *ids;
    struct breakpoints *breakpoints;
    size_t active_count; // of its functions
    size_t holders;      // processes that have links with it now
    size_t waiting;      // and those that are about to
    bool is_shared;      // they all have the same links
    uint64_t last_held;
    double site_time;      // the CPU time that placing one site took lately, in nanoseconds
    double recent_placing; // what giving it to processes has cost; it fades
    bool changed;          // its holders' links are out of date
    // They have probes of dropped functions that have never been called, and may keep them until
    // one is. Removing them takes longer the more processes have the file.
    bool has_spare_probes;
};

// All zeros is an empty one.
struct function_table {
    VEC(struct function_state) states; // by the plan's id
    struct map plans, files;           // by the address of the `file_plan` and of the `object`
    struct map refused_sites;          // hooks and marks, by id
    _Atomic size_t active_count;
    VEC(struct file_state *) files_in_use; // those that are not idle
    _Atomic uint64_t unused_confirmed; // the time of the last UPDATE_UNUSED that was carried out
};

void function_table_deinit(struct function_table *table);
// `*is_new` tells whether this is the first time.
struct plan_state *function_table_add(struct function_table *table, const struct file_plan *plan,
                                      bool *is_new);

// For a function of a plan that was added. The pointer is valid until another is.
static inline struct function_state *function_state(const struct function_table *table,
                                                    const struct function_plan *plan) {
    return &table->states.items[plan->id];
}

static inline bool function_is_active(const struct function_state *state) {
    return state->plan && !state->dropped && !state->refused;
}

// Whether it has a function or a mark to probe.
static inline bool plan_is_active(const struct plan_state *plan) {
    return plan->active_count || plan->plan->marks.count;
}

// Call it after changing the states of the plan's functions.
void function_table_recount(struct function_table *table, struct plan_state *plan);

// Appends every site of the function, whichever are in use.
void function_add_sites(const struct function_plan *function, site_vec *sites);
// Whether a call can leave by a jump, after which only a uretprobe sees its end.
bool function_can_jump_away(const struct function_plan *function);
