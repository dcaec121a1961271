#include "select/programs.h"

#include <sys/stat.h>
#include <unistd.h>

#include "base/io.h"
#include "base/path_search.h"
#include "base/text.h"
#include "elf/elf_file.h"
#include "select/installed.h"
#include "select/name_parts.h"
#include "select/origin.h"
#include "select/pattern.h"

enum {
    COMMAND_WORDS_READ = 32, // later ones are the arguments of a program, and may be thousands

    // Sizes in bytes.
    LARGEST_WRAPPER = 128 << 10,  // env, timeout and xargs have about half of it
    LARGEST_UTILITY = 1536 << 10, // with its libraries; ls, sed and find have about 1 MB
    LARGEST_SCRIPT = 64 << 10,
};

// Nothing in a build tool's or a compiler's file tells it from a server that starts other programs,
// so these go by name.
static const char BUILD_TOOLS[] = "make gmake ninja samu cmake ctest meson bazel* buck* just go "
                                  "cargo cargo-* rustup ccache sccache";
static const char COMPILERS[] = "cc c++ gcc g++ gfortran cc1* lto* collect2 clang clang++ rustc "
                                "rustdoc zig as ld ld.* lld mold ar ranlib strip objcopy";

struct verdict {
    char *name; // of the program
    bool meant;
    unsigned roles_tried; // a bit for each
};

// ---- Names ----

// The name without a version after it: `python` for python3.11, and `gcc` for gcc-12.
static struct slice unversioned(struct slice name) {
    while (name.length && strchr("0123456789.-", name.data[name.length - 1]))
        name.length--;
    return name;
}

static bool is_build_tool(const char *name) {
    return is_listed(BUILD_TOOLS, name, unversioned(slice_of(name)).length);
}

// The name may start with a target, as x86_64-linux-gnu-gcc-12 does.
static bool is_compiler(const char *name) {
    struct slice tool = unversioned(slice_of(name));
    const char *dash = memrchr(tool.data, '-', tool.length);
    const char *start = dash ? dash + 1 : tool.data;
    return is_listed(COMPILERS, start, tool.data + tool.length - start);
}

static bool has_name(const struct text_map *names, const struct object *program) {
    struct slice name = unversioned(slice_of(object_short_name(program)));
    return text_map_get(names, name.data, name.length);
}

// ---- The command ----

// The file that the word would run, with its links followed; or NULL.
static char *find_file(const char *word) {
    AUTO_FREE char *path = NULL;
    AUTO(error_destroyp) struct error *missing = program_find(word, &path);
    return missing ? NULL : realpath(path, NULL);
}

static void add_name(struct text_map *names, const char *path) {
    struct slice name = unversioned(slice_of(basename(path)));
    if (name.length)
        text_map_put(names, name.data, name.length, names);
}

// A program is known by its file's own name, which is not redis-server's if that is a link.
static void add_word(struct text_map *names, const char *word) {
    AUTO_FREE char *file = find_file(word);
    add_name(names, word);
    add_name(names, file ?: "");
}

// Shell code is not parsed: anything in it that could be a name or a path is taken for one.
static void add_shell_code(struct text_map *names, const char *code) {
    static const char SEPARATORS[] = " \t\r\n;|&()<>{}[]`'\"\\=$:,#!*?";
    AUTO(text_map_deinit) struct text_map seen = {0};
    for (size_t length; *(code += strspn(code, SEPARATORS)); code += length) {
        length = strcspn(code, SEPARATORS);
        if (!text_map_get(&seen, code, length))
            add_word(names, text_map_put(&seen, code, length, &seen));
    }
}

static void add_script(struct text_map *names, const char *word) {
    bool is_shell_script = text_ends_with(word, ".sh") && access(word, R_OK) == 0;
    AUTO_FREE char *path = is_shell_script ? str_copy(word) : find_file(word);
    struct stat status;
    if (!path || stat(path, &status) != 0 || !S_ISREG(status.st_mode) ||
        status.st_size > LARGEST_SCRIPT)
        return;
    AUTO(buf_deinit) struct buf text = {0};
    AUTO(error_destroyp) struct error *unreadable = io_read_path(path, LARGEST_SCRIPT, &text);
    if (!unreadable && (is_shell_script || text_starts_with(buf_text(&text), "#!")))
        add_shell_code(names, buf_text(&text));
}

// Most runs start no other program, so the command is read only when one does.
static void read_command(struct programs *programs) {
    struct strings command = programs->command;
    programs->command.count = 0;
    for (size_t i = 0; i < command.count && i < COMMAND_WORDS_READ; i++) {
        const char *word = command.items[i];
        // What follows a build tool is its targets, such as `install` and `test`, and no programs.
        if (is_build_tool(basename(word)))
            break;
        if (strpbrk(word, " \t\n;|&"))
            add_shell_code(&programs->scripted, word);
        else
            add_word(&programs->arguments, word);
        add_script(&programs->scripted, word);
    }
}

void programs_deinit(struct programs *programs) {
    text_map_deinit(&programs->arguments);
    text_map_deinit(&programs->scripted);
    VEC_FOREACH (verdict, &programs->seen) {
        free((*verdict)->name);
        free(*verdict);
    }
    map_deinit(&programs->verdicts);
    vec_deinit(&programs->seen);
}

// ---- What a program is ----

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

static bool is_launcher(struct object *program) {
    const char *name = object_short_name(program);
    return is_listed("sh bash busybox sudo", name, strlen(name)) || is_build_tool(name) ||
           is_shell(program) || is_wrapper(program);
}

// One of the small commands that any script is full of.
static bool is_utility(const struct image *image) {
    uint64_t size = 0;
    for (size_t i = 0; i < image->count; i++)
        if (!object_is_runtime(image->objects[i]))
            size += object_file(image->objects[i])->size;
    return size <= LARGEST_UTILITY &&
           !text_starts_with(object_path(image->objects[0]), "/usr/local/");
}

// Cargo builds each crate's build script, and Go some of its own commands, beside the user's.
static bool is_step_of_build(const struct object *program) {
    const char *name = object_short_name(program);
    struct slice package = go_build_line(program, "path");
    return is_listed("build-script-* build_script_*", name, strlen(name)) ||
           is_listed("cmd/*", package.data, package.length);
}

// ---- Verdicts ----

static bool is_meant_in_role(struct programs *programs, const struct image *image) {
    struct object *program = image->objects[0];
    if (image->role == ROLE_ATTACHED)
        return true;
    if (image->role == ROLE_DESCENDANT)
        read_command(programs);
    bool named = image->role == ROLE_STARTED || has_name(&programs->arguments, program);
    if (!object_is_installed(program))
        return named || !is_step_of_build(program);
    if (!named && (!has_name(&programs->scripted, program) ||
                   is_compiler(object_short_name(program)) || is_utility(image)))
        return false;
    return !is_launcher(program);
}

bool program_is_meant(struct programs *programs, const struct image *image) {
    struct object *program = image->objects[0];
    struct verdict *verdict = map_get(&programs->verdicts, (uintptr_t)program);
    if (!verdict) {
        verdict = NEW(struct verdict);
        map_put(&programs->verdicts, (uintptr_t)program, verdict);
        verdict->name = str_copy(object_short_name(program));
        VEC_PUSH(&programs->seen, verdict);
    }
    if (!verdict->meant && !(verdict->roles_tried & 1U << image->role))
        verdict->meant = is_meant_in_role(programs, image);
    verdict->roles_tried |= 1U << image->role;
    return verdict->meant;
}

void programs_list_passed_over(const struct programs *programs, name_list *names) {
    AUTO(text_map_deinit) struct text_map listed = {0};
    VEC_FOREACH (verdict, &programs->seen) {
        const char *name = (*verdict)->name;
        if (!(*verdict)->meant && !text_map_get(&listed, name, strlen(name))) {
            text_map_put(&listed, name, strlen(name), &listed);
            VEC_PUSH(names, name);
        }
    }
}
