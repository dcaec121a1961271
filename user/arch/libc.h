// What the C library lays out differently on each CPU.
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/buf.h"

// A thread's errno is at its thread pointer, plus `offset`, plus the word at `slot` if that is not
// 0.
struct errno_place {
    int64_t offset;
    uint64_t slot; // an address in the file; the loader fills it
};

// `code` is that of __errno_location, which is at `address`. False if it does anything else.
bool arch_errno_place(struct slice code, uint64_t address, struct errno_place *place);

// As C type names.
extern const char arch_stat_type[], arch_epoll_event_type[];
