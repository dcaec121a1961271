#include "plan/planner.h"

#include "base/json.h"
#include "base/task.h"
#include "plan/function_sites.h"
#include "plan/marks.h"
#include "plan/runtime_hooks.h"
#include "runtimes/go_runtime.h"

static struct error *read_options(struct planner *planner) {
    const struct plan_options *options = &planner->options;
    for (size_t i = 0; i < options->headers.count; i++)
        TRY(declarations_add_header(planner->declarations, options->headers.items[i],
                                    options->user));
    TRY(selection_parse(planner));
    TRY(marks_parse(planner));
    TRY(value_planner_create(&options->values, planner->declarations, &planner->values));
    return selection_parse_implied(planner);
}

struct error *planner_create(const struct plan_options *options, struct planner **result) {
    AUTO(planner_destroyp) struct planner *planner = NEW(struct planner);
    planner->options = *options;
    planner->declarations = declarations_create();
    TRY(read_options(planner));
    *result = TAKE(planner);
    return NULL;
}

static void planned_file_deinit(struct planned_file *file) {
    code_destroy(file->code);
    debug_info_destroy(file->debug_info);
    map_deinit(&file->functions);
    map_deinit(&file->plans);
}

void planner_destroy(struct planner *planner) {
    if (!planner)
        return;
    value_planner_destroy(planner->values);
    MAP_FOREACH (slot, &planner->files)
        planned_file_deinit(slot->value);
    map_deinit(&planner->files);
    declarations_destroy(planner->declarations);
    vec_deinit(&planner->wanted);
    vec_deinit(&planner->implied);
    vec_deinit(&planner->excluded);
    vec_deinit(&planner->sources);
    vec_deinit(&planner->marks);
    vec_deinit(&planner->skipped);
    arena_deinit(&planner->arena);
    free(planner);
}

unsigned planner_goroutine_id_offset(struct planned_file *file) {
    if (!file->goroutine_id_offset)
        file->goroutine_id_offset = go_goroutine_id_offset(file->object, file->debug_info);
    return file->goroutine_id_offset;
}

struct planned_file *planner_file(struct planner *planner, struct object *object) {
    struct planned_file *file = map_get(&planner->files, (uintptr_t)object);
    if (!file) {
        file = ARENA_NEW(&planner->arena, struct planned_file);
        file->object = object;
        file->debug_info = debug_info_create(object);
        file->code = code_create(object);
        map_put(&planner->files, (uintptr_t)object, file);
    }
    return file;
}

void planner_note_option_error(struct planner *planner, struct error *error) {
    if (planner->option_error)
        error_destroy(error);
    else
        planner->option_error = error;
}

void planner_skip(struct planner *planner, const struct planned_file *file, const char *name,
                  const char *why) {
    VEC_PUSH(&planner->skipped, (struct skipped_function){name, object_path(file->object),
                                                          arena_string(&planner->arena, why)});
}

const struct skipped_function *planner_skipped(struct planner *planner, size_t *count) {
    *count = planner->skipped.count;
    return planner->skipped.items;
}

void skipped_function_add_json(struct buf *out, const struct skipped_function *function) {
    json_add_comma(out);
    buf_add_char(out, '{');
    json_put_string(out, "name", function->name);
    json_put_string(out, "file", function->file);
    json_put_string(out, "why", function->why);
    buf_add_char(out, '}');
}

// Every file is searched from end to end, and none needs another, so two threads share them out.
struct search {
    VEC(struct code *) files;
    _Atomic size_t taken;
};

static void search_files(void *context) {
    struct search *search = context;
    for (size_t next; (next = search->taken++) < search->files.count;)
        code_hazards(search->files.items[next]);
}

static void search_new_files(struct planner *planner, const struct image *image) {
    struct search search = {0};
    for (size_t i = 0; i < image->count; i++) {
        struct planned_file *file = planner_file(planner, image->objects[i]);
        if (!file->searched)
            VEC_PUSH(&search.files, file->code);
        file->searched = true;
    }
    struct task helper = {0};
    if (search.files.count > 1)
        task_start(&helper, search_files, &search);
    search_files(&search);
    task_finish(&helper);
    vec_deinit(&search.files);
}

struct hazards planner_hazards(struct planner *planner, const struct image *image) {
    search_new_files(planner, image);
    struct hazards all = {.kinds = HAZARD_ALWAYS};
    for (size_t i = 0; i < image->count; i++) {
        struct planned_file *file = planner_file(planner, image->objects[i]);
        struct hazards own = code_hazards(file->code);
        if (own.evidence && !file->evidence)
            file->evidence = arena_format(&planner->arena, "%s %s", object_short_name(file->object),
                                          own.evidence);
        all.kinds |= own.kinds;
        all.evidence = all.evidence ?: file->evidence;
    }
    if (planner->options.ret_exits_only)
        all.kinds |= HAZARD_FORBIDDEN;
    return all;
}

// Only the default selection makes a file's plan depend on the program that loaded it.
static uint64_t plan_key(const struct planner *planner, const struct image *image) {
    return planner_uses_default(planner) ? (uintptr_t)image->objects[0] : 0;
}

const struct file_plan *planner_known_plan(struct planner *planner, const struct image *image,
                                           struct object *object) {
    return map_get(&planner_file(planner, object)->plans, plan_key(planner, image));
}

static void plan_fixed_sites(struct planner *planner, struct planned_file *file) {
    if (file->has_fixed_sites)
        return;
    file->has_fixed_sites = true;
    file->marks = marks_plan(planner, file);
    file->hooks = runtime_hooks_plan(planner, file);
    file->loader = runtime_hooks_plan_loader(planner, file);
}

struct error *planner_plan_file(struct planner *planner, const struct image *image,
                                struct object *object, const struct file_plan **result) {
    if ((*result = planner_known_plan(planner, image, object)))
        return NULL;
    struct planned_file *file = planner_file(planner, object);
    plan_fixed_sites(planner, file);

    AUTO(vec_deinit) choice_list choices = {0};
    AUTO(vec_deinit) function_plan_list functions = {0};
    selection_choose(planner, image, file, &choices);
    if (choices.count)
        plan_functions(planner, file, &choices, image, &functions);

    struct file_plan *plan = ARENA_NEW(&planner->arena, struct file_plan);
    *plan = (struct file_plan){
        .object = object,
        .functions = functions.count ? ARENA_ITEMS(&planner->arena, &functions) : NULL,
        .function_count = functions.count,
        .marks = file->marks,
        .hooks = file->hooks,
        .loader = file->loader,
    };
    map_put(&file->plans, plan_key(planner, image), plan);
    *result = plan;
    return TAKE(planner->option_error);
}

struct error *planner_plan_image(struct planner *planner, const struct image *image) {
    search_new_files(planner, image);
    const struct file_plan *plan;
    for (size_t i = 0; i < image->count; i++)
        TRY(planner_plan_file(planner, image, image->objects[i], &plan));
    return NULL;
}
