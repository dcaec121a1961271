#include "elf/libraries.h"

#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>

#include "arch/arch.h"
#include "base/arena.h"
#include "base/cursor.h"
#include "base/io.h"
#include "base/map.h"
#include "base/text.h"
#include "elf/dynamic.h"
#include "elf/root.h"

enum {
    MOST_LIBRARIES = 4096,
    LARGEST_SETTINGS = 16 << 20,
};

// A file that the loader would have loaded by now. The libraries that it needs are sought later.
struct loaded {
    const char *origin, *rpath, *runpath;
    struct strings needed;
    const struct loaded *needed_by;
};

struct loader {
    const char *root, *library_path;
    struct buf cache; // ld.so.cache
    VEC(const struct loaded *) files;
    struct text_map names, identities; // of all that is loaded
    path_list *paths;
    struct arena arena;
};

static void read_settings(const struct loader *loader, const char *path, struct buf *out) {
    AUTO_CLOSE int fd = open_in_root(loader->root, path);
    struct stat status;
    if (fd >= 0 && fstat(fd, &status) == 0 && status.st_size > 0)
        error_destroy(io_read(fd, path, LARGEST_SETTINGS, out));
}

// False if it was there already.
static bool add_to_set(struct text_map *set, const void *key, size_t length) {
    if (text_map_get(set, key, length))
        return false;
    text_map_put(set, key, length, set);
    return true;
}

static const char *keep(struct loader *loader, const char *text) {
    return text ? arena_string(&loader->arena, text) : NULL;
}

static void add_file(struct loader *loader, const struct dynamic *dynamic, const char *path,
                     const struct loaded *needed_by) {
    struct loaded *file = ARENA_NEW(&loader->arena, struct loaded);
    const char *slash = strrchr(path, '/'), *name = dynamic_string(dynamic, DT_SONAME, 0);
    if (name)
        add_to_set(&loader->names, name, strlen(name));
    file->origin = slash ? arena_string_n(&loader->arena, path, slash - path) : ".";
    file->runpath = keep(loader, dynamic_string(dynamic, DT_RUNPATH, 0));
    file->rpath = file->runpath ? NULL : keep(loader, dynamic_string(dynamic, DT_RPATH, 0));
    file->needed_by = needed_by;

    AUTO(vec_deinit) VEC(const char *) needed = {0};
    while (needed.count < MOST_LIBRARIES &&
           (name = dynamic_string(dynamic, DT_NEEDED, needed.count)))
        VEC_PUSH(&needed, keep(loader, name));
    file->needed = (struct strings){ARENA_ITEMS(&loader->arena, &needed), needed.count};
    VEC_PUSH(&loader->files, file);
}

// Like the loader, passes over a file that is for another CPU.
static bool try_file(struct loader *loader, const char *path, const struct loaded *needed_by) {
    int fd = open_in_root(loader->root, path);
    struct stat status;
    if (fd < 0)
        return false;
    AUTO(elf_file_destroyp) struct elf_file *file = NULL;
    AUTO(error_destroyp) struct error *error = elf_file_open(fd, path, &file);
    if (error || fstat(fd, &status) != 0)
        return false;
    uint64_t identity[] = {status.st_dev, status.st_ino};
    if (!add_to_set(&loader->identities, identity, sizeof identity))
        return true;
    AUTO(dynamic_deinit) struct dynamic dynamic;
    dynamic_init(file, &dynamic);
    add_file(loader, &dynamic, path, needed_by);
    VEC_PUSH(loader->paths, str_copy(path));
    return true;
}

static bool try_directory(struct loader *loader, const char *directory, const char *name,
                          const struct loaded *needed_by) {
    struct strings levels = arch_hardware_levels();
    for (size_t i = 0; i < levels.count; i++) {
        AUTO_FREE char *path =
            str_format("%s/glibc-hwcaps/%s/%s", directory, levels.items[i], name);
        if (try_file(loader, path, needed_by))
            return true;
    }
    AUTO_FREE char *path = str_format("%s/%s", directory, name);
    return try_file(loader, path, needed_by);
}

// Replaces $ORIGIN, ${ORIGIN} and their like.
static char *expand(const char *text, const struct loaded *owner) {
    const char *const variables[][3] = {
        {"$ORIGIN", "${ORIGIN}", owner->origin},
        {"$LIB", "${LIB}", arch.lib},
        {"$PLATFORM", "${PLATFORM}", arch.platform},
    };
    struct buf out = {0};
    while (*text && out.length < PATH_MAX) {
        const char *before = text;
        for (size_t i = 0; i < ARRAY_SIZE(variables) * 2 && text == before; i++) {
            if (text_starts_with(text, variables[i / 2][i % 2])) {
                buf_add_text(&out, variables[i / 2][2]);
                text += strlen(variables[i / 2][i % 2]);
            }
        }
        if (text == before)
            buf_add_char(&out, *text++);
    }
    return buf_take(&out);
}

// Tries each directory of a search path. $ORIGIN in it is the directory of `owner`.
static bool try_list(struct loader *loader, const char *list, const struct loaded *owner,
                     const char *name, const struct loaded *needed_by) {
    if (!list || !*list)
        return false;
    AUTO_FREE char *copy = str_copy(list);
    for (char *rest = copy, *item; (item = strsep(&rest, ":;"));) {
        AUTO_FREE char *directory = expand(*item ? item : ".", owner);
        if (try_directory(loader, directory, name, needed_by))
            return true;
    }
    return false;
}

static bool try_cache(struct loader *loader, const char *name, const struct loaded *needed_by) {
    static const char magic[] = "glibc-ld.so.cache1.1";
    enum {
        HEADER_SIZE = 48
    };
    // Before glibc 2.32, a table in an older format comes first.
    const struct buf *cache = &loader->cache;
    const char *start =
        cache->length ? memmem(cache->data, cache->length, magic, strlen(magic)) : NULL;
    if (!start)
        return false;
    struct slice table = {start, cache->data + cache->length - start};
    struct cursor cursor = cursor_over(table.data, table.length);
    cursor_seek(&cursor, strlen(magic));
    uint64_t count = cursor_unsigned(&cursor, 4);
    cursor_seek(&cursor, HEADER_SIZE);
    while (count-- && !cursor.failed) {
        uint64_t flags = cursor_unsigned(&cursor, 4);
        const char *key = string_table_at(table, cursor_unsigned(&cursor, 4));
        const char *path = string_table_at(table, cursor_unsigned(&cursor, 4));
        cursor_bytes(&cursor, 4);
        bool for_some_cpus = cursor_unsigned(&cursor, 8) != 0;
        if (flags != arch.loader_cache_flags || !key || !path || !text_equal(key, name))
            continue;
        bool usable = !for_some_cpus;
        struct strings levels = arch_hardware_levels();
        for (size_t i = 0; i < levels.count; i++)
            usable |= strstr(path, levels.items[i]) != NULL;
        if (usable && try_file(loader, path, needed_by))
            return true;
    }
    return false;
}

// Seeks one library, in the order that ld.so(8) gives.
static void load(struct loader *loader, const char *name, const struct loaded *needed_by) {
    if (loader->files.count >= MOST_LIBRARIES || text_map_get(&loader->names, name, strlen(name)))
        return;
    if (strchr(name, '/')) {
        AUTO_FREE char *path = expand(name, needed_by);
        try_file(loader, path, needed_by);
        return;
    }
    bool found = false;
    const struct loaded *file = needed_by->runpath ? NULL : needed_by;
    for (; file && !found; file = file->needed_by)
        found = try_list(loader, file->rpath, file, name, needed_by);
    found = found ||
            try_list(loader, loader->library_path, loader->files.items[0], name, needed_by) ||
            try_list(loader, needed_by->runpath, needed_by, name, needed_by) ||
            try_cache(loader, name, needed_by);
    for (size_t i = 0; i < arch.library_directories.count && !found; i++)
        found = try_directory(loader, arch.library_directories.items[i], name, needed_by);
    if (found)
        add_to_set(&loader->names, name, strlen(name));
}

static void load_preloads(struct loader *loader, const char *preload) {
    AUTO(buf_deinit) struct buf list = {0};
    buf_printf(&list, "%s ", preload ? preload : "");
    read_settings(loader, "/etc/ld.so.preload", &list);
    AUTO_FREE char *names = buf_take(&list);
    for (char *rest = names, *name; (name = strsep(&rest, ": \t\n"));)
        if (*name)
            load(loader, name, loader->files.items[0]);
}

void libraries_find(struct object *program, const char *root, const char *library_path,
                    const char *preload, path_list *paths) {
    struct loader loader = {.root = root, .library_path = library_path, .paths = paths};
    read_settings(&loader, "/etc/ld.so.cache", &loader.cache);
    AUTO_FREE char *path = real_path_in_root(root, object_path(program));
    add_file(&loader, object_dynamic(program), path, NULL);
    if (object_interpreter(program)) {
        try_file(&loader, object_interpreter(program), NULL);
        load_preloads(&loader, preload);
    }
    for (size_t i = 0; i < loader.files.count; i++) {
        const struct loaded *file = loader.files.items[i];
        for (size_t k = 0; k < file->needed.count; k++)
            load(&loader, file->needed.items[k], file);
    }
    buf_deinit(&loader.cache);
    vec_deinit(&loader.files);
    text_map_deinit(&loader.names);
    text_map_deinit(&loader.identities);
    arena_deinit(&loader.arena);
}
