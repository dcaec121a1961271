// What is known of the functions of the C library and the language runtimes, by linkage name.
#pragma once

#include "base/buf.h"

// What a call of the function may do that matters to the probes on its callers.
enum conduct {
    CONDUCT_UNKNOWN,
    CONDUCT_HARMLESS,      // runs none of the program's code, and leaves the stack alone
    CONDUCT_ALLOCATES,     // the same, but a heap profiler that replaces it takes backtraces
    CONDUCT_ORDINARY,      // may block or call back, but does not care who called it
    CONDUCT_UNWINDS,       // may throw, or end the thread by unwinding it
    CONDUCT_WALKS,         // reads the return addresses on the stack
    CONDUCT_SWITCHES,      // moves the thread to another stack
    CONDUCT_LOADS,         // looks at its caller's address, and brings new code into the process
    CONDUCT_READS_CALLER,  // looks at its own return address
    CONDUCT_READS_CALLERS, // a profiling hook, which looks at its caller's too
    CONDUCT_RETURNS_TWICE,
};

enum conduct known_conduct(const char *symbol);
// Whether it always ends the process or throws. This knows only the commonest.
bool known_never_returns(const char *symbol);
// The symbol without leading underscores, or the ending that _FORTIFY_SOURCE adds: __memcpy_chk
// gives memcpy.
struct slice library_base_name(const char *symbol);
