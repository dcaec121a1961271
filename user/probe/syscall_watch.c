#include "probe/syscall_watch.h"

#include <errno.h>

#include "probe/costs.h"
#include "probe/internal.h"
#include "probe/kernel_types.h"

static bool has_mmap_tracepoints(void) {
    AUTO(kernel_types_deinit) struct kernel_types types;
    kernel_types_init(&types);
    return kernel_types_have(&types, BTF_KIND_TYPEDEF, "btf_trace_mmap_lock_start_locking") &&
           kernel_types_have(&types, BTF_KIND_TYPEDEF, "btf_trace_vm_unmapped_area");
}

void syscall_watch_configure(struct probes *probes, const struct probes_options *options) {
    struct tracer_bpf *skeleton = probes->skeleton;
    // The kernels that have the resume tracepoint also pass the arguments that those two expect.
    bool watches =
        !options->no_calls || !skeleton->rodata->has_resume_tracepoint || !has_mmap_tracepoints();
    bpf_program__set_autoload(skeleton->progs.on_syscall, watches);
    bpf_program__set_autoload(skeleton->progs.on_syscall_return, watches);
    bpf_program__set_autoload(skeleton->progs.on_mmap_lock, !watches);
    bpf_program__set_autoload(skeleton->progs.on_free_range, !watches);
    bpf_program__set_autoattach(skeleton->progs.on_syscall, false);
    bpf_program__set_autoattach(skeleton->progs.on_syscall_return, false);
    probes->features.ptrace &= watches;
}

static void make_syscall(void) {
    getppid();
}

int syscall_watch_attach(struct probes *probes) {
    struct tracer_bpf *skeleton = probes->skeleton;
    if (!bpf_program__autoload(skeleton->progs.on_syscall))
        return 0;
    uint32_t plain = time_call(make_syscall);
    if (!(skeleton->links.on_syscall = bpf_program__attach(skeleton->progs.on_syscall)) ||
        !(skeleton->links.on_syscall_return =
              bpf_program__attach(skeleton->progs.on_syscall_return)))
        return -errno;
    uint32_t watched = time_call(make_syscall);
    probes->syscall_cost = watched > plain ? watched - plain : 0;
    return 0;
}

uint64_t syscall_watch_time(const struct probes *probes) {
    return __atomic_load_n(&probes->skeleton->bss->watched_syscalls, __ATOMIC_RELAXED) *
           probes->syscall_cost;
}
