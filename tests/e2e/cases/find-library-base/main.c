// Calls into a library whose symbol values are far from their file offsets.
#include <stdio.h>

int gross(int net);

int main(void) {
    printf("%d\n", gross(50));
}
