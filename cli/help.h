// The text of --help.
#pragma once

#include "base/buf.h"
#include "cli/command.h"

void help_add_overview(struct buf *out);
void help_add_command(struct buf *out, const struct command *command);
// Adds words from `column` on, breaking lines back to `indent`, and ends the last line.
void help_add_wrapped(struct buf *out, const char *text, size_t column, size_t indent);
