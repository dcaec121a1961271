// What an HTML report leads with, as viewer/run.js takes it. A call is named by its serial.
#pragma once

#include "query/outliers.h"
#include "report/findings.h"

// As members of the JSON object that is open.
void html_findings_put(struct buf *out, const struct findings *findings,
                       const struct outliers *outliers);
