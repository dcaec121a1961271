// The functions whose calls one of two runs did not record, or not all of them.
#pragma once

#include "report/forest.h"

// Hides their calls in both forests, which are not yet linked. How many calls a muted function got
// to record is a matter of timing, and so is which functions were left unprobed.
void hide_unrecorded(struct forest *a, struct forest *b);
