// Comparing numbers. MIN and MAX come from the C library; all three read an argument twice.
#pragma once

#include <sys/param.h>

// For comparison functions: `return COMPARE(a->x, b->x) ?: COMPARE(a->y, b->y);`
#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))
