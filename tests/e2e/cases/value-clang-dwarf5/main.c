// The arguments outlive a call, so clang describes them with location lists reached through index
// tables.
#include <stdio.h>

enum unit {
    METRE,
    MILE
};
struct leg {
    int from, to;
    double distance;
};

__attribute__((noinline)) double travel(const char *who, struct leg leg, enum unit unit,
                                        float pace) {
    puts(who);
    printf("%d to %d\n", leg.from, leg.to);
    return leg.distance * pace * (unit == MILE ? 1609 : 1);
}

int main(void) {
    printf("%g\n", travel("ada", (struct leg){3, -9, 2.5}, MILE, 0.5f));
}
