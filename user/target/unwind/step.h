// One step of unwinding: from a frame's registers to its caller's. What a file says of an address
// is boiled down to a rule, which is cheap to keep and to apply.
#pragma once

#include "arch/arch.h"
#include "bpf/captures.h"
#include "elf/object.h"

struct frame {
    uint64_t registers[DWARF_REGISTER_COUNT]; // by DWARF number
    uint32_t known;                           // a bit for each
    bool interrupted;     // its pc is where it stopped, and not the return address of a call
    uint64_t return_slot; // the address that its pc was read from, or 0
};

// `registers` are by `enum cpu_register`.
struct frame frame_of_registers(const uint64_t *registers);
// An interrupted frame of which no other register is known.
struct frame frame_at(uint64_t sp, uint64_t pc);
void frame_set(struct frame *frame, unsigned number, uint64_t value);

static inline uint64_t frame_pc(const struct frame *frame) {
    return frame->registers[DWARF_PC];
}

static inline uint64_t frame_sp(const struct frame *frame) {
    return frame->registers[DWARF_SP];
}

// A thread's stack: a copy of it, or the live one.
struct stack_memory {
    bool (*read)(void *context, uint64_t address, uint64_t *word);
    void *context;
    struct goroutine_state goroutine; // all zeros if there is none, or it is unknown
    bool missed;                      // a read has failed
};

bool stack_memory_read(struct stack_memory *memory, uint64_t address, uint64_t *word);

enum rule_kind {
    RULE_NONE,      // no table covers the code, so the frame pointer is tried
    RULE_OFFSETS,   // the usual kind: the frame and the saved registers are at fixed offsets
    RULE_GENERAL,   // it needs DWARF's expressions
    RULE_OUTERMOST, // a thread or a goroutine starts here
    RULE_GO,
    RULE_GO_INJECTED, // the runtime made it look as if the caller had called this
    RULE_GO_SWITCH,   // it moves from a goroutine's stack to the runtime's
    RULE_GO_GROW,     // it does so to grow that stack, or to let another goroutine run
    RULE_GO_VDSO,     // it does so to call the vdso
    RULE_GO_SIGNAL,   // the kernel called it, as a signal's handler
};

struct unwind_rule {
    uint8_t kind;
    bool signal;                         // it is the trampoline to which a signal's handler returns
    uint8_t base;                        // the canonical frame address is this register,
    int32_t frame_size;                  // plus this
    int16_t saved[DWARF_REGISTER_COUNT]; // each register's offset from that address, or 0
    Dwarf_Frame *general;
};

// `eh_frame` is the object's, or NULL.
void unwind_rule_init(struct object *object, Dwarf_CFI *eh_frame, uint64_t address,
                      struct unwind_rule *rule);
void unwind_rule_deinit(struct unwind_rule *rule);
// The rule of code that has not touched the stack since it was called.
struct unwind_rule unwind_rule_of_leaf(void);

// False if the caller can't be told.
bool frame_unwind(const struct frame *frame, const struct unwind_rule *rule,
                  struct stack_memory *memory, struct frame *caller);
