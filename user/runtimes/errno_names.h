// The names of errno's values, which on Linux are the same in every C library.
#pragma once

// "ENOENT"; NULL for a number that has none.
const char *errno_name(int number);
// 0 if it is no such name.
int errno_of_name(const char *name);
