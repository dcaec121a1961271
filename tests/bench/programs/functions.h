// Many functions that differ only in a constant. The benchmark writes their source.
#pragma once

extern long (*const functions[])(long);
extern const int function_count;
