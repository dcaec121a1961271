// Where the Go runtime keeps its goroutines. All of it is found without symbols or DWARF too.
#pragma once

#include "base/arena.h"
#include "debuginfo/debug_info.h"

enum go_status {
    GO_STATUS_IDLE = 0, // just allocated
    GO_STATUS_RUNNABLE = 1,
    GO_STATUS_RUNNING = 2,
    GO_STATUS_SYSCALL = 3,
    GO_STATUS_WAITING = 4,
    GO_STATUS_DEAD = 6,
    GO_STATUS_COPYING_STACK = 8,
    GO_STATUS_PREEMPTED = 9,
    GO_STATUS_LEAKED = 10,      // waiting, and the collector has found that nothing can wake it
    GO_STATUS_DEAD_EXTRA = 11,  // kept for a thread of C's that calls into Go
    GO_STATUS_SCANNED = 0x1000, // added to another while the collector reads the stack
};

// Offsets in the runtime's `g`, which is a goroutine, and its `m`, which is a thread.
struct go_offsets {
    unsigned g_size;
    unsigned stack_low, stack_high, sp, pc, syscall_sp, syscall_pc;
    unsigned id, status, wait_reason, created_at, m;
    unsigned switches; // a byte that counts how often it has stopped running
    unsigned m_goroutine, m_thread;
};

MUST_USE struct error *go_offsets_find(struct debug_info *types, struct go_offsets *offsets);
// The address in the file of `allgs`, the slice of every `g` that was ever made; or 0.
uint64_t go_goroutine_list_address(struct object *object);
// The runtime's own words for why a goroutine waits, by their numbers. There may be none.
struct strings go_wait_reasons(struct arena *arena, struct object *object);
