#include "plan/marks.h"

#include <fnmatch.h>
#include <inttypes.h>
#include <limits.h>

#include "base/sort.h"
#include "base/text.h"
#include "code/cfg.h"
#include "elf/usdt.h"
#include "plan/inlined_entries.h"
#include "plan/inlined_marks.h"
#include "plan/line_passes.h"
#include "runtimes/go_runtime.h"

// ---- Sites ----

bool mark_site_begin(struct planner *planner, struct planned_file *file, const char *name,
                     uint64_t address, struct site_draft *draft, struct value_subject *subject) {
    const struct function *function = object_function_at(file->object, address);
    AUTO(error_destroyp)
    struct error *why = function ? go_check_function(file->object, function) : NULL;
    struct probe_point point;
    if (why || !site_point_at(file, address, &point)) {
        planner_skip(planner, file, name,
                     why ? error_message(why) : "no instruction that can be probed starts there");
        return false;
    }
    *draft = site_begin(SITE_KIND_MARK, &point);
    draft->site.mark_name = name;
    *subject =
        (struct value_subject){file->object, file->debug_info, file->code, function, .name = name};
    return true;
}

void mark_site_finish(struct planner *planner, struct planned_file *file, struct site_draft *draft,
                      uint64_t order, mark_site_list *sites) {
    uint64_t address = draft->site.address;
    const struct function *function = object_function_at(file->object, address);
    if (function && function->language == LANGUAGE_GO)
        site_in_goroutine(draft, file);
    VEC_PUSH(sites, (struct mark_site){address, order, site_finish(planner, file, draft)});
}

// One place of one mark.
struct mark_place {
    const struct mark *mark;
    const char *name;
    struct mark_point point;
    uint64_t order;    // among those at its address
    uint8_t condition; // see `struct inlined_entry`
};

struct mark_maker {
    struct planner *planner;
    const struct image *image;
    struct planned_file *file;
    VEC(struct mark_place) places; // those of one mark follow one another
};

// One copy of a line may lack a variable that another has, and one of the probes that a glob
// matches may have fewer arguments. So a value is a mistake only if it means nothing at any of the
// places.
static void add_sites(struct mark_maker *maker, const struct mark_place *places, size_t count,
                      mark_site_list *sites) {
    struct planner *planner = maker->planner;
    struct mark_values wanted = places->mark->values;
    AUTO_FREE struct mark_value_fit *fits = mem_zeroed(wanted.count + 1, sizeof *fits);
    for (const struct mark_place *place = places; place < places + count; place++) {
        struct site_draft draft;
        struct value_subject subject;
        if (!mark_site_begin(planner, maker->file, place->name, place->point.address, &draft,
                             &subject))
            continue;
        draft.site.spec.condition = place->condition;
        draft.site.capture =
            values_capture_mark(planner->values, &subject, &place->point, wanted, fits);
        mark_site_finish(planner, maker->file, &draft, place->order, sites);
    }
    for (size_t i = 0; i < wanted.count; i++) {
        if (fits[i].somewhere)
            error_destroy(fits[i].mistake);
        else
            planner_note_option_error(planner, fits[i].mistake);
    }
}

// ---- Source lines ----

// A function's first line comes before its first statement, though it was moved to that address.
// Likewise a line with no code comes before the line to which its mark was moved.
static uint64_t order_of(const struct mark *mark, const struct line_start *start) {
    return (start->opens_function ? 0 : 1ULL + start->view) << 32 | mark->line;
}

// A line may start with an inlined call that starts with a loop. The mark then goes on the ways
// into that loop, if they can be probed.
static bool add_before_inlined_loop(struct mark_maker *maker, struct mark_place place) {
    struct planned_file *file = maker->file;
    const struct line_start *start = &place.point.start;
    struct inlined_copy copy;
    if (!debug_info_inlined_call_after(file->debug_info, start->address, start->view, &copy))
        return false;
    AUTO(inlined_entries_deinit) struct inlined_entries entries = {0};
    inlined_entries_find(file->code, file->object, file->debug_info, &copy, &entries);
    VEC_FOREACH (entry, &entries.all)
        if (entry->address == start->address || entry->loops.count)
            return false;
    VEC_FOREACH (entry, &entries.all) {
        place.point.address = entry->address;
        place.condition = entry->condition;
        VEC_PUSH(&maker->places, place);
    }
    return entries.all.count;
}

// Returns whether it may fire on paths that skip the line.
static bool add_line_start(struct mark_maker *maker, const struct mark *mark,
                           struct line_start start) {
    struct planned_file *file = maker->file;
    enum line_doubt doubt = line_start_doubt(file->code, file->object, file->debug_info, &start);
    struct mark_place place = {mark,
                               mark->name,
                               {start, .address = start.address},
                               order_of(mark, &start),
                               CONDITION_ALWAYS};
    if (doubt == LINE_AT_JOIN && add_before_inlined_loop(maker, place))
        return false;
    place.point.start.joins = doubt != LINE_CERTAIN;
    place.point.shared = doubt == LINE_SHARED;
    VEC_PUSH(&maker->places, place);
    return doubt != LINE_CERTAIN;
}

static void add_line_mark(struct mark_maker *maker, struct mark *mark) {
    struct planner *planner = maker->planner;
    struct debug_info *info = maker->file->debug_info;
    AUTO(vec_deinit) line_start_list starts = {0};
    bool every_copy = debug_info_line_starts(info, mark->file, mark->line, &starts);
    line_starts_drop_continuations(maker->file->object, info, &starts);
    if (!starts.count)
        return;
    unsigned line = starts.items[0].position.line;
    mark->matched = true;
    if (line != mark->line)
        notice(planner->options.notices, NOTICE_INFO,
               "%s:%u has no code, so its mark is at line %u", mark->file, mark->line, line);

    if (!every_copy)
        notice(planner->options.notices, NOTICE_INFO,
               "the optimiser split %s:%u; its mark is on the first part, and may miss some passes",
               mark->file, line);

    bool doubtful = false;
    VEC_FOREACH (start, &starts)
        doubtful |= add_line_start(maker, mark, *start);
    if (doubtful)
        notice(planner->options.notices, NOTICE_INFO,
               "the optimiser put %s:%u where paths join; its mark may also fire on paths that "
               "skip the line",
               mark->file, line);
}

// ---- Addresses ----

// A breakpoint within an instruction would change what that instruction does.
static struct error *check_instruction(struct planned_file *file, uint64_t address) {
    const struct function *function = object_function_at(file->object, address);
    const char *path = object_path(file->object);
    if (!function)
        return error_hint(
            error_create("no function of %s holds the address %#" PRIx64, path, address),
            "addresses are those of the file, as `objdump -d` shows them");
    const char *name = object_function_name(file->object, function, 0) ?: "its function";
    const struct cfg *cfg = code_cfg(file->code, function);
    if (!cfg)
        return error_create("the code of %s can't be followed with certainty, so it is not known "
                            "where its instructions start",
                            name);
    VEC_FOREACH (node, &cfg->nodes) {
        uint64_t start = node->instruction.address, end = instruction_end(&node->instruction);
        if (address < start || address >= end)
            continue;
        if (!node->reached)
            return error_create("%#" PRIx64 " is padding or data in %s, and never runs", address,
                                name);
        if (address != start)
            return error_hint(error_create("%#" PRIx64
                                           " is not the start of an instruction, and a probe there "
                                           "would harm the program",
                                           address),
                              "instructions start at %#" PRIx64 " and %#" PRIx64 " (%s%+" PRId64
                              " and %+" PRId64 ")",
                              start, end, name, (int64_t)(start - function->address),
                              (int64_t)(end - function->address));
        if (code_takes_probe(file->code, address))
            return NULL;
    }
    return error_create("the kernel can't probe the instruction at %#" PRIx64 " in %s", address,
                        name);
}

static void add_address(struct mark_maker *maker, struct mark *mark, uint64_t address) {
    struct error *mistake = check_instruction(maker->file, address);
    mark->matched = true;
    planner_note_option_error(maker->planner, error_wrap(mistake, "--mark '%s'", mark->text));
    // Its instruction comes after any line that begins there.
    if (!mistake)
        VEC_PUSH(&maker->places,
                 (struct mark_place){mark,
                                     mark->name,
                                     {line_start_of_instruction(address), .address = address},
                                     UINT64_MAX,
                                     CONDITION_ALWAYS});
}

// An address means something in only one file. Unless it names one, that is the first program.
static void add_address_mark(struct mark_maker *maker, struct mark *mark) {
    if (!mark->function.object)
        mark->function.object =
            arena_string(&maker->planner->arena, object_path(maker->image->objects[0]));
    if (pattern_covers(&mark->function, maker->file->object))
        add_address(maker, mark, mark->offset);
}

static const struct function *find_function(struct mark_maker *maker, struct mark *mark,
                                            size_t *namesakes) {
    struct object *object = maker->file->object;
    const struct function *found = NULL;
    size_t count, symbol;
    const struct function *functions = object_functions(object, &count);
    for (size_t i = 0; i < count; i++) {
        if (functions[i].partial || functions[i].wrapper ||
            pattern_match_function(&mark->function, object, &functions[i], &symbol) != MATCH_EXACT)
            continue;
        // A clone has its function's name too, but only one of them has it as its symbol.
        if (text_equal(functions[i].symbols.items[symbol], mark->function.name) && found &&
            found->clone)
            *namesakes = 0;
        else if (found && functions[i].clone && !found->clone)
            continue;
        found = &functions[i];
        ++*namesakes;
    }
    return found;
}

// An offset means something in only one function, so the first file that has the name is meant.
static void add_offset_mark(struct mark_maker *maker, struct mark *mark) {
    struct object *object = maker->file->object;
    size_t namesakes = 0;
    const struct function *function =
        pattern_covers(&mark->function, object) ? find_function(maker, mark, &namesakes) : NULL;
    if (!function)
        return;
    if (!mark->function.object)
        mark->function.object = arena_string(&maker->planner->arena, object_path(object));
    struct error *mistake = NULL;
    if (namesakes > 1)
        mistake =
            error_hint(error_create("%s has %zu functions called %s", object_path(object),
                                    namesakes, mark->function.name),
                       "give the symbol or the address of one, as `tracer list --json` shows them");
    else if (mark->offset >= function->ranges->end - function->address)
        mistake = error_create("%s is only %" PRIu64 " bytes long", mark->function.name,
                               function->ranges->end - function->address);
    else
        add_address(maker, mark, function->address + mark->offset);
    mark->matched = true;
    planner_note_option_error(maker->planner, error_wrap(mistake, "--mark '%s'", mark->text));
}

// ---- USDT probes ----

static void add_semaphore(struct mark_maker *maker, const char *name,
                          const struct usdt_probe *probe) {
    struct object *object = maker->file->object;
    // A function's entry can't wait to be placed, and no test of a semaphore comes before it.
    if (!probe->semaphore_offset ||
        (probe->semaphore_alias && object_function_entered_at(object, probe->address)))
        return;
    if (!probe->semaphore_alias || usdt_alias_gets_protected(object, probe))
        map_put(&maker->file->semaphores, probe->address, (void *)probe);
    else
        notice(maker->planner->options.notices, NOTICE_INFO,
               "the semaphore of %s can't be raised, because %s maps its page twice; the program "
               "may skip that probe",
               name, object_path(object));
}

static void add_usdt_mark(struct mark_maker *maker, struct mark *mark) {
    struct arena *arena = &maker->planner->arena;
    // As for functions, a glob leaves libc and the loader alone unless it names them.
    if (strpbrk(mark->provider, "*?[") && object_is_runtime(maker->file->object))
        return;
    size_t count;
    const struct usdt_probe *probes = usdt_probes(maker->file->object, arena, &count);
    for (const struct usdt_probe *probe = probes; count && probe < probes + count; probe++) {
        if (fnmatch(mark->provider, probe->provider, 0) || fnmatch(mark->probe, probe->name, 0))
            continue;
        mark->matched = true;
        const char *name = mark->name ?: arena_format(arena, "%s:%s", probe->provider, probe->name);
        VEC_PUSH(&maker->places, (struct mark_place){mark,
                                                     name,
                                                     {.usdt = probe, .address = probe->address},
                                                     UINT64_MAX,
                                                     CONDITION_ALWAYS});
        add_semaphore(maker, name, probe);
    }
}

static void find_places(struct mark_maker *maker, struct mark *mark) {
    if (mark->kind == MARK_USDT)
        add_usdt_mark(maker, mark);
    else if (mark->kind == MARK_ADDRESS)
        add_address_mark(maker, mark);
    else if (mark->kind == MARK_OFFSET)
        add_offset_mark(maker, mark);
    else if (!object_is_runtime(maker->file->object))
        add_line_mark(maker, mark);
}

struct site_list marks_plan(struct planner *planner, const struct image *image,
                            struct planned_file *file, const choice_list *chosen) {
    // Every site needs to know the semaphores, so all the places are found first.
    struct mark_maker maker = {planner, image, .file = file};
    VEC_FOREACH (mark, &planner->marks)
        find_places(&maker, mark);
    AUTO(vec_deinit) mark_site_list made = {0};
    inlined_marks_add(planner, image, file, chosen, &made);
    const struct mark_place *places = maker.places.items;
    for (size_t first = 0, end = 0; first < maker.places.count; first = end) {
        while (end < maker.places.count && places[end].mark == places[first].mark)
            end++;
        add_sites(&maker, places + first, end - first, &made);
    }
    vec_deinit(&maker.places);
    VEC_SORT_BY(&made, order);
    VEC_SORT_BY(&made, address);
    AUTO(vec_deinit) site_vec sites = {0};
    VEC_FOREACH (item, &made)
        VEC_PUSH(&sites, item->site);
    return site_list_copy(planner, &sites);
}
