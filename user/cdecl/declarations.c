#include "cdecl/declarations.h"

#include <fcntl.h>

#include "base/embed.h"
#include "base/position.h"
#include "base/text.h"
#include "cdecl/c_compiler.h"
#include "cdecl/c_parser.h"
#include "cdecl/go_signature.h"

EMBED(libc_types, "user/cdecl/libc_types.txt");
EMBED(libc_calls, "user/cdecl/libc_calls.txt");

struct declarations {
    struct arena arena;
    struct c_scope standard, user;
    VEC(const char *) headers;
    struct text_map functions[DECLARED_BY_LIBC + 1]; // struct prototype, for each source
    struct map go_texts;                             // of the signatures in Go, by prototype
    bool libc_read;
};

// What one declaration gives.
struct declared_function {
    struct prototype *prototype;
    const char *symbol; // where an asm label makes it differ from the name; or NULL
    bool system;
};

typedef VEC(struct declared_function) declared_list;

static void add_typedef(struct c_parser *parser, const struct c_declarator *declarator) {
    const char *name = c_token_text(parser, declarator->name);
    struct type *type = type_create_typedef(parser->arena, declarator->type, name);
    if (declarator->attributes.alignment)
        type->alignment = declarator->attributes.alignment;
    text_map_put(&parser->scope->typedefs, name, strlen(name), type);
}

static const char *join_strings(struct c_parser *parser, const struct c_token *token) {
    AUTO(buf_deinit) struct buf text = {0};
    for (; token->kind == C_STRING && token->text.length >= 2; token++)
        buf_add(&text, token->text.data + 1, token->text.length - 2);
    return arena_string(parser->arena, buf_text(&text));
}

static struct declared_function make_function(struct c_parser *parser,
                                              const struct c_specifiers *specifiers,
                                              const struct c_declarator *declarator) {
    struct prototype *prototype =
        arena_copy(parser->arena, c_function_prototype(declarator->type), sizeof *prototype);
    prototype->name = c_token_text(parser, declarator->name);
    if (prototype->result_count)
        c_require_complete(parser, prototype->results[0].type, specifiers->type_token);
    return (struct declared_function){
        prototype, declarator->label ? join_strings(parser, declarator->label) : NULL,
        declarator->name->system};
}

// Parses one declaration, up to its `;`, or one function's definition.
static void parse_declaration(struct c_parser *parser, declared_list *functions) {
    struct c_specifiers specifiers = c_parse_specifiers(parser);
    if (c_accept(parser, ";"))
        return;
    if (specifiers.type->incomplete && c_token_is(parser->token, "(") &&
        !c_token_is(parser->token + 1, "*"))
        c_fail(parser, specifiers.type_token, "expected the result's type before the name");
    do {
        const struct c_token *start = parser->token;
        struct c_declarator declarator = c_parse_declarator(parser, &specifiers);
        if (!declarator.name)
            c_fail(parser, start, "expected a name");
        if (parser->failure || !declarator.name)
            return;
        if (specifiers.is_typedef)
            add_typedef(parser, &declarator);
        else if (declarator.type->kind == TYPE_FUNCTION)
            VEC_PUSH(functions, make_function(parser, &specifiers, &declarator));
        else if (parser->token->kind == C_END)
            c_fail(parser, parser->token, "expected '(' and the parameters");
        if (c_token_is(parser->token, "{")) {
            c_skip(parser);
            return;
        }
    } while (c_accept(parser, ","));
    if (parser->token->kind != C_END)
        c_expect(parser, ";");
}

// Moves past the declaration that starts here, without understanding it.
static void skip_declaration(struct c_parser *parser) {
    while (parser->token->kind != C_END && !c_accept(parser, ";")) {
        bool is_body = c_token_is(parser->token, "{") && parser->token > parser->tokens.items &&
                       c_token_is(parser->token - 1, ")");
        c_skip(parser);
        if (is_body)
            return;
    }
}

// For text that is known to be C. What this parser can't follow declares nothing.
static void parse_file(struct c_scope *scope, const char *text, declared_list *functions) {
    AUTO(c_parser_deinit) struct c_parser parser;
    c_parser_init(&parser, scope, text, false);
    while (parser.token->kind != C_END) {
        const struct c_token *start = parser.token;
        size_t count = functions->count;
        parse_declaration(&parser, functions);
        if (parser.failure) {
            free(TAKE(parser.failure));
            functions->count = count;
            c_seek(&parser, start);
            skip_declaration(&parser);
        }
    }
}

static void put_function(struct declarations *declarations, enum declaration_source source,
                         const char *name, const struct prototype *prototype) {
    text_map_put(&declarations->functions[source], name, strlen(name), (void *)prototype);
}

// The table of libc's calls

static void read_libc_calls(struct declarations *declarations) {
    AUTO(vec_deinit) declared_list functions = {0};
    parse_file(&declarations->standard, libc_calls, &functions);
    VEC_FOREACH (function, &functions)
        put_function(declarations, DECLARED_BY_LIBC, function->prototype->name,
                     function->prototype);
    declarations->libc_read = true;
}

// The table does not list variants such as `fopen64`, which take the parameters of the plain call.
static const struct prototype *find_in_libc(struct declarations *declarations, const char *name) {
    static const struct {
        const char *prefix, *suffix;
    } variants[] = {{"", ""}, {"", "64"}, {"", "_unlocked"}, {"__isoc99_", ""}, {"__isoc23_", ""}};
    if (!declarations->libc_read)
        read_libc_calls(declarations);
    for (size_t i = 0; i < ARRAY_SIZE(variants); i++) {
        if (!text_starts_with(name, variants[i].prefix))
            continue;
        const char *rest = name + strlen(variants[i].prefix);
        const struct prototype *prototype =
            text_ends_with(rest, variants[i].suffix)
                ? text_map_get(&declarations->functions[DECLARED_BY_LIBC], rest,
                               strlen(rest) - strlen(variants[i].suffix))
                : NULL;
        if (prototype)
            return prototype;
    }
    return NULL;
}

struct declarations *declarations_create(void) {
    struct declarations *declarations = NEW(struct declarations);
    declarations->standard.arena = declarations->user.arena = &declarations->arena;
    declarations->user.outer = &declarations->standard;
    AUTO(vec_deinit) declared_list none = {0};
    parse_file(&declarations->standard, libc_types, &none);
    return declarations;
}

void declarations_destroy(struct declarations *declarations) {
    if (!declarations)
        return;
    for (size_t i = 0; i < ARRAY_SIZE(declarations->functions); i++)
        text_map_deinit(&declarations->functions[i]);
    map_deinit(&declarations->go_texts);
    vec_deinit(&declarations->headers);
    c_scope_deinit(&declarations->user);
    c_scope_deinit(&declarations->standard);
    arena_deinit(&declarations->arena);
    free(declarations);
}

// Whether it says less than an earlier declaration of the same function, as `int f();` may.
static bool says_less(const struct prototype *prototype, const struct prototype *earlier) {
    return earlier && earlier->parameter_count &&
           (!prototype->parameter_count || !prototype->parameters[0].name);
}

static void add_from_header(struct declarations *declarations, const char *name,
                            const struct declared_function *function) {
    // The table knows which of libc's `char *` are not yet strings at entry. A header does not.
    const struct prototype *known = function->system ? find_in_libc(declarations, name) : NULL;
    if (known && known->parameter_count == function->prototype->parameter_count)
        put_function(declarations, DECLARED_BY_HEADER, name, known);
    else if (!says_less(function->prototype,
                        declarations_find(declarations, DECLARED_BY_HEADER, name)))
        put_function(declarations, DECLARED_BY_HEADER, name, function->prototype);
}

// Windows saves "Unicode" text so, and a compiler only complains of stray bytes.
static bool is_utf16(const char *path, const struct identity *user) {
    AS_USER(user);
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    unsigned char start[2];
    return fd >= 0 && read(fd, start, sizeof start) == sizeof start &&
           (!start[0] != !start[1] || (start[0] >= 0xfe && start[1] >= 0xfe));
}

struct error *declarations_add_header(struct declarations *declarations, const char *path,
                                      const struct identity *user) {
    // All headers so far are expanded together, since one may need the earlier ones.
    VEC_PUSH(&declarations->headers, arena_string(&declarations->arena, path));
    struct strings headers = {declarations->headers.items, declarations->headers.count};
    AUTO(buf_deinit) struct buf text = {0};
    struct error *error = c_compiler_expand(headers, user, &text);
    if (error && is_utf16(path, user)) {
        error_destroy(error);
        error = error_hint(error_create("it is UTF-16 text, which C compilers don't read"),
                           "save it as UTF-8, or convert it with `iconv -f utf-16 -t utf-8`");
    }
    if (error) {
        declarations->headers.count--;
        return error_wrap(error, "--header %s", path);
    }
    AUTO(vec_deinit) declared_list functions = {0};
    parse_file(&declarations->user, buf_text(&text), &functions);
    VEC_FOREACH (function, &functions)
        add_from_header(declarations, function->symbol ?: function->prototype->name, function);
    return NULL;
}

static struct error *show_failure(const struct c_parser *parser, const char *text) {
    struct error *error = error_show_position(error_create("%s", parser->failure), text,
                                              parser->failed_at->text.data - text);
    if (strstr(text, "func ") || (strchr(text, '.') && !strstr(text, "...") &&
                                  text_starts_with(parser->failure, "expected the result's")))
        return error_hint(error, "in Go's syntax it is 'func main.load(path string) error'");
    if (text_starts_with(parser->failure, "unknown type"))
        return error_hint(error,
                          "define it first ('typedef long id; int f(id x)') or with --header");
    return error;
}

static struct error *add_go_signature(struct declarations *declarations, const char *text,
                                      const struct prototype **prototype) {
    struct prototype *parsed;
    TRY(go_signature_parse(&declarations->arena, text, NULL, &parsed));
    map_put(&declarations->go_texts, (uintptr_t)parsed, arena_string(&declarations->arena, text));
    put_function(declarations, DECLARED_BY_SIGNATURE, parsed->name, parsed);
    *prototype = parsed;
    return NULL;
}

const char *declarations_go_text(const struct declarations *declarations,
                                 const struct prototype *prototype) {
    return map_get(&declarations->go_texts, (uintptr_t)prototype);
}

struct error *declarations_add_signature(struct declarations *declarations, const char *text,
                                         const struct prototype **prototype) {
    if (go_signature_is_meant(text))
        return error_wrap(add_go_signature(declarations, text, prototype), "--signature");
    AUTO(c_parser_deinit) struct c_parser parser;
    c_parser_init(&parser, &declarations->user, text, true);
    AUTO(vec_deinit) declared_list functions = {0};
    do {
        const struct c_token *start = parser.token;
        parse_declaration(&parser, &functions);
        if (functions.count > 1)
            c_fail(&parser, start, "give each function a --signature of its own");
    } while (parser.token->kind != C_END);
    if (!functions.count)
        c_fail(&parser, parser.token, "expected a function, such as 'int f(const char *path)'");
    if (parser.failure || !functions.count)
        return error_wrap(show_failure(&parser, text), "--signature");
    *prototype = functions.items[0].prototype;
    put_function(declarations, DECLARED_BY_SIGNATURE, (*prototype)->name, *prototype);
    return NULL;
}

// `name *)` can't begin an expression, so it is a pointer to a type that is declared elsewhere.
static bool starts_opaque_pointer(const struct c_token *token) {
    if (token->kind != C_WORD || !c_token_is(++token, "*"))
        return false;
    while (c_token_is(token, "*"))
        token++;
    return c_token_is(token, ")");
}

struct error *declarations_parse_type(struct declarations *declarations, const char *text,
                                      size_t *position, const struct type **type) {
    AUTO(c_parser_deinit) struct c_parser parser;
    c_parser_init(&parser, &declarations->user, text + *position, false);
    *type = NULL;
    if (!c_starts_type(&parser, parser.token) && !starts_opaque_pointer(parser.token))
        return NULL;
    const struct type *parsed = c_parse_type_name(&parser);
    if (parser.failure)
        return show_failure(&parser, text);
    *type = parsed;
    *position = parser.token->text.data - text;
    return NULL;
}

const struct prototype *declarations_find(struct declarations *declarations,
                                          enum declaration_source source, const char *name) {
    if (source == DECLARED_BY_LIBC)
        return find_in_libc(declarations, name);
    return text_map_get(&declarations->functions[source], name, strlen(name));
}
