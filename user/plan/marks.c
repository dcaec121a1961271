#include "plan/marks.h"

#include <ctype.h>
#include <limits.h>

#include "base/text.h"
#include "elf/usdt.h"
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

struct mark_maker {
    struct planner *planner;
    struct planned_file *file;
    site_vec sites;
};

// NULL if no probe can go there.
static struct site *add_site(struct mark_maker *maker, const char *name, uint64_t address,
                             const struct variable *variables, size_t count) {
    struct planned_file *file = maker->file;
    const struct function *function = object_function_at(file->object, address);
    AUTO(error_destroyp)
    struct error *why = function ? go_check_function(file->object, function) : NULL;
    struct probe_point point;
    if (why || !site_point_at(file, address, &point)) {
        planner_skip(maker->planner, file, name,
                     why ? error_message(why) : "no instruction that can be probed starts there");
        return NULL;
    }
    struct site_draft draft = site_begin(SITE_KIND_MARK, &point);
    draft.site.mark_name = name;
    struct value_subject subject = {file->object, file->debug_info, file->code, function,
                                    .name = name};
    draft.site.capture =
        values_capture_variables(maker->planner->values, &subject, address, variables, count);
    if (function && function->language == LANGUAGE_GO)
        site_in_goroutine(&draft, file);
    struct site *site = site_finish(maker->planner, file, &draft);
    VEC_PUSH(&maker->sites, site);
    return site;
}

// One copy of a line may lack a variable that another has; it is then unreadable there.
static void add_line_mark(struct mark_maker *maker, struct mark *mark) {
    static const struct type UNKNOWN = {.kind = TYPE_UNKNOWN, .name = "?"};
    struct planner *planner = maker->planner;
    struct debug_info *info = maker->file->debug_info;
    AUTO(vec_deinit) address_list addresses = {0};
    unsigned line = mark->line;
    bool every_copy = debug_info_line_addresses(info, mark->file, &line, &addresses);
    if (!addresses.count)
        return;
    mark->matched = true;
    if (line != mark->line)
        notice(planner->options.notices, NOTICE_INFO,
               "%s:%u has no code, so its mark is at line %u", mark->file, mark->line, line);

    if (!every_copy)
        notice(planner->options.notices, NOTICE_INFO,
               "the optimiser split %s:%u; its mark is on the first part, and may miss some passes",
               mark->file, line);

    struct strings names = mark->variables;
    AUTO_FREE bool *known = mem_zeroed(names.count + 1, sizeof *known);
    VEC_FOREACH (address, &addresses) {
        struct variable *variables = arena_alloc(&planner->arena, names.count * sizeof *variables);
        for (size_t i = 0; i < names.count; i++) {
            const struct variable *found =
                debug_info_variable(info, *address, line, names.items[i]);
            variables[i] = found ? *found : (struct variable){names.items[i], .type = &UNKNOWN};
            known[i] |= found != NULL;
        }
        add_site(maker, mark->name, *address, variables, names.count);
    }
    for (size_t i = 0; i < names.count; i++)
        if (!known[i])
            planner_note_option_error(planner,
                                      error_create("--mark '%s': there is no variable '%s' at "
                                                   "line %u",
                                                   mark->text, names.items[i], line));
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
        // The program gave its arguments no names, so they are recorded in order.
        struct variable *arguments = arena_alloc(arena, probe->argument_count * sizeof *arguments);
        for (size_t a = 0; a < probe->argument_count; a++) {
            arguments[a] = probe->arguments[a];
            arguments[a].name = NULL;
            arguments[a].operand = true;
        }
        struct site *site =
            add_site(maker, mark->name, probe->address, arguments, probe->argument_count);
        if (site)
            site->semaphore_offset = probe->semaphore_offset;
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
    struct site_list marks = site_list_copy(planner, &maker.sites);
    vec_deinit(&maker.sites);
    return marks;
}
