#include "values/value_rules.h"

#include <ctype.h>
#include <math.h>

#include "base/text.h"
#include "runtimes/errno_names.h"
#include "values/shapes/containers.h"

static const struct {
    const char *option, *form;
} rule_kinds[] = {
    [RULE_BUFFER] = {"--buffer", "FUNC:PTR[LEN]"},
    [RULE_READ] = {"--read", "FUNC:NAME=EXPR"},
    [RULE_READ_EXIT] = {"--read-exit", "FUNC:NAME=EXPR"},
    [RULE_TAG] = {"--tag", "FUNC:PARAM[.MEMBER…]"},
    [RULE_FAIL_IF] = {"--fail-if", "[FUNC:]ret<0"},
};

// ---- Parsing ----

static struct error *parse_function(struct rule *rule) {
    struct scanner *scanner = &rule->source;
    const char *colon = scanner_find_function_end(scanner->text);
    if (!colon && rule->kind == RULE_FAIL_IF)
        return NULL;
    if (!colon || colon == scanner->text)
        return scanner_mistake(scanner, 0, "expected a function's name and a colon");
    const char *name = arena_string_n(scanner->arena, scanner->text, colon - scanner->text);
    scanner->at = colon - scanner->text + 1;
    return error_wrap(pattern_parse(scanner->arena, name, &rule->function), "%s", scanner->option);
}

static struct error *parse_read(struct rule *rule) {
    struct scanner *scanner = &rule->source;
    rule->name_at = scanner->at;
    rule->name = scanner_name(scanner);
    if (!rule->name)
        return scanner_mistake(scanner, scanner->at, "expected a name for the value");
    TRY(scanner_expect(scanner, "="));
    return expression_parse(scanner, &rule->value);
}

static struct error *parse_buffer(struct rule *rule) {
    struct scanner *scanner = &rule->source;
    TRY(expression_parse_path(scanner, &rule->value));
    if (rule->value->kind != EXPRESSION_NAME)
        return scanner_mistake(scanner, rule->value->at, "the pointer must be a parameter");
    TRY(scanner_expect(scanner, "["));
    TRY(expression_parse(scanner, &rule->length));
    return scanner_expect(scanner, "]");
}

static struct error *parse_comparand(struct scanner *scanner, struct comparand *comparand) {
    scanner_peek(scanner);
    *comparand = (struct comparand){.at = scanner->at};
    // Of a qualified enumerator, only the last part is in DWARF.
    do
        comparand->name = scanner_name(scanner);
    while (comparand->name && scanner_accept(scanner, "::"));
    if (comparand->name)
        return NULL;
    const char *start = scanner->text + scanner->at;
    char *end;
    comparand->number = strtold(start, &end);
    if (end == start || isnan(comparand->number) || isalpha((unsigned char)*end))
        return scanner_mistake(scanner, comparand->at,
                               "expected a number, null, true, false or an enumerator");
    scanner->at += end - start;
    return NULL;
}

static struct error *resolve_errno(const struct scanner *scanner, struct comparand *comparand) {
    if (!comparand->name)
        return NULL;
    comparand->number = errno_of_name(comparand->name);
    return comparand->number
               ? NULL
               : scanner_mistake(scanner, comparand->at,
                                 "'%s' is no value of errno, as ENOENT and EAGAIN are",
                                 comparand->name);
}

static bool is_equality(enum comparison comparison) {
    return comparison == COMPARE_EQUAL || comparison == COMPARE_UNEQUAL;
}

static struct error *parse_comparison(struct rule *rule) {
    static const struct {
        const char *token;
        enum comparison comparison;
    } operators[] = {
        {"<=", COMPARE_LESS_OR_EQUAL}, {">=", COMPARE_GREATER_OR_EQUAL},
        {"==", COMPARE_EQUAL},         {"!=", COMPARE_UNEQUAL},
        {"<", COMPARE_LESS},           {">", COMPARE_GREATER},
    };
    scanner_peek(&rule->source);
    rule->comparison_at = rule->source.at;
    for (size_t i = 0; i < ARRAY_SIZE(operators); i++) {
        rule->comparison = operators[i].comparison;
        if (scanner_accept(&rule->source, operators[i].token))
            return NULL;
    }
    return scanner_mistake(&rule->source, rule->comparison_at, "expected one of < <= == != >= >");
}

static struct error *parse_fail_if(struct rule *rule) {
    struct scanner *scanner = &rule->source;
    rule->of_errno = scanner_accept(scanner, "errno");
    rule->comparison_at = scanner->at;
    rule->is_error = !rule->of_errno && scanner_accept(scanner, "err");
    if (rule->is_error)
        return NULL;
    if (!rule->of_errno && !scanner_accept(scanner, "ret"))
        return scanner_mistake(scanner, scanner->at, "expected 'ret', 'err' or 'errno'");
    TRY(parse_comparison(rule));
    AUTO(vec_deinit) VEC(struct comparand) comparands = {0};
    do {
        if (comparands.count && !is_equality(rule->comparison))
            return scanner_mistake(scanner, scanner->at - 1, "only == and != take several values");
        struct comparand comparand;
        TRY(parse_comparand(scanner, &comparand));
        if (rule->of_errno)
            TRY(resolve_errno(scanner, &comparand));
        VEC_PUSH(&comparands, comparand);
    } while (scanner_accept(scanner, ","));
    rule->comparands = ARENA_ITEMS(scanner->arena, &comparands);
    rule->comparand_count = comparands.count;
    return NULL;
}

static struct error *parse(struct rule *rule) {
    TRY(parse_function(rule));
    if (rule->kind == RULE_READ || rule->kind == RULE_READ_EXIT)
        TRY(parse_read(rule));
    else if (rule->kind == RULE_BUFFER)
        TRY(parse_buffer(rule));
    else if (rule->kind == RULE_TAG)
        TRY(expression_parse(&rule->source, &rule->value));
    else
        TRY(parse_fail_if(rule));
    return scanner_expect_end(&rule->source);
}

struct error *rule_parse(struct arena *arena, struct declarations *declarations,
                         enum rule_kind kind, const char *text, struct rule *rule) {
    *rule = (struct rule){kind, .source = {arena, declarations, rule_kinds[kind].option,
                                           .text = arena_string(arena, text)}};
    return error_hint(parse(rule), "the form is %s '%s'", rule_kinds[kind].option,
                      rule_kinds[kind].form);
}

// ---- Matching ----

enum name_match rule_match(const struct rule *rule, const struct value_subject *subject) {
    size_t symbol;
    if (!rule->function.text)
        return MATCH_GLOB;
    if (!pattern_covers(&rule->function, subject->object))
        return MATCH_NONE;
    if (subject->inlined)
        return name_match(rule->function.name, rule->function.glob, subject->name);
    enum name_match own =
        pattern_match_function(&rule->function, subject->object, subject->function, &symbol);
    // An option that names an `async fn` is for its body. One that names a coroutine is for its
    // ramp, and for its body too where that has the same names.
    enum coroutine_part part = subject->coroutine.part;
    if (part == COROUTINE_HELPER && own == MATCH_EXACT)
        return MATCH_GLOB;
    if (part != COROUTINE_BODY || own)
        return own;
    enum name_match source =
        name_match(rule->function.name, rule->function.glob, subject->coroutine.name);
    return source && subject->function->language != LANGUAGE_RUST ? MATCH_GLOB : source;
}

// ---- --fail-if ----

static bool is_nullable(const struct shape *shape) {
    return shape->kind == SHAPE_ADDRESS || shape->kind == SHAPE_C_STRING ||
           shape->kind == SHAPE_POINTER || shape->kind == SHAPE_GO_INTERFACE ||
           (shape->kind == SHAPE_CONTAINER && container_is_pointer(shape->container));
}

static bool is_integral(const struct shape *shape) {
    return shape->kind == SHAPE_INTEGER || shape->kind == SHAPE_ENUM || shape->kind == SHAPE_BOOL;
}

static bool find_case(const struct shape *shape, const char *name, long double *number) {
    for (size_t i = 0; shape->kind == SHAPE_ENUM && i < shape->type->enumerator_count; i++) {
        const struct enumerator *enumerator = &shape->type->enumerators[i];
        *number = shape->is_signed ? (long double)(int64_t)enumerator->value : enumerator->value;
        if (text_equal(enumerator->name, name))
            return true;
    }
    for (size_t i = 0; shape->kind == SHAPE_VARIANT && i < shape->field_count; i++) {
        const char *own = shape->fields[i].name;
        *number = i;
        if (text_equal(own, name) ||
            (text_equal(name, "null") && (text_equal(own, "None") || text_equal(own, "nullopt"))))
            return true;
    }
    return false;
}

struct test_context {
    const struct rule *rule;
    const struct shape *shape;
    // The user named this function, or its type is unknown, so C's conversions apply. Else
    // `ret==0` is not for pointers, nor `ret==null` for integers.
    bool converts;
};

static bool name_fits(const struct test_context *context, const char *name, long double *number) {
    const struct shape *shape = context->shape;
    if (find_case(shape, name, number))
        return true;
    *number = text_equal(name, "true");
    if (text_equal(name, "true") || text_equal(name, "false"))
        return shape->kind == SHAPE_BOOL || (context->converts && is_integral(shape));
    bool null = text_equal(name, "null") || text_equal(name, "NULL") || text_equal(name, "nil");
    return null && (is_nullable(shape) || (context->converts && shape->type == &word_type));
}

static bool number_fits(const struct test_context *context, long double *number) {
    const struct shape *shape = context->shape;
    if (shape->kind == SHAPE_FLOAT) {
        *number = shape->size == 4 ? (float)*number : shape->size == 8 ? (double)*number : *number;
        return true;
    }
    if (!context->converts)
        return shape->kind == SHAPE_INTEGER || shape->kind == SHAPE_ENUM;
    // As `(size_t)-1` and MAP_FAILED are written.
    if (*number < 0 && !shape->is_signed && is_equality(context->rule->comparison))
        *number += ldexpl(1, is_nullable(shape) ? 64 : 8 * (int)shape->size);
    return is_integral(shape) || is_nullable(shape);
}

// Without types, the result is taken to be the first result register. That holds for C's integers
// and pointers, but Go's error and Rust's None may be anywhere.
static struct error *check_result_is_known(const struct rule *rule,
                                           const struct value_subject *subject,
                                           const struct value *result, bool typed) {
    if (text_equal(location_why(&result->location), WHY_FOLDED))
        return scanner_mistake(&rule->source, rule->comparison_at,
                               "%s shares its code with a function whose result has another type",
                               subject->name);
    enum language language = subject->function->language;
    for (size_t i = 0; !typed && i < rule->comparand_count; i++) {
        const struct comparand *comparand = &rule->comparands[i];
        if (language == LANGUAGE_GO || (language == LANGUAGE_RUST && comparand->name) ||
            comparand->number != truncl(comparand->number))
            return error_hint(scanner_mistake(&rule->source, comparand->at,
                                              "this needs the types of %s, and %s has none for it",
                                              subject->name, object_path(subject->object)),
                              language == LANGUAGE_GO
                                  ? "build it with `go build` or `go test -c`, which keep them, or "
                                    "give --signature 'func pkg.Name(id int) error'"
                                  : "build it with -g, or give --signature");
    }
    return NULL;
}

struct error *rule_failure_test(const struct rule *rule, const struct value_subject *subject,
                                const struct value *result, bool typed, struct failure_test *test) {
    const struct scanner *source = &rule->source;
    if (!result)
        return scanner_mistake(source, rule->comparison_at, "%s returns nothing", subject->name);
    TRY(check_result_is_known(rule, subject, result, typed));
    *test = (struct failure_test){.is_error = rule->is_error};
    if (rule->is_error)
        return result->error
                   ? NULL
                   : scanner_mistake(source, rule->comparison_at,
                                     "%s's result (%s) is no Go error or Rust Result",
                                     subject->name, typed ? result->type_name : "of unknown type");
    struct test_context context = {rule, result->shape,
                                   !typed || rule_match(rule, subject) == MATCH_EXACT};
    long double *operands = arena_alloc(source->arena, rule->comparand_count * sizeof *operands);
    *test = (struct failure_test){rule->comparison, operands, rule->comparand_count,
                                  .may_be_int = !typed};
    for (size_t i = 0; i < rule->comparand_count; i++) {
        const struct comparand *comparand = &rule->comparands[i];
        operands[i] = comparand->number;
        if (comparand->name ? !name_fits(&context, comparand->name, &operands[i])
                            : !number_fits(&context, &operands[i]))
            return scanner_mistake(source, comparand->at, "this is no value of %s's result (%s)",
                                   subject->name, typed ? result->type_name : "of unknown type");
        test->may_be_int &= operands[i] <= INT32_MAX;
    }
    bool below_zero = (rule->comparison == COMPARE_LESS && operands[0] <= 0) ||
                      (rule->comparison == COMPARE_LESS_OR_EQUAL && operands[0] < 0);
    if (below_zero && result->shape->kind != SHAPE_FLOAT && !result->shape->is_signed)
        return scanner_mistake(source, rule->comparison_at, "%s's result (%s) is never negative",
                               subject->name, result->type_name);
    return NULL;
}

struct error *rule_errno_test(const struct rule *rule, const struct value_subject *subject,
                              bool has_errno, struct failure_test *test) {
    if (!has_errno)
        return error_hint(
            scanner_mistake(&rule->source, rule->comparison_at,
                            "%s of %s is not a libc call whose result tells when it sets errno",
                            subject->name, object_short_name(subject->object)),
            "test its result instead, as in '%s:ret<0'", subject->name);
    long double *operands =
        arena_alloc(rule->source.arena, rule->comparand_count * sizeof *operands);
    for (size_t i = 0; i < rule->comparand_count; i++)
        operands[i] = rule->comparands[i].number;
    *test =
        (struct failure_test){rule->comparison, operands, rule->comparand_count, .of_errno = true};
    return NULL;
}
