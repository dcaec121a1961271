// The static probes (USDT) that a file describes in its .note.stapsdt section.
#pragma once

#include "base/arena.h"
#include "elf/object.h"
#include "types/type.h"

struct usdt_argument {
    const struct type *type; // an integer or a float of at most 8 bytes, or unknown
    const char *operand;     // for arch_usdt_operand()
};

// One place in the code; a probe that was inlined or written twice has several of the same name.
struct usdt_probe {
    const char *provider, *name;
    uint64_t address;          // of its nop, in an executable segment
    uint64_t semaphore_offset; // in the file, for the link's ref_ctr_offsets; 0 if it has none
    const struct usdt_argument *arguments;
    size_t argument_count;
};

// The probes, in the file's order. They live as long as both `arena` and the object.
const struct usdt_probe *usdt_probes(struct object *object, struct arena *arena, size_t *count);
