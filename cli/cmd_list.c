#include "base/text.h"
#include "cli/console.h"
#include "cli/listing/listing.h"
#include "cli/shared_options.h"
#include "target/objects.h"
#include "target/program.h"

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

static struct error *load_program(struct objects *objects, const char *name, object_list *files) {
    AUTO_FREE char *executable = NULL;
    TRY(find_executable(name, &executable));
    TRY(objects_add_program(objects, executable, files));
    objects_add_needed(objects, 0, files);
    return NULL;
}

static struct error *load_process(struct objects *objects, const struct arguments *arguments,
                                  object_list *files) {
    pid_t pid = 0;
    TRY(parse_pid(arguments_value(arguments, OPT_PID), &pid));
    AUTO(mappings_deinit) struct mappings mappings = {0};
    TRY(mappings_init(pid, &mappings));
    if (!mappings.list.count)
        return error_create("process %d runs no program: it is a kernel thread or a zombie", pid);
    return objects_add_mapped(objects, &mappings, files);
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
    if (misses)
        console_say(error_message(misses));
    error_destroy(misses);
    planner_explain_choice(listing->planner, image);
    return NULL;
}

static struct error *print_plan(struct planner *planner, const struct image *image, bool chosen,
                                bool json) {
    struct listing listing = {planner, image, .shows_usdt = !chosen};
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
    options.only_listing = true;
    struct debug_search search = {.debuginfod = arguments_flag(arguments, OPT_DEBUGINFOD),
                                  .notices = options.notices};
    AUTO(objects_destroyp) struct objects *objects = objects_create(&search);
    AUTO(vec_deinit) object_list files = {0};
    const char *name = arguments_operand(arguments, 0);
    if (!name == !arguments_value(arguments, OPT_PID))
        return error_create("list takes either a FILE or --pid PID");
    TRY(name ? load_program(objects, name, &files) : load_process(objects, arguments, &files));
    struct image image = {.objects = files.items, .count = files.count, .role = ROLE_ATTACHED};
    options.whole_main_file = files.count && is_library(files.items[0]);

    AUTO(planner_destroyp) struct planner *planner = NULL;
    TRY(planner_create(&options, &planner));
    bool chosen = options.functions.count || options.sources.count || options.signatures.count ||
                  options.marks.count;
    return print_plan(planner, &image, chosen, arguments_flag(arguments, OPT_JSON));
}

static const struct option_group list_options = {
    "What to list",
    (const struct option_spec[]){
        {OPT_PID, "pid", 'p', "PID", "the files that this process has loaded", NULL},
        {OPT_JSON, "json", 0, NULL, "print JSON", NULL},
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
        "program and its libraries: signature, source line, kind of exit and the reason for it, "
        "and about what a call would cost. A stepped probe is one whose instruction the kernel "
        "can't emulate. FILE may be a command, a library (all of its functions) or a script (its "
        "interpreter). With no choice of functions or marks, USDT probes are shown too. Nothing is "
        "run, and root is not needed.",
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
