// The place of a USDT argument, which a note gives as an operand in the CPU's assembly language.
#pragma once

#include "base/arena.h"
#include "elf/object.h"
#include "types/prototype.h"

// PIECE_MISSING for what it can't express. The caller sets the size, of at most 8 bytes.
struct piece usdt_operand_parse(struct object *object, const char *text, struct arena *arena);
