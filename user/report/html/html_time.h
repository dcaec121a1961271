// Where the time went, as viewer/time.js and viewer/flame.js take it.
#pragma once

#include "report/time_report.h"

// As a member of the JSON object that is open.
void html_time_put(struct buf *out, const struct time_report *report,
                   const struct run_facts *facts);
