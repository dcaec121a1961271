// What a hit on the language runtime does to the open calls: switches of stack, longjmp, exceptions
// and panics.
#pragma once

#include "calls/stacks.h"

void runtime_event_apply(struct pairing *pairing, struct thread *thread, const struct hit *hit);
