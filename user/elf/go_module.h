// The Go runtime's `moduledata`, which says where its other tables are. Stripping leaves it in
// place.
#pragma once

#include "elf/object.h"

struct go_table;

// Addresses in the file, each 0 if it is unknown.
struct go_module {
    uint64_t text;             // methods give their code as offsets from here
    uint64_t types, types_end; // the type descriptors lie here, among other constants
    uint64_t funcdata;         // Go 1.18 and later
};

// What the compiler notes about a function for the runtime.
enum go_funcdata {
    GO_FUNCDATA_ARGUMENT_POINTERS = 0, // a bitmap for each safe point, the entry's first
    GO_FUNCDATA_INLINED_CALLS = 3,
    GO_FUNCDATA_ARGUMENT_LAYOUT = 5, // for tracebacks: each argument's offset and size
};

struct go_inlined_call {
    const char *function;  // its linkage name, as a view of the file
    uint64_t call_address; // of code whose position is that of the call
};

const struct go_module *object_go_module(struct object *object);
// The bytes from the start of that note on, for the function that holds the address; or none.
struct slice object_go_funcdata(struct object *object, uint64_t address, enum go_funcdata which);
// The innermost call that is inlined at the address, if there is one. Go 1.18 and later.
bool object_go_inlined_call(struct object *object, uint64_t address, struct go_inlined_call *call);

// What object.c makes those from.
struct go_module go_module_find(struct object *object);
struct slice go_module_funcdata(struct object *object, const struct go_table *table,
                                uint64_t address, enum go_funcdata which);
bool go_module_inlined_call(struct object *object, const struct go_table *table, uint64_t address,
                            struct go_inlined_call *call);
