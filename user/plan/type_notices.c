#include "plan/type_notices.h"

#include "base/text.h"
#include "base/units.h"
#include "format/name_pattern.h"

enum {
    NAMES_SHOWN = 3,
    LONG_NAME = 60,
    NOTICES_SHOWN = 3, // in a run, of each kind, about functions that are named exactly
};

typedef VEC(const struct function_plan *) plan_list;

// The functions that a notice is about.
struct group {
    plan_list functions; // those that are named exactly come first
    size_t named;
};

static void group_deinit(struct group *group) {
    vec_deinit(&group->functions);
}

static struct group group_of(const struct file_plan *plan,
                             bool (*belongs)(const struct function_plan *)) {
    struct group group = {0};
    for (size_t i = 0; i < plan->function_count; i++)
        if (plan->functions[i]->named && belongs(plan->functions[i]))
            VEC_PUSH(&group.functions, plan->functions[i]);
    group.named = group.functions.count;
    for (size_t i = 0; i < plan->function_count; i++)
        if (!plan->functions[i]->named && belongs(plan->functions[i]))
            VEC_PUSH(&group.functions, plan->functions[i]);
    return group;
}

// A long name loses its template arguments.
static void add_name(struct buf *out, const char *name) {
    if (strlen(name) > LONG_NAME)
        name_add_plain(out, name);
    else
        buf_add_text(out, name);
}

static void add_names(struct buf *out, const char *const *names, size_t count) {
    for (size_t i = 0; i < count && i < NAMES_SHOWN; i++) {
        buf_add_text(out, !i ? "" : i + 1 == count ? " and " : ", ");
        add_name(out, names[i]);
    }
    if (count > NAMES_SHOWN)
        buf_printf(out, " and %s more", format_count(count - NAMES_SHOWN).text);
}

static void add_group(struct buf *out, const struct group *group) {
    if (!group->named && group->functions.count > NAMES_SHOWN) {
        buf_printf(out, "%s functions", format_count(group->functions.count).text);
        return;
    }
    const char *names[NAMES_SHOWN] = {0};
    for (size_t i = 0; i < group->functions.count && i < NAMES_SHOWN; i++)
        names[i] = group->functions.items[i]->name;
    add_names(out, names, group->functions.count);
}

// `*shown` counts the notices of this kind that the user has seen.
static enum notice_level level_for(const struct group *group, unsigned *shown) {
    if (*shown >= (group->named ? NOTICES_SHOWN : 1))
        return NOTICE_DETAIL;
    ++*shown;
    return NOTICE_INFO;
}

// ---- No types ----

static bool is_untyped(const struct function_plan *function) {
    return !function->signature;
}

static void add_cause(struct buf *out, const struct planner *planner, struct planned_file *file) {
    struct object *object = file->object;
    if (debug_info_lacks_split_files(file->debug_info)) {
        buf_add_text(out, "some of its split debug information is missing or can't be used");
    } else if (object_dwarf(object)) {
        buf_printf(out, "the debug information in %s does not describe them; build them with -g",
                   object_dwarf_path(object));
    } else if (object_go_version(object)) {
        buf_add_text(out, "it was linked without debug information, as `go run` and `go test` do; "
                          "build it with `go build` or `go test -c`, without -ldflags=-s or -w"
                          "\n  or give `go test` -ldflags='-s=false -w=false', or give --signature "
                          "'func pkg.Name(id int) error'");
    } else {
        object_add_why_no_dwarf(out, object);
        buf_add_text(out, "\n  build it with -g, install its debug package, or give --signature or "
                          "--header");
    }
    if (object_go_version(object) && planner->options.values.fail_ifs.count)
        buf_add_text(out, "\n  --fail-if is not applied to them");
}

static void tell_untyped(struct planner *planner, struct planned_file *file,
                         const struct file_plan *plan) {
    AUTO(group_deinit) struct group group = group_of(plan, is_untyped);
    // No debug information is sought for a stripped program's calls into the runtime.
    if (!group.functions.count ||
        (object_is_runtime(file->object) && group.functions.items[0]->program_calls_only))
        return;
    AUTO(buf_deinit) struct buf text = {0};
    buf_add_text(&text, "no types for ");
    add_group(&text, &group);
    buf_printf(&text, " in %s, so raw registers are shown as arguments and results\n  ",
               object_path(file->object));
    add_cause(&text, planner, file);
    // Most programs hold a few functions in assembly or from a static library.
    bool matters = group.named || group.functions.count > plan->function_count / 2;
    notice(planner->options.notices,
           matters ? level_for(&group, &planner->untyped_told) : NOTICE_DETAIL, "%s",
           buf_text(&text));
}

// ---- Folded code ----

static bool is_folded(const struct function_plan *function) {
    return function->also.count;
}

static void tell_folded(struct planner *planner, const struct file_plan *plan) {
    AUTO(group_deinit) struct group group = group_of(plan, is_folded);
    if (!group.functions.count)
        return;
    AUTO(buf_deinit) struct buf text = {0};
    size_t count = group.functions.count, shown = 0;
    for (; shown < count && shown < NAMES_SHOWN; shown++) {
        const struct function_plan *function = group.functions.items[shown];
        buf_add_text(&text, "\n  ");
        add_name(&text, function->name);
        buf_add_text(&text, " is also ");
        add_names(&text, function->also.items, function->also.count);
    }
    if (count > shown)
        buf_printf(&text, "\n  and so for %s more; `tracer list` shows them",
                   format_count(count - shown).text);
    notice(planner->options.notices, level_for(&group, &planner->folded_told),
           "in %s, functions with equal code were folded into one, so their calls can't be told "
           "apart and only the values that they agree on are shown%s",
           object_path(plan->object), buf_text(&text));
}

void type_notices_give(struct planner *planner, const struct image *image) {
    for (size_t i = 0; i < image->count; i++) {
        struct planned_file *file = planner_file(planner, image->objects[i]);
        const struct file_plan *plan =
            file->types_told ? NULL : planner_known_plan(planner, image, file->object);
        if (!plan || !plan->function_count)
            continue;
        file->types_told = true;
        tell_untyped(planner, file, plan);
        tell_folded(planner, plan);
    }
}
