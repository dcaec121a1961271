// Whether the current thread could load from an address, or store to it, without a fault that ends
// in a signal. Nothing is written, and device memory is not read.
#pragma once

#include "bpf/program.bpf.h"

struct mapping_kind {
    __u64 flags;
    bool has_file;
};

static long note_mapping(struct task_struct *task, struct vm_area_struct *mapping,
                         struct mapping_kind *kind) {
    kind->flags = mapping->vm_flags;
    kind->has_file = mapping->vm_file;
    return 0;
}

// `needed` is VM_READ or VM_WRITE.
VERIFIED_ONCE int may_access(__u64 address, __u64 needed) {
    struct task_struct *task = bpf_get_current_task_btf();
    struct mapping_kind kind = {0};
    __u8 byte;
    long error = bpf_find_vma(task, address, note_mapping, &kind, 0);
    // That helper gives up while another thread changes the mappings. This one waits for it.
    if (error == -KERNEL_EBUSY) {
        bool readable = !bpf_copy_from_user_task(&byte, 1, (void *)address, task, 0);
        error = bpf_find_vma(task, address, note_mapping, &kind, 0);
        if (error == -KERNEL_EBUSY)
            return readable;
    }
    if (error || !(kind.flags & needed))
        return false;
    if (!kind.has_file || kind.flags & (VM_IO | VM_PFNMAP) || !(kind.flags & VM_READ))
        return true;
    // Past the end of a mapped file, an access gives SIGBUS.
    return !bpf_probe_read_user(&byte, 1, (void *)address) ||
           !bpf_copy_from_user_task(&byte, 1, (void *)address, task, 0);
}
