#include "target/program.h"

#include <errno.h>
#include <fcntl.h>

#include "base/alloc.h"
#include "base/text.h"

enum {
    MAX_INTERPRETERS = 5, // the kernel's limit on scripts that run scripts
    FIRST_LINE_SIZE = 256,
};

// The command on a script's first line, or NULL if the file is no script.
static char *read_interpreter(const char *path) {
    char line[FIRST_LINE_SIZE + 1] = {0};
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0 || read(fd, line, FIRST_LINE_SIZE) < 2 || !text_starts_with(line, "#!"))
        return NULL;
    line[strcspn(line, "\n")] = '\0';
    char *rest;
    const char *interpreter = strtok_r(line + 2, " \t", &rest);
    if (!interpreter)
        return NULL;
    if (text_ends_with(interpreter, "/env"))
        for (const char *word; (word = strtok_r(NULL, " \t", &rest));)
            if (word[0] != '-' && !strchr(word, '='))
                return str_copy(word);
    return str_copy(interpreter);
}

static struct error *follow_interpreters(const char *path, int depth, char **executable) {
    AUTO_FREE char *interpreter = read_interpreter(path);
    if (!interpreter) {
        *executable = str_copy(path);
        return NULL;
    }
    if (depth == MAX_INTERPRETERS)
        return error_errno(ELOOP, "can't find the interpreter of %s", path);
    AUTO_FREE char *found = NULL;
    struct error *error = program_find(interpreter, &found);
    return found ? follow_interpreters(found, depth + 1, executable)
                 : error_wrap(error, "the interpreter of %s", path);
}

struct error *program_executable(const char *path, char **executable) {
    return follow_interpreters(path, 0, executable);
}

// Of glibc's loader and musl's.
static bool takes_value(const char *option) {
    static const char *const options[] = {
        "--library-path",         "--preload",           "--argv0", "--audit", "--inhibit-rpath",
        "--glibc-hwcaps-prepend", "--glibc-hwcaps-mask",
    };
    for (size_t i = 0; i < ARRAY_SIZE(options); i++)
        if (text_equal(option, options[i]))
            return true;
    return false;
}

const char *program_given_to_loader(struct strings words) {
    size_t at = 1;
    while (at < words.count && text_starts_with(words.items[at], "--"))
        at += 1 + takes_value(words.items[at]);
    return at < words.count ? words.items[at] : NULL;
}
