// A parser of C declarations, with the GNU extensions that system headers use. This is what its
// files share; the rest of the program goes through declarations.h.
#pragma once

#include "base/map.h"
#include "cdecl/c_lexer.h"
#include "types/prototype.h"
#include "types/type_build.h"

// The names that have been declared.
struct c_scope {
    const struct c_scope *outer;
    struct arena *arena;
    struct text_map typedefs, tags; // struct type
    struct text_map constants;      // struct c_constant
};

struct c_constant {
    uint64_t value; // extended to 64 bits
    bool is_unsigned, is_long;
};

// The first failure is kept, and from then on the parser is at the end, so that every loop stops.
// Functions that give a type then give one that is valid but meaningless.
struct c_parser {
    struct c_scope *scope;
    struct arena *arena;
    c_token_list tokens;
    const struct c_token *token;
    int depth;
    char *failure;
    const struct c_token *failed_at;
};

struct c_attributes {
    bool packed, transparent;
    uint64_t alignment, vector_size, mode_size; // 0 if not given
};

struct c_specifiers {
    const struct type *type;
    const struct c_token *type_token; // where the type is named
    bool is_typedef;
    struct c_attributes attributes;
};

struct c_declarator {
    const struct type *type;
    const struct c_token *name;   // NULL if it has none
    const struct c_token *label;  // the first string of an `asm("symbol")`, or NULL
    const struct c_token *length; // the `n` of a parameter `v[n]`, or NULL
    struct c_attributes attributes;
};

// c_parser.c

void c_scope_deinit(struct c_scope *scope);
const struct type *c_scope_typedef(const struct c_scope *scope, struct slice name);
const struct type *c_scope_tag(const struct c_scope *scope, struct slice name);
const struct c_constant *c_scope_constant(const struct c_scope *scope, struct slice name);
// The type, as a struct that was only declared when it was named may be defined by now.
const struct type *c_scope_complete(const struct c_scope *scope, const struct type *type);

// `text` must outlive the parser, but not what it makes. See c_tokenize() for `qualified`.
void c_parser_init(struct c_parser *parser, struct c_scope *scope, const char *text,
                   bool qualified);
void c_parser_deinit(struct c_parser *parser);
void c_fail(struct c_parser *parser, const struct c_token *at, const char *format, ...)
    PRINTF_LIKE(3);
// Moves to `token`, unless the parser has failed.
void c_seek(struct c_parser *parser, const struct c_token *token);
const struct c_token *c_next(struct c_parser *parser);
bool c_accept(struct c_parser *parser, const char *text);
void c_expect(struct c_parser *parser, const char *text);
// Whether a list goes on: false at the end of the text, or once past `close`.
bool c_before(struct c_parser *parser, const char *close);
// Moves past one token, or past a bracket and all up to its match.
void c_skip(struct c_parser *parser);
const char *c_token_text(struct c_parser *parser, const struct c_token *token);

// Until the end of the scope, counts a level of nesting. Too many make the parser fail.
#define C_NESTED(parser)                                                                           \
    AUTO(c_leave) __attribute__((unused)) struct c_parser *nested_ = c_enter(parser)
struct c_parser *c_enter(struct c_parser *parser);
void c_leave(struct c_parser **parser);

// c_specifiers.c

// Whether a keyword or a typedef's name begins a type here.
bool c_starts_type(const struct c_parser *parser, const struct c_token *token);
bool c_is_qualifier(const struct c_token *token);
// Adds those that follow, if any do.
void c_parse_attributes(struct c_parser *parser, struct c_attributes *attributes);
// A word that names no type is taken for a struct that is only declared.
struct c_specifiers c_parse_specifiers(struct c_parser *parser);

// c_declarator.c

struct c_declarator c_parse_declarator(struct c_parser *parser,
                                       const struct c_specifiers *specifiers);
const struct type *c_parse_type_name(struct c_parser *parser);
// Fails if the type has no definition; `at` is where it is named.
void c_require_complete(struct c_parser *parser, const struct type *type, const struct c_token *at);
// Of a type of kind TYPE_FUNCTION. It has no name.
const struct prototype *c_function_prototype(const struct type *type);

// c_tagged.c: at `struct`, `union` or `enum`.
const struct type *c_parse_tagged(struct c_parser *parser);

// c_constant.c: an integer constant expression.
struct c_constant c_parse_constant(struct c_parser *parser);
