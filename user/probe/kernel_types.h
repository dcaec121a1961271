// The kernel's description of its own types and functions (BTF), read in place. libbpf's
// `btf__load_vmlinux_btf` copies and checks all of it: 17 ms of CPU time against 2 ms here, where a
// whole `tracer run` of `true` takes about 80 ms (medians; libbpf 1.1, a BTF file of 6 MB).
#pragma once

#include <bpf/btf.h>
#include <stdbool.h>

#include "base/buf.h"
#include "base/vec.h"

#define KERNEL_TYPES_PATH "/sys/kernel/btf/vmlinux"

struct kernel_types {
    VEC(const struct btf_type *) by_id; // empty if they can't be read
    const char *names;                  // what a `name_off` counts from
    struct slice mapping;
    struct buf copy; // where the file can't be mapped
};

void kernel_types_init(struct kernel_types *types);
void kernel_types_deinit(struct kernel_types *types);

// `kind` is a BTF_KIND_*.
bool kernel_types_have(const struct kernel_types *types, int kind, const char *name);
// The id of the type behind any typedefs and qualifiers.
__u32 kernel_types_resolve(const struct kernel_types *types, __u32 id);
