#include "follow/placement.h"

#include <errno.h>

#include "base/clock.h"
#include "base/order.h"
#include "follow/memory.h"
#include "follow/policy.h"
#include "follow/sharing/bystanders.h"
#include "follow/unwatched.h"
#include "probe/freeze.h"
#include "probe/watch.h"

void placement_withdraw_file(struct placement *placement, struct traced *process,
                             struct file_probes *file) {
    if (!file_probes_are_placed(file))
        return;
    file_probes_close(file, placement->probes);
    unwatched_end_all(placement, process, file);
}

void placement_withdraw_links(struct placement *placement, struct traced *process) {
    VEC_FOREACH (file, &process->files) {
        placement_withdraw_file(placement, process, file);
        process->barrier = MAX(process->barrier, file->close_ticket);
    }
}

void placement_withdraw(struct placement *placement, struct traced *process) {
    placement_withdraw_links(placement, process);
    struct sharing *sharing = &placement->sharing;
    if (!sharing->is_possible || process->shuns_shared_links ||
        !scope_is_run_by(sharing->scope, process->pid))
        return;
    process->shuns_shared_links = process->awaits_unsharing = true;
    sharing_suspend(sharing, process->pid, "must run the program without probes");
}

void placement_finish_withdrawal(struct placement *placement, struct traced *process) {
    if (placement->sharing.links.count)
        return;
    process->awaits_unsharing = false;
    process->barrier = MAX(process->barrier, placement->sharing.close_ticket);
    // The shared links have seen calls begin since its own were closed.
    VEC_FOREACH (file, &process->files)
        if (!file_probes_are_placed(file) && sharing_concerns(&placement->sharing, file->plan))
            unwatched_end_all(placement, process, file);
}

// ---- What the kernel and pairing know ----

static bool may_have_breakpoints(struct placement *placement, const struct traced *process) {
    VEC_FOREACH (file, &process->files)
        if (file_probes_are_placed(file) ||
            !links_are_closed(placement->probes, file->close_ticket))
            return true;
    return process_is_active(process);
}

void placement_set_flags(struct placement *placement, struct traced *process) {
    bool probed = process->awaited || may_have_breakpoints(placement, process);
    uint32_t flags = (process->is_root ? PROCESS_ROOT : 0) | (probed ? PROCESS_PROBED : 0);
    if (process->deep || policy_hazards(process) & HAZARD_FORBIDDEN)
        flags |= PROCESS_NO_URETPROBES;
    if (!probed && !process->wanted && placement->only_default)
        flags |= PROCESS_IDLE;
    if (flags != process->flags)
        watch_set_flags(placement->probes, process->pid, flags);
    process->flags = flags;
}

static void set_facts(struct placement *placement, struct traced *process, unsigned hazards) {
    struct process_facts facts = {.hazards = hazards};
    const struct file_probes *program = process->files.items;
    if (process->files.count && program->layout.loaded)
        facts.program = layout_code_range(&program->layout, program->plan->file);
    if (process->has_facts && facts.hazards == process->facts.hazards &&
        facts.program.start == process->facts.program.start &&
        facts.program.end == process->facts.program.end)
        return;
    struct update *update = update_create(UPDATE_FACTS, process->pid);
    update->facts = process->facts = facts;
    process->has_facts = true;
    updates_send(placement->updates, update);
}

// ---- New plans ----

static struct plan_state *add_plan(struct placement *placement, const struct file_plan *plan) {
    bool is_new;
    struct plan_state *state = function_table_add(placement->functions, plan, &is_new);
    if (is_new && plan->left_out) {
        updates_send_unprobed(placement->updates, object_path(plan->object), plan->left_out);
        budget_expect_partial(placement->budget);
    }
    return state;
}

void placement_adopt(struct placement *placement, struct traced *process,
                     const struct image_plan *plan) {
    AUTO(vec_deinit) VEC(struct plan_state *) plans = {0};
    VEC_FOREACH (file, &plan->files)
        VEC_PUSH(&plans, add_plan(placement, *file));
    bool was_planned = process->planned;
    process_adopt(process, plan, plans.items);
    VEC_FOREACH (file, &process->files) {
        struct plan_state *state = file->plan;
        if (file->retired && was_planned)
            placement_withdraw_file(placement, process, file);
        else if (file->retired)
            file_probes_close(file, placement->probes);
        if (file->retired || !state->active_count || !(process->hazards & ~state->file->hazards))
            continue;
        state->file->hazards |= process->hazards;
        MAP_FOREACH (slot, &placement->functions->plans) {
            struct plan_state *other = slot->value;
            other->changed |= other->file == state->file && other->holders;
        }
    }
    placement_set_flags(placement, process);
}

// ---- Links ----

static struct error *watch_inode(struct placement *placement, uint64_t inode) {
    if (map_get(&placement->inodes, inode))
        return NULL;
    TRY(watch_add_inode(placement->probes, inode));
    map_put(&placement->inodes, inode, placement);
    return NULL;
}

// A new link puts breakpoints in the mappings of the file as data too. No thread may run until they
// are out again.
static struct error *update_under_data(struct placement *placement, const struct traced *process,
                                       struct file_probes *file, const struct probe_policy *policy,
                                       const struct mappings *mappings) {
    AUTO(freeze_endp) struct freeze *freeze = NULL;
    if (!process->shares_memory)
        freeze = freeze_begin(placement->probes, placement->gates, process->pid);
    if (!freeze)
        return error_create("process %d has %s mapped as data, and could not be stopped to keep "
                            "the breakpoints out of that, so the file has no probes",
                            process->pid, object_path(file->plan->file->object));
    struct error *error = file_probes_update(file, policy);
    error_keep_first(&error, memory_clean_data(file, mappings, ALL_MEMORY));
    return error;
}

static struct error *update_links(struct placement *placement, const struct traced *process,
                                  struct file_probes *file, const struct probe_policy *policy,
                                  const struct mappings *mappings) {
    if (mappings && mappings->pid != process->pid)
        return error_create("the main thread of process %d has exited, so the kernel lets no new "
                            "probe see its other threads",
                            process->pid);
    if (mappings && file->layout.as_data.count)
        return update_under_data(placement, process, file, policy, mappings);
    return file_probes_update(file, policy);
}

static struct error *place_file(struct placement *placement, struct traced *process,
                                struct file_probes *file, const struct probe_policy *policy,
                                const struct mappings *mappings, bool *placed) {
    bool differ;
    file->function_count = file->plan->active_count;
    size_t sites = file_probes_pending(file, policy, &differ);
    if (sites && sharing_applies(&placement->sharing, file->plan)) {
        bystanders_check(&placement->sharing, file->plan);
        sites = file_probes_pending(file, policy, &differ);
    }
    if (!differ)
        return NULL;
    bool is_shared = file->plan->is_shared = sharing_applies(&placement->sharing, file->plan);
    bool is_unsafe = file_probes_have_uretprobes(file) && file->hazards != policy->hazards &&
                     unwatched_loses_uretprobes(placement, file, policy->hazards);
    uint64_t start = links_opening_time(placement->probes);
    struct error *error = sites ? update_links(placement, process, file, policy, mappings)
                                : file_probes_update(file, policy);
    if (sites || !is_shared)
        budget_add_placing(placement->budget, file->plan, sites,
                           links_opening_time(placement->probes) - start,
                           process->waiters.count || process->awaits_exec);
    if (error)
        placement_withdraw_file(placement, process, file);
    else if (is_unsafe)
        unwatched_end_jumpers(placement, process, file, policy->hazards);
    // New code must not run while a uretprobe that it makes unsafe can still be set.
    // Nor may the loader go on while a link from before an exec has marks that must wait for it.
    if (is_unsafe || error || layout_awaited_range(&file->layout, file->plan).end)
        process->barrier = MAX(process->barrier, file->close_ticket);
    if (is_unsafe)
        placement->unsafe_ticket = file->close_ticket;
    file->hazards = policy->hazards;
    *placed |= (sites || is_shared) && !error;

    bool was_withheld = file->withheld;
    file->withheld = error;
    if (!was_withheld)
        return error_unless(error, ESRCH);
    error_destroy(error);
    return NULL;
}

struct error *placement_watch_files(struct placement *placement, const struct traced *process) {
    VEC_FOREACH (file, &process->files)
        if (file->plan->sites.count)
            TRY(watch_inode(placement, file->plan->file->inode));
    return NULL;
}

struct error *placement_place(struct placement *placement, struct traced *process,
                              const struct mappings *mappings, bool *placed) {
    struct probe_policy policy = policy_for(placement, process);
    process->shuns_shared_links = process->awaits_unsharing = false;
    set_facts(placement, process, policy.hazards | (process->deep ? HAZARD_FORBIDDEN : 0));
    struct error *error = NULL;
    VEC_FOREACH (file, &process->files)
        if (!file->retired)
            error_keep_first(&error,
                             place_file(placement, process, file, &policy, mappings, placed));
    process->inherited = false;
    return error;
}

void placement_strip(struct placement *placement, const struct traced *parent, pid_t child) {
    struct probe_policy policy = policy_for(placement, parent);
    VEC_FOREACH (file, &parent->files)
        file_probes_strip(file, &policy, child);
}
