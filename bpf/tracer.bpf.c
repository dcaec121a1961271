// All the BPF programs, as one object so that they share their maps.
#include "bpf/lifecycle.bpf.h"
#include "bpf/sites.bpf.h"
#include "bpf/threads.bpf.h"

// The kernel offers the helpers that read memory only to programs under a GPL-compatible licence.
char program_license[] SEC("license") = "Dual BSD/GPL";
