// The kernel's multi-uprobe link, for which libbpf 1.1 has no call.
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

enum {
    MULTI_LINK_ATTACH_TYPE = 48,   // BPF_TRACE_UPROBE_MULTI
    SESSION_LINK_ATTACH_TYPE = 57, // BPF_TRACE_UPROBE_SESSION
};

enum {
    EVERY_PROCESS = -2 // as a `pid`; no mistake gives it
};

struct multi_link {
    const char *path;
    const uint64_t *offsets, *semaphore_offsets, *cookies; // the last two may be NULL
    uint32_t count;
    bool returns;
    pid_t pid;
    bool session;
};

// The link's descriptor, or a negative errno.
int multi_link_create(int program, const struct multi_link *link);
