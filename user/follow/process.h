// One traced process, as the follower knows it.
#pragma once

#include "calls/pairing.h"
#include "follow/file_probes.h"
#include "follow/planning.h"
#include "probe/gates.h"

// A thread of the process, or of its debugger, that waits for the probes to be right.
struct waiter {
    struct hold *hold;
    bool matters; // calls or bytes are wrong if it does not wait
    bool cleaned; // the memory that its event names has been
};

struct traced {
    pid_t pid, parent; // the parent is 0 unless its fork was seen
    enum process_role role;
    bool is_root;

    // Its program. These hold only if it is `planned`.
    bool planned, wanted;
    VEC(struct file_probes) files; // the main program first
    VEC(uint64_t) inodes;          // of all the code that the planner has looked at
    unsigned hazards;
    bool uses_longjmp, ends_threads;

    bool awaits_exec;   // it is still a copy of the tracer, and has the links of its program
    bool is_starting;   // it has called exec, and no plan has been made since
    bool shares_memory; // with its parent, until its exec
    bool deep;          // see `struct probe_policy`
    bool inherited;     // it has its parent's breakpoints, and no links of its own yet
    bool barred;        // it must have no probes until its next exec
    bool has_debugger;
    bool gave_way;           // to a debugger, and a gap says so
    bool shuns_shared_links; // it runs the file that has them, and must have no probes
    bool awaits_unsharing;   // and some are still open
    unsigned searches;       // of its memory, for copies of code
    uint64_t cpu_time;       // as last read

    // Work that remains.
    bool stale;       // its memory must be looked at, and its links brought up to date
    bool awaited;     // someone waits until that has been done
    bool deferred;    // until the others that are awaited have been planned
    uint64_t request; // for which the planner's answer has yet to come, or 0
    uint64_t barrier; // the ticket of a close that must finish before its waiters go on
    VEC(struct waiter) waiters;
    uint64_t unheld_since; // its threads could wait no longer, and have run on since; or 0

    // What the kernel and pairing were last told.
    uint32_t flags;
    struct memory_watch watch;
    struct process_facts facts;
    bool has_facts;
};

struct traced *process_create(pid_t pid, enum process_role role);
// A child with its parent's plans, and no links yet.
struct traced *process_fork(const struct traced *parent, pid_t pid);
// Its links must be closed, and its waiters released.
void process_destroy(struct traced *process);

// It has become another program. Links stay, since that may have the same files.
void process_exec(struct traced *process);
// Makes the plan's files the process's own. `plans` are their states, in the same order. Files that
// it no longer has go to the end of the list, as `retired`.
void process_adopt(struct traced *process, const struct image_plan *plan,
                   struct plan_state *const *plans);
// For a file that it has unloaded, and whose links are closing.
void process_retire(struct traced *process, struct file_probes *file);
// Forgets the retired files whose links have closed.
void process_forget_retired(struct traced *process, struct probes *probes);

// Its file with this inode number, unless that is retired; or NULL.
struct file_probes *process_find_file(const struct traced *process, uint64_t inode);
// Whether it has code that the planner has not looked at.
bool process_has_new_code(const struct traced *process, const struct mappings *mappings);
// Whether any function or mark is to be probed in it.
bool process_is_active(const struct traced *process);
// Whether it has a link now.
bool process_has_links(const struct traced *process);
// Adds hazards to those of a process.
unsigned hazards_add(unsigned hazards, unsigned more);
