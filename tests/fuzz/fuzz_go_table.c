// Go's table of functions and its build information. The input is the one segment of a file.
#include "elf/go_table.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

enum {
    BASE = 0x400000,
    INFO_SIZE = 64,
};

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    struct segment segment = {
        .header = {.p_type = PT_LOAD, .p_flags = PF_W | PF_X, .p_vaddr = BASE, .p_filesz = size},
    };
    struct section sections[] = {
        {.name = ".go.buildinfo", .header.sh_addr = BASE},
        {.name = ".gopclntab", .header.sh_addr = BASE + INFO_SIZE},
        {.name = ".data.rel.ro", .header.sh_addr = BASE},
    };
    struct elf_file file = {
        .size = size,
        .contents = {(const char *)data, size},
        .segments = {.items = &segment, .count = 1},
        .sections = {.items = sections, .count = ARRAY_SIZE(sections)},
    };
    AUTO(dynamic_deinit) struct dynamic dynamic;
    dynamic_init(&file, &dynamic);
    AUTO(go_table_deinit) struct go_table table;
    go_table_init(&dynamic, &table);
    VEC_FOREACH (function, &table.functions) {
        struct go_position position;
        if (go_table_function_at(&table, function->start) != function || !strlen(function->name) ||
            !go_table_position(&table, function->end - 1, &position) ||
            (position.file && strlen(position.file) >= size))
            abort();
    }
    return 0;
}
