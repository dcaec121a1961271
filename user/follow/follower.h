// Keeps the probes of each traced process in step with its files, its memory and the budget. It
// does so on a thread of its own, which never waits for a disk, a terminal or the planner. So the
// threads that wait at gates don't either. The calls below are for one other thread.
#pragma once

#include "follow/budget.h"
#include "follow/planning.h"
#include "probe/gates.h"
#include "target/scope.h"

struct follower_options {
    // These belong to the follower's threads until `follower_stop`.
    struct planner *planner;
    struct objects *objects;
    struct probes *probes;
    struct budget_options budget;
    const struct scope *scope; // it outlives the follower
    bool follows_children;
    bool only_default; // the user selected no function and no mark
    bool no_calls;     // and the default selects nothing, so no process needs a plan
    const struct notices *notices;
};

struct follower;

// It begins paused, with the processes of the scope; `first` is the plan of one of them, or NULL.
// One that `awaits_exec` is a child of the tracer's, and gets its links before it becomes the
// program. Any other is running, and its descendants are followed too.
MUST_USE struct error *follower_create(const struct follower_options *options,
                                       const struct image_plan *first, bool awaits_exec,
                                       struct follower **follower);
// Stops it first, if need be.
void follower_destroy(struct follower *follower);

// Returns once every process has its probes, or sooner if that costs too much; the others then get
// a gap.
void follower_resume(struct follower *follower);
// Returns once no process has any.
void follower_pause(struct follower *follower);
// The same, and then it ends its threads. Updates may be left to take.
void follower_stop(struct follower *follower);
// Before the tracer stops itself: returns once no thread is seized, since that one would stay
// stopped too. None is seized until this is called again with `false`.
void follower_suspend(struct follower *follower, bool suspended);

// Polls as readable when `follower_next_update` has something.
int follower_updates_fd(const struct follower *follower);
// The caller destroys it. NULL if there is none.
struct update *follower_next_update(struct follower *follower);
// The answer to UPDATE_OPEN_CALLS: the functions' ids, as keys. It takes over the map.
void follower_answer_open_calls(struct follower *follower, struct map *functions);
// The answer to UPDATE_UNUSED: the plans of its files will not be read again.
void follower_confirm_unused(struct follower *follower, const struct update *update);

// How many functions have probes, or would if it were not paused.
size_t follower_function_count(const struct follower *follower);
// The CPU time that tracing has added to the program so far.
uint64_t follower_bill(const struct follower *follower);

typedef VEC(const struct function_plan *) function_plan_list;

// After `follower_stop`: appends the functions that the kernel would not probe.
void follower_list_refused(const struct follower *follower, function_plan_list *functions);
