// Keeps a process from reading or running breakpoints outside the code that has probes.
#pragma once

#include "follow/process.h"

#define ALL_MEMORY ((struct address_range){0, UINT64_MAX})

// Takes the breakpoints out of those mappings of the file as data that touch the range.
MUST_USE struct error *memory_clean_data(const struct file_probes *file,
                                         const struct mappings *mappings,
                                         struct address_range range);
// The same for the file's lost code.
MUST_USE struct error *memory_clean_lost_code(const struct file_probes *file,
                                              const struct mappings *mappings,
                                              struct address_range range);
// Searches the range for copies of any probed code of the process, and cleans them.
MUST_USE struct error *memory_clean_copies(const struct traced *process,
                                           const struct mappings *mappings,
                                           struct address_range range);
// Searches the process's writable memory for copies of this file's code, which it may have set
// aside in order to copy them back.
MUST_USE struct error *memory_clean_spare_copies(const struct file_probes *file,
                                                 const struct mappings *mappings);

// Past the limit, the last range grows to take in the rest.
void memory_add_watched(struct memory_watch *watch, struct address_range range);
// The ranges at whose change the process must be held.
void memory_list_watched(const struct traced *process, struct memory_watch *watch);

// A link from before an exec places its marks in the new program too early, and so raises the
// aliases of their semaphores. The kernel could not lower those again, and would keep the
// breakpoints, so they are taken out before the link is replaced.
MUST_USE struct error *memory_clean_early_marks(const struct file_probes *file,
                                                const struct mappings *mappings);
