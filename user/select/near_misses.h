// The functions that someone may have meant by a name that matches none.
#pragma once

#include "select/image.h"
#include "select/pattern.h"

// Appends up to three, best first: "a, b (libb.so.1) or c". Appends nothing if none is close.
void near_misses_add(struct buf *out, const struct pattern *pattern, const struct image *image);
