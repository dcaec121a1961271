// What a probe on a throw or a panic sends. plan/exception_reads.c and plan/runtime_hooks.c write
// its read list, and decode/thrown.h turns the bytes into a message.
#pragma once

#include "base/buf.h"

enum {
    THROW_TEXT_LIMIT = 1024, // bytes sent of a message or a type's name
};

// The things that a hook may send. One that does not apply is not sent.
enum throw_part {
    THROW_PART_EXCEPTION,   // the start of the _Unwind_Exception: its class
    THROW_PART_TYPE_NAME,   // C++: the mangled name of the type
    THROW_PART_WHAT,        // C++: what `what()` returns
    THROW_PART_STORED_TEXT, // C++: the string that the object's first member points at
    THROW_PART_RUST_TEXT,   // Rust: the payload, if it is laid out as a &str or a String
    THROW_PART_GO_VALUE,    // Go: the first words of the panic's value
    THROW_PART_GO_TEXT,     // Go: the string that those words would be
    THROW_PART_COUNT,
};

struct throw_capture {
    // For each part, one more than the index of the read operation that sends it; 0 if none does.
    uint32_t ops[THROW_PART_COUNT];
    uint64_t go_types;        // see go_types_address(); 0 if unknown
    struct slice go_records;  // the file's bytes from there on
    uint8_t go_type_register; // holds the type of the panic's value
};

// The classes of exceptions. The last character of C++'s is 1 for std::rethrow_exception.
#define EXCEPTION_CLASS_GNU 0x474e5543432b2b00ULL      // "GNUCC++"
#define EXCEPTION_CLASS_LLVM 0x434c4e47432b2b00ULL     // "CLNGC++"
#define EXCEPTION_CLASS_OLD_RUST 0x4d4f5a0052555354ULL // "MOZ\0RUST"
#define EXCEPTION_CLASS_RUST 0x54535552005a4f4dULL     // the same, in memory's order
