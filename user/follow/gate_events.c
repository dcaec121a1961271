#include "follow/gate_events.h"

#include "follow/adoption.h"
#include "follow/debuggers.h"
#include "follow/memory.h"
#include "follow/sharing/bystanders.h"
#include "follow/waiters.h"
#include "probe/watch.h"

static void pass(struct tree *tree, struct hold *hold) {
    gates_release(tree->placement.gates, hold, false);
}

static void tell_missed(struct tree *tree, const struct control_event *event) {
    struct updates *updates = tree->placement.updates;
    const char *why = event->kind == CONTROL_FORK   ? "it could not be held after its fork"
                      : event->kind == CONTROL_EXEC ? "it could not be held after its exec"
                      : event->kind == CONTROL_CODE_MAPPED
                          ? "it could not be held while it loaded a library"
                          : "it could not be held while it mapped a probed file as data";
    bool is_stranger = event->flags & CONTROL_BYSTANDER && !tree_find(tree, (pid_t)event->pid);
    if (!is_stranger)
        updates_send_gap(updates, (pid_t)event->pid, event->time, GAP_CLOSED, why);
    if (is_stranger || event->kind == CONTROL_DATA_MAPPED)
        updates_tell_problem(updates, error_create("process %u may have read breakpoints in place "
                                                   "of a file's own bytes: %s",
                                                   event->pid, why));
}

static void take_fork(struct tree *tree, struct hold *hold) {
    const struct control_event *event = &hold->event;
    pid_t pid = (pid_t)event->pid;
    struct traced *parent = tree_find(tree, (pid_t)event->value);
    if (!tree->follows_children) {
        if (parent && !(event->flags & CONTROL_SHARES_MEMORY))
            placement_strip(&tree->placement, parent, pid);
        pass(tree, hold);
        return;
    }
    // It was found in /proc already, or has the id of one whose exit was lost.
    if (tree_find(tree, pid))
        tree_remove(tree, tree_find(tree, pid));
    announce_fork(&tree->announcer, event);
    struct traced *child =
        parent ? process_fork(parent, pid) : process_create(pid, ROLE_DESCENDANT);
    child->shares_memory = event->flags & CONTROL_SHARES_MEMORY;
    child->has_debugger = event->flags & CONTROL_HAS_DEBUGGER;
    child->flags = event->gate ? child->flags | PROCESS_PROBED : child->flags & ~PROCESS_PROBED;
    tree_add(tree, child);
    bool is_active = process_is_active(child);
    if (event->gate || is_active || !parent || parent->request)
        waiters_add(tree, child, hold, is_active && !child->has_debugger);
    else
        pass(tree, hold);
}

static void take_exec(struct tree *tree, struct traced *process, struct hold *hold) {
    const struct control_event *event = &hold->event;
    announce_exec(&tree->announcer, hold);
    bool was_linked_ahead = process->awaits_exec;
    process_exec(process);
    if (tree->scope->kind == SCOPE_EXE)
        process->role =
            scope_is_run_by(tree->scope, process->pid) ? ROLE_ATTACHED : ROLE_DESCENDANT;
    // After an exec by another thread than the leader, the links see nothing.
    if (event->value || event->flags & CONTROL_IDLE)
        VEC_FOREACH (file, &process->files)
            file_probes_close(file, tree->placement.probes);
    process->flags &= ~PROCESS_IDLE;
    if (!(event->flags & CONTROL_IDLE)) {
        process->has_debugger = event->flags & CONTROL_HAS_DEBUGGER;
        // If it runs on, it may unload, replace or end the code that needs probes.
        waiters_add(tree, process, hold,
                    !was_linked_ahead && !process->has_debugger && !tree->no_calls);
        return;
    }
    // Flags that were set for its last program may have come too late.
    if (process->flags & PROCESS_PROBED)
        watch_set_flags(tree->placement.probes, process->pid, 0);
    process->flags = 0;
    process->stale = process->awaited = false;
    pass(tree, hold);
}

static void take_exit(struct tree *tree, struct traced *process, struct hold *hold) {
    const struct control_event *event = &hold->event;
    if (event->cpu_time > process->cpu_time)
        tree->exited_cpu_time += event->cpu_time - process->cpu_time;
    tree_remove(tree, process);
    announce_exit(&tree->announcer, event);
    pass(tree, hold);
}

// Probes that are perf events belong to the main thread, and end with it.
static void take_leader_exit(struct tree *tree, struct traced *process, struct hold *hold) {
    if (!probes_features(tree->placement.probes)->multi_links && process_has_links(process)) {
        process->barred = true;
        placement_withdraw(&tree->placement, process);
        updates_tell_gap(tree->placement.updates, process->pid, hold->event.time,
                         error_create("the main thread of process %d has exited, and on this "
                                      "kernel its probes end with it",
                                      process->pid));
    }
    pass(tree, hold);
}

static bool has_breakpoints_in(const struct traced *process, uint64_t inode) {
    VEC_FOREACH (file, &process->files)
        if (is_same_inode(file->plan->file->inode, inode) &&
            (file_probes_are_placed(file) || file->retired))
            return true;
    return false;
}

static void take_data_mapping(struct tree *tree, struct traced *process, struct hold *hold) {
    if (has_breakpoints_in(process, hold->event.inode))
        waiters_add(tree, process, hold, true);
    else if (process_find_file(process, hold->event.inode))
        waiters_add(tree, process, hold, false);
    else
        pass(tree, hold);
}

// This thread spins, and not for long, so it does not wait its turn.
static void take_move(struct tree *tree, struct traced *process, struct hold *hold) {
    const struct user_range *range = &hold->event.range;
    AUTO(mappings_deinit) struct mappings mappings;
    // The gate after the move tries again, and tells of any failure.
    error_destroy(mappings_init(process->pid, &mappings)
                      ?: memory_clean_copies(process, &mappings,
                                             (struct address_range){range->start, range->end}));
    pass(tree, hold);
}

// A process that has the file as code looks after its other mappings of it by itself.
static bool take_bystander(struct tree *tree, struct hold *hold) {
    const struct control_event *event = &hold->event;
    const struct traced *process = tree_find(tree, (pid_t)event->pid);
    if (!(event->flags & CONTROL_BYSTANDER) ||
        (process && process_find_file(process, tree->scope->file.st_ino)))
        return false;
    if (!process || !(event->flags & CONTROL_BY_LOADER))
        updates_tell_problem(tree->placement.updates,
                             bystanders_clean(&tree->placement.sharing, event, process));
    if (!process)
        gates_release(tree->placement.gates, hold, tree->placement.sharing.links.count);
    return !process;
}

void gate_event_apply(struct tree *tree, struct lease_breaker *leases, struct hold *hold) {
    const struct control_event *event = &hold->event;
    if (hold->missed) {
        tell_missed(tree, event);
        pass(tree, hold);
        return;
    }
    if (take_bystander(tree, hold))
        return;
    if (event->flags & CONTROL_JOINS && !tree_find(tree, (pid_t)event->pid))
        adopt_newcomer(tree, (pid_t)event->pid);
    budget_add_gate(tree->placement.budget, event->gate);
    if (event->kind == CONTROL_FORK) {
        take_fork(tree, hold);
        return;
    }
    struct traced *process =
        tree_find(tree, (pid_t)(event->kind == CONTROL_DEBUGGED ? event->value : event->pid));
    if (!process) {
        pass(tree, hold);
        return;
    }
    switch (event->kind) {
    case CONTROL_EXEC:
        take_exec(tree, process, hold);
        break;
    case CONTROL_PROCESS_EXIT:
        take_exit(tree, process, hold);
        break;
    case CONTROL_LEADER_EXIT:
        take_leader_exit(tree, process, hold);
        break;
    case CONTROL_CODE_MAPPED:
        waiters_add(tree, process, hold,
                    !process->has_debugger && !process_find_file(process, event->inode));
        break;
    case CONTROL_DATA_MAPPED:
        take_data_mapping(tree, process, hold);
        break;
    case CONTROL_MOVING:
        take_move(tree, process, hold);
        break;
    case CONTROL_DEBUGGED:
        process->has_debugger = true;
        debuggers_give_way(tree, process);
        waiters_add(tree, process, hold, false);
        break;
    case CONTROL_DEEP:
        process->deep = true;
        waiters_add(tree, process, hold, false);
        break;
    case CONTROL_REMAPPED:
    case CONTROL_DISCARDED:
    case CONTROL_MADE_EXECUTABLE:
        waiters_add(tree, process, hold, false);
        break;
    case CONTROL_OLD_LEASE:
        lease_found(leases, event->time);
        pass(tree, hold);
        break;
    default:
        pass(tree, hold);
        break;
    }
}
