// A server that is never idle. It prints its pid, and answers each byte on standard input with a
// line that says whether all its results so far were right. It ends when its input does.
#include <poll.h>
#include <stdbool.h>
#include <stdio.h>
#include <unistd.h>

enum {
    BATCH = 100
};

static long handle(long request) {
    return 2 * request + 1;
}

static int serve(void) {
    bool right = true;
    for (;;) {
        for (long request = 0; request < BATCH; request++)
            right &= handle(request) == 2 * request + 1;
        if (poll(&(struct pollfd){.fd = STDIN_FILENO, .events = POLLIN}, 1, 0) <= 0)
            continue;
        char byte;
        if (read(STDIN_FILENO, &byte, 1) != 1)
            return 0;
        puts(right ? "right" : "wrong");
    }
}

int main(void) {
    setlinebuf(stdout);
    printf("%d\n", getpid());
    int status = serve();
    puts("ended");
    return status;
}
