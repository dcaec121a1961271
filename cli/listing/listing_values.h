// The part of `tracer list` that says where each value is read, and on what evidence.
#pragma once

#include "plan/plan.h"

// A line for each value. A function without types has none.
void function_values_add_text(struct buf *out, const struct function_plan *function);
void mark_values_add_text(struct buf *out, const struct site *mark);
// The keys `arguments` and `results`; and `values`.
void function_values_put_json(struct buf *out, const struct function_plan *function);
void mark_values_put_json(struct buf *out, const struct site *mark);
