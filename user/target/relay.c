#include "target/relay.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include "base/alloc.h"

enum {
    KEPT_SIZE = 32 << 10, // of the start, and of the end
    WAIT_STEPS = 400,
    WAIT_STEP_MICROSECONDS = 5000,
};

struct kept {
    uint64_t total;
    char start[KEPT_SIZE];
    char end[KEPT_SIZE]; // a ring of what came after the start
};

struct relay {
    pid_t pid;
    int input;
    struct kept *kept; // shared with the relaying process
};

static char *place_of(struct kept *kept, uint64_t position) {
    return position < KEPT_SIZE ? &kept->start[position] : &kept->end[position % KEPT_SIZE];
}

static bool pass_on(int to, const char *bytes, size_t count) {
    while (count) {
        ssize_t written = write(to, bytes, count);
        if (written < 0 && errno != EAGAIN)
            return false;
        if (written < 0) {
            poll(&(struct pollfd){to, POLLOUT, 0}, 1, -1);
            continue;
        }
        bytes += written;
        count -= written;
    }
    return true;
}

// If the destination closes, so does the pipe, and the program meets what it would have untraced.
static void relay_stream(int from, int to, struct kept *kept) {
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, NULL);
    dup2(to, STDOUT_FILENO);
    dup2(from, STDIN_FILENO);
    closefrom(STDERR_FILENO);
    char bytes[KEPT_SIZE];
    for (ssize_t count; (count = read(STDIN_FILENO, bytes, sizeof bytes)) > 0;) {
        for (ssize_t i = 0; i < count; i++)
            *place_of(kept, kept->total++) = bytes[i];
        if (!pass_on(STDOUT_FILENO, bytes, count))
            break;
    }
}

DEFINE_GUARD(struct relay *, relay_destroy)

struct error *relay_create(int destination, struct relay **relay) {
    int ends[2];
    if (pipe2(ends, O_CLOEXEC))
        return error_errno(errno, "can't make a pipe");
    AUTO_CLOSE int output = ends[0];
    AUTO(relay_destroyp) struct relay *made = NEW(struct relay);
    made->input = ends[1];
    struct kept *kept =
        mmap(NULL, sizeof *kept, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (kept == MAP_FAILED)
        return error_errno(errno, "can't make room for the program's output");
    made->kept = kept;
    made->pid = fork();
    if (made->pid < 0)
        return error_errno(errno, "can't start a process to pass the program's output on");
    if (made->pid == 0) {
        relay_stream(output, destination, kept);
        _exit(0);
    }
    *relay = TAKE(made);
    return NULL;
}

// The stream ends with the last process that holds it, which may outlive the tracer.
static void await_end(struct relay *relay) {
    relay_close_input(relay);
    for (int step = 0; relay->pid > 0 && step < WAIT_STEPS; step++) {
        if (waitpid(relay->pid, NULL, WNOHANG))
            break;
        usleep(WAIT_STEP_MICROSECONDS);
    }
    relay->pid = 0;
}

void relay_destroy(struct relay *relay) {
    if (!relay)
        return;
    await_end(relay);
    if (relay->kept)
        munmap(relay->kept, sizeof *relay->kept);
    free(relay);
}

int relay_input(const struct relay *relay) {
    return relay->input;
}

void relay_close_input(struct relay *relay) {
    if (relay)
        closep(&relay->input);
}

void relay_add_kept(struct relay *relay, struct buf *out) {
    await_end(relay);
    uint64_t total = relay->kept->total;
    for (uint64_t position = 0; position < total; position++) {
        if (position == KEPT_SIZE && total > 2 * KEPT_SIZE) {
            buf_printf(out, "\n… %" PRIu64 " bytes left out …\n", total - 2 * KEPT_SIZE);
            position = total - KEPT_SIZE;
        }
        buf_add_char(out, *place_of(relay->kept, position));
    }
}
