#include "target/scope.h"

#include <errno.h>
#include <fts.h>
#include <linux/magic.h>
#include <sys/vfs.h>

#include "base/io.h"
#include "base/text.h"

enum {
    LARGEST_PROCESS_LIST = 64 << 20
};

DEFINE_GUARD(FTS *, fts_close)

void scope_deinit(struct scope *scope) {
    vec_deinit(&scope->pids);
}

static bool is_same_file(const struct stat *a, const struct stat *b) {
    return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

bool scope_is_file(const struct scope *scope, int fd) {
    struct stat file;
    return scope->kind == SCOPE_EXE && fstat(fd, &file) == 0 && is_same_file(&file, &scope->file);
}

bool scope_is_run_by(const struct scope *scope, pid_t pid) {
    if (scope->kind != SCOPE_EXE)
        return false;
    AUTO_FREE char *link = str_format("/proc/%d/exe", procfs_live_thread(pid));
    struct stat file;
    return stat(link, &file) == 0 && is_same_file(&file, &scope->file);
}

// ---- Listing ----

static void list_runners(const struct scope *scope, pid_list *pids) {
    AUTO(vec_deinit) pid_list all = {0};
    procfs_processes(&all);
    VEC_FOREACH (pid, &all)
        if (*pid != getpid() && scope_is_run_by(scope, *pid))
            VEC_PUSH(pids, *pid);
}

static void list_one_cgroup(const char *directory, pid_list *pids) {
    AUTO_FREE char *path = str_format("%s/cgroup.procs", directory);
    AUTO(buf_deinit) struct buf text = {0};
    // It may have been removed since, and a threaded cgroup leaves the list to its parent.
    error_destroy(io_read_path(path, LARGEST_PROCESS_LIST, &text));
    char *end;
    for (const char *line = buf_text(&text);; line = end) {
        pid_t pid = (pid_t)strtol(line, &end, 10); // 0 for one outside this pid namespace
        if (end == line)
            break;
        struct process_status status;
        if (pid && pid != getpid() && procfs_status(pid, &status) && !status.kernel_thread)
            VEC_PUSH(pids, pid);
    }
}

static void list_cgroups(const struct scope *scope, pid_list *pids) {
    char *roots[] = {(char *)scope->path, NULL};
    AUTO(fts_closep)
    FTS *walk = fts_open(roots, FTS_COMFOLLOW | FTS_PHYSICAL | FTS_NOCHDIR | FTS_NOSTAT, NULL);
    for (const FTSENT *entry; walk && (entry = fts_read(walk));)
        if (entry->fts_info == FTS_D)
            list_one_cgroup(entry->fts_path, pids);
}

void scope_list(const struct scope *scope, pid_list *pids) {
    VEC_FOREACH (pid, &scope->pids)
        VEC_PUSH(pids, *pid);
    if (scope->kind == SCOPE_EXE)
        list_runners(scope, pids);
    else if (scope->kind == SCOPE_CGROUP)
        list_cgroups(scope, pids);
}

// ---- Resolving ----

static struct error *resolve_pid(pid_t *pid, const struct notices *notices) {
    struct process_status status;
    if (!procfs_status(*pid, &status))
        return error_hint(error_create("there is no process %d", *pid),
                          "`ps -e` lists the processes that this namespace can see");
    if (status.kernel_thread)
        return error_create("process %d (%s) is a kernel thread, and runs no program", *pid,
                            status.name);
    if (status.process == getpid())
        return error_create("process %d is this tracer", *pid);
    if (status.state == 'Z' && procfs_live_thread(*pid) == *pid)
        return error_create("process %d (%s) has already ended", *pid, status.name);
    if (status.process != *pid)
        notice(notices, NOTICE_INFO, "%d is a thread of process %d", *pid, status.process);
    *pid = status.process;
    return NULL;
}

static struct error *resolve_pids(struct scope *scope, const struct notices *notices) {
    AUTO(vec_deinit) pid_list given = scope->pids;
    scope->pids = (pid_list){0};
    VEC_FOREACH (pid, &given) {
        TRY(resolve_pid(pid, notices));
        if (!pid_list_has(&scope->pids, *pid))
            VEC_PUSH(&scope->pids, *pid);
    }
    return NULL;
}

// After an upgrade, the server that the user means still runs the file that was there before.
static void tell_of_replaced_file(const struct scope *scope, const struct notices *notices) {
    AUTO_FREE char *path = realpath(scope->path, NULL);
    AUTO_FREE char *deleted = str_format("%s (deleted)", path ?: scope->path);
    AUTO(vec_deinit) pid_list all = {0};
    procfs_processes(&all);
    VEC_FOREACH (pid, &all) {
        AUTO_FREE char *program = procfs_link(*pid, "exe");
        if (program && text_equal(program, deleted)) {
            notice(notices, NOTICE_INFO,
                   "process %d runs an earlier file of that name, and is left out\n"
                   "  --exe /proc/%d/exe takes the processes that run that one",
                   *pid, *pid);
            return;
        }
    }
}

static struct error *resolve_exe(struct scope *scope, const struct notices *notices) {
    if (stat(scope->path, &scope->file))
        return error_errno(errno, "--exe: can't read '%s'", scope->path);
    if (!S_ISREG(scope->file.st_mode) || !(scope->file.st_mode & (S_IXUSR | S_IXGRP | S_IXOTH)))
        return error_hint(error_create("--exe: '%s' is not a program", scope->path),
                          "for a library, name a program that uses it, and add -f 'LIBRARY:*'");
    if (scope_is_run_by(scope, getpid()))
        return error_create("--exe: '%s' is this tracer", scope->path);
    tell_of_replaced_file(scope, notices);
    return NULL;
}

static struct error *resolve_cgroup(struct scope *scope) {
    static const char hint[] = "give its directory under /sys/fs/cgroup; /proc/PID/cgroup shows "
                               "which a process is in";
    struct statfs system;
    if (stat(scope->path, &scope->file) || statfs(scope->path, &system))
        return error_hint(error_errno(errno, "--cgroup: can't read '%s'", scope->path), hint);
    if (!S_ISDIR(scope->file.st_mode) ||
        (system.f_type != CGROUP2_SUPER_MAGIC && system.f_type != CGROUP_SUPER_MAGIC))
        return error_hint(error_create("--cgroup: '%s' is not a cgroup", scope->path), hint);
    scope->cgroup_id = system.f_type == CGROUP2_SUPER_MAGIC ? scope->file.st_ino : 0;
    return NULL;
}

struct error *scope_resolve(struct scope *scope, const struct notices *notices) {
    return scope->kind == SCOPE_PIDS  ? resolve_pids(scope, notices)
           : scope->kind == SCOPE_EXE ? resolve_exe(scope, notices)
                                      : resolve_cgroup(scope);
}
