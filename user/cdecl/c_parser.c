#include "cdecl/c_parser.h"

enum {
    MAX_NESTING = 100
};

void c_scope_deinit(struct c_scope *scope) {
    text_map_deinit(&scope->typedefs);
    text_map_deinit(&scope->tags);
    text_map_deinit(&scope->constants);
}

const struct type *c_scope_typedef(const struct c_scope *scope, struct slice name) {
    const struct type *type = text_map_get(&scope->typedefs, name.data, name.length);
    return type || !scope->outer ? type : c_scope_typedef(scope->outer, name);
}

const struct type *c_scope_tag(const struct c_scope *scope, struct slice name) {
    const struct type *type = text_map_get(&scope->tags, name.data, name.length);
    return type || !scope->outer ? type : c_scope_tag(scope->outer, name);
}

const struct c_constant *c_scope_constant(const struct c_scope *scope, struct slice name) {
    const struct c_constant *constant = text_map_get(&scope->constants, name.data, name.length);
    return constant || !scope->outer ? constant : c_scope_constant(scope->outer, name);
}

const struct type *c_scope_complete(const struct c_scope *scope, const struct type *type) {
    const struct type *definition =
        type->incomplete && type->own_name ? c_scope_tag(scope, slice_of(type->own_name)) : NULL;
    return definition ? type_respell(scope->arena, definition, spelling_of(type)) : type;
}

void c_parser_init(struct c_parser *parser, struct c_scope *scope, const char *text,
                   bool qualified) {
    *parser = (struct c_parser){.scope = scope, .arena = scope->arena};
    c_tokenize(text, qualified, &parser->tokens);
    parser->token = parser->tokens.items;
}

void c_parser_deinit(struct c_parser *parser) {
    vec_deinit(&parser->tokens);
    free(parser->failure);
}

void c_fail(struct c_parser *parser, const struct c_token *at, const char *format, ...) {
    if (parser->failure)
        return;
    va_list arguments;
    va_start(arguments, format);
    parser->failure = str_vformat(format, arguments);
    va_end(arguments);
    parser->failed_at = at;
    parser->token = &VEC_LAST(&parser->tokens);
}

void c_seek(struct c_parser *parser, const struct c_token *token) {
    if (!parser->failure)
        parser->token = token;
}

const struct c_token *c_next(struct c_parser *parser) {
    return parser->token->kind == C_END ? parser->token : parser->token++;
}

bool c_accept(struct c_parser *parser, const char *text) {
    bool found = c_token_is(parser->token, text);
    parser->token += found;
    return found;
}

void c_expect(struct c_parser *parser, const char *text) {
    if (!c_accept(parser, text))
        c_fail(parser, parser->token, "expected '%s'", text);
}

bool c_before(struct c_parser *parser, const char *close) {
    if (parser->token->kind != C_END && !c_token_is(parser->token, close))
        return true;
    c_expect(parser, close);
    return false;
}

void c_skip(struct c_parser *parser) {
    const struct c_token *first = parser->token;
    size_t depth = 0;
    do {
        const struct c_token *token = c_next(parser);
        if (token->kind == C_END && depth)
            c_fail(parser, first, "this '%c' is never closed", first->text.data[0]);
        if (token->kind == C_END)
            return;
        if (strchr("([{", token->text.data[0]))
            depth++;
        else if (depth && strchr(")]}", token->text.data[0]))
            depth--;
    } while (depth);
}

const char *c_token_text(struct c_parser *parser, const struct c_token *token) {
    return token ? arena_string_n(parser->arena, token->text.data, token->text.length) : NULL;
}

struct c_parser *c_enter(struct c_parser *parser) {
    if (++parser->depth > MAX_NESTING)
        c_fail(parser, parser->token, "nested too deeply");
    return parser;
}

void c_leave(struct c_parser **parser) {
    (*parser)->depth--;
}
