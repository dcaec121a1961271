// After link-time optimisation a function's DWARF holds only locations, and refers to other units
// for the rest.
#include <stdio.h>

#include "stock.h"

int main(void) {
    struct stock bolts = {"bolt", 40};
    printf("%d\n", take(&bolts, 15, 0.5));
}
