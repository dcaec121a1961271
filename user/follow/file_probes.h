// The links that hold one file's probes in one process.
#pragma once

#include "follow/layout.h"
#include "follow/sharing/shared_links.h"

struct held_link {
    struct link *link;
    uint64_t digest; // of its sites; 0 if it has none
    size_t count;
    struct sharing *sharing; // NULL if it is the process's own
};

// A file's links, in the order in which they are opened.
enum link_purpose {
    LINK_RETURNS,
    LINK_SITES,
    // The entries of filtered functions. The budget never drops a function that is named exactly,
    // so those have a link of their own, which its cuts leave alone.
    LINK_NAMED_SESSIONS,
    LINK_OTHER_SESSIONS,
    LINK_PURPOSES,
};

struct file_probes {
    struct plan_state *plan;
    struct layout layout;
    struct held_link links[LINK_PURPOSES];
    size_t function_count; // the plan's `active_count` when the links were chosen
    unsigned hazards;      // those that the links were chosen for
    bool withheld;         // it should have links and has none, and a gap says so
    bool retired;          // the process no longer runs it, and its links are closing
    uint64_t close_ticket;
};

// What decides which of a plan's sites a process gets.
struct probe_policy {
    struct probes *probes;
    struct function_table *functions;
    struct sharing *sharing;
    const struct notices *notices;
    pid_t pid;
    unsigned hazards;
    // The kinds of hook that its calls need, as bits by `enum site_kind`: in any file, and in the
    // C library and its kind, which offer much that no program uses.
    unsigned hooks, runtime_hooks;
    // Its calls nest too deeply for uretprobes, so every exit has its own probe. The uretprobes
    // stay all the same: nothing else sees the end of a call that has already made a tail call.
    bool deep;
};

static inline bool file_probes_have_sessions(const struct file_probes *file) {
    return file->links[LINK_NAMED_SESSIONS].link || file->links[LINK_OTHER_SESSIONS].link;
}

static inline bool file_probes_are_placed(const struct file_probes *file) {
    return file->links[LINK_SITES].link || file_probes_have_sessions(file);
}

static inline bool file_probes_have_uretprobes(const struct file_probes *file) {
    return file->links[LINK_RETURNS].link || file_probes_have_sessions(file);
}

// Whether the function has a probe in code that the process has lost.
bool file_probes_lack(const struct file_probes *file, const struct function_plan *function);
// How many sites `file_probes_update` would place, and whether it would change anything.
size_t file_probes_pending(const struct file_probes *file, const struct probe_policy *policy,
                           bool *differ);
// Replaces links where they differ from what is wanted, with no moment in which a call is missed or
// seen twice. A function or site that the kernel refuses is noted, and left out from then on.
MUST_USE struct error *file_probes_update(struct file_probes *file,
                                          const struct probe_policy *policy);
// Has the next update place its breakpoints anew, although they are the same.
void file_probes_forget_sites(struct file_probes *file);
// Its probes send no event from here on.
void file_probes_close(struct file_probes *file, struct probes *probes);
// Takes the file's breakpoints out of another process.
void file_probes_strip(const struct file_probes *file, const struct probe_policy *policy,
                       pid_t other);
