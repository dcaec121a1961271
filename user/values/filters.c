#include "values/filters.h"

#include "base/order.h"

static struct error *parse_where(struct where_rule *rule) {
    struct scanner *scanner = &rule->source;
    const char *colon = scanner_find_function_end(scanner->text);
    if (!colon || colon == scanner->text)
        return scanner_mistake(scanner, 0, "expected a function's name and a colon");
    const char *name = arena_string_n(scanner->arena, scanner->text, colon - scanner->text);
    TRY(error_wrap(pattern_parse(scanner->arena, name, &rule->function), "--where"));
    scanner->at = colon - scanner->text + 1;
    TRY(condition_parse(scanner, &rule->condition));
    return scanner_expect_end(scanner);
}

struct error *filter_rules_init(struct arena *arena, struct declarations *declarations,
                                const struct value_options *options, struct filter_rules *rules) {
    for (size_t i = 0; i < options->wheres.count; i++) {
        struct where_rule rule = {
            .source = {arena, declarations, "--where", .text = options->wheres.items[i]}};
        TRY(error_hint(
            parse_where(&rule),
            "the form is --where 'FUNC:EXPR', as in 'get:size > 9 && key ~ \"user:*\"'"));
        VEC_PUSH(&rules->wheres, rule);
    }
    for (size_t i = 0; i < options->unders.count; i++) {
        struct pattern pattern;
        TRY(error_wrap(pattern_parse(arena, options->unders.items[i], &pattern), "--under"));
        VEC_PUSH(&rules->unders, pattern);
    }
    return NULL;
}

void filter_rules_deinit(struct filter_rules *rules) {
    VEC_FOREACH (rule, &rules->wheres)
        error_destroy(rule->misfit);
    vec_deinit(&rules->wheres);
    vec_deinit(&rules->unders);
}

// An IFUNC's implementation and an inlined copy go by a name that no symbol of their code has.
static enum name_match match_subject(const struct pattern *pattern,
                                     const struct value_subject *subject) {
    if (!pattern_covers(pattern, subject->object))
        return MATCH_NONE;
    size_t symbol;
    enum name_match by_name = name_match(pattern->name, pattern->glob, subject->name);
    if (subject->inlined)
        return by_name;
    enum name_match by_symbol =
        pattern_match_function(pattern, subject->object, subject->function, &symbol);
    enum name_match by_source =
        subject->coroutine.name ? name_match(pattern->name, pattern->glob, subject->coroutine.name)
                                : MATCH_NONE;
    return MAX(MAX(by_name, by_symbol), by_source);
}

static struct error *bind_where(const struct scope *scope, const struct where_rule *rule,
                                struct function_filter *filter) {
    if (!scope->subject->coroutine.name)
        return condition_bind(scope, rule->condition, filter);
    return error_hint(scanner_mistake(&rule->source, 0,
                                      "%s is async, and only its first poll has its arguments",
                                      scope->subject->coroutine.name),
                      "record all its calls with --tag, and give the report --tag or --contains");
}

struct error *filter_rules_bind(struct filter_rules *rules, struct scope scope,
                                struct function_filter *filter) {
    *filter = (struct function_filter){0};
    VEC_FOREACH (pattern, &rules->unders)
        filter->root |= match_subject(pattern, scope.subject) != MATCH_NONE;
    struct error *first = NULL;
    VEC_FOREACH (rule, &rules->wheres) {
        enum name_match match = match_subject(&rule->function, scope.subject);
        if (match == MATCH_NONE)
            continue;
        scope.source = &rule->source;
        struct error *error = bind_where(&scope, rule, filter);
        rule->fitted |= !error;
        error_keep_first(match == MATCH_EXACT ? &first : &rule->misfit, error);
    }
    return first;
}

struct error *filter_rules_check(struct filter_rules *rules) {
    VEC_FOREACH (rule, &rules->wheres) {
        if (rule->misfit && !rule->fitted) {
            rule->fitted = true;
            return error_hint(TAKE(rule->misfit), "it fits none of the functions that match '%s'",
                              rule->function.text);
        }
    }
    return NULL;
}
