// How a BPF program reads the CPU's registers, and the arguments of a system call.
#pragma once

#include "bpf/arch/x86_64/context.bpf.h"
#include "bpf/arch/x86_64/registers.bpf.h"
#include "bpf/arch/x86_64/syscalls.bpf.h"
