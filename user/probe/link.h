// Probes in one file of one process.
#pragma once

#include "probe/probes.h"

typedef VEC(const struct site *) site_vec;

struct link_request {
    pid_t pid;
    int file;
    // All uretprobes, or none. Where several share an address, the last runs first.
    struct site_list sites;
    bool silent; // the probes are set, but emit nothing
};

struct link;

// A newer link takes the hits that it shares with an older one. With no sites, `*link` is NULL.
MUST_USE struct error *link_open(struct probes *probes, const struct link_request *request,
                                 struct link **link);
// Returns at once; the probes go soon after.
void link_close(struct probes *probes, struct link *link);
void links_wait_closed(struct probes *probes);

// After `link_open` failed: appends the sites whose instructions the kernel will not probe.
void link_find_refused(struct probes *probes, const struct link_request *request,
                       site_vec *refused);
