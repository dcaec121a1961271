// Brings one process's links, and what the kernel and pairing know of it, in step with its plans
// and its memory.
#pragma once

#include "follow/budget.h"
#include "follow/process.h"

// What it points at outlives the calls below.
struct placement {
    struct probes *probes;
    struct gates *gates;
    struct function_table *functions;
    struct budget *budget;
    struct updates *updates;
    bool only_default; // the user selected nothing, so no library matters in an unwanted program
    struct sharing sharing;
    struct map inodes;      // those that the kernel watches
    uint64_t unsafe_ticket; // of the latest close of uretprobes that have become unsafe
};

// Makes the planner's answer the process's own, and closes the links of files that it has no more.
void placement_adopt(struct placement *placement, struct traced *process,
                     const struct image_plan *plan);
// From here on a probed process is held when it maps one of this one's files. Call it before
// reading the process's mappings.
MUST_USE struct error *placement_watch_files(struct placement *placement,
                                             const struct traced *process);
// Opens and closes links as needed; sets `*placed` if any was opened. `mappings` is NULL while the
// process awaits its exec. A file that can't have its links loses those that it has, which is an
// error.
MUST_USE struct error *placement_place(struct placement *placement, struct traced *process,
                                       const struct mappings *mappings, bool *placed);
// Closes the file's links. Its open calls end as unprobed.
void placement_withdraw_file(struct placement *placement, struct traced *process,
                             struct file_probes *file);
// Closes all of its links in that way, and makes its waiters wait for that.
void placement_withdraw_links(struct placement *placement, struct traced *process);
// The same, and if they are shared, the other processes get their own so that these can close.
void placement_withdraw(struct placement *placement, struct traced *process);
// While it `awaits_unsharing`: does the rest of that, once the others have links of their own.
void placement_finish_withdrawal(struct placement *placement, struct traced *process);
// Takes the parent's breakpoints out of a child that is not followed.
void placement_strip(struct placement *placement, const struct traced *parent, pid_t child);
// Tells the kernel how closely to watch the process from now on.
void placement_set_flags(struct placement *placement, struct traced *process);
