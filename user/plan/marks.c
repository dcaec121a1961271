#include "plan/marks.h"

#include <ctype.h>
#include <limits.h>

#include "base/sort.h"
#include "base/text.h"
#include "elf/usdt.h"
#include "plan/line_passes.h"
#include "plan/sites.h"
#include "runtimes/go_runtime.h"

static const char USDT_PREFIX[] = "usdt:";

// ---- The command line ----

static struct error *parse_usdt(struct arena *arena, struct mark *mark) {
    const char *provider = mark->text + strlen(USDT_PREFIX);
    const char *colon = strchr(provider, ':');
    if (!colon || colon == provider || !colon[1] || strpbrk(colon + 1, ":,="))
        return error_create("expected usdt:PROVIDER:NAME");
    mark->provider = arena_string_n(arena, provider, colon - provider);
    mark->probe = colon + 1;
    mark->name = provider;
    return NULL;
}

static struct error *parse_variables(struct arena *arena, const char *text, struct mark *mark) {
    AUTO(vec_deinit) VEC(const char *) names = {0};
    while (*text == ',') {
        text += 1 + strspn(text + 1, " ");
        size_t length = strcspn(text, ",");
        if (!length)
            return error_create("a variable's name is missing after a comma");
        VEC_PUSH(&names, arena_string_n(arena, text, length));
        text += length;
    }
    if (names.count)
        mark->variables = (struct strings){ARENA_ITEMS(arena, &names), names.count};
    return NULL;
}

static struct error *parse_line(struct arena *arena, struct mark *mark) {
    const char *text = mark->text;
    const char *end = text + strcspn(text, "=,");
    const char *colon = memrchr(text, ':', end - text);
    if (!colon || colon == text || !isdigit((unsigned char)colon[1]))
        return error_create("expected FILE:LINE[=NAME][,VARIABLE...] or usdt:PROVIDER:NAME");
    char *number_end;
    unsigned long line = strtoul(colon + 1, &number_end, 10);
    if (number_end != end || !line || line > INT_MAX)
        return error_create("'%.*s' is not a line's number", (int)(end - colon - 1), colon + 1);
    mark->file = arena_string_n(arena, text, colon - text);
    mark->line = line;

    const char *name = text;
    if (*end == '=') {
        name = end + 1;
        end = name + strcspn(name, ",");
        if (end == name)
            return error_create("a name is missing after '='");
    }
    mark->name = arena_string_n(arena, name, end - name);
    return parse_variables(arena, end, mark);
}

struct error *marks_parse(struct planner *planner) {
    for (size_t i = 0; i < planner->options.marks.count; i++) {
        struct mark mark = {.text = planner->options.marks.items[i]};
        struct error *error = text_starts_with(mark.text, USDT_PREFIX)
                                  ? parse_usdt(&planner->arena, &mark)
                                  : parse_line(&planner->arena, &mark);
        TRY(error_wrap(error, "--mark '%s'", mark.text));
        VEC_PUSH(&planner->marks, mark);
    }
    return NULL;
}

// ---- Sites ----

// One place of one mark.
struct mark_place {
    const char *name;
    uint64_t address;
    uint64_t order; // among those at its address
    const struct variable *variables;
    size_t variable_count;
    const struct usdt_probe *usdt; // NULL at a source line
};

struct mark_maker {
    struct planner *planner;
    struct planned_file *file;
    VEC(struct mark_place) places;
};

static void add_site(struct mark_maker *maker, const struct mark_place *place, site_vec *sites) {
    struct planned_file *file = maker->file;
    const struct function *function = object_function_at(file->object, place->address);
    AUTO(error_destroyp)
    struct error *why = function ? go_check_function(file->object, function) : NULL;
    struct probe_point point;
    if (why || !site_point_at(file, place->address, &point)) {
        planner_skip(maker->planner, file, place->name,
                     why ? error_message(why) : "no instruction that can be probed starts there");
        return;
    }
    struct site_draft draft = site_begin(SITE_KIND_MARK, &point);
    draft.site.mark_name = place->name;
    struct value_subject subject = {file->object, file->debug_info, file->code, function,
                                    .name = place->name};
    struct value_planner *values = maker->planner->values;
    draft.site.capture = place->usdt
                             ? values_capture_usdt(values, &subject, place->usdt)
                             : values_capture_variables(values, &subject, place->address,
                                                        place->variables, place->variable_count);
    if (function && function->language == LANGUAGE_GO)
        site_in_goroutine(&draft, file);
    VEC_PUSH(sites, site_finish(maker->planner, file, &draft));
}

// A function's first line comes before its first statement, though it was moved to that address.
// Likewise a line with no code comes before the line to which its mark was moved.
static uint64_t order_of(const struct mark *mark, const struct line_start *start) {
    return (start->opens_function ? 0 : 1ULL + start->view) << 32 | mark->line;
}

// One copy of a line may lack a variable that another has; it is then unreadable there.
static void add_line_mark(struct mark_maker *maker, struct mark *mark) {
    static const struct type UNKNOWN = {.kind = TYPE_UNKNOWN, .name = "?"};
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

    if (line_starts_may_overcount(maker->file->object, &starts))
        notice(planner->options.notices, NOTICE_INFO,
               "the optimiser put %s:%u where paths join; its mark may also fire on paths that "
               "skip the line",
               mark->file, line);

    struct strings names = mark->variables;
    AUTO_FREE bool *known = mem_zeroed(names.count + 1, sizeof *known);
    VEC_FOREACH (start, &starts) {
        struct variable *variables = arena_alloc(&planner->arena, names.count * sizeof *variables);
        for (size_t i = 0; i < names.count; i++) {
            const struct variable *found = debug_info_line_variable(info, start, names.items[i]);
            variables[i] = found ? *found : (struct variable){names.items[i], .type = &UNKNOWN};
            known[i] |= found != NULL;
        }
        VEC_PUSH(&maker->places,
                 (struct mark_place){mark->name, start->address, order_of(mark, start), variables,
                                     names.count, .usdt = NULL});
    }
    for (size_t i = 0; i < names.count; i++)
        if (!known[i])
            planner_note_option_error(planner,
                                      error_create("--mark '%s': there is no variable '%s' at "
                                                   "line %u",
                                                   mark->text, names.items[i], line));
}

static void add_semaphore(struct mark_maker *maker, const struct mark *mark,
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
               mark->name, object_path(object));
}

static void add_usdt_mark(struct mark_maker *maker, struct mark *mark) {
    struct arena *arena = &maker->planner->arena;
    size_t count;
    const struct usdt_probe *probes = usdt_probes(maker->file->object, arena, &count);
    for (size_t i = 0; i < count; i++) {
        const struct usdt_probe *probe = &probes[i];
        if (!text_equal(probe->provider, mark->provider) || !text_equal(probe->name, mark->probe))
            continue;
        mark->matched = true;
        // Its instruction comes after any line that begins there.
        VEC_PUSH(&maker->places,
                 (struct mark_place){mark->name, probe->address, UINT64_MAX, .usdt = probe});
        add_semaphore(maker, mark, probe);
    }
}

struct site_list marks_plan(struct planner *planner, struct planned_file *file) {
    struct mark_maker maker = {.planner = planner, .file = file};
    VEC_FOREACH (mark, &planner->marks) {
        if (!mark->file)
            add_usdt_mark(&maker, mark);
        else if (!object_is_runtime(file->object))
            add_line_mark(&maker, mark);
    }
    VEC_SORT_BY(&maker.places, order);
    VEC_SORT_BY(&maker.places, address);
    AUTO(vec_deinit) site_vec sites = {0};
    VEC_FOREACH (place, &maker.places)
        add_site(&maker, place, &sites);
    vec_deinit(&maker.places);
    return site_list_copy(planner, &sites);
}
