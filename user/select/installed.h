// Tells the files that the user built from those that a package or a toolchain brought.
#pragma once

#include "elf/object.h"

// It goes by the folders that the program or library lies in, and by what else they hold.
bool object_is_installed(const struct object *object);
