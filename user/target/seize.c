#include "target/seize.h"

#include <stddef.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

#include "arch/arch.h"
#include "target/procfs.h"

void seize_begin(pid_t tid, struct seizure *seizure) {
    *seizure = (struct seizure){.tid = tid};
    if (ptrace(PTRACE_SEIZE, tid, NULL, NULL))
        return;
    ptrace(PTRACE_INTERRUPT, tid, NULL, NULL);
    seizure->state = SEIZE_STOPPING;
}

// A dead thread's parent hears of it only after its ptracer has. If that parent is this process,
// the status is left for whoever waits for the child.
static void pass_on_death(pid_t tid) {
    struct process_status status;
    siginfo_t info;
    if (!procfs_status(tid, &status) || status.parent != getpid() || status.process != tid)
        waitid(P_PID, tid, &info, WEXITED | WNOHANG | __WALL);
}

void seize_poll(struct seizure *seizure) {
    // With WNOWAIT a signal stays with the thread, and so outlives a killed tracer.
    siginfo_t info = {0};
    if (waitid(P_PID, seizure->tid, &info, WEXITED | WSTOPPED | WNOHANG | WNOWAIT | __WALL)) {
        seizure->state = SEIZE_NONE;
    } else if (info.si_pid && info.si_code == CLD_TRAPPED) {
        seizure->state = SEIZE_STOPPED;
        seizure->signal = info.si_status >> 8 == PTRACE_EVENT_STOP ? 0 : info.si_status;
    } else if (info.si_pid) {
        pass_on_death(seizure->tid);
        seizure->state = SEIZE_NONE;
    }
}

uint64_t seize_stack_pointer(const struct seizure *seizure) {
    return arch_stopped_stack_pointer(seizure->tid);
}

void seize_end(struct seizure *seizure) {
    bool killed = ptrace(PTRACE_DETACH, seizure->tid, NULL, (void *)(intptr_t)seizure->signal);
    seizure->state = killed ? SEIZE_STOPPING : SEIZE_NONE;
}
