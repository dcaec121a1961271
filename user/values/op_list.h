// An assembler for read lists, with labels for their jumps.
#pragma once

#include "base/vec.h"
#include "code/register_view.h"

enum {
    OPS_TEMPORARY = SLOT_SCRATCH, // the jumps on a value or on bytes overwrite it
    OPS_FIRST_FREE_SLOT,
};

// All zeros is an empty list.
struct op_list {
    VEC(struct read_op) ops;
    VEC(size_t) labels; // where each stands
    VEC(size_t) jumps;  // operations whose `immediate` is still a label's number
};

struct op_label {
    size_t number;
};

void op_list_deinit(struct op_list *list);
// Gives each jump its distance. Every label that is jumped to must have been placed.
void op_list_resolve(struct op_list *list);

// Returns the operation's index.
size_t ops_add(struct op_list *list, struct read_op op);
// to = from + offset
void ops_move(struct op_list *list, uint8_t to, uint8_t from, int64_t offset);
// to = a + b * scale
void ops_sum(struct op_list *list, uint8_t to, uint8_t a, uint8_t b, uint32_t scale);
void ops_subtract(struct op_list *list, uint8_t to, uint8_t a, uint8_t b);
// to = the `size` bytes at base + offset, or 0 if they can't be read
void ops_load(struct op_list *list, uint8_t to, uint8_t base, int64_t offset, uint32_t size);
void ops_operand(struct op_list *list, uint8_t to, const struct operand *operand);
void ops_budget(struct op_list *list, uint32_t bytes);

struct op_label ops_label(struct op_list *list);
void ops_place_label(struct op_list *list, struct op_label label);
// `test` is one of the READ_JUMP codes.
void ops_branch(struct op_list *list, enum read_code test, uint8_t a, uint8_t b,
                struct op_label label);
void ops_jump(struct op_list *list, struct op_label label);
void ops_jump_if(struct op_list *list, uint8_t slot, uint64_t value, struct op_label label);
void ops_jump_unless(struct op_list *list, uint8_t slot, uint64_t value, struct op_label label);
// Jumps unless the memory at base + offset holds these bytes.
void ops_jump_unless_bytes(struct op_list *list, uint8_t base, int64_t offset, const char *bytes,
                           size_t count, struct op_label label);
