// For --stack: the stack that was taken at a call's entry arrives just before the call's own event.
#pragma once

#include "record/captures.h"

// From now on, each such stack is given to pairing, for its thread's next call.
void call_stacks_listen(struct pairing *pairing, struct captures *captures);
