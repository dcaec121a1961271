// Turns a snapshot into JSON.
#pragma once

#include "base/buf.h"
#include "base/error.h"

// Appends the one MessagePack value in `bytes`, with values written as the records write them.
// Anything else is an error that says where, and appends nothing.
MUST_USE struct error *snapshot_to_json(struct slice bytes, struct buf *out);
