// Says what the planner chose, and what it could not find or probe.
#include "base/text.h"
#include "base/units.h"
#include "plan/planner_state.h"
#include "plan/type_notices.h"
#include "select/near_misses.h"

enum {
    NAMES_SHOWN = 5,
    PROGRAMS_EXPLAINED = 4, // the choice in later ones goes to the log alone
};

// ---- What matches nothing ----

static void start_miss(struct buf *out) {
    if (out->length)
        buf_add_char(out, '\n');
}

static void add_image(struct buf *out, const struct image *image) {
    size_t libraries = image->count - 1;
    buf_printf(out, " in %s", object_path(image->objects[0]));
    if (libraries == 1)
        buf_add_text(out, " or its library");
    else if (libraries)
        buf_printf(out, " or its %zu libraries", libraries);
}

static bool covers_any(const struct pattern *pattern, const struct image *image) {
    for (size_t i = 0; i < image->count; i++)
        if (pattern_covers(pattern, image->objects[i]))
            return true;
    return false;
}

static void add_hints(struct buf *out, const struct image *image, const struct pattern *pattern) {
    struct object *program = image->objects[0];
    AUTO(buf_deinit) struct buf near = {0};
    near_misses_add(&near, pattern, image);
    if (near.length) {
        buf_printf(out, "\n  did you mean %s?", buf_text(&near));
        if (pattern->glob && !pattern->object)
            buf_add_text(out,
                         "\n  a glob reaches the language's runtime only by name, as in libc:*");
        return;
    }
    if (pattern_covers(pattern, program) && object_is_stripped(program))
        buf_printf(out, "\n  %s is stripped, so only its exported functions have names",
                   object_short_name(program));
    if (covers_any(pattern, image))
        buf_printf(out, "\n  `tracer list %s -f '%.*s*'` shows them all", object_path(program),
                   (int)(pattern->name - pattern->text), pattern->text);
}

static void add_pattern_miss(struct buf *out, const struct image *image,
                             const struct pattern *pattern) {
    start_miss(out);
    buf_printf(out, "no function matches '%s'", pattern->text);
    add_image(out, image);
    if (!covers_any(pattern, image))
        buf_printf(out, "\n  none of those files is %s", pattern->object);
    add_hints(out, image, pattern);
}

static void add_place_miss(struct buf *out, const struct image *image, const char *what,
                           const char *text, bool needs_dwarf) {
    start_miss(out);
    buf_printf(out, "%s '%s'", what, text);
    add_image(out, image);
    if (needs_dwarf && !object_dwarf(image->objects[0]))
        buf_printf(out, "\n  %s has no debug information; build it with -g",
                   object_short_name(image->objects[0]));
}

static void add_mark_miss(struct buf *out, const struct image *image, const struct mark *mark) {
    if (mark->kind == MARK_OFFSET) {
        add_pattern_miss(out, image, &mark->function);
        return;
    }
    add_place_miss(out, image,
                   mark->kind == MARK_USDT ? "there is no probe" : "there is no code for",
                   mark->text, mark->kind == MARK_LINE);
    if (mark->kind == MARK_ADDRESS)
        buf_printf(out, "\n  none of those files is %s", mark->function.object);
    if (mark->kind == MARK_USDT)
        buf_printf(out, "\n  `tracer list %s` shows its USDT probes",
                   object_path(image->objects[0]));
}

struct error *planner_check_matches(struct planner *planner, const struct image *image) {
    AUTO(buf_deinit) struct buf text = {0};
    VEC_FOREACH (pattern, &planner->selection.wanted)
        if (!pattern->matched && !pattern->inlined)
            add_pattern_miss(&text, image, pattern);
    VEC_FOREACH (pattern, &planner->selection.implied)
        if (!pattern->matched && !pattern->inlined)
            add_pattern_miss(&text, image, pattern);
    VEC_FOREACH (source, &planner->selection.sources)
        if (!source->matched)
            add_place_miss(&text, image, "no function's source file matches", source->text, true);
    VEC_FOREACH (mark, &planner->marks)
        if (!mark->matched)
            add_mark_miss(&text, image, mark);
    return text.length ? error_create("%s", buf_text(&text)) : NULL;
}

struct strings planner_unmatched(struct planner *planner) {
    AUTO(vec_deinit) VEC(const char *) texts = {0};
    VEC_FOREACH (pattern, &planner->selection.wanted)
        if (!pattern->matched && !pattern->inlined)
            VEC_PUSH(&texts, pattern->text);
    VEC_FOREACH (pattern, &planner->selection.implied)
        if (!pattern->matched && !pattern->inlined)
            VEC_PUSH(&texts, pattern->text);
    VEC_FOREACH (source, &planner->selection.sources)
        if (!source->matched)
            VEC_PUSH(&texts, source->text);
    VEC_FOREACH (mark, &planner->marks)
        if (!mark->matched)
            VEC_PUSH(&texts, mark->text);
    return (struct strings){texts.count ? ARENA_ITEMS(&planner->arena, &texts) : NULL, texts.count};
}

// ---- What was chosen ----

struct tally {
    size_t own, imported, left_out;
    const struct object *core; // the library that holds the program's code, if there is one
    VEC(const char *) inlined; // each name once
};

static void tally_deinit(struct tally *tally) {
    vec_deinit(&tally->inlined);
}

static void tally_file(struct tally *tally, const struct planner *planner,
                       const struct file_plan *plan) {
    AUTO(text_map_deinit) struct text_map seen = {0};
    tally->left_out += plan->left_out;
    for (size_t i = 0; i < plan->function_count; i++) {
        const struct function_plan *function = plan->functions[i];
        size_t length = strlen(function->name);
        if (function->inlined && !text_map_get(&seen, function->name, length) &&
            !text_map_get(&planner->inlined_names, function->name, length)) {
            text_map_put(&seen, function->name, length, tally);
            VEC_PUSH(&tally->inlined, function->name);
        }
        if (function->program_calls_only)
            tally->imported++;
        else
            tally->own++;
    }
}

static struct tally tally_image(struct planner *planner, const struct image *image) {
    struct tally tally = {0};
    for (size_t i = 0; i < image->count; i++) {
        const struct file_plan *plan = planner_known_plan(planner, image, image->objects[i]);
        if (plan)
            tally_file(&tally, planner, plan);
        if (plan && plan->function_count && image_has_as_core(image, image->objects[i]))
            tally.core = image->objects[i];
    }
    planner->left_out_told += tally.left_out;
    return tally;
}

static void add_functions(struct buf *out, size_t count, const char *kind) {
    buf_printf(out, "%s %sfunction%s", format_count(count).text, kind, text_plural(count));
}

static void add_default(struct buf *out, struct object *program, const struct tally *tally) {
    const char *path = object_path(program);
    if (tally->core) {
        buf_add_text(out, "chose ");
        add_functions(out, tally->own + tally->imported, "");
        buf_printf(out, " of %s and of %s, which holds its code", path,
                   object_short_name(tally->core));
    } else if (!object_is_stripped(program) && tally->left_out) {
        buf_printf(out, "chose %s of %s's own functions", format_count(tally->own).text, path);
    } else if (!object_is_stripped(program)) {
        buf_printf(out, "chose %s's own ", path);
        add_functions(out, tally->own, "");
    } else if (tally->own || tally->imported) {
        buf_printf(out, "%s is stripped, so chose ", path);
        if (tally->own) {
            buf_add_text(out, tally->left_out ? "" : "the ");
            add_functions(out, tally->own, "");
            buf_add_text(out, " that it exports and ");
        }
        buf_add_text(out, "its calls of ");
        add_functions(out, tally->imported, "library ");
    } else {
        buf_printf(out,
                   "%s is stripped and calls no library, so none of its functions has a name\n"
                   "  install its debug symbols, or try --debuginfod",
                   path);
    }
    if (!object_is_stripped(program) && !tally->left_out)
        buf_add_text(out, "; -f chooses others");
}

// Says why, and what brings them back.
static void add_left_out(struct buf *out, const struct planner *planner, size_t count) {
    buf_printf(out, "left out about %s more", format_count(count).text);
    if (planner->options.slow_links)
        buf_add_text(out, ", as this kernel removes probes slowly (-f NAME takes any of them)");
    else if (planner->options.max_sites)
        buf_add_text(out, " for their cost (-f NAME takes any of them, --max-overhead off all)");
    else
        buf_add_text(out, ", as a run has no room for so many probes (-f NAME takes any of them)");
}

static void explain_tally(struct planner *planner, const struct image *image,
                          const struct tally *tally, enum notice_level level) {
    AUTO(buf_deinit) struct buf text = {0};
    if (planner_uses_default(planner, image)) {
        add_default(&text, image->objects[0], tally);
        map_put(&planner->explained, (uintptr_t)image->objects[0], planner);
    } else if (tally->left_out) {
        buf_add_text(&text, "chose ");
        add_functions(&text, tally->own, "");
    }
    if (tally->left_out) {
        buf_add_text(&text, ", the outer ones first; ");
        add_left_out(&text, planner, tally->left_out);
    }
    if (text.length)
        notice(planner->options.notices, level, "%s", buf_text(&text));
}

static void add_some_names(struct buf *out, struct strings names) {
    for (size_t i = 0; i < names.count && i < NAMES_SHOWN; i++) {
        buf_add_text(out, i ? ", " : "");
        name_add_plain(out, names.items[i]);
    }
    if (names.count > NAMES_SHOWN)
        buf_printf(out, " and %s more", format_count(names.count - NAMES_SHOWN).text);
}

static void explain_inlined(const struct notices *notices, const struct tally *tally) {
    if (!tally->inlined.count)
        return;
    AUTO(buf_deinit) struct buf names = {0};
    add_some_names(&names, (struct strings){tally->inlined.items, tally->inlined.count});
    notice(notices, NOTICE_INFO,
           "some calls of %s were inlined, and those can't be seen unless -f names them exactly",
           buf_text(&names));
}

void planner_explain_choice(struct planner *planner, const struct image *image) {
    AUTO(tally_deinit) struct tally tally = tally_image(planner, image);
    explain_tally(planner, image, &tally, NOTICE_INFO);
    // This is `tracer list`, which has no limit of its own.
    if (planner->has_large_selection && !planner->options.max_sites &&
        !planner->options.all_programs)
        notice(planner->options.notices, NOTICE_INFO,
               "a run may take only the best ranked of so many, unless it has --max-overhead off");
    explain_inlined(planner->options.notices, &tally);
    type_notices_give(planner, image);
}

static void explain_later_default(struct planner *planner, const struct image *image) {
    if (!planner_uses_default(planner, image) ||
        map_get(&planner->explained, (uintptr_t)image->objects[0]))
        return;
    AUTO(tally_deinit) struct tally tally = tally_image(planner, image);
    bool shown = planner->explained.count < PROGRAMS_EXPLAINED;
    explain_tally(planner, image, &tally, shown ? NOTICE_INFO : NOTICE_DETAIL);
    if (!shown)
        planner->left_out_told -= tally.left_out;
}

void planner_explain_program(struct planner *planner, const struct image *image) {
    explain_later_default(planner, image);
    type_notices_give(planner, image);
}

struct strings planner_passed_over(struct planner *planner) {
    AUTO(vec_deinit) name_list names = {0};
    programs_list_passed_over(&planner->programs, &names);
    return (struct strings){names.count ? ARENA_ITEMS(&planner->arena, &names) : NULL, names.count};
}

void planner_explain_end(struct planner *planner) {
    const struct notices *notices = planner->options.notices;
    AUTO(buf_deinit) struct buf text = {0};
    if (planner->left_out > planner->left_out_told) {
        add_left_out(&text, planner, planner->left_out - planner->left_out_told);
        notice(notices, NOTICE_INFO, "of the functions in files that were loaded later, %s",
               buf_text(&text));
    }
    struct strings programs = planner_passed_over(planner);
    if (!programs.count)
        return;
    text.length = 0;
    add_some_names(&text, programs);
    notice(notices, NOTICE_INFO,
           "chose nothing in %s, as installed tools get no default (-f chooses in any program, and "
           "--max-overhead off in all)",
           buf_text(&text));
}

static void explain_skipped(const struct planner *planner) {
    const struct notices *notices = planner->options.notices;
    size_t count = planner->skipped.count;
    for (size_t i = 0; i < count; i++) {
        const struct skipped_function *skipped = &planner->skipped.items[i];
        notice(notices, i < NAMES_SHOWN ? NOTICE_INFO : NOTICE_DETAIL, "skipped %s: %s",
               skipped->name, skipped->why);
    }
    if (count > NAMES_SHOWN)
        notice(notices, NOTICE_INFO, "skipped %s more; summary.json will list them",
               format_count(count - NAMES_SHOWN).text);
}

void planner_explain(struct planner *planner, const struct image *image) {
    if (planner->options.no_calls)
        return;
    planner_explain_choice(planner, image);
    explain_skipped(planner);
    AUTO(error_destroyp) struct error *misses = planner_check_matches(planner, image);
    if (misses)
        notice(planner->options.notices, NOTICE_INFO,
               "%s\n  still looking, in each library and program that is loaded later",
               error_message(misses));
}
