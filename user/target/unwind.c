#include "target/unwind.h"

#include <Zydis/Zydis.h>
#include <dwarf.h>

#include "base/order.h"
#include "base/text.h"
#include "bpf/shared.h"

enum {
    WORD = 8,
    DWARF_RBX = 3,
    DWARF_RBP = 6,
    DWARF_RSP = 7,
    DWARF_RIP = 16,
    CALLEE_SAVED = 1 << DWARF_RBX | 1 << DWARF_RBP | 0xf << 12,
    LARGEST_FRAME = 1 << 20, // that a frame pointer is believed to span
};

static const uint8_t by_dwarf_number[FRAME_REGISTER_COUNT] = {
    CPU_RAX, CPU_RDX, CPU_RCX, CPU_RBX, CPU_RSI, CPU_RDI, CPU_RBP, CPU_RSP, CPU_R8,
    CPU_R9,  CPU_R10, CPU_R11, CPU_R12, CPU_R13, CPU_R14, CPU_R15, CPU_RIP,
};

static void set_register(struct frame *frame, unsigned number, uint64_t value) {
    frame->registers[number] = value;
    frame->known |= 1U << number;
}

static bool get_register(const struct frame *frame, uint64_t number, uint64_t *value) {
    if (number >= FRAME_REGISTER_COUNT || !(frame->known & 1U << number))
        return false;
    *value = frame->registers[number];
    return true;
}

struct frame frame_innermost(uint64_t sp, uint64_t pc, const struct thread_state *state) {
    struct frame frame = {.interrupted = true};
    // The thread may have moved on since the state was taken.
    if (state && state->registers[CPU_RSP] == sp && state->registers[CPU_RIP] == pc)
        for (unsigned i = 0; i < FRAME_REGISTER_COUNT; i++)
            set_register(&frame, i, state->registers[by_dwarf_number[i]]);
    set_register(&frame, DWARF_RSP, sp);
    set_register(&frame, DWARF_RIP, pc);
    return frame;
}

uint64_t frame_pc(const struct frame *frame) {
    return frame->registers[DWARF_RIP];
}

void frame_set_pc(struct frame *frame, uint64_t pc) {
    set_register(frame, DWARF_RIP, pc);
}

static bool read_word(int memory, uint64_t address, uint64_t *word) {
    return pread(memory, word, WORD, (off_t)address) == WORD;
}

// Sets the caller's pc and stack pointer from a return address on the stack.
static bool return_through(int memory, uint64_t slot, struct frame *caller) {
    uint64_t pc;
    if (!read_word(memory, slot, &pc))
        return false;
    set_register(caller, DWARF_RIP, pc);
    set_register(caller, DWARF_RSP, slot + WORD);
    caller->return_slot = slot;
    return true;
}

// Runs the expressions that compilers and C libraries use in unwind tables: a register or the
// canonical frame address, then offsets and loads. `*is_value` is false if `*result` is an address.
static bool evaluate(const Dwarf_Op *ops, size_t count, const struct frame *frame, uint64_t cfa,
                     int memory, uint64_t *result, bool *is_value) {
    *result = cfa;
    *is_value = false;
    for (const Dwarf_Op *op = ops; op < ops + count; op++) {
        bool ok = true;
        if (op->atom >= DW_OP_breg0 && op->atom <= DW_OP_breg31) {
            ok = get_register(frame, op->atom - DW_OP_breg0, result);
            *result += op->number;
        } else if (op->atom == DW_OP_bregx || op->atom == DW_OP_regx) {
            ok = get_register(frame, op->number, result);
            *is_value = op->atom == DW_OP_regx;
            *result += *is_value ? 0 : op->number2;
        } else if (op->atom == DW_OP_plus_uconst) {
            *result += op->number;
        } else if (op->atom == DW_OP_deref) {
            ok = read_word(memory, *result, result);
        } else if (op->atom == DW_OP_stack_value) {
            *is_value = true;
        } else {
            ok = op->atom == DW_OP_call_frame_cfa;
        }
        if (!ok)
            return false;
    }
    return count > 0;
}

static void restore_register(Dwarf_Frame *rules, unsigned number, const struct frame *frame,
                             uint64_t cfa, int memory, struct frame *caller) {
    Dwarf_Op room[3], *ops;
    size_t count;
    uint64_t result, value;
    bool is_value;
    if (dwarf_frame_register(rules, (int)number, room, &ops, &count) != 0)
        return;
    if (count == 0) {
        if ((CALLEE_SAVED & 1U << number) && get_register(frame, number, &value))
            set_register(caller, number, value);
    } else if (evaluate(ops, count, frame, cfa, memory, &result, &is_value)) {
        if (is_value || read_word(memory, result, &value))
            set_register(caller, number, is_value ? result : value);
        if (!is_value && number == DWARF_RIP)
            caller->return_slot = result;
    }
}

static bool unwind_by_rules(Dwarf_Frame *rules, const struct frame *frame, int memory,
                            struct frame *caller) {
    Dwarf_Op *ops;
    size_t count;
    uint64_t cfa;
    bool is_value;
    if (dwarf_frame_cfa(rules, &ops, &count) != 0 ||
        !evaluate(ops, count, frame, 0, memory, &cfa, &is_value))
        return false;
    dwarf_frame_info(rules, NULL, NULL, &caller->interrupted);
    set_register(caller, DWARF_RSP, cfa);
    for (unsigned number = 0; number < FRAME_REGISTER_COUNT; number++)
        restore_register(rules, number, frame, cfa, memory, caller);
    // Only a signal's frame leads to another stack.
    return (caller->known & 1U << DWARF_RIP) &&
           (caller->interrupted || caller->registers[DWARF_RSP] >= frame->registers[DWARF_RSP]);
}

static bool is_register(const ZydisDecodedOperand *operand, ZydisRegister name) {
    return operand->type == ZYDIS_OPERAND_TYPE_REGISTER && operand->reg.value == name;
}

struct prologue {
    bool framed;   // the frame pointer has been set
    bool ended;    // a call or a branch has followed that
    uint64_t size; // from the frame pointer down to the stack pointer
};

// False if the instruction makes the frame's size vary, as alloca does.
static bool follow_prologue(const ZydisDecodedInstruction *instruction,
                            const ZydisDecodedOperand *operands, struct prologue *prologue) {
    ZydisMnemonic mnemonic = instruction->mnemonic;
    if (!prologue->framed) {
        prologue->framed = mnemonic == ZYDIS_MNEMONIC_MOV &&
                           is_register(&operands[0], ZYDIS_REGISTER_RBP) &&
                           is_register(&operands[1], ZYDIS_REGISTER_RSP);
        return true;
    }
    prologue->ended |= instruction->meta.branch_type != ZYDIS_BRANCH_TYPE_NONE;
    int64_t growth = mnemonic == ZYDIS_MNEMONIC_PUSH ? WORD : 0;
    if (!growth && instruction->operand_count_visible > 1 &&
        is_register(&operands[0], ZYDIS_REGISTER_RSP)) {
        if (mnemonic == ZYDIS_MNEMONIC_LEA) // as in an epilogue
            return operands[1].mem.base == ZYDIS_REGISTER_RBP;
        if (operands[1].type != ZYDIS_OPERAND_TYPE_IMMEDIATE ||
            (mnemonic != ZYDIS_MNEMONIC_SUB && mnemonic != ZYDIS_MNEMONIC_ADD))
            return false;
        growth = operands[1].imm.value.s * (mnemonic == ZYDIS_MNEMONIC_SUB ? 1 : -1);
    }
    prologue->size += MAX(growth, 0);
    return growth <= 0 || !prologue->ended;
}

// Only for a function that moves the stack pointer nowhere but in its prologue and epilogues.
static bool read_prologue(const struct frame_code *code, struct prologue *prologue) {
    const struct function *function = object_function_at(code->object, code->address);
    if (!function || function->range_count > 1)
        return false;
    struct slice bytes = object_bytes(code->object, function->address);
    size_t length = function->ranges[0].end - function->address;
    ZydisDecoder decoder;
    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    ZydisDecodedInstruction instruction;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
    for (size_t at = 0; at < length && length <= bytes.length; at += instruction.length)
        if (!ZYAN_SUCCESS(ZydisDecoderDecodeFull(&decoder, bytes.data + at, length - at,
                                                 &instruction, operands)) ||
            !follow_prologue(&instruction, operands, prologue))
            return false;
    return prologue->framed;
}

// /proc gives no frame pointer, and a system call's wrapper seldom saves it.
static bool unwind_by_rules_and_prologue(Dwarf_Frame *rules, const struct frame *frame,
                                         const struct frame_code *code, int memory,
                                         struct frame *caller) {
    struct frame completed = *frame;
    struct prologue prologue = {0};
    Dwarf_Op *ops;
    size_t count;
    if (!(frame->known & 1U << DWARF_RBP) && dwarf_frame_cfa(rules, &ops, &count) == 0 &&
        count == 1 && ops->atom == DW_OP_bregx && ops->number == DWARF_RBP &&
        read_prologue(code, &prologue))
        set_register(&completed, DWARF_RBP, frame->registers[DWARF_RSP] + prologue.size);
    return unwind_by_rules(rules, &completed, memory, caller);
}

// These begin a stack or move to another, so what lies above their frames is not their caller.
static bool ends_go_stack(const struct function *function) {
    static const char *const names[] = {
        "runtime.goexit",     "runtime.mstart",      "runtime.rt0_go",    "runtime.clone",
        "runtime.mcall",      "runtime.morestack",   "runtime.sigtramp",  "runtime.systemstack",
        "runtime.asmcgocall", "runtime.cgocallback", "runtime.nanotime1", "runtime.walltime",
    };
    for (size_t i = 0; function && function->symbols.count && i < ARRAY_SIZE(names); i++)
        if (text_equal(function->symbols.items[0], names[i]))
            return true;
    return false;
}

static bool unwind_by_frame_pointer(const struct frame *frame, int memory, struct frame *caller) {
    uint64_t pointer, saved;
    if (!get_register(frame, DWARF_RBP, &pointer) || pointer % WORD != 0 ||
        pointer - frame->registers[DWARF_RSP] > LARGEST_FRAME ||
        !read_word(memory, pointer, &saved))
        return false;
    set_register(caller, DWARF_RBP, saved);
    return return_through(memory, pointer + WORD, caller);
}

bool frame_unwind(const struct frame *frame, const struct frame_code *code, int memory,
                  struct frame *caller) {
    *caller = (struct frame){0};
    struct go_position go;
    if (code->object && object_go_position(code->object, code->address, &go))
        return !ends_go_stack(object_function_at(code->object, code->address)) &&
               return_through(memory, frame->registers[DWARF_RSP] + go.frame_size, caller);
    for (size_t i = 0; i < ARRAY_SIZE(code->cfi); i++) {
        AUTO_FREE Dwarf_Frame *rules = NULL;
        if (code->cfi[i] && dwarf_cfi_addrframe(code->cfi[i], code->address, &rules) == 0)
            return unwind_by_rules_and_prologue(rules, frame, code, memory, caller);
    }
    return unwind_by_frame_pointer(frame, memory, caller);
}
