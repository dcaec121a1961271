// The part of an HTML report that is the same for every run: the viewer in viewer/.
#pragma once

#include "base/buf.h"

// All that comes before the run's data elements, and all that follows them.
void page_add_start(struct buf *out);
void page_add_end(struct buf *out);

void page_add_base64(struct buf *out, const void *data, size_t length);
