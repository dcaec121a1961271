// The routine that sends what a Go interface holds. Any of a program's types may be there, so it
// finds its way by the runtime's own record of the type, as `reflect` does. decode/show_go.c goes
// the same way by the file's copy of those records.
#pragma once

#include "values/routines.h"

enum {
    // The pointers that may be followed from an `error`, however deep that lies: the one to the
    // error, and one more, as to a network address.
    GO_ERROR_POINTERS = 2,
};

// Its arguments are the interface's two words, how many pointers may be followed, and whether the
// interface has methods.
void go_reads_add(struct op_list *list, unsigned offset_shift);
