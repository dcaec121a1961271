// Which registers hold values that some instruction goes on to use.
#pragma once

#include "code/code.h"
#include "code/references.h"

// See `code_entry_uses`.
struct entry_uses find_entry_uses(struct object *object, const struct function *function);

// See `code_result_is_read`.
bool result_is_read(struct references *references, const struct function *function,
                    struct register_set result);
