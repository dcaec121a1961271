// What reading ELF files needs to know of the CPU.
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/buf.h"
#include "base/vec.h"

struct arch {
    const char *name;
    unsigned machine;
    unsigned relocation_relative, relocation_resolver, relocation_got, relocation_plt;

    const char *platform, *lib;         // the loader's $PLATFORM and $LIB
    struct strings library_directories; // where the loader looks last
    unsigned loader_cache_flags;        // what marks this CPU's entries in ld.so.cache
};

extern const struct arch arch;

// The glibc-hwcaps subdirectories that the loader searches on this machine, the best first.
struct strings arch_hardware_levels(void);

// The GOT slot that the PLT stub at `address`, whose bytes are `code`, jumps through.
bool arch_stub_slot(struct slice code, uint64_t address, uint64_t *slot);
