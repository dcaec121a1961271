// What a record lacks, in words. Every report takes them from here.
#pragma once

#include "base/notice.h"
#include "query/model.h"

// Appends a line, `prefix` and a sentence, for each way in which the record is incomplete. There
// are never more than about twenty.
void omissions_describe(struct buf *out, const struct run_facts *facts, const char *prefix);
// The same as one notice, for a format that has no place for them.
void omissions_notify(const struct notices *notices, const struct run_facts *facts);
