#include "follow/sharing/bystanders.h"

#include <errno.h>

#include "follow/layout.h"
#include "follow/memory.h"
#include "probe/watch.h"

static bool is_of_file(const struct sharing *sharing, const struct mapping *mapping) {
    return mapping->inode && !mapping->shared &&
           is_same_inode(mapping->inode, sharing->scope->file.st_ino);
}

static bool maps_file(const struct sharing *sharing, const struct mappings *mappings) {
    VEC_FOREACH (mapping, &mappings->all)
        if (is_of_file(sharing, mapping))
            return true;
    return false;
}

static bool is_obstacle(const struct sharing *sharing, const struct plan_state *plan, pid_t pid) {
    AUTO(mappings_deinit) struct mappings mappings = {0};
    error_destroy(mappings_init(pid, &mappings));
    if (!maps_file(sharing, &mappings))
        return false;
    AUTO(layout_deinit) struct layout layout = {0};
    layout_update(&layout, plan, &mappings, 0);
    return layout.as_data.count || (layout.loaded && !watch_follows(sharing->probes, pid) &&
                                    !scope_is_run_by(sharing->scope, pid));
}

void bystanders_check(struct sharing *sharing, const struct plan_state *plan) {
    AUTO(vec_deinit) pid_list all = {0};
    procfs_processes(&all);
    VEC_FOREACH (pid, &all) {
        if (is_obstacle(sharing, plan, *pid)) {
            sharing->obstacle = *pid;
            sharing_suspend(sharing, *pid, "has the program's file mapped as data");
            return;
        }
    }
}

bool bystanders_have_left(const struct sharing *sharing) {
    MAP_FOREACH (slot, &sharing->functions->plans)
        if (sharing->obstacle && sharing_concerns(sharing, slot->value) &&
            is_obstacle(sharing, slot->value, sharing->obstacle))
            return false;
    return true;
}

static struct error *clean_mapping(const struct sharing *sharing, const struct mappings *mappings,
                                   const struct mapping *mapping) {
    struct stretch stretch = {mappings->pid, mapping, mapping->start, mapping->end};
    MAP_FOREACH (slot, &sharing->functions->plans) {
        const struct plan_state *plan = slot->value;
        if (sharing_concerns(sharing, plan))
            TRY(breakpoints_restore_at(plan->breakpoints, &stretch, mapping->offset));
    }
    return NULL;
}

struct error *bystanders_clean(struct sharing *sharing, const struct control_event *event,
                               bool is_followed) {
    pid_t pid = (pid_t)event->pid;
    AUTO(mappings_deinit) struct mappings mappings = {0};
    struct error *error = mappings_init(pid, &mappings);
    struct memory_watch watch = {0};
    VEC_FOREACH (mapping, &mappings.all) {
        if (!is_of_file(sharing, mapping) || (is_followed && mapping->executable))
            continue;
        // Whenever the kernel splits or joins a mapping, it puts the breakpoints in again.
        memory_add_watched(&watch, (struct address_range){mapping->start, mapping->end});
        if (!mapping->writable)
            error_keep_first(&error, clean_mapping(sharing, &mappings, mapping));
    }
    watch_set_bystander(sharing->probes, pid, &watch);
    error = error_unless(error_unless(error, ESRCH), ENOENT);
    if (error) {
        sharing->obstacle = pid;
        sharing_suspend(sharing, pid, "has the program's file mapped as data");
    }
    return error_wrap(error, "process %d may have read breakpoints in %s", pid,
                      sharing->scope->path);
}
