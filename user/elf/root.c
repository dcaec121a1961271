#include "elf/root.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/openat2.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "base/alloc.h"
#include "base/text.h"

// A descriptor that only names the file, so that opening it has no effect on a device or FIFO.
static int locate_in_root(const char *root, const char *path) {
    if (!root)
        return open(path, O_PATH | O_CLOEXEC);
    AUTO_CLOSE int directory = open(root, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (directory < 0)
        return -1;
    struct open_how how = {.flags = O_PATH | O_CLOEXEC, .resolve = RESOLVE_IN_ROOT};
    int fd, tries = 0;
    do // with ".." in the path, any rename or mount in the system causes EAGAIN
        fd = (int)syscall(SYS_openat2, directory, path, &how, sizeof how);
    while (fd < 0 && errno == EAGAIN && ++tries < 16);
    return fd;
}

int open_in_root(const char *root, const char *path) {
    AUTO_CLOSE int located = locate_in_root(root, path);
    struct stat status;
    if (located < 0 || fstat(located, &status) != 0)
        return -1;
    if (!S_ISREG(status.st_mode)) {
        errno = S_ISDIR(status.st_mode) ? EISDIR : EINVAL;
        return -1;
    }
    AUTO_FREE char *link = str_format("/proc/self/fd/%d", located);
    return open(link, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
}

// The path that the kernel gives for a file, or NULL.
static char *kernel_path(const char *root, const char *path) {
    AUTO_CLOSE int fd = locate_in_root(root, path);
    AUTO_FREE char *link = str_format("/proc/self/fd/%d", fd);
    char target[PATH_MAX];
    ssize_t length = fd < 0 ? -1 : readlink(link, target, sizeof target);
    return length > 0 ? str_copy_n(target, length) : NULL;
}

char *real_path_in_root(const char *root, const char *path) {
    AUTO_FREE char *real = kernel_path(root, path);
    AUTO_FREE char *top = root ? kernel_path(root, "/") : NULL;
    if (!real)
        return str_copy(path);
    bool below = top && !text_equal(top, "/") && text_starts_with(real, top);
    return str_copy(below ? real + strlen(top) : real);
}
