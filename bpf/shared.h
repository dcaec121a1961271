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
    // A routine's slots are a window on further ones, which starts at most this far along.
    LAST_SLOT_WINDOW = 255,
    READ_LOOP_STEPS = 3 << 14, // the operations and pages after which a list's loops end
    READ_MAX_STEPS = 1 << 20,  // and after which it is stopped, whatever READ_STEPS allowed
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
    READ_JUMP_SPENT,   // the same if the budget or the steps are used up
    READ_KEEP,         // keep a for this call's exit, under the number `size`
    READ_RECALL,       // to = what this call's entry kept under the number `size`, or 0
    READ_FORGET,       // that word is no longer needed

    // to = the thread pointer. With a `size` of 0 it sends the byte there, to tell its address.
    READ_THREAD_POINTER,

    // These walk containers. See values/routines.h for how a routine is called.
    READ_STEPS,      // loops may now run for `size` more steps
    READ_SHIFT_LEFT, // to = a << b
    READ_ENTRY,     // sends a `struct sent_entry` of container a: slot `to`, b and the slot after b
    READ_CALL,      // runs the routine at `immediate` in the table, on the slots from `size` up
    READ_CALL_NEAR, // the same for one that is `immediate` operations after the next
    READ_RETURN,

    // These work out what the instructions after a probe will do.
    READ_AND,          // to = a & b
    READ_OR,           // to = a | b
    READ_XOR,          // to = a ^ b
    READ_MULTIPLY,     // to = a * b
    READ_BELOW,        // to = 1 if a < b, without sign; otherwise 0
    READ_SET_REGISTER, // to = a + immediate, also in the event's copy of that register
    READ_CHECK_READ,   // EVENT_WILL_FAULT unless `size` bytes (a page at most) at a + immediate can
    READ_CHECK_WRITE,  // be read, or written

    // These test values. Each skips the next operation, unless it can't read what it needs. The
    // last two are only for filter lists.
    READ_FETCH,  // to = the `size` (1 to 8) bytes at a + immediate
    READ_VECTOR, // to = the 8 bytes at `immediate` in `struct vector_registers`
    READ_SCAN,   // moves the address in `to` up to the first byte that is `immediate`, or to b
};

enum {
    // The `to` of a READ_ARRAY that need not send what the read before it did, as a short string
    // that lies in its own object.
    UNLESS_JUST_SENT = 1,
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
    CHUNK_ENTRY = 1 << 8,     // no memory, but a `struct sent_entry` of the container at `address`
};

// Where one entry of a container lies. One whose `key` is 0 follows the last.
struct sent_entry {
    __u64 index, key, value;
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

// How --where and --under bear on a site.
enum {
    FILTER_WHERE = 1,   // its function, or the mark itself, has a condition
    FILTER_ROOT = 2,    // its function is one that --under names
    FILTER_BENEATH = 4, // it counts only beneath a recorded call of such a function
    FILTER_VECTORS = 8, // its filter list reads vector registers
};

enum filter_role {
    FILTER_NOWHERE,
    FILTER_AT_ENTRY,
    FILTER_AT_EXIT,
    FILTER_AT_POSSIBLE_EXIT, // a jump through a pointer, which may stay within the function
    FILTER_AT_MARK,
    // Hooks, which may end a call that --under names or take its stack away.
    FILTER_AT_SWITCH,
    FILTER_AT_LONGJMP,
    FILTER_AT_UNWIND,
    FILTER_AT_GO_RECOVER,
};

enum {
    // A switch comes back to a stack within this many bytes of where it left it.
    PARK_TOLERANCE = 512,
    // An entry whose frame is this far above an open call's is taken to be on another stack,
    // reached by a switch that no probe saw. If it is nearer, the call must have ended unseen.
    OTHER_STACK_DISTANCE = 1 << 20,
};

// It rejects a call unless `(value - low) & mask` is at most `span`. All zeros rejects none.
struct quick_test {
    __u64 low, mask, span;
    __s32 offset; // the value is the register `base` plus this,
    __u8 base;
    __u8 size; // or unless this is 0, so many bytes at that address, if they can be read
};

// What a site has besides its `struct site_spec`, in a run with --where or --under.
struct site_filter {
    __u8 flags, role;
    // The filter list follows the read list, and runs before it. It sends nothing, finds the frame
    // and the goroutine as the read list does, and sets SLOT_TARGET to reject the hit.
    __u16 op_count;
    __u32 function;    // a number that its entry and exits share
    __u32 return_site; // of an entry in a session link: the site that stands for its uretprobe
    // Of an entry, its function's address in the file; of a tail call, its target's. Low bits only.
    __u32 address;
    struct quick_test quick;
};

struct site_spec {
    __u32 first_op, op_count;
    __s32 frame_offset; // the frame is this plus the register below
    __u8 frame_register;
    __u8 register_count;
    __u8 condition; // the site counts only where this holds
    __u8 flags;
    __u8 sends_stack; // for --stack
};

enum {
    MAX_SITES = 1 << 19,
    MAX_READ_OPS = 1 << 18,
};

// A probe's attach cookie is its site's number, below the generation of its link.
enum {
    COOKIE_GENERATION_SHIFT = 32,
    LINK_SLOTS = 1 << 16, // no two open links have the same generation modulo this
};

// ---- Events of the call ring ----

enum {
    LARGEST_RECORD = 4096 // of any ring
};

// How long a thread has been asleep so far, and how long it has waited for a CPU.
struct off_cpu_time {
    __u64 blocked, queued;
};

// After this come the site's registers, its vector registers if it has SITE_VECTORS, the thread's
// `struct off_cpu_time` with EVENT_OFF_CPU_TIME, and chunks.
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
    EVENT_INHERITS_ROOT = 1 << 12,     // a call that --under records has jumped to this entry
    EVENT_STACK_SENT = 1 << 13,        // the thread's latest CAPTURE_CALLERS is this hit's
    EVENT_OFF_CPU_TIME = 1 << 14,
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
    // Of the control ring, which is drained together with the calls.
    CONTROL_THREAD_EXIT, // `value` is 1 if the thread ends because its whole process does
    CONTROL_THREAD_NAME, // `value` is 1 if the name is new, 0 if the thread has hit its first probe
    CONTROL_SIGNAL,      // `value` is a signal that is about to end the process

    // Of the gate ring: what can change the probes that a process needs.
    CONTROL_FORK,         // `pid` is the new process, and `value` its parent
    CONTROL_EXEC,         // `value` is 1 if a thread other than the leader did it
    CONTROL_LEADER_EXIT,  // the main thread has exited, and others go on
    CONTROL_PROCESS_EXIT, // `value` is the wait status
    CONTROL_DEEP,         // the thread is near the kernel's limit of pending uretprobes
    CONTROL_OLD_LEASE,    // a pending uretprobe keeps every link on the machine from closing
    CONTROL_FROZEN,       // a thread of the frozen process has come back from a system call
    CONTROL_ATTACHING,    // the thread is about to ptrace thread `value`; 0 if that is unknown
    CONTROL_DEBUGGED,     // it has begun to ptrace a thread of process `value`
    // These tell of the addresses in `range`.
    CONTROL_CODE_MAPPED,     // a file was mapped as code
    CONTROL_DATA_MAPPED,     // a file that has probes was mapped, and not as code
    CONTROL_REMAPPED,        // watched memory was replaced, moved, unmapped or given other rights
    CONTROL_DISCARDED,       // the private pages of watched memory were thrown away
    CONTROL_MADE_EXECUTABLE, // other memory was, and may hold a copy of probed code
    CONTROL_MOVING,          // this memory is about to be moved over watched memory
};

enum {
    CONTROL_SPINS = 1, // the thread must wait where it is: seizing would not stop it in time
    CONTROL_SHARES_MEMORY = 2, // the new process has its parent's memory, as after vfork
    CONTROL_HAS_DEBUGGER = 4,  // some other program ptraces the thread
    CONTROL_BY_LOADER = 8,     // glibc's loader made the mapping
    CONTROL_IDLE = 16,         // an exec that needed no gate: see `struct idle_exec`
    CONTROL_JOINS = 32,     // an exec by which a process that was not followed comes into the scope
    CONTROL_BYSTANDER = 64, // the memory is a mapping of the file whose links are shared
};

struct user_range {
    __u64 start, end;
};

struct control_event {
    __u64 time;
    __u32 kind;
    __u32 pid, tid;
    __u32 value;
    __u32 gate; // the number of the gate at which the thread waits, or 0
    __u32 flags;
    __u64 stack_pointer; // of the thread that waits
    struct user_range range;
    __u64 inode; // of the file that was mapped
    // A stamp stands for a path, and for a file's contents too. Only BPF knows how it is made.
    __u64 file_stamp, directory_stamp; // what was mapped or executed; the working directory
    __u64 cpu_time;                    // of a process that has exited
    char name[16];
};

// The process may be gone before the tracer can look at it, so the event brings its command line.
struct idle_exec {
    struct control_event event;
    __u32 command_size;
    char command[2044];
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

// The name of the tracer's threads that use ptrace. They are not debuggers.
#define GATE_THREAD_NAME "tracer-gate"

// Counts the threads that one side ptraces, or is about to, by slots of their ids. Slot 0 is for
// id 0, which stands for any thread.
enum {
    CLAIM_SLOTS = 1024
};

struct claims {
    __u32 total, slots[CLAIM_SLOTS];
};

static inline __u32 claim_slot(__u32 tid) {
    return tid ? tid % CLAIM_SLOTS ?: 1 : 0;
}

static inline void claims_add(struct claims *claims, __u32 tid, int count) {
    __sync_fetch_and_add(&claims->total, count);
    __sync_fetch_and_add(&claims->slots[claim_slot(tid)], count);
}

static inline _Bool claims_may_have(const volatile struct claims *claims, __u32 tid) {
    return tid ? claims->slots[0] || claims->slots[claim_slot(tid)] : claims->total;
}

// ---- Followed processes ----

enum {
    PROCESS_NO_URETPROBES = 1, // so the depth of its calls is of no concern
    PROCESS_PROBED = 2,        // it may have breakpoints, so its forks and its memory are watched
    PROCESS_IDLE = 4,          // nothing can be selected in it before its next exec
    PROCESS_ROOT = 8,          // the user named it, so each of its execs is a gate
};

enum {
    MAX_PROCESSES = 16384,
    MAX_WATCHED_RANGES = 32,
    BYSTANDER_KEY = 1 << 30, // above every process id
};

// The memory of a probed process that holds breakpoints, or did.
struct memory_watch {
    __u32 count;
    __u32 copy_checks; // how many more small CONTROL_MADE_EXECUTABLE gates it gets
    struct user_range ranges[MAX_WATCHED_RANGES];
};

// ---- A thread that is off its CPU ----

// What the scheduler says of it. If it is on no CPU twice, with the same count, it has not run.
struct thread_turn {
    __u64 switches;
    __u32 cpu; // the one that it is on, or waits for
    __u8 on_cpu, runnable, realtime;
};

struct thread_report {
    struct thread_turn turn; // as it was before the rest was read
    __u64 registers[CPU_REGISTER_COUNT];
    __u64 return_count;
    struct {
        __u64 frame, address;
    } returns[64];
};
