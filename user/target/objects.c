#include "target/objects.h"

#include <errno.h>
#include <sys/stat.h>

#include "base/map.h"
#include "elf/libraries.h"
#include "elf/root.h"
#include "target/procfs.h"
#include "target/program.h"

struct objects {
    struct debug_search search;
    object_list all;
    struct text_map by_inode;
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
    VEC_FOREACH (object, &objects->all)
        object_destroy(*object);
    vec_deinit(&objects->all);
    text_map_deinit(&objects->by_inode);
    text_map_deinit(&objects->unreadable);
    free(objects);
}

static bool is_unchanged(const struct object *object) {
    AUTO(error_destroyp) struct error *error = object_check_unchanged(object);
    return !error;
}

// Takes over `file`.
static struct error *open_file(struct objects *objects, int file, const char *path,
                               const char *root, struct object **result) {
    AUTO_CLOSE int fd = file;
    struct stat status;
    if (fd < 0 || fstat(fd, &status))
        return error_errno(errno, "can't open %s", path);
    const uint64_t key[] = {status.st_dev, status.st_ino};
    struct object *object = text_map_get(&objects->by_inode, key, sizeof key);
    if (!object || !is_unchanged(object)) {
        objects->search.root = root;
        TRY(object_open(take_fd(&fd), path, &objects->search, &object));
        VEC_PUSH(&objects->all, object);
        text_map_put(&objects->by_inode, key, sizeof key, object);
    }
    *result = object;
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
