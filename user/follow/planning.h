// Plans the files of a process on a thread of its own, so that reading a large library holds up
// only the process that loads it.
#pragma once

#include "plan/planner.h"
#include "target/objects.h"

// The planner's answer for one process. It is not changed afterwards.
struct image_plan {
    pid_t pid;
    uint64_t request;    // its number
    struct error *error; // why the files could not be read; there is then nothing below
    struct error *option_error;
    VEC(const struct file_plan *) files; // the main program first
    VEC(uint64_t) inodes;                // of all the code that was looked at, ELF or not
    unsigned hazards;
    // What the process's code asks of the C library: their hooks are of no use otherwise.
    bool uses_longjmp, ends_threads;
    bool wanted; // something could be selected before its next exec
    uint64_t duration;
};

void image_plan_destroy(struct image_plan *plan);
DEFINE_GUARD(struct image_plan *, image_plan_destroy)

// Plans these files on the caller's thread. The planner's own thread must not exist yet.
struct image_plan *image_plan_create(struct planner *planner, pid_t pid, enum process_role role,
                                     const object_list *files);

// The same for another process that the user named, for the sake of any error in the options.
MUST_USE struct error *image_check_options(struct planner *planner, pid_t pid,
                                           const object_list *files);

struct plan_request {
    pid_t pid;
    enum process_role role;
    // It has just called exec. The libraries decide how the program's own functions are probed, so
    // those that it will load are planned too.
    bool is_starting;
    object_list expected; // files of that kind that it has yet to map
    object_list in_use;   // by any process; the other files may be closed
};

struct planning;

// The planner and the objects belong to its thread until it is destroyed.
MUST_USE struct error *planning_create(struct planner *planner, struct objects *objects,
                                       struct planning **planning);
void planning_destroy(struct planning *planning);

// Takes over the request's lists, and returns the request's number, which is never 0.
uint64_t planning_ask(struct planning *planning, struct plan_request *request);
// Polls as readable when `planning_next` has something.
int planning_fd(const struct planning *planning);
// The next answer, which the caller owns; or NULL.
struct image_plan *planning_next(struct planning *planning);
