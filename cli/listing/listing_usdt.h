// The USDT probes of a program and its libraries, for `tracer list`.
#pragma once

#include "select/image.h"

// Leaves out those of libc and its like, unless that is the file that is listed.
void usdt_listing_add_text(struct buf *out, const struct image *image);
// The member `usdt`, with those of every file.
void usdt_listing_put_json(struct buf *out, const struct image *image);
