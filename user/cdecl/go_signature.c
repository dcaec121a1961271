#include "cdecl/go_signature.h"

#include "base/map.h"
#include "base/order.h"
#include "base/position.h"
#include "base/text.h"
#include "types/go_build.h"

enum {
    DEEPEST_TYPE = 64,
    MOST_NAMES = 1024, // in one list
};

// The first failure is kept, and from then on the parser is at the end, so that every loop stops.
// Functions that give a type then give one that is valid but meaningless.
struct parser {
    struct arena *arena;
    const struct go_type_source *source;
    const char *text, *at;
    struct text_map declared; // by `type`
    const char *package;      // of the function; NULL until it is known
    unsigned depth;
    struct error *error;
};

static const char BLANKS[] = " \t\r\n";

static void fail(struct parser *parser, const char *at, struct error *error) {
    error_keep_first(&parser->error, error_show_position(error, parser->text, at - parser->text));
    parser->at += strlen(parser->at);
}

// ---- Words ----

static const char *peek(struct parser *parser) {
    return parser->at += strspn(parser->at, BLANKS);
}

static bool is_letter(char c) {
    return text_is_word_character(c) || !isascii(c);
}

static bool starts_with_token(const char *at, const char *token) {
    return text_starts_with(at, token) && !(is_letter(*token) && is_letter(at[strlen(token)]));
}

static bool accept(struct parser *parser, const char *token) {
    bool found = starts_with_token(peek(parser), token);
    parser->at += found ? strlen(token) : 0;
    return found;
}

static void expect(struct parser *parser, const char *token) {
    if (!accept(parser, token))
        fail(parser, parser->at, error_create("expected '%s'", token));
}

// Of a name with its package's path, if it has one: "gopkg.in/yaml.v3.Node".
static size_t name_length(const char *at) {
    size_t length = 0;
    while (is_letter(at[length]) ||
           (length && at[length] && strchr("./-~%", at[length]) && is_letter(at[length + 1])))
        length++;
    return length;
}

static const char *take_name(struct parser *parser, const char *what) {
    const char *start = peek(parser);
    parser->at += name_length(start);
    const char *name = arena_string_n(parser->arena, start, parser->at - start);
    if (!*name)
        fail(parser, start, error_create("expected %s", what));
    return name;
}

// Moves from an opening bracket to just past its match.
static void skip_brackets(struct parser *parser) {
    const char *start = peek(parser);
    size_t depth = 0;
    do {
        if (!*parser->at) {
            fail(parser, start, error_create("this bracket is not closed"));
            return;
        }
        depth += (strchr("([{", *parser->at) != NULL) - (strchr(")]}", *parser->at) != NULL);
        parser->at++;
    } while (depth);
}

static const char *text_since(struct parser *parser, const char *start) {
    size_t length = parser->at - start;
    while (length && strchr(BLANKS, start[length - 1]))
        length--;
    return arena_string_n(parser->arena, start, length);
}

// ---- Types ----

static const struct type *parse_type(struct parser *parser);
static void parse_variables(struct parser *parser, const char *close, variable_list *variables);

// For a type that the signature holds by value, so that its layout matters.
static const struct type *parse_complete_type(struct parser *parser) {
    const char *start = peek(parser);
    const struct type *type = parse_type(parser);
    if (type->incomplete && parser->source)
        fail(parser, start,
             error_create("the program has no description of the type '%s'; write it out, or "
                          "define it first ('type T struct{ X, Y int }; func …')",
                          type->name));
    return type;
}

// Types of the standard library that are common as parameters, but that few programs describe.
static const struct type *standard_type(struct arena *arena, const char *name) {
    static const char *const INTERFACES[] = {"context.Context", "fmt.Stringer", "io.Reader",
                                             "io.Writer"};
    if (text_equal(name, "time.Duration"))
        return go_type_create(arena, GO_INT64, name);
    for (size_t i = 0; i < ARRAY_SIZE(INTERFACES); i++) {
        if (text_equal(name, INTERFACES[i])) {
            struct type *type = go_type_create(arena, GO_INTERFACE, name);
            go_type_give_methods(arena, type);
            return type;
        }
    }
    return NULL;
}

static const struct type *find_type(struct parser *parser, const char *name) {
    const struct go_type_source *source = parser->source;
    const struct type *type = text_map_get(&parser->declared, name, strlen(name));
    type = type ?: go_type_predeclared(parser->arena, name);
    if (type || !source)
        return type;
    if (!strchr(name, '.'))
        name = arena_format(parser->arena, "%s.%s", parser->package ?: "main", name);
    return source->find(source->context, name) ?: standard_type(parser->arena, name);
}

static const struct type *parse_named(struct parser *parser) {
    const char *start = peek(parser);
    take_name(parser, "a type");
    if (*parser->at == '[')
        skip_brackets(parser);
    const char *name = text_since(parser, start);
    const struct type *type = find_type(parser, name);
    if (type)
        return type;
    struct type *unknown = go_type_create(parser->arena, GO_STRUCT, name);
    unknown->incomplete = true;
    return unknown;
}

static struct type *type_around(struct parser *parser, enum go_kind kind, const char *prefix,
                                const struct type *inner) {
    struct type *type = go_type_create(parser->arena, kind,
                                       arena_format(parser->arena, "%s%s", prefix, inner->name));
    struct type_target *target = ARENA_NEW(parser->arena, struct type_target);
    target->type = inner;
    go_type_set_target(parser->arena, type, target);
    return type;
}

static const struct type *parse_array(struct parser *parser) {
    const char *start = peek(parser);
    char *end;
    uint64_t count = strtoull(start, &end, 0);
    parser->at = end;
    if (!isdigit((unsigned char)*start))
        fail(parser, start, error_create("expected ']' or a number"));
    expect(parser, "]");
    const struct type *element = parse_complete_type(parser);
    struct type *array = type_around(
        parser, GO_ARRAY, arena_format(parser->arena, "[%ju]", (uintmax_t)count), element);
    if (count > MAX_TYPE_SIZE / MAX(element->size, 1)) {
        fail(parser, start, error_create("the array is too large"));
        return array;
    }
    array->count = count;
    array->size = count * element->size;
    array->alignment = element->alignment;
    return array;
}

static const struct type *parse_struct(struct parser *parser, const char *start) {
    AUTO(vec_deinit) variable_list fields = {0};
    expect(parser, "{");
    parse_variables(parser, "}", &fields);
    struct type *type = go_type_create(parser->arena, GO_STRUCT, text_since(parser, start));
    struct member *members = arena_alloc(parser->arena, fields.count * sizeof *members);
    type->members = members;
    VEC_FOREACH (field, &fields) {
        const struct type *held = field->type;
        const char *embedded = strrchr(held->name, '.');
        type->size = roundup(type->size, held->alignment);
        members[type->member_count++] =
            (struct member){field->name ?: (embedded ? embedded + 1 : held->name), held,
                            .bit_offset = 8 * type->size};
        type->size += held->size;
        type->alignment = MAX(type->alignment, held->alignment);
        if (type->size > MAX_TYPE_SIZE) {
            fail(parser, start, error_create("the struct is too large"));
            type->size = 0;
        }
    }
    // Go pads an empty last field, so that its address stays within the struct.
    type->size += type->size && fields.items && !VEC_LAST(&fields).type->size;
    type->size = roundup(type->size, type->alignment);
    return type;
}

static const struct type *parse_interface(struct parser *parser, const char *start) {
    const char *open = peek(parser);
    expect(parser, "{");
    bool has_methods = !accept(parser, "}") && !parser->error;
    if (has_methods) {
        parser->at = open;
        skip_brackets(parser);
    }
    struct type *type = go_type_create(parser->arena, GO_INTERFACE, text_since(parser, start));
    if (has_methods)
        go_type_give_methods(parser->arena, type);
    return type;
}

static bool starts_type(const char *at) {
    return is_letter(*at) || (*at && strchr("*[(<.", *at));
}

// A map, channel or function is one pointer, whatever it holds.
static enum go_kind skip_reference(struct parser *parser) {
    if (accept(parser, "map")) {
        expect(parser, "[");
        parse_type(parser);
        expect(parser, "]");
        parse_type(parser);
        return GO_MAP;
    }
    if (accept(parser, "func")) {
        if (*peek(parser) != '(')
            expect(parser, "(");
        skip_brackets(parser);
        parser->at += strspn(parser->at, " \t");
        if (*parser->at == '(')
            skip_brackets(parser);
        else if (starts_type(parser->at))
            parse_type(parser);
        return GO_FUNC;
    }
    accept(parser, "<-");
    expect(parser, "chan");
    accept(parser, "<-");
    parse_type(parser);
    return GO_CHAN;
}

static bool starts_reference(const char *at) {
    return starts_with_token(at, "map") || starts_with_token(at, "func") ||
           starts_with_token(at, "chan") || starts_with_token(at, "<-");
}

static const struct type *parse_reference(struct parser *parser, const char *start) {
    enum go_kind kind = skip_reference(parser);
    const char *name = text_since(parser, start);
    const struct go_type_source *source = parser->source;
    // The program's own description of a map also says how its entries are kept.
    const struct type *known =
        kind == GO_MAP && source ? source->find(source->context, name) : NULL;
    return known ?: go_type_create(parser->arena, kind, name);
}

static const struct type *parse_nested_type(struct parser *parser) {
    const char *start = peek(parser);
    if (accept(parser, "*"))
        return type_around(parser, GO_POINTER, "*", parse_type(parser));
    if (accept(parser, "..."))
        return type_around(parser, GO_SLICE, "[]", parse_type(parser));
    if (accept(parser, "["))
        return accept(parser, "]") ? type_around(parser, GO_SLICE, "[]", parse_type(parser))
                                   : parse_array(parser);
    if (accept(parser, "struct"))
        return parse_struct(parser, start);
    if (accept(parser, "interface"))
        return parse_interface(parser, start);
    if (starts_reference(start))
        return parse_reference(parser, start);
    if (!accept(parser, "("))
        return parse_named(parser);
    const struct type *type = parse_type(parser);
    expect(parser, ")");
    return type;
}

static const struct type *parse_type(struct parser *parser) {
    if (parser->depth >= DEEPEST_TYPE)
        fail(parser, parser->at, error_create("the type is nested too deeply"));
    parser->depth++;
    const struct type *type = parse_nested_type(parser);
    parser->depth--;
    return type;
}

// ---- Parameters and fields ----

// How many names, as in `a, b int`, come before the next type. Without a type after them they are
// types themselves, as in `(int, error)`.
static size_t count_names(struct parser *parser) {
    const char *at = peek(parser);
    for (size_t count = 1; count <= MOST_NAMES; count++) {
        size_t length = name_length(at);
        if (!length || memchr(at, '.', length) || starts_reference(at) ||
            starts_with_token(at, "struct") || starts_with_token(at, "interface"))
            return 0;
        at += length;
        at += strspn(at, " \t");
        if (*at != ',')
            return starts_type(at) ? count : 0;
        at += 1 + strspn(at + 1, BLANKS);
    }
    return 0;
}

static void parse_variables(struct parser *parser, const char *close, variable_list *variables) {
    bool fields = text_equal(close, "}");
    while (!parser->error && !accept(parser, close)) {
        if (variables->count >= MOST_NAMES)
            fail(parser, parser->at, error_create("the list is too long"));
        size_t first = variables->count, names = count_names(parser);
        for (size_t i = 0; i < names; i++) {
            VEC_PUSH(variables, (struct variable){.name = take_name(parser, "a name")});
            accept(parser, ",");
        }
        if (!names)
            VEC_PUSH(variables, (struct variable){0});
        const struct type *type = parse_complete_type(parser);
        for (size_t i = first; i < variables->count; i++)
            variables->items[i].type = type;
        const char *tag_end = fields && *peek(parser) == '`' ? strchr(parser->at + 1, '`') : NULL;
        parser->at = tag_end ? tag_end + 1 : parser->at;
        // A line break also ends a field.
        if (!accept(parser, fields ? ";" : ",") && !fields && *parser->at != *close)
            fail(parser, parser->at, error_create("expected ',' or '%s'", close));
    }
}

// ---- Declarations ----

static void parse_type_declaration(struct parser *parser) {
    const char *name = take_name(parser, "the type's name");
    accept(parser, "=");
    // It exists before it is defined, since it may point at itself.
    struct type *named = go_type_create(parser->arena, GO_STRUCT, name);
    named->incomplete = true;
    text_map_put(&parser->declared, name, strlen(name), named);
    *named = *type_respell(parser->arena, parse_complete_type(parser), spell_word(name));
    accept(parser, ";");
}

// The dot after a package's path, or NULL.
static const char *package_end(const char *name) {
    return strchr(strrchr(name, '/') ?: name, '.');
}

static const char *qualified(struct parser *parser, const char *name) {
    if (!package_end(name))
        name = arena_format(parser->arena, "main.%s", name);
    parser->package = arena_string_n(parser->arena, name, package_end(name) - name);
    return name;
}

// `(s *pkg.T) Method`, which the program calls `pkg.(*T).Method`.
static const char *parse_method_name(struct parser *parser, variable_list *parameters) {
    const char *open = parser->at;
    if (count_names(parser))
        take_name(parser, "a name");
    bool pointer = accept(parser, "*");
    const char *receiver = package_end(qualified(parser, take_name(parser, "a type"))) + 1;
    const char *generic = *parser->at == '[' ? "[...]" : "";
    if (!parser->error)
        parser->at = open;
    parse_variables(parser, ")", parameters);
    if (parameters->count != 1)
        fail(parser, open, error_create("a method has one receiver"));
    return arena_format(parser->arena, pointer ? "%s.(*%s%s).%s" : "%s.%s%s.%s", parser->package,
                        receiver, generic, take_name(parser, "the method's name"));
}

// As the program has it: `pkg.Func`, `pkg.(*T).Method`, `pkg.Map[...]`.
static const char *parse_function_name(struct parser *parser) {
    const char *start = peek(parser);
    take_name(parser, "the function's name");
    while (*parser->at == '.' || *parser->at == '[') {
        parser->at += *parser->at == '.';
        if (*parser->at == '(' || *parser->at == '[')
            skip_brackets(parser);
        else
            take_name(parser, "a name");
    }
    return qualified(parser, text_since(parser, start));
}

static struct prototype parse_function(struct parser *parser) {
    AUTO(vec_deinit) variable_list parameters = {0}, results = {0};
    expect(parser, "func");
    const char *name =
        accept(parser, "(") ? parse_method_name(parser, &parameters) : parse_function_name(parser);
    expect(parser, "(");
    parse_variables(parser, ")", &parameters);
    if (accept(parser, "("))
        parse_variables(parser, ")", &results);
    else if (starts_type(parser->at))
        VEC_PUSH(&results, (struct variable){.type = parse_complete_type(parser)});
    accept(parser, "{"); // as pasted from the source
    if (*peek(parser))
        fail(parser, parser->at, error_create("expected the end of the signature"));
    return (struct prototype){
        .name = name,
        .language = LANGUAGE_GO,
        .parameters = ARENA_ITEMS(parser->arena, &parameters),
        .parameter_count = parameters.count,
        .results = ARENA_ITEMS(parser->arena, &results),
        .result_count = results.count,
        .declared = true,
    };
}

bool go_signature_is_meant(const char *text) {
    text += strspn(text, BLANKS);
    return starts_with_token(text, "func") || starts_with_token(text, "type");
}

struct error *go_signature_parse(struct arena *arena, const char *text,
                                 const struct go_type_source *source,
                                 struct prototype **prototype) {
    struct parser parser = {arena, source, text, .at = text};
    // The declarations may name the types of the function's package, which comes after them.
    struct prototype *checked = NULL;
    if (source)
        TRY(go_signature_parse(arena, text, NULL, &checked));
    if (checked)
        qualified(&parser, checked->name);
    while (accept(&parser, "type"))
        parse_type_declaration(&parser);
    struct prototype parsed = parse_function(&parser);
    text_map_deinit(&parser.declared);
    *prototype = arena_copy(arena, &parsed, sizeof parsed);
    return parser.error;
}
