// Tells the tracer what it needs to unwind a blocked thread, without waking it.
#include "bpf/arch/arch.bpf.h"

struct thread_report thread_report;

SEC("iter/task")
int report_thread(struct bpf_iter__task *context) {
    struct task_struct *task = context->task;
    if (!task)
        return 0;
    thread_report.turn = (struct thread_turn){
        .on_cpu = BPF_CORE_READ_BITFIELD_PROBED(task, on_cpu),
        .switches = task->nvcsw + task->nivcsw,
        .cpu = task->thread_info.cpu,
        .runnable = task->__state == TASK_RUNNING,
        .realtime = task->prio < MAX_RT_PRIO,
    };
    copy_registers((struct pt_regs *)bpf_task_pt_regs(task), thread_report.registers);
    struct return_instance *pending = BPF_CORE_READ(task, utask, return_instances);
    __u32 count = 0;
#pragma nounroll
    for (; pending && count < MAX_URETPROBE_DEPTH; count++) {
        thread_report.returns[count].frame = BPF_CORE_READ(pending, stack);
        thread_report.returns[count].address = BPF_CORE_READ(pending, orig_ret_vaddr);
        pending = BPF_CORE_READ(pending, next);
    }
    thread_report.return_count = count;
    bpf_seq_write(context->meta->seq, &thread_report, sizeof thread_report);
    return 0;
}
