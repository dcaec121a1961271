// Which processes the user asked for: some by id, all that run a file, or all in a cgroup.
#pragma once

#include <sys/stat.h>

#include "base/notice.h"
#include "target/procfs.h"

enum scope_kind {
    SCOPE_PIDS,
    SCOPE_EXE,
    SCOPE_CGROUP,
};

struct scope {
    enum scope_kind kind;
    pid_list pids;    // of SCOPE_PIDS
    const char *path; // of the other two

    // Set by `scope_resolve`.
    struct stat file;   // what the path names
    uint64_t cgroup_id; // as BPF knows it; 0 in a hierarchy of version 1, which it can't see
};

void scope_deinit(struct scope *scope);

// Checks that what it names is there. A thread's id becomes that of its process.
MUST_USE struct error *scope_resolve(struct scope *scope, const struct notices *notices);

// Appends the processes that are in it now. They never include this one or a kernel thread.
void scope_list(const struct scope *scope, pid_list *pids);
// Whether it is a SCOPE_EXE, and the process runs its file.
bool scope_is_run_by(const struct scope *scope, pid_t pid);
// Whether it is a SCOPE_EXE, and the descriptor is of its file.
bool scope_is_file(const struct scope *scope, int fd);
