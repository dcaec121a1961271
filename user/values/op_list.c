#include "values/op_list.h"

#include <string.h>

void op_list_deinit(struct op_list *list) {
    vec_deinit(&list->ops);
    vec_deinit(&list->labels);
    vec_deinit(&list->jumps);
}

void op_list_resolve(struct op_list *list) {
    VEC_FOREACH (index, &list->jumps) {
        struct read_op *jump = &list->ops.items[*index];
        jump->immediate = (int64_t)list->labels.items[jump->immediate] - (int64_t)*index - 1;
    }
    list->jumps.count = 0;
}

size_t ops_add(struct op_list *list, struct read_op op) {
    VEC_PUSH(&list->ops, op);
    return list->ops.count - 1;
}

void ops_move(struct op_list *list, uint8_t to, uint8_t from, int64_t offset) {
    ops_add(list, (struct read_op){READ_ADD, to, from, SLOT_ZERO, 0, offset});
}

void ops_sum(struct op_list *list, uint8_t to, uint8_t a, uint8_t b, uint32_t scale) {
    ops_add(list, (struct read_op){READ_ADD, to, a, b, scale, 0});
}

void ops_subtract(struct op_list *list, uint8_t to, uint8_t a, uint8_t b) {
    ops_add(list, (struct read_op){READ_SUBTRACT, to, a, b, 0, 0});
}

void ops_load(struct op_list *list, uint8_t to, uint8_t base, int64_t offset, uint32_t size) {
    ops_add(list, (struct read_op){READ_LOAD, to, base, SLOT_ZERO, size, offset});
}

static uint8_t slot_or_zero(uint8_t cpu_register) {
    return cpu_register == CPU_NO_REGISTER ? SLOT_ZERO : cpu_register;
}

void ops_operand(struct op_list *list, uint8_t to, const struct operand *operand) {
    ops_add(list,
            (struct read_op){READ_ADD, to, slot_or_zero(operand->base),
                             slot_or_zero(operand->index), operand->scale, operand->displacement});
    if (operand->memory)
        ops_load(list, to, to, 0, sizeof(uint64_t));
}

void ops_budget(struct op_list *list, uint32_t bytes) {
    ops_add(list, (struct read_op){.code = READ_BUDGET, .size = bytes});
}

struct op_label ops_label(struct op_list *list) {
    VEC_PUSH(&list->labels, 0);
    return (struct op_label){list->labels.count - 1};
}

void ops_place_label(struct op_list *list, struct op_label label) {
    list->labels.items[label.number] = list->ops.count;
}

void ops_branch(struct op_list *list, enum read_code test, uint8_t a, uint8_t b,
                struct op_label label) {
    struct read_op jump = {.code = test, .a = a, .b = b, .immediate = (int64_t)label.number};
    VEC_PUSH(&list->jumps, ops_add(list, jump));
}

void ops_jump(struct op_list *list, struct op_label label) {
    ops_branch(list, READ_JUMP_EQUAL, SLOT_ZERO, SLOT_ZERO, label);
}

static void branch_on_value(struct op_list *list, enum read_code test, uint8_t slot, uint64_t value,
                            struct op_label label) {
    if (value) {
        ops_move(list, OPS_TEMPORARY, slot, (int64_t)-value);
        slot = OPS_TEMPORARY;
    }
    ops_branch(list, test, slot, SLOT_ZERO, label);
}

void ops_jump_if(struct op_list *list, uint8_t slot, uint64_t value, struct op_label label) {
    branch_on_value(list, READ_JUMP_EQUAL, slot, value, label);
}

void ops_jump_unless(struct op_list *list, uint8_t slot, uint64_t value, struct op_label label) {
    branch_on_value(list, READ_JUMP_UNEQUAL, slot, value, label);
}

void ops_jump_unless_bytes(struct op_list *list, uint8_t base, int64_t offset, const char *bytes,
                           size_t count, struct op_label label) {
    for (size_t at = 0; at < count; at += sizeof(uint64_t)) {
        uint64_t word = 0;
        size_t size = count - at < sizeof word ? count - at : sizeof word;
        memcpy(&word, bytes + at, size);
        ops_load(list, OPS_TEMPORARY, base, offset + (int64_t)at, size);
        ops_jump_unless(list, OPS_TEMPORARY, word, label);
    }
}
