// Runs integer instructions on expressions instead of numbers. Whatever any other instruction
// writes becomes unknown, which matters only if a wanted register or an address depends on it.
#include "arch/replay.h"

#include "arch/x86_64/decode.h"
#include "base/order.h"

enum {
    WORD = 8,
    MAX_STORES = 48,
    MAX_CHECKS = 6,
    MAX_FRAME_OFFSET = 1 << 16, // an access further off may well be a stack overflow
};

// The low bit of a condition code negates it. These are the codes without that bit.
enum condition {
    CONDITION_BELOW = 2,
    CONDITION_EQUAL = 4,
    CONDITION_BELOW_OR_EQUAL = 6,
    CONDITION_SIGN = 8,
    CONDITION_LESS = 12,
    CONDITION_LESS_OR_EQUAL = 14,
};

// The flags are those that `cmp left, right` sets.
struct flags {
    expression_id left, right;
    unsigned bits;
    bool zero_and_sign_only; // the others are unknown
};

static const struct flags UNKNOWN_FLAGS = {EXPRESSION_UNKNOWN, EXPRESSION_UNKNOWN, 64, false};

struct access {
    struct displaced address;
    int64_t size;
    bool writes;
    expression_id value; // that a store leaves there
};

struct machine {
    const struct replay *replay;
    struct expressions *graph;
    expression_id registers[CPU_PC];
    struct flags flags;
    struct access stores[MAX_STORES], checks[MAX_CHECKS];
    unsigned store_count, check_count;

    // The instruction in hand.
    ZydisDecodedInstruction decoded;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
    expression_id address; // of its memory operand
};

// ---- Memory ----

static bool is_in_frame(const struct machine *machine, struct displaced address) {
    return address.base != EXPRESSION_UNKNOWN &&
           (machine->replay->frame_registers & register_bit(address.base)) &&
           address.offset > -MAX_FRAME_OFFSET && address.offset < MAX_FRAME_OFFSET;
}

// The read list sees memory as it is at the probe, so an earlier store must not be in the way.
static expression_id load(struct machine *machine, expression_id address, unsigned size) {
    struct displaced place = expression_split(machine->graph, address);
    bool shared = !is_in_frame(machine, place);
    if (size > WORD)
        return EXPRESSION_UNKNOWN;
    for (unsigned i = machine->store_count; i--;) {
        const struct access *store = &machine->stores[i];
        if (store->address.base != place.base)
            return EXPRESSION_UNKNOWN;
        uint64_t distance = (uint64_t)place.offset - (uint64_t)store->address.offset;
        if (distance == 0 && size <= store->size && !shared)
            return expression_bits(machine->graph, store->value, 0, 8 * size);
        if (distance < (uint64_t)store->size || -distance < size)
            return EXPRESSION_UNKNOWN;
    }
    return expression_load(machine->graph, address, size, shared);
}

// Accesses through one pointer share a check, as long as they span no more than two pages.
static bool add_check(struct machine *machine, struct access access) {
    for (unsigned i = 0; i < machine->check_count; i++) {
        struct access *check = &machine->checks[i];
        int64_t start =
            (int64_t)((uint64_t)access.address.offset - (uint64_t)check->address.offset);
        if (check->address.base != access.address.base || check->writes != access.writes ||
            start < -CPU_PAGE_SIZE || start > CPU_PAGE_SIZE)
            continue;
        int64_t size = MAX(check->size, start + access.size) - MIN(start, 0);
        if (size <= CPU_PAGE_SIZE) {
            check->address = start < 0 ? access.address : check->address;
            check->size = size;
            return true;
        }
    }
    if (!machine->replay->checks || machine->check_count == MAX_CHECKS)
        return false;
    machine->checks[machine->check_count++] = access;
    return true;
}

// Others may also need an aligned address, or touch more or less than their operand.
static bool faults_only_by_its_pages(const ZydisDecodedInstruction *decoded, unsigned size) {
    if (decoded->encoding == ZYDIS_INSTRUCTION_ENCODING_EVEX ||
        decoded->meta.category == ZYDIS_CATEGORY_BITBYTE)
        return false;
    switch (decoded->mnemonic) {
    case ZYDIS_MNEMONIC_MOVUPS:
    case ZYDIS_MNEMONIC_MOVUPD:
    case ZYDIS_MNEMONIC_MOVDQU:
    case ZYDIS_MNEMONIC_VMOVUPS:
    case ZYDIS_MNEMONIC_VMOVUPD:
    case ZYDIS_MNEMONIC_VMOVDQU:
        return true;
    default:
        return size <= WORD;
    }
}

static expression_id address_of(struct machine *machine, const ZydisDecodedOperand *operand,
                                uint64_t end) {
    struct expressions *graph = machine->graph;
    uint8_t base = general_register(operand->mem.base),
            index = general_register(operand->mem.index);
    if (machine->decoded.address_width != 64)
        return EXPRESSION_UNKNOWN;
    expression_id address = SLOT_ZERO;
    if (operand->mem.base == ZYDIS_REGISTER_RIP)
        address = expression_plus(graph, CPU_PC, (int64_t)(end - machine->replay->probe));
    else if (base != CPU_NO_REGISTER)
        address = machine->registers[base];
    if (index != CPU_NO_REGISTER)
        address = expression_sum(graph, address, machine->registers[index], operand->mem.scale);
    return expression_plus(graph, address, operand->mem.disp.value);
}

// Sets `machine->address`. False if the instruction can fault in a way that no check foresees.
static bool prepare_access(struct machine *machine, const ZydisDecodedOperand *operand,
                           uint64_t end) {
    bool writes = operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE;
    machine->address = address_of(machine, operand, end);
    if (operand->mem.type == ZYDIS_MEMOP_TYPE_AGEN)
        return true;
    struct access access = {expression_split(machine->graph, machine->address), operand->size / 8,
                            writes, EXPRESSION_UNKNOWN};
    if (operand->mem.segment == ZYDIS_REGISTER_FS || operand->mem.segment == ZYDIS_REGISTER_GS) {
        machine->address = EXPRESSION_UNKNOWN;
        return !writes && access.address.base == SLOT_ZERO && access.address.offset >= -WORD &&
               access.address.offset < THREAD_HEADER_SIZE;
    }
    if (is_in_frame(machine, access.address) || (access.address.base == CPU_PC && !writes))
        return true;
    return machine->address != EXPRESSION_UNKNOWN &&
           faults_only_by_its_pages(&machine->decoded, access.size) && add_check(machine, access);
}

// ---- Operands ----

static bool is_high_byte(ZydisRegister reg) {
    return reg >= ZYDIS_REGISTER_AH && reg <= ZYDIS_REGISTER_BH;
}

// The bits above the operand's size may be anything.
static expression_id read_operand(struct machine *machine, unsigned number) {
    const ZydisDecodedOperand *operand = &machine->operands[number];
    if (operand->type == ZYDIS_OPERAND_TYPE_IMMEDIATE)
        return expression_constant(machine->graph, operand->imm.value.s);
    if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY)
        return load(machine, machine->address, operand->size / 8);
    uint8_t reg = general_register(operand->reg.value);
    if (reg == CPU_NO_REGISTER)
        return EXPRESSION_UNKNOWN;
    if (is_high_byte(operand->reg.value))
        return expression_bits(machine->graph, machine->registers[reg], 8, 8);
    return machine->registers[reg];
}

// A write of 32 bits clears the rest of the register, and a narrower one keeps it.
static void write_register(struct machine *machine, const ZydisDecodedOperand *operand,
                           expression_id value) {
    struct expressions *graph = machine->graph;
    uint8_t reg = general_register(operand->reg.value);
    if (reg == CPU_NO_REGISTER)
        return;
    value = expression_bits(graph, value, 0, operand->size);
    if (is_high_byte(operand->reg.value))
        value = EXPRESSION_UNKNOWN;
    else if (operand->size < 32)
        value = expression_sum(graph, value,
                               expression_bits(graph, machine->registers[reg], operand->size, 64),
                               1U << operand->size);
    machine->registers[reg] = value;
}

static void write_operand(struct machine *machine, const ZydisDecodedOperand *operand,
                          expression_id value) {
    if (operand->type == ZYDIS_OPERAND_TYPE_REGISTER)
        write_register(machine, operand, value);
    else
        machine->stores[machine->store_count++] = (struct access){
            expression_split(machine->graph, machine->address), operand->size / 8, true, value};
}

// ---- Flags ----

// 1 if a < b, and otherwise 0. Turning the sign bit over makes signed numbers compare as unsigned.
static expression_id is_below(struct machine *machine, expression_id a, expression_id b,
                              bool with_sign) {
    struct expressions *graph = machine->graph;
    unsigned bits = machine->flags.bits;
    int64_t sign = with_sign ? (int64_t)(UINT64_C(1) << (bits - 1)) : 0;
    a = expression_bits(graph, expression_plus(graph, a, sign), 0, bits);
    b = expression_bits(graph, expression_plus(graph, b, sign), 0, bits);
    return expression_combine(graph, READ_BELOW, a, b);
}

// 1 if the condition of the `setcc` or `cmovcc` in hand holds, and otherwise 0.
static expression_id test_condition(struct machine *machine) {
    struct expressions *graph = machine->graph;
    struct flags flags = machine->flags;
    bool negated = machine->decoded.opcode & 1;
    unsigned condition = machine->decoded.opcode & 0xe;
    expression_id one = expression_constant(graph, 1), holds = EXPRESSION_UNKNOWN;
    expression_id difference = expression_combine(graph, READ_SUBTRACT, flags.left, flags.right);
    if (condition == CONDITION_EQUAL) {
        holds = is_below(machine, difference, one, false);
    } else if (condition == CONDITION_SIGN) {
        holds = expression_bits(graph, difference, flags.bits - 1, 1);
    } else if (flags.zero_and_sign_only) {
        return EXPRESSION_UNKNOWN;
    } else if (condition == CONDITION_BELOW || condition == CONDITION_LESS) {
        holds = is_below(machine, flags.left, flags.right, condition == CONDITION_LESS);
    } else if (condition == CONDITION_BELOW_OR_EQUAL || condition == CONDITION_LESS_OR_EQUAL) {
        holds = is_below(machine, flags.right, flags.left, condition == CONDITION_LESS_OR_EQUAL);
        negated = !negated;
    }
    return negated ? expression_combine(graph, READ_XOR, holds, one) : holds;
}

// ---- Instructions ----

static expression_id shift(struct machine *machine, expression_id value, unsigned bits) {
    struct expressions *graph = machine->graph;
    if (machine->operands[1].type != ZYDIS_OPERAND_TYPE_IMMEDIATE)
        return EXPRESSION_UNKNOWN;
    unsigned count = machine->operands[1].imm.value.u & (bits == 64 ? 63 : 31);
    if (count >= bits)
        return EXPRESSION_UNKNOWN;
    if (machine->decoded.mnemonic == ZYDIS_MNEMONIC_SHL)
        return expression_combine(graph, READ_MULTIPLY, value,
                                  expression_constant(graph, (int64_t)(UINT64_C(1) << count)));
    value = expression_bits(graph, value, count, bits - count);
    return machine->decoded.mnemonic == ZYDIS_MNEMONIC_SAR
               ? expression_signed(graph, value, bits - count)
               : value;
}

static bool has_twin_operands(const struct machine *machine) {
    const ZydisDecodedOperand *operands = machine->operands;
    return operands[0].type == ZYDIS_OPERAND_TYPE_REGISTER &&
           operands[1].type == ZYDIS_OPERAND_TYPE_REGISTER &&
           operands[0].reg.value == operands[1].reg.value;
}

// What an instruction that computes from its first operand puts there. `*flags` is set if known.
static expression_id run_arithmetic(struct machine *machine, struct flags *flags) {
    struct expressions *graph = machine->graph;
    const ZydisDecodedInstruction *decoded = &machine->decoded;
    unsigned bits = machine->operands[0].size, count = decoded->operand_count_visible;
    expression_id a = read_operand(machine, 0), result;
    expression_id b = count > 1 ? read_operand(machine, 1) : EXPRESSION_UNKNOWN;
    bool zero_and_sign_only = false;
    switch (decoded->mnemonic) {
    case ZYDIS_MNEMONIC_CMP:
    case ZYDIS_MNEMONIC_SUB:
        *flags = (struct flags){a, b, bits, false};
        return expression_combine(graph, READ_SUBTRACT, a, b);
    case ZYDIS_MNEMONIC_NEG:
        *flags = (struct flags){SLOT_ZERO, a, bits, false};
        return expression_combine(graph, READ_SUBTRACT, SLOT_ZERO, a);
    case ZYDIS_MNEMONIC_NOT:
        return expression_combine(graph, READ_XOR, a, expression_constant(graph, -1));
    case ZYDIS_MNEMONIC_SHL:
    case ZYDIS_MNEMONIC_SHR:
    case ZYDIS_MNEMONIC_SAR:
        return shift(machine, a, bits);
    case ZYDIS_MNEMONIC_IMUL:
        return expression_combine(graph, READ_MULTIPLY, count == 3 ? read_operand(machine, 2) : a,
                                  b);
    case ZYDIS_MNEMONIC_INC:
    case ZYDIS_MNEMONIC_DEC:
        b = expression_constant(graph, decoded->mnemonic == ZYDIS_MNEMONIC_INC ? 1 : -1);
        __attribute__((fallthrough));
    case ZYDIS_MNEMONIC_ADD:
        result = expression_sum(graph, a, b, 1);
        zero_and_sign_only = true;
        break;
    case ZYDIS_MNEMONIC_TEST:
    case ZYDIS_MNEMONIC_AND:
        result = has_twin_operands(machine) ? a : expression_combine(graph, READ_AND, a, b);
        break;
    case ZYDIS_MNEMONIC_OR:
        result = expression_combine(graph, READ_OR, a, b);
        break;
    case ZYDIS_MNEMONIC_XOR:
        result = has_twin_operands(machine) ? SLOT_ZERO : expression_combine(graph, READ_XOR, a, b);
        break;
    default:
        return EXPRESSION_UNKNOWN;
    }
    *flags = (struct flags){result, SLOT_ZERO, bits, zero_and_sign_only};
    return result;
}

static expression_id select_operand(struct machine *machine) {
    struct expressions *graph = machine->graph;
    expression_id kept = read_operand(machine, 0);
    expression_id change = expression_combine(graph, READ_SUBTRACT, read_operand(machine, 1), kept);
    change = expression_combine(graph, READ_MULTIPLY, change, test_condition(machine));
    return expression_sum(graph, kept, change, 1);
}

// What the instruction in hand puts in its first operand, if it writes that.
static expression_id compute(struct machine *machine, struct flags *flags) {
    const ZydisDecodedInstruction *decoded = &machine->decoded;
    if (decoded->meta.category == ZYDIS_CATEGORY_SETCC)
        return test_condition(machine);
    if (decoded->meta.category == ZYDIS_CATEGORY_CMOV)
        return select_operand(machine);
    switch (decoded->mnemonic) {
    case ZYDIS_MNEMONIC_LEA:
        return machine->address;
    case ZYDIS_MNEMONIC_MOV:
        return read_operand(machine, 1);
    case ZYDIS_MNEMONIC_MOVZX:
        return expression_bits(machine->graph, read_operand(machine, 1), 0,
                               machine->operands[1].size);
    case ZYDIS_MNEMONIC_MOVSX:
    case ZYDIS_MNEMONIC_MOVSXD:
    case ZYDIS_MNEMONIC_CDQE:
        return expression_signed(machine->graph, read_operand(machine, 1),
                                 machine->operands[1].size);
    default:
        return decoded->operand_count_visible ? run_arithmetic(machine, flags) : EXPRESSION_UNKNOWN;
    }
}

static bool run_pop(struct machine *machine, uint8_t reg, expression_id top) {
    if (machine->decoded.operand_width != 64 || reg == CPU_NO_REGISTER ||
        !is_in_frame(machine, expression_split(machine->graph, top)))
        return false;
    machine->registers[CPU_SP] = expression_plus(machine->graph, top, WORD);
    machine->registers[reg] = load(machine, top, WORD);
    return true;
}

static bool changes_flags(const ZydisDecodedInstruction *decoded) {
    const ZydisAccessedFlags *flags = decoded->cpu_flags;
    return flags && (flags->modified | flags->set_0 | flags->set_1 | flags->undefined);
}

static bool run_instruction(struct machine *machine, uint64_t end) {
    const ZydisDecodedInstruction *decoded = &machine->decoded;
    const ZydisDecodedOperand *operands = machine->operands;
    if (decoded->mnemonic == ZYDIS_MNEMONIC_NOP)
        return true;
    if (decoded->mnemonic == ZYDIS_MNEMONIC_LEAVE)
        return run_pop(machine, CPU_FP, machine->registers[CPU_FP]);
    if (decoded->mnemonic == ZYDIS_MNEMONIC_POP)
        return operands[0].type == ZYDIS_OPERAND_TYPE_REGISTER &&
               run_pop(machine, general_register(operands[0].reg.value),
                       machine->registers[CPU_SP]);

    for (unsigned i = 0; i < decoded->operand_count; i++)
        if (operands[i].type == ZYDIS_OPERAND_TYPE_MEMORY &&
            (i >= decoded->operand_count_visible || machine->store_count == MAX_STORES ||
             !prepare_access(machine, &operands[i], end)))
            return false;
    struct flags flags = UNKNOWN_FLAGS;
    expression_id result = compute(machine, &flags);
    if (changes_flags(decoded))
        machine->flags = flags;
    for (unsigned i = 0; i < decoded->operand_count; i++)
        if (operands[i].actions & ZYDIS_OPERAND_ACTION_MASK_WRITE)
            write_operand(machine, &operands[i], i == 0 ? result : EXPRESSION_UNKNOWN);
    return true;
}

static bool run_code(struct machine *machine) {
    struct slice code = machine->replay->code;
    ZydisDecoder decoder;
    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    for (size_t at = 0; at < code.length;) {
        if (ZYAN_FAILED(ZydisDecoderDecodeFull(&decoder, code.data + at, code.length - at,
                                               &machine->decoded, machine->operands)))
            return false;
        at += machine->decoded.length;
        if (!run_instruction(machine, machine->replay->address + at))
            return false;
    }
    return true;
}

// ---- The read list ----

static bool compile_checks(struct machine *machine, read_op_list *ops) {
    for (unsigned i = 0; i < machine->check_count; i++) {
        const struct access *check = &machine->checks[i];
        struct read_op op = {check->writes ? READ_CHECK_WRITE : READ_CHECK_READ,
                             .size = (uint32_t)check->size, .immediate = check->address.offset};
        if (!expression_compile(machine->graph, check->address.base, ops, &op.a))
            return false;
        VEC_PUSH(ops, op);
    }
    return true;
}

static bool compile_registers(struct machine *machine, read_op_list *ops) {
    struct read_op sets[CPU_PC];
    unsigned count = 0;
    for (int reg = 0; reg < CPU_PC; reg++) {
        expression_id value = machine->registers[reg];
        if (!(machine->replay->wanted & register_bit(reg)) || value == reg)
            continue;
        if (expression_is_shared(machine->graph, value) && !machine->replay->likely_values)
            return false;
        struct displaced sum = expression_split(machine->graph, value);
        // The registers are set in order, so the value of an earlier one needs a copy.
        if (sum.base != EXPRESSION_UNKNOWN && sum.base < reg &&
            (machine->replay->wanted & register_bit(sum.base)))
            sum.base = expression_combine(machine->graph, READ_OR, sum.base, SLOT_ZERO);
        sets[count] = (struct read_op){READ_SET_REGISTER, (uint8_t)reg, .immediate = sum.offset};
        if (!expression_compile(machine->graph, sum.base, ops, &sets[count++].a))
            return false;
    }
    for (unsigned i = 0; i < count; i++)
        VEC_PUSH(ops, sets[i]);
    return true;
}

bool arch_replay(const struct replay *replay, read_op_list *ops) {
    struct expressions graph;
    graph.count = graph.slots_used = 0;
    struct machine machine = {.replay = replay, .graph = &graph, .flags = UNKNOWN_FLAGS};
    for (unsigned reg = 0; reg < CPU_PC; reg++)
        machine.registers[reg] = (expression_id)reg;
    size_t before = ops->count;
    if (run_code(&machine) && compile_checks(&machine, ops) && compile_registers(&machine, ops))
        return true;
    ops->count = before;
    return false;
}
