#include "target/mappings.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/order.h"
#include "base/text.h"
#include "target/procfs.h"

static const char deleted_suffix[] = " (deleted)";

static bool parse_mapping(const char *line, const char *program, struct mapping *mapping) {
    *mapping = (struct mapping){0};
    char permissions[5];
    int path_at = 0;
    if (sscanf(line, "%" SCNx64 "-%" SCNx64 " %4s %" SCNx64 " %*s %" SCNu64 " %n", &mapping->start,
               &mapping->end, permissions, &mapping->offset, &mapping->inode, &path_at) != 5)
        return false;
    mapping->writable = permissions[1] == 'w';
    mapping->executable = permissions[2] == 'x';
    mapping->shared = permissions[3] != 'p';
    const char *path = line + path_at;
    mapping->main = program && text_equal(path, program);
    mapping->deleted = text_ends_with(path, deleted_suffix);
    mapping->path =
        str_copy_n(path, strlen(path) - (mapping->deleted ? strlen(deleted_suffix) : 0));
    return true;
}

// The kernel puts no probe in a shared mapping.
static bool is_private_file(const struct mapping *mapping) {
    return !mapping->shared && mapping->inode && mapping->path[0] == '/';
}

bool mappings_precedes_moved_code(const struct mappings *mappings, size_t index) {
    const struct mapping *part = &mappings->all.items[index];
    return index + 2 < mappings->all.count && part[1].executable && part[1].inode != part->inode &&
           part[1].start == part->end && part[2].inode == part->inode;
}

static int main_first(const void *left, const void *right) {
    const struct mapping *a = left, *b = right;
    return a->main != b->main ? b->main - a->main : COMPARE(a->start, b->start);
}

// Files that were deleted, and those in memory, need not differ in name. Where the name is not
// enough, the inode decides. It can't by itself: on an overlay file system, stat() may give
// another.
static void settle_main(struct mappings *mappings) {
    AUTO_FREE char *link = str_format("/proc/%d/exe", mappings->pid);
    struct stat status;
    bool known = false;
    VEC_FOREACH (mapping, &mappings->all)
        if (mapping->main && mapping->deleted && !known)
            known = stat(link, &status) == 0 && mapping->inode == status.st_ino;
    VEC_FOREACH (mapping, &mappings->all)
        mapping->main &= !known || mapping->inode == status.st_ino;
}

static void list_code(struct mappings *mappings) {
    const struct mapping *program = NULL;
    bool has_program = false;
    for (size_t i = 0; i < mappings->all.count; i++) {
        const struct mapping *mapping = &mappings->all.items[i];
        if (!is_private_file(mapping))
            continue;
        program = program ?: mapping->main ? mapping : NULL;
        if (mapping->executable || mappings_precedes_moved_code(mappings, i)) {
            VEC_PUSH(&mappings->list, *mapping);
            has_program |= mapping->main;
        }
    }
    if (program && !has_program)
        VEC_PUSH(&mappings->list, *program);
    VEC_SORT(&mappings->list, main_first);
}

struct error *mappings_init(pid_t pid, struct mappings *mappings) {
    *mappings = (struct mappings){.pid = procfs_live_thread(pid)};
    AUTO(buf_deinit) struct buf maps = {0};
    struct error *error = procfs_read(mappings->pid, "maps", &maps);
    if (error && error_errnum(error) == EACCES)
        return error_hint(error, "process %d belongs to another user: use sudo", pid);
    TRY(error);

    AUTO_FREE char *program = procfs_link(mappings->pid, "exe");
    char *rest = (char *)buf_text(&maps);
    for (const char *line; (line = strsep(&rest, "\n"));) {
        struct mapping mapping;
        if (parse_mapping(line, program, &mapping))
            VEC_PUSH(&mappings->all, mapping);
    }
    settle_main(mappings);
    list_code(mappings);
    return NULL;
}

void mappings_deinit(struct mappings *mappings) {
    VEC_FOREACH (mapping, &mappings->all)
        free(mapping->path);
    vec_deinit(&mappings->all);
    vec_deinit(&mappings->list);
}

// Opening a device can have effects, so look first. An `inode` of 0 matches any.
static int open_regular(const char *path, uint64_t inode) {
    struct stat status;
    AUTO_CLOSE int handle = open(path, O_PATH | O_CLOEXEC);
    if (handle < 0 || fstat(handle, &status))
        return -1;
    if (!S_ISREG(status.st_mode) || (inode && status.st_ino != inode)) {
        errno = ESTALE;
        return -1;
    }
    AUTO_FREE char *again = str_format("/proc/self/fd/%d", handle);
    return open(again, O_RDONLY | O_CLOEXEC);
}

struct error *mapping_open(const struct mappings *mappings, const struct mapping *mapping,
                           int *fd) {
    AUTO_FREE char *direct = mapping->main
                                 ? str_format("/proc/%d/exe", mappings->pid)
                                 : str_format("/proc/%d/map_files/%" PRIx64 "-%" PRIx64,
                                              mappings->pid, mapping->start, mapping->end);
    *fd = open_regular(direct, 0);
    if (*fd < 0) {
        AUTO_FREE char *by_name = str_format("/proc/%d/root%s", mappings->pid, mapping->path);
        *fd = open_regular(by_name, mapping->inode);
    }
    if (*fd < 0)
        return error_errno(errno, "can't open %s of process %d", mapping->path, mappings->pid);
    return NULL;
}
