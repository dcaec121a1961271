// Makes sites: a place in a file, how to find the frame there, and a read list.
#pragma once

#include "plan/planner_state.h"

// A site that is being made. Operations of its own go in `ops`; the capture's follow them.
struct site_draft {
    struct site site;
    struct op_list ops;
    uint8_t g; // in Go code, the slot that holds the goroutine
};

// The frame is the stack pointer of the point's view.
struct site_draft site_begin(enum site_kind kind, const struct probe_point *point);
// A point whose view is the registers as they are.
struct probe_point site_point_unmoved(uint64_t address);
// The same, but false unless an instruction that can be probed starts there.
bool site_point_at(struct planned_file *file, uint64_t address, struct probe_point *point);
// Makes it a site of the goroutine that `draft->g` gives.
void site_in_goroutine(struct site_draft *draft, struct planned_file *file);
// The operations with which that finds the goroutine. Such a site of the file must exist.
void ops_find_goroutine(struct op_list *ops, uint8_t g, const struct planned_file *file);
// Frees the draft's list. The site lives as long as the planner.
struct site *site_finish(struct planner *planner, const struct planned_file *file,
                         struct site_draft *draft);

struct site_list site_list_copy(struct planner *planner, const site_vec *sites);
// For a process with a shadow stack. Each mark that is left out is noted as skipped.
struct site_list site_list_without_calls(struct planner *planner, const struct planned_file *file,
                                         struct site_list sites);
