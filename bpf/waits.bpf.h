// The waits of followed threads, from the scheduler's tracepoints. These programs run at every
// context switch on the machine, and are loaded only while sampling is on.
//
// A wait's length is known only at its end, and the thread's stack can be read only once it runs
// again. That stack has not changed meanwhile, so most waits need no copy of it at all.
#pragma once

#include "bpf/captures.bpf.h"
#include "bpf/off_cpu.bpf.h"

#include <bpf/bpf_tracing.h>

// Linux 6.16 has a tracepoint in the thread that has just got the CPU. Without it, the end of the
// system call serves.
const volatile bool has_resume_tracepoint;

enum {
    // A wait this long gets an event of its own. Shorter ones are summed, up to the second figure.
    LEAST_SINGLE_NS = 100 * 1000,
    LEAST_SUM_NS = 2 * 1000 * 1000,
    // Each CPU may send a burst of either kind, and then one for each period of --sample. Past
    // that, the figure above doubles after every few.
    BURST = 256,
    SENDS_TO_DOUBLE = 16,
    MOST_DOUBLINGS = 20,

    WAIT_STACK_BYTES = 128 << 10,
    // About what these programs add to one wait. It is billed for many at once.
    WAIT_COST_NS = 1000,
    WAITS_BILLED_AT_ONCE = 256,
    RAPID_WAIT_NS = 400 * 1000,
};

// The waits that came, on their CPU, more often than one in RAPID_WAIT_NS.
__u64 rapid_waits;

struct cpu_waits {
    // When the events that were sent will have been paid for, at one for each period.
    __u64 singles_paid, sums_paid;
    __u64 count, billed; // and when the last were
    __u64 switched;      // when the latest switch was, if its program had to look; or 0
    task_address task;   // the one that was last seen to get the CPU; without the resume tracepoint
    // A wait of the thread that is on this CPU, which is yet to be sent with its stack.
    bool has_ended;
    __u64 stack_pointer;
    struct wait_event ended;
};

TABLE(cpu_waits, BPF_MAP_TYPE_PERCPU_ARRAY, 0, 1, struct cpu_waits);

static __always_inline struct cpu_waits *this_cpu(void) {
    __u32 only = 0;
    return bpf_map_lookup_elem(&cpu_waits, &only);
}

// In the machine's first pid namespace, these take a fraction of the time of `visible_tid`.
static __always_inline __u32 quick_tid(task_address task) {
    return pid_namespace == PROC_PID_INIT_INO ? TASK_READ(task, pid) : visible_tid(task);
}

// The process's id above bit 32, and the thread's below.
static __always_inline __u64 own_ids(void) {
    if (pid_namespace == PROC_PID_INIT_INO)
        return bpf_get_current_pid_tgid();
    task_address task = bpf_get_current_task();
    return (__u64)visible_pid(task) << 32 | visible_tid(task);
}

// ---- Sending ----

VERIFIED_ONCE int send_wait(task_address task, const struct wait_event *wait, __u64 copy) {
    struct capture_event *event = wait ? begin_capture(task, CAPTURE_WAIT, copy) : NULL;
    if (!event)
        return 0;
    _Static_assert(sizeof *wait <= sizeof event->payload, "a wait fits in a capture's event");
    *(struct wait_event *)event->payload = *wait;
    submit_capture(event);
    return 0;
}

// For the current thread. Its stack is that of the wait only if it has not been to user space.
static __always_inline void send_ended_wait(void) {
    struct cpu_waits *cpu = this_cpu();
    if (!cpu || !cpu->has_ended)
        return;
    cpu->has_ended = false;
    bool unmoved = has_resume_tracepoint || cpu->stack_pointer == stack_pointer_of(own_registers());
    send_wait(bpf_get_current_task(), &cpu->ended, unmoved ? copy_stack(WAIT_STACK_BYTES) : 0);
}

// ---- Choosing ----

// `least`, or more if too much has been sent lately.
static __always_inline __u64 threshold(__u64 least, __u64 paid, __u64 now) {
    __u64 owed = paid > now ? (paid - now) / sample_period : 0;
    __u64 doublings = owed > BURST ? (owed - BURST) / SENDS_TO_DOUBLE : 0;
    return least << (doublings < MOST_DOUBLINGS ? doublings : MOST_DOUBLINGS);
}

static __always_inline void charge(__u64 *paid, __u64 now) {
    *paid = (*paid > now ? *paid : now) + sample_period;
}

// What is to be sent for a wait: itself, nothing, or the sum that it completes. The longer a wait,
// the likelier it is to be the one that does, so the stacks of sums are a fair sample of the time.
static __always_inline struct wait_sum choose(struct cpu_waits *cpu, struct thread_waits *thread,
                                              struct wait_sum *unsent, __u64 duration, __u64 now) {
    struct wait_sum chosen = {0};
    if (!duration)
        return chosen;
    if (duration >= NEVER_SUMMED_NS ||
        (duration >= LEAST_SINGLE_NS &&
         duration >= threshold(LEAST_SINGLE_NS, cpu->singles_paid, now))) {
        charge(&cpu->singles_paid, now);
        return (struct wait_sum){duration, 1};
    }
    unsent->duration += duration;
    unsent->count++;
    // From once to twice the least.
    __u64 least = LEAST_SUM_NS + thread->spread % LEAST_SUM_NS;
    if (unsent->duration < least || unsent->duration < threshold(least, cpu->sums_paid, now))
        return chosen;
    charge(&cpu->sums_paid, now);
    thread->spread = bpf_get_prandom_u32();
    chosen = *unsent;
    *unsent = (struct wait_sum){0};
    return chosen;
}

// ---- A thread's turns ----

// Other sleeps can't be interrupted either, but those that are not for a device can be killed.
static __always_inline enum wait_state state_of(bool preempted, __u32 state) {
    if (preempted || state == TASK_RUNNING)
        return WAIT_QUEUED;
    if (!(state & TASK_UNINTERRUPTIBLE) || state & TASK_NOLOAD)
        return WAIT_SLEEP;
    struct task_struct *task = (struct task_struct *)bpf_get_current_task();
    return !(state & TASK_WAKEKILL) || BPF_CORE_READ_BITFIELD_PROBED(task, in_iowait) ? WAIT_DISK
                                                                                      : WAIT_SLEEP;
}

static const struct thread_waits no_waits;

static __always_inline struct thread_waits *waits_of(__u32 tid) {
    return tid ? bpf_map_lookup_elem(&thread_waits, &tid) : NULL;
}

static __always_inline struct thread_waits *hinted_waits(task_address task) {
    struct thread_waits *thread = waits_of(*tid_hint(task));
    return thread && thread->task == task ? thread : NULL;
}

// For the current thread, which is `task`. NULL unless it is followed.
static __noinline struct thread_waits *find_or_add_waits(task_address task) {
    __u64 ids = own_ids();
    __u32 pid = ids >> 32, tid = ids;
    if (!bpf_map_lookup_elem(&processes, &pid) || pid == starting_pid ||
        bpf_get_current_task_btf()->flags & PF_EXITING)
        return NULL;
    struct thread_waits *thread = bpf_map_lookup_elem(&thread_waits, &tid);
    if (!thread) {
        bpf_map_update_elem(&thread_waits, &tid, &no_waits, BPF_NOEXIST);
        thread = bpf_map_lookup_elem(&thread_waits, &tid);
    }
    if (!thread) {
        __sync_fetch_and_add(&lost_captures, 1);
        return NULL;
    }
    thread->pid = pid;
    thread->task = task;
    *tid_hint(task) = tid;
    return thread;
}

static __always_inline void begin_wait(struct thread_waits *thread, bool preempted, __u32 state,
                                       __u64 now) {
    const struct pt_regs *registers = own_registers();
    if (thread->left && recording) // the end of its last wait was not seen
        __sync_fetch_and_add(&lost_captures, 1);
    thread->state = state_of(preempted, state);
    if (thread->state == WAIT_QUEUED)
        thread->woken = now;
    thread->syscall = is_in_syscall(registers) ? (__s32)syscall_number(registers) : NO_SYSCALL;
    // A thread is preempted or stopped mostly on its way out, after the system call's end.
    bool call_goes_on = thread->state != WAIT_QUEUED && thread->syscall != NO_SYSCALL &&
                        state & (TASK_INTERRUPTIBLE | TASK_UNINTERRUPTIBLE);
    thread->stack_pointer = call_goes_on ? stack_pointer_of(registers) : 0;
    thread->left = now;
}

static __always_inline void count_wait(struct cpu_waits *cpu, __u64 now) {
    if (++cpu->count % WAITS_BILLED_AT_ONCE)
        return;
    __sync_fetch_and_add(&sampling_time, (__u64)WAITS_BILLED_AT_ONCE * WAIT_COST_NS);
    if (now - cpu->billed < (__u64)WAITS_BILLED_AT_ONCE * RAPID_WAIT_NS)
        __sync_fetch_and_add(&rapid_waits, WAITS_BILLED_AT_ONCE);
    cpu->billed = now;
}

VERIFIED_ONCE int end_wait(struct thread_waits *thread, task_address task, __u64 now) {
    if (!thread)
        return 0;
    // The wake-up may have come while the thread was still leaving its CPU. Without one, all of
    // the time counts as asleep.
    __u64 left = thread->left < now ? thread->left : now, woken = thread->woken;
    woken = !woken || woken > now ? now : woken < left ? left : woken;
    bool has_waker = thread->woken && thread->state != WAIT_QUEUED;
    thread->left = thread->woken = 0;
    thread->total.blocked += woken - left;
    thread->total.queued += now - woken;
    struct cpu_waits *cpu = this_cpu();
    if (!cpu || !recording)
        return 0;
    count_wait(cpu, now);

    struct wait_sum *unsent =
        thread->state == WAIT_DISK ? &thread->unsent[WAIT_DISK] : &thread->unsent[WAIT_SLEEP];
    struct wait_sum asleep = choose(cpu, thread, unsent, woken - left, now);
    struct wait_sum queued = choose(cpu, thread, &thread->unsent[WAIT_QUEUED], now - woken, now);
    if (!asleep.count && !queued.count)
        return 0;
    cpu->ended = (struct wait_event){woken,           asleep.duration,   queued.duration,
                                     asleep.count,    queued.count,      thread->state,
                                     thread->syscall, thread->waker_pid, thread->waker_tid};
    if (!has_waker)
        cpu->ended.waker_pid = cpu->ended.waker_tid = 0;
    cpu->stack_pointer = thread->stack_pointer;
    cpu->has_ended = has_resume_tracepoint || thread->stack_pointer;
    if (!cpu->has_ended)
        send_wait(task, &cpu->ended, 0);
    return 0;
}

// Ends the wait of the thread that gets this CPU, if it is followed.
static __always_inline void take_cpu(struct cpu_waits *cpu, task_address task,
                                     struct thread_waits *thread) {
    if (thread && thread->left)
        end_wait(thread, task, cpu->switched ?: bpf_ktime_get_ns());
    cpu->switched = 0;
}

SEC("raw_tp/sched_switch")
int BPF_PROG(on_switch, bool preempted, task_address previous, task_address next, __u32 state) {
    if (!has_resume_tracepoint)
        send_ended_wait(); // one system call may wait many times
    struct cpu_waits *cpu = this_cpu();
    if (!cpu)
        return 0;
    struct thread_waits *leaving = hinted_waits(previous) ?: find_or_add_waits(previous);
    cpu->switched = leaving ? bpf_ktime_get_ns() : 0;
    if (leaving)
        begin_wait(leaving, preempted, state, cpu->switched);
    if (!has_resume_tracepoint) {
        cpu->task = next;
        take_cpu(cpu, next, hinted_waits(next) ?: waits_of(quick_tid(next)));
    }
    return 0;
}

SEC("raw_tp/sched_waking")
int BPF_PROG(on_waking, task_address task) {
    struct thread_waits *thread = hinted_waits(task) ?: waits_of(quick_tid(task));
    if (!thread || (thread->left && thread->woken >= thread->left))
        return 0;
    bool by_thread = !(bpf_get_current_task_btf()->flags & PF_KTHREAD) && is_in_own_syscall(ctx);
    __u64 waker = by_thread ? own_ids() : 0;
    thread->waker_pid = waker >> 32;
    thread->waker_tid = waker;
    thread->woken = bpf_ktime_get_ns();
    return 0;
}

SEC("raw_tp/sched_exit_tp")
int BPF_PROG(on_resume, bool has_switched) {
    struct cpu_waits *cpu = this_cpu();
    if (cpu && has_switched) {
        task_address task = bpf_get_current_task();
        take_cpu(cpu, task, hinted_waits(task) ?: waits_of(own_ids()));
        send_ended_wait();
    }
    return 0;
}

// The kernel does not promise to run a program at every hit of a tracepoint, and if that for the
// switch did not run, the wait ends here.
SEC("raw_tp/sys_exit")
int BPF_PROG(on_wait_return) {
    struct cpu_waits *cpu = this_cpu();
    task_address task = bpf_get_current_task();
    if (cpu && cpu->task != task) {
        cpu->task = task;
        cpu->has_ended = false;
        take_cpu(cpu, task, waits_of(own_ids()));
    }
    send_ended_wait();
    return 0;
}

// Sends what is left of the thread's sums. The last event is sent even if it is empty.
VERIFIED_ONCE int send_unsent(task_address task, const struct thread_waits *thread) {
    if (!thread)
        return 0;
    struct wait_event rest = {.asleep = thread->unsent[WAIT_DISK].duration,
                              .asleep_count = thread->unsent[WAIT_DISK].count,
                              .state = WAIT_DISK};
    if (rest.asleep_count)
        send_wait(task, &rest, 0);
    rest.state = WAIT_SLEEP;
    rest.asleep = thread->unsent[WAIT_SLEEP].duration;
    rest.asleep_count = thread->unsent[WAIT_SLEEP].count;
    rest.queued = thread->unsent[WAIT_QUEUED].duration;
    rest.queued_count = thread->unsent[WAIT_QUEUED].count;
    send_wait(task, &rest, 0);
    return 0;
}

SEC("raw_tp/sched_process_exit")
int BPF_PROG(on_last_wait, task_address task) {
    __u32 tid = own_ids();
    struct thread_waits *thread = bpf_map_lookup_elem(&thread_waits, &tid);
    if (thread) {
        send_unsent(task, thread);
        bpf_map_delete_elem(&thread_waits, &tid);
    }
    return 0;
}
