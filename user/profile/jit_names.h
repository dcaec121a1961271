// The names that a JIT compiler gives its code in /tmp/perf-PID.map: lines of "START SIZE name",
// with the numbers in hex. The traced program writes that file, so nothing in it is trusted.
#pragma once

#include <sys/types.h>

#include "base/map.h"

// The names that stacks have used. It takes only so many, as a JIT may make new ones for ever.
struct jit_pool {
    struct text_map names;
    size_t bytes;
};

struct jit_names;

// The pool outlives it.
struct jit_names *jit_names_create(pid_t pid, struct jit_pool *pool);
void jit_names_destroy(struct jit_names *names);

// The latest name for the address, in the pool; or NULL. It reads what the file has gained.
const char *jit_names_find(struct jit_names *names, uint64_t address);
