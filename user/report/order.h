// For comparison functions: `return COMPARE(a->x, b->x) ?: COMPARE(a->y, b->y);`
#pragma once

#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))
