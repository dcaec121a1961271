#include "follow/adoption.h"

#include "base/text.h"
#include "probe/watch.h"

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

// A descendant that runs the root's program is a worker of it, and gets the same choice.
static enum process_role role_of(pid_t root, pid_t pid) {
    AUTO_FREE char *own = procfs_link(procfs_live_thread(pid), "exe");
    AUTO_FREE char *roots = procfs_link(procfs_live_thread(root), "exe");
    return pid == root || (own && roots && text_equal(own, roots)) ? ROLE_ATTACHED
                                                                   : ROLE_DESCENDANT;
}

static void adopt_one(struct tree *tree, pid_t root, pid_t pid) {
    struct probes *probes = tree->placement.probes;
    uint32_t flags = PROCESS_PROBED | (pid == root ? PROCESS_ROOT : 0);
    updates_tell_problem(tree->placement.updates, watch_follow(probes, pid, flags));
    // Asked only now: from here on, the kernel tells of its exit.
    struct process_status status;
    if (!procfs_status(procfs_live_thread(pid), &status) || strchr("ZX", status.state)) {
        watch_unfollow(probes, pid);
        announce_vanished(&tree->announcer, pid);
        return;
    }
    announce_attach(&tree->announcer, pid, &status);
    struct traced *process = process_create(pid, role_of(root, pid));
    process->is_root = pid == root;
    process->flags = flags;
    process->has_debugger = has_debugger(pid);
    process->cpu_time = procfs_cpu_time(pid);
    process->awaited = true;
    tree_add(tree, process);
    tree_mark_stale(tree, process);
}

void adopt_processes(struct tree *tree, pid_t root, pid_list *pids) {
    // One that is not yet followed can fork meanwhile, so look until there is nothing new. One that
    // the kernel follows already is about to be told of by its fork.
    for (size_t done = 0; done < pids->count;) {
        for (; done < pids->count; done++)
            if (!tree_find(tree, pids->items[done]) &&
                (tree->lost_events || !watch_follows(tree->placement.probes, pids->items[done])))
                adopt_one(tree, root, pids->items[done]);
        if (tree->follows_children)
            procfs_add_descendants(pids);
    }
}
