// The section of the text report on the programs that ran. Under `make` or a shell script, most of
// them have no probes, and this is all that tells what the command did.
#pragma once

#include "base/map.h"
#include "query/model.h"
#include "report/output.h"

// All zeros is an empty one.
struct program_table {
    VEC(struct program_row *) rows;
    struct text_map by_name;
    struct map running; // `struct execution`, by pid
    uint64_t executions;
};

void program_table_deinit(struct program_table *table);
// Takes a `proc` line.
void program_table_add(struct program_table *table, const struct record *record);
// Prints nothing unless several programs were started. Those still running count up to `end`.
void program_table_print(struct program_table *table, uint64_t end, struct output *out);
