#include "elf/debug_file.h"

#include <libdeflate.h>
#include <sys/stat.h>

#include "base/cursor.h"
#include "elf/debug_cache.h"
#include "elf/debuginfod.h"
#include "elf/root.h"

// What a candidate must match: the build id if there is one, else the checksum.
struct wanted {
    const struct debug_search *search;
    const char *user; // the path of the file that refers to it
    struct slice build_id;
    uint32_t checksum;
};

static bool has_checksum(const struct elf_file *file, uint32_t wanted) {
    bool same = libdeflate_crc32(0, file->contents.data, file->contents.length) == wanted;
    elf_file_trim(file);
    return same;
}

static struct cursor read_link(const struct elf_file *file, const char *section) {
    struct slice bytes = elf_file_section_bytes(file, elf_file_section(file, section));
    return cursor_over(bytes.data, bytes.length);
}

// A link to the file into which dwz moved shared DWARF.
struct shared_link {
    const char *path; // NULL if there is none; empty in that file itself
    struct slice id;
};

// With `dwz -5`, both files have a .debug_sup section that holds the same id. Otherwise the
// referring file has a .gnu_debugaltlink, which holds the shared file's build id.
static struct shared_link read_shared_link(const struct elf_file *file) {
    bool standard = elf_file_section(file, ".debug_sup");
    struct cursor cursor = read_link(file, standard ? ".debug_sup" : ".gnu_debugaltlink");
    if (standard)
        cursor_bytes(&cursor, 3); // a version, and a flag for which of the two files this is
    struct shared_link link = {.path = cursor_string(&cursor)};
    link.id.length = standard ? cursor_uleb128(&cursor) : cursor_left(&cursor);
    link.id.data = cursor_bytes(&cursor, link.id.length);
    return cursor.failed || !link.id.length ? (struct shared_link){0} : link;
}

static bool matches(const struct elf_file *file, const struct wanted *wanted) {
    if (!wanted->build_id.length)
        return has_checksum(file, wanted->checksum);
    struct shared_link link = read_shared_link(file);
    struct slice id = link.path && !*link.path ? link.id : elf_file_build_id(file);
    return id.length == wanted->build_id.length &&
           memcmp(id.data, wanted->build_id.data, id.length) == 0;
}

// Takes over `fd`, which may be -1.
static struct elf_file *accept_file(int fd, const char *path, const struct wanted *wanted) {
    if (fd < 0)
        return NULL;
    const struct notices *notices = wanted->search->notices;
    AUTO(elf_file_destroyp) struct elf_file *file = NULL;
    AUTO(error_destroyp) struct error *error = elf_file_open(fd, path, &file);
    if (error) {
        notice(notices, NOTICE_INFO, "ignoring a debug file: %s", error_message(error));
        return NULL;
    }
    // A debuglink may name the stripped file itself, so pass over a file with nothing to offer.
    if (!elf_file_section_of_type(file, SHT_SYMTAB) && !elf_file_section(file, ".debug_info") &&
        !elf_file_section(file, ".zdebug_info") && !elf_file_section(file, ".debug_str"))
        return NULL;
    if (!matches(file, wanted)) {
        notice(notices, NOTICE_INFO, "ignoring %s: it is from another build of %s", path,
               wanted->user);
        return NULL;
    }
    return TAKE(file);
}

static bool is_same_file(int fd, int other) {
    struct stat a, b;
    return fstat(fd, &a) == 0 && fstat(other, &b) == 0 && a.st_dev == b.st_dev &&
           a.st_ino == b.st_ino;
}

// Tries the path as the traced process sees it, and then as we do. Frees `path`.
static struct elf_file *try_path(char *path, const struct wanted *wanted) {
    const char *root = wanted->search->root;
    int theirs = open_in_root(root, path);
    AUTO_CLOSE int ours = root ? open_in_root(NULL, path) : -1;
    if (theirs >= 0 && ours >= 0 && is_same_file(theirs, ours))
        closep(&ours);
    struct elf_file *file = accept_file(theirs, path, wanted);
    if (!file)
        file = accept_file(take_fd(&ours), path, wanted);
    free(path);
    return file;
}

static char *path_for_build_id(struct slice build_id) {
    AUTO_FREE char *id = debug_cache_key(build_id);
    return str_format(DEBUG_DIRECTORY "/.build-id/%.2s/%s.debug", id, id + 2);
}

static struct elf_file *find_by_build_id(const struct wanted *wanted) {
    return wanted->build_id.length ? try_path(path_for_build_id(wanted->build_id), wanted) : NULL;
}

// Links are resolved, since /lib/x.so has its debug file under /usr/lib/debug/usr/lib.
static char *directory_of(const struct elf_file *file, const struct debug_search *search) {
    char *path = real_path_in_root(search->root, file->path);
    char *slash = strrchr(path, '/');
    if (slash) {
        *slash = '\0';
        return path;
    }
    free(path);
    return str_copy(".");
}

static struct elf_file *find_by_link(const struct elf_file *binary, struct wanted wanted) {
    struct cursor link = read_link(binary, ".gnu_debuglink");
    const char *name = cursor_string(&link);
    cursor_bytes(&link, -link.at & 3);
    wanted.checksum = cursor_unsigned(&link, 4);
    if (!name || link.failed || strchr(name, '/'))
        return NULL;
    AUTO_FREE char *directory = directory_of(binary, wanted.search);
    struct elf_file *file = try_path(str_format("%s/%s", directory, name), &wanted);
    if (!file)
        file = try_path(str_format("%s/.debug/%s", directory, name), &wanted);
    if (!file)
        file = try_path(str_format(DEBUG_DIRECTORY "%s/%s", directory, name), &wanted);
    return file;
}

static struct elf_file *find_fetched(const struct wanted *wanted) {
    const struct debug_search *search = wanted->search;
    if (!wanted->build_id.length)
        return NULL;
    AUTO_FREE char *id = debug_cache_key(wanted->build_id);
    AUTO_FREE char *name = str_format("%s.debug", id);
    struct elf_file *file = accept_file(debug_cache_open(search, name), name, wanted);
    if (file || !search->debuginfod)
        return file;
    file = accept_file(debuginfod_fetch(id, wanted->user, search), name, wanted);
    if (file)
        debug_cache_store(search, name, file->fd);
    return file;
}

static bool is_as_safe(const struct elf_file *file, const struct elf_file *binary) {
    struct stat own, other;
    if (fstat(file->fd, &own) != 0 || fstat(binary->fd, &other) != 0)
        return false;
    mode_t writers = own.st_mode & (S_IWGRP | S_IWOTH) & ~other.st_mode;
    bool same_group = own.st_gid == other.st_gid || !(own.st_mode & S_IWGRP);
    return (own.st_uid == 0 || own.st_uid == other.st_uid) && !writers && same_group;
}

struct debug_file debug_file_find(const struct elf_file *binary,
                                  const struct debug_search *search) {
    struct wanted wanted = {search, binary->path, elf_file_build_id(binary), 0};
    struct elf_file *file = find_by_build_id(&wanted);
    if (!file)
        file = find_by_link(binary, wanted);
    if (file)
        return (struct debug_file){file, is_as_safe(file, binary)};
    return (struct debug_file){find_fetched(&wanted), false};
}

void debug_file_add_places(struct buf *out, const struct elf_file *binary,
                           const struct debug_search *search) {
    struct slice build_id = elf_file_build_id(binary);
    struct cursor link = read_link(binary, ".gnu_debuglink");
    const char *name = cursor_string(&link);
    if (!build_id.length && !name) {
        buf_add_text(out, "no build id or debuglink by which to find any");
        return;
    }
    buf_add_text(out, "none was found");
    if (build_id.length) {
        AUTO_FREE char *path = path_for_build_id(build_id);
        buf_printf(out, " at %s%s", path, name ? ", or" : "");
    }
    if (name)
        buf_printf(out, " as %s beside it, in .debug or under " DEBUG_DIRECTORY, name);
    if (build_id.length)
        buf_add_text(out,
                     search->debuginfod ? ", or by debuginfod" : " (--debuginfod asks a server)");
}

bool debug_file_needs_shared(const struct elf_file *holder) {
    const char *path = read_shared_link(holder).path;
    return path && *path;
}

struct elf_file *debug_file_find_shared(const struct elf_file *holder,
                                        const struct debug_search *search) {
    struct shared_link link = read_shared_link(holder);
    const char *path = link.path;
    if (!path)
        return NULL;
    struct wanted wanted = {search, holder->path, link.id, 0};
    AUTO_FREE char *directory = directory_of(holder, search);
    struct elf_file *file =
        try_path(*path == '/' ? str_copy(path) : str_format("%s/%s", directory, path), &wanted);
    if (!file && *path == '/')
        file = try_path(str_format("%s/%s", directory, basename(path)), &wanted);
    if (!file)
        file = find_by_build_id(&wanted);
    if (!file)
        file = find_fetched(&wanted);
    if (!file)
        notice(search->notices, NOTICE_INFO, "can't find %s, which holds some of the types of %s",
               path, holder->path);
    return file;
}
