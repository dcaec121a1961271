#include "target/procfs.h"

#include <dirent.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>
#include <time.h>

#include "base/io.h"
#include "base/map.h"
#include "base/text.h"
#include "base/units.h"

enum {
    LARGEST_FILE = 256 << 20,
    KERNEL_THREAD_FLAG = 0x200000, // PF_KTHREAD
};

DEFINE_GUARD(DIR *, closedir)

bool pid_list_has(const pid_list *pids, pid_t pid) {
    VEC_FOREACH (listed, pids)
        if (*listed == pid)
            return true;
    return false;
}

bool procfs_shows_all(void) {
    static const ino_t first_namespace = 0xEFFFFFFC; // PROC_PID_INIT_INO
    struct stat own;
    return stat("/proc/self/ns/pid", &own) == 0 && own.st_ino == first_namespace;
}

struct error *procfs_check(void) {
    char self[16] = {0};
    if (readlink("/proc/self", self, sizeof self - 1) > 0 && strtol(self, NULL, 10) == getpid())
        return NULL;
    return error_hint(error_create("/proc does not show this pid namespace"),
                      "mount it: mount -t proc proc /proc");
}

struct error *procfs_read(pid_t pid, const char *name, struct buf *out) {
    AUTO_FREE char *path = str_format("/proc/%d/%s", pid, name);
    return io_read_path(path, LARGEST_FILE, out);
}

static bool try_read(pid_t pid, const char *name, struct buf *out) {
    AUTO(error_destroyp) struct error *error = procfs_read(pid, name, out);
    return !error;
}

char *procfs_link(pid_t pid, const char *name) {
    AUTO_FREE char *path = str_format("/proc/%d/%s", pid, name);
    char target[PATH_MAX];
    ssize_t length = readlink(path, target, sizeof target);
    return length < 0 ? NULL : str_copy_n(target, length);
}

// All of the status but `process`.
static bool read_stat(pid_t pid, struct process_status *status) {
    AUTO(buf_deinit) struct buf stat = {0};
    AUTO_FREE char *name = str_format("task/%d/stat", pid);
    if (!try_read(pid, name, &stat))
        return false;
    // The name is in parentheses, and may hold any.
    const char *open = strchr(buf_text(&stat), '('), *close = strrchr(buf_text(&stat), ')');
    unsigned flags;
    if (!open || !close ||
        sscanf(close, ") %c %d %*d %*d %*d %*d %u", &status->state, &status->parent, &flags) != 3)
        return false;
    snprintf(status->name, sizeof status->name, "%.*s", (int)(close - open - 1), open + 1);
    status->kernel_thread = flags & KERNEL_THREAD_FLAG;
    return true;
}

bool procfs_status(pid_t pid, struct process_status *status) {
    AUTO(buf_deinit) struct buf text = {0};
    if (!read_stat(pid, status) || !try_read(pid, "status", &text))
        return false;
    const char *line = strstr(buf_text(&text), "\nTgid:");
    return line && sscanf(line, "\nTgid: %d", &status->process) == 1;
}

pid_t procfs_ptracer(pid_t tid) {
    AUTO(buf_deinit) struct buf text = {0};
    const char *line =
        try_read(tid, "status", &text) ? strstr(buf_text(&text), "\nTracerPid:") : NULL;
    return line ? (pid_t)strtol(line + strlen("\nTracerPid:"), NULL, 10) : 0;
}

uint64_t procfs_cpu_time(pid_t pid) {
    clockid_t clock;
    struct timespec time;
    if (clock_getcpuclockid(pid, &clock) || clock_gettime(clock, &time))
        return 0;
    return time.tv_sec * SECOND + time.tv_nsec;
}

void word_list_init(pid_t pid, const char *name, struct word_list *list) {
    *list = (struct word_list){0};
    try_read(pid, name, &list->text);
    const char *text = buf_text(&list->text);
    for (size_t at = 0; at < list->text.length; at += strlen(text + at) + 1)
        VEC_PUSH(&list->words, text + at);
}

void word_list_deinit(struct word_list *list) {
    buf_deinit(&list->text);
    vec_deinit(&list->words);
}

const char *word_list_variable(const struct word_list *list, const char *name) {
    VEC_FOREACH (word, &list->words)
        if (text_starts_with(*word, name) && (*word)[strlen(name)] == '=')
            return *word + strlen(name) + 1;
    return NULL;
}

static void list_numbered(const char *path, pid_list *pids) {
    AUTO(closedirp) DIR *directory = opendir(path);
    for (const struct dirent *entry; directory && (entry = readdir(directory));) {
        pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);
        if (pid > 0)
            VEC_PUSH(pids, pid);
    }
}

void procfs_processes(pid_list *processes) {
    list_numbered("/proc", processes);
}

void procfs_threads(pid_t pid, pid_list *threads) {
    AUTO_FREE char *path = str_format("/proc/%d/task", pid);
    list_numbered(path, threads);
}

static bool is_alive(pid_t tid) {
    struct process_status status;
    return read_stat(tid, &status) && status.state != 'Z' && status.state != 'X';
}

pid_t procfs_live_thread(pid_t pid) {
    AUTO(vec_deinit) pid_list threads = {0};
    if (!is_alive(pid))
        procfs_threads(pid, &threads);
    VEC_FOREACH (tid, &threads)
        if (is_alive(*tid))
            return *tid;
    return pid;
}

void procfs_add_descendants(pid_list *processes) {
    AUTO(vec_deinit) pid_list all = {0};
    procfs_processes(&all);
    AUTO_FREE pid_t *parents = mem_zeroed(all.count, sizeof *parents);
    for (size_t i = 0; i < all.count; i++) {
        struct process_status status;
        if (all.items[i] != getpid() && read_stat(all.items[i], &status))
            parents[i] = status.parent;
    }
    AUTO(map_deinit) struct map listed = {0};
    VEC_FOREACH (pid, processes)
        map_put(&listed, *pid, processes);
    for (size_t next = 0; next < processes->count; next++)
        for (size_t i = 0; i < all.count; i++)
            if (parents[i] == processes->items[next] && !map_get(&listed, all.items[i]))
                VEC_PUSH(processes, all.items[i]);
}
