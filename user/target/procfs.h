// What /proc says about a process. A thread's id serves as a `pid` too.
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "base/buf.h"
#include "base/error.h"
#include "base/vec.h"

typedef VEC(pid_t) pid_list;

bool pid_list_has(const pid_list *pids, pid_t pid);

// Fails unless /proc shows this process's own pid namespace.
MUST_USE struct error *procfs_check(void);
// Whether that is the machine's first namespace, which has every process.
bool procfs_shows_all(void);
// Appends every process.
void procfs_processes(pid_list *processes);

// Appends the contents of /proc/PID/NAME.
MUST_USE struct error *procfs_read(pid_t pid, const char *name, struct buf *out);
// The target of the link /proc/PID/NAME, which the caller frees; or NULL.
char *procfs_link(pid_t pid, const char *name);

struct process_status {
    char name[64];
    char state; // as ps shows it
    pid_t process, parent;
    bool kernel_thread;
};

// False if there is no such process or thread.
bool procfs_status(pid_t pid, struct process_status *status);

// The thread that ptraces this one, or 0.
pid_t procfs_ptracer(pid_t tid);

// The CPU time of all of its threads so far, in nanoseconds; 0 if it has gone.
uint64_t procfs_cpu_time(pid_t pid);

// The NUL-separated words of "cmdline" or "environ".
struct word_list {
    struct buf text;
    VEC(const char *) words;
};

// Empty if they can't be read.
void word_list_init(pid_t pid, const char *name, struct word_list *list);
void word_list_deinit(struct word_list *list);
// The value of a variable in an environment, or NULL.
const char *word_list_variable(const struct word_list *list, const char *name);

void procfs_threads(pid_t pid, pid_list *threads);
// `pid` itself, unless that thread has exited and another lives on.
pid_t procfs_live_thread(pid_t pid);
// Appends the children of the listed processes, then theirs, and so on, where not yet listed. This
// process and its own descendants are left out.
void procfs_add_descendants(pid_list *processes);
