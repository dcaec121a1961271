// warm TIMES: calls every function that many times, so that none is hotter than another.
#include <stdio.h>
#include <stdlib.h>

#include "functions.h"

int main(int argc, char **argv) {
    if (argc != 2)
        return 2;
    long result = 0;
    for (long left = strtol(argv[1], NULL, 10); left > 0; left--) {
        for (int i = 0; i < function_count; i++)
            result = functions[i](result);
    }
    printf("%ld\n", result);
}
