// The Go runtime's records of types and interfaces, which have been the same since 1.17.
#pragma once

#include "base/buf.h"

// Offsets and sizes.
enum {
    GO_ITAB_TYPE = 8,
    GO_ITAB_FIRST_METHOD = 24,
    GO_ITAB_SIZE = 32,
};

enum go_kind {
    GO_BOOL = 1,
    GO_INT = 2,
    GO_UINT = 7,
    GO_UINTPTR = 12,
    GO_FLOAT32 = 13,
    GO_FLOAT64 = 14,
    GO_CHAN = 18,
    GO_FUNC = 19,
    GO_INTERFACE = 20,
    GO_MAP = 21,
    GO_SLICE = 23,
    GO_STRING = 24,
};

struct go_type {
    struct slice name; // empty if the type is unknown; the rest is then 0
    uint64_t size;
    enum go_kind kind;
};

// `records` are a file's bytes from `go_types_address` on. A type that was made at run time, or by
// a plug-in, is not among them.
struct go_type go_type_read(struct slice records, uint64_t offset);
