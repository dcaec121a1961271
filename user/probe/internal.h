// What the files of this folder share.
#pragma once

#include <tracer.skel.h>

#include "base/map.h"
#include "probe/probes.h"

struct probes {
    struct tracer_bpf *skeleton;
    struct features features;
    struct ring call_ring, control_ring;
    struct closer *closer;
    struct nudgers *nudgers; // started for the first site that reads vector registers

    VEC(struct added_site {
        const struct site *site;
        uint32_t first_op;
    }) sites;                 // by id
    struct text_map op_lists; // each distinct read list, to where it starts plus one
    uint32_t op_count;
    uint32_t generation; // of the newest link
};
