// Probes in one file of one process.
#pragma once

#include "probe/multi_link.h"
#include "probe/probes.h"

typedef VEC(const struct site *) site_vec;

struct link_request {
    pid_t pid; // or, with multi-uprobe links, EVERY_PROCESS
    int file;
    // All uretprobes, or none. Where several share an address, the last runs first.
    struct site_list sites;
    bool silent; // the probes are set, but emit nothing and are not counted
    // The sites are entries, and each call that passes its filter gets its function's uretprobe.
    // Only this very link sees those calls return; a plain link of uretprobes sees any call's.
    bool session;
};

struct link;

// A newer link takes the hits that it shares with an older one. With no sites, `*link` is NULL.
MUST_USE struct error *link_open(struct probes *probes, const struct link_request *request,
                                 struct link **link);
// The CPU time that opening links has taken so far, in nanoseconds. Any thread may ask.
uint64_t links_opening_time(const struct probes *probes);
// Stops the link's events at once. Not for a link that a newer one replaces: a hit that began
// before the newer one existed would be lost.
void link_silence(struct probes *probes, const struct link *link);
// Returns at once, with a ticket; the probes go soon after. NULL is no link, and gives 0.
uint64_t link_close(struct probes *probes, struct link *link);

// Whether that close, and every earlier one, has finished. The kernel takes up to 100 ms for each,
// nearly all of it after the breakpoints have gone.
bool links_are_closed(struct probes *probes, uint64_t ticket);
// The ticket of the latest close.
uint64_t links_last_ticket(const struct probes *probes);
void links_wait_closed(struct probes *probes);

// After `link_open` failed: appends the sites whose instructions the kernel will not probe.
void link_find_refused(struct probes *probes, const struct link_request *request,
                       site_vec *refused);
