// A handler runs traced calls on an alternate stack that lies above the frames it interrupts.
#include <signal.h>
#include <stdio.h>

static volatile sig_atomic_t noted;

__attribute__((noipa)) int weigh(int number) {
    return number * 2;
}
__attribute__((noipa)) int note(int number) {
    return weigh(number) + 1;
}

static void handler(int number) {
    noted = note(number);
}

__attribute__((noipa)) int interrupted(int base) {
    raise(SIGUSR1);
    return base + noted;
}

__attribute__((noipa)) int outer(int base) {
    int first = interrupted(base);
    return first + weigh(base);
}

int main(void) {
    char alternate[1 << 16];
    sigaltstack(&(stack_t){.ss_sp = alternate, .ss_size = sizeof alternate}, NULL);
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = handler, .sa_flags = SA_ONSTACK}, NULL);
    printf("%d\n", outer(100));
}
