#include "arch/loader.h"

#include <elf.h>

#include "base/cursor.h"

static const char *const library_directories[] = {
    "/lib/x86_64-linux-gnu",
    "/usr/lib/x86_64-linux-gnu",
    "/lib64",
    "/usr/lib64",
    "/lib",
    "/usr/local/lib",
    "/usr/lib",
};

const struct arch arch = {
    .name = "x86-64",
    .machine = EM_X86_64,
    .relocation_relative = R_X86_64_RELATIVE,
    .relocation_resolver = R_X86_64_IRELATIVE,
    .relocation_got = R_X86_64_GLOB_DAT,
    .relocation_plt = R_X86_64_JUMP_SLOT,
    .platform = "x86_64",
    .lib = "lib/x86_64-linux-gnu",
    .library_directories = {library_directories, ARRAY_SIZE(library_directories)},
    .loader_cache_flags = 0x303,
};

struct strings arch_hardware_levels(void) {
    static const char *const levels[] = {"x86-64-v4", "x86-64-v3", "x86-64-v2"};
    size_t count = __builtin_cpu_supports("avx512vl") ? 3
                   : __builtin_cpu_supports("avx2")   ? 2
                   : __builtin_cpu_supports("sse4.2") ? 1
                                                      : 0;
    return (struct strings){levels + ARRAY_SIZE(levels) - count, count};
}

static bool skip_opcode(struct cursor *cursor, const char *opcode) {
    size_t length = strlen(opcode);
    return cursor_left(cursor) >= length &&
           memcmp(cursor->data + cursor->at, opcode, length) == 0 && cursor_bytes(cursor, length);
}

bool arch_stub_slot(struct slice code, uint64_t address, uint64_t *slot) {
    struct cursor cursor = cursor_over(code.data, code.length);
    skip_opcode(&cursor, "\xf3\x0f\x1e\xfa"); // endbr64
    if (skip_opcode(&cursor, "\x41\xbb"))     // mold's mov $index, %r11d
        cursor_bytes(&cursor, 4);
    skip_opcode(&cursor, "\xf2");          // bnd
    if (!skip_opcode(&cursor, "\xff\x25")) // jmp *slot(%rip)
        return false;
    int64_t displacement = cursor_signed(&cursor, 4);
    *slot = address + cursor.at + displacement;
    return !cursor.failed;
}
