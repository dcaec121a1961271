#include "select/installed.h"

#include <fnmatch.h>
#include <unistd.h>

#include "base/text.h"
#include "elf/elf_file.h"
#include "select/name_parts.h"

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
