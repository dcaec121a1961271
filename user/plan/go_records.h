// The Go runtime's records of types and interfaces, which have been the same since 1.17.
#pragma once

// Offsets and sizes.
enum {
    GO_ITAB_TYPE = 8,
    GO_ITAB_FIRST_METHOD = 24,
    GO_ITAB_SIZE = 32,
    GO_TYPE_FLAGS = 20,
    GO_TYPE_KIND = 23,
    GO_TYPE_NAME = 40,
};

enum {
    GO_FLAG_EXTRA_STAR = 2, // the name is stored as that of a pointer to the type
    GO_KIND_MASK = 31,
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
