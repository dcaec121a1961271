#include "doctor/diagnosis.h"

#include <linux/capability.h>

#include "base/units.h"

enum {
    OLDEST_MAJOR = 6,
    OLDEST_MINOR = 1,
    // Yama's values of ptrace_scope.
    SCOPE_DESCENDANTS = 1,
    SCOPE_NOBODY = 3,
};

static const char all_lost[] = "all recording";
static const char late_probes[] =
    "the first calls of a new process or library may be missed; a `gap` line then says so";

static void add(struct diagnosis *diagnosis, const char *topic, enum health health,
                const char *state, const char *loss, const char *fix) {
    VEC_PUSH(&diagnosis->findings, (struct finding){topic, health, str_copy(state), loss, fix});
    if (health > diagnosis->worst)
        diagnosis->worst = health;
}

static void add_ok(struct diagnosis *diagnosis, const char *topic, const char *state) {
    add(diagnosis, topic, HEALTH_OK, state, NULL, NULL);
}

static void add_broken(struct diagnosis *diagnosis, const char *topic, const char *state,
                       const char *fix) {
    add(diagnosis, topic, HEALTH_BROKEN, state, all_lost, fix);
}

static bool suffices(const struct host *host, uint64_t set) {
    return host_needs_perf_events(host) ? has_capability(set, CAP_SYS_ADMIN)
                                        : capabilities_allow_bpf(set);
}

// The capabilities that a recording would run with: this process's if they are enough, otherwise
// those that sudo would give.
static uint64_t recording_capabilities(const struct host *host) {
    return host->root || suffices(host, host->capabilities) ? host->capabilities
                                                            : host->bounding_set;
}

// ---- The kernel ----

// Distributions backport features, so a successful trial counts for more than the kernel's version.
static void check_version(const struct host *host, struct diagnosis *diagnosis) {
    char *rest;
    long major = strtol(host->system.release, &rest, 10);
    long minor = *rest ? strtol(rest + 1, NULL, 10) : 0;
    AUTO_FREE char *state = str_format("Linux %s", host->system.release);
    if (host->probed || major > OLDEST_MAJOR || (major == OLDEST_MAJOR && minor >= OLDEST_MINOR))
        add_ok(diagnosis, "kernel", state);
    else
        add_broken(diagnosis, "kernel", state, "use Linux 6.1 or later");
}

static void check_configuration(const struct host *host, struct diagnosis *diagnosis) {
    if (!host->sys) {
        add_broken(diagnosis, "/sys", "not mounted", "mount -t sysfs sysfs /sys");
        return;
    }
    if (host->btf)
        add_ok(diagnosis, "BTF", "/sys/kernel/btf/vmlinux");
    else
        add_broken(diagnosis, "BTF", "/sys/kernel/btf/vmlinux can't be read",
                   "use a kernel built with CONFIG_DEBUG_INFO_BTF");
    if (host->uprobes || host->probed)
        add_ok(diagnosis, "uprobes", "built in");
    else
        add_broken(diagnosis, "uprobes", "not built in",
                   "use a kernel built with CONFIG_UPROBE_EVENTS");
    if (host->confidential)
        add_broken(diagnosis, "lockdown", "confidentiality: BPF may not read kernel memory",
                   "boot with lockdown=integrity");
    else
        add_ok(diagnosis, "lockdown", "none seen that restricts BPF");
}

static void check_links(const struct host *host, struct diagnosis *diagnosis) {
    if (host_needs_perf_events(host))
        add(diagnosis, "multi-uprobe links", HEALTH_LIMITED, "unavailable",
            "removing probes takes about 0.1 s a function, so at most 50 are probed unless named",
            "use Linux 6.10 or later");
    else if (host->features_known)
        add_ok(diagnosis, "multi-uprobe links",
               host->features.session_links ? "available, with sessions" : "available");
}

static void check_uretprobes(const struct host *host, struct diagnosis *diagnosis) {
    if (!host->features_known)
        return;
    if (host->features.uretprobes)
        add_ok(diagnosis, "uretprobes", "safe under seccomp");
    else
        add(diagnosis, "uretprobes", HEALTH_LIMITED, "not used: seccomp could kill the program",
            "speed: every exit is seen by a probe on its `ret`, which costs several times more",
            "use Linux 6.14 or later, or the latest update of 6.12");
}

static void check_sampling(const struct host *host, struct diagnosis *diagnosis) {
    if (!host->features_known)
        return;
    if (host->features.perf_events)
        add_ok(diagnosis, "perf events", "available");
    else
        add(diagnosis, "perf events", HEALTH_LIMITED, "unavailable",
            host->features.ticks
                ? "samples are taken on the scheduler's ticks: no faster, and in step with them"
                : "samples of where the CPU time goes",
            host->perf_blocked && host->seccomp
                ? "allow perf_event_open in the container's or the service's seccomp filter"
                : "use a kernel with CONFIG_PERF_EVENTS, and have CAP_SYS_ADMIN or set "
                  "kernel.perf_event_paranoid to 2");
    if (!host->features.ticks)
        add(diagnosis, "timer tracepoint", HEALTH_LIMITED, "unavailable",
            "samples of processes that run for less than one period of --sample",
            "use a kernel built with CONFIG_EVENT_TRACING");
}

// ---- Containers ----

static void check_namespaces(const struct host *host, struct diagnosis *diagnosis) {
    if (!host->own_proc)
        add_broken(diagnosis, "/proc", "does not show this pid namespace",
                   "mount -t proc proc /proc");
    if (host->user_namespace)
        add_broken(diagnosis, "user namespace", "not the machine's own, so its root can't use BPF",
                   "record from the host: `tracer attach` reaches into containers");
    if (host->pid_namespace)
        add(diagnosis, "pid namespace", HEALTH_LIMITED, "not the machine's own",
            "processes outside it can't be attached to, and records have its ids",
            "record from the host, or start the container with --pid=host");
    else if (host->own_proc && !host->user_namespace)
        add_ok(diagnosis, "namespaces", "the machine's own users and pids");
}

static void check_system_calls(const struct host *host, struct diagnosis *diagnosis) {
    static const char unconfine[] = "start the container with --security-opt seccomp=unconfined, "
                                    "or allow the call in the service's SystemCallFilter";
    if (host->bpf_blocked && !host->seccomp)
        add_broken(diagnosis, "system calls", "bpf is refused",
                   "use a kernel built with CONFIG_BPF_SYSCALL");
    else if (host->bpf_blocked)
        add_broken(diagnosis, "seccomp", "a filter blocks bpf", unconfine);
    else if (host->seccomp && host->perf_blocked && host_needs_perf_events(host))
        add_broken(diagnosis, "seccomp", "a filter blocks perf_event_open", unconfine);
    else if (host->ptrace_blocked)
        add(diagnosis, "seccomp", HEALTH_LIMITED, "a filter blocks ptrace", late_probes, unconfine);
    else
        add_ok(diagnosis, "seccomp",
               host->seccomp ? "the filter allows what is needed" : "no filter");
}

// ---- Privileges ----

static void check_privileges(const struct host *host, struct diagnosis *diagnosis) {
    bool perf = host_needs_perf_events(host);
    if (suffices(host, host->capabilities))
        add_ok(diagnosis, "privileges",
               host->root ? "root" : "not root, but with the capabilities");
    else if (suffices(host, recording_capabilities(host)))
        add(diagnosis, "privileges", HEALTH_NEEDS_SUDO, "not root",
            "`run` and `attach`; the other commands need no privileges",
            perf ? "use sudo, or have CAP_SYS_ADMIN" : "use sudo, or have CAP_BPF and CAP_PERFMON");
    else if (perf)
        add_broken(diagnosis, "privileges", "even root lacks CAP_SYS_ADMIN",
                   "start the container with --cap-add SYS_ADMIN, or --privileged");
    else
        add_broken(diagnosis, "privileges", "even root lacks CAP_BPF or CAP_PERFMON",
                   "start the container with --cap-add BPF --cap-add PERFMON, or --privileged");
}

static void check_other_capabilities(const struct host *host, struct diagnosis *diagnosis) {
    static const struct {
        const char *name;
        int capability, alternative;
        const char *loss;
    } wanted[] = {
        {"CAP_SYS_PTRACE", CAP_SYS_PTRACE, CAP_SYS_PTRACE, "recording other users' processes"},
        {"CAP_DAC_READ_SEARCH", CAP_DAC_READ_SEARCH, CAP_DAC_OVERRIDE,
         "other users' private files, and where their threads are blocked"},
        {"CAP_CHECKPOINT_RESTORE", CAP_CHECKPOINT_RESTORE, CAP_SYS_ADMIN,
         "libraries that were deleted or replaced after they were loaded"},
        {"CAP_SETUID", CAP_SETUID, CAP_SETUID, "running the program as another user"},
        {"CAP_SETGID", CAP_SETGID, CAP_SETGID, "running the program as another user"},
        {"CAP_KILL", CAP_KILL, CAP_KILL, "passing signals on to another user's program"},
    };
    uint64_t set = recording_capabilities(host);
    const char *fix = host->root || set == host->bounding_set
                          ? "add it to the container with --cap-add, or to the service"
                          : "use sudo, or add it";
    for (size_t i = 0; i < ARRAY_SIZE(wanted); i++)
        if (!has_capability(set, wanted[i].capability) &&
            !has_capability(set, wanted[i].alternative))
            add(diagnosis, wanted[i].name, HEALTH_LIMITED, "missing", wanted[i].loss, fix);
}

static void check_ptrace_scope(const struct host *host, struct diagnosis *diagnosis) {
    int scope = host->ptrace_scope;
    AUTO_FREE char *state = scope ? str_format("%d", scope) : str_copy("unrestricted");
    if (scope >= SCOPE_NOBODY)
        add(diagnosis, "ptrace scope", HEALTH_LIMITED, state,
            "where threads are blocked; and the first calls of a new process or library may be "
            "missed, with a `gap` line",
            "set kernel.yama.ptrace_scope below 3 in /etc/sysctl.d, and reboot");
    else if (scope && !has_capability(recording_capabilities(host), CAP_SYS_PTRACE))
        add(diagnosis, "ptrace scope", HEALTH_LIMITED, state,
            scope == SCOPE_DESCENDANTS
                ? "with `attach`: where threads are blocked, and perhaps the first calls of a new "
                  "process or library"
                : "where threads are blocked, and perhaps the first calls of a new process or "
                  "library",
            "use sudo, or add CAP_SYS_PTRACE");
    else
        add_ok(diagnosis, "ptrace scope", state);
}

static void check_realtime(const struct host *host, struct diagnosis *diagnosis) {
    bool capable = has_capability(recording_capabilities(host), CAP_SYS_NICE);
    bool tried = host->features_known && suffices(host, host->capabilities);
    if (tried && host->features.realtime)
        add_ok(diagnosis, "real-time threads", "allowed");
    else if (tried || !capable)
        add(diagnosis, "real-time threads", HEALTH_LIMITED, "not allowed",
            "on a busy machine, floats in registers may be unreadable, and the first calls of a "
            "new process or library missed",
            capable ? "give this cgroup real-time CPU time (cpu.rt_runtime_us), or leave it"
                    : "add CAP_SYS_NICE, or raise `ulimit -r` to 1");
}

static void check_scheduler(const struct host *host, struct diagnosis *diagnosis) {
    static const char topic[] = "scheduler tracepoints";
    if (host->scheduler == SCHEDULER_NONE)
        add(diagnosis, topic, HEALTH_LIMITED, "missing",
            "waits, and `blocked` and `queued` on calls",
            "use a kernel built with CONFIG_TRACEPOINTS and CONFIG_BPF_EVENTS");
    else if (host->btf)
        add_ok(diagnosis, topic,
               host->scheduler == SCHEDULER_FULL
                   ? "present"
                   : "present; before Linux 6.16, only a sleep in a system call gets its stack");
}

// ---- The trial ----

static void check_trial(const struct host *host, struct diagnosis *diagnosis) {
    if (host->failure) {
        const char *message = error_message(host->failure);
        AUTO_FREE char *cause = str_copy_n(message, strcspn(message, "\n"));
        add_broken(
            diagnosis, "trial probes", cause,
            "TRACER_DEBUG_BPF=1 shows the kernel's reasons; SELinux or AppArmor may log theirs");
    } else if (host->probed) {
        AUTO_FREE char *state = str_format(
            "work; a hit costs %s, or %s where the instruction is stepped",
            format_duration(host->costs.emulated).text, format_duration(host->costs.stepped).text);
        add_ok(diagnosis, "trial probes", state);
    } else if (diagnosis->worst != HEALTH_BROKEN) {
        add(diagnosis, "trial probes", HEALTH_UNTRIED,
            "`sudo tracer doctor` tries the kernel's features", NULL, NULL);
    }
}

void diagnosis_init(const struct host *host, struct diagnosis *diagnosis) {
    *diagnosis = (struct diagnosis){0};
    check_version(host, diagnosis);
    check_configuration(host, diagnosis);
    check_links(host, diagnosis);
    check_uretprobes(host, diagnosis);
    check_sampling(host, diagnosis);
    check_namespaces(host, diagnosis);
    check_system_calls(host, diagnosis);
    check_privileges(host, diagnosis);
    check_other_capabilities(host, diagnosis);
    check_ptrace_scope(host, diagnosis);
    check_realtime(host, diagnosis);
    check_scheduler(host, diagnosis);
    check_trial(host, diagnosis);
}

void diagnosis_deinit(struct diagnosis *diagnosis) {
    VEC_FOREACH (finding, &diagnosis->findings)
        free(finding->state);
    vec_deinit(&diagnosis->findings);
}
