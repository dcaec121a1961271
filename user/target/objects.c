#include "target/objects.h"

#include <errno.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "base/map.h"
#include "base/order.h"
#include "elf/elf_file.h"
#include "elf/libraries.h"
#include "elf/root.h"
#include "target/procfs.h"
#include "target/program.h"

// How much may be kept that no process is using. Files that are run again and again, such as a
// compiler's, have memory of their own, so that a flood of test programs does not push them out.
enum {
    MOST_IDLE_FILES = 256,
    IDLE_BYTES_USED_ONCE = 64 << 20,
    IDLE_BYTES_REUSED = 192 << 20,
};

struct entry {
    struct object *object;
    uint64_t last_use; // on the clock below
    bool was_idle;
    bool reused; // a process has mapped it after a time in which none did
};

struct objects {
    struct debug_search search;
    struct arena arena;
    VEC(struct entry *) open;
    object_list closed;
    uint64_t clock;             // counts the uses of files
    struct text_map by_inode;   // the latest entry for each, open or closed
    struct text_map unreadable; // the paths that a notice has named
};

bool object_list_has(const object_list *list, const struct object *object) {
    VEC_FOREACH (listed, list)
        if (*listed == object)
            return true;
    return false;
}

struct objects *objects_create(const struct debug_search *search) {
    struct objects *objects = NEW(struct objects);
    objects->search = *search;
    return objects;
}

void objects_destroy(struct objects *objects) {
    if (!objects)
        return;
    VEC_FOREACH (entry, &objects->open)
        object_destroy((*entry)->object);
    VEC_FOREACH (object, &objects->closed)
        object_destroy(*object);
    vec_deinit(&objects->open);
    vec_deinit(&objects->closed);
    arena_deinit(&objects->arena);
    text_map_deinit(&objects->by_inode);
    text_map_deinit(&objects->unreadable);
    free(objects);
}

// Takes over `file`.
static struct error *open_file(struct objects *objects, int file, const char *path,
                               const char *root, struct object **result) {
    AUTO_CLOSE int fd = file;
    struct stat status;
    if (fd < 0 || fstat(fd, &status))
        return error_errno(errno, "can't open %s", path);
    const uint64_t key[] = {status.st_dev, status.st_ino};
    struct entry *entry = text_map_get(&objects->by_inode, key, sizeof key);
    const struct elf_file *known = entry ? object_file(entry->object) : NULL;
    if (!known || elf_file_changed(known)) {
        struct entry fresh = {.reused = known && elf_file_has_status(known, &status)};
        objects->search.root = root;
        TRY(object_open(take_fd(&fd), path, &objects->search, &fresh.object));
        entry = arena_copy(&objects->arena, &fresh, sizeof fresh);
        VEC_PUSH(&objects->open, entry);
        text_map_put(&objects->by_inode, key, sizeof key, entry);
    }
    entry->last_use = ++objects->clock;
    entry->reused |= entry->was_idle;
    *result = entry->object;
    return NULL;
}

struct error *objects_open_mapping(struct objects *objects, const struct mappings *mappings,
                                   const struct mapping *mapping, struct object **object) {
    AUTO_FREE char *root = str_format("/proc/%d/root", mappings->pid);
    int fd;
    TRY(mapping_open(mappings, mapping, &fd));
    return open_file(objects, fd, mapping->path, root, object);
}

static void add_once(object_list *list, struct object *object) {
    if (!object_list_has(list, object))
        VEC_PUSH(list, object);
}

static struct error *add_mapping(struct objects *objects, const struct mappings *mappings,
                                 const struct mapping *mapping, object_list *list) {
    struct object *object = NULL;
    TRY(objects_open_mapping(objects, mappings, mapping, &object));
    add_once(list, object);
    return NULL;
}

// `root` is NULL for this process's view of the files.
static struct error *add_path(struct objects *objects, const char *root, const char *path,
                              object_list *list) {
    struct object *object = NULL;
    TRY(open_file(objects, open_in_root(root, path), path, root, &object));
    add_once(list, object);
    return NULL;
}

// ---- The loader as a command ----

// The C library can be run too, but it has a loader of its own.
static bool is_loader(const struct object *object) {
    return object_is_runtime(object) && !object_interpreter(object);
}

static struct object *find_listed_program(const object_list *list) {
    VEC_FOREACH (object, list)
        if (object_interpreter(*object) && !object_soname(*object) && !object_is_runtime(*object))
            return *object;
    return NULL;
}

// NULL if it can't be opened, which the loader will then say.
static struct object *open_given_program(struct objects *objects, pid_t pid,
                                         struct strings command) {
    const char *given = program_given_to_loader(command);
    AUTO_FREE char *directory = procfs_link(pid ?: getpid(), "cwd");
    if (!given || !directory)
        return NULL;
    AUTO_FREE char *root = pid ? str_format("/proc/%d/root", pid) : NULL;
    AUTO_FREE char *whole = *given == '/' ? str_copy(given) : str_format("%s/%s", directory, given);
    AUTO_FREE char *path = real_path_in_root(root, whole);
    struct object *program = NULL;
    error_destroy(open_file(objects, open_in_root(root, path), path, root, &program));
    return program;
}

void objects_look_behind_loader(struct objects *objects, pid_t pid, struct strings command,
                                object_list *list) {
    if (!list->count || !is_loader(list->items[0]))
        return;
    // A process that has been running for a while may have changed its directory and its command.
    struct object *program = find_listed_program(list) ?: open_given_program(objects, pid, command);
    if (!program)
        return;
    add_once(list, program);
    size_t place = 0;
    while (list->items[place] != program)
        place++;
    memmove(list->items + 1, list->items, place * sizeof *list->items);
    list->items[0] = program;
}

// ---- A process's files ----

struct error *objects_add_mapped(struct objects *objects, const struct mappings *mappings,
                                 object_list *list) {
    if (!mappings->list.count)
        return error_errno(ESRCH, "process %d has no program", mappings->pid);
    TRY(add_mapping(objects, mappings, &mappings->list.items[0], list));
    for (size_t i = 1; i < mappings->list.count; i++) {
        const struct mapping *mapping = &mappings->list.items[i];
        AUTO(error_destroyp) struct error *error = add_mapping(objects, mappings, mapping, list);
        int cause = error ? error_errnum(error) : 0;
        if (cause == EMFILE || cause == ENFILE || cause == ENOMEM)
            return TAKE(error);
        size_t length = strlen(mapping->path);
        if (error && !text_map_get(&objects->unreadable, mapping->path, length)) {
            notice(objects->search.notices, NOTICE_DETAIL, "%s", error_message(error));
            text_map_put(&objects->unreadable, mapping->path, length, objects);
        }
    }
    if (list->count && is_loader(list->items[0])) {
        AUTO(word_list_deinit) struct word_list command;
        word_list_init(mappings->pid, "cmdline", &command);
        objects_look_behind_loader(objects, mappings->pid,
                                   (struct strings){command.words.items, command.words.count},
                                   list);
    }
    return NULL;
}

struct error *objects_add_program(struct objects *objects, const char *path, object_list *list) {
    AUTO_FREE char *real = realpath(path, NULL);
    if (!real)
        return error_errno(errno, "can't open %s", path);
    return add_path(objects, NULL, real, list);
}

void objects_add_needed(struct objects *objects, pid_t pid, object_list *list) {
    AUTO(word_list_deinit) struct word_list environment;
    word_list_init(pid ?: getpid(), "environ", &environment);
    AUTO_FREE char *root = pid ? str_format("/proc/%d/root", pid) : NULL;
    AUTO(vec_deinit) path_list paths = {0};
    libraries_find(list->items[0], root, word_list_variable(&environment, "LD_LIBRARY_PATH"),
                   word_list_variable(&environment, "LD_PRELOAD"), &paths);
    // One that can't be opened now is met again when the loader has mapped it.
    VEC_FOREACH (path, &paths) {
        error_destroy(add_path(objects, root, *path, list));
        free(*path);
    }
}

// ---- Closing ----

static int compare_by_last_use(const void *left, const void *right) {
    const struct entry *a = *(struct entry *const *)left, *b = *(struct entry *const *)right;
    return COMPARE(b->last_use, a->last_use);
}

// A file may hold four descriptors: its own, and those of a debug file, a shared one and a package.
// Half of the limit is left for the files in use, and for links.
static size_t most_idle_files(void) {
    struct rlimit limit;
    return getrlimit(RLIMIT_NOFILE, &limit) ? 0 : MIN(limit.rlim_cur / 8, (rlim_t)MOST_IDLE_FILES);
}

void objects_close_idle(struct objects *objects, const object_list *in_use,
                        void (*forget)(void *context, struct object *object), void *context) {
    AUTO(map_deinit) struct map used = {0};
    VEC_FOREACH (object, in_use)
        map_put(&used, (uintptr_t)*object, *object);
    VEC_SORT(&objects->open, compare_by_last_use);
    size_t kept = 0, files_left = most_idle_files();
    uint64_t once_left = IDLE_BYTES_USED_ONCE, reused_left = IDLE_BYTES_REUSED;
    VEC_FOREACH (each, &objects->open) {
        struct entry *entry = *each;
        if (!map_get(&used, (uintptr_t)entry->object)) {
            uint64_t size = object_estimate_memory(entry->object);
            uint64_t *bytes_left = entry->reused ? &reused_left : &once_left;
            entry->was_idle = true;
            if (!files_left || size > *bytes_left) {
                forget(context, entry->object);
                object_close(entry->object);
                VEC_PUSH(&objects->closed, entry->object);
                continue;
            }
            files_left--;
            *bytes_left -= size;
        }
        objects->open.items[kept++] = entry;
    }
    objects->open.count = kept;
}
