// The lives of the traced processes and their threads, as the record tells them.
#pragma once

#include "follow/updates.h"
#include "record/pipeline.h"
#include "record/threads/crashes.h"
#include "target/scope.h"

// The process that was started, or the first that --pid names.
struct root {
    pid_t pid; // 0 with --exe and --cgroup
    bool ended;
    int status; // a wait status
};

struct processes;

// The root is not announced if it is a child of the tracer's. The pointers outlive the result.
struct processes *processes_create(const struct scope *scope, bool is_child,
                                   struct pipeline *pipeline, struct probes *probes);
void processes_destroy(struct processes *processes);

const struct root *processes_root(const struct processes *processes);
// When the last of the processes that were started or named by id ended; 0 until then.
uint64_t processes_end_time(const struct processes *processes);
// "process 42 and 3 descendants", which the caller frees.
char *processes_describe(const struct processes *processes);
// For a root that is the tracer's child, whose status is surer from waiting for it.
void processes_set_root_status(struct processes *processes, int status);
bool processes_has(const struct processes *processes, pid_t pid);
size_t processes_count(const struct processes *processes);
// Where the stacks for their fatal signals are kept.
struct crashes *processes_crashes(struct processes *processes);
// Appends their ids, those that the user gave first.
void processes_list(const struct processes *processes, pid_list *pids);

// Takes an UPDATE_EVENT of the kind RECORD_PROC.
void processes_apply_update(struct processes *processes, const struct update *update);
// Takes an event of the control ring. One that comes before its process's fork has been told waits
// for that, until `processes_flush` is called with a later time.
void processes_apply_control(struct processes *processes, const struct control_event *event);
void processes_flush(struct processes *processes, uint64_t before);

// 128+N after signal N.
int exit_code_of(int wait_status);
