#include "plan/selection.h"

#include <fnmatch.h>

#include "base/order.h"
#include "base/text.h"
#include "select/own_code.h"

// ---- The command line ----

static struct error *add_patterns(struct planner *planner, struct strings texts,
                                  pattern_list *patterns) {
    for (size_t i = 0; i < texts.count; i++) {
        struct pattern pattern;
        TRY(pattern_parse(&planner->arena, texts.items[i], &pattern));
        VEC_PUSH(patterns, pattern);
    }
    return NULL;
}

// `-f libfoo:run --signature 'int run(void)'` means libfoo's alone.
static bool is_named_already(const pattern_list *patterns, const char *name) {
    VEC_FOREACH (pattern, patterns)
        if (text_equal(pattern->name, name))
            return true;
    return false;
}

static struct error *add_signatures(struct planner *planner) {
    struct strings texts = planner->options.signatures;
    for (size_t i = 0; i < texts.count; i++) {
        const struct prototype *prototype;
        TRY(declarations_add_signature(planner->declarations, texts.items[i], &prototype));
        if (!is_named_already(&planner->wanted, prototype->name))
            TRY(add_patterns(planner, (struct strings){&prototype->name, 1}, &planner->wanted));
    }
    return NULL;
}

struct error *selection_parse(struct planner *planner) {
    const struct plan_options *options = &planner->options;
    TRY(error_wrap(add_patterns(planner, options->functions, &planner->wanted), "-f"));
    TRY(error_wrap(add_patterns(planner, options->excludes, &planner->excluded), "-x"));
    TRY(add_signatures(planner));
    for (size_t i = 0; i < options->sources.count; i++) {
        if (!*options->sources.items[i])
            return error_create("--source is empty");
        VEC_PUSH(&planner->sources, (struct source_glob){.text = options->sources.items[i]});
    }
    return NULL;
}

struct error *selection_parse_implied(struct planner *planner) {
    struct strings names = value_planner_functions(planner->values);
    for (size_t i = 0; i < names.count; i++) {
        struct pattern pattern;
        TRY(pattern_parse(&planner->arena, names.items[i], &pattern));
        // A glob there only says which of the traced functions an option is for.
        if (!pattern.glob && !is_named_already(&planner->wanted, pattern.name) &&
            !is_named_already(&planner->implied, pattern.name))
            VEC_PUSH(&planner->implied, pattern);
    }
    return NULL;
}

// ---- One file ----

struct selector {
    struct planner *planner;
    struct planned_file *file;
    struct object *object;
    bool runtime_library; // which globs and --source leave alone
    const struct function *functions;
    size_t function_count;
    VEC(const struct pattern *) excluded; // those that cover the file
    choice_list *choices;
    struct map places; // one more than each function's index in `choices`
};

static bool is_excluded(const struct selector *selector, const struct function *function) {
    size_t symbol;
    VEC_FOREACH (pattern, &selector->excluded)
        if (pattern_match_function(*pattern, selector->object, function, &symbol))
            return true;
    return false;
}

// `renames` is for the name of an IFUNC or a whole function, which outranks this code's own.
static void keep(struct selector *selector, struct choice choice, bool renames) {
    if (is_excluded(selector, choice.function))
        return;
    size_t place = (uintptr_t)map_get(&selector->places, choice.function->address);
    if (!place) {
        VEC_PUSH(selector->choices, choice);
        map_put(&selector->places, choice.function->address,
                (void *)(uintptr_t)selector->choices->count);
        return;
    }
    struct choice *earlier = &selector->choices->items[place - 1];
    if (choice.reason > earlier->reason ||
        (renames && (earlier->reason == CHOSEN_AS_GROUP || choice.function->partial)))
        *earlier = choice;
}

static void choose_implementations(struct selector *selector, struct choice ifunc) {
    if (is_excluded(selector, ifunc.function))
        return;
    AUTO(vec_deinit) function_list implementations = {0};
    code_resolver_choices(selector->file->code, ifunc.function, &implementations);
    if (!implementations.count)
        planner_skip(selector->planner, selector->file, ifunc.name,
                     "it is an IFUNC, and its resolver does not show what it picks");
    VEC_FOREACH (implementation, &implementations)
        keep(selector, (struct choice){*implementation, ifunc.name, ifunc.reason}, true);
}

static void choose(struct selector *selector, const struct function *function, size_t symbol,
                   enum choice_reason reason) {
    struct choice choice = {function, object_function_name(selector->object, function, symbol),
                            reason};
    bool asked_for = reason == CHOSEN_BY_NAME;
    // A wrapper would count its function's calls twice.
    if (function->wrapper || (!asked_for && (function->untyped || function->jumped_into ||
                                             name_is_start_up(choice.name))))
        return;
    if (function->jumped_into)
        planner_skip(selector->planner, selector->file, choice.name,
                     "it is entered by a jump, not by a call");
    else if (function->resolver)
        choose_implementations(selector, choice);
    else
        keep(selector, choice, false);
}

struct hit {
    const struct function *function;
    size_t symbol;
    enum name_match match;
};

// A pattern that is some function's very name, such as `operator*` or `f<char*>`, is no glob here.
static void choose_by_pattern(struct selector *selector, struct pattern *pattern) {
    struct object *object = selector->object;
    if (!pattern_covers(pattern, object))
        return;
    bool globs = pattern->object || !selector->runtime_library;
    if (!globs && pattern->glob && !strchr(pattern->name, '<') &&
        !text_starts_with(pattern->name, "operator"))
        return;

    // `-f init` means the program's own, and not also one that is private to libc.
    bool exported_only = !globs && pattern->matched_outside_runtime;
    AUTO(vec_deinit) VEC(struct hit) hits = {0};
    enum name_match least = globs ? MATCH_GLOB : MATCH_EXACT;
    for (size_t i = 0; i < selector->function_count; i++) {
        struct hit hit = {.function = &selector->functions[i]};
        if (exported_only && !hit.function->exported)
            continue;
        hit.match = pattern_match_function(pattern, object, hit.function, &hit.symbol);
        if (hit.match >= least) {
            least = hit.match;
            VEC_PUSH(&hits, hit);
        }
    }
    pattern->matched |= hits.count > 0;
    pattern->matched_outside_runtime |= hits.count && !selector->runtime_library;
    VEC_FOREACH (hit, &hits)
        if (hit->match == least)
            choose(selector, hit->function, hit->symbol,
                   least == MATCH_EXACT ? CHOSEN_BY_NAME : CHOSEN_AS_GROUP);
}

// The glob may match the whole path or its last components.
static bool source_matches(const char *glob, const char *path) {
    while (text_starts_with(glob, "./"))
        glob += 2;
    for (const char *tail = path;; tail++) {
        if (fnmatch(glob, tail, FNM_LEADING_DIR * !strpbrk(glob, "*?[")) == 0)
            return true;
        if (!(tail = strchr(tail, '/')))
            return false;
    }
}

static void choose_by_source(struct selector *selector) {
    for (size_t i = 0; i < selector->function_count; i++) {
        const struct function *function = &selector->functions[i];
        if (!function->symbols.count)
            continue;
        const char *path =
            function_position(selector->object, selector->file->debug_info, function).file;
        VEC_FOREACH (source, &selector->planner->sources) {
            if (path && source_matches(source->text, path)) {
                source->matched = true;
                choose(selector, function, 0, CHOSEN_AS_GROUP);
            }
        }
    }
}

static void choose_all(struct selector *selector) {
    for (size_t i = 0; i < selector->function_count; i++)
        if (selector->functions[i].symbols.count)
            choose(selector, &selector->functions[i], 0, CHOSEN_AS_GROUP);
}

static void choose_own(struct selector *selector) {
    struct own_code own = own_code_of(selector->object, selector->file->debug_info);
    bool stripped = object_is_stripped(selector->object);
    for (size_t i = 0; i < selector->function_count; i++) {
        const struct function *function = &selector->functions[i];
        if (own_code_has(&own, function) &&
            !(stripped &&
              name_is_routine_noise(object_function_name(selector->object, function, 0))))
            choose(selector, function, 0, CHOSEN_AS_GROUP);
    }
}

// The loader binds a symbol to the first file that exports it.
static bool is_exported_earlier(const struct image *image, const struct object *object,
                                const char *symbol) {
    for (size_t i = 1; i < image->count && image->objects[i] != object; i++) {
        const struct function *function = object_find_function(image->objects[i], symbol);
        if (function && function->exported)
            return true;
    }
    return false;
}

static void choose_imports(struct selector *selector, const struct image *image) {
    AUTO(text_map_deinit) struct text_map imported = {0};
    struct strings imports = object_imports(image->objects[0]);
    for (size_t i = 0; i < imports.count; i++)
        text_map_put(&imported, imports.items[i], strlen(imports.items[i]), &imported);

    for (size_t i = 0; i < selector->function_count; i++) {
        const struct function *function = &selector->functions[i];
        for (size_t s = 0; function->exported && s < function->symbols.count; s++) {
            const char *symbol = function->symbols.items[s];
            if (text_map_get(&imported, symbol, strlen(symbol)) &&
                !name_is_routine_noise(object_function_name(selector->object, function, s)) &&
                !is_exported_earlier(image, selector->object, symbol))
                choose(selector, function, s, CHOSEN_AS_IMPORT);
        }
    }
}

static void choose_default(struct selector *selector, const struct image *image) {
    bool whole = selector->planner->options.whole_main_file;
    if (selector->object == image->objects[0])
        (whole ? choose_all : choose_own)(selector);
    else if (!whole && object_is_stripped(image->objects[0]))
        choose_imports(selector, image);
}

// A .part clone bears just one of its function's aliases, which may not be the chosen one.
static void choose_parts(struct selector *selector) {
    AUTO(text_map_deinit) struct text_map wholes = {0}; // places, as in `selector->places`
    for (size_t i = 0; i < selector->choices->count; i++) {
        const struct choice *choice = &selector->choices->items[i];
        struct strings symbols = choice->function->symbols;
        bool whole = !choice->function->partial && choice->reason != CHOSEN_AS_IMPORT;
        for (size_t s = 0; whole && s < symbols.count; s++)
            text_map_put(&wholes, symbols.items[s], strlen(symbols.items[s]), (void *)(i + 1));
    }
    for (size_t i = 0; wholes.by_hash.count && i < selector->function_count; i++) {
        const struct function *part = &selector->functions[i];
        if (!part->partial || !part->symbols.count)
            continue;
        const char *symbol = part->symbols.items[0];
        size_t place = (uintptr_t)text_map_get(&wholes, symbol, strcspn(symbol, "."));
        if (place) {
            struct choice whole = selector->choices->items[place - 1];
            keep(selector, (struct choice){part, whole.name, whole.reason}, true);
        }
    }
}

static int compare_addresses(const void *a, const void *b) {
    uint64_t left = ((const struct choice *)a)->function->address;
    uint64_t right = ((const struct choice *)b)->function->address;
    return COMPARE(left, right);
}

void selection_choose(struct planner *planner, const struct image *image, struct planned_file *file,
                      choice_list *choices) {
    struct selector selector = {planner, file, file->object, .choices = choices};
    selector.runtime_library = file->object != image->objects[0] && object_is_runtime(file->object);
    selector.functions = object_functions(file->object, &selector.function_count);
    VEC_FOREACH (pattern, &planner->excluded)
        if (pattern_covers(pattern, file->object))
            VEC_PUSH(&selector.excluded, pattern);

    VEC_FOREACH (pattern, &planner->wanted)
        choose_by_pattern(&selector, pattern);
    VEC_FOREACH (pattern, &planner->implied)
        choose_by_pattern(&selector, pattern);
    if (planner->sources.count && !selector.runtime_library)
        choose_by_source(&selector);
    if (planner_uses_default(planner))
        choose_default(&selector, image);

    choose_parts(&selector);
    VEC_SORT(choices, compare_addresses);
    vec_deinit(&selector.excluded);
    map_deinit(&selector.places);
}
