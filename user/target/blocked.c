#include "target/blocked.h"

#include "target/procfs.h"

static bool read_own_file(pid_t tid, const char *name, struct buf *out) {
    AUTO_FREE char *path = str_format("task/%d/%s", tid, name);
    AUTO(error_destroyp) struct error *error = procfs_read(tid, path, out);
    return !error;
}

// The sum of the voluntary and the nonvoluntary ones.
static uint64_t count_switches(pid_t tid) {
    static const char key[] = "voluntary_ctxt_switches:\t";
    AUTO(buf_deinit) struct buf status = {0};
    uint64_t count = 0;
    if (read_own_file(tid, "status", &status))
        for (const char *at = buf_text(&status); (at = strstr(at, key));)
            count += strtoull(at += strlen(key), NULL, 10);
    return count;
}

// The line is "running", or the call's number, its arguments if any, and then sp and pc.
static bool read_position(pid_t tid, struct blocked_thread *thread) {
    AUTO(buf_deinit) struct buf line = {0};
    if (!read_own_file(tid, "syscall", &line))
        return false;
    char *at;
    thread->syscall = strtol(buf_text(&line), &at, 10);
    thread->sp = thread->pc = 0;
    for (size_t i = 0; *at == ' '; i++) {
        thread->sp = thread->pc;
        thread->pc = strtoull(at + 1, &at, 16);
        if (i < ARRAY_SIZE(thread->arguments))
            thread->arguments[i] = thread->pc;
    }
    return thread->sp && thread->pc;
}

bool blocked_thread_read(pid_t tid, struct blocked_thread *thread) {
    thread->switches = count_switches(tid);
    return read_position(tid, thread);
}

bool blocked_thread_stayed(pid_t tid, const struct blocked_thread *thread) {
    struct blocked_thread now;
    return read_position(tid, &now) && now.sp == thread->sp && now.pc == thread->pc &&
           count_switches(tid) == thread->switches;
}

const char *syscall_name(long number) {
    static const char *const names[] = {
#include <syscall_names.inc>
    };
    return number >= 0 && (size_t)number < ARRAY_SIZE(names) ? names[number] : NULL;
}
