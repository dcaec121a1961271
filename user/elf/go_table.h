// Go's own table of functions (.gopclntab), which stripping leaves in place. Go 1.16 and later.
#pragma once

#include "elf/dynamic.h"
#include "elf/object.h"

struct go_function {
    uint64_t start, end;
    const char *name; // a view of the file
    bool assembly;
    bool generated;  // by the compiler: a wrapper of some kind
    uint64_t record; // its offset in the table of functions
};

struct go_table {
    unsigned version;                  // as object_go_version() gives it
    VEC(struct go_function) functions; // by address

    unsigned quantum;   // the unit of address steps
    unsigned word_size; // of an entry address or offset
    struct slice names, units, files, steps, records;
    char *files_copy; // the others are views of the file, but these names reach the records
};

// The table is left empty if the file holds no Go.
void go_table_init(struct dynamic *dynamic, struct go_table *table);
void go_table_deinit(struct go_table *table);

// The function that holds the address, or NULL.
const struct go_function *go_table_function_at(const struct go_table *table, uint64_t address);
bool go_table_position(const struct go_table *table, uint64_t address,
                       struct go_position *position);
// What the function's pc-value table at `offset` gives for the address; UINT32_MAX for nothing.
uint32_t go_table_value(const struct go_table *table, const struct go_function *function,
                        uint32_t offset, uint64_t address);
