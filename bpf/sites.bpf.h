// The program behind every uprobe and uretprobe. Its attach cookie names the site.
#pragma once

#include "bpf/arch/arch.bpf.h"
#include "bpf/captures.bpf.h"
#include "bpf/filters.bpf.h"
#include "bpf/gates.bpf.h"
#include "bpf/leases.bpf.h"
#include "bpf/off_cpu.bpf.h"
#include "bpf/reads.bpf.h"
#include "bpf/vectors.bpf.h"

TABLE(sites, BPF_MAP_TYPE_ARRAY, 0, MAX_SITES, struct site_spec);
// Every trap, whether or not it sends an event: the program pays for them all.
TABLE(site_hits, BPF_MAP_TYPE_ARRAY, BPF_F_MMAPABLE, MAX_SITES, __u64);

const volatile bool sends_stacks; // some sites may

// By generation: links whose probes send nothing, although the kernel has yet to remove them.
bool silent_links[LINK_SLOTS];

// Leaves room for the calls that slip past a missed gate.
enum {
    DEEP_GATE_DEPTH = MAX_URETPROBE_DEPTH - 8
};

static __always_inline struct thread_memory *memory_of(struct task_struct *task) {
    return bpf_task_storage_get(&threads, task, NULL, BPF_LOCAL_STORAGE_GET_F_CREATE);
}

static long retry_memory(__u32 round, const __u64 *deadline) {
    offer_cpu();
    return memory_of(bpf_get_current_task_btf()) || bpf_ktime_get_ns() > *deadline;
}

// Older kernels guard task storage with a flag for each CPU. While a thread that was preempted with
// it set waits to run again, no other on that CPU can create its storage, nor on Linux 6.1 find it.
VERIFIED_ONCE int await_memory(void) {
    __u64 deadline = bpf_ktime_get_ns() + GATE_TIMEOUT_NS;
    bpf_loop(1 << 23, retry_memory, &deadline, 0);
    return 0;
}

VERIFIED_ONCE int introduce_thread(struct thread_memory *state) {
    if (!state)
        return 0;
    task_address task = bpf_get_current_task();
    state->owner = TASK_READ(task, pid);
    state->event.pid = visible_pid(task);
    state->event.tid = visible_tid(task);
    return state->event.pid == starting_pid ? 0 : send_control(task, CONTROL_THREAD_NAME, 0);
}

// While one link replaces another, both fire. The kernel runs the newer one first.
static __always_inline bool is_repeat(struct thread_memory *state, __u64 address,
                                      __u64 generation) {
    if (state->last_address == address && state->last_generation > generation)
        return true;
    state->last_address = address;
    state->last_generation = generation;
    return false;
}

// True if this hit belongs to a loop through the function's entry, and so is no new call.
static __always_inline bool is_loop(struct thread_memory *state, const struct site_spec *site,
                                    __u64 frame) {
    if (site->flags & SITE_LOOP) {
        state->loop_frame = frame;
        return true;
    }
    if (!(site->flags & SITE_LOOP_HEAD) || state->loop_frame != frame)
        return false;
    state->loop_frame = 0;
    return true;
}

static __noinline int hold_deep_call(struct thread_memory *state) {
    const __u32 *flags = bpf_map_lookup_elem(&processes, &state->event.pid);
    if (!flags || *flags & PROCESS_NO_URETPROBES)
        return 0;
    hold_current(CONTROL_DEEP);
    if (bpf_get_current_task_btf()->utask->depth >= MAX_URETPROBE_DEPTH)
        state->event.flags |= EVENT_TOO_DEEP;
    return 0;
}

// False if there was no room.
VERIFIED_ONCE int send_callers(void) {
    __u64 copy = copy_stack(MOST_STACK_BYTES);
    struct capture_event *event =
        copy ? begin_capture(bpf_get_current_task(), CAPTURE_CALLERS, copy) : NULL;
    if (event)
        submit_capture(event);
    return event != NULL;
}

// Runs the site's read list, which may change what the event says of the call.
static __always_inline void read_values(struct thread_memory *state, const struct site_spec *site,
                                        const struct pt_regs *registers) {
    copy_registers(registers, state->slots);
    state->slots[SLOT_FRAME] = state->event.frame;
    state->slots[SLOT_GOROUTINE] = state->slots[SLOT_TARGET] = 0;
    run_read_list(state, site->first_op, site->op_count);
    state->event.frame = state->slots[SLOT_FRAME];
    state->event.goroutine = state->slots[SLOT_GOROUTINE];
    state->event.target = state->slots[SLOT_TARGET];
    if (state->event.target && is_on_signal_stack(bpf_get_current_task_btf(), state->event.target))
        state->event.flags |= EVENT_TARGET_ON_SIGNAL_STACK;
    state->event.flags &= ~EVENT_MORE;
}

static __always_inline void send_hit(struct thread_memory *state, const struct site_spec *site,
                                     const struct pt_regs *registers) {
    __u64 used = site->register_count * sizeof(__u64);
    if (used > CPU_REGISTER_COUNT * sizeof(__u64))
        return;
    state->used = used;
    state->dropped = false;
    state->event.goroutine = state->event.target = 0;
    if (site->flags & SITE_VECTORS) {
        if (read_vector_registers((struct vector_registers *)&state->payload[used]))
            state->event.flags |= EVENT_VECTORS_READ;
        state->used += sizeof(struct vector_registers);
    }
    add_off_cpu_time(state);
    if (site->op_count)
        read_values(state, site, registers);
    send_payload(state);
    if (state->dropped && site->flags & SITE_MOVES_STACK)
        count_loss(0, ~0ULL);
    else if (state->dropped)
        count_loss(state->event.frame, state->event.frame);
}

// A rejected call may get a uretprobe all the same, from a plain link or from another process's.
// Each one counts towards the thread's limit, and renews the leases of those that are pending.
static __always_inline void watch_rejected_call(struct thread_memory *state, __u32 depth) {
    if (depth >= DEEP_GATE_DEPTH)
        hold_deep_call(state);
    if (depth)
        state->event.time = bpf_ktime_get_ns();
    watch_leases(state, depth);
}

// Returns whether the hit was for the record, so that the end of its call is wanted too.
static __always_inline bool handle_hit(const struct pt_regs *registers, __u64 cookie, __u32 id,
                                       bool in_session) {
    const struct site_spec *site = bpf_map_lookup_elem(&sites, &id);
    __u64 *hits = bpf_map_lookup_elem(&site_hits, &id);
    if (!site || !hits)
        return 0;
    __sync_fetch_and_add(hits, 1);
    if (!recording || site->flags & SITE_MUTED ||
        silent_links[(cookie >> COOKIE_GENERATION_SHIFT) % LINK_SLOTS])
        return 0;
    if (site->condition != CONDITION_ALWAYS && !condition_holds(registers, site->condition))
        return 0;

    struct task_struct *task = bpf_get_current_task_btf();
    struct thread_memory *state = memory_of(task);
    if (!state) {
        await_memory();
        state = memory_of(task);
    }
    if (state && !(site->flags & SITE_RETURN) &&
        is_repeat(state, registers->ip, cookie >> COOKIE_GENERATION_SHIFT))
        return 0;
    if (site->flags & SITE_GATE)
        return hold_current(CONTROL_REMAPPED);
    if (!state)
        return count_loss(0, ~0ULL);
    if (state->owner != task->pid)
        introduce_thread(state);
    if (state->event.pid == starting_pid)
        return 0;

    __u64 *copies = (__u64 *)state->payload;
    copy_first_registers(registers, copies);
    if (site->register_count > CPU_SP + 1 || site->frame_register > CPU_SP)
        copy_other_registers(registers, copies);
    __u64 frame = copies[site->frame_register % SLOT_COUNT] + site->frame_offset;
    if (is_loop(state, site, frame))
        return 0;
    state->event.frame = frame;
    state->event.flags = is_on_signal_stack(task, copies[CPU_SP]) ? EVENT_SIGNAL_STACK : 0;
    const struct site_filter *filter = filtering ? bpf_map_lookup_elem(&site_filters, &id) : NULL;
    if (filter && filter->flags && !passes_filter(state, site, filter, registers, in_session)) {
        if (site->flags & SITE_ARMS_RETURN)
            watch_rejected_call(state, task->utask->depth);
        return false;
    }
    state->event.site = id;
    if (site->flags & SITE_ARMS_RETURN && task->utask->depth >= DEEP_GATE_DEPTH)
        hold_deep_call(state);
    if (sends_stacks && site->sends_stack && send_callers())
        state->event.flags |= EVENT_STACK_SENT;
    state->event.cpu = bpf_get_smp_processor_id();
    state->event.time = bpf_ktime_get_ns();
    if (site->flags & SITE_ARMS_RETURN)
        watch_leases(state, task->utask->depth);
    send_hit(state, site, registers);
    if (filter)
        follow_hook(state, filter);
    return true;
}

SEC("uprobe.s")
int on_site(struct pt_regs *registers) {
    __u64 cookie = bpf_get_attach_cookie(registers);
    handle_hit(registers, cookie, (__u32)cookie, false);
    return 0;
}

// A session link runs this at a function's entry, and sets a uretprobe only if it returns 0. It
// then runs it again at the return, with the same cookie.
SEC("uprobe.s")
int on_session(struct pt_regs *registers) {
    __u64 cookie = bpf_get_attach_cookie(registers);
    __u32 id = (__u32)cookie;
    if (bpf_get_func_ip(registers) != registers->ip) {
        const struct site_filter *entry = bpf_map_lookup_elem(&site_filters, &id);
        id = entry ? entry->return_site : MAX_SITES;
    }
    if (handle_hit(registers, cookie, id, true))
        return 0;
    return 1;
}
