// The records of the capture ring: copies of threads' stacks, the events that they belong to, and
// the changes of mappings that are needed to unwind them after the process has gone.
#pragma once

#include "bpf/shared.h"

// The first word of every record.
enum capture_record {
    CAPTURE_RECORD_MEMORY,
    CAPTURE_RECORD_REGISTERS,
    CAPTURE_RECORD_EVENT,
    CAPTURE_RECORD_MAPPING,
};

// ---- A copy of a stack: pieces of memory, and then the registers ----

enum {
    STACK_PIECE_SIZE = 2048,
    MOST_STACK_BYTES = 512 << 10,
};

struct stack_piece {
    __u32 record;
    __u32 size; // 0 if it could not be read
    __u64 copy; // the number of the copy that it is a part of
    __u64 address;
    __u8 bytes[STACK_PIECE_SIZE];
};

// The goroutine that the thread is running, or is working for on a stack of the runtime's.
struct goroutine_state {
    __u64 id; // 0 if there is none
    struct user_range stack;
    __u64 sp, pc; // where it left its own stack, if it has
};

enum {
    COPY_TOO_LARGE = 1,    // the stack goes on past what was asked for
    COPY_NO_ROOM = 2,      // some of it did not fit in the ring
    COPY_IN_SYSCALL = 4,   // the thread is in a system call,
    COPY_IN_PROBE_CALL = 8 // or in one of those that the kernel's trampolines for probes make
};

struct register_copy {
    __u32 record;
    __u32 flags;
    __u64 copy;
    __u64 first_sp;   // what the process began with
    __u64 probe_page; // holds the uretprobe trampoline and the stepped instructions; or 0
    __u64 stepped;    // the address of the probed instruction that is being stepped, or 0
    __u8 code[8];     // the last of these bytes is the one at the program counter
    struct goroutine_state goroutine;
    struct thread_report thread;
};

// ---- Events ----

enum capture_kind {
    CAPTURE_SAMPLE,  // `payload[0]` is the time that it stands for
    CAPTURE_WAIT,    // the payload is a `struct wait_event`
    CAPTURE_CRASH,   // or a `struct fault`
    CAPTURE_CALLERS, // for --stack
    CAPTURE_KIND_COUNT,
};

enum {
    CAPTURE_IN_KERNEL = 1, // its stack gets an innermost frame that says so
};

struct capture_event {
    __u32 record;
    __u16 kind, flags;
    __u64 time;
    __u32 pid, tid;
    __u64 copy;      // of the stack that goes with it, or 0
    __u64 goroutine; // filled in by the reader, from that copy
    __u64 payload[6];
};

// ---- Mappings ----

enum mapping_change {
    MAPPING_FILE,      // a file's code now lies in the range
    MAPPING_VDSO,      // the kernel's library does
    MAPPING_ANONYMOUS, // code that is of no file does
    MAPPING_UNKNOWN,   // some code does
    MAPPING_FORK,      // the process is new, and has the mappings of `parent`
    MAPPING_EXEC,      // it has none but those that follow
    MAPPING_EXIT,
};

enum {
    MAPPING_PATH_SIZE = 1024,
    MAPPING_NAME_SIZE = 256,
};

struct mapping_event {
    __u32 record, change;
    __u32 pid, parent;
    struct user_range range;
    __u64 offset;
    __u64 inode, size;
    __u64 change_time; // seconds above bit 32, and nanoseconds below
    // Only for MAPPING_FILE: the names in its path, the last one first, each ending in a NUL.
    __u64 path_size;
    char path[MAPPING_PATH_SIZE + MAPPING_NAME_SIZE];
};
