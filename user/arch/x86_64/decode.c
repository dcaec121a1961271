// Decodes with Zydis, and judges what the kernel does with a probe on each instruction.
#include "arch/instruction.h"

#include "arch/x86_64/decode.h"

static const struct operand NO_OPERAND = {.base = CPU_NO_REGISTER, .index = CPU_NO_REGISTER};

uint8_t general_register(ZydisRegister reg) {
    static const uint8_t by_encoding[] = {CPU_RAX, CPU_RCX, CPU_RDX, CPU_RBX, CPU_RSP, CPU_RBP,
                                          CPU_RSI, CPU_RDI, CPU_R8,  CPU_R9,  CPU_R10, CPU_R11,
                                          CPU_R12, CPU_R13, CPU_R14, CPU_R15};
    if (reg >= ZYDIS_REGISTER_RAX && reg <= ZYDIS_REGISTER_R15)
        return by_encoding[reg - ZYDIS_REGISTER_RAX];
    if (reg >= ZYDIS_REGISTER_EAX && reg <= ZYDIS_REGISTER_R15D)
        return by_encoding[reg - ZYDIS_REGISTER_EAX];
    if (reg >= ZYDIS_REGISTER_AL && reg <= ZYDIS_REGISTER_R15W)
        return general_register(ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, reg));
    return CPU_NO_REGISTER;
}

static uint16_t vector_bit(ZydisRegister reg) {
    if (reg < ZYDIS_REGISTER_XMM0 || reg > ZYDIS_REGISTER_ZMM31)
        return 0;
    int number = (unsigned char)ZydisRegisterGetId(reg);
    return number < CPU_VECTOR_COUNT ? 1U << number : 0;
}

// ---- What the kernel does with it ----

// The kernel looks a VEX or EVEX opcode up as if it were a one-byte one. So it refuses some, and
// takes others for a jump, a call or a nop, which silently changes what the program computes.
static bool is_misread_vector_opcode(uint8_t opcode) {
    static const uint8_t spans[][2] = {
        {0x06, 0x07}, {0x0e, 0x0f}, {0x16, 0x17}, {0x1e, 0x1f}, {0x27, 0x27}, {0x2f, 0x2f},
        {0x37, 0x37}, {0x3f, 0x3f}, {0x60, 0x62}, {0x6c, 0x7f}, {0x82, 0x82}, {0x8e, 0x8e},
        {0x90, 0x90}, {0x9a, 0x9a}, {0x9d, 0x9d}, {0xc2, 0xc3}, {0xca, 0xcf}, {0xd4, 0xd6},
        {0xe4, 0xef}, {0xf1, 0xf1}, {0xf4, 0xf4}, {0xfa, 0xfb}, {0xff, 0xff},
    };
    for (size_t i = 0; i < ARRAY_SIZE(spans); i++)
        if (opcode >= spans[i][0] && opcode <= spans[i][1])
            return true;
    return false;
}

static bool has_refused_prefix(const ZydisDecodedInstruction *decoded, bool branches) {
    for (unsigned i = 0; i < decoded->raw.prefix_count; i++) {
        uint8_t prefix = decoded->raw.prefixes[i].value;
        if (prefix == 0x26 || prefix == 0x2e || prefix == 0x36 || prefix == 0x3e || prefix == 0xf0)
            return true;
        if (prefix == 0x66 && branches)
            return true;
    }
    return false;
}

// One step of a repeated instruction ends at its start, so the probe would fire for each round;
// pushf would show the trap flag; a system call may block, or fork, in the kernel's stepping slot.
static bool steps_wrongly(const ZydisDecodedInstruction *decoded) {
    switch (decoded->meta.category) {
    case ZYDIS_CATEGORY_STRINGOP:
        return decoded->attributes &
               (ZYDIS_ATTRIB_HAS_REP | ZYDIS_ATTRIB_HAS_REPE | ZYDIS_ATTRIB_HAS_REPNE);
    case ZYDIS_CATEGORY_SYSCALL:
    case ZYDIS_CATEGORY_INTERRUPT:
        return true;
    default:
        return decoded->mnemonic == ZYDIS_MNEMONIC_PUSHFQ ||
               decoded->mnemonic == ZYDIS_MNEMONIC_XBEGIN;
    }
}

static enum probing judge_probing(const ZydisDecodedInstruction *decoded,
                                  const struct instruction *instruction) {
    if (instruction->flow == FLOW_STOP || instruction->implausible || steps_wrongly(decoded))
        return PROBING_REFUSED;
    bool one_byte = decoded->opcode_map == ZYDIS_OPCODE_MAP_DEFAULT;
    bool nop = one_byte && decoded->opcode == 0x90;
    bool branches = instruction->flow == FLOW_CALL || instruction->flow == FLOW_JUMP ||
                    instruction->condition != CONDITION_ALWAYS;
    if (has_refused_prefix(decoded, branches || nop))
        return PROBING_REFUSED;
    // The kernel's decoder lacks AMD's own vector instructions.
    if (decoded->encoding == ZYDIS_INSTRUCTION_ENCODING_XOP ||
        decoded->meta.category == ZYDIS_CATEGORY_FMA4)
        return PROBING_REFUSED;
    if (decoded->encoding != ZYDIS_INSTRUCTION_ENCODING_LEGACY)
        return is_misread_vector_opcode(decoded->opcode) ? PROBING_REFUSED : PROBING_STEPPED;
    if (nop) // with a prefix it may be an exchange, which the kernel would skip
        return decoded->mnemonic == ZYDIS_MNEMONIC_XCHG ? PROBING_REFUSED : PROBING_EMULATED;
    // Since Linux 6.18 a probed five-byte nop becomes a call, which overwrites the red zone, to a
    // system call, which seccomp may forbid.
    if (decoded->mnemonic == ZYDIS_MNEMONIC_NOP && decoded->length == 5)
        return PROBING_REFUSED;
    bool pushes_register =
        one_byte && (decoded->opcode & 0xf8) == 0x50 &&
        (decoded->length == 1 || (decoded->length == 2 && decoded->raw.prefixes[0].value == 0x41));
    return branches || pushes_register ? PROBING_EMULATED : PROBING_STEPPED;
}

// ---- What it does ----

static bool is_implausible(const ZydisDecodedInstruction *decoded) {
    if (decoded->meta.branch_type == ZYDIS_BRANCH_TYPE_FAR)
        return true;
    if (decoded->meta.category == ZYDIS_CATEGORY_IO ||
        decoded->meta.category == ZYDIS_CATEGORY_IOSTRINGOP)
        return true;
    if (decoded->opcode_map != ZYDIS_OPCODE_MAP_DEFAULT)
        return false;
    switch (decoded->opcode) {
    case 0x00: // two zero bytes
        return decoded->length == 2 && !decoded->raw.modrm.mod && !decoded->raw.modrm.reg &&
               !decoded->raw.modrm.rm;
    case 0x8e: // a move to a segment register
    case 0xc2: // ret with a count
    case 0xc8: // enter
    case 0xcf: // iret
    case 0xf1: // int1
    case 0xfa: // cli
    case 0xfb: // sti
        return true;
    default:
        return false;
    }
}

static enum flow judge_flow(const ZydisDecodedInstruction *decoded) {
    bool direct = decoded->raw.imm[0].is_relative;
    switch (decoded->mnemonic) {
    case ZYDIS_MNEMONIC_CALL:
        return direct ? FLOW_CALL : FLOW_CALL_INDIRECT;
    case ZYDIS_MNEMONIC_JMP:
        return direct ? FLOW_JUMP : FLOW_JUMP_INDIRECT;
    case ZYDIS_MNEMONIC_RET:
        return FLOW_RETURN;
    case ZYDIS_MNEMONIC_UD0:
    case ZYDIS_MNEMONIC_UD1:
    case ZYDIS_MNEMONIC_UD2:
    case ZYDIS_MNEMONIC_HLT:
        return FLOW_STOP;
    case ZYDIS_MNEMONIC_INT:
        return decoded->raw.imm[0].value.u == 0x80 ? FLOW_NEXT : FLOW_STOP;
    default:
        return direct ? FLOW_BRANCH : FLOW_NEXT;
    }
}

// See `plain` in `struct instruction`. A division can trap, and the other exceptions here write
// registers that Zydis does not list as operands.
static bool is_plain(const ZydisDecodedInstruction *decoded) {
    switch (decoded->mnemonic) {
    case ZYDIS_MNEMONIC_DIV:
    case ZYDIS_MNEMONIC_IDIV:
    case ZYDIS_MNEMONIC_VZEROALL:
    case ZYDIS_MNEMONIC_FXRSTOR:
    case ZYDIS_MNEMONIC_FXRSTOR64:
        return false;
    case ZYDIS_MNEMONIC_LEA:
    case ZYDIS_MNEMONIC_LEAVE:
        return true;
    default:
        break;
    }
    switch (decoded->meta.category) {
    case ZYDIS_CATEGORY_AVX:
    case ZYDIS_CATEGORY_AVX2:
    case ZYDIS_CATEGORY_AVX512:
    case ZYDIS_CATEGORY_BINARY:
    case ZYDIS_CATEGORY_BITBYTE:
    case ZYDIS_CATEGORY_BMI1:
    case ZYDIS_CATEGORY_BMI2:
    case ZYDIS_CATEGORY_BROADCAST:
    case ZYDIS_CATEGORY_CMOV:
    case ZYDIS_CATEGORY_CONVERT:
    case ZYDIS_CATEGORY_DATAXFER:
    case ZYDIS_CATEGORY_KMASK:
    case ZYDIS_CATEGORY_LOGICAL:
    case ZYDIS_CATEGORY_LOGICAL_FP:
    case ZYDIS_CATEGORY_LZCNT:
    case ZYDIS_CATEGORY_POP:
    case ZYDIS_CATEGORY_PUSH:
    case ZYDIS_CATEGORY_ROTATE:
    case ZYDIS_CATEGORY_SEMAPHORE:
    case ZYDIS_CATEGORY_SETCC:
    case ZYDIS_CATEGORY_SHIFT:
    case ZYDIS_CATEGORY_SSE:
    case ZYDIS_CATEGORY_VFMA:
        return true;
    default:
        return false;
    }
}

static void note_register(const ZydisDecodedOperand *operand, struct instruction *instruction) {
    uint8_t reg = general_register(operand->reg.value);
    uint16_t vector = vector_bit(operand->reg.value);
    if (operand->actions & ZYDIS_OPERAND_ACTION_MASK_READ) {
        instruction->reads |= register_bit(reg);
        instruction->vector_reads |= vector;
    }
    if (operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE) {
        instruction->writes |= register_bit(reg);
        instruction->vector_writes |= vector;
    }
    if (reg == CPU_NO_REGISTER || operand->visibility == ZYDIS_OPERAND_VISIBILITY_HIDDEN)
        return;
    if (instruction->reg == CPU_NO_REGISTER)
        instruction->reg = reg;
    else if (!instruction->operand.memory)
        instruction->operand.base = reg;
}

static void note_memory(const ZydisDecodedOperand *operand, struct instruction *instruction) {
    struct operand memory = {
        .base = general_register(operand->mem.base),
        .index = general_register(operand->mem.index),
        .scale = operand->mem.scale,
        .memory = operand->mem.type != ZYDIS_MEMOP_TYPE_AGEN,
        .displacement = operand->mem.disp.value,
    };
    instruction->reads |= register_bit(memory.base) | register_bit(memory.index);
    if (operand->visibility == ZYDIS_OPERAND_VISIBILITY_HIDDEN) {
        instruction->plain &= memory.base == CPU_RSP || memory.base == CPU_RBP;
        return;
    }
    if (operand->mem.base == ZYDIS_REGISTER_RIP) {
        memory.base = CPU_RIP;
        memory.displacement += instruction->length;
    }
    instruction->operand = memory;
    instruction->takes_address = !memory.memory;
    instruction->loads = operand->actions & ZYDIS_OPERAND_ACTION_MASK_READ;
    instruction->stores = operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE;
    instruction->thread_local =
        operand->mem.segment == ZYDIS_REGISTER_FS || operand->mem.segment == ZYDIS_REGISTER_GS;
}

static void note_assignment(const ZydisDecodedInstruction *decoded,
                            const ZydisDecodedOperand *operands, struct instruction *instruction) {
    bool immediate = operands[1].type == ZYDIS_OPERAND_TYPE_IMMEDIATE;
    int64_t value = immediate ? operands[1].imm.value.s : 0;
    bool narrow = decoded->operand_width == 32;
    struct operand *source = &instruction->operand;
    switch (decoded->mnemonic) {
    case ZYDIS_MNEMONIC_MOV:
        if (immediate)
            source->displacement = narrow ? (uint32_t)value : value;
        else if (!source->memory && source->base == CPU_NO_REGISTER)
            return; // from a segment or control register
        break;
    case ZYDIS_MNEMONIC_LEA:
        if (decoded->address_width != 64)
            return;
        break;
    case ZYDIS_MNEMONIC_ADD:
    case ZYDIS_MNEMONIC_SUB:
        if (!immediate)
            return;
        source->base = instruction->reg;
        source->displacement = decoded->mnemonic == ZYDIS_MNEMONIC_ADD ? value : -value;
        break;
    case ZYDIS_MNEMONIC_XOR:
        if (source->memory || source->base != instruction->reg)
            return;
        *source = NO_OPERAND;
        break;
    default:
        return;
    }
    instruction->operation = OPERATION_ASSIGN;
    instruction->narrow = narrow;
}

static void note_operation(const ZydisDecodedInstruction *decoded,
                           const ZydisDecodedOperand *operands, struct instruction *instruction) {
    bool wide = decoded->operand_width == 64;
    bool has_register = instruction->reg != CPU_NO_REGISTER;
    if (wide && decoded->meta.category == ZYDIS_CATEGORY_PUSH)
        instruction->operation = OPERATION_PUSH;
    else if (wide && decoded->meta.category == ZYDIS_CATEGORY_POP)
        instruction->operation = OPERATION_POP;
    else if (wide && decoded->mnemonic == ZYDIS_MNEMONIC_LEAVE)
        instruction->operation = OPERATION_LEAVE;
    else if (wide && decoded->mnemonic == ZYDIS_MNEMONIC_XCHG)
        instruction->operation = OPERATION_EXCHANGE;
    else if (wide && decoded->mnemonic == ZYDIS_MNEMONIC_MOV && instruction->stores && has_register)
        instruction->operation = OPERATION_STORE;
    else if (has_register && decoded->operand_count_visible == 2 && decoded->operand_width >= 32 &&
             operands[0].type == ZYDIS_OPERAND_TYPE_REGISTER &&
             general_register(operands[0].reg.value) == instruction->reg)
        note_assignment(decoded, operands, instruction);
}

static void note_destination(const ZydisDecodedInstruction *decoded,
                             struct instruction *instruction) {
    if (decoded->raw.imm[0].is_relative) {
        instruction->operand.base = CPU_RIP;
        instruction->operand.displacement = decoded->raw.imm[0].value.s + decoded->length;
    } else if (!instruction->operand.memory) {
        instruction->operand.base = instruction->reg;
    }
    bool one_byte = decoded->opcode_map == ZYDIS_OPCODE_MAP_DEFAULT;
    if (instruction->flow == FLOW_BRANCH && (decoded->opcode & 0xf0) == (one_byte ? 0x70 : 0x80))
        instruction->condition = decoded->opcode & 0xf;
    instruction->untracked = decoded->attributes & ZYDIS_ATTRIB_HAS_NOTRACK;
}

// Leaves out the reads that no result depends on: `xor %eax, %eax` only clears its register, and a
// scalar conversion reads its destination only to keep the upper part.
static void drop_idle_reads(const ZydisDecodedInstruction *decoded,
                            const ZydisDecodedOperand *operands, struct instruction *instruction) {
    if (decoded->operand_count_visible < 2)
        return;
    const ZydisDecodedOperand *last = &operands[decoded->operand_count_visible - 1];
    bool last_is_register = last->type == ZYDIS_OPERAND_TYPE_REGISTER;
    switch (decoded->mnemonic) {
    case ZYDIS_MNEMONIC_XOR:
    case ZYDIS_MNEMONIC_SUB:
    case ZYDIS_MNEMONIC_SBB:
    case ZYDIS_MNEMONIC_PXOR:
    case ZYDIS_MNEMONIC_XORPS:
    case ZYDIS_MNEMONIC_XORPD:
    case ZYDIS_MNEMONIC_PCMPEQD:
    case ZYDIS_MNEMONIC_VPXOR:
    case ZYDIS_MNEMONIC_VXORPS:
    case ZYDIS_MNEMONIC_VXORPD:
    case ZYDIS_MNEMONIC_VPCMPEQD:
        if (last_is_register && last[-1].type == ZYDIS_OPERAND_TYPE_REGISTER &&
            last->reg.value == last[-1].reg.value)
            instruction->reads = instruction->vector_reads = 0;
        break;
    default:
        if (decoded->meta.category == ZYDIS_CATEGORY_CONVERT)
            instruction->vector_reads = last_is_register ? vector_bit(last->reg.value) : 0;
    }
}

static bool does_nothing(const ZydisDecodedInstruction *decoded) {
    return decoded->mnemonic == ZYDIS_MNEMONIC_NOP || decoded->mnemonic == ZYDIS_MNEMONIC_ENDBR64 ||
           decoded->mnemonic == ZYDIS_MNEMONIC_INT3;
}

static bool describe(const ZydisDecoder *decoder, const ZydisDecoderContext *context,
                     const ZydisDecodedInstruction *decoded, struct instruction *instruction) {
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
    if (decoded->operand_count && ZYAN_FAILED(ZydisDecoderDecodeOperands(
                                      decoder, context, decoded, operands, decoded->operand_count)))
        return false;
    instruction->plain = is_plain(decoded);
    for (unsigned i = 0; i < decoded->operand_count; i++) {
        if (operands[i].type == ZYDIS_OPERAND_TYPE_REGISTER)
            note_register(&operands[i], instruction);
        else if (operands[i].type == ZYDIS_OPERAND_TYPE_MEMORY)
            note_memory(&operands[i], instruction);
    }
    drop_idle_reads(decoded, operands, instruction);
    if (instruction->flow != FLOW_NEXT)
        note_destination(decoded, instruction);
    else if (decoded->operand_count)
        note_operation(decoded, operands, instruction);
    return true;
}

static struct instruction_form find_form(const ZydisDecodedInstruction *decoded,
                                         const struct instruction *instruction) {
    const struct ZydisDecodedInstructionRawImm_ *immediate = &decoded->raw.imm[0];
    unsigned displacement_size = decoded->raw.disp.size / 8;
    struct instruction_form form = {.head_length = displacement_size ? decoded->raw.disp.offset
                                                   : immediate->size ? immediate->offset
                                                                     : decoded->length};
    // In these a later byte can name a register, be part of the opcode, or be scaled.
    bool regular = decoded->encoding == ZYDIS_INSTRUCTION_ENCODING_LEGACY ||
                   (decoded->encoding == ZYDIS_INSTRUCTION_ENCODING_VEX && !immediate->size);
    if (!regular || decoded->address_width != 64 || decoded->mnemonic == ZYDIS_MNEMONIC_INT)
        return (struct instruction_form){0};
    if (instruction->operation == OPERATION_NOTHING)
        return form;
    if (displacement_size) {
        form.number_size = displacement_size;
    } else if (immediate->is_relative || instruction->operation == OPERATION_ASSIGN) {
        form.number_size = immediate->size / 8;
        form.is_unsigned = decoded->mnemonic == ZYDIS_MNEMONIC_MOV && instruction->narrow;
        form.negated = decoded->mnemonic == ZYDIS_MNEMONIC_SUB;
    }
    return form;
}

struct instruction_form instruction_decode_afresh(struct slice bytes, uint64_t address,
                                                  struct instruction *instruction) {
    const struct instruction invalid = {
        .address = address,
        .operand = NO_OPERAND,
        .length = 1,
        .flow = FLOW_STOP,
        .probing = PROBING_REFUSED,
        .condition = CONDITION_ALWAYS,
        .reg = CPU_NO_REGISTER,
        .implausible = true,
    };
    *instruction = invalid;
    ZydisDecoder decoder;
    ZydisDecoderContext context;
    ZydisDecodedInstruction decoded;
    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    if (ZYAN_FAILED(
            ZydisDecoderDecodeInstruction(&decoder, &context, bytes.data, bytes.length, &decoded)))
        return (struct instruction_form){0};

    instruction->length = decoded.length;
    instruction->flow = judge_flow(&decoded);
    instruction->implausible = is_implausible(&decoded);
    instruction->float_stack = decoded.meta.isa_ext == ZYDIS_ISA_EXT_X87;
    instruction->system_call = decoded.meta.category == ZYDIS_CATEGORY_SYSCALL;
    instruction->locked = (unsigned char)bytes.data[0] == 0xf0;
    if (does_nothing(&decoded)) {
        instruction->operation = OPERATION_NOTHING;
        instruction->plain = decoded.mnemonic != ZYDIS_MNEMONIC_INT3;
    } else if (!describe(&decoder, &context, &decoded, instruction)) {
        *instruction = invalid;
        return (struct instruction_form){0};
    }
    instruction->probing = judge_probing(&decoded, instruction);
    return find_form(&decoded, instruction);
}

uint64_t instruction_immediate(struct slice bytes) {
    ZydisDecoder decoder;
    ZydisDecodedInstruction decoded;
    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    if (ZYAN_FAILED(
            ZydisDecoderDecodeInstruction(&decoder, NULL, bytes.data, bytes.length, &decoded)))
        return 0;
    return decoded.raw.imm[0].value.u;
}
