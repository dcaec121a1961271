#include "cdecl/c_parser.h"

#include "base/text.h"

enum {
    MAX_DERIVATIONS = 64,
    MAX_PARAMETERS = 1024,
};

// A struct may be defined after a pointer to it is declared.
struct late_target {
    struct type_target target;
    const struct c_scope *scope;
    const struct type *declared;
};

// A function type keeps its parameters with its target, which typedefs copy.
struct function_target {
    struct type_target result;
    struct prototype prototype;
};

struct parameter {
    struct variable variable;
    const struct c_token *length;
};

typedef VEC(struct parameter) parameter_list;

static struct c_declarator
parse_declarator(struct c_parser *parser, const struct c_specifiers *specifiers, bool is_parameter);

const struct prototype *c_function_prototype(const struct type *type) {
    return &((const struct function_target *)type->target)->prototype;
}

void c_require_complete(struct c_parser *parser, const struct type *type,
                        const struct c_token *at) {
    if (type->incomplete)
        c_fail(parser, at, "unknown type '%s'", type->name);
    else if (type->kind == TYPE_VOID || type->kind == TYPE_FUNCTION)
        c_fail(parser, at, "a value can't be of type '%s'", type->name);
}

static const struct type *load_late_target(struct type_target *target) {
    const struct late_target *late = (const struct late_target *)target;
    return c_scope_complete(late->scope, late->declared);
}

static struct type *pointer_to(struct c_parser *parser, const struct type *target) {
    struct type *pointer = type_create_pointer(parser->arena, target);
    if (target->incomplete) {
        struct late_target late = {{.load = load_late_target}, parser->scope, target};
        pointer->target = arena_copy(parser->arena, &late, sizeof late);
    }
    return pointer;
}

// Parameters

static struct parameter parse_parameter(struct c_parser *parser) {
    struct c_specifiers specifiers = c_parse_specifiers(parser);
    struct c_declarator declarator = parse_declarator(parser, &specifiers, true);
    const struct type *type = declarator.type;
    if (type->kind == TYPE_ARRAY)
        type = pointer_to(parser, type_target(type));
    else if (type->kind == TYPE_FUNCTION)
        type = pointer_to(parser, type);
    c_require_complete(parser, type, specifiers.type_token);
    return (struct parameter){{c_token_text(parser, declarator.name), .type = type},
                              declarator.length};
}

static const struct variable *find_parameter(const struct variable *variables, size_t count,
                                             const struct c_token *name) {
    for (size_t i = 0; i < count; i++)
        if (variables[i].name && c_token_is(name, variables[i].name))
            return &variables[i];
    return NULL;
}

static void keep_parameters(struct c_parser *parser, const parameter_list *parameters,
                            struct prototype *prototype) {
    size_t count = parameters->count;
    struct variable *variables = arena_alloc(parser->arena, count * sizeof *variables);
    for (size_t i = 0; i < count; i++)
        variables[i] = parameters->items[i].variable;
    for (size_t i = 0; i < count; i++) {
        const struct c_token *name = parameters->items[i].length;
        if (!name)
            continue;
        const struct variable *length = find_parameter(variables, count, name);
        if (length && length->type->kind == TYPE_INTEGER)
            variables[i].length = length;
        else
            c_fail(parser, name, "no integer parameter has this name");
    }
    prototype->parameters = variables;
    prototype->parameter_count = count;
}

static void reject_repeated_name(struct c_parser *parser, const parameter_list *parameters,
                                 const struct c_token *at) {
    const char *name = VEC_LAST(parameters).variable.name;
    for (size_t i = 0; name && i + 1 < parameters->count; i++)
        if (text_equal(parameters->items[i].variable.name ?: "", name))
            c_fail(parser, at, "two parameters are named '%s'", name);
}

static void parse_parameters(struct c_parser *parser, struct prototype *prototype) {
    if (c_token_is(parser->token, "void") && c_token_is(parser->token + 1, ")"))
        c_next(parser);
    if (c_accept(parser, ")"))
        return;
    AUTO(vec_deinit) parameter_list parameters = {0};
    do {
        const struct c_token *start = parser->token;
        prototype->variadic = c_accept(parser, "...");
        if (prototype->variadic)
            break;
        if (parameters.count == MAX_PARAMETERS)
            c_fail(parser, start, "too many parameters");
        VEC_PUSH(&parameters, parse_parameter(parser));
        reject_repeated_name(parser, &parameters, start);
    } while (c_accept(parser, ","));
    if (!c_accept(parser, ")"))
        c_fail(parser, parser->token, prototype->variadic ? "expected ')'" : "expected ',' or ')'");
    keep_parameters(parser, &parameters, prototype);
}

static struct spelling spell_prototype(struct arena *arena, const struct prototype *prototype,
                                       const struct type *result) {
    AUTO(buf_deinit) struct buf list = {0};
    for (size_t i = 0; i < prototype->parameter_count; i++)
        buf_printf(&list, "%s%s", i ? ", " : "", prototype->parameters[i].type->name);
    if (prototype->variadic)
        buf_add_text(&list, list.length ? ", ..." : "...");
    return spell_function(arena, spelling_of(result), list.length ? buf_text(&list) : "void");
}

// Suffixes

static const struct type *parse_suffixes(struct c_parser *parser, const struct type *type,
                                         struct c_declarator *declarator, bool is_parameter);

static const struct type *parse_function(struct c_parser *parser, const struct type *result) {
    struct function_target *function = ARENA_NEW(parser->arena, struct function_target);
    struct prototype *prototype = &function->prototype;
    parse_parameters(parser, prototype);
    c_accept(parser, "const"); // of a C++ method
    prototype->declared = true;
    if (result->kind != TYPE_VOID) {
        struct variable variable = {.type = result};
        prototype->results = arena_copy(parser->arena, &variable, sizeof variable);
        prototype->result_count = 1;
    }
    function->result.type = result;
    struct type *type = type_create(parser->arena, TYPE_FUNCTION,
                                    spell_prototype(parser->arena, prototype, result), 0);
    type->target = &function->result;
    return type;
}

// A parameter's first bound has no bearing on its type, but may name its length: `v[n]`, or as the
// Linux manual writes it, `v[.n]`.
static void parse_parameter_bound(struct c_parser *parser, struct c_declarator *declarator) {
    while (c_is_qualifier(parser->token) || c_token_among(parser->token, "static ."))
        c_next(parser);
    const struct c_token *first = parser->token;
    if (first->kind == C_WORD && c_token_is(first + 1, "]") &&
        !c_scope_constant(parser->scope, first->text))
        declarator->length = first;
    while (c_before(parser, "]"))
        c_skip(parser);
}

static const struct type *parse_array(struct c_parser *parser, const struct type *element,
                                      struct c_declarator *declarator, bool is_parameter) {
    const struct c_token *start = parser->token;
    uint64_t count = 0;
    if (is_parameter) {
        parse_parameter_bound(parser, declarator);
    } else if (!c_accept(parser, "]")) {
        count = c_parse_constant(parser).value;
        c_expect(parser, "]");
    }
    element = parse_suffixes(parser, element, declarator, false);
    if (!is_parameter)
        c_require_complete(parser, element, start);
    const struct type *array = type_create_array(parser->arena, element, count);
    if (array->kind != TYPE_ARRAY)
        c_fail(parser, start, "the array's size is negative or too large");
    return array;
}

static const struct type *parse_suffixes(struct c_parser *parser, const struct type *type,
                                         struct c_declarator *declarator, bool is_parameter) {
    C_NESTED(parser);
    if (c_accept(parser, "("))
        return parse_function(parser, type);
    if (c_token_is(parser->token, "[") && !c_token_is(parser->token + 1, "[")) {
        c_next(parser);
        return parse_array(parser, type, declarator, is_parameter);
    }
    return type;
}

// Declarators

static const struct type *parse_pointers(struct c_parser *parser, const struct type *type,
                                         struct c_attributes *attributes) {
    struct arena *arena = parser->arena;
    for (int count = 0;; count++) {
        c_parse_attributes(parser, attributes);
        const struct c_token *token = parser->token;
        if (count == MAX_DERIVATIONS)
            c_fail(parser, token, "nested too deeply");
        if (c_accept(parser, "*")) {
            type = pointer_to(parser, type);
        } else if (c_accept(parser, "&") || c_accept(parser, "&&")) {
            struct spelling name =
                spell_pointer(arena, spelling_of(type), c_token_text(parser, token));
            struct type *reference = type_respell(arena, pointer_to(parser, type), name);
            reference->reference = true;
            type = reference;
        } else if (c_accept(parser, "const")) {
            type = type_respell(arena, type, spell_qualified(arena, spelling_of(type), "const"));
        } else if (c_is_qualifier(parser->token)) {
            c_next(parser);
        } else {
            return type;
        }
    }
}

// Tells `int (*f)(void)` and `int (f)(void)` from the unnamed `int (void)`.
static bool starts_inner_declarator(const struct c_parser *parser) {
    if (!c_token_is(parser->token, "("))
        return false;
    const struct c_token *next = parser->token + 1;
    return c_token_among(next, "* & ( __attribute__") ||
           (next->kind == C_WORD && !c_starts_type(parser, next) &&
            c_token_among(next + 1, ") ( ["));
}

static void parse_derived(struct c_parser *parser, const struct type *type,
                          struct c_declarator *declarator, bool is_parameter) {
    C_NESTED(parser);
    type = parse_pointers(parser, type, &declarator->attributes);
    if (!starts_inner_declarator(parser)) {
        if (parser->token->kind == C_WORD)
            declarator->name = c_next(parser);
        declarator->type = parse_suffixes(parser, type, declarator, is_parameter);
        return;
    }
    // In `(*f)(void)` the suffix after the brackets applies to the type first, so it is parsed
    // before what is inside them.
    const struct c_token *inner = parser->token + 1;
    c_skip(parser);
    type = parse_suffixes(parser, type, declarator, false);
    const struct c_token *end = parser->token;
    c_seek(parser, inner);
    parse_derived(parser, type, declarator, is_parameter);
    c_expect(parser, ")");
    c_seek(parser, end);
}

static const struct type *apply_attributes(struct c_parser *parser, const struct type *type,
                                           const struct c_attributes *attributes) {
    if (attributes->transparent && type->kind == TYPE_UNION && type->member_count)
        return type->members[0].type;
    if (attributes->mode_size && (type->kind == TYPE_INTEGER || type->kind == TYPE_ENUM)) {
        struct type *sized = type_respell(parser->arena, type, spelling_of(type));
        sized->size = sized->alignment = attributes->mode_size;
        sized->character = false;
        type = sized;
    }
    if (attributes->vector_size && type->size) {
        struct type *vector =
            type_create_array(parser->arena, type, attributes->vector_size / type->size);
        vector->simd = true;
        vector->alignment = attributes->vector_size;
        type = vector;
    }
    return type;
}

static struct c_declarator parse_declarator(struct c_parser *parser,
                                            const struct c_specifiers *specifiers,
                                            bool is_parameter) {
    struct c_declarator declarator = {.attributes = specifiers->attributes};
    parse_derived(parser, specifiers->type, &declarator, is_parameter);
    c_parse_attributes(parser, &declarator.attributes);
    if (c_token_among(parser->token, "asm __asm __asm__") && c_token_is(parser->token + 1, "(")) {
        c_next(parser);
        declarator.label = parser->token + 1;
        c_skip(parser);
        c_parse_attributes(parser, &declarator.attributes);
    }
    declarator.type = apply_attributes(parser, declarator.type, &declarator.attributes);
    return declarator;
}

struct c_declarator c_parse_declarator(struct c_parser *parser,
                                       const struct c_specifiers *specifiers) {
    return parse_declarator(parser, specifiers, false);
}

const struct type *c_parse_type_name(struct c_parser *parser) {
    C_NESTED(parser);
    struct c_specifiers specifiers = c_parse_specifiers(parser);
    struct c_declarator declarator = c_parse_declarator(parser, &specifiers);
    if (declarator.name)
        c_fail(parser, declarator.name, "expected a type with no name after it");
    return declarator.type;
}
