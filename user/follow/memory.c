#include "follow/memory.h"

#include "base/order.h"

enum {
    // The program is held while its memory is searched, at about 2 GB a second.
    MOST_SEARCHED = 512 << 20,
    COPY_CHECKS = 16,
};

static struct address_range common_part(struct address_range a, struct address_range b) {
    return (struct address_range){MAX(a.start, b.start), MIN(a.end, b.end)};
}

// False if the mapping has no part of the range.
static bool stretch_of(const struct mappings *mappings, const struct mapping *mapping,
                       struct address_range range, struct stretch *stretch) {
    range = common_part(range, (struct address_range){mapping->start, mapping->end});
    *stretch = (struct stretch){mappings->pid, mapping, range.start, range.end};
    return range.start < range.end;
}

struct error *memory_clean_data(const struct file_probes *file, const struct mappings *mappings,
                                struct address_range range) {
    struct stretch stretch;
    VEC_FOREACH (data, &file->layout.as_data)
        VEC_FOREACH (mapping, &mappings->all)
            if (ranges_overlap(*data, range) && stretch_of(mappings, mapping, *data, &stretch))
                TRY(breakpoints_restore_at(file->plan->breakpoints, &stretch, mapping->offset));
    return NULL;
}

struct error *memory_clean_lost_code(const struct file_probes *file,
                                     const struct mappings *mappings, struct address_range range) {
    struct stretch stretch;
    VEC_FOREACH (lost, &file->layout.lost)
        VEC_FOREACH (mapping, &mappings->all)
            if (stretch_of(mappings, mapping, common_part(lost->range, range), &stretch))
                TRY(breakpoints_restore_at(
                    file->plan->breakpoints, &stretch,
                    layout_offset_of(&file->layout, file->plan->file, stretch.start)));
    return NULL;
}

struct error *memory_clean_early_marks(const struct file_probes *file,
                                       const struct mappings *mappings) {
    struct site_list marks = file->plan->plan->marks;
    if (!file_probes_are_placed(file) || file->layout.relocated)
        return NULL;
    for (size_t i = 0; i < marks.count; i++) {
        if (!marks.items[i]->semaphore_alias)
            continue;
        uint64_t offset = marks.items[i]->offset;
        VEC_FOREACH (mapping, &mappings->all) {
            uint64_t address = mapping->start + offset - mapping->offset;
            struct stretch stretch;
            if (is_same_inode(mapping->inode, file->plan->file->inode) && !mapping->shared &&
                stretch_of(mappings, mapping, (struct address_range){address, address + 1},
                           &stretch))
                TRY(breakpoints_restore_at(file->plan->breakpoints, &stretch, offset));
        }
    }
    return NULL;
}

// Memory that the program has filled itself: anonymous, or a file that exists only in memory.
static bool may_hold_copy(const struct mapping *mapping) {
    return !mapping->inode || mapping->deleted;
}

struct error *memory_clean_copies(const struct traced *process, const struct mappings *mappings,
                                  struct address_range range) {
    range.end = MIN(range.end, range.start + MOST_SEARCHED);
    struct stretch stretch;
    VEC_FOREACH (file, &process->files) {
        if (!file_probes_are_placed(file) && !file->close_ticket)
            continue;
        VEC_FOREACH (mapping, &mappings->all)
            if (may_hold_copy(mapping) && !process_find_file(process, mapping->inode) &&
                stretch_of(mappings, mapping, range, &stretch))
                TRY(breakpoints_restore_copies(file->plan->breakpoints, &stretch));
    }
    return NULL;
}

static int smallest_first(const void *left, const void *right) {
    const struct stretch *a = left, *b = right;
    return COMPARE(a->end - a->start, b->end - b->start);
}

struct error *memory_clean_spare_copies(const struct file_probes *file,
                                        const struct mappings *mappings) {
    AUTO(vec_deinit) VEC(struct stretch) stretches = {0};
    VEC_FOREACH (mapping, &mappings->all)
        if (mapping->writable && may_hold_copy(mapping))
            VEC_PUSH(&stretches,
                     (struct stretch){mappings->pid, mapping, mapping->start, mapping->end});
    VEC_SORT(&stretches, smallest_first);
    uint64_t left = MOST_SEARCHED;
    VEC_FOREACH (stretch, &stretches) {
        stretch->end = MIN(stretch->end, stretch->start + left);
        left -= stretch->end - stretch->start;
        TRY(breakpoints_restore_copies(file->plan->breakpoints, stretch));
    }
    return NULL;
}

void memory_add_watched(struct memory_watch *watch, struct address_range range) {
    if (range.start >= range.end)
        return;
    if (watch->count < MAX_WATCHED_RANGES) {
        watch->ranges[watch->count++] = (struct user_range){range.start, range.end};
        return;
    }
    struct user_range *last = &watch->ranges[watch->count - 1];
    *last = (struct user_range){MIN(last->start, range.start), MAX(last->end, range.end)};
}

void memory_list_watched(const struct traced *process, struct memory_watch *watch) {
    *watch = (struct memory_watch){.copy_checks = COPY_CHECKS};
    VEC_FOREACH (file, &process->files) {
        if (file->layout.loaded && !file->retired) {
            memory_add_watched(watch, layout_probed_range(&file->layout, file->plan));
            memory_add_watched(watch, layout_awaited_range(&file->layout, file->plan));
        }
        VEC_FOREACH (data, &file->layout.as_data)
            memory_add_watched(watch, *data);
    }
}
