// Copies the current thread's user stack into the capture ring, for the tracer to unwind. Nothing
// here sleeps or keeps state, so any kind of program can use it, in an interrupt too.
#pragma once

#include "bpf/arch/arch.bpf.h"
#include "bpf/captures.h"
#include "bpf/common.bpf.h"

// Set before loading.
const volatile __u64 capture_ring_size;
const volatile __u64 sample_period; // in nanoseconds; 0 if sampling is off

__u64 copies_begun;
__u64 lost_captures;
__u64 sampling_time; // the CPU time that samples and waits have cost the program, in nanoseconds

RING(capture_ring, CPU_PAGE_SIZE); // sized before loading

enum {
    LARGEST_THREAD_STACK = 1 << 30,
    GUESSED_STACK_BYTES = 64 << 10, // what is copied of a stack whose end is unknown, as a fiber's
    LONGEST_STACK_HOLE = 128 << 10, // pages that a large frame has never touched can't be read
    SIGNAL_FRAME_SEARCH = 16 << 10,
};

// The last part of the ring is kept for the small records, which the others are useless without.
static __always_inline bool has_room_for_stacks(void) {
    return bpf_ringbuf_query(&capture_ring, BPF_RB_AVAIL_DATA) < capture_ring_size / 8 * 7;
}

// 0 if it can't be read.
static __noinline __u64 user_word(__u64 address) {
    __u64 word;
    bpf_probe_read_user(&word, sizeof word, (const void *)address);
    return word;
}

// ---- Goroutines ----

// Offsets in the Go runtime's `g` and `m`.
enum {
    G_STACK_LOW = 0,
    G_STACK_HIGH = 8,
    G_M = 48,
    G_SAVED_SP = 56,
    G_SAVED_PC = 64,
    G_SAVED_G = 72,
    G_STATUS = 144, // `goid` follows it. In Go 1.23 and 1.24 both lie a word later.
    G_LARGEST_STATUS = 0x1fff,
    M_CURRENT_G = 184, // or one of the next two words, depending on the version
};

// The goroutine of the thread that has this `g`, which may be one of the runtime's own; or 0. No
// other program's memory is likely to pass for these structures, which point back at each other.
VERIFIED_ONCE __u64 goroutine_behind(__u64 g) {
    __u64 m = g ? user_word(g + G_M) : 0;
#pragma nounroll
    for (__u64 at = M_CURRENT_G; m && at <= M_CURRENT_G + 16; at += 8) {
        __u64 current = user_word(m + at);
        if (current && user_word(current + G_M) == m && user_word(current + G_SAVED_G) == current)
            return current;
    }
    return 0;
}

// The address of the `g` of the current thread's goroutine, or 0.
VERIFIED_ONCE __u64 current_goroutine(void) {
    return goroutine_behind(user_word(thread_pointer() + GO_G_THREAD_OFFSET))
               ?: goroutine_behind(go_g_register(own_registers()));
}

VERIFIED_ONCE __u64 goroutine_id(__u64 g) {
    if (!g)
        return 0;
    return user_word(g + G_STATUS + (user_word(g + G_STATUS) - 1 < G_LARGEST_STATUS ? 8 : 16));
}

// ---- Memory ----

struct copying {
    __u64 copy, address, end;
    __u32 hole; // how many more bytes in a row may be unreadable
    __u32 flags;
};

static long copy_piece(__u32 index, struct copying *copying) {
    __u64 address = copying->address, size = STACK_PIECE_SIZE - address % STACK_PIECE_SIZE;
    if (address >= copying->end)
        return 1;
    struct stack_piece *piece =
        has_room_for_stacks() ? bpf_ringbuf_reserve(&capture_ring, sizeof *piece, 0) : NULL;
    if (!piece) {
        copying->flags = COPY_NO_ROOM;
        return 1;
    }
    piece->record = CAPTURE_RECORD_MEMORY;
    piece->copy = copying->copy;
    piece->address = address;
    bool failed = bpf_probe_read_user(piece->bytes, size, (const void *)address);
    piece->size = failed ? 0 : size;
    bpf_ringbuf_submit(piece, BPF_RB_NO_WAKEUP);
    copying->address = address + size;
    copying->hole = failed ? copying->hole - STACK_PIECE_SIZE : LONGEST_STACK_HOLE;
    return !copying->hole;
}

// Copies a stack from its pointer up to `end`. Returns COPY_* flags.
VERIFIED_ONCE __u32 copy_memory(__u64 copy, __u64 sp, __u64 end, __u64 most) {
    struct copying copying = {copy, sp - STACK_RED_ZONE, end, LONGEST_STACK_HOLE, 0};
    if (end - sp > most) {
        copying.end = sp + most;
        copying.flags = COPY_TOO_LARGE;
    }
    bpf_loop(MOST_STACK_BYTES / STACK_PIECE_SIZE + 2, copy_piece, &copying, 0);
    return copying.flags;
}

// The C libraries put a thread's control block just above its stack.
VERIFIED_ONCE __u64 thread_stack_end(__u64 sp) {
    __u64 to_first = TASK_READ(bpf_get_current_task(), mm, start_stack) - sp;
    __u64 to_block = thread_pointer() - sp;
    __u64 size = to_first < to_block ? to_first : to_block;
    return sp + (size < LARGEST_THREAD_STACK ? size + sizeof sp : GUESSED_STACK_BYTES);
}

struct signal_search {
    __u64 stack, size, context;
};

// A signal's context names the alternate stack that it lies on.
static long find_signal_context(__u32 index, struct signal_search *search) {
    __u64 context = search->context -= SIGNAL_CONTEXT_ALIGNMENT;
    return user_word(context + SIGNAL_CONTEXT_STACK) == search->stack &&
           user_word(context + SIGNAL_CONTEXT_STACK_SIZE) == search->size;
}

// For a thread on its alternate stack: the stack pointer that the first signal interrupted.
VERIFIED_ONCE __u64 interrupted_sp(void) {
    const struct task_struct *task = bpf_get_current_task_btf();
    struct signal_search search = {task->sas_ss_sp, task->sas_ss_size, 0};
    search.context = (search.stack + search.size) & -SIGNAL_CONTEXT_ALIGNMENT;
    bpf_loop(SIGNAL_FRAME_SEARCH / SIGNAL_CONTEXT_ALIGNMENT, find_signal_context, &search, 0);
    return user_word(search.context + SIGNAL_CONTEXT_SP);
}

// For a thread that has left the goroutine's stack for one of the runtime's.
VERIFIED_ONCE __u32 copy_left_goroutine(__u64 copy, __u64 g, __u64 most) {
    __u64 low = user_word(g + G_STACK_LOW), high = user_word(g + G_STACK_HIGH);
    __u64 sp = user_word(g + G_SAVED_SP);
    // To call the vdso, the runtime changes stacks without a note in the `g`.
    if (sp - low >= high - low || user_word(thread_pointer() + GO_G_THREAD_OFFSET) == g)
        sp = high - low > GUESSED_STACK_BYTES ? high - GUESSED_STACK_BYTES : low + STACK_RED_ZONE;
    return copy_memory(copy, sp, high, most);
}

VERIFIED_ONCE __u32 copy_ordinary_stacks(__u64 copy, __u64 sp, __u64 g, __u64 most) {
    if (g && sp >= user_word(g + G_STACK_LOW) && sp < user_word(g + G_STACK_HIGH))
        return copy_memory(copy, sp, user_word(g + G_STACK_HIGH), most);
    __u32 flags = copy_memory(copy, sp, thread_stack_end(sp), most);
    return g ? flags | copy_left_goroutine(copy, g, most) : flags;
}

VERIFIED_ONCE __u32 copy_all_stacks(__u64 copy, __u64 g, __u64 most) {
    const struct task_struct *task = bpf_get_current_task_btf();
    __u64 sp = stack_pointer_of(own_registers());
    if (sp - task->sas_ss_sp >= task->sas_ss_size)
        return copy_ordinary_stacks(copy, sp, g, most);
    __u32 flags = copy_memory(copy, sp, task->sas_ss_sp + task->sas_ss_size, most);
    return flags | copy_ordinary_stacks(copy, interrupted_sp(), g, most);
}

// ---- Registers ----

struct listing {
    struct thread_report *thread;
    const struct return_instance *pending;
};

static long list_return(__u32 index, struct listing *listing) {
    const struct return_instance *pending = listing->pending;
    __u64 at = index % MAX_URETPROBE_DEPTH;
    if (!pending)
        return 1;
    listing->thread->returns[at].frame = BPF_CORE_READ(pending, stack);
    listing->thread->returns[at].address = BPF_CORE_READ(pending, orig_ret_vaddr);
    listing->thread->return_count = at + 1;
    listing->pending = BPF_CORE_READ(pending, next);
    return 0;
}

static __noinline void note_probes(struct register_copy *state) {
    const struct uprobe_task *uprobes = TASK_READ(bpf_get_current_task(), utask);
    struct listing listing = {&state->thread, BPF_CORE_READ(uprobes, return_instances)};
    state->thread.return_count = 0;
    bpf_loop(MAX_URETPROBE_DEPTH, list_return, &listing, 0);
    state->stepped = BPF_CORE_READ(uprobes, active_uprobe) ? BPF_CORE_READ(uprobes, vaddr) : 0;
    state->probe_page = TASK_READ(bpf_get_current_task(), mm, uprobes_state.xol_area, vaddr);
}

// False if there was no room.
VERIFIED_ONCE int send_registers(__u64 copy, __u64 g, __u32 flags) {
    struct register_copy *state = bpf_ringbuf_reserve(&capture_ring, sizeof *state, 0);
    if (!state)
        return false;
    const struct pt_regs *registers = own_registers();
    state->record = CAPTURE_RECORD_REGISTERS;
    state->copy = copy;
    state->flags = flags | (is_in_syscall(registers) ? COPY_IN_SYSCALL : 0) |
                   (is_probe_syscall(syscall_number(registers)) ? COPY_IN_PROBE_CALL : 0);
    copy_registers(registers, state->thread.registers);
    state->first_sp = TASK_READ(bpf_get_current_task(), mm, start_stack);
    bpf_probe_read_user(state->code, sizeof state->code,
                        (const void *)state->thread.registers[CPU_PC] + 1 - sizeof state->code);
    note_probes(state);
    state->goroutine = (struct goroutine_state){.id = goroutine_id(g)};
    if (g) {
        bpf_probe_read_user(&state->goroutine.stack, sizeof state->goroutine.stack, (void *)g);
        state->goroutine.sp = user_word(g + G_SAVED_SP);
        state->goroutine.pc = user_word(g + G_SAVED_PC);
    }
    bpf_ringbuf_submit(state, BPF_RB_NO_WAKEUP);
    return true;
}

// ---- What the programs call ----

// Sends the current thread's registers and pending uretprobes, and at most `most` bytes (up to
// MOST_STACK_BYTES) of each stack that it is using. Returns the copy's number, which must go to
// `begin_capture` at once; or 0 if there is no room.
VERIFIED_ONCE __u64 copy_stack(__u64 most) {
    if (!has_room_for_stacks())
        return 0;
    __u64 start = bpf_ktime_get_ns();
    __u64 copy = __sync_fetch_and_add(&copies_begun, 1) + 1, g = current_goroutine();
    bool sent = send_registers(copy, g, copy_all_stacks(copy, g, most));
    __sync_fetch_and_add(&sampling_time, bpf_ktime_get_ns() - start);
    return sent ? copy : 0;
}

// Starts an event about `task`, for the caller to fill in and submit. NULL if the ring is full.
static __always_inline struct capture_event *begin_capture(task_address task,
                                                           enum capture_kind kind, __u64 copy) {
    struct capture_event *event = bpf_ringbuf_reserve(&capture_ring, sizeof *event, 0);
    if (!event) {
        __sync_fetch_and_add(&lost_captures, 1);
        return NULL;
    }
    *event = (struct capture_event){.record = CAPTURE_RECORD_EVENT, .kind = kind, .copy = copy};
    event->time = bpf_ktime_get_ns();
    event->pid = visible_pid(task);
    event->tid = visible_tid(task);
    return event;
}

// The tracer comes on a timer until the ring fills.
static __always_inline void submit_capture(struct capture_event *event) {
    bool is_full = bpf_ringbuf_query(&capture_ring, BPF_RB_AVAIL_DATA) > capture_ring_size / 4;
    bpf_ringbuf_submit(event, is_full ? BPF_RB_FORCE_WAKEUP : BPF_RB_NO_WAKEUP);
}
