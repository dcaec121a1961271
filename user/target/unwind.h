// One step of unwinding: from a frame's registers to its caller's.
#pragma once

#include "arch/arch.h"
#include "elf/object.h"
#include "target/stack.h"

struct frame {
    uint64_t registers[DWARF_REGISTER_COUNT]; // by DWARF number
    uint32_t known;                           // a bit for each
    bool interrupted;     // its pc is where it stopped, and not the return address of a call
    uint64_t return_slot; // the address that its pc was read from, or 0
};

// The file whose code a frame is in.
struct frame_code {
    struct object *object; // NULL if there is none, as for a JIT's code
    Dwarf_CFI *cfi[2];     // .eh_frame and .debug_frame, or NULL
    uint64_t address;      // of the frame's current instruction, in the file's terms
};

// With NULL `state`, no other register is known.
struct frame frame_innermost(uint64_t sp, uint64_t pc, const struct thread_state *state);
uint64_t frame_pc(const struct frame *frame);
void frame_set_pc(struct frame *frame, uint64_t pc);

// False at the outermost frame, or where the caller can't be told. `memory` is /proc/PID/mem.
bool frame_unwind(const struct frame *frame, const struct frame_code *code, int memory,
                  struct frame *caller);
