// Shows a plan, for `tracer list`.
#pragma once

#include "plan/planner.h"

struct listing {
    struct planner *planner;
    const struct image *image;
    bool shows_usdt; // in the text; JSON always has the probes
    struct hazards hazards;
    VEC(const struct file_plan *) files; // those in which something is probed
};

void listing_add_text(struct buf *out, const struct listing *listing);
void listing_add_json(struct buf *out, const struct listing *listing);
