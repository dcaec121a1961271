#include "plan/planner.h"

#include "base/json.h"
#include "base/task.h"
#include "plan/functions.h"
#include "plan/marks.h"
#include "plan/runtime_hooks.h"
#include "plan/sites.h"
#include "runtimes/go_runtime.h"

// What is selected in one file for one main program, and the plan once it has been made.
struct file_choice {
    struct file_selection selection; // emptied when the plan is made
    bool selects;
    const struct file_plan *plan;
};

static struct error *read_signatures(struct planner *planner) {
    struct strings texts = planner->options.signatures;
    for (size_t i = 0; i < texts.count; i++) {
        const struct prototype *prototype;
        TRY(declarations_add_signature(planner->declarations, texts.items[i], &prototype));
        TRY(selection_add_declared(&planner->selection, prototype->name));
    }
    return NULL;
}

static struct error *read_stacks(struct planner *planner) {
    struct strings names = planner->options.stacks;
    for (size_t i = 0; i < names.count; i++) {
        struct pattern pattern;
        TRY(error_wrap(pattern_parse(&planner->arena, names.items[i], &pattern), "--stack"));
        VEC_PUSH(&planner->stacks, pattern);
    }
    return selection_add_implied(&planner->selection, names);
}

static struct error *read_options(struct planner *planner) {
    const struct plan_options *options = &planner->options;
    for (size_t i = 0; i < options->headers.count; i++)
        TRY(declarations_add_header(planner->declarations, options->headers.items[i],
                                    options->user));
    TRY(selection_add(&planner->selection, options->functions, options->excludes,
                      options->sources));
    TRY(read_signatures(planner));
    TRY(marks_parse(planner));
    TRY(read_stacks(planner));
    TRY(value_planner_create(&options->values, planner->declarations, &planner->values));
    TRY(selection_add_roots(&planner->selection, options->values.unders));
    return selection_add_implied(&planner->selection, value_planner_functions(planner->values));
}

struct error *planner_create(const struct plan_options *options, struct planner **result) {
    AUTO(planner_destroyp) struct planner *planner = NEW(struct planner);
    planner->options = *options;
    planner->programs.command = options->command;
    planner->declarations = declarations_create();
    TRY(read_options(planner));
    *result = TAKE(planner);
    return NULL;
}

static void planned_file_deinit(struct planned_file *file) {
    code_destroy(file->code);
    debug_info_destroy(file->debug_info);
    map_deinit(&file->functions);
    MAP_FOREACH (slot, &file->choices)
        file_selection_deinit(&((struct file_choice *)slot->value)->selection);
    map_deinit(&file->choices);
    map_deinit(&file->semaphores);
}

void planner_destroy(struct planner *planner) {
    if (!planner)
        return;
    value_planner_destroy(planner->values);
    MAP_FOREACH (slot, &planner->files)
        planned_file_deinit(slot->value);
    map_deinit(&planner->files);
    map_deinit(&planner->read_lists);
    declarations_destroy(planner->declarations);
    selection_deinit(&planner->selection);
    programs_deinit(&planner->programs);
    map_deinit(&planner->explained);
    vec_deinit(&planner->marks);
    text_map_deinit(&planner->inlined_names);
    vec_deinit(&planner->stacks);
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

void planner_forget_file(struct planner *planner, struct object *object) {
    struct planned_file *file = map_remove(&planner->files, (uintptr_t)object);
    if (!file)
        return;
    value_planner_forget_file(planner->values, object);
    planned_file_deinit(file);
}

void planner_note_option_error(struct planner *planner, struct error *error) {
    if (planner->option_error)
        error_destroy(error);
    else
        planner->option_error = error;
}

void planner_skip(struct planner *planner, const struct planned_file *file, const char *name,
                  const char *why) {
    VEC_PUSH(&planner->skipped, (struct skipped_function){arena_string(&planner->arena, name),
                                                          object_path(file->object),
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

// ---- What is selected ----

static enum default_choice default_for(struct planner *planner, const struct image *image) {
    if (planner->options.no_calls || !selection_uses_default(&planner->selection))
        return DEFAULT_NOTHING;
    if (planner->options.whole_main_file)
        return DEFAULT_WHOLE_FILE;
    bool meant = planner->options.all_programs || program_is_meant(&planner->programs, image);
    return meant ? DEFAULT_OWN_CODE : DEFAULT_NOTHING;
}

bool planner_uses_default(struct planner *planner, const struct image *image) {
    return default_for(planner, image) == DEFAULT_OWN_CODE;
}

static struct file_choice *choose(struct planner *planner, const struct image *image,
                                  struct planned_file *file) {
    // Only the default makes the choice in a file depend on the program that loaded it.
    enum default_choice by_default = default_for(planner, image);
    uint64_t key = by_default == DEFAULT_NOTHING ? 0 : (uintptr_t)image->objects[0];
    key |= image->shadow_stack; // such a process has plans of its own
    struct file_choice *choice = map_get(&file->choices, key);
    if (choice)
        return choice;
    choice = ARENA_NEW(&planner->arena, struct file_choice);
    map_put(&file->choices, key, choice);
    choice->selection = (struct file_selection){
        .object = file->object, .debug_info = file->debug_info, .code = file->code};
    selection_choose(&planner->selection, image, by_default, &choice->selection);
    VEC_FOREACH (refusal, &choice->selection.refusals)
        planner_skip(planner, file, refusal->name, refusal->why);
    choice->selects = choice->selection.choices.count > 0;
    return choice;
}

static bool selects_any(struct planner *planner, const struct image *image) {
    for (size_t i = 0; i < image->count; i++)
        if (choose(planner, image, planner_file(planner, image->objects[i]))->selects)
            return true;
    return false;
}

static const struct file_plan *idle_plan(struct planner *planner, const struct image *image,
                                         struct planned_file *file);

static bool has_inlined_copies(struct planner *planner, const struct image *image) {
    for (size_t i = 0; i < image->count; i++) {
        value_planner_turn_to(planner->values, image->objects[i]);
        if (idle_plan(planner, image, planner_file(planner, image->objects[i]))->marks.count)
            return true;
    }
    return false;
}

bool planner_wants_program(struct planner *planner, const struct image *image) {
    if (planner->marks.count || default_for(planner, image) != DEFAULT_NOTHING)
        return true;
    return selection_has_patterns(&planner->selection) &&
           (image_may_load_more(image) || selects_any(planner, image) ||
            has_inlined_copies(planner, image));
}

// ---- Hazards ----

// Every file is searched from end to end, and none needs another, so two threads share them out.
struct search {
    VEC(struct planned_file *) files;
    _Atomic size_t taken;
};

static void search_files(void *context) {
    struct search *search = context;
    for (size_t next; (next = search->taken++) < search->files.count;) {
        code_hazards(search->files.items[next]->code);
        object_trim(search->files.items[next]->object);
    }
}

static void search_new_files(struct planner *planner, const struct image *image) {
    struct search search = {0};
    for (size_t i = 0; i < image->count; i++) {
        struct planned_file *file = planner_file(planner, image->objects[i]);
        if (!file->searched)
            VEC_PUSH(&search.files, file);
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
    if (!selects_any(planner, image))
        return (struct hazards){0};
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
    if (image->shadow_stack)
        all.kinds |=
            HAZARD_SHADOW_STACK | (planner->options.shadow_stack_uretprobes ? 0 : HAZARD_FORBIDDEN);
    return all;
}

// ---- Plans ----

const struct file_plan *planner_known_plan(struct planner *planner, const struct image *image,
                                           struct object *object) {
    return choose(planner, image, planner_file(planner, object))->plan;
}

// The plan for a process in which no function is selected.
static const struct file_plan *idle_plan(struct planner *planner, const struct image *image,
                                         struct planned_file *file) {
    if (!file->idle_plan) {
        // Where inlined copies are sought depends on which names the files define.
        for (size_t i = 0; selection_has_patterns(&planner->selection) && i < image->count; i++)
            choose(planner, image, planner_file(planner, image->objects[i]));
        file->marks =
            marks_plan(planner, image, file, &choose(planner, image, file)->selection.choices);
        struct file_plan plan = {.object = file->object, .marks = file->marks};
        file->idle_plan = arena_copy(&planner->arena, &plan, sizeof plan);
    }
    return file->idle_plan;
}

static const struct file_plan *idle_plan_for(struct planner *planner, const struct image *image,
                                             struct planned_file *file) {
    if (!image->shadow_stack)
        return idle_plan(planner, image, file);
    if (!file->shadow_stack_idle_plan) {
        struct file_plan plan = *idle_plan(planner, image, file);
        plan.marks = site_list_without_calls(planner, file, plan.marks);
        file->shadow_stack_idle_plan = arena_copy(&planner->arena, &plan, sizeof plan);
    }
    return file->shadow_stack_idle_plan;
}

static const struct file_plan *make_plan(struct planner *planner, const struct image *image,
                                         struct planned_file *file, struct file_choice *choice) {
    struct file_plan plan = *idle_plan_for(planner, image, file);
    search_new_files(planner, image);
    if (!file->has_hooks)
        file->hooks = runtime_hooks_plan(planner, file);
    file->has_hooks = true;
    plan.hooks =
        image->shadow_stack ? site_list_without_calls(planner, file, file->hooks) : file->hooks;
    if (choice->selects)
        functions_plan(planner, image, file, &choice->selection, &plan);
    planner_note_option_error(planner, value_planner_check_filters(planner->values));
    file_selection_deinit(&choice->selection);
    return arena_copy(&planner->arena, &plan, sizeof plan);
}

struct error *planner_plan_file(struct planner *planner, const struct image *image,
                                struct object *object, const struct file_plan **result) {
    struct planned_file *file = planner_file(planner, object);
    value_planner_turn_to(planner->values, object);
    bool selects = selects_any(planner, image);
    struct file_choice *choice = choose(planner, image, file);
    if (selects && !choice->plan) {
        choice->plan = make_plan(planner, image, file, choice);
        object_trim(object);
    }
    *result = selects ? choice->plan : idle_plan_for(planner, image, file);
    return TAKE(planner->option_error);
}

struct error *planner_plan_image(struct planner *planner, const struct image *image) {
    const struct file_plan *plan;
    for (size_t i = 0; i < image->count; i++)
        TRY(planner_plan_file(planner, image, image->objects[i], &plan));
    return NULL;
}
