#include "cli/destination.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/alloc.h"
#include "base/text.h"
#include "cli/console.h"

static bool wants_color(int fd) {
    return isatty(fd) && !*(getenv("NO_COLOR") ?: "") && !text_equal(getenv("TERM") ?: "", "dumb");
}

// A link, a device or a pipe is written in place, because renaming a temporary file over it would
// replace it with a regular file.
static int open_file(struct destination *destination, const char *path) {
    struct stat status;
    bool exists = lstat(path, &status) == 0;
    if (exists && !S_ISREG(status.st_mode))
        return open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    AUTO_FREE char *temporary = str_format("%s.XXXXXX", path);
    int fd = mkostemp(temporary, O_CLOEXEC);
    if (fd < 0)
        return -1;
    if (exists)
        fchmod(fd, status.st_mode & 0777);
    destination->temporary = TAKE(temporary);
    return fd;
}

struct error *destination_init(struct destination *destination, const char *path) {
    struct output *out = &destination->out;
    *out = (struct output){
        .fd = STDOUT_FILENO, .name = "standard output", .notices = console_notices(false)};
    if (path && !text_equal(path, "-")) {
        TRY(identity_init_caller(&destination->owner));
        AS_USER(&destination->owner);
        out->name = path;
        out->fd = open_file(destination, path);
        if (out->fd < 0)
            return error_errno(errno, "can't write %s", path);
        destination->opened = true;
    }
    out->color = wants_color(out->fd);
    return NULL;
}

void destination_deinit(struct destination *destination) {
    if (destination->opened)
        close(destination->out.fd);
    if (destination->temporary) {
        AS_USER(&destination->owner);
        unlink(destination->temporary);
    }
    identity_deinit(&destination->owner);
    free(destination->temporary);
    output_deinit(&destination->out);
}

struct error *destination_finish(struct destination *destination) {
    TRY(output_finish(&destination->out));
    if (!destination->temporary)
        return NULL;
    AS_USER(&destination->owner);
    if (rename(destination->temporary, destination->out.name) != 0)
        return error_errno(errno, "can't write %s", destination->out.name);
    free(TAKE(destination->temporary));
    return NULL;
}
