// Checkpoints: at a source line, an address, a USDT probe, or the start of an inlined copy.
#pragma once

#include "plan/sites.h"

// Reads the --mark options. In mark_options.c.
MUST_USE struct error *marks_parse(struct planner *planner);
// The sites in this file, by address. `chosen` is as for plan/inlined_marks.h.
struct site_list marks_plan(struct planner *planner, const struct image *image,
                            struct planned_file *file, const choice_list *chosen);

// ---- For making the sites of marks ----

struct mark_site {
    uint64_t address;
    uint64_t order; // among those at its address
    const struct site *site;
};

typedef VEC(struct mark_site) mark_site_list;

// Also says whose values are read there. False, and noted as skipped, if no probe can go there.
bool mark_site_begin(struct planner *planner, struct planned_file *file, const char *name,
                     uint64_t address, struct site_draft *draft, struct value_subject *subject);
void mark_site_finish(struct planner *planner, struct planned_file *file, struct site_draft *draft,
                      uint64_t order, mark_site_list *sites);
