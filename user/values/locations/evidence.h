// Says, for people, where each of a probe's values is read and why that place is trusted.
#pragma once

#include "values/values.h"

struct value_evidence {
    const char *name; // NULL for one without a name, such as a result
    const char *type;
    unsigned witnesses;
    // If some or all of it is not read: the marker that stands for that, and perhaps more on why.
    const char *marker, *doubt;
};

size_t capture_value_count(const struct capture *capture);
// The values are in the source's order. Appends the place, such as "rdi" or "[rsp+8]", to
// `out`; nothing if none of the value is read.
struct value_evidence capture_value_evidence(const struct capture *capture, size_t index,
                                             struct buf *out);
// Takes the first of the witnesses out of the set and returns its name; NULL if there are none.
const char *witnesses_next_name(unsigned *witnesses);
