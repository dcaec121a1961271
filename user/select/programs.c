#include "select/programs.h"

#include <fnmatch.h>
#include <unistd.h>

#include "base/text.h"
#include "elf/elf_file.h"
#include "select/name_parts.h"
#include "select/origin.h"
#include "select/pattern.h"

enum {
    LARGEST_WRAPPER = 128 << 10, // bytes; env, timeout and xargs have about half of it
};

// ---- Where a file lies ----

static bool holds_any(const char *directory, int length, const char *const *entries) {
    for (; *entries; entries++) {
        AUTO_FREE char *path = str_format("%.*s/%s", length, directory, *entries);
        if (access(path, F_OK) == 0)
            return true;
    }
    return false;
}

// A toolchain can be unpacked anywhere: ~/.rustup, /usr/local/go, a conda environment. It is known
// by the compiler in it, unless that is what a project has just built.
static bool is_toolchain_prefix(const char *directory, int length) {
    static const char *const TOOLCHAIN[] = {
        "bin/cc",   "bin/clang",   "bin/go",  "bin/cargo",  "bin/rustc", "bin/java",
        "bin/node", "bin/python3", "lib/gcc", "conda-meta", NULL,
    };
    static const char *const PROJECT[] = {
        "Makefile", "build.ninja", "go.mod", "Cargo.toml", NULL,
    };
    return holds_any(directory, length, TOOLCHAIN) && !holds_any(directory, length, PROJECT);
}

static bool lies_in_toolchain(const char *path) {
    for (const char *slash = strchr(path, '/'); slash; slash = strchr(slash + 1, '/')) {
        const char *folder = slash + 1;
        size_t length = strcspn(folder, "/");
        if (!folder[length])
            break;
        if (is_listed("node_modules site-packages", folder, length))
            return true;
        // A cross compiler's tools are in a folder named after its target.
        bool laid_out = is_listed("bin sbin lib lib64 libexec pkg", folder, length) ||
                        memmem(folder, length, "-linux-", strlen("-linux-"));
        if (laid_out && is_toolchain_prefix(path, (int)(slash - path)))
            return true;
    }
    return false;
}

static bool lies_under_any(const char *path, const char *const *directories) {
    for (; *directories; directories++)
        if (fnmatch(*directories, path, FNM_PATHNAME | FNM_LEADING_DIR) == 0)
            return true;
    return false;
}

bool object_is_installed(const struct object *object) {
    static const char *const SOURCES[] = {"/usr/src", "/usr/local/src", NULL};
    static const char *const SYSTEM[] = {
        "/usr", "/bin", "/sbin", "/lib", "/lib64", "/snap", "/nix/store", "/gnu/store", NULL,
    };
    const char *path = object_path(object);
    if (lies_in_toolchain(path))
        return true;
    // Packages come without debug information, and `make install` keeps it.
    if (text_starts_with(path, "/usr/local/") &&
        elf_file_section(object_file(object), ".debug_info"))
        return false;
    return lies_under_any(path, SYSTEM) && !lies_under_any(path, SOURCES);
}

// ---- What a file is ----

static bool is_shell(const struct object *program) {
    bool found = false;
    setusershell();
    for (const char *shell; !found && (shell = getusershell());)
        found = object_is_at(program, shell);
    endusershell();
    return found;
}

// It does little but run the command that it is given, as env, nice and timeout do.
static bool is_wrapper(struct object *program) {
    if (object_file(program)->size > LARGEST_WRAPPER)
        return false;
    struct strings imports = object_imports(program);
    for (size_t i = 0; i < imports.count; i++)
        if (text_equal(imports.items[i], "execvp"))
            return true;
    return false;
}

// Nothing but its name tells a build tool from a server that starts other programs.
static bool is_launcher(struct object *program) {
    static const char NAMES[] = "sh bash busybox sudo make gmake ninja cmake ctest bazel* just go "
                                "cargo cargo-* rustup";
    const char *name = object_short_name(program);
    return is_listed(NAMES, name, strlen(name)) || is_shell(program) || is_wrapper(program);
}

// Cargo builds each crate's build script, and Go some of its own commands, beside the user's.
static bool is_step_of_build(const struct object *program) {
    const char *name = object_short_name(program);
    struct slice package = go_build_line(program, "path");
    return is_listed("build-script-* build_script_*", name, strlen(name)) ||
           is_listed("cmd/*", package.data, package.length);
}

static bool is_meant_in_role(struct object *program, enum process_role role) {
    if (role == ROLE_ATTACHED)
        return true;
    if (role == ROLE_STARTED)
        return !object_is_installed(program) || !is_launcher(program);
    return !object_is_installed(program) && !is_step_of_build(program);
}

struct verdict {
    bool meant;
    unsigned roles_tried; // a bit for each
};

bool program_is_meant(struct programs *programs, struct object *program, enum process_role role) {
    struct verdict *verdict = map_get(&programs->verdicts, (uintptr_t)program);
    if (!verdict) {
        verdict = NEW(struct verdict);
        map_put(&programs->verdicts, (uintptr_t)program, verdict);
    }
    if (!verdict->meant && !(verdict->roles_tried & 1U << role))
        verdict->meant = is_meant_in_role(program, role);
    verdict->roles_tried |= 1U << role;
    return verdict->meant;
}

void programs_deinit(struct programs *programs) {
    MAP_FOREACH (slot, &programs->verdicts)
        free(slot->value);
    map_deinit(&programs->verdicts);
}

// ---- What a process may load ----

// glibc loads modules of its own to look up names and to convert text.
static bool imports_loading_function(struct object *object) {
    static const char LOADING[] =
        "dlopen dlmopen iconv_open getpw* getgr* getsp* gethost* getserv* "
        "getaddrinfo getnameinfo initgroups";
    struct strings imports = object_imports(object);
    for (size_t i = 0; i < imports.count; i++)
        if (is_listed(LOADING, imports.items[i], strlen(imports.items[i])))
            return true;
    return false;
}

bool image_may_load_more(const struct image *image) {
    struct object *program = image->objects[0];
    // It may be the loader itself, or a static program that holds one.
    if (!object_interpreter(program))
        return !object_go_version(program);
    for (size_t i = 0; i < image->count; i++)
        if (!object_is_runtime(image->objects[i]) && imports_loading_function(image->objects[i]))
            return true;
    return false;
}
