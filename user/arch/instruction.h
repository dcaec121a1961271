// One machine instruction, reduced to what the placing of probes needs to know of it.
#pragma once

#include "arch/registers.h"
#include "base/alloc.h"
#include "base/buf.h"

enum flow {
    FLOW_NEXT,
    FLOW_CALL,
    FLOW_CALL_INDIRECT,
    FLOW_BRANCH, // conditional
    FLOW_JUMP,
    FLOW_JUMP_INDIRECT,
    FLOW_RETURN,
    FLOW_STOP, // a trap, or bytes that are no instruction
};

// What the kernel does with a probe on the instruction.
enum probing {
    PROBING_EMULATED,
    PROBING_STEPPED,
    PROBING_REFUSED, // the kernel refuses it, or accepts it and then runs it wrongly
};

enum operation {
    OPERATION_OTHER,
    OPERATION_NOTHING,
    OPERATION_ASSIGN,   // reg = operand
    OPERATION_STORE,    // operand = reg
    OPERATION_EXCHANGE, // reg with operand
    OPERATION_PUSH,
    OPERATION_POP,
    OPERATION_LEAVE,
};

struct instruction {
    uint64_t address;
    // Its memory operand if it has one. Otherwise the value that it assigns or jumps to, or failing
    // that its second register.
    struct operand operand;
    uint16_t reads, writes; // a bit for each `enum cpu_register`
    uint16_t vector_reads, vector_writes;
    uint8_t length;
    uint8_t flow, probing, operation;
    uint8_t condition;      // of a FLOW_BRANCH that tests flags; otherwise CONDITION_ALWAYS
    uint8_t reg;            // the first register operand, or CPU_NO_REGISTER
    bool narrow : 1;        // an assignment of 32 bits, which clears the rest
    bool takes_address : 1; // `lea`
    bool loads : 1, stores : 1;
    bool thread_local : 1; // `operand` counts from the thread's segment
    bool plain : 1;        // it has no effect, and no fault, beyond its registers and `operand`
    bool float_stack : 1;  // it uses the stack of floating-point registers
    bool system_call : 1;
    bool locked : 1;
    bool untracked : 1;   // a `notrack` jump, which compilers use only within a function
    bool implausible : 1; // no program holds it, so these bytes are probably data
};

// Bytes that can't be decoded give an implausible FLOW_STOP of length 1.
void instruction_decode(struct slice bytes, uint64_t address, struct instruction *instruction);

// The constant operand of the instruction that starts there, or 0.
uint64_t instruction_immediate(struct slice bytes);

static inline uint8_t condition_negated(uint8_t condition) {
    return condition == CONDITION_ALWAYS ? condition : condition ^ 1;
}

static inline uint64_t instruction_end(const struct instruction *instruction) {
    return instruction->address + instruction->length;
}

static inline bool instruction_is_call(const struct instruction *instruction) {
    return instruction->flow == FLOW_CALL || instruction->flow == FLOW_CALL_INDIRECT;
}

static inline bool instruction_is_direct_jump(const struct instruction *instruction) {
    return instruction->flow == FLOW_JUMP || instruction->flow == FLOW_BRANCH;
}

static inline bool instruction_falls_through(const struct instruction *instruction) {
    return instruction->flow <= FLOW_BRANCH;
}

// The address that it names outright: a branch's target, or a constant that may be an address. 0 if
// there is none.
static inline uint64_t instruction_target(const struct instruction *instruction) {
    const struct operand *operand = &instruction->operand;
    if (operand->base == CPU_PC)
        return instruction->address + (uint64_t)operand->displacement;
    bool absolute = operand->base == CPU_NO_REGISTER && !instruction->thread_local;
    return absolute ? (uint64_t)operand->displacement : 0;
}

// Whether it sets `reg` to another register plus a displacement.
static inline bool instruction_offsets_register(const struct instruction *instruction) {
    const struct operand *operand = &instruction->operand;
    return instruction->operation == OPERATION_ASSIGN && !operand->memory &&
           operand->base < CPU_PC && operand->index == CPU_NO_REGISTER;
}

static inline bool instruction_copies_register(const struct instruction *instruction) {
    return instruction_offsets_register(instruction) && instruction->operand.displacement == 0;
}
