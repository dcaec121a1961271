#include "base/files.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/fsuid.h>
#include <sys/random.h>
#include <sys/stat.h>

#include "base/io.h"
#include "base/text.h"

#define DRAFT_SUFFIX ".draft"

enum {
    PRIVATE_DIRECTORY = 0700,
    PRIVATE_FILE = 0600,
    DEEPEST_REMOVAL = 64,
};

void names_deinit(struct names *names) {
    VEC_FOREACH (name, &names->list)
        free(*name);
    vec_deinit(&names->list);
}

char *path_absolute(const char *path) {
    AUTO_FREE char *here = *path == '/' ? NULL : getcwd(NULL, 0);
    return here ? str_format("%s/%s", here, path) : str_copy(path);
}

void directory_deinit(struct directory *directory) {
    if (directory->path)
        close(directory->fd);
    free(directory->path);
    *directory = (struct directory){0};
}

static char *path_in(const struct directory *directory, const char *name) {
    if (text_equal(directory->path, "."))
        return str_copy(name);
    return str_format("%s%s%s", directory->path, text_equal(directory->path, "/") ? "" : "/", name);
}

static struct error *link_refused(const char *path) {
    return error_hint(error_create("%s is a symbolic link, which is not followed", path),
                      "remove it, or name the place that it points to");
}

static bool is_trusted_link(const struct stat *link) {
    uid_t acting_user = setfsuid((uid_t)-1);
    return geteuid() != 0 || link->st_uid == 0 || link->st_uid == acting_user;
}

struct walk {
    bool make;
    struct names *made;
};

// Moves `directory` to its entry `name`.
static struct error *step(struct directory *directory, const char *name, bool may_follow,
                          struct walk walk) {
    const int flags = O_PATH | O_CLOEXEC;
    AUTO_FREE char *path = path_in(directory, name);
    AUTO_CLOSE int fd = openat(directory->fd, name, flags | O_NOFOLLOW);
    if (fd < 0 && errno == ENOENT && walk.make) {
        bool made = mkdirat(directory->fd, name, PRIVATE_DIRECTORY) == 0;
        if (!made && errno != EEXIST)
            return error_errno(errno, "can't create %s", path);
        if (made && walk.made)
            VEC_PUSH(&walk.made->list, str_copy(path));
        fd = openat(directory->fd, name, flags | O_NOFOLLOW);
    }
    struct stat status;
    if (fd < 0 || fstat(fd, &status))
        return error_errno(errno, "can't open %s", path);
    if (S_ISLNK(status.st_mode)) {
        if (!may_follow || !is_trusted_link(&status))
            return link_refused(path);
        closep(&fd);
        fd = openat(directory->fd, name, flags | O_DIRECTORY);
        if (fd < 0)
            return error_errno(errno, "can't open %s", path);
    } else if (!S_ISDIR(status.st_mode)) {
        return error_errno(ENOTDIR, "can't use %s", path);
    }
    directory_deinit(directory);
    *directory = (struct directory){take_fd(&fd), TAKE(path)};
    return NULL;
}

enum links {
    FOLLOW_NONE,
    FOLLOW_BUT_LAST,
    FOLLOW_ALL,
};

// After a failure `directory` is closed and all zeros.
static struct error *descend(struct directory *directory, const char *path, enum links links,
                             struct walk walk) {
    AUTO_FREE char *parts = str_copy(path);
    char *rest;
    for (char *name = strtok_r(parts, "/", &rest), *next; name; name = next) {
        next = strtok_r(NULL, "/", &rest);
        bool may_follow = links == FOLLOW_ALL || (links == FOLLOW_BUT_LAST && next);
        struct error *error = step(directory, name, may_follow, walk);
        if (error) {
            directory_deinit(directory);
            return error;
        }
    }
    return NULL;
}

static struct error *open_path(const char *path, enum links links, struct walk walk,
                               struct directory *directory) {
    const char *start = *path == '/' ? "/" : ".";
    int fd = open(start, O_PATH | O_CLOEXEC);
    if (fd < 0)
        return error_errno(errno, "can't open %s", path);
    *directory = (struct directory){fd, str_copy(start)};
    return descend(directory, path, links, walk);
}

static struct error *open_below(const char *root, const char *below, struct walk walk,
                                struct directory *directory) {
    TRY(open_path(root, FOLLOW_BUT_LAST, walk, directory));
    return descend(directory, below ?: "", FOLLOW_NONE, walk);
}

struct error *directory_open(const char *root, const char *below, struct directory *directory) {
    return open_below(root, below, (struct walk){0}, directory);
}

struct error *directory_make(const char *root, const char *below, struct names *made,
                             struct directory *directory) {
    return open_below(root, below, (struct walk){true, made}, directory);
}

struct error *directory_enter(const struct directory *parent, const char *below, bool make,
                              struct directory *directory) {
    int fd = fcntl(parent->fd, F_DUPFD_CLOEXEC, 0);
    if (fd < 0)
        return error_errno(errno, "can't open %s", parent->path);
    *directory = (struct directory){fd, str_copy(parent->path)};
    return descend(directory, below, FOLLOW_NONE, (struct walk){.make = make});
}

struct error *directory_open_parent(const char *path, struct directory *directory,
                                    const char **name) {
    const char *slash = strrchr(path, '/');
    *name = slash ? slash + 1 : path;
    AUTO_FREE char *parent = str_copy_n(path, *name - path);
    return open_path(parent, FOLLOW_ALL, (struct walk){0}, directory);
}

struct error *directory_list(const struct directory *directory, struct names *names) {
    struct dirent **entries;
    int count = scandirat(directory->fd, ".", &entries, NULL, NULL);
    if (count < 0)
        return error_errno(errno, "can't read %s", directory->path);
    for (int i = 0; i < count; i++) {
        const char *name = entries[i]->d_name;
        if (!text_equal(name, ".") && !text_equal(name, ".."))
            VEC_PUSH(&names->list, str_copy(name));
        free(entries[i]);
    }
    free(entries);
    return NULL;
}

static struct error *remove_entry(const struct directory *parent, const char *name, int depth,
                                  uint64_t *bytes) {
    struct stat status = {0};
    bool is_directory =
        fstatat(parent->fd, name, &status, AT_SYMLINK_NOFOLLOW) == 0 && S_ISDIR(status.st_mode);
    if (is_directory && depth < DEEPEST_REMOVAL) {
        AUTO(directory_deinit) struct directory directory = {0};
        AUTO(names_deinit) struct names entries = {0};
        TRY(directory_enter(parent, name, false, &directory));
        TRY(directory_list(&directory, &entries));
        VEC_FOREACH (entry, &entries.list)
            TRY(remove_entry(&directory, *entry, depth + 1, bytes));
    }
    if (unlinkat(parent->fd, name, is_directory ? AT_REMOVEDIR : 0) && errno != ENOENT)
        return error_errno(errno, "can't remove %s/%s", parent->path, name);
    if (S_ISREG(status.st_mode))
        *bytes += status.st_size;
    return NULL;
}

struct error *directory_remove(const struct directory *directory, const char *name,
                               uint64_t *bytes) {
    return remove_entry(directory, name, 0, bytes);
}

static int open_in(const struct directory *directory, const char *name, int flags) {
    return openat(directory->fd, name, flags | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC,
                  PRIVATE_FILE);
}

struct error *file_open(const struct directory *directory, const char *name, int flags, int *fd) {
    *fd = open_in(directory, name, flags);
    if (*fd >= 0)
        return NULL;
    int errnum = errno;
    AUTO_FREE char *path = path_in(directory, name);
    if (errnum == ELOOP)
        return link_refused(path);
    return error_errno(errnum, "can't %s %s", flags & O_CREAT ? "create" : "open", path);
}

struct error *file_read(const struct directory *directory, const char *name, size_t limit,
                        struct buf *out) {
    AUTO_CLOSE int fd = -1;
    TRY(file_open(directory, name, O_RDONLY, &fd));
    AUTO_FREE char *path = path_in(directory, name);
    return io_read(fd, path, limit, out);
}

static void cut_torn_line(int fd, struct slice written) {
    const char *newline = memrchr(written.data, '\n', written.length);
    off_t torn = written.data + written.length - (newline ? newline + 1 : written.data);
    off_t end = lseek(fd, 0, SEEK_CUR) - torn;
    if (torn && end >= 0 && ftruncate(fd, end) == 0)
        lseek(fd, end, SEEK_SET);
}

struct error *file_append_lines(int fd, const char *path, struct slice lines) {
    for (size_t done = 0; done < lines.length;) {
        ssize_t count = TEMP_FAILURE_RETRY(write(fd, lines.data + done, lines.length - done));
        if (count < 0) {
            struct error *error = error_errno(errno, "can't write %s", path);
            cut_torn_line(fd, (struct slice){lines.data, done});
            return error;
        }
        done += count;
    }
    return NULL;
}

struct error *draft_init(const struct directory *directory, const char *name, struct draft *draft) {
    AUTO_FREE char *path = path_in(directory, name);
    // The name is random. A process id would not be unique, since several machines can share the
    // directory.
    unsigned long long unique;
    if (getrandom(&unique, sizeof unique, GRND_INSECURE) < 0)
        return error_errno(errno, "can't create %s", path);
    AUTO_FREE char *hidden_name = str_format(".%016llx" DRAFT_SUFFIX, unique);
    int fd = open_in(directory, hidden_name, O_RDWR | O_CREAT | O_EXCL);
    if (fd < 0)
        return error_errno(errno, "can't create %s", path);
    *draft = (struct draft){directory->fd, fd, TAKE(path), str_copy(name), TAKE(hidden_name)};
    return NULL;
}

void draft_deinit(struct draft *draft) {
    if (!draft->name)
        return;
    if (draft->hidden_name)
        unlinkat(draft->directory, draft->hidden_name, 0);
    closep(&draft->fd);
    free(draft->path);
    free(draft->name);
    free(draft->hidden_name);
    *draft = (struct draft){0};
}

static struct error *rename_draft(struct draft *draft, unsigned flags) {
    int directory = draft->directory;
    if (renameat2(directory, draft->hidden_name, directory, draft->name, flags))
        return error_errno(errno, "can't create %s", draft->path);
    free(TAKE(draft->hidden_name));
    return NULL;
}

struct error *draft_publish(struct draft *draft) {
    return rename_draft(draft, 0);
}

struct error *draft_publish_once(struct draft *draft) {
    struct error *error = rename_draft(draft, RENAME_NOREPLACE);
    if (!error || error_errnum(error) != EINVAL)
        return error;
    error_destroy(error);
    // NFS lacks that flag, but has hard links.
    int directory = draft->directory;
    if (linkat(directory, draft->hidden_name, directory, draft->name, 0) == 0)
        return NULL;
    return errno == EEXIST ? error_errno(errno, "can't create %s", draft->path)
                           : draft_publish(draft);
}

bool is_draft_name(const char *name) {
    return name[0] == '.' && text_ends_with(name, DRAFT_SUFFIX);
}

struct error *file_replace(const struct directory *directory, const char *name,
                           struct slice contents) {
    AUTO(draft_deinit) struct draft draft = {0};
    TRY(draft_init(directory, name, &draft));
    TRY(io_write(draft.fd, draft.path, contents));
    return draft_publish(&draft);
}
