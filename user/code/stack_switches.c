// Few byte patterns can load the stack pointer, so the file is searched for those. The function
// around each match is then decoded, to see whether the match is an instruction at all, and whether
// it only restores a stack pointer that the same function saved, as after alloca.
#include "code/stack_switches.h"

#include "code/references.h"
#include "code/stack_depth.h"

enum {
    MAX_UNNAMED_CODE = 4096, // how far back a known function's end may be, to start decoding there
    MAX_LOOK_AROUND = 48,    // instructions
    MAX_FRAME_SLOTS = 64,
};

static const struct operand TOP_OF_STACK = {
    .base = CPU_SP, .index = CPU_NO_REGISTER, .memory = true};

// ---- Where a value comes from ----

// The registers and frame slots that hold a copy of the stack pointer anywhere in the function.
struct own_values {
    uint32_t registers;
    struct operand slots[MAX_FRAME_SLOTS];
    size_t slot_count;
};

static bool is_own_slot(const struct own_values *own, const struct operand *operand) {
    for (size_t i = 0; i < own->slot_count; i++)
        if (own->slots[i].base == operand->base &&
            own->slots[i].displacement == operand->displacement)
            return true;
    // The stack pointer may have moved between the store and the load.
    return own->slot_count == MAX_FRAME_SLOTS || (own->slot_count && operand->base == CPU_SP);
}

static bool is_own_value(const struct own_values *own, const struct operand *operand) {
    return operand->memory ? is_own_slot(own, operand)
                           : own->registers & register_bit(operand->base);
}

static void find_own_values(const struct cfg *cfg, struct own_values *own) {
    *own = (struct own_values){.registers = register_bit(CPU_SP)};
    // A second round, since blocks need not lie in the order in which they run.
    for (int round = 0; round < 2; round++) {
        VEC_FOREACH (node, &cfg->nodes) {
            const struct instruction *instruction = &node->instruction;
            const struct operand *operand = &instruction->operand;
            if (instruction->operation == OPERATION_ASSIGN && !instruction->narrow &&
                is_own_value(own, operand))
                own->registers |= register_bit(instruction->reg);
            bool in_frame =
                operand->base == CPU_SP || operand->base == CPU_FP ||
                (operand->base == BASE_POINTER && (own->registers & register_bit(BASE_POINTER)));
            if (instruction->operation == OPERATION_STORE && in_frame &&
                (own->registers & register_bit(instruction->reg)) &&
                (operand->base == CPU_SP || (own->registers & register_bit(operand->base))) &&
                own->slot_count < MAX_FRAME_SLOTS &&
                (operand->base == CPU_SP || !is_own_slot(own, operand)))
                own->slots[own->slot_count++] = *operand;
        }
    }
}

// The node before `index` if control surely comes from it, or NO_NODE.
static int32_t straight_before(const struct cfg *cfg, int32_t index) {
    int32_t previous = cfg_previous(cfg, index);
    bool straight = previous != NO_NODE && cfg->nodes.items[previous].instruction.flow == FLOW_NEXT;
    return straight ? previous : NO_NODE;
}

// glibc mixes a secret into the addresses in a jmp_buf: the thread's, or in the loader a global.
static bool reads_pointer_guard(const struct instruction *instruction) {
    const struct operand *operand = &instruction->operand;
    return instruction->loads && instruction->operation == OPERATION_OTHER &&
           (instruction->thread_local ? operand->displacement == POINTER_GUARD
                                      : operand->base == CPU_PC);
}

struct origin {
    struct operand operand; // a load, or a register that the straight code before does not write
    bool guarded;           // it went through glibc's pointer guard
    bool frame_plus_offset; // the frame pointer plus a register: __builtin_eh_return
};

// Follows `value` back from node `index` through copies, to where it comes from.
static struct origin trace_origin(const struct cfg *cfg, int32_t index, struct operand value) {
    struct origin origin = {.operand = value};
    for (int i = 0; i < MAX_LOOK_AROUND && !origin.operand.memory; i++) {
        origin.frame_plus_offset = origin.operand.base == CPU_FP && origin.operand.scale == 1 &&
                                   origin.operand.index != CPU_NO_REGISTER &&
                                   origin.operand.displacement == RETURN_ADDRESS_SIZE;
        if (origin.operand.base == CPU_SP || origin.frame_plus_offset ||
            (index = straight_before(cfg, index)) == NO_NODE)
            break;
        const struct instruction *writer = &cfg->nodes.items[index].instruction;
        if (!(writer->writes & register_bit(origin.operand.base)))
            continue;
        if (writer->operation == OPERATION_ASSIGN)
            origin.operand = writer->operand;
        else if (writer->operation == OPERATION_POP)
            origin.operand = TOP_OF_STACK;
        else if (reads_pointer_guard(writer))
            origin.guarded = true;
    }
    return origin;
}

// ---- What kind of switch it is ----

// The first node from `index` on that passes control elsewhere, or NULL.
static const struct instruction *end_of_block(const struct cfg *cfg, int32_t index) {
    for (int i = 0; i < MAX_LOOK_AROUND && index != NO_NODE; i++, index = cfg_next(cfg, index))
        if (cfg->nodes.items[index].instruction.flow != FLOW_NEXT)
            return &cfg->nodes.items[index].instruction;
    return NULL;
}

// Whether the function puts its stack pointer somewhere, as a fiber must if it is to be resumed.
static bool saves_stack(const struct cfg *cfg, const struct own_values *own) {
    VEC_FOREACH (node, &cfg->nodes) {
        const struct instruction *store = &node->instruction;
        if (store->operation == OPERATION_STORE && store->reg != CPU_FP &&
            (own->registers & register_bit(store->reg)) &&
            !(own->registers & register_bit(store->operand.base)))
            return true;
    }
    return false;
}

static bool guards_pointers(const struct cfg *cfg) {
    VEC_FOREACH (node, &cfg->nodes)
        if (node->instruction.thread_local && reads_pointer_guard(&node->instruction))
            return true;
    return false;
}

static bool is_long_jump(const struct cfg *cfg, int32_t index, const struct origin *origin,
                         const struct own_values *own) {
    const struct instruction *end = end_of_block(cfg, index);
    if (!end || end->flow != FLOW_JUMP_INDIRECT)
        return false;
    if (origin->guarded || guards_pointers(cfg))
        return true;
    // __builtin_longjmp restores no register but the frame pointer; a fiber's switch restores all.
    bool restores_all = false;
    for (int32_t i = (int32_t)(((const struct cfg_node *)end) - cfg->nodes.items); i != NO_NODE;
         i = straight_before(cfg, i))
        restores_all |= cfg->nodes.items[i].instruction.writes & register_bit(LAST_CALLEE_SAVED);
    if (restores_all)
        return origin->operand.displacement == MUSL_JMP_STACK && end->operand.memory &&
               !saves_stack(cfg, own);
    return origin->operand.memory && (origin->operand.displacement == BUILTIN_JMP_STACK ||
                                      origin->operand.base >= CPU_PC || !saves_stack(cfg, own));
}

// LLVM's libunwind lowers the saved stack pointer before it loads it, so the probe goes where that
// is first read.
static bool find_libunwind_jump(const struct cfg *cfg, int32_t index, struct stack_switch *found) {
    struct operand stack = cfg->nodes.items[index].instruction.operand;
    int32_t next = cfg_next(cfg, index);
    if (!stack.memory || stack.base != FIRST_ARGUMENT_REGISTER ||
        stack.displacement != LIBUNWIND_STACK || next == NO_NODE ||
        cfg->nodes.items[next].instruction.operation != OPERATION_POP ||
        cfg->nodes.items[next].instruction.reg != FIRST_ARGUMENT_REGISTER)
        return false;
    while ((index = straight_before(cfg, index)) != NO_NODE) {
        const struct instruction *load = &cfg->nodes.items[index].instruction;
        if (load->loads && load->operand.base == FIRST_ARGUMENT_REGISTER &&
            load->operand.displacement == LIBUNWIND_STACK) {
            *found = (struct stack_switch){load->address, SWITCH_UNWIND, stack, stack};
            found->exception.displacement = LIBUNWIND_EXCEPTION;
            return true;
        }
    }
    return false;
}

static bool is_argument_register(uint8_t reg) {
    return register_list_bits(arch_c_convention.arguments) & register_bit(reg);
}

// Whether the value is one that the function took from the stack pointer earlier.
static bool is_restored(const struct instruction *load, const struct operand *origin,
                        const struct own_values *own) {
    if (is_own_value(own, origin) ||
        (load->loads && origin->base == CPU_FP && origin->displacement < 0))
        return true;
    // The epilogues of realigned frames and of hand-written ciphers keep it in all sorts of places.
    return load->takes_address && !is_argument_register(origin->base) && origin->base != CPU_PC;
}

static bool judge_switch(const struct cfg *cfg, int32_t index, const struct own_values *own,
                         struct stack_switch *found) {
    const struct instruction *instruction = &cfg->nodes.items[index].instruction;
    *found = (struct stack_switch){
        .address = instruction->address, .kind = SWITCH_STACK, .stack = instruction->operand};
    if (instruction->operation == OPERATION_EXCHANGE && instruction->reg != CPU_SP)
        found->stack.base = instruction->reg;
    if (instruction->operation == OPERATION_POP) {
        found->stack = TOP_OF_STACK;
        // Right after the frame is dropped, it ends the epilogue of a realigned one.
        int32_t before = straight_before(cfg, index);
        return before == NO_NODE ||
               !instruction_offsets_register(&cfg->nodes.items[before].instruction) ||
               cfg->nodes.items[before].instruction.operand.base != CPU_FP;
    }
    if (find_libunwind_jump(cfg, index, found))
        return true;
    struct origin origin = trace_origin(cfg, index, found->stack);
    if (origin.frame_plus_offset) {
        // The handler's address is on top of the new stack, and the exception is its argument.
        found->kind = SWITCH_UNWIND;
        found->stack.displacement += RETURN_ADDRESS_SIZE;
        found->exception = (struct operand){.base = EXCEPTION_REGISTER, .index = CPU_NO_REGISTER};
        const struct instruction *end = end_of_block(cfg, index);
        return end && (end->flow == FLOW_RETURN || end->flow == FLOW_JUMP_INDIRECT);
    }
    if (!origin.guarded && is_restored(instruction, &origin.operand, own))
        return false;
    if (is_long_jump(cfg, index, &origin, own))
        found->kind = SWITCH_LONGJMP;
    return true;
}

static bool loads_stack_pointer(const struct instruction *instruction) {
    if (!(instruction->writes & register_bit(CPU_SP)) || instruction->thread_local ||
        instruction->probing == PROBING_REFUSED)
        return false;
    if (instruction->operation == OPERATION_EXCHANGE)
        return true;
    if (instruction->operation == OPERATION_POP)
        return instruction->reg == CPU_SP;
    // Every epilogue of a frame with a frame pointer is of this form.
    bool from_frame = !instruction->operand.memory &&
                      (instruction->operand.base == CPU_SP || instruction->operand.base == CPU_FP);
    return instruction->operation == OPERATION_ASSIGN && !instruction->narrow && !from_frame;
}

// Whether the code starts with a frame already built. It is then a cold part of a stripped
// function, and may restore a stack pointer that the rest of that function saved.
static bool is_fragment(const struct cfg *cfg) {
    return frame_described_at(cfg->cfi, cfg->ranges.items[0].start, NULL) == FRAME_BUILT;
}

// `known` is false for code outside every function, which may be data and so needs more evidence.
static void search_cfg(const struct cfg *cfg, bool known, switch_list *switches) {
    struct own_values own;
    bool surveyed = false;
    VEC_FOREACH (node, &cfg->nodes) {
        if (node->instruction.implausible)
            return; // the rest may be data
        if (!loads_stack_pointer(&node->instruction))
            continue;
        if (!surveyed)
            find_own_values(cfg, &own);
        surveyed = true;
        int32_t index = (int32_t)(node - cfg->nodes.items);
        const struct instruction *end = end_of_block(cfg, index);
        bool leaves =
            end && end->flow != FLOW_BRANCH && end->flow != FLOW_STOP && !end->implausible;
        bool from_frame =
            !node->instruction.operand.memory || node->instruction.operand.base == CPU_FP;
        struct stack_switch found;
        if ((known || leaves) && judge_switch(cfg, index, &own, &found) &&
            !(found.kind == SWITCH_STACK && from_frame && is_fragment(cfg)))
            VEC_PUSH(switches, found);
    }
}

// ---- The search for patterns ----

// Hand-written code may have neither a size nor unwind tables. It lies between known functions.
static struct address_range unnamed_code_at(struct object *object, struct address_range segment,
                                            uint64_t address) {
    struct address_range range = {address, address};
    while (range.start > segment.start && !object_function_at(object, range.start - 1))
        if (address - --range.start > MAX_UNNAMED_CODE)
            return (struct address_range){0, 0};
    while (range.end < segment.end && range.end - address < MAX_UNNAMED_CODE &&
           !object_function_at(object, range.end))
        range.end++;
    return range;
}

// Examines the function around a match. Returns the address from which the search goes on.
static uint64_t search_around(struct cfg *scratch, struct address_range segment, uint64_t address,
                              switch_list *switches) {
    const struct function *function = object_function_at(scratch->object, address);
    struct address_range range = function ? object_function_range_at(scratch->object, address)
                                          : unnamed_code_at(scratch->object, segment, address);
    if (range.start == range.end)
        return address + MAX_UNNAMED_CODE / 4;
    if (!function || function->language != LANGUAGE_GO) {
        cfg_decode(scratch, range);
        search_cfg(scratch, function, switches);
    }
    return range.end;
}

static void search_segment(struct cfg *scratch, struct address_range segment,
                           switch_list *switches) {
    struct slice bytes = object_bytes(scratch->object, segment.start);
    if (bytes.length > segment.end - segment.start)
        bytes.length = segment.end - segment.start;
    for (size_t at = 0; (at = arch_find_stack_pointer_load(bytes, at)) < bytes.length;)
        at = search_around(scratch, segment, segment.start + at, switches) - segment.start;
}

void find_stack_switches(struct cfg *scratch, switch_list *switches) {
    size_t count;
    const struct address_range *segments = object_code_ranges(scratch->object, &count);
    for (size_t i = 0; i < count; i++)
        search_segment(scratch, segments[i], switches);
}
