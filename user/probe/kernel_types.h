// The kernel's description of its own types and functions (BTF).
#pragma once

#include <bpf/btf.h>
#include <stdbool.h>

#include "base/cleanup.h"

#define KERNEL_TYPES_PATH "/sys/kernel/btf/vmlinux"

DEFINE_GUARD(struct btf *, btf__free)

// NULL if it can't be read.
struct btf *kernel_types_read(void);

// To fit programs to the kernel, libbpf searches all of its types once for each of theirs, which
// would be the longest step of a start. This gives a file to search in their place, with just the
// structs that have a namesake in `wanted`. It is -1 on failure; libbpf can do without.
int kernel_types_excerpt(const struct btf *wanted);
