// The stack of a thread that is about to die of a signal. It is copied, so nothing has to wait.
#pragma once

#include "bpf/captures.bpf.h"
#include "bpf/crashes.h"

// The start of a siginfo, whose layout is ABI.
struct signal_info {
    int number, error, code;
    __u64 address;
};

enum {
    FAULT_SIGNALS = 1 << 4 | 1 << 7 | 1 << 8 | 1 << 11, // ILL, BUS, FPE and SEGV
    SEGMENTATION_FAULT = 11,
    SENT_BY_KERNEL = 0x80, // a code from 1 up to this names a kind of fault
    LARGEST_STACK_FRAME = 16 << 20,
};

// Either a push failed, or a frame was made whose lowest word is not there.
static __always_inline bool is_past_stack(__u64 address) {
    __u64 sp = stack_pointer_of(own_registers()), word;
    if (address < sp)
        return sp - address <= CPU_PAGE_SIZE;
    return address - sp < LARGEST_STACK_FRAME &&
           bpf_probe_read_user(&word, sizeof word, (const void *)sp);
}

VERIFIED_ONCE int describe_fault(struct fault *fault, __u64 siginfo) {
    struct signal_info info;
    bpf_probe_read_kernel(&info, sizeof info, (const void *)siginfo);
    if (fault && FAULT_SIGNALS >> (info.number & 31) & 1 && info.code > 0 &&
        info.code < SENT_BY_KERNEL) {
        fault->address = info.address;
        fault->has_address = true;
        fault->is_overflow = info.number == SEGMENTATION_FAULT && is_past_stack(info.address);
    }
    return 0;
}

VERIFIED_ONCE int send_crash(__u64 siginfo) {
    struct fault fault = {0};
    describe_fault(&fault, siginfo);
    struct capture_event *event =
        begin_capture(bpf_get_current_task(), CAPTURE_CRASH, copy_stack(MOST_STACK_BYTES));
    if (event) {
        *(struct fault *)event->payload = fault;
        submit_capture(event);
    }
    return 0;
}
