#include "arch/moves.h"

#include "arch/x86_64/decode.h"
#include "base/order.h"

static struct move_operand operand_of(const ZydisDecodedOperand *operand) {
    if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY)
        return (struct move_operand){.kind = MOVE_OPERAND_MEMORY};
    if (operand->type == ZYDIS_OPERAND_TYPE_IMMEDIATE)
        return (struct move_operand){.kind = MOVE_OPERAND_CONSTANT};
    ZydisRegister reg = operand->reg.value;
    if (general_register(reg) != CPU_NO_REGISTER)
        return (struct move_operand){MOVE_OPERAND_GENERAL, general_register(reg),
                                     .first = reg >= ZYDIS_REGISTER_AH && reg <= ZYDIS_REGISTER_BH};
    if (reg >= ZYDIS_REGISTER_XMM0 && reg <= ZYDIS_REGISTER_XMM15)
        return (struct move_operand){MOVE_OPERAND_VECTOR, .reg = reg - ZYDIS_REGISTER_XMM0};
    return (struct move_operand){.kind = MOVE_OPERAND_OTHER};
}

// `move` comes as a copy of as many bytes as both operands have.
static enum move_kind classify(ZydisMnemonic mnemonic, struct data_move *move) {
    bool by_constant = move->from.kind == MOVE_OPERAND_CONSTANT;
    switch (mnemonic) {
    case ZYDIS_MNEMONIC_MOVSX:
    case ZYDIS_MNEMONIC_MOVSXD:
        move->is_signed = true;
        return MOVE_COPY;
    case ZYDIS_MNEMONIC_MOVLHPS:
    case ZYDIS_MNEMONIC_UNPCKLPD:
    case ZYDIS_MNEMONIC_PUNPCKLQDQ:
        move->to.first = move->size = move->written = 8;
        return MOVE_COPY;
    case ZYDIS_MNEMONIC_MOVHPS:
    case ZYDIS_MNEMONIC_MOVHPD:
        (move->to.kind == MOVE_OPERAND_VECTOR ? &move->to : &move->from)->first = 8;
        move->size = move->written = 8;
        return MOVE_COPY;
    case ZYDIS_MNEMONIC_MOV:
    case ZYDIS_MNEMONIC_MOVZX:
    case ZYDIS_MNEMONIC_MOVD:
    case ZYDIS_MNEMONIC_MOVQ:
    case ZYDIS_MNEMONIC_MOVSS:
    case ZYDIS_MNEMONIC_MOVSD:
    case ZYDIS_MNEMONIC_MOVLPS:
    case ZYDIS_MNEMONIC_MOVLPD:
    case ZYDIS_MNEMONIC_MOVAPS:
    case ZYDIS_MNEMONIC_MOVAPD:
    case ZYDIS_MNEMONIC_MOVUPS:
    case ZYDIS_MNEMONIC_MOVUPD:
    case ZYDIS_MNEMONIC_MOVDQA:
    case ZYDIS_MNEMONIC_MOVDQU:
    case ZYDIS_MNEMONIC_VMOVD:
    case ZYDIS_MNEMONIC_VMOVQ:
    case ZYDIS_MNEMONIC_VMOVSS:
    case ZYDIS_MNEMONIC_VMOVSD:
    case ZYDIS_MNEMONIC_VMOVLPS:
    case ZYDIS_MNEMONIC_VMOVLPD:
    case ZYDIS_MNEMONIC_VMOVAPS:
    case ZYDIS_MNEMONIC_VMOVAPD:
    case ZYDIS_MNEMONIC_VMOVUPS:
    case ZYDIS_MNEMONIC_VMOVUPD:
    case ZYDIS_MNEMONIC_VMOVDQA:
    case ZYDIS_MNEMONIC_VMOVDQU:
        return MOVE_COPY;
    case ZYDIS_MNEMONIC_SHL:
    case ZYDIS_MNEMONIC_SHR:
    case ZYDIS_MNEMONIC_SAR:
        if (!by_constant || move->constant % 8 || move->constant / 8 >= move->size)
            return MOVE_NONE;
        move->constant /= 8;
        move->is_signed = mnemonic == ZYDIS_MNEMONIC_SAR;
        return mnemonic == ZYDIS_MNEMONIC_SHL ? MOVE_SHIFT_LEFT : MOVE_SHIFT_RIGHT;
    case ZYDIS_MNEMONIC_AND:
        return by_constant ? MOVE_AND : MOVE_NONE;
    case ZYDIS_MNEMONIC_OR:
        return by_constant ? MOVE_NONE : MOVE_OR;
    default:
        return MOVE_NONE;
    }
}

struct data_move arch_decode_move(struct slice bytes) {
    struct data_move move = {.kind = MOVE_NONE};
    ZydisDecoder decoder;
    ZydisDecoderContext context;
    ZydisDecodedInstruction decoded;
    ZydisDecodedOperand operands[2];
    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    if (ZYAN_FAILED(ZydisDecoderDecodeInstruction(&decoder, &context, bytes.data, bytes.length,
                                                  &decoded)) ||
        !decoded.operand_count_visible ||
        ZYAN_FAILED(ZydisDecoderDecodeOperands(&decoder, &context, &decoded, operands,
                                               MIN(decoded.operand_count_visible, 2))))
        return move;
    unsigned size = operands[0].size / 8;
    if (operands[0].type == ZYDIS_OPERAND_TYPE_MEMORY)
        move.store_size = size;
    if (decoded.operand_count_visible != 2 || size > CPU_VECTOR_SIZE)
        return move;

    move.to = operand_of(&operands[0]);
    move.from = operand_of(&operands[1]);
    bool by_constant = move.from.kind == MOVE_OPERAND_CONSTANT;
    move.constant = by_constant ? operands[1].imm.value.u : 0;
    move.size = by_constant ? size : MIN(size, operands[1].size / 8U);
    // Writing the low half of a general register clears the rest.
    move.written = move.to.kind == MOVE_OPERAND_GENERAL && size == 4 ? 8 : size;
    if (move.to.kind != MOVE_OPERAND_OTHER && move.from.kind != MOVE_OPERAND_OTHER)
        move.kind = classify(decoded.mnemonic, &move);
    return move;
}
