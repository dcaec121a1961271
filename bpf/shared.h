// What the BPF programs and user space agree on: sites, read lists and events.
#pragma once

#include "bpf/arch/arch.h"

// ---- Read lists ----

// A read list is a program for a small machine whose slots start as the registers.
enum {
    SLOT_FRAME = CPU_REGISTER_COUNT, // becomes the event's `frame`; starts as the site gives it
    SLOT_GOROUTINE,                  // becomes the event's `goroutine`; starts as 0
    SLOT_TARGET,                     // becomes the event's `target`; starts as 0
    SLOT_ZERO,                       // starts as 0
    SLOT_SCRATCH,                    // this and the rest start with any value
    SLOT_COUNT = 64,
    READ_MAX_STEPS = 1 << 16, // a list is stopped after this many operations and pages
};

// `a` and `b` stand for the values of those slots. The three operations that send memory send
// nothing if `a` is 0, stop at the first fault, and send no more than is left of the budget.
enum read_code {
    READ_ADD,          // to = a + b * size + immediate
    READ_SUBTRACT,     // to = a - b
    READ_BITS,         // to = (a >> size) & immediate
    READ_SIGN_EXTEND,  // to = the low `size` bits of a, as a signed number
    READ_LOAD,         // to = the `size` (1 to 8) bytes at a + immediate, or 0; sends nothing
    READ_BUDGET,       // the budget is now `size` bytes; it starts as 4096
    READ_BYTES,        // send `size` bytes at a + immediate
    READ_ARRAY,        // send b * size bytes at a + immediate
    READ_STRING,       // send the bytes at a + immediate up to and including a NUL
    READ_JUMP_EQUAL,   // if a == b, go on `immediate` operations after the next one
    READ_JUMP_UNEQUAL, // the same if a != b
    READ_JUMP_BELOW,   // the same if a < b, without sign
    READ_JUMP_SPENT,   // the same if the budget is used up
    READ_KEEP,         // keep a for this call, which SLOT_FRAME identifies within the process
    READ_RECALL,       // to = what was kept for this call, or 0; it is then forgotten

    READ_THREAD_POINTER, // to = the thread pointer; sends the byte there, to tell its address

    // These work out what the instructions after a probe will do.
    READ_AND,          // to = a & b
    READ_OR,           // to = a | b
    READ_XOR,          // to = a ^ b
    READ_MULTIPLY,     // to = a * b
    READ_BELOW,        // to = 1 if a < b, without sign; otherwise 0
    READ_SET_REGISTER, // to = a + immediate, also in the event's copy of that register
    READ_CHECK_READ,   // EVENT_WILL_FAULT unless `size` bytes (a page at most) at a + immediate can
    READ_CHECK_WRITE,  // be read, or written
};

struct read_op {
    __u8 code, to, a, b;
    __u32 size;
    __s64 immediate;
};

// Memory that was sent. Its bytes follow, padded to a multiple of 8. No chunk crosses a page.
struct chunk {
    __u64 address;
    __u32 size;
    __u16 op; // which operation of the list sent it
    __u16 flags;
};

enum {
    CHUNK_FAULT = 1,          // `address` could not be read; `size` is 0
    CHUNK_CONTINUES = 2,      // the same read as the chunk before
    CHUNK_THREAD_POINTER = 4, // `address` is the thread pointer
};

// ---- Sites ----

enum {
    SITE_MUTED = 1,     // emits nothing
    SITE_LOOP = 2,      // a branch back to the entry: emits nothing, and hides the entry's next hit
    SITE_LOOP_HEAD = 4, // an entry that a SITE_LOOP branches to
    SITE_RETURN = 8,    // hit by a uretprobe
    SITE_ARMS_RETURN = 16,  // an entry that may have a uretprobe with it
    SITE_GATE = 32,         // holds the thread until the tracer has looked at its process
    SITE_VECTORS = 64,      // sends `struct vector_registers`
    SITE_MOVES_STACK = 128, // a hook: if its event is lost, any open call may have ended
};

struct site_spec {
    __u32 first_op, op_count;
    __s32 frame_offset; // the frame is this plus the register below
    __u8 frame_register;
    __u8 register_count;
    __u8 condition; // the site counts only where this holds
    __u8 flags;
};

enum {
    MAX_SITES = 1 << 19,
    MAX_READ_OPS = 1 << 18,
};

// A probe's attach cookie is its site's number, below the generation of its link.
enum {
    COOKIE_GENERATION_SHIFT = 32
};

// ---- Events of the call ring ----

enum {
    LARGEST_RECORD = 4096 // of any ring
};

// After this come the site's registers, its vector registers if it has SITE_VECTORS, and chunks.
struct call_event {
    __u64 time;
    __u64 frame; // where the return address of the site's function lies
    __u64 goroutine;
    __u64 target;
    __u32 pid, tid;
    __u32 site;
    __u16 cpu;
    __u16 flags;
};

enum {
    EVENT_MORE = 1,          // a fragment: the thread's next event holds more of this one's chunks
    EVENT_LOSS = 2,          // no site was hit: a `struct loss` follows
    EVENT_SIGNAL_STACK = 4,  // the thread is on its alternate signal stack
    EVENT_TOO_DEEP = 8,      // the kernel will set no uretprobe for this call
    EVENT_VECTORS_READ = 16, // the vector registers are valid
    EVENT_CONTINUES = 32,    // a fragment other than the first
    EVENT_TARGET_ON_SIGNAL_STACK = 64, // `target` is an address in the alternate signal stack
    EVENT_WILL_FAULT = 1 << 15, // the thread will fault before the exit that this site stands for
};

// The events of one thread that did not fit in the ring.
struct loss {
    __u64 total;                       // since the thread began
    __u64 reported;                    // how many of them an EVENT_LOSS has told of
    __u64 lowest_frame, highest_frame; // among the others
    __u64 time;                        // of the latest
    __u32 pid, unused;
};

// ---- Events of the control ring and the gate ring ----

enum control_kind {
    CONTROL_FORK,         // `pid` is the new process, and `value` its parent
    CONTROL_EXEC,         // `value` is 1 if a thread other than the leader did it
    CONTROL_THREAD_EXIT,  // `value` is 1 if the thread ends because its whole process does
    CONTROL_LEADER_EXIT,  // follows that, if it was the main thread and others go on
    CONTROL_PROCESS_EXIT, // `value` is the wait status
    CONTROL_THREAD_NAME, // `value` is 1 if the name is new, 0 if the thread has hit its first probe
    CONTROL_SIGNAL,      // `value` is a signal that is about to end the process
    CONTROL_LIBRARIES,   // the loader has changed the list of libraries
    CONTROL_DEEP,        // the thread is near the kernel's limit of pending uretprobes
};

struct control_event {
    __u64 time;
    __u32 kind;
    __u32 pid, tid;
    __u32 value;
    __u32 gate; // the number of the gate at which the thread waits, or 0
    __u32 unused;
    __u64 stack_pointer; // of the thread that waits
    char name[16];
};

// A gate's state is its number times GATE_STATES, plus one of these.
enum gate_state {
    GATE_WAITING,
    GATE_CLAIMED,  // the tracer has seen it
    GATE_RELEASED, // the tracer has let the thread go on
    GATE_EXPIRED,  // the thread went on by itself
    GATE_STATES,
};

enum {
    GATE_SLOTS = 1024,
    GATE_TIMEOUT_NS = 50 * 1000 * 1000,
};

// Flags of a followed process.
enum {
    PROCESS_NO_URETPROBES = 1, // so the depth of its calls is of no concern
};

// ---- A thread that is off its CPU ----

struct thread_report {
    __u64 registers[CPU_REGISTER_COUNT];
    __u64 return_count;
    struct {
        __u64 frame, address;
    } returns[64];
};
