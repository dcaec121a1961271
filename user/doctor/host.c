#include "doctor/host.h"

#include <errno.h>
#include <linux/capability.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "base/io.h"
#include "probe/kernel_types.h"
#include "target/procfs.h"

// The kernel gives its first namespaces fixed inode numbers.
#define FIRST_USER_NAMESPACE 0xeffffffdU
#define FIRST_PID_NAMESPACE 0xeffffffcU

enum {
    LARGEST_SETTING = 4096,
    TRIAL_RING_SIZE = 64 << 10,
};

bool capabilities_allow_bpf(uint64_t set) {
    return has_capability(set, CAP_SYS_ADMIN) ||
           (has_capability(set, CAP_BPF) && has_capability(set, CAP_PERFMON));
}

// Empty if it can't be read.
static char *read_setting(const char *path) {
    struct buf text = {0};
    error_destroy(io_read_path(path, LARGEST_SETTING, &text));
    return buf_take(&text);
}

static bool btf_has_struct(const char *name) {
    AUTO(kernel_types_deinit) struct kernel_types types;
    kernel_types_init(&types);
    return kernel_types_have(&types, BTF_KIND_STRUCT, name);
}

static void read_kernel(struct host *host) {
    uname(&host->system);
    AUTO(error_destroyp) struct error *wrong_proc = procfs_check();
    host->own_proc = !wrong_proc;
    host->sys = access("/sys/kernel", F_OK) == 0;
    host->uprobes = access("/sys/bus/event_source/devices/uprobe", F_OK) == 0;
    host->btf = access(KERNEL_TYPES_PATH, R_OK) == 0;
    host->multi_link_types = host->btf && btf_has_struct("bpf_uprobe_multi_link");
    AUTO_FREE char *lockdown = read_setting("/sys/kernel/security/lockdown");
    host->confidential = strstr(lockdown, "[confidentiality]");
    AUTO_FREE char *scope = read_setting("/proc/sys/kernel/yama/ptrace_scope");
    host->ptrace_scope = (int)strtol(scope, NULL, 10);
}

static void read_capabilities(struct host *host) {
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = {0};
    syscall(SYS_capget, &header, sets);
    host->root = geteuid() == 0;
    host->capabilities = (uint64_t)sets[1].effective << 32 | sets[0].effective;
    for (int capability = 0; capability <= CAP_LAST_CAP; capability++)
        if (prctl(PR_CAPBSET_READ, capability) == 1)
            host->bounding_set |= 1ULL << capability;
}

static bool is_other_namespace(const char *path, ino_t first) {
    struct stat status;
    return stat(path, &status) == 0 && status.st_ino != first;
}

// Whether a seccomp filter blocks the system call. It is made with invalid arguments, so the error
// tells a filter's refusal from the kernel's. A child makes it, since a filter may kill the caller.
static bool is_blocked(long call) {
    pid_t child = fork();
    if (child == 0) {
        prctl(PR_SET_DUMPABLE, 0);
        syscall(call, -1L, 0L, 0L, 0L, -1L);
        _exit(errno == EPERM || errno == ENOSYS || errno == EACCES);
    }
    int status = 0;
    if (child > 0)
        TEMP_FAILURE_RETRY(waitpid(child, &status, 0));
    return status != 0;
}

static void read_confinement(struct host *host) {
    host->user_namespace = is_other_namespace("/proc/self/ns/user", FIRST_USER_NAMESPACE);
    host->pid_namespace = is_other_namespace("/proc/self/ns/pid", FIRST_PID_NAMESPACE);
    host->seccomp = prctl(PR_GET_SECCOMP) > 0;
    // An inherited SIG_IGN would have the kernel discard the children's statuses.
    signal(SIGCHLD, SIG_DFL);
    host->bpf_blocked = is_blocked(SYS_bpf);
    host->perf_blocked = is_blocked(SYS_perf_event_open);
    host->ptrace_blocked = is_blocked(SYS_ptrace);
}

bool host_needs_perf_events(const struct host *host) {
    return host->features_known ? !host->features.multi_links
                                : host->btf && !host->multi_link_types;
}

static struct error *try_probing(struct host *host, const struct notices *notices) {
    TRY(features_detect(&host->features));
    host->features_known = true;
    if (host_needs_perf_events(host) &&
        (host->perf_blocked || !has_capability(host->capabilities, CAP_SYS_ADMIN)))
        return NULL;
    struct probes_options options = {host->features, TRIAL_RING_SIZE, .notices = notices};
    AUTO(probes_destroyp) struct probes *probes = NULL;
    TRY(probes_create(&options, &probes));
    TRY(probe_costs_measure(probes, &host->costs));
    host->probed = true;
    return NULL;
}

void host_init(const struct notices *notices, struct host *host) {
    *host = (struct host){0};
    read_kernel(host);
    read_capabilities(host);
    read_confinement(host);
    if (capabilities_allow_bpf(host->capabilities) && !host->user_namespace && !host->bpf_blocked &&
        host->btf && host->own_proc)
        host->failure = try_probing(host, notices);
    struct features all = {.scheduler = true, .resume_tracepoint = true};
    host->scheduler = scheduler_find_support(host->features_known ? &host->features : &all);
}

void host_deinit(struct host *host) {
    error_destroy(host->failure);
}
