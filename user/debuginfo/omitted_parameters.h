// Without optimisation, clang leaves a parameter out of DWARF if it is never used and is a class
// that goes by hidden reference. It still takes a register, and the mangled name still has it.
#pragma once

#include "base/arena.h"
#include "types/prototype.h"

// Inserts each as a class with no definition. The first `artificial` parameters, such as `this`,
// are not in the name. False if some are missing but their places are not certain.
bool restore_omitted_parameters(struct arena *arena, const char *symbol, size_t artificial,
                                variable_list *parameters);
