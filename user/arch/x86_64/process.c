#include "arch/process.h"

#include <stddef.h>
#include <sys/ptrace.h>
#include <sys/user.h>

uint64_t arch_stopped_stack_pointer(pid_t tid) {
    struct user_regs_struct registers;
    return ptrace(PTRACE_GETREGS, tid, NULL, &registers) ? 0 : registers.rsp;
}

__asm__(".pushsection .text\n"
        ".globl emulated_sample, uretprobe_sample, stepped_sample\n"
        "emulated_sample: push %rbp; pop %rbp; ret\n"
        "uretprobe_sample: push %rbp; pop %rbp; ret\n"
        "stepped_sample: ret\n"
        ".popsection");
