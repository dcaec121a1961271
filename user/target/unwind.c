#include "target/unwind.h"

#include <dwarf.h>

#include "base/text.h"
#include "code/prologue.h"

enum {
    WORD = 8,
    LARGEST_FRAME = 1 << 20, // that a frame pointer is believed to span
};

static void set_register(struct frame *frame, unsigned number, uint64_t value) {
    frame->registers[number] = value;
    frame->known |= 1U << number;
}

static bool get_register(const struct frame *frame, uint64_t number, uint64_t *value) {
    if (number >= DWARF_REGISTER_COUNT || !(frame->known & 1U << number))
        return false;
    *value = frame->registers[number];
    return true;
}

struct frame frame_innermost(uint64_t sp, uint64_t pc, const struct thread_state *state) {
    struct frame frame = {.interrupted = true};
    // The thread may have moved on since the state was taken.
    if (state && state->registers[CPU_SP] == sp && state->registers[CPU_PC] == pc)
        for (unsigned i = 0; i < DWARF_REGISTER_COUNT; i++)
            set_register(&frame, i, state->registers[arch_register_of_dwarf(i)]);
    set_register(&frame, DWARF_SP, sp);
    set_register(&frame, DWARF_PC, pc);
    return frame;
}

uint64_t frame_pc(const struct frame *frame) {
    return frame->registers[DWARF_PC];
}

void frame_set_pc(struct frame *frame, uint64_t pc) {
    set_register(frame, DWARF_PC, pc);
}

static bool read_word(int memory, uint64_t address, uint64_t *word) {
    return pread(memory, word, WORD, (off_t)address) == WORD;
}

// Sets the caller's pc and stack pointer from a return address on the stack.
static bool return_through(int memory, uint64_t slot, struct frame *caller) {
    uint64_t pc;
    if (!read_word(memory, slot, &pc))
        return false;
    set_register(caller, DWARF_PC, pc);
    set_register(caller, DWARF_SP, slot + WORD);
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
        if ((DWARF_CALLEE_SAVED & 1U << number) && get_register(frame, number, &value))
            set_register(caller, number, value);
    } else if (evaluate(ops, count, frame, cfa, memory, &result, &is_value)) {
        if (is_value || read_word(memory, result, &value))
            set_register(caller, number, is_value ? result : value);
        if (!is_value && number == DWARF_PC)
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
    set_register(caller, DWARF_SP, cfa);
    for (unsigned number = 0; number < DWARF_REGISTER_COUNT; number++)
        restore_register(rules, number, frame, cfa, memory, caller);
    // Only a signal's frame leads to another stack.
    return (caller->known & 1U << DWARF_PC) &&
           (caller->interrupted || caller->registers[DWARF_SP] >= frame->registers[DWARF_SP]);
}

// /proc gives no frame pointer, and a system call's wrapper seldom saves it.
static bool unwind_by_rules_and_prologue(Dwarf_Frame *rules, const struct frame *frame,
                                         const struct frame_code *code, int memory,
                                         struct frame *caller) {
    struct frame completed = *frame;
    uint64_t size;
    Dwarf_Op *ops;
    size_t count;
    if (!(frame->known & 1U << DWARF_FP) && dwarf_frame_cfa(rules, &ops, &count) == 0 &&
        count == 1 && ops->atom == DW_OP_bregx && ops->number == DWARF_FP &&
        prologue_frame_size(code->object, code->address, &size))
        set_register(&completed, DWARF_FP, frame->registers[DWARF_SP] + size);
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
    if (!get_register(frame, DWARF_FP, &pointer) || pointer % WORD != 0 ||
        pointer - frame->registers[DWARF_SP] > LARGEST_FRAME || !read_word(memory, pointer, &saved))
        return false;
    set_register(caller, DWARF_FP, saved);
    return return_through(memory, pointer + WORD, caller);
}

bool frame_unwind(const struct frame *frame, const struct frame_code *code, int memory,
                  struct frame *caller) {
    *caller = (struct frame){0};
    struct go_position go;
    if (code->object && object_go_position(code->object, code->address, &go))
        return !ends_go_stack(object_function_at(code->object, code->address)) &&
               return_through(memory, frame->registers[DWARF_SP] + go.frame_size, caller);
    for (size_t i = 0; i < ARRAY_SIZE(code->cfi); i++) {
        AUTO_FREE Dwarf_Frame *rules = NULL;
        if (code->cfi[i] && dwarf_cfi_addrframe(code->cfi[i], code->address, &rules) == 0)
            return unwind_by_rules_and_prologue(rules, frame, code, memory, caller);
    }
    return unwind_by_frame_pointer(frame, memory, caller);
}
