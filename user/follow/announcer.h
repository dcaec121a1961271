// Tells the record of processes as they come and go. It also remembers the paths of the programs
// and directories that the kernel knows by their stamps, for the execs that pass without a gate.
#pragma once

#include "follow/updates.h"
#include "probe/gates.h"
#include "target/procfs.h"

// All zeros but the first two to begin with.
struct announcer {
    struct probes *probes;
    struct updates *updates;
    struct map paths; // by stamp
};

void announcer_deinit(struct announcer *announcer);

void announce_attach(struct announcer *announcer, pid_t pid, const struct process_status *status);
void announce_fork(struct announcer *announcer, const struct control_event *event);
void announce_exec(struct announcer *announcer, const struct hold *hold);
void announce_exit(struct announcer *announcer, const struct control_event *event);
// For a process whose exit was not seen.
void announce_vanished(struct announcer *announcer, pid_t pid);

// For an exec that is still held, and whose program has nothing to probe: later ones of that
// program in that directory pass, and the process gets these flags.
void announcer_learn_exec(struct announcer *announcer, const struct control_event *event,
                          uint32_t flags);
