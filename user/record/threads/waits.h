// Turns what the scheduler's BPF programs send into `wait` lines.
#pragma once

#include "record/captures.h"

struct waits;

// NULL if waits are not being recorded, which the other calls take too. The arguments outlive it.
struct waits *waits_create(struct probes *probes, struct captures *captures,
                           struct pipeline *pipeline);
void waits_destroy(struct waits *waits);

// For a process that was running before it was followed: its sleeping threads are waiting too.
void waits_adopt(struct waits *waits, pid_t pid);
// Just before the recording starts or resumes. Waits that are in progress count from then.
void waits_resume(struct waits *waits);
// Just after it pauses or stops. Those that are in progress will be written as open.
void waits_suspend(struct waits *waits);
// After each drain of the rings.
void waits_update(struct waits *waits);
// After the last: writes what remains.
void waits_finish(struct waits *waits);
