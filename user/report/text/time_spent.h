// The sections of the text report on samples and waits. Each prints nothing where there are none.
#pragma once

#include "report/output.h"
#include "report/time_report.h"

void time_print(const struct time_report *report, struct output *out);
// Beneath a slow call: where it ran the most and where it waited the most.
void time_print_call(const struct profile *profile, struct output *out);
void time_print_next_command(const struct time_report *report, const struct run_facts *facts,
                             struct output *out);
