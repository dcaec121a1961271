#include "plan/inlined_marks.h"

#include "base/order.h"
#include "base/text.h"
#include "elf/dwarf_handle.h"
#include "plan/coroutines.h"
#include "plan/inlined_entries.h"

// Finding every copy means reading all of the file's DWARF entries, at some 50 MB a second.
enum {
    ALWAYS_SEARCHED = 1 << 20,  // bytes of them
    NEVER_SEARCHED = 256 << 20, // unless the pattern names the file, or the function has no code
};

struct inlined_maker {
    struct planner *planner;
    const struct image *image;
    struct planned_file *file;
    const choice_list *chosen;
    struct coroutines coroutines;
    mark_site_list *sites;
    struct pattern *pattern; // the one in hand
    function_list defined;   // what it names among the file's functions
    struct map done;         // the entries of the copies that have their marks, by die_key()
};

// ---- Which copies ----

static bool names(const struct pattern *pattern, const char *name, const char *symbol,
                  enum name_match least) {
    return text_equal(pattern->name, symbol) ||
           name_match(pattern->name, pattern->glob, name) >= least;
}

static bool wants(void *context, const char *name, const char *symbol) {
    const struct inlined_maker *maker = context;
    VEC_FOREACH (excluded, &maker->planner->selection.excluded)
        if (pattern_covers(excluded, maker->file->object) &&
            names(excluded, name, symbol, MATCH_GLOB))
            return false;
    return names(maker->pattern, name, symbol, MATCH_EXACT);
}

static bool imports(struct object *object, const char *name) {
    struct strings imported = object_imports(object);
    for (size_t i = 0; i < imported.count; i++)
        if (text_equal(imported.items[i], name))
            return true;
    return false;
}

// Whether to look for a function that has no code of its own in this file.
static bool may_be_only_inlined(const struct inlined_maker *maker) {
    const struct pattern *pattern = maker->pattern;
    struct object *object = maker->file->object;
    if (pattern->glob || pattern->matched_outside_runtime)
        return false;
    // The program's own `step` is meant, though libc happens to have one too.
    if (pattern->matched)
        return object == maker->image->objects[0] && !imports(object, pattern->name);
    return pattern->object || !object_is_runtime(object);
}

static void find_copies(struct inlined_maker *maker, inlined_copy_list *copies) {
    struct planned_file *file = maker->file;
    struct inlined_search search = {wants, maker, .clue = maker->pattern->clue};
    bool everywhere = !maker->defined.count && may_be_only_inlined(maker);
    Dwarf *dwarf = everywhere || maker->defined.count ? object_dwarf(file->object) : NULL;
    if (!dwarf)
        return;
    size_t size = dwarf_handle_section(dwarf, DWARF_INFO).length;
    bool beyond = false;
    VEC_FOREACH (function, &maker->defined)
        beyond = beyond || debug_info_may_be_inlined_elsewhere(file->debug_info, *function);
    if (beyond && size > NEVER_SEARCHED && !maker->pattern->object)
        notice(maker->planner->options.notices, NOTICE_INFO,
               "%s is too large to search all of it for inlined copies of %s; -f '%s:%s' does so",
               object_short_name(file->object), maker->pattern->name,
               object_short_name(file->object), maker->pattern->name);
    else
        everywhere |= beyond || size <= ALWAYS_SEARCHED;
    if (everywhere) {
        debug_info_inlined_copies(file->debug_info, &search, copies);
        return;
    }
    VEC_FOREACH (function, &maker->defined) {
        search.only_unit_at = (*function)->address;
        debug_info_inlined_copies(file->debug_info, &search, copies);
    }
}

// ---- Sites ----

static void add_loop(struct inlined_maker *maker, const char *name,
                     const struct probe_point *point) {
    struct site_draft draft = site_begin(SITE_KIND_MARK, point);
    draft.site.mark_name = name;
    draft.site.spec.flags = SITE_LOOP;
    VEC_PUSH(maker->sites, (struct mark_site){point->address, UINT64_MAX,
                                              site_finish(maker->planner, maker->file, &draft)});
}

// Returns whether it could be probed.
static bool add_entry(struct inlined_maker *maker, struct inlined_copy copy, const char *name,
                      const struct inlined_entry *entry) {
    struct planner *planner = maker->planner;
    struct site_draft draft;
    struct value_subject subject;
    if (!mark_site_begin(planner, maker->file, name, entry->address, &draft, &subject))
        return false;
    // Before the first of its instructions, all the rows at that address have been passed.
    copy.view = copy.entry ? copy.view : UINT32_MAX;
    copy.entry = copy.entry ?: entry->start;
    subject.prototype = debug_info_inlined_prototype(maker->file->debug_info, &copy);
    subject.inlined = true;
    draft.site.inlined = true;
    draft.site.spec.condition = entry->condition;
    draft.site.spec.flags = entry->loops.count ? SITE_LOOP_HEAD : 0;
    planner_note_option_error(planner, values_capture_inlined(planner->values, &subject,
                                                              entry->address, &draft.site.capture));
    uint64_t view = entry->address == entry->start ? MIN(copy.view, UINT16_MAX) : UINT16_MAX;
    mark_site_finish(planner, maker->file, &draft, (1 + view) << 32, maker->sites);
    VEC_FOREACH (loop, &entry->loops)
        add_loop(maker, name, loop);
    return true;
}

// A coroutine's ramp and its other parts are all described under its name. The ramp is the copy
// that makes a frame, and is no mark but the start of the coroutine.
static void add_ramp(struct inlined_maker *maker, struct inlined_copy copy, const char *name) {
    struct planner *planner = maker->planner;
    struct planned_file *file = maker->file;
    struct function code = {.ranges = copy.ranges, .range_count = copy.range_count};
    const struct function *around =
        copy.range_count ? object_function_at(file->object, copy.ranges->start) : NULL;
    AUTO(vec_deinit) frame_store_list stores = {0};
    if (around)
        coroutines_find_stores(&maker->coroutines, file->object, around, &stores);
    VEC_FOREACH (store, &stores) {
        struct site_draft draft;
        struct value_subject subject;
        if (!function_holds(&code, store->address) ||
            !text_equal(coroutines_name_of_body(&planner->arena, file->object, store->body),
                        name) ||
            !mark_site_begin(planner, file, name, store->address, &draft, &subject))
            continue;
        copy.view = UINT32_MAX;
        copy.entry = store->address;
        subject.prototype = debug_info_inlined_prototype(file->debug_info, &copy);
        subject.inlined = true;
        draft.site.coroutine_name = name;
        ops_move(&draft.ops, SLOT_TARGET, store->frame, 0);
        planner_note_option_error(
            planner,
            values_capture_inlined(planner->values, &subject, store->address, &draft.site.capture));
        mark_site_finish(planner, file, &draft, UINT64_MAX, maker->sites);
    }
}

// Whether it is the start of an async function whose body is traced.
static bool is_async(const struct inlined_maker *maker, const char *name) {
    const struct function *body = text_map_get(&maker->coroutines.by_name, name, strlen(name));
    return body && (body->language != LANGUAGE_RUST ||
                    prototype_is_async_fn(debug_info_prototype(maker->file->debug_info, body)));
}

// Two patterns may name one function, and two functions of one name may share a unit.
static bool is_new(struct inlined_maker *maker, const struct inlined_copy *copy) {
    uint64_t key =
        (uintptr_t)copy->die.addr ^ (copy->entry * 64 + copy->view) * 0x9e3779b97f4a7c15ULL;
    bool known = map_get(&maker->done, key);
    map_put(&maker->done, key, maker);
    return !known;
}

static void add_copies(struct inlined_maker *maker, const inlined_copy_list *copies) {
    struct planner *planner = maker->planner;
    struct planned_file *file = maker->file;
    size_t places = 0, uncertain = 0;
    VEC_FOREACH (copy, copies) {
        if (!is_new(maker, copy))
            continue;
        const char *name = arena_string(&planner->arena, copy->name);
        text_map_put(&planner->inlined_names, name, strlen(name), planner);
        if (is_async(maker, name)) {
            add_ramp(maker, *copy, name);
            continue;
        }
        AUTO(inlined_entries_deinit) struct inlined_entries entries = {0};
        inlined_entries_find(file->code, file->object, file->debug_info, copy, &entries);
        if (!entries.all.count)
            planner_skip(planner, file, name,
                         "the code around an inlined copy of it is not understood");
        VEC_FOREACH (entry, &entries.all)
            places += add_entry(maker, *copy, name, entry);
        uncertain += entries.uncertain;
    }
    maker->pattern->inlined |= copies->count > 0;
    if (places)
        notice(planner->options.notices, NOTICE_INFO,
               "%s calls of %s were inlined; at %zu place%s they are recorded as marks, which have "
               "no result or duration",
               maker->defined.count ? "some" : "all", maker->pattern->name, places,
               text_plural(places));
    if (uncertain)
        notice(
            planner->options.notices, NOTICE_INFO,
            "the optimiser has blurred where %s begins at %zu of them, so their count may be wrong",
            maker->pattern->name, uncertain);
}

static bool is_body_named(const struct inlined_maker *maker, const struct pattern *pattern,
                          const struct function *function) {
    return map_get(&maker->coroutines.bodies, function->address) &&
           name_match(pattern->name, pattern->glob,
                      coroutines_name_of_body(&maker->planner->arena, maker->file->object,
                                              function)) == MATCH_EXACT;
}

static void add_pattern(struct inlined_maker *maker, struct pattern *pattern) {
    struct object *object = maker->file->object;
    // The runtime's DWARF is large, and what it inlines of itself hides none of the program's
    // calls.
    if (!pattern_covers(pattern, object) ||
        (object_is_runtime(object) && object != maker->image->objects[0]))
        return;
    maker->pattern = pattern;
    maker->defined.count = 0;
    size_t symbol;
    VEC_FOREACH (choice, maker->chosen)
        if (choice->reason == CHOSEN_BY_NAME &&
            (pattern_match_function(pattern, object, choice->function, &symbol) == MATCH_EXACT ||
             is_body_named(maker, pattern, choice->function)))
            VEC_PUSH(&maker->defined, choice->function);
    AUTO(vec_deinit) inlined_copy_list copies = {0};
    find_copies(maker, &copies);
    add_copies(maker, &copies);
}

void inlined_marks_add(struct planner *planner, const struct image *image,
                       struct planned_file *file, const choice_list *chosen,
                       mark_site_list *sites) {
    struct inlined_maker maker = {planner, image, file, chosen, .sites = sites};
    coroutines_init(&maker.coroutines, file->object, chosen);
    VEC_FOREACH (pattern, &planner->selection.wanted)
        add_pattern(&maker, pattern);
    VEC_FOREACH (pattern, &planner->selection.implied)
        add_pattern(&maker, pattern);
    coroutines_deinit(&maker.coroutines);
    vec_deinit(&maker.defined);
    map_deinit(&maker.done);
}
