#include "select/selection.h"

#include <fnmatch.h>

#include "base/map.h"
#include "base/text.h"
#include "runtimes/coroutine_parts.h"

// ---- The command line ----

void selection_deinit(struct selection *selection) {
    vec_deinit(&selection->wanted);
    vec_deinit(&selection->implied);
    vec_deinit(&selection->roots);
    vec_deinit(&selection->excluded);
    vec_deinit(&selection->sources);
    arena_deinit(&selection->arena);
}

static struct error *add_patterns(struct selection *selection, struct strings texts,
                                  pattern_list *patterns) {
    for (size_t i = 0; i < texts.count; i++) {
        struct pattern pattern;
        TRY(pattern_parse(&selection->arena, texts.items[i], &pattern));
        VEC_PUSH(patterns, pattern);
    }
    return NULL;
}

struct error *selection_add(struct selection *selection, struct strings functions,
                            struct strings excludes, struct strings sources) {
    TRY(error_wrap(add_patterns(selection, functions, &selection->wanted), "-f"));
    TRY(error_wrap(add_patterns(selection, excludes, &selection->excluded), "-x"));
    for (size_t i = 0; i < sources.count; i++) {
        if (!*sources.items[i])
            return error_create("--source is empty");
        VEC_PUSH(&selection->sources, (struct source_glob){.text = sources.items[i]});
    }
    return NULL;
}

// An option that names a function also selects it, but not if -f names it too: `-f libfoo:run
// --signature 'int run(void)'` selects only libfoo's.
static bool is_named_already(const pattern_list *patterns, const char *name) {
    VEC_FOREACH (pattern, patterns)
        if (text_equal(pattern->name, name))
            return true;
    return false;
}

struct error *selection_add_declared(struct selection *selection, const char *name) {
    if (is_named_already(&selection->wanted, name))
        return NULL;
    return add_patterns(selection, (struct strings){&name, 1}, &selection->wanted);
}

struct error *selection_add_implied(struct selection *selection, struct strings names) {
    for (size_t i = 0; i < names.count; i++) {
        struct pattern pattern;
        TRY(pattern_parse(&selection->arena, names.items[i], &pattern));
        // A glob in such an option selects nothing. It only says which of the traced functions the
        // option applies to.
        if (!pattern.glob && !is_named_already(&selection->wanted, pattern.name) &&
            !is_named_already(&selection->implied, pattern.name))
            VEC_PUSH(&selection->implied, pattern);
    }
    return NULL;
}

struct error *selection_add_roots(struct selection *selection, struct strings patterns) {
    TRY(error_wrap(add_patterns(selection, patterns, &selection->roots), "--under"));
    VEC_FOREACH (root, &selection->roots)
        if (!is_named_already(&selection->wanted, root->name))
            VEC_PUSH(&selection->implied, *root);
    return NULL;
}

// ---- One file ----

struct selector {
    struct selection *selection;
    struct file_selection *file;
    struct object *object;
    bool runtime_library; // libc or the like, which globs and --source leave alone
    const struct function *functions;
    size_t function_count;
    VEC(const struct pattern *) excluded; // those that cover the file
    struct choice *chosen;                // one for each function; all zeros if not chosen
};

static bool is_excluded(const struct selector *selector, const struct function *function) {
    size_t symbol;
    VEC_FOREACH (pattern, &selector->excluded)
        if (pattern_match_function(*pattern, selector->object, function, &symbol))
            return true;
    return false;
}

// Records a choice, unless the function is excluded or was already chosen for a better reason. With
// `renames`, the choice bears the name of an IFUNC or of the function that this is a .part of, and
// that name replaces the code's own.
static void keep(struct selector *selector, struct choice choice, bool renames) {
    if (is_excluded(selector, choice.function))
        return;
    struct choice *earlier = &selector->chosen[choice.function - selector->functions];
    if (!earlier->function || choice.reason > earlier->reason ||
        (renames && (earlier->reason == CHOSEN_AS_GROUP || choice.function->partial)))
        *earlier = choice;
}

static void refuse(struct selector *selector, const char *name, const char *why) {
    VEC_PUSH(&selector->file->refusals, (struct refusal){name, why});
}

static void choose_implementations(struct selector *selector, struct choice ifunc) {
    if (is_excluded(selector, ifunc.function))
        return;
    AUTO(vec_deinit) function_list implementations = {0};
    code_resolver_choices(selector->file->code, ifunc.function, &implementations);
    if (!implementations.count)
        refuse(selector, ifunc.name,
               "it is an IFUNC, and its resolver does not show what it picks");
    VEC_FOREACH (implementation, &implementations)
        keep(selector, (struct choice){*implementation, ifunc.name, .reason = ifunc.reason}, true);
}

static bool belongs_in_groups(const struct function *function, size_t symbol) {
    return !function->untyped && !function->jumped_into &&
           !name_is_start_up(function->symbols.items[symbol]);
}

static void choose(struct selector *selector, const struct function *function, size_t symbol,
                   enum choice_reason reason) {
    struct choice choice = {function, object_function_name(selector->object, function, symbol),
                            .reason = reason};
    // A wrapper only leads on to its function, so tracing both would count each call twice.
    if (function->wrapper || (reason != CHOSEN_BY_NAME && !belongs_in_groups(function, symbol)))
        return;
    if (function->jumped_into)
        refuse(selector, choice.name, "it is entered by a jump, not by a call");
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

// The name of an `async fn` or a coroutine also means the functions that run its body.
static enum name_match match_as_coroutine(const struct selector *selector,
                                          const struct pattern *pattern,
                                          const struct function *function) {
    const char *symbol = function->symbols.count ? function->symbols.items[0] : "";
    struct slice source;
    if (!coroutine_symbol_may_be_part(symbol) || !strstr(symbol, pattern->clue) ||
        !coroutine_part_by_name(object_function_name(selector->object, function, 0), &source))
        return MATCH_NONE;
    AUTO_FREE char *name = str_copy_n(source.data, source.length);
    enum name_match match = name_match(pattern->name, pattern->glob, name);
    if (match && function->language == LANGUAGE_RUST &&
        !prototype_is_async_fn(debug_info_prototype(selector->file->debug_info, function)))
        return MATCH_NONE;
    return match;
}

// If any function in the file matches the pattern exactly, only those that do are chosen. So
// `operator*` or `f<char*>` is not taken as a glob where it is a name.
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
        hit.match = pattern_match_function(pattern, object, hit.function, &hit.symbol)
                        ?: match_as_coroutine(selector, pattern, hit.function);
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
        VEC_FOREACH (source, &selector->selection->sources) {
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

bool selection_confirm(const struct file_selection *file, struct choice *choice) {
    if (choice->name)
        return true;
    const char *name = object_function_name(file->object, choice->function, 0);
    if (own_code_has(&file->own, choice->function) &&
        !(object_is_stripped(file->object) && name_is_routine_noise(name)))
        choice->name = name;
    return choice->name;
}

static void choose_own(struct selector *selector) {
    struct file_selection *file = selector->file;
    file->own = own_code_of(file->object, file->debug_info);
    for (size_t i = 0; i < selector->function_count; i++) {
        const struct function *function = &selector->functions[i];
        struct choice choice = {function, .reason = CHOSEN_AS_GROUP};
        if (function->wrapper || !own_code_may_have(&file->own, function) ||
            !belongs_in_groups(function, 0))
            continue;
        if (!function->resolver)
            keep(selector, choice, false);
        else if (selection_confirm(file, &choice))
            choose_implementations(selector, choice);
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

static void choose_default(struct selector *selector, const struct image *image,
                           enum default_choice by_default) {
    bool is_program = selector->object == image->objects[0];
    // What runs beneath a library's function is mostly that library's own code.
    bool holds_root = selector->file->roots.count && !selector->file->holds_program &&
                      !selector->runtime_library && selection_uses_default(selector->selection);
    if ((by_default == DEFAULT_WHOLE_FILE && is_program) || holds_root)
        choose_all(selector);
    else if (by_default == DEFAULT_OWN_CODE && selector->file->holds_program)
        choose_own(selector);
    else if (by_default == DEFAULT_OWN_CODE && object_is_stripped(image->objects[0]))
        choose_imports(selector, image);
}

// Call it when only the options' own patterns have chosen.
static void find_roots(struct selector *selector) {
    size_t symbol;
    VEC_FOREACH (root, &selector->selection->roots)
        for (size_t i = 0; pattern_covers(root, selector->object) && i < selector->function_count;
             i++)
            if (selector->chosen[i].function &&
                pattern_match_function(root, selector->object, &selector->functions[i], &symbol))
                VEC_PUSH(&selector->file->roots, &selector->functions[i]);
}

// Chooses the .part clones of the chosen functions. A clone's symbol is made from just one of its
// function's aliases, which may not be the one that the pattern matched.
static void choose_parts(struct selector *selector) {
    AUTO(vec_deinit) function_list parts = {0};
    for (size_t i = 0; i < selector->function_count; i++)
        if (selector->functions[i].partial && selector->functions[i].symbols.count)
            VEC_PUSH(&parts, &selector->functions[i]);

    AUTO(text_map_deinit) struct text_map wholes = {0};
    for (size_t i = 0; parts.count && i < selector->function_count; i++) {
        struct choice *choice = &selector->chosen[i];
        if (!choice->function || choice->function->partial || choice->reason == CHOSEN_AS_IMPORT)
            continue;
        struct strings symbols = choice->function->symbols;
        for (size_t s = 0; s < symbols.count; s++)
            text_map_put(&wholes, symbols.items[s], strlen(symbols.items[s]), choice);
    }
    VEC_FOREACH (part, &parts) {
        const char *symbol = (*part)->symbols.items[0];
        struct choice *whole = text_map_get(&wholes, symbol, strcspn(symbol, "."));
        if (whole && selection_confirm(selector->file, whole))
            keep(selector, (struct choice){*part, whole->name, .reason = whole->reason}, true);
    }
}

void selection_choose(struct selection *selection, const struct image *image,
                      enum default_choice by_default, struct file_selection *file) {
    // The default chooses nothing in most libraries, so their symbols need not be read.
    bool is_program = file->object == image->objects[0];
    file->holds_program = is_program || image_has_as_core(image, file->object);
    if (!selection_has_patterns(selection) &&
        (by_default == DEFAULT_NOTHING ||
         (!file->holds_program && !object_is_stripped(image->objects[0]))))
        return;

    struct selector selector = {selection, file, .object = file->object};
    selector.runtime_library = !is_program && object_is_runtime(file->object);
    selector.functions = object_functions(file->object, &selector.function_count);
    selector.chosen = mem_zeroed(selector.function_count + 1, sizeof *selector.chosen);
    VEC_FOREACH (pattern, &selection->excluded)
        if (pattern_covers(pattern, file->object))
            VEC_PUSH(&selector.excluded, pattern);

    VEC_FOREACH (pattern, &selection->wanted)
        choose_by_pattern(&selector, pattern);
    VEC_FOREACH (pattern, &selection->implied)
        choose_by_pattern(&selector, pattern);
    if (selection->sources.count && !selector.runtime_library)
        choose_by_source(&selector);
    find_roots(&selector);
    choose_default(&selector, image, by_default);
    choose_parts(&selector);

    for (size_t i = 0; i < selector.function_count; i++)
        if (selector.chosen[i].function)
            VEC_PUSH(&file->choices, selector.chosen[i]);
    vec_deinit(&selector.excluded);
    free(selector.chosen);
}

void file_selection_deinit(struct file_selection *file) {
    vec_deinit(&file->choices);
    vec_deinit(&file->refusals);
    vec_deinit(&file->roots);
}
