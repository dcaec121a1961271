// Where a file is in a process's memory, and what the process has done with it.
#pragma once

#include "follow/functions.h"

enum loss_cause {
    CODE_MOVED,    // other memory has taken its place
    CODE_WRITABLE, // the kernel puts no probe in a writable mapping
};

// Code that takes no probes, in the process's addresses.
struct lost_code {
    struct address_range range;
    enum loss_cause cause;
};

// All zeros is a file that is not loaded yet.
struct layout {
    bool loaded;
    bool relocated; // the loader has protected the aliases of its semaphores; see elf/usdt.h
    uint64_t bias;  // of its addresses, once it is loaded
    VEC(struct lost_code) lost;        // it stays lost, since the program may have changed it
    VEC(struct address_range) as_data; // the other private mappings that hold probed places
};

void layout_deinit(struct layout *layout);
struct layout layout_copy(const struct layout *layout);

struct layout_changes {
    bool unloaded;
    size_t first_lost; // those of `lost` from this index on are new
};

// `loading` is a mapping that the loader has just made, which is never one as data; or 0.
struct layout_changes layout_update(struct layout *layout, const struct plan_state *plan,
                                    const struct mappings *mappings, uint64_t loading);

bool layout_has_lost(const struct layout *layout, const struct site *site);
// The pages that must be protected before some of its marks can be placed; or an empty range. The
// file must be loaded.
struct address_range layout_awaited_range(const struct layout *layout,
                                          const struct plan_state *plan);
// From the first to the last probe, in the process's addresses. The file must be loaded.
struct address_range layout_probed_range(const struct layout *layout,
                                         const struct plan_state *plan);
// All of its code.
struct address_range layout_code_range(const struct layout *layout, const struct file_state *file);
// Where in the file the code at this address of the process came from.
uint64_t layout_offset_of(const struct layout *layout, const struct file_state *file,
                          uint64_t address);

// Layered file systems put a number of their own in the upper half, in some places only.
static inline bool is_same_inode(uint64_t a, uint64_t b) {
    return (uint32_t)a == (uint32_t)b;
}

static inline bool ranges_overlap(struct address_range a, struct address_range b) {
    return a.start < b.end && b.start < a.end;
}
