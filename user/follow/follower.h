// Keeps the probes of each traced process in step with its files and with the plan.
#pragma once

#include "calls/pairing.h"
#include "follow/file_probes.h"
#include "plan/planner.h"
#include "probe/costs.h"
#include "target/objects.h"
#include "target/procfs.h"

struct follower_parts {
    struct planner *planner;
    struct objects *objects;
    struct probes *probes;
    struct pairing *pairing;
    struct function_table *functions;
    const struct probe_costs *costs;
    const struct notices *notices;
};

struct follower;

// It starts paused. The parts outlive it.
struct follower *follower_create(const struct follower_parts *parts);
void follower_destroy(struct follower *follower);

bool follower_has(const struct follower *follower, pid_t pid);
size_t follower_count(const struct follower *follower);
// Appends their ids.
void follower_list(const struct follower *follower, pid_list *pids);
// How many functions have probes, or would if it were not paused.
size_t follower_function_count(const struct follower *follower);

// Takes on the first process with the files that it has or is about to have, plans them and says
// what was chosen. Any mistake in the options is an error.
MUST_USE struct error *follower_add_first(struct follower *follower, pid_t pid,
                                          const object_list *files);
void follower_remove(struct follower *follower, pid_t pid);

enum process_change {
    PROCESS_FOUND, // it is new, or may have changed while nobody looked
    PROCESS_EXECUTED,
    PROCESS_EXECUTED_BY_THREAD, // not by its leader, so its links are dead
    PROCESS_LIBRARIES,
    PROCESS_DEEP,
};

// glibc's loader passes its gate once before it maps a program's libraries, and once after.
enum {
    LOADER_GATES_AT_START = 2
};

// Looks at the process again, taking it on if it is new, and brings its probes up to date. Where
// that fails and those that it has are no longer safe, it loses them all. A process that is gone is
// no error.
MUST_USE struct error *follower_update(struct follower *follower, pid_t pid,
                                       enum process_change change, struct probe_changes *changes);
// After probes were withdrawn, and their last events taken: ends the calls whose exits no probe
// would see.
void follower_end_unwatched_calls(struct follower *follower, pid_t pid);
// For a process whose probes the kernel has taken away: forgets them, and ends its open calls.
void follower_lose_probes(struct follower *follower, pid_t pid);
// Takes the parent's breakpoints out of a child that is not followed.
void follower_strip(struct follower *follower, pid_t parent, pid_t child);

// Brings every process's probes up to date with what is muted, and places them after a pause.
MUST_USE struct error *follower_place(struct follower *follower);
// Removes every probe.
void follower_pause(struct follower *follower);
