#include "target/child.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/wait.h>

enum {
    EXIT_NOT_STARTED = 127
};

static void set_variable(const char *name, const char *value) {
    if (value)
        setenv(name, value, 1);
}

// Undoes what sudo did to the variables that name the user.
static void describe_user(const struct identity *user) {
    static const char *const added[] = {"SUDO_UID",     "SUDO_GID",  "SUDO_USER",
                                        "SUDO_COMMAND", "SUDO_HOME", "MAIL"};
    if (user->uid == geteuid())
        return;
    for (size_t i = 0; i < ARRAY_SIZE(added); i++)
        unsetenv(added[i]);
    set_variable("HOME", user->home);
    set_variable("USER", user->name);
    set_variable("LOGNAME", user->name);
    set_variable("SHELL", user->shell);
}

static int become_program(const struct child_options *options, const struct child *child,
                          int start) {
    char byte;
    if (TEMP_FAILURE_RETRY(read(start, &byte, 1)) != 1)
        return 0;
    if (child->out && (dup2(relay_input(child->out), STDOUT_FILENO) < 0 ||
                       dup2(relay_input(child->err), STDERR_FILENO) < 0))
        return errno;
    describe_user(options->user);
    int failure = identity_become(options->user);
    if (failure)
        return failure;
    execv(options->path, (char *const *)options->command.items);
    return errno;
}

struct error *child_init(const struct child_options *options, struct child *child) {
    *child = (struct child){.start = -1};
    if (options->capture_output) {
        TRY(relay_create(STDOUT_FILENO, &child->out));
        TRY(relay_create(STDERR_FILENO, &child->err));
    }
    int *shared =
        mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (shared == MAP_FAILED)
        return error_errno(errno, "can't share memory with the program");
    child->exec_error = shared;
    int ends[2];
    if (pipe2(ends, O_CLOEXEC))
        return error_errno(errno, "can't make a pipe");
    AUTO_CLOSE int start = ends[0];
    child->start = ends[1];

    pid_t pid = fork();
    if (pid < 0)
        return error_errno(errno, "can't start %s", options->path);
    if (pid == 0) {
        close(child->start);
        *child->exec_error = become_program(options, child, start);
        _exit(EXIT_NOT_STARTED);
    }
    child->pid = pid;
    // An inherited SIG_IGN would have the kernel discard the program's status.
    signal(SIGCHLD, SIG_DFL);
    relay_close_input(child->out);
    relay_close_input(child->err);
    return NULL;
}

void child_deinit(struct child *child) {
    if (child->pid && child->start >= 0) {
        kill(child->pid, SIGKILL);
        TEMP_FAILURE_RETRY(waitpid(child->pid, NULL, 0));
    }
    closep(&child->start);
    if (child->exec_error)
        munmap(child->exec_error, sizeof *child->exec_error);
    relay_destroy(child->out);
    relay_destroy(child->err);
    *child = (struct child){.start = -1};
}

void child_start(struct child *child) {
    if (write(child->start, "", 1) < 0)
        *child->exec_error = errno;
    closep(&child->start);
}

int child_exec_error(const struct child *child) {
    return child->exec_error ? *child->exec_error : 0;
}

bool child_reap(struct child *child, int *status) {
    // While a gate holds the child, waiting reports that stop too, and must leave it unread.
    siginfo_t info = {0};
    if (!child->pid || waitid(P_PID, child->pid, &info, WEXITED | WNOHANG | WNOWAIT) ||
        !info.si_pid || info.si_code == CLD_TRAPPED)
        return false;
    TEMP_FAILURE_RETRY(waitpid(child->pid, status, 0));
    child->pid = 0;
    return true;
}
