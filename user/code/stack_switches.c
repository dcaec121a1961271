// Few byte patterns can load the stack pointer. Around each, the code is decoded, to see whether it
// is an instruction at all, and whether the value is just one that the function saved earlier.
#include "code/stack_switches.h"

#include <emmintrin.h>

#include "code/references.h"
#include "code/stack_depth.h"

enum {
    BLOCK = sizeof(__m128i),
    MAX_UNNAMED_CODE = 4096, // how far back a known function's end may be, to start decoding there
    MAX_LOOK_AROUND = 48,    // instructions
    MAX_FRAME_SLOTS = 64,
    POINTER_GUARD = 0x30,   // its place in glibc's thread header
    BUILTIN_JMP_STACK = 16, // the stack pointer's place in the buffer of __builtin_setjmp
    MUSL_JMP_STACK = 48,
    LIBUNWIND_STACK = 56, // its place in the registers of LLVM's libunwind, which start with rax
};

static const struct operand TOP_OF_STACK = {
    .base = CPU_RSP, .index = CPU_NO_REGISTER, .memory = true};

// ---- Where a value comes from ----

// What may hold a copy of the function's own stack pointer, at any point in it.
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
    return own->slot_count == MAX_FRAME_SLOTS || (own->slot_count && operand->base == CPU_RSP);
}

static bool is_own_value(const struct own_values *own, const struct operand *operand) {
    return operand->memory ? is_own_slot(own, operand)
                           : own->registers & register_bit(operand->base);
}

static void find_own_values(const struct cfg *cfg, struct own_values *own) {
    *own = (struct own_values){.registers = register_bit(CPU_RSP)};
    // A second round, since blocks need not lie in the order in which they run.
    for (int round = 0; round < 2; round++) {
        VEC_FOREACH (node, &cfg->nodes) {
            const struct instruction *instruction = &node->instruction;
            const struct operand *operand = &instruction->operand;
            if (instruction->operation == OPERATION_ASSIGN && !instruction->narrow &&
                is_own_value(own, operand))
                own->registers |= register_bit(instruction->reg);
            bool in_frame = operand->base == CPU_RSP || operand->base == CPU_RBP ||
                            (operand->base == CPU_RBX && (own->registers & register_bit(CPU_RBX)));
            if (instruction->operation == OPERATION_STORE && in_frame &&
                (own->registers & register_bit(instruction->reg)) &&
                (operand->base == CPU_RSP || (own->registers & register_bit(operand->base))) &&
                own->slot_count < MAX_FRAME_SLOTS &&
                (operand->base == CPU_RSP || !is_own_slot(own, operand)))
                own->slots[own->slot_count++] = *operand;
        }
    }
}

// The step before `index` if control surely comes from it, or NO_STEP.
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
                                      : operand->base == CPU_RIP);
}

struct origin {
    struct operand operand; // a load, or a register whose writer is not in sight
    bool guarded;           // it went through glibc's pointer guard
    bool frame_plus_offset; // the frame pointer plus a register: __builtin_eh_return
};

static struct origin trace_origin(const struct cfg *cfg, int32_t index, struct operand value) {
    struct origin origin = {.operand = value};
    for (int i = 0; i < MAX_LOOK_AROUND && !origin.operand.memory; i++) {
        origin.frame_plus_offset = origin.operand.base == CPU_RBP && origin.operand.scale == 1 &&
                                   origin.operand.index != CPU_NO_REGISTER &&
                                   origin.operand.displacement == 8;
        if (origin.operand.base == CPU_RSP || origin.frame_plus_offset ||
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

// The first step from `index` on that passes control elsewhere, or NULL.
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
        if (store->operation == OPERATION_STORE && store->reg != CPU_RBP &&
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
        restores_all |= cfg->nodes.items[i].instruction.writes & register_bit(CPU_R15);
    if (restores_all)
        return origin->operand.displacement == MUSL_JMP_STACK && end->operand.memory &&
               !saves_stack(cfg, own);
    return origin->operand.memory && (origin->operand.displacement == BUILTIN_JMP_STACK ||
                                      origin->operand.base >= CPU_RIP || !saves_stack(cfg, own));
}

// LLVM's libunwind lowers the saved stack pointer before it loads it, so the probe goes where that
// is first read.
static bool find_libunwind_jump(const struct cfg *cfg, int32_t index, struct stack_switch *found) {
    struct operand stack = cfg->nodes.items[index].instruction.operand;
    int32_t next = cfg_next(cfg, index);
    if (!stack.memory || stack.base != CPU_RDI || stack.displacement != LIBUNWIND_STACK ||
        next == NO_NODE || cfg->nodes.items[next].instruction.operation != OPERATION_POP ||
        cfg->nodes.items[next].instruction.reg != CPU_RDI)
        return false;
    while ((index = straight_before(cfg, index)) != NO_NODE) {
        const struct instruction *load = &cfg->nodes.items[index].instruction;
        if (load->loads && load->operand.base == CPU_RDI &&
            load->operand.displacement == LIBUNWIND_STACK) {
            *found = (struct stack_switch){load->address, SWITCH_UNWIND, stack, stack};
            found->exception.displacement = 0;
            return true;
        }
    }
    return false;
}

static bool is_argument_register(uint8_t reg) {
    return reg >= CPU_RDI && reg <= CPU_R9;
}

// Whether the value is one that the function took from the stack pointer earlier.
static bool is_restored(const struct instruction *load, const struct operand *origin,
                        const struct own_values *own) {
    if (is_own_value(own, origin) ||
        (load->loads && origin->base == CPU_RBP && origin->displacement < 0))
        return true;
    // The epilogues of realigned frames and of hand-written ciphers keep it in all sorts of places.
    return load->takes_address && !is_argument_register(origin->base) && origin->base != CPU_RIP;
}

static bool judge_switch(const struct cfg *cfg, int32_t index, const struct own_values *own,
                         struct stack_switch *found) {
    const struct instruction *instruction = &cfg->nodes.items[index].instruction;
    *found = (struct stack_switch){
        .address = instruction->address, .kind = SWITCH_STACK, .stack = instruction->operand};
    if (instruction->operation == OPERATION_EXCHANGE && instruction->reg != CPU_RSP)
        found->stack.base = instruction->reg;
    if (instruction->operation == OPERATION_POP) {
        found->stack = TOP_OF_STACK;
        // Right after the frame is dropped, it ends the epilogue of a realigned one.
        int32_t before = straight_before(cfg, index);
        return before == NO_NODE ||
               !instruction_offsets_register(&cfg->nodes.items[before].instruction) ||
               cfg->nodes.items[before].instruction.operand.base != CPU_RBP;
    }
    if (find_libunwind_jump(cfg, index, found))
        return true;
    struct origin origin = trace_origin(cfg, index, found->stack);
    if (origin.frame_plus_offset) {
        // The handler's address is on top of the new stack, and the exception is its argument.
        found->kind = SWITCH_UNWIND;
        found->stack.displacement += 8;
        found->exception = (struct operand){.base = CPU_RAX, .index = CPU_NO_REGISTER};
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
    if (!(instruction->writes & register_bit(CPU_RSP)) || instruction->thread_local ||
        instruction->probing == PROBING_REFUSED)
        return false;
    if (instruction->operation == OPERATION_EXCHANGE)
        return true;
    if (instruction->operation == OPERATION_POP)
        return instruction->reg == CPU_RSP;
    // Every epilogue of a frame with a frame pointer is of this form.
    bool from_frame = !instruction->operand.memory && (instruction->operand.base == CPU_RSP ||
                                                       instruction->operand.base == CPU_RBP);
    return instruction->operation == OPERATION_ASSIGN && !instruction->narrow && !from_frame;
}

// A cold part restores what the rest of its function saved, and it may have lost its name.
static bool is_fragment(const struct cfg *cfg) {
    return frame_described_at(cfg->cfi, cfg->ranges.items[0].start, NULL) == FRAME_BUILT;
}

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
            !node->instruction.operand.memory || node->instruction.operand.base == CPU_RBP;
        struct stack_switch found;
        if ((known || leaves) && judge_switch(cfg, index, &own, &found) &&
            !(found.kind == SWITCH_STACK && from_frame && is_fragment(cfg)))
            VEC_PUSH(switches, found);
    }
}

// ---- The search for patterns ----

// Whether the bytes may be such an instruction; four of them can be read.
static bool may_load_stack_pointer(const unsigned char *at) {
    unsigned char modrm = at[2], base = modrm & 7;
    bool stack_is_reg = !(at[0] & 4) && (modrm & 0x38) == 0x20;
    bool stack_is_rm = !(at[0] & 1) && (modrm & 0xc7) == 0xc4;
    bool extended_base = at[0] & 1;
    switch (at[1]) {
    case 0x89: // mov
        return stack_is_rm && !(modrm == 0xec && !(at[0] & 4));
    case 0x8b:
        return stack_is_reg;
    case 0x87: // xchg
        return stack_is_reg || stack_is_rm;
    case 0x8d: // lea, unless from rbp or rsp
        return stack_is_reg && (extended_base || (base == 5 && modrm < 0x40) ||
                                (base != 5 && (base != 4 || at[3] != 0x24)));
    default:
        return false;
    }
}

static bool is_pop(unsigned char byte) {
    return (byte & 0xf8) == 0x58;
}

// `pop %rsp` is one common byte, so what follows must be the rest of a switch: pops, and a return.
static bool may_pop_stack_pointer(const unsigned char *at, const unsigned char *end) {
    if (at[-1] == 0x41)
        return false;
    for (at++; at + 1 < end && (is_pop(at[0]) || (at[0] == 0x41 && is_pop(at[1])));)
        at += at[0] == 0x41 ? 2 : 1;
    return at < end && at[0] == 0xc3;
}

static __m128i load_block(const unsigned char *at) {
    return _mm_loadu_si128((const __m128i *)at);
}

static __m128i matches(__m128i bytes, unsigned char mask, unsigned char value) {
    return _mm_cmpeq_epi8(_mm_and_si128(bytes, _mm_set1_epi8((char)mask)),
                          _mm_set1_epi8((char)value));
}

// A bit for each of a block's bytes that is worth a closer look.
static unsigned sift_block(const unsigned char *at) {
    __m128i first = load_block(at), second = load_block(at + 1), third = load_block(at + 2);
    __m128i names_stack = _mm_or_si128(matches(third, 0x38, 0x20), matches(third, 0xc7, 0xc4));
    __m128i wide_move = _mm_and_si128(matches(first, 0xf8, 0x48), matches(second, 0xf1, 0x81));
    return (unsigned)_mm_movemask_epi8(
        _mm_or_si128(_mm_and_si128(wide_move, names_stack), matches(first, 0xff, 0x5c)));
}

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

// Returns the address up to which no more need be searched.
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
    const unsigned char *start = (const unsigned char *)bytes.data;
    uint64_t searched = 0;
    for (size_t block = 0; block + 4 <= bytes.length; block += BLOCK) {
        size_t left = bytes.length - block;
        unsigned places = left >= BLOCK + 3 ? sift_block(start + block) : (1U << (left - 3)) - 1;
        for (; places; places &= places - 1) {
            size_t offset = block + (size_t)__builtin_ctz(places);
            const unsigned char *at = start + offset;
            bool likely = at[0] == 0x5c ? offset && may_pop_stack_pointer(at, start + bytes.length)
                                        : (at[0] & 0xf8) == 0x48 && may_load_stack_pointer(at);
            if (likely && segment.start + offset >= searched)
                searched = search_around(scratch, segment, segment.start + offset, switches);
        }
    }
}

void find_stack_switches(struct cfg *scratch, switch_list *switches) {
    size_t count;
    const struct address_range *segments = object_code_ranges(scratch->object, &count);
    for (size_t i = 0; i < count; i++)
        search_segment(scratch, segments[i], switches);
}
