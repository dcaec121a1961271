// The maps, settings and small helpers that the programs of a recording share.
#pragma once

#include "bpf/program.bpf.h"

// Set before loading.
const volatile __u32 pid_namespace; // the inode of the tracer's
const volatile __u64 wakeup_mark;   // the call ring's fill at which the tracer is woken
const volatile bool follow_children;
const volatile bool filtering; // there is a --where or an --under

// Changed by the tracer while the programs run.
bool recording;     // probes send events
bool holding;       // gates hold threads
__u32 starting_pid; // a child of the tracer's that has yet to exec its program
// Changed by the programs.
__u64 lost_events;     // all that did not fit in the call ring
__u64 unplaced_events; // those of them that `losses` had no room for
__u64 lost_control_events;

#define RING(name, size)                                                                           \
    struct {                                                                                       \
        __uint(type, BPF_MAP_TYPE_RINGBUF);                                                        \
        __uint(max_entries, size);                                                                 \
    } name SEC(".maps")

#define KEYED_TABLE(name, kind, flags, count, key_type, value_type)                                \
    struct {                                                                                       \
        __uint(type, kind);                                                                        \
        __uint(map_flags, flags);                                                                  \
        __uint(max_entries, count);                                                                \
        __type(key, key_type);                                                                     \
        __type(value, value_type);                                                                 \
    } name SEC(".maps")

#define TABLE(name, kind, flags, count, value_type)                                                \
    KEYED_TABLE(name, kind, flags, count, __u32, value_type)

enum {
    PIECE_SIZE = 2048,    // the most that one chunk holds
    FRAGMENT_SIZE = 1024, // a payload past this is sent before another chunk is added
    MAX_PID_LEVELS = 33,
};

enum {
    BLOCK_WORDS = 4
};

struct word_block {
    __u64 words[BLOCK_WORDS];
};

// A uprobe program can be preempted or sleep, so its working memory belongs to the thread. Little
// is left on the stack: from 64 bytes on, some kernels put that in per-CPU memory too.
struct thread_memory {
    int owner;          // its id, which an exec can change while the storage is too busy to delete
    __u32 unchecked;    // bytes that it may send before it looks at the ring's fill again
    __u64 last_address; // of the latest probe that fired,
    __u64 last_generation; // and its link
    __u64 loop_frame;      // of a call that is branching back to its entry
    __u64 leases_checked;  // when its pending uretprobes were last looked at,
    __u32 least_depth;     // and the fewest that it has had since
    __u64 root;            // of the stack that it runs on; see filters.bpf.h
    __u64 jump_frame;      // of a root that has just made a tail call,
    __u32 jump_target;     // and where to
    __u32 heir;            // the function that has last taken over a root so, plus one
    bool has_vectors;      // for the filter list in progress

    __u64 switches;              // how often it had left its CPU
    struct off_cpu_time off_cpu; // when this was read

    __u32 next_op, end_op, first_op;
    __u32 budget;
    __u64 address, remaining; // of the read in progress
    __u16 chunk_flags;
    bool reading_string;
    bool dropped; // a fragment of this event was lost
    __u32 used;   // of the payload
    // The latest chunk of the payload. Reading the program's memory costs far more than reading it.
    __u64 latest_address;
    __u32 latest_size, latest_offset;
    __u64 block_address;
    struct word_block block; // the memory there, as a routine last read it
    __s32 steps;             // that its loops may still run
    __u32 window;            // where the slots of the running routine start; 0 in the list itself
    __u64 slots[LAST_SLOT_WINDOW + SLOT_COUNT];

    struct call_event event;
    __u8 payload[FRAGMENT_SIZE + sizeof(struct chunk) + PIECE_SIZE];
};

_Static_assert(sizeof(struct thread_memory) - offsetof(struct thread_memory, event) <
                   LARGEST_RECORD,
               "the tracer maps no more of a ring's wrapped end");

RING(call_ring, CPU_PAGE_SIZE); // sized before loading
RING(control_ring, 2 << 20);
TABLE(threads, BPF_MAP_TYPE_TASK_STORAGE, BPF_F_NO_PREALLOC, 0, struct thread_memory);
TABLE(processes, BPF_MAP_TYPE_HASH, 0, MAX_PROCESSES, __u32); // the followed ones, and their flags
TABLE(losses, BPF_MAP_TYPE_HASH, 0, 8192, struct loss);       // by thread

// A `task_address` is that of a task_struct, which only helpers can read.
typedef __u64 task_address;

#define TASK_READ(task, ...) BPF_CORE_READ((struct task_struct *)(task), __VA_ARGS__)

// The thread's id as the tracer sees it, or 0 if it is outside the tracer's namespace.
VERIFIED_ONCE __u32 visible_tid(task_address task) {
    struct pid *pid = TASK_READ(task, thread_pid);
    __u32 depth = BPF_CORE_READ(pid, level);
    struct upid *upid = (void *)pid + bpf_core_field_offset(struct pid, numbers);
#pragma nounroll
    for (__u32 level = 0; level < MAX_PID_LEVELS && level <= depth; level++) {
        if (BPF_CORE_READ(upid, ns, ns.inum) == pid_namespace)
            return BPF_CORE_READ(upid, nr);
        upid = (void *)upid + bpf_core_type_size(struct upid);
    }
    return 0;
}

static __always_inline __u32 visible_pid(task_address task) {
    return visible_tid((task_address)TASK_READ(task, group_leader));
}

// The flags of the task's process, or NULL if it is not followed.
static __always_inline __u32 *process_flags(task_address task) {
    __u32 pid = visible_pid(task);
    return bpf_map_lookup_elem(&processes, &pid);
}

// Starts a record of that size with an event about `task`, for the caller to submit. NULL if the
// ring is full.
static __always_inline struct control_event *
begin_control(void *ring, __u32 size, task_address task, enum control_kind kind, __u32 value) {
    struct control_event *event = bpf_ringbuf_reserve(ring, size, 0);
    if (!event) {
        __sync_fetch_and_add(&lost_control_events, 1);
        return NULL;
    }
    *event = (struct control_event){.kind = kind, .value = value};
    event->time = bpf_ktime_get_ns();
    event->pid = visible_pid(task);
    event->tid = visible_tid(task);
    BPF_CORE_READ_INTO(&event->name, (struct task_struct *)task, comm);
    return event;
}

VERIFIED_ONCE int send_control(task_address task, enum control_kind kind, __u32 value) {
    struct control_event *event = begin_control(&control_ring, sizeof *event, task, kind, value);
    if (event)
        bpf_ringbuf_submit(event, BPF_RB_NO_WAKEUP);
    return 0;
}

// The current thread's in user space. Unlike a raw tracepoint's argument, they can be read without
// a helper.
static __always_inline const struct pt_regs *own_registers(void) {
    return (const struct pt_regs *)bpf_task_pt_regs(bpf_get_current_task_btf());
}

// How often the current thread has left its CPU.
static __always_inline __u64 switch_count(void) {
    const volatile struct task_struct *task = bpf_get_current_task_btf();
    return task->nvcsw + task->nivcsw;
}

// Lets a waiting thread of the tracer run, also on a kernel that does not preempt: reading a
// task's memory passes a scheduling point. Only for sleepable programs.
static __always_inline void offer_cpu(void) {
    __u8 byte;
    bpf_copy_from_user_task(&byte, sizeof byte, (void *)own_registers()->ip,
                            bpf_get_current_task_btf(), 0);
}
