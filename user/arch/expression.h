// Arithmetic on the registers and memory that a probe sees, kept as a graph until it is known which
// results are needed. Only those are then turned into a read list.
#pragma once

#include "arch/registers.h"
#include "base/vec.h"

typedef VEC(struct read_op) read_op_list;

// The number of a node of the graph. Below SLOT_SCRATCH it is that slot as the read list finds it,
// so a register's number is its value at the probe.
typedef int16_t expression_id;

enum {
    EXPRESSION_UNKNOWN = -1, // so is all that is computed from it
    MAX_EXPRESSIONS = 256,
};

// Ready for use when `count` is 0.
struct expressions {
    unsigned count, slots_used;
    struct expression_node {
        struct read_op op; // `to` is its slot once it has been compiled, and 0 before
        expression_id a, b;
        bool shared;
    } nodes[MAX_EXPRESSIONS];
};

// `base` + `offset`, where `base` is not itself such a sum.
struct displaced {
    expression_id base;
    int64_t offset;
};

expression_id expression_constant(struct expressions *graph, int64_t value);
expression_id expression_plus(struct expressions *graph, expression_id a, int64_t addend);
// a + b * scale
expression_id expression_sum(struct expressions *graph, expression_id a, expression_id b,
                             uint32_t scale);
// `code` is one that takes only `a` and `b`, such as READ_SUBTRACT.
expression_id expression_combine(struct expressions *graph, enum read_code code, expression_id a,
                                 expression_id b);
// `count` bits of `a`, from bit `first` on.
expression_id expression_bits(struct expressions *graph, expression_id a, unsigned first,
                              unsigned count);
// The low `bits` of `a`, as a signed number.
expression_id expression_signed(struct expressions *graph, expression_id a, unsigned bits);
// `shared` says that another thread may change this memory before the program reads it.
expression_id expression_load(struct expressions *graph, expression_id address, unsigned size,
                              bool shared);

// Whether it depends on shared memory, and so is only likely to be what the program computes.
bool expression_is_shared(const struct expressions *graph, expression_id value);
struct displaced expression_split(const struct expressions *graph, expression_id value);

// Appends what computes it, and gives the slot that then holds it. False if it is unknown, or the
// scratch slots have run out.
bool expression_compile(struct expressions *graph, expression_id value, read_op_list *ops,
                        uint8_t *slot);
