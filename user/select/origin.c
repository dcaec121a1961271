#include "select/origin.h"

#include <ctype.h>

#include "base/map.h"
#include "base/order.h"
#include "base/text.h"
#include "elf/elf_file.h"
#include "select/name_parts.h"
#include "select/own_code.h"
#include "select/pattern.h"

enum {
    SHORTEST_NAMESPACE = 3,
    // More functions than this in a row, with none in the program's namespace, are another library.
    LONGEST_FOREIGN_RUN = 256,
};

struct finder {
    struct object *object;
    struct debug_info *debug_info;
    const struct function *functions;
    size_t count;

    struct slice go_module;
    struct text_map crates; // one more than the origin of each that is not of the workspace
    const char *main_unit;  // the path of the source of `main`; or NULL
    const char *last_path;  // neighbours mostly share a source file
    bool last_was_fetched;
};

// ---- Paths ----

// Go's module cache has `name@v1.2.3`.
static bool has_dependency_folder(const char *path) {
    static const char FOLDERS[] = "vendor vendored deps _deps third_party third-party thirdparty "
                                  "3rdparty external extern subprojects";
    for (size_t length; path[length = strcspn(path, "/")]; path += length + 1)
        if (is_listed(FOLDERS, path, length) || memmem(path, length, "@v", 2))
            return true;
    return false;
}

// The folders that `main` is in too say nothing.
static bool is_fetched(struct finder *finder, const char *path) {
    if (path && path != finder->last_path) {
        const char *rest = path, *main_unit = finder->main_unit ?: "";
        for (size_t i = 0; path[i] && path[i] == main_unit[i]; i++)
            rest = path[i] == '/' ? path + i + 1 : rest;
        finder->last_path = path;
        finder->last_was_fetched = has_dependency_folder(rest);
    }
    return path && finder->last_was_fetched;
}

// ---- Go ----

struct slice go_build_line(const struct object *object, const char *key) {
    const struct elf_file *file = object_file(object);
    struct slice info = elf_file_section_bytes(file, elf_file_section(file, ".go.buildinfo"));
    AUTO_FREE char *start = str_format("%s\t", key);
    const char *at = info.length ? memmem(info.data, info.length, start, strlen(start)) : NULL;
    if (!at)
        return (struct slice){0};
    struct slice word = {at + strlen(start), 0};
    while (word.data + word.length < info.data + info.length &&
           isgraph((unsigned char)word.data[word.length]))
        word.length++;
    return word;
}

static const char *go_source_of(struct object *object, const struct function *function) {
    struct go_position position;
    return function && object_go_position(object, function->address, &position) ? position.file
                                                                                : NULL;
}

static enum origin go_origin(struct finder *finder, const struct function *function) {
    const char *name = object_function_name(finder->object, function, 0);
    struct slice module = finder->go_module;
    if (text_starts_with(name, "main.") ||
        (module.length && strncmp(name, module.data, module.length) == 0 &&
         strchr("./", name[module.length])))
        return ORIGIN_PROGRAM;
    return is_fetched(finder, go_source_of(finder->object, function)) ? ORIGIN_DEPENDENCY
                                                                      : ORIGIN_WORKSPACE;
}

// ---- Rust ----

static void set_crate(struct finder *finder, struct slice crate, enum origin origin) {
    AUTO(buf_deinit) struct buf name = {0};
    for (size_t i = 0; i < crate.length; i++)
        buf_add_char(&name, crate.data[i] == '-' ? '_' : crate.data[i]);
    if (name.length && !text_map_get(&finder->crates, name.data, name.length))
        text_map_put(&finder->crates, name.data, name.length, (void *)(uintptr_t)(origin + 1));
}

// Cargo unpacks a dependency into `NAME-1.2.3`, or vendors it into `vendor/NAME`.
static void note_crate_folder(struct finder *finder, struct slice before) {
    const char *end = before.data + before.length;
    const char *slash = memrchr(before.data, '/', before.length);
    if (!slash)
        return;
    const char *name = slash + 1, *dot = memchr(name, '.', end - name);
    const char *dash = dot ? memrchr(name, '-', dot - name) : NULL;
    size_t vendor = strlen("vendor");
    if (dash && isdigit((unsigned char)dash[1]))
        set_crate(finder, (struct slice){name, dash - name}, ORIGIN_DEPENDENCY);
    else if ((size_t)(slash - before.data) >= vendor && !memcmp(slash - vendor, "vendor", vendor))
        set_crate(finder, (struct slice){name, end - name}, ORIGIN_DEPENDENCY);
}

// Even without DWARF, a program holds the path of each source file that can panic.
static void find_crates(struct finder *finder) {
    for (size_t i = 0; i < finder->count; i++) {
        if (finder->functions[i].language != LANGUAGE_RUST)
            continue;
        const char *name = object_function_name(finder->object, &finder->functions[i], 0);
        struct slice crate = rust_crate_of(name);
        if (crate.length && text_equal(crate.data + crate.length, "::main"))
            set_crate(finder, crate, ORIGIN_PROGRAM);
    }
    const struct elf_file *file = object_file(finder->object);
    struct slice rest = elf_file_section_bytes(file, elf_file_section(file, ".rodata"));
    for (const char *at; rest.length && (at = memmem(rest.data, rest.length, "/src/", 5));) {
        size_t before = at - rest.data;
        note_crate_folder(finder, (struct slice){rest.data, before});
        rest = (struct slice){at + 1, rest.length - before - 1};
    }
}

static enum origin crate_origin(const struct finder *finder, struct slice crate) {
    if (!rust_crate_is_own(crate))
        return ORIGIN_TOOLCHAIN;
    uintptr_t known = (uintptr_t)text_map_get(&finder->crates, crate.data, crate.length);
    return known ? known - 1 : ORIGIN_WORKSPACE;
}

static enum origin rust_origin(const struct finder *finder, const struct function *function) {
    const char *name = object_function_name(finder->object, function, 0);
    enum origin type = crate_origin(finder, rust_crate_of(name));
    enum origin trait = crate_origin(finder, rust_trait_crate_of(name));
    return MIN(type, trait);
}

// ---- C and C++ ----

// As `node::` is in node, and `mongo::` in mongod.
static bool is_in_namespace_of(const char *program, const struct function *function) {
    if (!function->symbols.count)
        return false;
    struct slice scope = cxx_outline_of(function->symbols.items[0]).scope;
    return scope.length >= SHORTEST_NAMESPACE && strncmp(program, scope.data, scope.length) == 0;
}

// For a file without DWARF. The linker keeps each library's functions together, so a long run of
// them that has nothing of the program's own namespace is some other library's.
static void find_foreign_runs(const struct finder *finder, uint8_t *origins) {
    const char *program = object_short_name(finder->object);
    size_t start = 0;
    for (size_t i = 0; i <= finder->count; i++) {
        if (i < finder->count ? !is_in_namespace_of(program, &finder->functions[i]) : !start)
            continue;
        for (size_t at = start; i - start > LONGEST_FOREIGN_RUN && at < i; at++)
            origins[at] = MAX(origins[at], ORIGIN_DEPENDENCY);
        start = i + 1;
    }
}

static enum origin origin_of(struct finder *finder, const struct function *function) {
    if (!function->symbols.count)
        return ORIGIN_PROGRAM;
    if (function_is_from_toolchain(finder->object, function))
        return ORIGIN_TOOLCHAIN;
    if (function->language == LANGUAGE_GO)
        return go_origin(finder, function);
    if (function->language == LANGUAGE_RUST)
        return rust_origin(finder, function);
    // Beside Go or Rust, C is a library that they use.
    if (finder->crates.by_hash.count || object_go_version(finder->object))
        return ORIGIN_DEPENDENCY;
    const char *unit = debug_info_unit_path(finder->debug_info, function->address);
    return is_fetched(finder, unit) ? ORIGIN_DEPENDENCY : ORIGIN_PROGRAM;
}

void origins_find(struct object *object, struct debug_info *debug_info, uint8_t *origins) {
    struct finder finder = {object, debug_info, .go_module = go_build_line(object, "mod")};
    finder.functions = object_functions(object, &finder.count);
    const struct function *main_function = object_find_function(object, "main");
    if (object_go_version(object))
        finder.main_unit = go_source_of(object, object_find_function(object, "main.main"));
    else if (object_holds_rust(object))
        find_crates(&finder);
    else if (main_function)
        finder.main_unit = debug_info_unit_path(debug_info, main_function->address);

    for (size_t i = 0; i < finder.count; i++)
        origins[i] = origin_of(&finder, &finder.functions[i]);
    if (!finder.main_unit && !finder.crates.by_hash.count)
        find_foreign_runs(&finder, origins);
    if (main_function)
        origins[main_function - finder.functions] = ORIGIN_PROGRAM;
    text_map_deinit(&finder.crates);
}
