#include "probe/multi_link.h"

#include <errno.h>
#include <linux/bpf.h>
#include <sys/syscall.h>
#include <unistd.h>

int multi_link_create(int program, const struct multi_link *link) {
    // To the kernel that would mean every process.
    if (link->pid == 0)
        return -ESRCH;
    struct {
        uint32_t program, target, attach_type, link_flags;
        uint64_t path, offsets, semaphore_offsets, cookies;
        uint32_t count, flags, pid, padding;
    } request = {
        .program = program,
        .attach_type = link->session ? SESSION_LINK_ATTACH_TYPE : MULTI_LINK_ATTACH_TYPE,
        .path = (uintptr_t)link->path,
        .offsets = (uintptr_t)link->offsets,
        .semaphore_offsets = (uintptr_t)link->semaphore_offsets,
        .cookies = (uintptr_t)link->cookies,
        .count = link->count,
        .flags = link->returns,
        .pid = link->pid == EVERY_PROCESS ? 0 : link->pid,
    };
    long fd = syscall(SYS_bpf, BPF_LINK_CREATE, &request, sizeof request);
    return fd < 0 ? -errno : (int)fd;
}
