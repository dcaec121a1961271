#include "arch/expression.h"

static const struct expression_node *node_of(const struct expressions *graph, expression_id value) {
    return value < SLOT_SCRATCH ? NULL : &graph->nodes[value - SLOT_SCRATCH];
}

static expression_id add_node(struct expressions *graph, struct read_op op, expression_id a,
                              expression_id b) {
    if (a == EXPRESSION_UNKNOWN || b == EXPRESSION_UNKNOWN || graph->count == MAX_EXPRESSIONS)
        return EXPRESSION_UNKNOWN;
    bool shared = expression_is_shared(graph, a) || expression_is_shared(graph, b);
    graph->nodes[graph->count] = (struct expression_node){op, a, b, shared};
    return (expression_id)(SLOT_SCRATCH + graph->count++);
}

bool expression_is_shared(const struct expressions *graph, expression_id value) {
    const struct expression_node *node = node_of(graph, value);
    return node && node->shared;
}

struct displaced expression_split(const struct expressions *graph, expression_id value) {
    const struct expression_node *node = node_of(graph, value);
    if (node && node->op.code == READ_ADD && node->b == SLOT_ZERO)
        return (struct displaced){node->a, node->op.immediate};
    return (struct displaced){value, 0};
}

expression_id expression_plus(struct expressions *graph, expression_id a, int64_t addend) {
    struct displaced sum = expression_split(graph, a);
    sum.offset = (int64_t)((uint64_t)sum.offset + (uint64_t)addend);
    if (!sum.offset)
        return sum.base;
    return add_node(graph, (struct read_op){READ_ADD, .immediate = sum.offset}, sum.base,
                    SLOT_ZERO);
}

expression_id expression_constant(struct expressions *graph, int64_t value) {
    return expression_plus(graph, SLOT_ZERO, value);
}

expression_id expression_sum(struct expressions *graph, expression_id a, expression_id b,
                             uint32_t scale) {
    struct displaced term = expression_split(graph, b);
    if (term.base == SLOT_ZERO)
        return expression_plus(graph, a, (int64_t)((uint64_t)term.offset * scale));
    return add_node(graph, (struct read_op){READ_ADD, .size = scale}, a, b);
}

expression_id expression_combine(struct expressions *graph, enum read_code code, expression_id a,
                                 expression_id b) {
    struct displaced term = expression_split(graph, b);
    if (code == READ_SUBTRACT && term.base == SLOT_ZERO)
        return expression_plus(graph, a, (int64_t) - (uint64_t)term.offset);
    return add_node(graph, (struct read_op){.code = code}, a, b);
}

expression_id expression_bits(struct expressions *graph, expression_id a, unsigned first,
                              unsigned count) {
    uint64_t mask = UINT64_MAX >> (64 - count);
    struct displaced value = expression_split(graph, a);
    if (value.base == SLOT_ZERO)
        return expression_constant(graph, (int64_t)((uint64_t)value.offset >> first & mask));
    const struct expression_node *node = node_of(graph, a);
    bool fits = count == 64 ||
                (node && node->op.code == READ_BITS && !((uint64_t)node->op.immediate & ~mask)) ||
                (node && node->op.code == READ_LOAD && 8 * node->op.size <= count);
    if (first == 0 && fits)
        return a;
    return add_node(graph, (struct read_op){READ_BITS, .size = first, .immediate = (int64_t)mask},
                    a, SLOT_ZERO);
}

expression_id expression_signed(struct expressions *graph, expression_id a, unsigned bits) {
    if (bits == 64)
        return a;
    return add_node(graph, (struct read_op){READ_SIGN_EXTEND, .size = bits}, a, SLOT_ZERO);
}

expression_id expression_load(struct expressions *graph, expression_id address, unsigned size,
                              bool shared) {
    expression_id value =
        add_node(graph, (struct read_op){READ_LOAD, .size = size}, address, SLOT_ZERO);
    if (value != EXPRESSION_UNKNOWN)
        graph->nodes[value - SLOT_SCRATCH].shared |= shared;
    return value;
}

bool expression_compile(struct expressions *graph, expression_id value, read_op_list *ops,
                        uint8_t *slot) {
    if (value < SLOT_SCRATCH) {
        *slot = (uint8_t)value;
        return value != EXPRESSION_UNKNOWN;
    }
    struct expression_node *node = &graph->nodes[value - SLOT_SCRATCH];
    if (!node->op.to) {
        if (!expression_compile(graph, node->a, ops, &node->op.a) ||
            !expression_compile(graph, node->b, ops, &node->op.b) ||
            SLOT_SCRATCH + graph->slots_used == SLOT_COUNT)
            return false;
        node->op.to = (uint8_t)(SLOT_SCRATCH + graph->slots_used++);
        VEC_PUSH(ops, node->op);
    }
    *slot = node->op.to;
    return true;
}
