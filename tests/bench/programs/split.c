// Runs one loop from three functions, in the shares 50, 30 and 20. The shorter their calls, the
// more a probe distorts them.
#include <stdlib.h>

#define LOOP(name)                                                                                 \
    __attribute__((noinline)) static unsigned long name(unsigned long state, long steps) {         \
        for (long i = 0; i < steps; i++) {                                                         \
            state = state * 6364136223846793005UL + 1;                                             \
            __asm__ volatile("" : "+r"(state));                                                    \
        }                                                                                          \
        return state;                                                                              \
    }

LOOP(long_calls)
LOOP(short_calls)
LOOP(tiny_calls)

int main(int argc, char **argv) {
    unsigned long state = 1;
    for (long round = argc > 1 ? strtol(argv[1], NULL, 10) : 1; round > 0; round--) {
        state = long_calls(state, 500000);
        for (int i = 0; i < 30; i++)
            state = short_calls(state, 10000);
        for (int i = 0; i < 400; i++)
            state = tiny_calls(state, 500);
    }
    return state == 0;
}
