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
    // The kernel raises a semaphore in the first writable mapping of its place in the file. lld and
    // mold start the data in the file's page in which the relocated constants (RELRO) end, so that
    // page is mapped twice, and the wrong copy is writable until the loader protects it. This is
    // the semaphore's address in that copy; or 0.
    uint64_t semaphore_alias;
    const struct usdt_argument *arguments;
    size_t argument_count;
};

// The probes, in the file's order. They live as long as both `arena` and the object.
const struct usdt_probe *usdt_probes(struct object *object, struct arena *arena, size_t *count);
// Whether the probe's `semaphore_alias` is made read-only before the file's own code runs.
bool usdt_alias_gets_protected(const struct object *object, const struct usdt_probe *probe);
