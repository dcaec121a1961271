// Shared by the files that implement thrown.h.
#pragma once

#include "decode/hit_data.h"
#include "plan/plan.h"
#include "runtimes/throw_capture.h"

// One thing that a hook sent.
struct thrown_part {
    bool sent; // some of it was read
    bool faulted;
    uint64_t address;
    struct buf bytes;
};

void thrown_part_deinit(struct thrown_part *part);
struct thrown_part thrown_part_read(const struct site *site, const struct hit_data *hit_data,
                                    enum throw_part which);

// Appends what follows "panic".
void thrown_describe_go(const struct site *site, const struct hit_data *hit_data, struct buf *out);
