// The directory in which fetched debug files are kept. It belongs to the user, who can put anything
// there, so it is opened with the user's rights and no probe's address is taken from it unchecked.
// Failing to use it is never an error: the file is only fetched again.
#pragma once

#include "elf/object.h"

// A build id in hexadecimal, which the caller frees.
char *debug_cache_key(struct slice build_id);

// A descriptor, or -1.
int debug_cache_open(const struct debug_search *search, const char *name);
// Copies the file `fd`. It appears whole or not at all.
void debug_cache_store(const struct debug_search *search, const char *name, int fd);
