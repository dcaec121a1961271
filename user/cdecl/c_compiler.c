#include "cdecl/c_compiler.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include "base/io.h"
#include "base/text.h"

enum {
    MAX_OUTPUT = 256 << 20,
    MAX_MESSAGE_LINES = 12,
    STATUS_NOT_RUN = 127,
};

// The shell splits $CC into words, as make would have it do.
static const char compiler_script[] =
    "exec ${CC:-$(command -v cc || command -v gcc || command -v clang || echo cc)} \"$@\"";

typedef VEC(const char *) word_list;

__attribute__((noreturn)) static void
become_compiler(const word_list *words, const struct identity *user, int output, int messages) {
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    if (dup2(output, STDOUT_FILENO) >= 0 && dup2(messages, STDERR_FILENO) >= 0 &&
        (!user || identity_become(user) == 0))
        execv(words->items[0], (char *const *)words->items);
    _exit(STATUS_NOT_RUN);
}

static struct error *read_back(int fd, struct buf *out) {
    lseek(fd, 0, SEEK_SET);
    return io_read(fd, "the C compiler's output", MAX_OUTPUT, out);
}

static struct error *explain_failure(int status, int messages) {
    if (WIFEXITED(status) && WEXITSTATUS(status) == STATUS_NOT_RUN)
        return error_hint(error_create("no C compiler could be run"),
                          "install gcc or clang, or declare the functions with --signature");
    AUTO(buf_deinit) struct buf text = {0};
    TRY(read_back(messages, &text));
    struct error *error = error_create("the C compiler can't compile it");
    const char *line = buf_text(&text);
    for (int count = 0; *line && count < MAX_MESSAGE_LINES; count++) {
        size_t length = strcspn(line, "\n");
        error = error_hint(error, "%.*s", (int)length, line);
        line += length + (line[length] == '\n');
    }
    return error;
}

static struct error *run_compiler(const char *mode, struct strings headers,
                                  const struct identity *user, struct buf *text) {
    const char *const fixed[] = {"/bin/sh", "-c",       compiler_script, "sh",
                                 mode,      "-w",       "-D_GNU_SOURCE", "-x",
                                 "c",       "/dev/null"};
    AUTO(vec_deinit) word_list words = {0};
    for (size_t i = 0; i < ARRAY_SIZE(fixed); i++)
        VEC_PUSH(&words, fixed[i]);
    for (size_t i = 0; i < headers.count; i++) {
        VEC_PUSH(&words, "-include");
        VEC_PUSH(&words, headers.items[i]);
    }
    VEC_PUSH(&words, NULL);

    AUTO_CLOSE int output = memfd_create("output", MFD_CLOEXEC);
    AUTO_CLOSE int messages = memfd_create("messages", MFD_CLOEXEC);
    pid_t child = output < 0 || messages < 0 ? -1 : fork();
    if (child < 0)
        return error_errno(errno, "can't start the C compiler");
    if (child == 0)
        become_compiler(&words, user, output, messages);
    int status;
    while (waitpid(child, &status, 0) < 0)
        if (errno != EINTR)
            return error_errno(errno, "can't wait for the C compiler");
    return status == 0 ? read_back(output, text) : explain_failure(status, messages);
}

struct error *c_compiler_expand(struct strings headers, const struct identity *user,
                                struct buf *text) {
    TRY(run_compiler("-fsyntax-only", headers, user, text));
    return run_compiler("-E", headers, user, text);
}
