#include "target/signal_witness.h"

#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "base/units.h"
#include "target/procfs.h"

enum {
    CHECK_MILLISECONDS = 20,
    WITNESS_SOCKET = 0, // its only descriptor
};

struct request {
    int number; // the signal to take, or 0 to set `watch`
    int milliseconds;
    bool watch;
};

static pid_t take_pending(const struct request *request) {
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, request->number);
    siginfo_t info;
    struct timespec patience = {.tv_nsec = (long)request->milliseconds * MILLISECOND};
    return sigtimedwait(&set, &info, &patience) < 0 ? -1 : info.si_pid;
}

static bool is_stopped(pid_t pid) {
    struct process_status status;
    return procfs_status(procfs_live_thread(pid), &status) &&
           (status.state == 'T' || status.state == 't');
}

static void *serve(void *program) {
    pid_t tracer = getppid();
    for (bool watching = false;;) {
        struct pollfd asked = {WITNESS_SOCKET, POLLIN, 0};
        if (poll(&asked, 1, watching ? CHECK_MILLISECONDS : -1) == 0) {
            if (!is_stopped((pid_t)(intptr_t)program))
                kill(tracer, SIGCONT);
            continue;
        }
        struct request request;
        if (recv(WITNESS_SOCKET, &request, sizeof request, 0) <= 0)
            _exit(0);
        if (request.number)
            send(WITNESS_SOCKET, &(pid_t){take_pending(&request)}, sizeof(pid_t), 0);
        else
            watching = request.watch;
    }
}

// `pkill tracer` and `kill $(pidof tracer)` must not find the witness, or their signal would pass
// for one sent to the group. So it takes another name and ends its main thread, after which /proc
// shows neither its command line nor its executable.
static _Noreturn void become_witness(int socket, pid_t program) {
    dup2(socket, WITNESS_SOCKET);
    closefrom(WITNESS_SOCKET + 1);
    prctl(PR_SET_NAME, "signal-witness");
    pthread_t thread;
    if (pthread_create(&thread, NULL, serve, (void *)(intptr_t)program) == 0)
        syscall(SYS_exit, 0);
    _exit(1);
}

struct error *signal_witness_init(pid_t program, struct signal_witness *witness) {
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends))
        return error_errno(errno, "can't make a socket");
    AUTO_CLOSE int ours = ends[0], theirs = ends[1];
    pid_t pid = fork();
    if (pid < 0)
        return error_errno(errno, "can't start a process to watch for signals");
    if (pid == 0)
        become_witness(theirs, program);
    *witness = (struct signal_witness){pid, take_fd(&ours)};
    return NULL;
}

void signal_witness_deinit(struct signal_witness *witness) {
    if (!witness->pid)
        return;
    kill(witness->pid, SIGKILL);
    waitpid(witness->pid, NULL, 0);
    close(witness->socket);
}

pid_t signal_witness_take(const struct signal_witness *witness, int number, int milliseconds) {
    struct request request = {.number = number, .milliseconds = milliseconds};
    send(witness->socket, &request, sizeof request, 0);
    while (poll(&(struct pollfd){witness->socket, POLLIN, 0}, 1, CHECK_MILLISECONDS) == 0) {
        // The whole group may have been stopped, and only this process continued.
        siginfo_t stop = {0};
        if (waitid(P_PID, witness->pid, &stop, WSTOPPED | WNOHANG) == 0 && stop.si_pid)
            kill(witness->pid, SIGCONT);
    }
    pid_t sender = -1;
    recv(witness->socket, &sender, sizeof sender, 0);
    // This changes nothing, but it waits for the lock that Linux holds while it signals the members
    // of a group one by one.
    setpgid(0, getpgrp());
    return sender;
}

void signal_witness_watch(const struct signal_witness *witness, bool on) {
    send(witness->socket, &(struct request){.watch = on}, sizeof(struct request), 0);
}
