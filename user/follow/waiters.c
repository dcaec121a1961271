#include "follow/waiters.h"

#include "probe/watch.h"

enum {
    // A plan that has not come this long before a hold's limit is too late: the links must go.
    WITHDRAWAL_NS = 300 * MILLISECOND,
};

// Lets the kernel pass the next such event, if the process had no use for this one.
static void learn_if_idle(struct tree *tree, const struct traced *process,
                          const struct hold *hold) {
    const struct control_event *event = &hold->event;
    if (!process->planned || process->barred || process->request || tree->paused ||
        process_is_active(process) || !gates_is_holding(tree->placement.gates, hold))
        return;
    bool is_idle = !process->wanted && tree->placement.only_default;
    // A loader that is run as a program stands for whichever it has yet to load.
    if (event->kind == CONTROL_EXEC && !process->is_root &&
        (tree->no_calls || process->files.items[0].layout.loaded))
        announcer_learn_exec(&tree->announcer, event, is_idle ? PROCESS_IDLE : 0);
    else if (event->kind == CONTROL_CODE_MAPPED)
        watch_add_stamp(tree->placement.probes, event->file_stamp, 0);
}

void waiters_release(struct tree *tree, struct traced *process) {
    VEC_FOREACH (waiter, &process->waiters)
        gates_release(tree->placement.gates, waiter->hold, waiter->matters && !tree->paused);
    process->waiters.count = 0;
}

static bool is_ready(struct tree *tree, const struct traced *process) {
    return !process->stale && !process->request && !process->awaits_unsharing &&
           links_are_closed(tree->placement.probes, process->barrier);
}

void waiters_release_if_ready(struct tree *tree, struct traced *process) {
    if (!is_ready(tree, process))
        return;
    VEC_FOREACH (waiter, &process->waiters)
        learn_if_idle(tree, process, waiter->hold);
    waiters_release(tree, process);
}

void waiters_add(struct tree *tree, struct traced *process, struct hold *hold, bool matters) {
    VEC_PUSH(&process->waiters, (struct waiter){.hold = hold, .matters = matters});
    tree_mark_stale(tree, process);
}

// The threads go on into code that has not been judged, so no uretprobe may be left.
static void give_up_waiting(struct tree *tree, struct traced *process, uint64_t waited) {
    if (process->request && waited > gate_hold_limit - WITHDRAWAL_NS)
        placement_withdraw(&tree->placement, process);
    if (waited < gate_hold_limit)
        return;
    if (process->request || process->stale)
        process->unheld_since = process->unheld_since ?: process->waiters.items[0].hold->event.time;
    waiters_release(tree, process);
}

bool waiters_check(struct tree *tree, uint64_t now) {
    bool any = false;
    MAP_FOREACH (slot, &tree->processes) {
        struct traced *process = slot->value;
        if (process->awaits_unsharing)
            placement_finish_withdrawal(&tree->placement, process);
        if (process->waiters.count)
            waiters_release_if_ready(tree, process);
        if (process->waiters.count && now > process->waiters.items[0].hold->event.time)
            give_up_waiting(tree, process, now - process->waiters.items[0].hold->event.time);
        any |= process->waiters.count > 0;
    }
    return any;
}
