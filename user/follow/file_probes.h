// The links that hold one file's probes in one process.
#pragma once

#include "follow/functions.h"
#include "probe/link.h"

struct held_link {
    struct link *link;
    uint64_t digest; // of its sites; 0 if it has none
    size_t count;
};

struct file_probes {
    struct object *object;
    const struct file_plan *plan;
    struct held_link sites, returns;
};

// What decides which of a plan's sites a process gets.
struct probe_policy {
    struct probes *probes;
    struct function_table *functions;
    struct map *refused_sites; // hooks and marks, by id
    const struct notices *notices;
    pid_t pid;
    unsigned hazards;
    bool hooks;
    // Its calls nest too deeply for uretprobes, so every exit has its own probe. The uretprobes
    // stay all the same: nothing else sees the end of a call that has already made a tail call.
    bool deep;
};

struct probe_changes {
    bool placed;    // a link was opened
    bool withdrawn; // probes are going that an open call may need
};

// Replaces links where they differ from what is wanted, with no moment in which a call is missed or
// seen twice. A function or site that the kernel refuses is noted, and left out from then on.
MUST_USE struct error *file_probes_update(struct file_probes *file,
                                          const struct probe_policy *policy,
                                          struct probe_changes *changes);
void file_probes_close(struct file_probes *file, struct probes *probes);
// Takes the file's breakpoints out of another process.
void file_probes_strip(const struct file_probes *file, const struct probe_policy *policy,
                       pid_t other);
