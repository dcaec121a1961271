// An enum shows its enumerator, or its number if it has none; a bool is true or false.
#include <stdbool.h>
#include <stdio.h>

typedef enum {
    READ = 1,
    WRITE = 2,
    APPEND = 8
} mode;
enum status {
    DENIED = -13,
    GRANTED = 0
};

__attribute__((noipa)) enum status request(mode how, bool owner) {
    return how == READ || owner ? GRANTED : DENIED;
}

__attribute__((noipa)) bool refused(enum status status) {
    return status != GRANTED;
}

int main(void) {
    printf("%d\n", refused(request(APPEND, false)));
    printf("%d\n", refused(request(READ | WRITE, true)));
}
