#include "follow/adoption.h"

#include "base/clock.h"
#include "follow/debuggers.h"
#include "probe/watch.h"

// A process whose parent is in the scope too is one of that one's descendants.
static bool is_root(const struct tree *tree, const pid_list *members,
                    const struct process_status *status) {
    return pid_list_has(members, status->process) &&
           (tree->scope->kind == SCOPE_PIDS || !pid_list_has(members, status->parent));
}

// A descendant that runs a root's program is a worker of it, and gets the same choice.
static enum process_role role_of(struct tree *tree, pid_t pid, bool is_root) {
    AUTO_FREE char *program = procfs_link(procfs_live_thread(pid), "exe");
    if (program && is_root)
        text_map_put(&tree->root_programs, program, strlen(program), tree);
    bool is_worker = program && text_map_get(&tree->root_programs, program, strlen(program));
    return is_root || is_worker || scope_is_run_by(tree->scope, pid) ? ROLE_ATTACHED
                                                                     : ROLE_DESCENDANT;
}

static void adopt_one(struct tree *tree, const pid_list *members, pid_t pid) {
    struct probes *probes = tree->placement.probes;
    updates_tell_problem(tree->placement.updates,
                         watch_follow(probes, pid, PROCESS_PROBED | PROCESS_ROOT));
    // Asked only now: from here on, the kernel tells of its exit.
    struct process_status status;
    if (!procfs_status(procfs_live_thread(pid), &status) || strchr("ZX", status.state)) {
        watch_unfollow(probes, pid);
        announce_vanished(&tree->announcer, pid);
        return;
    }
    announce_attach(&tree->announcer, pid, &status);
    bool root = is_root(tree, members, &status);
    struct traced *process = process_create(pid, role_of(tree, pid, root));
    process->is_root = root;
    process->flags = PROCESS_PROBED | PROCESS_ROOT;
    process->has_debugger = has_debugger(pid);
    process->cpu_time = procfs_cpu_time(pid);
    process->awaited = true;
    tree_add(tree, process);
    tree_mark_stale(tree, process);
}

// One that the kernel follows already is about to be told of by its fork or its exec.
static bool is_new(const struct tree *tree, pid_t pid) {
    return !tree_find(tree, pid) &&
           (tree->lost_events || !watch_follows(tree->placement.probes, pid));
}

void adopt_processes(struct tree *tree, pid_list *pids) {
    AUTO(vec_deinit) pid_list members = {0};
    // One that is not yet followed can fork meanwhile, so look until there is nothing new.
    for (size_t done = 0;;) {
        members.count = 0;
        scope_list(tree->scope, &members);
        // By now an id that the user gave may be another process's.
        VEC_FOREACH (pid, &members)
            if (!pid_list_has(pids, *pid) && !(tree->lost_events && tree->scope->pids.count))
                VEC_PUSH(pids, *pid);
        if (done && tree->follows_children && tree->scope->kind != SCOPE_CGROUP)
            procfs_add_descendants(pids);
        if (done == pids->count)
            return;
        for (; done < pids->count; done++)
            if (is_new(tree, pids->items[done]))
                adopt_one(tree, &members, pids->items[done]);
    }
}

void adopt_newcomer(struct tree *tree, pid_t pid) {
    if (tree->scope->kind == SCOPE_EXE && !scope_is_run_by(tree->scope, pid))
        watch_unfollow(tree->placement.probes, pid);
    else
        adopt_one(tree, &(pid_list){.items = &pid, .count = 1}, pid);
}

// It stays followed until its breakpoints are gone.
static void let_go(struct tree *tree, struct traced *process) {
    struct placement *placement = &tree->placement;
    if (!process->barred) {
        process->barred = true;
        placement_withdraw(placement, process);
        updates_send_gap(placement->updates, process->pid, clock_monotonic(), GAP_LASTING,
                         "it left the cgroup");
    }
    if (!links_are_closed(placement->probes, process->barrier))
        return;
    watch_unfollow(placement->probes, process->pid);
    announce_vanished(&tree->announcer, process->pid);
    tree_remove(tree, process);
}

void adopt_cgroup_changes(struct tree *tree) {
    if (tree->scope->kind != SCOPE_CGROUP)
        return;
    AUTO(vec_deinit) pid_list members = {0};
    AUTO(vec_deinit) pid_list absent = {0};
    scope_list(tree->scope, &members);
    MAP_FOREACH (slot, &tree->processes)
        if (!pid_list_has(&members, (pid_t)slot->key))
            VEC_PUSH(&absent, (pid_t)slot->key);
    // The kernel stops following one that exits before it takes it off the list.
    VEC_FOREACH (pid, &absent)
        if (watch_follows(tree->placement.probes, *pid))
            let_go(tree, tree_find(tree, *pid));
    VEC_FOREACH (pid, &members)
        if (is_new(tree, *pid))
            adopt_one(tree, &members, *pid);
}
