#include "follow/placement.h"

#include <errno.h>

#include "base/clock.h"
#include "base/order.h"
#include "base/text.h"
#include "follow/memory.h"
#include "probe/freeze.h"
#include "probe/watch.h"

enum {
    MOST_SEARCHES = 4
};

static const struct address_range everywhere = {0, UINT64_MAX};

static const char *path_of(const struct file_probes *file) {
    return object_path(file->plan->file->object);
}

// ---- Ending calls that no probe watches ----

typedef bool function_test(const struct file_probes *file, const struct function_plan *function,
                           unsigned hazards);

// Returns for how many of the file's active functions the test holds; NULL holds for all.
static size_t end_calls(struct placement *placement, const struct traced *process,
                        const struct file_probes *file, function_test *test, unsigned hazards) {
    struct update *update = update_create(UPDATE_UNWATCHED, process->pid);
    const struct file_plan *plan = file->plan->plan;
    for (size_t i = 0; i < plan->function_count; i++)
        if (function_is_active(function_state(placement->functions, plan->functions[i])) &&
            (!test || test(file, plan->functions[i], hazards)))
            VEC_PUSH(&update->functions, (struct updated_function){.plan = plan->functions[i]});
    size_t count = update->functions.count;
    updates_send_functions(placement->updates, update);
    return count;
}

static bool is_in_lost_code(const struct file_probes *file, const struct function_plan *function,
                            unsigned hazards) {
    (void)hazards;
    return file_probes_lack(file, function);
}

static bool loses_uretprobe(const struct file_probes *file, const struct function_plan *function,
                            unsigned hazards) {
    return function_uses_uretprobe(function, file->hazards) &&
           !function_uses_uretprobe(function, hazards);
}

// Such a call may be past the probe on its jump already.
static bool may_end_unseen(const struct file_probes *file, const struct function_plan *function,
                           unsigned hazards) {
    return loses_uretprobe(file, function, hazards) && function_can_jump_away(function);
}

static void withdraw_file(struct placement *placement, struct traced *process,
                          struct file_probes *file) {
    if (!file->sites.link)
        return;
    file_probes_close(file, placement->probes);
    end_calls(placement, process, file, NULL, 0);
}

void placement_withdraw(struct placement *placement, struct traced *process) {
    VEC_FOREACH (file, &process->files) {
        withdraw_file(placement, process, file);
        process->barrier = MAX(process->barrier, file->close_ticket);
    }
}

// ---- What the kernel and pairing know ----

static unsigned hazards_of(const struct traced *process) {
    unsigned hazards = process->hazards;
    VEC_FOREACH (file, &process->files)
        if (!file->retired && file->plan->active_count)
            hazards = hazards_add(hazards, file->plan->file->hazards);
    return hazards;
}

static bool may_have_breakpoints(struct placement *placement, const struct traced *process) {
    VEC_FOREACH (file, &process->files)
        if (file->sites.link || !links_are_closed(placement->probes, file->close_ticket))
            return true;
    return process_is_active(process);
}

void placement_set_flags(struct placement *placement, struct traced *process) {
    bool probed = process->awaited || may_have_breakpoints(placement, process);
    uint32_t flags = (process->is_root ? PROCESS_ROOT : 0) | (probed ? PROCESS_PROBED : 0);
    if (process->deep || hazards_of(process) & HAZARD_FORBIDDEN)
        flags |= PROCESS_NO_URETPROBES;
    if (!probed && !process->wanted && placement->only_default)
        flags |= PROCESS_IDLE;
    if (flags != process->flags)
        watch_set_flags(placement->probes, process->pid, flags);
    process->flags = flags;
}

static void set_watch(struct placement *placement, struct traced *process) {
    struct memory_watch watch;
    memory_list_watched(process, &watch);
    if ((watch.count || process->watch.count) && memcmp(&watch, &process->watch, sizeof watch) != 0)
        watch_set_memory(placement->probes, process->pid, &watch);
    process->watch = watch;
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
            withdraw_file(placement, process, file);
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

// ---- Memory ----

static struct error *explain_loss(const struct traced *process, const struct file_probes *file,
                                  enum loss_cause cause, size_t count) {
    struct error *error = error_create(
        "process %d has %s code of %s%s, where the kernel sets no probes, so %zu of the selected "
        "functions and marks can't be recorded",
        process->pid, cause == CODE_MOVED ? "moved" : "made", path_of(file),
        cause == CODE_MOVED ? " to anonymous memory" : " writable", count);
    if (cause == CODE_MOVED)
        return error_hint(error, "start it without huge pages for its code (node: "
                                 "--use-largepages=off; PHP: opcache.huge_code_pages=0)");
    return error_hint(error, "run it without patching its own code, or trace functions in other "
                             "pages or files");
}

static void tell_loss(struct placement *placement, const struct traced *process,
                      const struct file_probes *file, enum loss_cause cause) {
    size_t count = end_calls(placement, process, file, is_in_lost_code, 0);
    struct site_list marks = file->plan->plan->marks;
    for (size_t i = 0; i < marks.count; i++)
        count += layout_has_lost(&file->layout, marks.items[i]);
    if (count)
        updates_tell_gap(placement->updates, process->pid, clock_monotonic(),
                         explain_loss(process, file, cause, count));
}

static struct error *clean_new_loss(struct traced *process, const struct file_probes *file,
                                    const struct mappings *mappings) {
    if (!file->sites.link && !file->close_ticket && !process->inherited)
        return NULL;
    TRY(memory_clean_lost_code(file, mappings, everywhere));
    return process->searches++ < MOST_SEARCHES ? memory_clean_spare_copies(file, mappings) : NULL;
}

// Cleans the memory that the waiter's system call touched.
static struct error *clean_for(struct traced *process, struct waiter *waiter,
                               const struct mappings *mappings) {
    const struct control_event *event = &waiter->hold->event;
    struct address_range range = {event->range.start, event->range.end};
    if (waiter->cleaned || range.start == range.end)
        return NULL;
    waiter->cleaned = true;
    if (event->kind == CONTROL_MADE_EXECUTABLE || event->kind == CONTROL_MOVING)
        return memory_clean_copies(process, mappings, range);
    VEC_FOREACH (file, &process->files) {
        TRY(memory_clean_data(file, mappings, range));
        TRY(memory_clean_lost_code(file, mappings, range));
        // The breakpoints went with the pages, and a new link puts them back.
        if (event->kind == CONTROL_DISCARDED && file->sites.link && file->layout.loaded &&
            ranges_overlap(range, layout_probed_range(&file->layout, file->plan)))
            file->sites.digest++;
    }
    return NULL;
}

// The start of a mapping that the loader has just made, or 0.
static uint64_t mapping_being_loaded(const struct traced *process) {
    VEC_FOREACH (waiter, &process->waiters)
        if (waiter->hold->event.flags & CONTROL_BY_LOADER)
            return waiter->hold->event.range.start;
    return 0;
}

void placement_inspect(struct placement *placement, struct traced *process,
                       const struct mappings *mappings) {
    uint64_t loading = mapping_being_loaded(process);
    struct error *error = NULL;
    VEC_FOREACH (file, &process->files) {
        struct layout_changes changes = layout_update(&file->layout, file->plan, mappings, loading);
        if (changes.unloaded && !file->retired) {
            withdraw_file(placement, process, file);
            process_retire(process, file);
        } else if (changes.first_lost < file->layout.lost.count) {
            error_keep_first(&error, clean_new_loss(process, file, mappings));
            if (!file->retired)
                tell_loss(placement, process, file, VEC_LAST(&file->layout.lost).cause);
        }
    }
    VEC_FOREACH (waiter, &process->waiters)
        error_keep_first(&error, clean_for(process, waiter, mappings));
    set_watch(placement, process);
    // Closing the links is the other way to take breakpoints out, wherever the kernel knows of
    // them.
    error = error_unless(error_unless(error, ESRCH), ENOENT);
    if (error && !process->barred) {
        process->barred = true;
        placement_withdraw(placement, process);
        updates_tell_gap(placement->updates, process->pid, clock_monotonic(),
                         error_wrap(error, "the probes of process %d were removed", process->pid));
    } else {
        error_destroy(error);
    }
}

// ---- Links ----

static unsigned bit_of(enum site_kind kind, bool wanted) {
    return wanted ? 1U << kind : 0;
}

// Whether an exception or a switch of stacks can happen during any of the process's traced calls.
static bool can_be_left(const struct placement *placement, const struct traced *process,
                        unsigned hazards) {
    VEC_FOREACH (file, &process->files) {
        const struct file_plan *plan = file->plan->plan;
        for (size_t i = 0; !file->retired && i < plan->function_count; i++) {
            const struct function_plan *function = plan->functions[i];
            if (function_is_active(function_state(placement->functions, function)) &&
                !function_uses_uretprobe(function, hazards | HAZARD_UNWINDS | HAZARD_SWITCHES))
                return true;
        }
    }
    return false;
}

static struct probe_policy policy_for(const struct placement *placement,
                                      const struct traced *process) {
    struct probe_policy policy = {
        .probes = placement->probes,
        .functions = placement->functions,
        .notices = placement->updates->notices,
        .pid = process->pid,
        .hazards = hazards_of(process),
        .deep = process->deep,
    };
    bool has_functions = false;
    VEC_FOREACH (file, &process->files)
        has_functions |= !file->retired && file->plan->active_count;
    if (!has_functions)
        return policy;
    policy.hooks = ~0U;
    if (!can_be_left(placement, process, policy.hazards))
        policy.hooks &= ~(bit_of(SITE_KIND_SWITCH, true) | bit_of(SITE_KIND_UNWIND, true));
    // A thread that exits reaches its clean-up handlers by longjmp.
    policy.runtime_hooks =
        policy.hooks & (bit_of(SITE_KIND_SWITCH, process->hazards & HAZARD_SWITCHES) |
                        bit_of(SITE_KIND_UNWIND, process->hazards & HAZARD_UNWINDS) |
                        bit_of(SITE_KIND_LONGJMP, process->uses_longjmp || process->ends_threads) |
                        bit_of(SITE_KIND_THREAD_EXIT, process->ends_threads));
    return policy;
}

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
                            process->pid, path_of(file));
    struct error *error = file_probes_update(file, policy);
    error_keep_first(&error, memory_clean_data(file, mappings, everywhere));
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

static bool has_any(const struct placement *placement, const struct file_probes *file,
                    function_test *test, unsigned hazards) {
    const struct file_plan *plan = file->plan->plan;
    for (size_t i = 0; i < plan->function_count; i++)
        if (function_is_active(function_state(placement->functions, plan->functions[i])) &&
            test(file, plan->functions[i], hazards))
            return true;
    return false;
}

static struct error *place_file(struct placement *placement, struct traced *process,
                                struct file_probes *file, const struct probe_policy *policy,
                                const struct mappings *mappings, bool *placed) {
    bool differ;
    file->function_count = file->plan->active_count;
    size_t sites = file_probes_pending(file, policy, &differ);
    if (!differ)
        return NULL;
    bool is_unsafe = file->returns.link && file->hazards != policy->hazards &&
                     has_any(placement, file, loses_uretprobe, policy->hazards);
    uint64_t start = links_opening_time(placement->probes);
    struct error *error = sites ? update_links(placement, process, file, policy, mappings)
                                : file_probes_update(file, policy);
    budget_add_placing(placement->budget, file->plan, sites,
                       links_opening_time(placement->probes) - start,
                       process->waiters.count || process->awaits_exec);
    if (error)
        withdraw_file(placement, process, file);
    else if (is_unsafe)
        end_calls(placement, process, file, may_end_unseen, policy->hazards);
    // New code must not run while a uretprobe that it makes unsafe can still be set.
    // Nor may the loader protect a semaphore's alias that a link from before an exec has raised.
    if (is_unsafe || error || layout_awaited_range(&file->layout, file->plan).end)
        process->barrier = MAX(process->barrier, file->close_ticket);
    if (is_unsafe)
        placement->unsafe_ticket = file->close_ticket;
    file->hazards = policy->hazards;
    *placed |= sites && !error;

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
