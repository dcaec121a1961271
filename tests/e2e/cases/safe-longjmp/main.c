// longjmp skips two traced frames and lands in a third, which goes on and returns.
#include <setjmp.h>
#include <stdio.h>

static jmp_buf on_error;

__attribute__((noipa)) int token(int n) {
    if (n < 0)
        longjmp(on_error, 1);
    return n;
}

__attribute__((noipa)) int expression(int n) {
    return token(n) + 10;
}
__attribute__((noipa)) int recover(int n) {
    return n * 100;
}

__attribute__((noipa)) int parse(int n) {
    if (setjmp(on_error))
        return recover(n) - 1;
    return expression(n) + 100;
}

int main(void) {
    printf("%d\n", parse(-2));
    printf("%d\n", parse(3));
}
