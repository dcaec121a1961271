// --where and --under: which hits send an event.
//
// Whatever is in doubt here is sent. Pairing ignores an exit whose entry it has not seen, and under
// --under an entry that has no open call above it, so a stray event costs time and nothing else.
#pragma once

#include "bpf/reads.bpf.h"
#include "bpf/vectors.bpf.h"

// These tables are sized before loading.
TABLE(site_filters, BPF_MAP_TYPE_ARRAY, 0, 1, struct site_filter);

struct rejected_call {
    __u64 frame, goroutine;
    __u32 process, function;
};

// The open calls that --where has rejected, so that their exits are silent too. One that is left by
// an exception stays until the next call at its frame, or until it is evicted.
KEYED_TABLE(rejected_calls, BPF_MAP_TYPE_LRU_HASH, 0, 1, struct rejected_call, __u8);

enum stack_kind {
    STACK_OF_GOROUTINE, // `place` is its id
    STACK_PARKED,       // `place` is the stack pointer that it was left with, in PARK_TOLERANCEs
};

struct stack_key {
    __u64 place;
    __u32 process, kind;
};

// A stack's root is the frame of its outermost recorded call of a function that --under names. That
// of the stack on which a thread runs is in its own memory, and the others' are here.
KEYED_TABLE(stack_roots, BPF_MAP_TYPE_LRU_HASH, 0, 1, struct stack_key, __u64);

static __always_inline bool is_on_signal_stack(const struct task_struct *task, __u64 address) {
    return address - task->sas_ss_sp < task->sas_ss_size;
}

// ---- --where ----

static __always_inline struct rejected_call call_of(const struct thread_memory *state,
                                                    __u32 function) {
    return (struct rejected_call){state->slots[SLOT_FRAME], state->slots[SLOT_GOROUTINE],
                                  state->event.pid, function};
}

static __noinline int note_rejected(const struct thread_memory *state, __u32 function) {
    struct rejected_call call = call_of(state, function);
    __u8 nothing = 0;
    bpf_map_update_elem(&rejected_calls, &call, &nothing, BPF_ANY);
    return 0;
}

static __noinline bool was_rejected(const struct thread_memory *state, __u32 function,
                                    bool forget) {
    struct rejected_call call = call_of(state, function);
    if (!bpf_map_lookup_elem(&rejected_calls, &call))
        return false;
    if (forget)
        bpf_map_delete_elem(&rejected_calls, &call);
    return true;
}

// The payload holds the first registers already. A page that is absent is left to the filter list.
static __noinline bool fails_quickly(struct thread_memory *state, const struct quick_test *quick,
                                     const struct pt_regs *registers) {
    __u64 *copies = (__u64 *)state->payload, loaded = 0, size = quick->size;
    if (quick->base > CPU_SP)
        copy_other_registers(registers, copies);
    __u64 value = copies[quick->base % SLOT_COUNT] + quick->offset;
    if (size > sizeof loaded || (size && bpf_probe_read_user(&loaded, size, (void *)value)))
        return false;
    return (((size ? loaded : value) - quick->low) & quick->mask) > quick->span;
}

// Leaves the call's frame and goroutine in their slots. True unless the condition is false.
static __always_inline bool run_filter_list(struct thread_memory *state,
                                            const struct site_spec *site,
                                            const struct site_filter *filter,
                                            const struct pt_regs *registers) {
    state->slots[SLOT_FRAME] = state->event.frame;
    state->slots[SLOT_GOROUTINE] = state->slots[SLOT_TARGET] = 0;
    if (!filter->op_count)
        return true;
    if (fails_quickly(state, &filter->quick, registers))
        return false;
    copy_registers(registers, state->slots);
    state->dropped = false;
    state->has_vectors =
        filter->flags & FILTER_VECTORS && read_vector_registers(filter_vectors(state));
    run_read_list(state, site->first_op + site->op_count, filter->op_count);
    return !state->slots[SLOT_TARGET];
}

// ---- --under ----

// Returns 0 if the stack has none.
static __noinline __u64 find_root(const struct thread_memory *state, enum stack_kind kind,
                                  __u64 place) {
    struct stack_key key = {place, state->event.pid, kind};
    const __u64 *root = bpf_map_lookup_elem(&stack_roots, &key);
    return root ? *root : 0;
}

static __noinline int store_root(const struct thread_memory *state, enum stack_kind kind,
                                 __u64 place, __u64 root) {
    struct stack_key key = {place, state->event.pid, kind};
    if (root)
        bpf_map_update_elem(&stack_roots, &key, &root, BPF_ANY);
    else
        bpf_map_delete_elem(&stack_roots, &key);
    return 0;
}

static __always_inline __u64 current_root(const struct thread_memory *state) {
    __u64 goroutine = state->slots[SLOT_GOROUTINE];
    return goroutine ? find_root(state, STACK_OF_GOROUTINE, goroutine) : state->root;
}

static __always_inline void set_root(struct thread_memory *state, __u64 root) {
    __u64 goroutine = state->slots[SLOT_GOROUTINE];
    if (goroutine)
        store_root(state, STACK_OF_GOROUTINE, goroutine, root);
    else
        state->root = root;
}

// A signal handler runs beneath whatever it interrupts, wherever its own stack lies.
VERIFIED_ONCE int is_beneath(__u64 root, __u64 frame) {
    if (!root)
        return false;
    const struct task_struct *task = bpf_get_current_task_btf();
    bool in_handler = is_on_signal_stack(task, frame);
    return in_handler == is_on_signal_stack(task, root) ? frame <= root : in_handler;
}

// Whether the call at this frame has jumped to another function, and waits for its uretprobe.
VERIFIED_ONCE int awaits_return(__u64 frame) {
    return TASK_READ(bpf_get_current_task(), utask, return_instances, stack) == frame;
}

// Whether a new call is beneath the root. If it shows that the root has ended, that is forgotten.
VERIFIED_ONCE int enters_beneath(struct thread_memory *state) {
    if (!state)
        return false;
    __u64 root = current_root(state), frame = state->slots[SLOT_FRAME];
    if (!root)
        return false;
    if (frame == root ? awaits_return(frame) : is_beneath(root, frame))
        return true;
    if (frame - root <= OTHER_STACK_DISTANCE)
        set_root(state, 0);
    return false;
}

VERIFIED_ONCE int runs_beneath(struct thread_memory *state) {
    return state && is_beneath(current_root(state), state->slots[SLOT_FRAME]);
}

// The calls with frames below this one are over.
VERIFIED_ONCE int end_roots_below(struct thread_memory *state, __u64 frame) {
    if (!state)
        return 0;
    __u64 root = current_root(state);
    if (root && !is_beneath(root, frame))
        set_root(state, 0);
    return 0;
}

VERIFIED_ONCE __u64 unpark_root(struct thread_memory *state, __u64 place) {
    __u64 root = state ? find_root(state, STACK_PARKED, place) : 0;
    if (root)
        store_root(state, STACK_PARKED, place, 0);
    return root;
}

// A fiber takes its root with it, to whichever thread resumes it. A longjmp may be such a switch.
VERIFIED_ONCE int follow_switch(struct thread_memory *state, bool may_unwind) {
    if (!state)
        return 0;
    __u64 from = state->event.frame, to = state->event.target, place = to / PARK_TOLERANCE;
    if (state->root)
        store_root(state, STACK_PARKED, from / PARK_TOLERANCE, state->root);
    bool goes_up = to >= from || state->event.flags & EVENT_SIGNAL_STACK;
    if (may_unwind && goes_up && is_beneath(state->root, to))
        return 0;
    state->root =
        unpark_root(state, place) ?: unpark_root(state, place - 1) ?: unpark_root(state, place + 1);
    return 0;
}

// Call it after a hook's read list has run.
static __always_inline void follow_hook(struct thread_memory *state,
                                        const struct site_filter *filter) {
    if (filter->role == FILTER_AT_SWITCH || filter->role == FILTER_AT_LONGJMP)
        follow_switch(state, filter->role == FILTER_AT_LONGJMP);
    else if (filter->role == FILTER_AT_UNWIND)
        end_roots_below(state, state->event.target);
    else if (filter->role == FILTER_AT_GO_RECOVER)
        end_roots_below(state, state->event.frame);
}

// ---- Verdicts ----

// Without a uretprobe, a call ends at its tail call. If it was the root, its callee takes over.
static __always_inline bool inherits_root(struct thread_memory *state,
                                          const struct site_filter *filter) {
    if (state->jump_frame != state->slots[SLOT_FRAME])
        return false;
    state->jump_frame = 0;
    return state->jump_target == filter->address;
}

// A session link sets no uretprobe for a rejected call, so it leaves nothing to remember.
static __noinline bool entry_passes(struct thread_memory *state, const struct site_filter *filter,
                                    bool holds, bool in_session) {
    bool beneath = filter->flags & (FILTER_ROOT | FILTER_BENEATH) && enters_beneath(state);
    bool inherits = inherits_root(state, filter);
    if (filter->flags & FILTER_BENEATH && !beneath && !inherits)
        return false;
    if (!holds && !in_session)
        note_rejected(state, filter->function);
    if (!holds)
        return false;
    if (filter->flags & FILTER_WHERE)
        was_rejected(state, filter->function, true);
    if ((filter->flags & FILTER_ROOT && !beneath) || inherits) {
        set_root(state, state->slots[SLOT_FRAME]);
        state->heir = inherits ? filter->function + 1 : 0;
        state->event.flags |= inherits ? EVENT_INHERITS_ROOT : 0;
    }
    return true;
}

static __noinline bool exit_passes(struct thread_memory *state, const struct site_filter *filter) {
    bool leaves = filter->role == FILTER_AT_EXIT;
    __u64 frame = state->slots[SLOT_FRAME];
    if (filter->flags & FILTER_WHERE && was_rejected(state, filter->function, leaves))
        return false;
    if (filter->flags & FILTER_BENEATH && !runs_beneath(state))
        return false;
    if (leaves && (filter->flags & FILTER_ROOT || state->heir == filter->function + 1)) {
        state->jump_frame = filter->address && state->root == frame ? frame : 0;
        state->jump_target = filter->address;
        end_roots_below(state, frame + 1);
    }
    return true;
}

static __always_inline bool passes_filter(struct thread_memory *state, const struct site_spec *site,
                                          const struct site_filter *filter,
                                          const struct pt_regs *registers, bool in_session) {
    bool holds = run_filter_list(state, site, filter, registers);
    if (filter->role == FILTER_AT_ENTRY)
        return entry_passes(state, filter, holds, in_session);
    if (filter->role == FILTER_AT_MARK)
        return holds && (!(filter->flags & FILTER_BENEATH) || runs_beneath(state));
    return exit_passes(state, filter) || in_session;
}
