// The machine that runs a site's read list.
#pragma once

#include "bpf/access_check.bpf.h"
#include "bpf/arch/arch.bpf.h"
#include "bpf/events.bpf.h"

TABLE(read_ops, BPF_MAP_TYPE_ARRAY, 0, MAX_READ_OPS, struct read_op);

// A frame and a goroutine tell a call from the others of its process, except from those that it
// makes by a tail call. So each function numbers its words differently.
struct kept_key {
    __u64 frame, goroutine;
    __u32 process, number;
};

// Calls that never return leave their entries behind, hence the eviction. It is made larger before
// loading if values are read at exits.
struct {
    __uint(type, BPF_MAP_TYPE_LRU_HASH);
    __uint(max_entries, 1 << 14);
    __type(key, struct kept_key);
    __type(value, __u64);
} kept_words SEC(".maps");

enum {
    INITIAL_BUDGET = 4096,
    FAULT_COST = 64,
    NO_BLOCK = 1, // no block starts there
    STEPS_AT_ONCE = 16,
};

// Unlike bpf_copy_from_user, this never waits for a userfaultfd handler or touches device memory.
static __always_inline long read_paging_in(void *to, __u64 size, __u64 address) {
    return bpf_copy_from_user_task(to, size, (void *)address, bpf_get_current_task_btf(), 0);
}

static __always_inline long read_memory(void *to, __u64 size, __u64 address) {
    return bpf_probe_read_user(to, size, (void *)address) ? read_paging_in(to, size, address) : 0;
}

struct small_read {
    __u64 words[5];
};

// A hardened kernel looks up the allocation behind any destination but the stack, which costs about
// as much as the read. This overwrites all of `to`.
VERIFIED_ONCE int read_small(struct small_read *to, __u64 size, __u64 address) {
    struct small_read copy = {0};
    if (!to || size > sizeof copy || read_memory(&copy, size, address))
        return -1;
    *to = copy;
    return 0;
}

static __always_inline bool was_just_sent(const struct thread_memory *state, __u64 address,
                                          __u64 size) {
    __u64 offset = address - state->latest_address;
    return offset < state->latest_size && size <= state->latest_size - offset;
}

// A node's links lie side by side, and a block costs no more to read than one of them.
static __always_inline __u64 read_link(struct thread_memory *state, __u64 address) {
    __u64 start = address & -sizeof state->block;
    if (start != state->block_address) {
        struct word_block copy;
        if (read_memory(&copy, sizeof copy, start))
            return 0;
        state->block = copy;
        state->block_address = start;
    }
    return state->block.words[address / sizeof(__u64) % BLOCK_WORDS];
}

// Like read_small(), this reads to the stack. Returns 0 if it can't.
VERIFIED_ONCE __u64 read_word(struct thread_memory *state, __u64 size, __u64 address) {
    __u64 word = 0;
    if (!state || size > sizeof word)
        return 0;
    __u64 at = state->latest_offset + (address - state->latest_address);
    if (was_just_sent(state, address, size) && at <= sizeof state->payload - sizeof word) {
        __u64 spare = -8 * size % 64;
        return *(const __u64 *)&state->payload[at] << spare >> spare;
    }
    if (state->window && size == sizeof word && address % sizeof word == 0)
        return read_link(state, address);
    return read_memory(&word, size, address) ? 0 : word;
}

// Returns `size`, or an error.
static __always_inline long read_bytes(__u8 *to, __u64 size, __u64 address) {
    long failed = size <= sizeof(struct small_read)
                      ? read_small((struct small_read *)to, size, address)
                      : read_memory(to, size, address);
    return failed ? -1 : (long)size;
}

// Reads up to a NUL, within one page. Returns the bytes read, the NUL included, or an error.
static __always_inline long read_string(__u8 *to, __u64 size, __u64 address) {
    long length = bpf_probe_read_user_str(to, size, (void *)address);
    if (length < 0 && read_paging_in(to, 1, address) == 0)
        length = bpf_probe_read_user_str(to, size, (void *)address);
    // Where the room ran out, the helper has put a NUL of its own over the last byte.
    if (length == (long)size && read_memory(to, size, address))
        return -1;
    // Older kernels, 6.1 and 6.12 among them, don't count the NUL of an empty string.
    return length ?: 1;
}

VERIFIED_ONCE int send_fragment(struct thread_memory *state) {
    if (!state)
        return 0;
    state->event.flags |= EVENT_MORE;
    state->latest_size = 0;
    send_payload(state);
    return 0;
}

// Adds the next chunk of the read in progress to the payload.
VERIFIED_ONCE int read_piece(struct thread_memory *state) {
    if (!state)
        return 0;
    if (state->used > FRAGMENT_SIZE)
        send_fragment(state);
    __u64 used = state->used, size = CPU_PAGE_SIZE - state->address % CPU_PAGE_SIZE;
    if (size > state->remaining)
        size = state->remaining;
    barrier_var(size);
    if (size > PIECE_SIZE)
        size = PIECE_SIZE;
    if (used > FRAGMENT_SIZE || !size)
        return 0;

    struct chunk *chunk = (struct chunk *)&state->payload[used];
    __u8 *bytes = (__u8 *)(chunk + 1);
    chunk->address = state->address;
    chunk->op = state->next_op - 1 - state->first_op;
    chunk->flags = state->chunk_flags;
    long length = state->reading_string ? read_string(bytes, size, state->address)
                                        : read_bytes(bytes, size, state->address);
    if (length <= 0) {
        chunk->flags |= CHUNK_FAULT;
        length = 0;
        // So that a loop over garbage ends soon.
        state->budget -= size < FAULT_COST ? size : FAULT_COST;
    }
    state->latest_address = state->address;
    state->latest_offset = used + sizeof *chunk;
    state->latest_size = chunk->size = length;
    state->used += sizeof *chunk + ((length + 7) & ~7);
    state->budget -= length;
    state->address += length;
    state->remaining -= length;
    state->chunk_flags = CHUNK_CONTINUES;
    if (!length || (state->reading_string && !bytes[(length - 1) & (PIECE_SIZE - 1)]))
        state->remaining = 0;
    return 0;
}

static __always_inline void begin_read(struct thread_memory *state, const struct read_op *op,
                                       __u64 base, __u64 size) {
    state->address = base + op->immediate;
    state->remaining = !base || state->dropped ? 0 : size < state->budget ? size : state->budget;
    state->reading_string = op->code == READ_STRING;
    state->chunk_flags = 0;
}

static __always_inline void jump_if(struct thread_memory *state, const struct read_op *op,
                                    bool taken) {
    if (taken)
        state->next_op += op->immediate;
}

static __always_inline __u64 *slots_in_use(struct thread_memory *state) {
    return &state->slots[state->window & LAST_SLOT_WINDOW];
}

static __always_inline bool is_spent(const struct thread_memory *state) {
    return !state->budget || state->dropped || state->steps <= 0;
}

VERIFIED_ONCE int send_entry(struct thread_memory *state, const struct read_op *op) {
    if (!state || !op)
        return 0;
    if (state->used > FRAGMENT_SIZE)
        send_fragment(state);
    __u64 used = state->used, *slots = slots_in_use(state);
    if (used > FRAGMENT_SIZE)
        return 0;
    struct chunk *chunk = (struct chunk *)&state->payload[used];
    struct sent_entry *entry = (struct sent_entry *)(chunk + 1);
    chunk->address = slots[op->a % SLOT_COUNT];
    chunk->size = sizeof *entry;
    chunk->op = state->next_op - 1 - state->first_op;
    chunk->flags = CHUNK_ENTRY;
    entry->index = slots[op->to % SLOT_COUNT];
    entry->key = slots[op->b % SLOT_COUNT];
    entry->value = slots[(op->b + 1U) % SLOT_COUNT];
    state->used += sizeof *chunk + sizeof *entry;
    return 0;
}

// A routine has no use for SLOT_TARGET, so that holds the way back. A call is skipped if it would
// be nested too deep, or could send nothing.
static __always_inline void call_routine(struct thread_memory *state, const struct read_op *op) {
    if (state->window + op->size > LAST_SLOT_WINDOW || is_spent(state))
        return;
    __u64 way_back = (__u64)state->window << 32 | state->next_op;
    state->window += op->size;
    state->next_op = op->immediate + (op->code == READ_CALL_NEAR ? state->next_op : 0);
    __u64 *slots = slots_in_use(state);
    slots[SLOT_TARGET] = way_back;
    slots[SLOT_ZERO] = 0;
}

// Runs READ_KEEP, READ_RECALL or READ_FORGET.
static __noinline int use_kept_word(struct thread_memory *state, const struct read_op *op) {
    struct kept_key key = {state->slots[SLOT_FRAME], state->slots[SLOT_GOROUTINE], state->event.pid,
                           op->size};
    if (op->code == READ_KEEP) {
        __u64 word = state->slots[op->a % SLOT_COUNT];
        bpf_map_update_elem(&kept_words, &key, &word, BPF_ANY);
    } else if (op->code == READ_RECALL) {
        const __u64 *kept = bpf_map_lookup_elem(&kept_words, &key);
        state->slots[op->to % SLOT_COUNT] = kept ? *kept : 0;
    } else {
        bpf_map_delete_elem(&kept_words, &key);
    }
    return 0;
}

static __always_inline void check_access(struct thread_memory *state, const struct read_op *op,
                                         __u64 base) {
    __u64 needed = op->code == READ_CHECK_WRITE ? VM_WRITE : VM_READ;
    __u64 first = base + op->immediate, last = first + op->size - 1;
    if (!may_access(first, needed) ||
        (first / CPU_PAGE_SIZE != last / CPU_PAGE_SIZE && !may_access(last, needed)))
        state->event.flags |= EVENT_WILL_FAULT;
}

// While a filter list runs, the payload holds only the registers, and the rest of it is free.
static __always_inline struct vector_registers *filter_vectors(struct thread_memory *state) {
    return (struct vector_registers *)&state->payload[CPU_REGISTER_COUNT * sizeof(__u64)];
}

VERIFIED_ONCE int fetch(struct thread_memory *state, __u32 to, __u64 size, __u64 address) {
    __u64 word = 0;
    if (!state || address < CPU_PAGE_SIZE || read_memory(&word, (size - 1) % 8 + 1, address))
        return 0;
    slots_in_use(state)[to % SLOT_COUNT] = word;
    state->next_op++;
    return 0;
}

// Looks at the next few bytes, and has its operation run again unless it is done. It reads from no
// page beyond the byte that it finds.
VERIFIED_ONCE int scan(struct thread_memory *state, __u32 cursor, __u64 end, __u32 wanted) {
    if (!state)
        return 0;
    __u64 *at = &state->slots[cursor % SLOT_COUNT];
    if (*at >= end) {
        state->next_op++;
        return 0;
    }
    __u8 *bytes = &state->payload[FRAGMENT_SIZE];
    __u64 size = CPU_PAGE_SIZE - *at % CPU_PAGE_SIZE;
    size = size < end - *at ? size : end - *at;
    size = size < sizeof(struct small_read) ? size : sizeof(struct small_read);
    if (*at < CPU_PAGE_SIZE || is_spent(state) || read_small((struct small_read *)bytes, size, *at))
        return 0;
    __u32 passed = 0;
    while (passed < sizeof(struct small_read) && bytes[passed] != wanted)
        passed++;
    *at += passed < size ? passed : size;
    state->next_op += passed < size ? 1 : -1;
    return 0;
}

static __always_inline void read_vector_word(struct thread_memory *state, __u64 *to, __u64 at) {
    if (!state->has_vectors || at > sizeof(struct vector_registers) - sizeof *to)
        return;
    *to = *(__u64 *)((__u8 *)filter_vectors(state) + at);
    state->next_op++;
}

static __always_inline void run_filter_op(struct thread_memory *state, const struct read_op *op) {
    if (op->code == READ_SCAN)
        scan(state, op->to, state->slots[op->b % SLOT_COUNT], op->immediate);
    else if (op->code == READ_VECTOR)
        read_vector_word(state, &state->slots[op->to % SLOT_COUNT], op->immediate);
}

static __always_inline void run_op(struct thread_memory *state, const struct read_op *op) {
    __u64 *slots = slots_in_use(state);
    __u64 a = slots[op->a % SLOT_COUNT], b = slots[op->b % SLOT_COUNT];
    __u64 *to = &slots[op->to % SLOT_COUNT], size = op->size;
    switch (op->code) {
    case READ_ADD:
        *to = a + b * size + op->immediate;
        break;
    case READ_SUBTRACT:
        *to = a - b;
        break;
    case READ_BITS:
        *to = a >> size % 64 & op->immediate;
        break;
    case READ_SIGN_EXTEND:
        *to = (__s64)(a << -size % 64) >> -size % 64;
        break;
    case READ_LOAD:
        *to = a ? read_word(state, size, a + op->immediate) : 0;
        break;
    case READ_BUDGET:
        state->budget = size;
        break;
    case READ_BYTES:
        begin_read(state, op, a, size);
        break;
    case READ_ARRAY:
        begin_read(state, op, a, (b >> 32 ? 1ULL << 32 : b) * size);
        if (op->to == UNLESS_JUST_SENT && was_just_sent(state, state->address, state->remaining))
            state->remaining = 0;
        break;
    case READ_STRING:
        begin_read(state, op, a, state->budget);
        break;
    case READ_JUMP_EQUAL:
        jump_if(state, op, a == b);
        break;
    case READ_JUMP_UNEQUAL:
        jump_if(state, op, a != b);
        break;
    case READ_JUMP_BELOW:
        jump_if(state, op, a < b);
        break;
    case READ_JUMP_SPENT:
        jump_if(state, op, is_spent(state));
        break;
    case READ_KEEP:
    case READ_RECALL:
    case READ_FORGET:
        use_kept_word(state, op);
        break;
    case READ_THREAD_POINTER:
        *to = thread_pointer();
        begin_read(state, op, *to, !size);
        state->chunk_flags = CHUNK_THREAD_POINTER;
        break;
    case READ_STEPS:
        state->steps = size;
        break;
    case READ_SHIFT_LEFT:
        *to = a << b % 64;
        break;
    case READ_ENTRY:
        send_entry(state, op);
        break;
    case READ_CALL:
    case READ_CALL_NEAR:
        call_routine(state, op);
        break;
    case READ_RETURN:
        state->next_op = slots[SLOT_TARGET];
        state->window = slots[SLOT_TARGET] >> 32;
        break;
    case READ_AND:
        *to = a & b;
        break;
    case READ_OR:
        *to = a | b;
        break;
    case READ_XOR:
        *to = a ^ b;
        break;
    case READ_MULTIPLY:
        *to = a * b;
        break;
    case READ_BELOW:
        *to = a < b;
        break;
    case READ_SET_REGISTER:
        ((__u64 *)state->payload)[op->to % SLOT_COUNT] = *to = a + op->immediate;
        break;
    case READ_CHECK_READ:
    case READ_CHECK_WRITE:
        check_access(state, op, a);
        break;
    case READ_FETCH:
        fetch(state, op->to, size, a + op->immediate);
        break;
    default:
        if (filtering)
            run_filter_op(state, op);
        break;
    }
}

// A call costs more than most operations do, so this runs several. Returns whether the list is
// over.
VERIFIED_ONCE int run_steps(struct thread_memory *state) {
    if (!state)
        return true;
#pragma nounroll
    for (__u32 i = 0; i < STEPS_AT_ONCE; i++) {
        barrier_var(state); // or the addresses of its members are kept on the stack
        if (!state->remaining) {
            __u32 next = state->next_op++;
            const struct read_op *op = bpf_map_lookup_elem(&read_ops, &next);
            if (!op)
                return true;
            run_op(state, op);
        }
        if (state->remaining)
            read_piece(state);
        state->steps--;
        if (!state->remaining && !state->window && state->next_op >= state->end_op)
            return true;
    }
    return false;
}

static long go_on_reading(__u32 round, struct thread_memory **context) {
    return run_steps(*context) != 0;
}

static __noinline int run_read_list(struct thread_memory *state, __u32 first_op, __u32 count) {
    state->first_op = state->next_op = first_op;
    state->end_op = first_op + count;
    state->budget = INITIAL_BUDGET;
    state->steps = READ_LOOP_STEPS;
    state->remaining = state->window = state->latest_size = 0;
    state->block_address = NO_BLOCK;
    state->slots[SLOT_ZERO] = 0;
    if (!run_steps(state))
        bpf_loop(READ_MAX_STEPS / STEPS_AT_ONCE, go_on_reading, &state, 0);
    return 0;
}
