// The programs that record, as one object so that they share their maps. None is of a kind for
// which libbpf reads all of the kernel's types: see probe/kernel_types.h.
#include "bpf/lifecycle.bpf.h"
#include "bpf/mmap_requests.bpf.h"
#include "bpf/samples.bpf.h"
#include "bpf/sites.bpf.h"
#include "bpf/syscalls.bpf.h"
#include "bpf/waits.bpf.h"
