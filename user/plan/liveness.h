// Which registers hold values that some instruction goes on to use.
#pragma once

#include "plan/references.h"

// Of the registers in `asked`, those that are read before they are written on some path from the
// address. `passed_on` gets those that reach a return untouched.
struct register_set registers_read_from(struct object *object, uint64_t address,
                                        struct register_set asked, struct register_set *passed_on);

// See `code_yields_result`.
bool result_is_used(struct references *references, const struct function *function,
                    struct register_set result);
