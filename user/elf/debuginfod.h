// Downloads from the servers in DEBUGINFOD_URLS. Nothing else in the program uses the network.
#pragma once

#include "elf/object.h"

// A descriptor of the debug file with that hexadecimal build id, or -1 after saying why not.
// `path` is the file that needs it.
int debuginfod_fetch(const char *build_id, const char *path, const struct debug_search *search);
