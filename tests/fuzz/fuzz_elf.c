// Everything that is asked of a damaged ELF file, short of its DWARF entries.
#include <sys/mman.h>

#include "arch/arch.h"
#include "base/io.h"
#include "elf/usdt.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void require(bool promise) {
    if (!promise)
        abort();
}

static void check_function(struct object *object, const struct function *function) {
    require(function->range_count > 0 && function->ranges[0].start == function->address);
    for (size_t i = 0; i < function->range_count; i++) {
        const struct address_range *range = &function->ranges[i];
        uint64_t offset;
        require(range->start < range->end && object_code_offset(object, range->start, &offset));
        require(object_bytes(object, range->start).length >= range->end - range->start);
        require(object_function_at(object, range->start) == function);
    }
    for (size_t i = 0; i < function->symbols.count; i++) {
        require(object_function_name(object, function, i));
        object_find_function(object, function->symbols.items[i]);
    }
}

static void ask_everything(struct object *object) {
    size_t count;
    const struct function *functions = object_functions(object, &count);
    for (size_t i = 0; i < count; i++)
        check_function(object, &functions[i]);
    const struct address_range *code = object_code_ranges(object, &count);
    for (uint64_t at = 0; count && at < 128; at += 8) {
        object_import_at(object, code->start + at);
        object_resolver_at(object, code->start + at);
    }
    object_imports(object);
    object_is_runtime(object);
    object_dwarf(object);
    AUTO(arena_deinit) struct arena arena = {0};
    const struct usdt_probe *probes = usdt_probes(object, &arena, &count);
    for (size_t i = 0; i < count; i++)
        for (size_t a = 0; a < probes[i].argument_count; a++)
            arch_usdt_operand(probes[i].arguments[a].operand);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    int fd = memfd_create("input", MFD_CLOEXEC);
    require(!io_write(fd, "input", (struct slice){(const char *)data, size}));
    AUTO(object_destroyp) struct object *object = NULL;
    AUTO(error_destroyp) struct error *error = object_open(fd, "/nonexistent/input", NULL, &object);
    if (!error)
        ask_everything(object);
    return 0;
}
