#include "target/signals.h"

#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/eventfd.h>
#include <sys/pidfd.h>
#include <sys/wait.h>

#include "base/alloc.h"
#include "elf/mapped_file.h"
#include "target/signal_witness.h"

// `timeout` and systemd signal the process that they started, and then all the others. Untraced,
// the two merge into one. So the first waits this long for its twin, if it asks for an end or comes
// from the leader of the group, which `timeout` is.
enum {
    TWIN_MILLISECONDS = 20
};

struct signals {
    pid_t program;
    int pidfd; // the program's, or -1
    int event;
    struct signal_witness witness;
    bool under_nohup;
    pthread_t thread;
    pthread_barrier_t start;
    bool has_thread, started;
    atomic_bool quitting, end_asked;
    // The signal that asked each of the two to stop, until a SIGCONT.
    atomic_int program_stop, own_stop;
};

// SIGBUS can't be blocked like the others (see elf/mapped_file.h), so one that is sent to the
// tracer may reach any thread. It is left here for the thread that waits for signals.
static struct {
    siginfo_t info;
    atomic_bool pending;
} sent_bus_error;

static void note_sent_bus_error(const siginfo_t *info) {
    sent_bus_error.info = *info;
    sent_bus_error.pending = true;
    kill(getpid(), SIGCHLD); // wakes that thread
}

static sigset_t set_of(int number) {
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, number);
    return set;
}

static bool asks_to_end(int number) {
    return number == SIGINT || number == SIGTERM || number == SIGHUP || number == SIGQUIT;
}

static bool asks_to_stop(int number) {
    return number == SIGTSTP || number == SIGTTIN || number == SIGTTOU;
}

static bool program_lives(const struct signals *signals) {
    return signals->pidfd >= 0 && poll(&(struct pollfd){signals->pidfd, POLLIN, 0}, 1, 0) == 0;
}

// Whether the signal tells of the tracer's own children, files or limits. Of those that the kernel
// makes, only a terminal's are meant for the program, and an alarm set before the tracer's exec.
static bool is_own(const struct signals *signals, const siginfo_t *info) {
    int number = info->si_signo;
    if (info->si_code > 0)
        return !asks_to_end(number) && !asks_to_stop(number) && number != SIGCONT &&
               number != SIGWINCH && number != SIGALRM;
    return info->si_pid == getpid() || (info->si_pid && info->si_pid == signals->witness.pid);
}

static bool was_sent_to_group(const struct signals *signals, const siginfo_t *info) {
    int number = info->si_signo;
    if (info->si_code < 0) // sigqueue and its like take one process
        return false;
    bool may_have_twin = asks_to_end(number) || (number < SIGRTMIN && info->si_pid == getpgrp());
    pid_t sender =
        signal_witness_take(&signals->witness, number, may_have_twin ? TWIN_MILLISECONDS : 0);
    if (number >= SIGRTMIN)
        return sender >= 0;
    if (sender != info->si_pid)
        return false;
    // A standard signal merges with one that is still pending, so the witness may have got one for
    // several of ours. Those that have come meanwhile count as this one.
    sigset_t set = set_of(number);
    while (sigtimedwait(&set, NULL, &(struct timespec){0}) > 0)
        signal_witness_take(&signals->witness, number, 0);
    return true;
}

static void pass_on(struct signals *signals, siginfo_t *info) {
    if (was_sent_to_group(signals, info) && getpgid(signals->program) == getpgrp())
        return;
    if (info->si_pid == signals->program) // it meant to tell its parent
        return;
    // Only a queued signal has a value, and only for one may we name the sender.
    siginfo_t *details = info->si_code == SI_QUEUE ? info : NULL;
    while (pidfd_send_signal(signals->pidfd, info->si_signo, details, 0) && errno == EAGAIN &&
           !signals->quitting)
        poll(NULL, 0, 1);
}

// With no program, a signal that would kill the tracer ends the recording in good order.
static bool ends_recording(const struct signals *signals, int number) {
    static const int ignored[] = {SIGCHLD, SIGCONT, SIGURG,  SIGWINCH,
                                  SIGPIPE, SIGXFSZ, SIGUSR1, SIGUSR2};
    for (size_t i = 0; i < ARRAY_SIZE(ignored); i++)
        if (number == ignored[i])
            return false;
    return !(number == SIGHUP && signals->under_nohup);
}

static void handle(struct signals *signals, siginfo_t *info) {
    int number = info->si_signo;
    if (number == SIGCONT)
        signals->program_stop = signals->own_stop = 0;
    if (is_own(signals, info))
        return;
    if (program_lives(signals)) {
        if (asks_to_stop(number))
            signals->program_stop = number;
        pass_on(signals, info);
    } else if (asks_to_stop(number)) {
        signals->own_stop = number;
    } else if (ends_recording(signals, number)) {
        signals->end_asked = true;
    }
}

static void *handle_all(void *argument) {
    struct signals *signals = argument;
    sigset_t all;
    sigfillset(&all);
    pthread_barrier_wait(&signals->start);
    while (!signals->quitting) {
        siginfo_t info;
        if (sigwaitinfo(&all, &info) > 0)
            handle(signals, &info);
        if (atomic_exchange(&sent_bus_error.pending, false))
            handle(signals, &sent_bus_error.info);
        eventfd_write(signals->event, 1);
    }
    return NULL;
}

struct error *signals_create(pid_t program, struct signals **signals) {
    AUTO(signals_destroyp) struct signals *made = NEW(struct signals);
    made->program = program;
    made->pidfd = program ? pidfd_open(program, 0) : -1;
    made->event = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (made->event < 0 || (program && made->pidfd < 0))
        return error_errno(errno, "can't wait for signals");
    struct sigaction hang_up;
    sigaction(SIGHUP, NULL, &hang_up);
    made->under_nohup = hang_up.sa_handler == SIG_IGN;
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, NULL);
    if (program)
        TRY(signal_witness_init(program, &made->witness));
    pthread_barrier_init(&made->start, NULL, 2);
    int failure = pthread_create(&made->thread, NULL, handle_all, made);
    if (failure)
        return error_errno(failure, "can't start a thread for signals");
    made->has_thread = true;
    mapped_files_on_sent_signal(note_sent_bus_error);
    *signals = TAKE(made);
    return NULL;
}

void signals_destroy(struct signals *signals) {
    if (!signals)
        return;
    signals->quitting = true;
    if (signals->has_thread) {
        signals_start(signals);
        pthread_kill(signals->thread, SIGCHLD);
        pthread_join(signals->thread, NULL);
    }
    signal_witness_deinit(&signals->witness);
    closep(&signals->pidfd);
    closep(&signals->event);
    free(signals);
}

void signals_start(struct signals *signals) {
    if (!signals->started)
        pthread_barrier_wait(&signals->start);
    signals->started = true;
}

int signals_fd(const struct signals *signals) {
    return signals->event;
}

// The signal to stop with, so that the shell sees the job stop exactly when the program does. A
// SIGSTOP that was sent to the program alone is no job control, and the recording goes on.
static int find_stop(struct signals *signals) {
    if (!program_lives(signals))
        return atomic_exchange(&signals->own_stop, 0);
    // A stop at a gate is reported here too, as CLD_TRAPPED, and must be left unread.
    siginfo_t info = {0};
    if (waitid(P_PID, signals->program, &info, WSTOPPED | WNOHANG | WNOWAIT) || !info.si_pid ||
        info.si_code != CLD_STOPPED)
        return 0;
    int number = asks_to_stop(info.si_status) ? info.si_status : signals->program_stop;
    if (number)
        waitid(P_PID, signals->program, &info, WSTOPPED | WNOHANG);
    return number;
}

struct signal_requests signals_take(struct signals *signals) {
    eventfd_read(signals->event, &(eventfd_t){0});
    return (struct signal_requests){signals->end_asked, find_stop(signals)};
}

void signals_stop(struct signals *signals, int number) {
    bool with_program = program_lives(signals);
    if (with_program)
        signal_witness_watch(&signals->witness, true);
    sigset_t set = set_of(number);
    raise(number);
    pthread_sigmask(SIG_UNBLOCK, &set, NULL);
    pthread_sigmask(SIG_BLOCK, &set, NULL);
    if (with_program)
        signal_witness_watch(&signals->witness, false);
}
