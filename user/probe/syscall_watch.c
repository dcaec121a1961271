#include "probe/syscall_watch.h"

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
    probes->features.ptrace &= watches;
}
