// The facts about this machine and this process that decide what can be recorded.
#pragma once

#include <stdint.h>
#include <sys/utsname.h>

#include "probe/costs.h"
#include "probe/features.h"
#include "probe/scheduler.h"

struct host {
    struct utsname system;
    bool own_proc; // /proc is mounted, and shows this pid namespace
    bool sys;      // /sys is mounted
    bool uprobes;
    bool btf;
    bool multi_link_types; // the BTF has the types of multi-uprobe links
    enum scheduler_support scheduler;
    bool confidential; // the kernel is locked down so that BPF can't read its memory
    int ptrace_scope;  // Yama's; 0 without it

    bool root;
    uint64_t capabilities;                          // a bit for each effective one,
    uint64_t bounding_set;                          // and for each that sudo would give
    bool user_namespace;                            // it is not in the initial one
    bool pid_namespace;                             // likewise
    bool seccomp;                                   // a filter is in place
    bool bpf_blocked, perf_blocked, ptrace_blocked; // the system call never reaches its code

    // With the privileges for it, the real programs are loaded and this process is probed.
    struct error *failure;
    bool features_known;
    struct features features;
    bool probed;
    struct probe_costs costs;
};

// Needs no privileges. It forks, so call it before making threads.
void host_init(const struct notices *notices, struct host *host);
void host_deinit(struct host *host);

// Whether each probe takes a perf event, for want of multi-uprobe links.
bool host_needs_perf_events(const struct host *host);

static inline bool has_capability(uint64_t set, int capability) {
    return set >> capability & 1;
}

// Whether these capabilities are enough to load the BPF programs.
bool capabilities_allow_bpf(uint64_t set);
