// The CPU's registers and page size, for the BPF programs and user space alike.
#pragma once

#ifdef __bpf__
#include "vmlinux/vmlinux.h"
#else
#include <linux/types.h>
#endif

#include "bpf/arch/x86_64/cpu.h"
