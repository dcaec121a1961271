// The tracer's own messages and results, on standard error and standard output.
#pragma once

#include <stdbool.h>

#include "base/buf.h"
#include "base/error.h"
#include "base/notice.h"

// "tracer: <text>" on standard error, with nothing in it that could steer the terminal.
void console_say(const char *text);
// Shows notices with console_say; with `quiet`, only errors.
const struct notices *console_notices(bool quiet);
// Writes to standard output.
MUST_USE struct error *console_print(struct slice text);
