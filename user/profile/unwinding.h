// The thread that turns copies of stacks into named frames. It is given the changes of mappings and
// the copies in the order in which they happened, and so knows each process as it was then. None of
// these calls waits for it.
#pragma once

#include "elf/object.h"
#include "probe/clocks.h"
#include "profile/stack_capture.h"

// The sender owns it, but touches nothing but `done` until that is set.
struct unwind_request {
    struct stack_copy *copy; // the thread destroys it
    pid_t pid;
    bool in_kernel;
    bool is_sample; // of CPU time, which may be a probe's although it is not in the kernel
    struct numbered_stack *stack; // the answer
    _Atomic bool done;
};

struct unwinding;

// `search` is copied. `clocks` are started for the processes that are adopted; it may be NULL.
MUST_USE struct error *unwinding_create(const struct debug_search *search, struct clocks *clocks,
                                        struct unwinding **unwinding);
// Every request must be done. The names in the stacks end with it.
void unwinding_destroy(struct unwinding *unwinding);

// `size` is that of the record.
void unwinding_add_mapping(struct unwinding *unwinding, const struct mapping_event *event,
                           size_t size);
// For a process that was running before it was followed.
void unwinding_adopt(struct unwinding *unwinding, pid_t pid);
// Some changes of mappings were lost.
void unwinding_forget_mappings(struct unwinding *unwinding);
void unwinding_request(struct unwinding *unwinding, struct unwind_request *request);

// The size of the copies that wait.
uint64_t unwinding_backlog(const struct unwinding *unwinding);
// This one waits, until the thread has done all that it was given.
void unwinding_finish(struct unwinding *unwinding);
