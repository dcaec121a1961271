// What a run's files say of one call.
#pragma once

#include "base/arena.h"
#include "format/json_scan.h"
#include "store/catalog.h"

struct repro_argument {
    const char *name;   // "a[0]" for the first that has none
    const char *type;   // from the signature; empty if there is none
    struct slice value; // JSON, as the record has it
    bool lossy;
    bool hashed; // a snapshot with this `hash` may have been stored
    uint64_t hash;
};

// Text that the run does not have is empty. All zeros can be given to repro_call_deinit.
struct repro_call {
    struct arena arena;
    uint64_t id;
    const char *function, *symbol, *file, *source, *signature, *result_type;
    const char *program, *directory;
    bool variadic, goroutine;
    VEC(struct repro_argument) arguments; // in the source's order
};

// `id` is 0 for the innermost call of the failure that ended the program, else of the first.
MUST_USE struct error *repro_call_init(const struct stored_run *run, uint64_t id,
                                       struct repro_call *call);
void repro_call_deinit(struct repro_call *call);
