// What a Go function's code shows of how its arguments are passed. Offsets count from the start of
// the arguments, which lie above the return address.
#pragma once

#include "code/code.h"

enum {
    GO_MOST_SPILLS = 32
};

struct go_spill {
    uint32_t offset;
    uint8_t size, reg;
    bool vector;
};

struct go_spills {
    struct go_spill items[GO_MOST_SPILLS];
    size_t count;
};

// Before a function has the runtime grow its stack, it saves each register that holds an argument
// which it uses. False if it has no such code, as a small leaf does not.
bool go_spills_find(struct object *object, const struct function *function,
                    struct go_spills *spills);
// Argument registers that it reads before it writes them or makes a call. Some may be missed.
struct register_set go_registers_read(struct object *object, const struct function *function);
// Whether it reads, writes or takes the address of any of these bytes of its arguments.
bool go_uses_stack(struct object *object, const struct function *function,
                   struct address_range offsets);
