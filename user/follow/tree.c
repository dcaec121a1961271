#include "follow/tree.h"

#include <errno.h>

#include "base/clock.h"
#include "base/order.h"
#include "follow/adoption.h"
#include "follow/debuggers.h"
#include "follow/idle_files.h"
#include "follow/inspection.h"
#include "follow/sharing/bystanders.h"
#include "follow/waiters.h"
#include "probe/watch.h"

enum {
    // Reading a program's files is done once, so cutting its functions would not make it cheaper.
    MOST_CHARGED_FOR_PLANNING = 50 * MILLISECOND,
};

// Ends the gap of a process whose threads were let go before its probes were right.
static void close_gap(struct tree *tree, struct traced *process) {
    if (process->unheld_since && process_is_active(process))
        updates_send_gap(tree->placement.updates, process->pid, process->unheld_since, GAP_CLOSED,
                         "it ran on before its probes were ready");
    process->unheld_since = 0;
}

// ---- Coming and going ----

void tree_add(struct tree *tree, struct traced *process) {
    map_put(&tree->processes, process->pid, process);
}

void tree_remove(struct tree *tree, struct traced *process) {
    map_remove(&tree->processes, process->pid);
    waiters_release(tree, process);
    if (process->unheld_since)
        updates_send_gap(tree->placement.updates, process->pid, process->unheld_since, GAP_CLOSED,
                         "it ended before its probes were ready");
    VEC_FOREACH (file, &process->files)
        file_probes_close(file, tree->placement.probes);
    if (process->watch.count)
        watch_forget_memory(tree->placement.probes, process->pid);
    process_destroy(process);
}

void tree_deinit(struct tree *tree) {
    while (tree->processes.count)
        tree_remove(tree, map_next(&tree->processes, NULL)->value);
    map_deinit(&tree->processes);
    vec_deinit(&tree->stale);
    text_map_deinit(&tree->passed_over);
    text_map_deinit(&tree->root_programs);
    sharing_deinit(&tree->placement.sharing);
    announcer_deinit(&tree->announcer);
    map_deinit(&tree->placement.inodes);
}

// ---- Work ----

void tree_mark_stale(struct tree *tree, struct traced *process) {
    if (!process->stale)
        VEC_PUSH(&tree->stale, process->pid);
    process->stale = true;
}

void tree_mark_changed(struct tree *tree) {
    bool any = false;
    MAP_FOREACH (slot, &tree->placement.functions->plans)
        any |= ((struct plan_state *)slot->value)->changed;
    if (!any)
        return;
    MAP_FOREACH (slot, &tree->processes) {
        struct traced *process = slot->value;
        VEC_FOREACH (file, &process->files)
            if (file->plan->changed && !file->retired)
                tree_mark_stale(tree, process);
    }
    MAP_FOREACH (slot, &tree->placement.functions->plans)
        ((struct plan_state *)slot->value)->changed = false;
}

static void bar(struct tree *tree, struct traced *process, struct error *error) {
    process->barred = true;
    placement_withdraw(&tree->placement, process);
    updates_tell_gap(tree->placement.updates, process->pid, clock_monotonic(), error);
}

void tree_take_plan(struct tree *tree, struct image_plan *plan) {
    struct traced *process = tree_find(tree, plan->pid);
    if (!process || process->request != plan->request)
        return;
    process->request = 0;
    if (process->waiters.count)
        budget_add_wait(tree->placement.budget, MIN(plan->duration, MOST_CHARGED_FOR_PLANNING));
    int cause = plan->error ? error_errnum(plan->error) : 0;
    if (cause == ESRCH || cause == ENOENT)
        process->barred = true; // it is ending
    else if (plan->error)
        bar(tree, process, TAKE(plan->error)); // a library that could not be read may do anything
    else
        placement_adopt(&tree->placement, process, plan);
    updates_tell_gap(tree->placement.updates, process->pid, clock_monotonic(),
                     TAKE(plan->option_error));
    // The others go first: their uretprobes are set in this process too.
    tree_mark_changed(tree);
    tree_mark_stale(tree, process);
}

static void ask_planner(struct tree *tree, struct traced *process) {
    struct plan_request request = {process->pid, process->role,
                                   .is_starting = process->is_starting};
    idle_files_list_others(tree->placement.functions, &request.in_use);
    VEC_FOREACH (file, &process->files)
        if (process->planned && !file->retired && !file->layout.loaded)
            VEC_PUSH(&request.expected, file->plan->file->object);
    process->request = planning_ask(tree->planning, &request);
}

static bool is_known(const struct tree *tree, uint64_t inode) {
    MAP_FOREACH (slot, &tree->placement.functions->files)
        if (is_same_inode(((const struct file_state *)slot->value)->inode, inode))
            return true;
    return false;
}

// Whether others that were found together with this process have yet to be planned. The budget can
// judge what their probes cost only once it knows them all.
static bool has_unplanned_fellows(const struct tree *tree, const struct traced *process) {
    MAP_FOREACH (slot, &tree->processes) {
        const struct traced *other = slot->value;
        if (process->awaited && other->awaited && !other->barred &&
            (!other->planned || other->request))
            return true;
    }
    return false;
}

// For a new program when the budget is far overdrawn.
static void pass_over(struct tree *tree, struct traced *process) {
    AUTO_FREE char *program = procfs_link(process->pid, "exe");
    if (program && !text_map_get(&tree->passed_over, program, strlen(program))) {
        text_map_put(&tree->passed_over, program, strlen(program), tree);
        updates_send_unprobed(tree->placement.updates, program, 0);
    }
    placement_adopt(&tree->placement, process, &(struct image_plan){0});
    process->barred = true;
}

// How many processes are about to get links with the plan, counting one that is being served.
static size_t count_waiting(const struct tree *tree, const struct plan_state *plan) {
    size_t count = 1;
    MAP_FOREACH (slot, &tree->processes) {
        const struct traced *process = slot->value;
        const struct file_probes *file = process->stale || process->deferred
                                             ? process_find_file(process, plan->file->inode)
                                             : NULL;
        count += file && file->plan == plan && !file_probes_are_placed(file) && !file->withheld;
    }
    return count;
}

static bool has_dropped_probes(const struct traced *process) {
    VEC_FOREACH (file, &process->files)
        if (file_probes_are_placed(file) && file->function_count != file->plan->active_count)
            return true;
    return false;
}

// The budget judges the plans that are new to the process, with all that are waiting for them.
static void admit(struct tree *tree, const struct traced *process) {
    AUTO(vec_deinit) plan_list plans = {0};
    VEC_FOREACH (file, &process->files) {
        bool joins = file->plan->holders && sharing_applies(&tree->placement.sharing, file->plan);
        if (!file->retired && !file_probes_are_placed(file) && !file->withheld &&
            file->plan->active_count && !joins) {
            file->plan->is_shared = sharing_applies(&tree->placement.sharing, file->plan);
            file->plan->waiting = count_waiting(tree, file->plan);
            VEC_PUSH(&plans, file->plan);
        }
    }
    budget_admit(tree->placement.budget, &plans, process->waiters.count || process->awaits_exec);
    // Breakpoints that it inherited and gets no link for go only with its parent's link.
    struct traced *parent = process->inherited ? tree_find(tree, process->parent) : NULL;
    if (parent && has_dropped_probes(parent))
        tree_mark_stale(tree, parent);
    tree_mark_changed(tree);
}

static void place(struct tree *tree, struct traced *process, const struct mappings *mappings) {
    struct placement *placement = &tree->placement;
    if (debuggers_give_way(tree, process))
        return;
    admit(tree, process);
    bool placed = false;
    updates_tell_gap(placement->updates, process->pid, clock_monotonic(),
                     placement_place(placement, process, mappings, &placed));
    VEC_FOREACH (waiter, &process->waiters) {
        enum control_kind kind = waiter->hold->event.kind;
        bool is_new_code = kind == CONTROL_EXEC || kind == CONTROL_CODE_MAPPED;
        waiter->matters |= placed && (is_new_code || kind == CONTROL_FORK);
        if (is_new_code && process_has_links(process))
            process->barrier = MAX(process->barrier, placement->unsafe_ticket);
    }
    close_gap(tree, process);
}

// False if the process must wait for the planner, for itself or for others.
static bool update(struct tree *tree, struct traced *process) {
    struct placement *placement = &tree->placement;
    if (tree->no_calls) {
        process->planned = true;
        process->wanted = false;
        return true;
    }
    struct error *error = placement_watch_files(placement, process);
    AUTO(mappings_deinit) struct mappings mappings = {0};
    if (!error && !process->awaits_exec)
        error = mappings_init(process->pid, &mappings);
    error = error_unless(error_unless(error, ESRCH), ENOENT);
    if (error && !process->barred)
        bar(tree, process, TAKE(error));
    error_destroy(error);
    if (process->awaits_exec && !process->barred)
        place(tree, process, NULL);
    if (!mappings.list.count)
        return true;

    if (process->planned)
        inspect_process(placement, process, &mappings);
    if (process->request)
        return false;
    if (process->barred)
        return true;
    if (process->is_starting && placement->only_default && !process->is_root &&
        budget_is_closed(placement->budget) && !is_known(tree, mappings.list.items[0].inode)) {
        pass_over(tree, process);
    } else if (!process->planned || process_has_new_code(process, &mappings)) {
        ask_planner(tree, process);
        return false;
    } else if (!process->waiters.count && has_unplanned_fellows(tree, process)) {
        process->deferred = true;
        return false;
    } else {
        place(tree, process, &mappings);
    }
    return true;
}

// Returns whether there were any that can go on.
static bool resume_deferred(struct tree *tree) {
    MAP_FOREACH (slot, &tree->processes) {
        struct traced *process = slot->value;
        if (!process->deferred)
            continue;
        if (!tree->stale.count && has_unplanned_fellows(tree, process))
            break;
        process->deferred = false;
        tree_mark_stale(tree, process);
    }
    return tree->stale.count;
}

bool tree_work(struct tree *tree) {
    if (tree->stale_done == tree->stale.count) {
        tree->stale_done = tree->stale.count = 0;
        return resume_deferred(tree);
    }
    struct traced *process = tree_find(tree, tree->stale.items[tree->stale_done++]);
    if (!process || !process->stale)
        return true;
    process->stale = false;
    if (tree->paused || update(tree, process)) {
        process->awaited = false;
        placement_set_flags(&tree->placement, process);
        waiters_release_if_ready(tree, process);
    }
    return true;
}

static void resume_sharing(struct tree *tree) {
    MAP_FOREACH (slot, &tree->processes)
        if (((const struct traced *)slot->value)->shuns_shared_links)
            return;
    if (bystanders_have_left(&tree->placement.sharing))
        sharing_resume(&tree->placement.sharing);
}

void tree_tidy(struct tree *tree) {
    adopt_cgroup_changes(tree);
    debuggers_check_gone(tree);
    if (tree->placement.sharing.suspended)
        resume_sharing(tree);
    MAP_FOREACH (slot, &tree->processes) {
        struct traced *process = slot->value;
        process_forget_retired(process, tree->placement.probes);
        if (process->planned && !process->stale && !process->request)
            placement_set_flags(&tree->placement, process);
    }
    idle_files_announce(tree->placement.functions, tree->placement.updates);
    links_are_closed(tree->placement.probes, 0);
}
