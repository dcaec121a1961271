// Hostile text inside markup.
#pragma once

#include "base/buf.h"

// Each appends at most `width` printable characters of the text; a cut ends in "…".
// For an XML element's content or attribute.
void markup_add_xml(struct buf *out, struct slice text, size_t width);
// For the inside of a quoted Graphviz label.
void markup_add_dot(struct buf *out, struct slice text, size_t width);
