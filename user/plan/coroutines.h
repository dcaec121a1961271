// Finds the parts of Rust futures and C++ coroutines among a file's chosen functions.
#pragma once

#include "plan/planner_state.h"

// All zeros if none of the functions is such a part.
struct coroutines {
    struct map bodies;       // of C++: each `struct function`, by its address
    struct map ramps;        // their bodies, by the ramp's address
    struct text_map by_name; // those and Rust's closures, by the name of the source's function
};

void coroutines_init(struct coroutines *coroutines, struct object *object,
                     const choice_list *chosen);
void coroutines_deinit(struct coroutines *coroutines);

// An instruction that writes the address of a body at the start of a new frame.
struct frame_store {
    uint64_t address;
    uint8_t frame; // the register that points at the frame there
    const struct function *body;
};

typedef VEC(struct frame_store) frame_store_list;

// Appends those of a function: a ramp, or one that has had a ramp inlined.
void coroutines_find_stores(const struct coroutines *coroutines, struct object *object,
                            const struct function *function, frame_store_list *stores);
// The name of the function of the source that a body belongs to.
const char *coroutines_name_of_body(struct arena *arena, struct object *object,
                                    const struct function *body);
// Which part the subject is. `stores` are its own.
struct coroutine coroutines_identify(const struct coroutines *coroutines, struct arena *arena,
                                     const struct value_subject *subject,
                                     const frame_store_list *stores);
