#include "follow/inspection.h"

#include <errno.h>

#include "base/clock.h"
#include "follow/memory.h"
#include "follow/unwatched.h"
#include "probe/watch.h"

// Of a process's memory, for copies that it has set aside.
enum {
    MOST_SEARCHES = 4
};

static void set_watch(struct placement *placement, struct traced *process) {
    struct memory_watch watch;
    memory_list_watched(process, &watch);
    if ((watch.count || process->watch.count) && memcmp(&watch, &process->watch, sizeof watch) != 0)
        watch_set_memory(placement->probes, process->pid, &watch);
    process->watch = watch;
}

static struct error *explain_loss(const struct traced *process, const struct file_probes *file,
                                  enum loss_cause cause, size_t count) {
    struct error *error = error_create(
        "process %d has %s code of %s%s, where the kernel sets no probes, so %zu of the selected "
        "functions and marks can't be recorded",
        process->pid, cause == CODE_MOVED ? "moved" : "made", object_path(file->plan->file->object),
        cause == CODE_MOVED ? " to anonymous memory" : " writable", count);
    if (cause == CODE_MOVED)
        return error_hint(error, "start it without huge pages for its code (node: "
                                 "--use-largepages=off; PHP: opcache.huge_code_pages=0)");
    return error_hint(error, "run it without patching its own code, or trace functions in other "
                             "pages or files");
}

static void tell_loss(struct placement *placement, const struct traced *process,
                      const struct file_probes *file, enum loss_cause cause) {
    size_t count = unwatched_end_lost(placement, process, file);
    struct site_list marks = file->plan->plan->marks;
    for (size_t i = 0; i < marks.count; i++)
        count += layout_has_lost(&file->layout, marks.items[i]);
    if (count)
        updates_tell_gap(placement->updates, process->pid, clock_monotonic(),
                         explain_loss(process, file, cause, count));
}

static struct error *clean_new_loss(struct traced *process, const struct file_probes *file,
                                    const struct mappings *mappings) {
    if (!file_probes_are_placed(file) && !file->close_ticket && !process->inherited)
        return NULL;
    TRY(memory_clean_lost_code(file, mappings, ALL_MEMORY));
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
        if (event->kind == CONTROL_DISCARDED && file_probes_are_placed(file) &&
            file->layout.loaded &&
            ranges_overlap(range, layout_probed_range(&file->layout, file->plan)))
            file_probes_forget_sites(file);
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

void inspect_process(struct placement *placement, struct traced *process,
                     const struct mappings *mappings) {
    uint64_t loading = mapping_being_loaded(process);
    struct error *error = NULL;
    VEC_FOREACH (file, &process->files) {
        struct layout_changes changes = layout_update(&file->layout, file->plan, mappings, loading);
        if (changes.unloaded && !file->retired) {
            placement_withdraw_file(placement, process, file);
            process_retire(process, file);
        } else if (changes.first_lost < file->layout.lost.count) {
            error_keep_first(&error, clean_new_loss(process, file, mappings));
            if (!file->retired)
                tell_loss(placement, process, file, VEC_LAST(&file->layout.lost).cause);
        }
        error_keep_first(&error, memory_clean_early_marks(file, mappings));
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
