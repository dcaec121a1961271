// What library code has to say while it goes on working. The caller decides where it is shown.
#pragma once

#include "base/cleanup.h"

enum notice_level {
    NOTICE_DETAIL, // for the run's log only
    NOTICE_INFO,   // for the user, unless they asked for quiet
    NOTICE_ERROR,  // for the user, always
};

struct notices {
    // `text` has no "tracer: " before it and no final newline; it may hold further lines.
    void (*show)(void *context, enum notice_level level, const char *text);
    void *context;
};

// With NULL `notices` nothing is said.
void notice(const struct notices *notices, enum notice_level level, const char *format, ...)
    PRINTF_LIKE(3);
