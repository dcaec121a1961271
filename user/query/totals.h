// The `totals` lines of a record that holds only some of its calls. All zeros is empty.
#pragma once

#include "query/stats.h"

struct totals_index {
    VEC(struct function_totals *) functions; // by the function's index; NULL if it has none
};

void totals_index_deinit(struct totals_index *index);
// Each line replaces the function's earlier ones in the same run.
void totals_index_add(struct totals_index *index, struct traced_function *function,
                      const struct record *line);
// Adds the run's totals to those of earlier runs, and to `facts`.
void totals_index_end_run(struct totals_index *index, struct run_facts *facts);

// Call after the walk and before sorting. Where the record has totals that the walk's filters can
// be applied to, they take the place of what the recorded calls add up to.
void stats_take_totals(struct stats *stats, const struct run_facts *facts);
// The calls that have ended, and with `open` the others too.
uint64_t stats_call_count(const struct stats *stats, bool open);
