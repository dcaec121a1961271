#include "arch/process.h"

#include <stddef.h>
#include <sys/ptrace.h>
#include <sys/ucontext.h>
#include <sys/user.h>

uint64_t arch_stopped_stack_pointer(pid_t tid) {
    struct user_regs_struct registers;
    return ptrace(PTRACE_GETREGS, tid, NULL, &registers) ? 0 : registers.rsp;
}

unsigned arch_signal_context_offset(unsigned dwarf) {
    static const uint8_t places[] = {REG_RAX, REG_RDX, REG_RCX, REG_RBX, REG_RSI, REG_RDI,
                                     REG_RBP, REG_RSP, REG_R8,  REG_R9,  REG_R10, REG_R11,
                                     REG_R12, REG_R13, REG_R14, REG_R15, REG_RIP};
    return offsetof(ucontext_t, uc_mcontext.gregs) + places[dwarf] * sizeof(greg_t);
}

__asm__(".pushsection .text\n"
        ".globl emulated_sample, uretprobe_sample, stepped_sample\n"
        "emulated_sample: push %rbp; pop %rbp; ret\n"
        "uretprobe_sample: push %rbp; pop %rbp; ret\n"
        "stepped_sample: ret\n"
        ".popsection");
