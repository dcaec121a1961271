// What the files of this folder share.
#pragma once

#include <tracer.skel.h>

#include "base/map.h"
#include "probe/probes.h"

struct added_site {
    const struct site *_Atomic site;
    uint32_t first_op;
};

struct probes {
    struct tracer_bpf *skeleton;
    struct features features;
    struct ring call_ring, control_ring, capture_ring;
    uint32_t syscall_cost;   // what the watch adds to one, in nanoseconds
    struct nudgers *nudgers; // started for the first site that reads vector registers

    struct added_site *sites; // by id. It never moves, since another thread reads it.
    const uint64_t *site_hits;
    struct text_map op_lists; // each distinct read list, to where it starts plus one
    struct map routines;      // the same for routines, by id
    uint32_t op_count;

    uint32_t generation;          // of the newest link
    bool slots_taken[LINK_SLOTS]; // by the generations of the links that exist
    VEC(struct link *) closing;   // oldest first
    uint64_t close_count;
    _Atomic uint64_t opening_time;
};
