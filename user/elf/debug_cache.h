// The directory of fetched debug files. It is reached only as its owner, who can
// put anything there, so no address of a probe may come from it. Failing to use it is never an
// error: it only costs time.
#pragma once

#include "elf/object.h"

// A build id in hexadecimal, which the caller frees.
char *debug_cache_key(struct slice build_id);

// A descriptor, or -1.
int debug_cache_open(const struct debug_search *search, const char *name);
// Copies the file `fd`. It appears whole or not at all.
void debug_cache_store(const struct debug_search *search, const char *name, int fd);
