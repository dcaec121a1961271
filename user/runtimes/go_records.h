// The Go runtime's records of types and interfaces, which have been the same since 1.17.
#pragma once

#include "base/buf.h"
#include "types/go_kind.h"

// Offsets and sizes.
enum {
    GO_ITAB_INTERFACE = 0,
    GO_ITAB_TYPE = 8,
    GO_ITAB_FIRST_METHOD = 24,
    GO_ITAB_SIZE = 32,

    // In the record of any type.
    GO_TYPE_SIZE = 0,
    GO_TYPE_POINTER_BYTES = 8, // 0 if its values hold no pointer
    GO_TYPE_FLAGS = 20,
    GO_TYPE_KIND = 23,
    GO_TYPE_NAME = 40,
    // In those of some kinds.
    GO_TYPE_ELEMENT = 48, // of an array, a pointer or a slice; a map's key
    GO_TYPE_PACKAGE = 48, // of an interface; 0 for `error`, and for one that has no name
    GO_TYPE_MAP_VALUE = 56,
    GO_TYPE_MAP_GROUP = 64, // the struct that holds eight of its entries
    GO_TYPE_FIELDS = 56,
    GO_TYPE_LENGTH = 64, // how many elements, fields or methods an array, struct or interface has

    GO_FIELD_NAME = 0,
    GO_FIELD_TYPE = 8,
    GO_FIELD_OFFSET = 16,
    GO_FIELD_SIZE = 24,

    GO_KIND_MASK = 31,
    // An interface holds the value itself, and not its address. This is a bit of the kind until Go
    // 1.25, and of the flags since.
    GO_DIRECT_BIT = 5,
};

// A map is a pointer to a header. Its entries are in buckets, or since Go 1.24 in the groups of
// Swiss tables. Either starts with a byte for each slot.
enum {
    GO_MAP_COUNT = 0,
    GO_MAP_STORAGE = 16,
    GO_GROUP_SLOTS = 8,
    GO_LARGEST_SLOT = 128, // it holds a pointer to a larger key or value

    GO_MAP_FLAGS = 8,
    GO_MAP_LOG_BUCKETS = 9,
    GO_MAP_OLD_BUCKETS = 24,

    GO_MAP_DIRECTORY_LENGTH = 24,
    GO_TABLE_INDEX = 8,
    GO_TABLE_GROUPS = 16,
    GO_TABLE_GROUP_MASK = 24,
};

// All of a file's records of types. A type that was made at run time, or by a plug-in, is not among
// them. Reading them changes nothing, so any thread may.
struct go_records {
    uint64_t address; // in the file; see go_types_address()
    struct slice bytes;
    unsigned offset_shift; // until Go 1.18, a field's offset was kept above a flag
};

struct go_type {
    struct slice name; // as `%T` prints it; empty if the type is unknown, and the rest is then 0
    uint64_t size;
    enum go_kind kind;
    bool direct; // see GO_DIRECT_BIT

    // Only go_type_at() gives the rest. Types are given by the addresses of their records.
    uint64_t address;
    uint64_t element; // of an array, a pointer or a slice; a map's key
    uint64_t value;   // of a map
    uint64_t length;  // see GO_TYPE_LENGTH
};

struct go_field {
    struct slice name;
    uint64_t type, offset;
};

// `records` are a file's bytes from `go_types_address` on.
struct go_type go_type_read(struct slice records, uint64_t offset);
// `address` is the file's.
struct go_type go_type_at(const struct go_records *records, uint64_t address);
struct go_field go_type_field(const struct go_records *records, const struct go_type *type,
                              uint64_t index);
// The import path of a named struct, number or string, such as "io/fs"; otherwise empty.
struct slice go_type_package(const struct go_records *records, const struct go_type *type);
