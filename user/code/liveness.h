// Which registers hold values that some instruction goes on to use.
#pragma once

#include "code/references.h"

// See `code_entry_reads`.
struct register_set arguments_read_by(struct object *object, const struct function *function);

// See `code_yields_result`.
bool result_is_used(struct references *references, const struct function *function,
                    struct register_set result);
