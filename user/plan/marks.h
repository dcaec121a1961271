// Checkpoints: --mark FILE:LINE[=NAME][,VARIABLE...] and --mark usdt:PROVIDER:NAME.
#pragma once

#include "plan/planner_state.h"

// Reads --mark into the planner.
MUST_USE struct error *marks_parse(struct planner *planner);
struct site_list marks_plan(struct planner *planner, struct planned_file *file);
