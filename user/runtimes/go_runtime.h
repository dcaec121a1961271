// What is known of the Go runtime's own structures.
#pragma once

#include "base/arena.h"
#include "debuginfo/debug_info.h"
#include "runtimes/go_records.h"

enum {
    GO_FIRST_REGISTER_ABI = 17,
    GO_STACK_TOP_OFFSET = 8, // of stack.hi in a `g`
    GO_GOBUF_SP_OFFSET = 0,
    GO_GOBUF_G_OFFSET = 16,
};

// The offset of `goid` in the runtime's `g`.
unsigned go_goroutine_id_offset(struct object *object, struct debug_info *debug_info);
// An error says why a probe in this function could not tell its goroutine. NULL if it is not Go.
MUST_USE struct error *go_check_function(struct object *object, const struct function *function);
// Whether it is the code that instances of a generic function share, which takes a dictionary.
bool go_is_shared_instance(const struct function *function);
// Where the runtime's records of types begin, or 0. A record gives its name as an offset from here.
uint64_t go_types_address(struct object *object);
// Empty if they are not found. They live as long as both the arena and the object.
const struct go_records *go_records_load(struct arena *arena, struct object *object);
