// Whether a value of one run is the same as a value of another, ignoring what differs between any
// two runs, such as addresses and process ids.
#pragma once

#include "base/map.h"
#include "query/stable.h"

struct value_compare {
    const struct map *ids[2]; // each run's process and thread ids
    enum number_kind numbers;
    // Where `path` is not NULL, a difference appends its place (".config.ports[2]") and sets these.
    struct buf *path;
    struct slice unlike[2];
};

// Takes values from stable_add_value. One that is absent or unreadable is like any other.
bool values_alike(struct value_compare *compare, struct slice a, struct slice b);
