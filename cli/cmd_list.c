#include <errno.h>
#include <limits.h>
#include <stdio.h>

#include "base/map.h"
#include "base/text.h"
#include "binary/libraries.h"
#include "binary/root.h"
#include "cli/console.h"
#include "cli/listing.h"
#include "cli/shared_options.h"
#include "target/mappings.h"
#include "target/program.h"

// The files of a program or a process, the main one first.
struct loaded_files {
    struct debug_search search;
    char root[32];
    VEC(struct object *) objects;
    struct object *program; // the first of them
};

static void loaded_files_deinit(struct loaded_files *files) {
    VEC_FOREACH (object, &files->objects)
        object_destroy(*object);
    vec_deinit(&files->objects);
}

// Takes over `fd`.
static struct error *add_file(struct loaded_files *files, int fd, const char *path) {
    struct object *object;
    TRY(object_open(fd, path, &files->search, &object));
    VEC_PUSH(&files->objects, object);
    files->program = files->program ?: object;
    return NULL;
}

static struct error *add_path(struct loaded_files *files, const char *path) {
    int fd = open_in_root(NULL, path);
    return fd < 0 ? error_errno(errno, "can't open %s", path) : add_file(files, fd, path);
}

// A library that can't be read is left out, with a word on why.
static void say_left_out(struct error *error) {
    if (error)
        console_say(error_message(error));
    error_destroy(error);
}

// A name that is no file here is sought as a command.
static struct error *find_executable(const char *name, char **executable) {
    AUTO_FREE char *command = NULL;
    if (!strchr(name, '/') && access(name, F_OK) != 0)
        TRY(program_find(name, &command));
    const char *path = command ?: name;
    TRY(program_executable(path, executable));
    if (!text_equal(path, *executable))
        notice(console_notices(false), NOTICE_INFO,
               "%s is a script, so this is its interpreter, %s", path, *executable);
    return NULL;
}

static struct error *load_program(const char *name, struct loaded_files *files) {
    AUTO_FREE char *executable = NULL;
    TRY(find_executable(name, &executable));
    TRY(add_path(files, executable));
    AUTO(vec_deinit) path_list libraries = {0};
    libraries_find(files->program, NULL, getenv("LD_LIBRARY_PATH"), getenv("LD_PRELOAD"),
                   &libraries);
    VEC_FOREACH (path, &libraries) {
        say_left_out(add_path(files, *path));
        free(*path);
    }
    return NULL;
}

static struct error *add_mapping(struct loaded_files *files, const struct mappings *mappings,
                                 const struct mapping *mapping) {
    int fd;
    TRY(mapping_open(mappings, mapping, &fd));
    return add_file(files, fd, mapping->path);
}

static struct error *load_process(const struct arguments *arguments, struct loaded_files *files) {
    uint64_t pid = 0;
    TRY(arguments_count(arguments, "pid", &pid));
    if (!pid || pid > INT_MAX)
        return error_create("there is no process %s", arguments_value(arguments, "pid"));
    AUTO(mappings_deinit) struct mappings mappings = {0};
    TRY(mappings_init((pid_t)pid, &mappings));
    if (!mappings.list.count)
        return error_create("process %d runs no program: it is a kernel thread or a zombie",
                            (pid_t)pid);
    snprintf(files->root, sizeof files->root, "/proc/%d/root", mappings.pid);
    files->search.root = files->root;

    AUTO(text_map_deinit) struct text_map seen = {0};
    VEC_FOREACH (mapping, &mappings.list) {
        if (text_map_get(&seen, mapping->path, strlen(mapping->path)))
            continue;
        text_map_put(&seen, mapping->path, strlen(mapping->path), mapping);
        struct error *error = add_mapping(files, &mappings, mapping);
        if (!files->program)
            return error;
        say_left_out(error);
    }
    return NULL;
}

static struct error *load_files(const struct arguments *arguments, struct loaded_files *files) {
    const char *name = arguments_operand(arguments, 0);
    if (!name == !arguments_value(arguments, "pid"))
        return error_create("list takes either a FILE or --pid PID");
    files->search.debuginfod = arguments_flag(arguments, "debuginfod");
    files->search.notices = console_notices(false);
    return name ? load_program(name, files) : load_process(arguments, files);
}

// A library is never a main program, so its default is all of its functions.
static bool is_library(const struct object *object) {
    return object_soname(object) ||
           (!object_interpreter(object) && strstr(basename(object_path(object)), ".so"));
}

static struct error *plan_files(struct listing *listing, const struct image *image) {
    listing->hazards = planner_hazards(listing->planner, image);
    for (size_t i = 0; i < image->count; i++) {
        const struct file_plan *plan;
        TRY(planner_plan_file(listing->planner, image, image->objects[i], &plan));
        if (plan->function_count || plan->marks.count)
            VEC_PUSH(&listing->files, plan);
    }
    struct error *misses = planner_check_matches(listing->planner, image);
    size_t skipped;
    planner_skipped(listing->planner, &skipped);
    if (misses && !listing->files.count && !skipped)
        return misses;
    say_left_out(misses);
    planner_explain_choice(listing->planner, image);
    return NULL;
}

static struct error *print_plan(struct planner *planner, const struct image *image, bool json) {
    struct listing listing = {.planner = planner};
    AUTO(buf_deinit) struct buf out = {0};
    struct error *error = plan_files(&listing, image);
    if (!error)
        (json ? listing_add_json : listing_add_text)(&out, &listing);
    vec_deinit(&listing.files);
    return error ?: console_print(buf_slice(&out));
}

static struct error *run_list(const struct arguments *arguments, int *status) {
    (void)status;
    struct plan_options options = {.notices = console_notices(false)};
    TRY(plan_options_from_arguments(arguments, &options));
    options.values.vectors = true;
    AUTO(loaded_files_deinit) struct loaded_files files = {0};
    TRY(load_files(arguments, &files));
    struct image image = {files.objects.items, files.objects.count};
    options.whole_main_file = is_library(files.program);

    AUTO(planner_destroyp) struct planner *planner = NULL;
    TRY(planner_create(&options, &planner));
    return print_plan(planner, &image, arguments_flag(arguments, "json"));
}

static const struct option_group list_options = {
    "What to list",
    (const struct option_spec[]){
        {"pid", 'p', "PID", "the files that this process has loaded", NULL},
        {"json", 0, NULL, "print JSON", NULL},
        {0},
    },
};

static const struct command list_command = {
    .name = "list",
    .order = 30,
    .operands = "(FILE | --pid PID)",
    .summary = "show what can be traced, how it would be probed and at what cost",
    .description =
        "Shows the functions that `run` or `attach` would probe with the same options, in a "
        "program "
        "and its libraries: signature, source line, kind of exit and the reason for it, and about "
        "what a call would cost. A stepped probe is one whose instruction the kernel can't "
        "emulate. "
        "FILE may be a command, a library (all of its functions) or a script (its interpreter). "
        "Nothing is run, and root is not needed.",
    .examples = "# What `tracer run -- ./app` would record\n"
                "tracer list ./app\n"
                "# Some functions of a library in a running process\n"
                "tracer list --pid 4242 -f 'libsqlite3:sqlite3_prepare*'\n",
    .groups = (const struct option_group *const[]){&list_options, &selection_options,
                                                   &value_options, NULL},
    .max_operands = 1,
    .run = run_list,
};
REGISTER_COMMAND(list_command);
