// A function's arguments, with what --buffer, --read, --tag and --where add to them.
#pragma once

#include "values/locations/gate.h"
#include "values/value_planner.h"

// `error` gets the first mistake in those options, unless it has one.
struct value_list *arguments_plan(struct value_planner *planner,
                                  const struct value_subject *subject,
                                  const struct function_locations *located, struct error **error);
