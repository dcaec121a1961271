#include "follow/debuggers.h"

#include "base/clock.h"
#include "base/order.h"
#include "base/text.h"

bool has_debugger(pid_t pid) {
    AUTO(vec_deinit) pid_list threads = {0};
    procfs_threads(pid, &threads);
    VEC_FOREACH (tid, &threads) {
        struct process_status ptracer;
        pid_t id = procfs_ptracer(*tid);
        if (id && procfs_status(id, &ptracer) && !text_equal(ptracer.name, GATE_THREAD_NAME))
            return true;
    }
    return false;
}

static bool is_in_way(const struct traced *debugged, const struct traced *process) {
    VEC_FOREACH (file, &process->files)
        if (!file->retired && plan_is_active(file->plan) &&
            process_find_file(debugged, file->plan->file->inode))
            return true;
    return false;
}

// The process whose debugger keeps this one from having probes, or NULL.
static const struct traced *find_debugged(const struct tree *tree, const struct traced *process) {
    if (process->has_debugger)
        return process;
    MAP_FOREACH (slot, &tree->processes) {
        const struct traced *other = slot->value;
        if (other->has_debugger && is_in_way(other, process))
            return other;
    }
    return NULL;
}

static void give_way(struct tree *tree, struct traced *process, const struct traced *debugged) {
    struct updates *updates = tree->placement.updates;
    placement_withdraw_links(&tree->placement, process);
    if (process->gave_way || !process_is_active(process))
        return;
    process->gave_way = true;
    updates_send_gap(updates, process->pid, clock_monotonic(), GAP_LASTING,
                     process == debugged
                         ? "a debugger has it, and its probes were removed until that lets go"
                         : "a debugger has a process with the same code, and its probes were "
                           "removed until that lets go");
    notice(updates->notices, tree->debugger_count++ ? NOTICE_DETAIL : NOTICE_INFO,
           "another program ptraces process %d, so its calls are not recorded until that ends\n"
           "  nor are those of processes with the same code: probes would swallow a debugger's "
           "breakpoints",
           debugged->pid);
}

bool debuggers_give_way(struct tree *tree, struct traced *process) {
    const struct traced *debugged = find_debugged(tree, process);
    if (debugged)
        give_way(tree, process, debugged);
    if (debugged != process)
        return debugged;
    MAP_FOREACH (slot, &tree->processes) {
        struct traced *other = slot->value;
        if (!other->has_debugger && is_in_way(process, other)) {
            give_way(tree, other, process);
            process->barrier = MAX(process->barrier, other->barrier);
        }
    }
    return true;
}

void debuggers_check_gone(struct tree *tree) {
    MAP_FOREACH (slot, &tree->processes) {
        struct traced *process = slot->value;
        if (process->has_debugger && !process->waiters.count && !has_debugger(process->pid)) {
            process->has_debugger = false;
            tree_mark_stale(tree, process);
        }
    }
    MAP_FOREACH (slot, &tree->processes) {
        struct traced *process = slot->value;
        if (process->gave_way && !find_debugged(tree, process)) {
            process->gave_way = false;
            tree_mark_stale(tree, process);
        }
    }
}
