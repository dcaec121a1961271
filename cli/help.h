// The text of --help.
#pragma once

#include "base/buf.h"
#include "cli/command.h"

void help_add_overview(struct buf *out);
void help_add_command(struct buf *out, const struct command *command);
