#include "follow/layout.h"

#include "base/order.h"
#include "elf/elf_file.h"

#define LOADED_SEGMENTS(header, file)                                                              \
    VEC_FOREACH (segment_, &object_file((file)->object)->segments)                                 \
        for (const GElf_Phdr *(header) = &segment_->header;                                        \
             (header) && (header)->p_type == PT_LOAD && (header)->p_filesz; (header) = NULL)

void layout_deinit(struct layout *layout) {
    vec_deinit(&layout->lost);
    vec_deinit(&layout->as_data);
    *layout = (struct layout){0};
}

struct layout layout_copy(const struct layout *layout) {
    struct layout copy = {
        .loaded = layout->loaded, .relocated = layout->relocated, .bias = layout->bias};
    VEC_FOREACH (lost, &layout->lost)
        VEC_PUSH(&copy.lost, *lost);
    return copy;
}

static uint64_t page_start(uint64_t address) {
    return address & -(uint64_t)getpagesize();
}

static struct address_range whole_pages(uint64_t start, uint64_t end) {
    return (struct address_range){page_start(start), page_start(end + getpagesize() - 1)};
}

static struct address_range range_of(const struct mapping *mapping) {
    return (struct address_range){mapping->start, mapping->end};
}

static bool is_of(const struct mapping *mapping, const struct file_state *file) {
    return mapping->inode && !mapping->shared && is_same_inode(mapping->inode, file->inode);
}

static struct address_range segment_range(const GElf_Phdr *header, uint64_t bias) {
    return whole_pages(bias + header->p_vaddr, bias + header->p_vaddr + header->p_filesz);
}

// Of the segments that have all of `flags`.
static struct address_range span_of(const struct file_state *file, uint64_t bias, unsigned flags) {
    struct address_range span = {UINT64_MAX, 0};
    LOADED_SEGMENTS(header, file) {
        if ((header->p_flags & flags) == flags) {
            span.start = MIN(span.start, segment_range(header, bias).start);
            span.end = MAX(span.end, segment_range(header, bias).end);
        }
    }
    return span;
}

struct address_range layout_code_range(const struct layout *layout, const struct file_state *file) {
    return span_of(file, layout->bias, PF_X);
}

struct address_range layout_probed_range(const struct layout *layout,
                                         const struct plan_state *plan) {
    if (!plan->sites.count)
        return (struct address_range){0};
    return whole_pages(layout->bias + plan->sites.items[0]->address,
                       layout->bias + VEC_LAST(&plan->sites)->address + 1);
}

uint64_t layout_offset_of(const struct layout *layout, const struct file_state *file,
                          uint64_t address) {
    LOADED_SEGMENTS(header, file)
    if (header->p_flags & PF_X && address < segment_range(header, layout->bias).end)
        return address - layout->bias - header->p_vaddr + header->p_offset;
    return 0;
}

bool layout_has_lost(const struct layout *layout, const struct site *site) {
    uint64_t address = layout->bias + site->address;
    VEC_FOREACH (lost, &layout->lost)
        if (address >= lost->range.start && address < lost->range.end)
            return true;
    return false;
}

// ---- Finding the load bias ----

// The bias that the file would have if this mapping were of that segment.
static uint64_t bias_if(const struct mapping *mapping, const GElf_Phdr *header) {
    return mapping->start - mapping->offset - (header->p_vaddr - header->p_offset);
}

static bool has_segment(const struct mappings *mappings, const struct file_state *file,
                        const GElf_Phdr *header, uint64_t bias) {
    VEC_FOREACH (mapping, &mappings->all)
        if (is_of(mapping, file) && bias_if(mapping, header) == bias &&
            ranges_overlap(range_of(mapping), segment_range(header, bias)) &&
            (header->p_flags & PF_X   ? mapping->executable
             : header->p_flags & PF_W ? mapping->writable
                                      : !mapping->writable && !mapping->executable))
            return true;
    return false;
}

// How many segments are where this bias would put them, with their own rights. A mapping of the
// whole file has its read-only segments in place too, but scores 0.
static unsigned score_of(const struct mappings *mappings, const struct file_state *file,
                         uint64_t bias) {
    unsigned count = 0, flags = 0;
    LOADED_SEGMENTS(header, file) {
        if (has_segment(mappings, file, header, bias)) {
            count++;
            flags |= header->p_flags;
        }
    }
    return flags & PF_X || (flags & PF_W && count > 1) ? count : 0;
}

static void find_bias(struct layout *layout, const struct file_state *file,
                      const struct mappings *mappings) {
    unsigned best = 0;
    VEC_FOREACH (mapping, &mappings->all) {
        if (!is_of(mapping, file) || (!mapping->executable && !mapping->writable))
            continue;
        LOADED_SEGMENTS(header, file) {
            unsigned score = score_of(mappings, file, bias_if(mapping, header));
            if (score > best) {
                best = score;
                layout->bias = bias_if(mapping, header);
            }
        }
    }
    layout->loaded = best;
}

static bool is_still_there(const struct layout *layout, const struct file_state *file,
                           const struct mappings *mappings) {
    struct address_range span = span_of(file, layout->bias, 0);
    VEC_FOREACH (mapping, &mappings->all)
        if (is_of(mapping, file) && ranges_overlap(range_of(mapping), span))
            return true;
    return false;
}

// ---- Code that is lost ----

static void add_lost(struct layout *layout, struct address_range range, enum loss_cause cause) {
    if (range.start >= range.end)
        return;
    VEC_FOREACH (lost, &layout->lost)
        if (lost->range.start <= range.start && range.end <= lost->range.end)
            return;
    VEC_PUSH(&layout->lost, (struct lost_code){range, cause});
}

static void find_lost_in(struct layout *layout, const struct file_state *file,
                         const struct mappings *mappings, struct address_range code) {
    uint64_t next = code.start; // where the file's own mappings have reached
    VEC_FOREACH (mapping, &mappings->all) {
        if (!is_of(mapping, file) || !ranges_overlap(range_of(mapping), code))
            continue;
        add_lost(layout, (struct address_range){next, mapping->start}, CODE_MOVED);
        next = MIN(mapping->end, code.end);
        if (mapping->writable)
            add_lost(layout, (struct address_range){MAX(mapping->start, code.start), next},
                     CODE_WRITABLE);
    }
    add_lost(layout, (struct address_range){next, code.end}, CODE_MOVED);
}

static void find_lost(struct layout *layout, const struct plan_state *plan,
                      const struct mappings *mappings) {
    struct address_range probed = layout_probed_range(layout, plan);
    LOADED_SEGMENTS(header, plan->file) {
        struct address_range code = segment_range(header, layout->bias);
        if (header->p_flags & PF_X && ranges_overlap(code, probed))
            find_lost_in(
                layout, plan->file, mappings,
                (struct address_range){MAX(code.start, probed.start), MIN(code.end, probed.end)});
    }
}

// ---- Mappings as data ----

// A second copy of the code, as dlmopen makes. It runs, so it needs its breakpoints.
static bool is_only_code(const struct mapping *mapping, const struct file_state *file) {
    LOADED_SEGMENTS(header, file) {
        struct address_range code = segment_range(header, bias_if(mapping, header));
        if (header->p_flags & PF_X && code.start <= mapping->start && mapping->end <= code.end)
            return mapping->executable;
    }
    return false;
}

static void find_data(struct layout *layout, const struct plan_state *plan,
                      const struct mappings *mappings, uint64_t loading) {
    struct address_range probed = {plan->offsets[0], plan->offsets[plan->sites.count - 1] + 1};
    struct address_range span =
        layout->loaded ? span_of(plan->file, layout->bias, 0) : (struct address_range){0};
    VEC_FOREACH (mapping, &mappings->all) {
        struct address_range held = {mapping->offset,
                                     mapping->offset + (mapping->end - mapping->start)};
        if (is_of(mapping, plan->file) && !mapping->writable && mapping->start != loading &&
            ranges_overlap(held, probed) && !ranges_overlap(range_of(mapping), span) &&
            !is_only_code(mapping, plan->file))
            VEC_PUSH(&layout->as_data, range_of(mapping));
    }
}

// ---- Semaphores that are mapped twice ----

struct address_range layout_awaited_range(const struct layout *layout,
                                          const struct plan_state *plan) {
    struct address_range range = {UINT64_MAX, 0};
    struct site_list marks = plan->plan->marks;
    for (size_t i = 0; i < marks.count && !layout->relocated; i++) {
        if (marks.items[i]->semaphore_alias) {
            range.start = MIN(range.start, layout->bias + marks.items[i]->semaphore_alias);
            range.end = MAX(range.end, layout->bias + marks.items[i]->semaphore_alias + 1);
        }
    }
    return range.end ? whole_pages(range.start, range.end) : (struct address_range){0};
}

// The loader first maps all of a file read-only, so the data after the aliases must be in place
// too.
static bool is_relocated(const struct layout *layout, const struct plan_state *plan,
                         const struct mappings *mappings) {
    struct address_range aliases = layout_awaited_range(layout, plan);
    struct address_range data = {aliases.end, span_of(plan->file, layout->bias, PF_W).end};
    bool has_data = false;
    for (size_t i = 0; aliases.end && i < mappings->all.count; i++) {
        const struct mapping *mapping = &mappings->all.items[i];
        if (mapping->writable && ranges_overlap(range_of(mapping), aliases))
            return false;
        has_data |= mapping->writable && is_of(mapping, plan->file) &&
                    ranges_overlap(range_of(mapping), data);
    }
    return has_data;
}

struct layout_changes layout_update(struct layout *layout, const struct plan_state *plan,
                                    const struct mappings *mappings, uint64_t loading) {
    bool was_loaded = layout->loaded;
    if (was_loaded && !is_still_there(layout, plan->file, mappings))
        layout_deinit(layout);
    if (!layout->loaded)
        find_bias(layout, plan->file, mappings);
    struct layout_changes changes = {was_loaded && !layout->loaded, layout->lost.count};
    layout->as_data.count = 0;
    if (!plan->sites.count)
        return changes;
    if (layout->loaded) {
        find_lost(layout, plan, mappings);
        layout->relocated |= is_relocated(layout, plan, mappings);
    }
    find_data(layout, plan, mappings, loading);
    return changes;
}
