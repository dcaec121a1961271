#include "target/unwind/step.h"

#include <dwarf.h>

#include "base/text.h"
#include "elf/elf_file.h"

enum {
    WORD = 8,
    LARGEST_FRAME = 1 << 20, // that a frame pointer is believed to span
    MOST_OPERANDS = 8,
};

void frame_set(struct frame *frame, unsigned number, uint64_t value) {
    frame->registers[number] = value;
    frame->known |= 1U << number;
}

static bool get_register(const struct frame *frame, uint64_t number, uint64_t *value) {
    if (number >= DWARF_REGISTER_COUNT || !(frame->known & 1U << number))
        return false;
    *value = frame->registers[number];
    return true;
}

struct frame frame_of_registers(const uint64_t *registers) {
    struct frame frame = {.interrupted = true};
    for (unsigned i = 0; i < DWARF_REGISTER_COUNT; i++)
        frame_set(&frame, i, registers[arch_register_of_dwarf(i)]);
    return frame;
}

struct frame frame_at(uint64_t sp, uint64_t pc) {
    struct frame frame = {.interrupted = true};
    frame_set(&frame, DWARF_SP, sp);
    frame_set(&frame, DWARF_PC, pc);
    return frame;
}

bool stack_memory_read(struct stack_memory *memory, uint64_t address, uint64_t *word) {
    bool read = memory->read(memory->context, address, word);
    memory->missed |= !read;
    return read;
}

// ---- Finding the rule ----

// The runtime's functions above whose frames lies something other than their callers.
static enum rule_kind kind_of_go_function(const char *name) {
    static const struct {
        const char *name;
        enum rule_kind kind;
    } special[] = {
        {"goexit", RULE_OUTERMOST},      {"mstart", RULE_OUTERMOST},
        {"rt0_go", RULE_OUTERMOST},      {"clone", RULE_OUTERMOST},
        {"mcall", RULE_OUTERMOST},       {"morestack", RULE_GO_GROW},
        {"systemstack", RULE_GO_SWITCH}, {"asmcgocall", RULE_GO_SWITCH},
        {"cgocallback", RULE_GO_SWITCH}, {"nanotime1", RULE_GO_VDSO},
        {"walltime", RULE_GO_VDSO},      {"vgetrandom1", RULE_GO_VDSO},
        {"sigtramp", RULE_GO_SIGNAL},    {"asyncPreempt", RULE_GO_INJECTED},
        {"sigpanic", RULE_GO_INJECTED},  {"sigpanic0", RULE_GO_INJECTED},
    };
    static const char package[] = "runtime.";
    if (text_equal(name, "time.now"))
        return RULE_GO_VDSO;
    for (size_t i = 0; text_starts_with(name, package) && i < ARRAY_SIZE(special); i++)
        if (text_equal(name + strlen(package), special[i].name))
            return special[i].kind;
    return RULE_GO;
}

// False if the register is anywhere but at an offset from the canonical frame address.
static bool find_saved_offset(Dwarf_Frame *rules, unsigned number, int16_t *offset) {
    Dwarf_Op room[3], *ops;
    size_t count;
    if (dwarf_frame_register(rules, (int)number, room, &ops, &count) != 0 || count == 0)
        return true;
    if (count != 2 || ops[0].atom != DW_OP_call_frame_cfa || ops[1].atom != DW_OP_plus_uconst)
        return false;
    *offset = (int16_t)ops[1].number;
    return *offset == (int64_t)ops[1].number;
}

// Takes over `rules`.
static void simplify(Dwarf_Frame *rules, struct unwind_rule *rule) {
    Dwarf_Op *ops;
    size_t count;
    dwarf_frame_info(rules, NULL, NULL, &rule->signal);
    bool plain = dwarf_frame_cfa(rules, &ops, &count) == 0 && count == 1 &&
                 ops->atom == DW_OP_bregx && ops->number < DWARF_REGISTER_COUNT &&
                 (int32_t)ops->number2 == (int64_t)ops->number2;
    if (plain) {
        rule->base = ops->number;
        rule->frame_size = (int32_t)ops->number2;
    }
    // libdw gives every stack pointer the rule that it becomes the canonical frame address.
    for (unsigned number = 0; plain && number < DWARF_REGISTER_COUNT; number++)
        plain = number == DWARF_SP || find_saved_offset(rules, number, &rule->saved[number]);
    rule->kind = !plain ? RULE_GENERAL : rule->saved[DWARF_PC] ? RULE_OFFSETS : RULE_OUTERMOST;
    if (plain)
        free(rules);
    else
        rule->general = rules;
}

static bool read_rule(Dwarf_CFI *table, uint64_t address, struct unwind_rule *rule) {
    Dwarf_Frame *rules = NULL;
    if (!table || dwarf_cfi_addrframe(table, address, &rules) != 0)
        return false;
    simplify(rules, rule);
    return true;
}

struct unwind_rule unwind_rule_of_leaf(void) {
    return (struct unwind_rule){.kind = RULE_OFFSETS,
                                .base = DWARF_SP,
                                .frame_size = RETURN_ADDRESS_SIZE,
                                .saved[DWARF_PC] = -RETURN_ADDRESS_SIZE};
}

void unwind_rule_init(struct object *object, Dwarf_CFI *eh_frame, uint64_t address,
                      struct unwind_rule *rule) {
    *rule = (struct unwind_rule){0};
    struct go_position go;
    if (object_go_position(object, address, &go)) {
        rule->kind = kind_of_go_function(go.function);
        rule->frame_size = (int32_t)go.frame_size;
    } else if (read_rule(eh_frame, address, rule)) {
        return;
    } else if (elf_file_is_plt(object_file(object), address)) {
        *rule = unwind_rule_of_leaf();
    } else if (!object_is_runtime(object) && !object_go_version(object)) {
        read_rule(dwarf_getcfi(object_dwarf(object)), address, rule);
    }
}

void unwind_rule_deinit(struct unwind_rule *rule) {
    free(rule->general);
}

// ---- DWARF's expressions ----

struct evaluation {
    const struct frame *frame;
    struct stack_memory *memory;
    uint64_t cfa;
    uint64_t stack[MOST_OPERANDS + 1];
    unsigned depth;
    bool is_value; // the result is no address
};

// The operators of two operands that the rules of PLT stubs and realigned frames have.
static bool combine(unsigned atom, uint64_t *left, uint64_t right) {
    switch (atom) {
    case DW_OP_plus:
        *left += right;
        return true;
    case DW_OP_minus:
        *left -= right;
        return true;
    case DW_OP_mul:
        *left *= right;
        return true;
    case DW_OP_and:
        *left &= right;
        return true;
    case DW_OP_shl:
        *left <<= right % 64;
        return true;
    case DW_OP_ge:
        *left = (int64_t)*left >= (int64_t)right;
        return true;
    default:
        return false;
    }
}

static bool find_operand(struct evaluation *state, const Dwarf_Op *op, uint64_t *value) {
    unsigned atom = op->atom;
    *value = atom == DW_OP_call_frame_cfa ? state->cfa : op->number;
    if (atom >= DW_OP_lit0 && atom <= DW_OP_lit31) {
        *value = atom - DW_OP_lit0;
    } else if (atom >= DW_OP_breg0 && atom <= DW_OP_breg31) {
        if (!get_register(state->frame, atom - DW_OP_breg0, value))
            return false;
        *value += op->number;
    } else if (atom == DW_OP_bregx || atom == DW_OP_regx) {
        if (!get_register(state->frame, op->number, value))
            return false;
        state->is_value = atom == DW_OP_regx;
        *value += state->is_value ? 0 : op->number2;
    } else {
        return atom == DW_OP_call_frame_cfa || (atom >= DW_OP_const1u && atom <= DW_OP_consts);
    }
    return true;
}

static bool run_operation(struct evaluation *state, const Dwarf_Op *op) {
    uint64_t *top = &state->stack[state->depth];
    if (state->depth < MOST_OPERANDS && find_operand(state, op, top + 1))
        return ++state->depth;
    if (!state->depth)
        return false;
    if (op->atom == DW_OP_deref)
        return stack_memory_read(state->memory, *top, top);
    if (op->atom == DW_OP_plus_uconst)
        *top += op->number;
    else if (op->atom == DW_OP_stack_value)
        state->is_value = true;
    else
        return --state->depth && combine(op->atom, top - 1, *top);
    return true;
}

static bool evaluate(struct evaluation *state, const Dwarf_Op *ops, size_t count,
                     uint64_t *result) {
    state->depth = 0;
    state->is_value = false;
    for (size_t i = 0; i < count; i++)
        if (!run_operation(state, &ops[i]))
            return false;
    *result = state->stack[state->depth];
    return state->depth;
}

// ---- Applying the rule ----

static void load_register(struct stack_memory *memory, uint64_t address, unsigned number,
                          struct frame *caller) {
    uint64_t value;
    caller->known &= ~(1U << number);
    if (stack_memory_read(memory, address, &value))
        frame_set(caller, number, value);
    if (number == DWARF_PC)
        caller->return_slot = address;
}

static void return_through(struct stack_memory *memory, uint64_t slot, struct frame *caller) {
    load_register(memory, slot, DWARF_PC, caller);
    frame_set(caller, DWARF_SP, slot + RETURN_ADDRESS_SIZE);
}

static void unwind_by_offsets(const struct frame *frame, const struct unwind_rule *rule,
                              struct stack_memory *memory, struct frame *caller) {
    uint64_t cfa;
    if (!get_register(frame, rule->base, &cfa))
        return;
    cfa += rule->frame_size;
    frame_set(caller, DWARF_SP, cfa);
    for (unsigned number = 0; number < DWARF_REGISTER_COUNT; number++)
        if (rule->saved[number])
            load_register(memory, cfa + rule->saved[number], number, caller);
}

static void unwind_by_expressions(const struct frame *frame, Dwarf_Frame *rules,
                                  struct stack_memory *memory, struct frame *caller) {
    struct evaluation state = {.frame = frame, .memory = memory};
    Dwarf_Op room[3], *ops;
    size_t count;
    uint64_t result;
    if (dwarf_frame_cfa(rules, &ops, &count) != 0 || !evaluate(&state, ops, count, &state.cfa))
        return;
    frame_set(caller, DWARF_SP, state.cfa);
    for (unsigned number = 0; number < DWARF_REGISTER_COUNT; number++) {
        if (dwarf_frame_register(rules, (int)number, room, &ops, &count) != 0 || count == 0)
            continue;
        if (!evaluate(&state, ops, count, &result))
            caller->known &= ~(1U << number);
        else if (state.is_value)
            frame_set(caller, number, result);
        else
            load_register(memory, result, number, caller);
    }
}

static void unwind_by_frame_pointer(const struct frame *frame, struct stack_memory *memory,
                                    struct frame *caller) {
    uint64_t pointer;
    if (!get_register(frame, DWARF_FP, &pointer) || pointer % WORD != 0 ||
        pointer - frame_sp(frame) > LARGEST_FRAME)
        return;
    caller->known = 0;
    load_register(memory, pointer, DWARF_FP, caller);
    return_through(memory, pointer + WORD, caller);
}

// Returns true if the caller is on another stack.
static bool unwind_go(const struct frame *frame, const struct unwind_rule *rule,
                      struct stack_memory *memory, struct frame *caller) {
    const struct goroutine_state *goroutine = &memory->goroutine;
    uint64_t sp = frame_sp(frame), slot = sp + rule->frame_size;
    bool on_goroutine = sp >= goroutine->stack.start && sp < goroutine->stack.end;
    if ((rule->kind == RULE_GO_SWITCH || rule->kind == RULE_GO_GROW) && !on_goroutine) {
        if (goroutine->sp)
            *caller = frame_at(goroutine->sp, goroutine->pc);
        return true;
    }
    if (rule->kind == RULE_GO_VDSO && !on_goroutine) {
        if (get_register(frame, DWARF_GO_SAVED_SP, &sp))
            return_through(memory, sp + rule->frame_size, caller);
        return true;
    }
    if (rule->kind == RULE_GO_SIGNAL) {
        for (unsigned number = 0; number < DWARF_REGISTER_COUNT; number++)
            load_register(memory, slot + RETURN_ADDRESS_SIZE + arch_signal_context_offset(number),
                          number, caller);
        return caller->interrupted = true;
    }
    caller->interrupted = rule->kind == RULE_GO_INJECTED;
    return_through(memory, slot, caller);
    return false;
}

bool frame_unwind(const struct frame *frame, const struct unwind_rule *rule,
                  struct stack_memory *memory, struct frame *caller) {
    *caller = *frame;
    caller->known &= DWARF_CALLEE_SAVED;
    caller->return_slot = 0;
    bool other_stack = caller->interrupted = rule->signal;
    if (rule->kind == RULE_NONE)
        unwind_by_frame_pointer(frame, memory, caller);
    else if (rule->kind == RULE_OFFSETS)
        unwind_by_offsets(frame, rule, memory, caller);
    else if (rule->kind == RULE_GENERAL)
        unwind_by_expressions(frame, rule->general, memory, caller);
    else if (rule->kind != RULE_OUTERMOST)
        other_stack = unwind_go(frame, rule, memory, caller);
    return caller->known & 1U << DWARF_PC && caller->known & 1U << DWARF_SP &&
           (other_stack || frame_sp(caller) >= frame_sp(frame));
}
