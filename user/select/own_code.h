// Tells the code that a program's author wrote from what the toolchain put beside it.
#pragma once

#include "debuginfo/debug_info.h"

// What is known of one program.
struct own_code {
    struct object *object;
    struct debug_info *debug_info;
    bool holds_rust;
    // Where a C or C++ runtime is linked into the program, one of these tells the two apart: the
    // program's functions are those with a source file in DWARF, or those in a range of addresses.
    bool needs_source;
    struct address_range linked_first; // empty if it is not used
};

struct own_code own_code_of(struct object *object, struct debug_info *debug_info);
// False for start-up code, the standard libraries and the compiler's wrappers.
bool own_code_has(const struct own_code *own, const struct function *function);
// A quick test by the symbol, which reads no DWARF and demangles no C++. It is true of every
// function that `own_code_has` is true of, and of few others.
bool own_code_may_have(const struct own_code *own, const struct function *function);
// Whether the name is one from start-up code, a standard library or the compiler. The function must
// have a symbol.
bool function_is_from_toolchain(struct object *object, const struct function *function);

// Where the function is defined, by DWARF or else by Go's own table.
struct source_position function_position(struct object *object, struct debug_info *debug_info,
                                         const struct function *function);
// Whether the C library is linked into this file, or is this file.
bool object_holds_libc(struct object *object);
bool object_holds_rust(struct object *object);
// False for the crates of Rust's standard library, and for an empty name.
bool rust_crate_is_own(struct slice crate);
// `_start`, `frame_dummy` and their like.
bool name_is_start_up(const char *name);
// Whether a library routine is called too often, and says too little, to be traced unasked.
bool name_is_routine_noise(const char *name);
// Whether it is one of the libc calls that say most of what a program does with files, other
// processes and the network.
bool name_is_outside_call(const char *name);
