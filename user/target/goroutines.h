// Lists the goroutines of a live process from its memory. Nothing is stopped: a stack is believed
// only if it reads the same twice, and its goroutine did not run meanwhile.
#pragma once

#include <sys/types.h>

#include "base/error.h"
#include "base/vec.h"
#include "format/goroutine.h"

typedef VEC(struct goroutine_stack) goroutine_list;

// It reads each file once, whichever processes have it, and what it gives lives as long as it does.
struct goroutine_reader;

struct goroutine_reader *goroutine_reader_create(void);
void goroutine_reader_destroy(struct goroutine_reader *reader);

// Appends them, by id. A process that is gone, or is not Go, has none.
MUST_USE struct error *goroutine_reader_list(struct goroutine_reader *reader, pid_t pid,
                                             goroutine_list *goroutines);
