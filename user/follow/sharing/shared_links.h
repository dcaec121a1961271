// With --exe, the processes that run the file share its links. At each hit the kernel runs every
// link that has the place, so with one for each process a call would cost more the more there are.
// A shared link is for every process on the machine: see bystanders.h for the others.
#pragma once

#include "follow/functions.h"
#include "target/scope.h"

struct shared_link {
    struct link *link;
    uint64_t digest; // of its sites
    size_t users;
};

struct sharing {
    struct probes *probes;
    struct function_table *functions;
    const struct notices *notices;
    const struct scope *scope;
    bool is_possible; // see `sharing_is_possible`
    // Each process gets links of its own for now, since some process must have no breakpoints.
    bool suspended;
    pid_t obstacle; // the bystander for which it was suspended, or 0
    uint64_t epoch; // a link is shared only with those that ask for it in the same one
    VEC(struct shared_link) links;
    uint64_t close_ticket; // of the latest that was closed
};

// It takes multi-uprobe links, and a tracer that can see every process of the machine.
bool sharing_is_possible(const struct scope *scope, const struct features *features);
void sharing_deinit(struct sharing *sharing);

// Whether the plan is of the file that --exe names, and its links could ever be shared.
bool sharing_concerns(const struct sharing *sharing, const struct plan_state *plan);
// Whether they are to be shared now.
bool sharing_applies(const struct sharing *sharing, const struct plan_state *plan);
// Marks the file's plans as changed, if this changes anything. `why` is shown to the user.
void sharing_suspend(struct sharing *sharing, pid_t pid, const char *why);
void sharing_resume(struct sharing *sharing);
// Has the links replaced by new ones, which put back any breakpoints that a process has lost.
void sharing_renew(struct sharing *sharing);

bool sharing_has_link(const struct sharing *sharing, uint64_t digest);
// Opens the link unless it is open already, and counts one more user.
MUST_USE struct error *sharing_acquire(struct sharing *sharing, uint64_t digest,
                                       struct link_request request, struct link **link);
// The last user closes it, and gets the ticket of that; the others get 0.
uint64_t sharing_release(struct sharing *sharing, struct link *link, bool silence);
