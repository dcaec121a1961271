// The findings as text: briefly for the text report, and whole as the format `stacks`.
#pragma once

#include "report/findings.h"
#include "report/output.h"

enum {
    TEXT_CALL_WIDTH = 90, // the widest that a call is shown in the text report
    TEXT_CALLS_KEPT = 6,  // of each lane
};

void stuck_print(const struct findings *findings, const struct run_facts *facts,
                 struct output *out);
