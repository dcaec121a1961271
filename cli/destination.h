// Where a command's result goes: standard output, or the file that -o names.
#pragma once

#include "base/identity.h"
#include "report/output.h"

// All zeros can be given to destination_deinit.
struct destination {
    struct output out; // coloured on a terminal, unless NO_COLOR is set
    char *temporary;   // what becomes the file; NULL if the output is written in place
    bool opened;
    struct identity owner;
};

// NULL and "-" mean standard output. A regular file is replaced only by a whole result, and a new
// one is private, since it holds a program's values. Under sudo it is written as the caller.
MUST_USE struct error *destination_init(struct destination *destination, const char *path);
void destination_deinit(struct destination *destination);
MUST_USE struct error *destination_finish(struct destination *destination);
