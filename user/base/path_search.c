#include "base/path_search.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"

// 0, or why the file can't be executed.
static int check_executable(const char *path) {
    struct stat status;
    if (stat(path, &status))
        return errno == ENOTDIR ? ENOENT : errno;
    return S_ISREG(status.st_mode) && faccessat(AT_FDCWD, path, X_OK, AT_EACCESS) == 0 ? 0 : EACCES;
}

static int search_path(const char *command, char **path) {
    int problem = ENOENT;
    for (const char *entry = getenv("PATH") ?: "/bin:/usr/bin";; entry++) {
        int length = (int)strcspn(entry, ":");
        AUTO_FREE char *candidate =
            str_format("%.*s/%s", length ?: 1, length ? entry : ".", command);
        if (check_executable(candidate) == 0) {
            *path = TAKE(candidate);
            return 0;
        }
        if (access(candidate, F_OK) == 0)
            problem = EACCES;
        entry += length;
        if (!*entry)
            return problem;
    }
}

struct error *program_find(const char *command, char **path) {
    bool is_path = strchr(command, '/');
    int problem = !*command ? ENOENT
                  : is_path ? check_executable(command)
                            : search_path(command, path);
    if (!problem && is_path)
        *path = str_copy(command);
    if (!problem)
        return NULL;
    if (problem == ENOENT && !is_path && check_executable(command) == 0)
        return error_hint(error_errno(problem, "can't run '%s'", command),
                          "it is not on PATH; for the file here, write ./%s", command);
    return error_errno(problem, "can't run '%s'", command);
}
