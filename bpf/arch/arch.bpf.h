// How a BPF program reads the CPU's registers.
#pragma once

#include "bpf/arch/x86_64/registers.bpf.h"
