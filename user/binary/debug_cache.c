#include "binary/debug_cache.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/random.h>
#include <sys/sendfile.h>
#include <sys/stat.h>

#include "base/io.h"

char *debug_cache_key(struct slice build_id) {
    struct buf key = {0};
    for (size_t i = 0; i < build_id.length; i++)
        buf_printf(&key, "%02x", (unsigned char)build_id.data[i]);
    return buf_take(&key);
}

static int open_directory(const struct debug_search *search) {
    return open(search->cache_dir, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
}

int debug_cache_open(const struct debug_search *search, const char *name) {
    if (!search->cache_dir)
        return -1;
    AS_USER(search->owner);
    AUTO_CLOSE int directory = open_directory(search);
    if (directory < 0)
        return -1;
    AUTO_CLOSE int fd = openat(directory, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    struct stat status;
    return fd >= 0 && fstat(fd, &status) == 0 && S_ISREG(status.st_mode) ? take_fd(&fd) : -1;
}

static struct error *copy_file(int from, int to, const char *name) {
    for (off_t offset = 0;;) {
        ssize_t count = TEMP_FAILURE_RETRY(sendfile(to, from, &offset, 1 << 30));
        if (count <= 0)
            return count ? error_errno(errno, "can't write %s", name) : NULL;
    }
}

// The contents are those of `source`, or `bytes` if that is -1.
static struct error *write_entry(const struct debug_search *search, const char *name, int source,
                                 struct slice bytes) {
    AS_USER(search->owner);
    if (mkdir(search->cache_dir, 0700) != 0 && errno != EEXIST)
        return error_errno(errno, "can't make the directory");
    AUTO_CLOSE int directory = open_directory(search);
    if (directory < 0)
        return error_errno(errno, "can't open the directory");

    unsigned long long unique;
    if (getrandom(&unique, sizeof unique, 0) < 0)
        return error_errno(errno, "can't name a temporary file");
    AUTO_FREE char *temporary = str_format(".%s.%016llx", name, unique);
    AUTO_CLOSE int fd = openat(directory, temporary, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd < 0)
        return error_errno(errno, "can't create %s", name);
    struct error *error = source < 0 ? io_write(fd, name, bytes) : copy_file(source, fd, name);
    if (!error && renameat(directory, temporary, directory, name) != 0)
        error = error_errno(errno, "can't create %s", name);
    if (error)
        unlinkat(directory, temporary, 0);
    return error;
}

static void store(const struct debug_search *search, const char *name, int source,
                  struct slice bytes) {
    if (!search->cache_dir)
        return;
    AUTO(error_destroyp) struct error *error = write_entry(search, name, source, bytes);
    if (error)
        notice(search->notices, NOTICE_DETAIL, "not cached in %s: %s", search->cache_dir,
               error_message(error));
}

void debug_cache_store(const struct debug_search *search, const char *name, struct slice bytes) {
    store(search, name, -1, bytes);
}

void debug_cache_store_file(const struct debug_search *search, const char *name, int fd) {
    store(search, name, fd, (struct slice){0});
}
