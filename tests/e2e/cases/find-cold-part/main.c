// The rare branch is moved to admit.cold, which has a ret of its own.
#include <stdio.h>

__attribute__((cold, noipa)) int complain(int size) {
    return printf("refused %d\n", size);
}

__attribute__((noipa)) int admit(int size) {
    if (size > 100)
        return -complain(size);
    return size + 1;
}

int main(void) {
    printf("%d\n", admit(5));
    printf("%d\n", admit(500));
    printf("%d\n", admit(6));
}
