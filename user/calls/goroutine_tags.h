// A goroutine inherits the tag that its `go` statement ran under.
#pragma once

#include "calls/pairing.h"

struct process;

// JSON; empty if it inherited none.
struct slice goroutine_inherited_tag(const struct pairing *pairing, uint32_t pid, uint64_t id);
// Its innermost open call, or NULL.
const struct call *goroutine_innermost(const struct pairing *pairing, uint32_t pid, uint64_t id);

// Takes the event of a SITE_KIND_GO_START.
void goroutine_tags_pass(struct pairing *pairing, const struct call_event *event);
void goroutine_tags_clear(struct process *process);
