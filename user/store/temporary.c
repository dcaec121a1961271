#include "store/temporary.h"

#include <errno.h>
#include <fcntl.h>

#include "base/alloc.h"

struct error *temporary_open(int *fd) {
    const char *directory = getenv("TMPDIR");
    if (!directory || !*directory)
        directory = "/tmp";
    AUTO_FREE char *path = str_format("%s/tracer-XXXXXX", directory);
    *fd = mkostemp(path, O_CLOEXEC);
    if (*fd < 0)
        return error_hint(error_errno(errno, "can't make a temporary file in %s", directory),
                          "set TMPDIR to a directory that you can write");
    unlink(path);
    return NULL;
}
