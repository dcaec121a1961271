#include "values/expressions/expression.h"

#include <ctype.h>
#include <errno.h>

#include "base/position.h"
#include "base/text.h"

enum {
    MAX_NODES = 96,
    MAX_TEXT = 1024,
};

struct error *scanner_mistake(const struct scanner *scanner, size_t at, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *message = str_vformat(format, arguments);
    va_end(arguments);
    return error_show_position(error_create("%s: %s", scanner->option, message), scanner->text, at);
}

char scanner_peek(struct scanner *scanner) {
    while (isspace((unsigned char)scanner->text[scanner->at]))
        scanner->at++;
    return scanner->text[scanner->at];
}

bool scanner_accept(struct scanner *scanner, const char *token) {
    scanner_peek(scanner);
    if (!text_starts_with(scanner->text + scanner->at, token))
        return false;
    scanner->at += strlen(token);
    return true;
}

bool scanner_is_name_character(char c) {
    return isalnum((unsigned char)c) || c == '_' || c == '$' || (unsigned char)c >= 0x80;
}

static const char *word(struct scanner *scanner) {
    scanner_peek(scanner);
    size_t start = scanner->at;
    while (scanner_is_name_character(scanner->text[scanner->at]))
        scanner->at++;
    return scanner->at == start
               ? NULL
               : arena_string_n(scanner->arena, scanner->text + start, scanner->at - start);
}

const char *scanner_name(struct scanner *scanner) {
    return isdigit((unsigned char)scanner_peek(scanner)) ? NULL : word(scanner);
}

struct error *scanner_expect(struct scanner *scanner, const char *token) {
    return scanner_accept(scanner, token)
               ? NULL
               : scanner_mistake(scanner, scanner->at, "expected '%s'", token);
}

struct error *scanner_expect_end(struct scanner *scanner) {
    return scanner_peek(scanner) ? scanner_mistake(scanner, scanner->at, "unexpected text") : NULL;
}

const char *scanner_find_function_end(const char *text) {
    for (size_t at = strcspn(text, "\"'"); at--;)
        if (text[at] == ':' && text[at + 1] != ':' && (!at || text[at - 1] != ':'))
            return text + at;
    return NULL;
}

// ---- Literals ----

// After a backslash.
static struct error *parse_escape(struct scanner *scanner, struct buf *bytes) {
    static const char letters[] = "nrt0\\\"'", meanings[] = "\n\r\t\0\\\"'";
    const char *at = scanner->text + scanner->at, *letter = *at ? strchr(letters, *at) : NULL;
    if (letter) {
        buf_add_char(bytes, meanings[letter - letters]);
        scanner->at++;
    } else if (*at == 'x' && isxdigit((unsigned char)at[1]) && isxdigit((unsigned char)at[2])) {
        buf_add_char(bytes, (char)strtoul((char[]){at[1], at[2], 0}, NULL, 16));
        scanner->at += 3;
    } else {
        return scanner_mistake(scanner, scanner->at - 1,
                               "expected one of \\n \\r \\t \\0 \\\\ \\\" \\' \\xNN");
    }
    return NULL;
}

static struct error *parse_quoted(struct scanner *scanner, struct expression *node) {
    AUTO(buf_deinit) struct buf bytes = {0};
    char quote = scanner->text[scanner->at++];
    for (char c; (c = scanner->text[scanner->at++]) != quote;) {
        if (!c)
            return scanner_mistake(scanner, node->at, "this quote is never closed");
        if (c == '\\')
            TRY(parse_escape(scanner, &bytes));
        else
            buf_add_char(&bytes, c);
        if (bytes.length > MAX_TEXT)
            return scanner_mistake(scanner, node->at,
                                   "this string is too long: the limit is %d bytes", MAX_TEXT);
    }
    if (quote == '\'' && bytes.length != 1)
        return scanner_mistake(scanner, node->at,
                               "single quotes hold one character; a string goes in double quotes");
    node->name = arena_copy(scanner->arena, buf_text(&bytes), bytes.length + 1);
    node->kind = quote == '"' ? EXPRESSION_TEXT : EXPRESSION_NUMBER;
    node->number = quote == '"' ? bytes.length : (unsigned char)node->name[0];
    return NULL;
}

static struct error *parse_number(struct scanner *scanner, struct expression *node) {
    const char *start = scanner->text + scanner->at, *point = start + strspn(start, "0123456789");
    char *end;
    errno = 0;
    if (*point && strchr(".eE", *point)) {
        node->kind = EXPRESSION_REAL;
        node->real = strtod(start, &end);
        scanner->at += end - start;
        return errno ? scanner_mistake(scanner, node->at, "this number is out of range") : NULL;
    }
    node->kind = EXPRESSION_NUMBER;
    node->name = word(scanner);
    errno = 0;
    node->number = strtoull(node->name, &end, 0);
    if (errno || end[strspn(end, "uUlL")])
        return scanner_mistake(scanner, node->at, "'%s' is not a 64-bit number", node->name);
    return NULL;
}

// ---- Expressions ----

struct parser {
    struct scanner *scanner;
    unsigned nodes; // bounds the recursion here and wherever the tree is walked
};

static struct error *new_node(struct parser *parser, enum expression_kind kind, size_t at,
                              const struct expression *left, struct expression **node) {
    *node = ARENA_NEW(parser->scanner->arena, struct expression);
    **node = (struct expression){.kind = kind, .at = at, .left = left};
    return ++parser->nodes > MAX_NODES
               ? scanner_mistake(parser->scanner, at,
                                 "the expression is too long: the limit is %d parts", MAX_NODES)
               : NULL;
}

static struct error *parse_sum(struct parser *parser, const struct expression **result);
static struct error *parse_unary(struct parser *parser, const struct expression **result);

static struct error *parse_leaf(struct parser *parser, const struct expression **result) {
    struct scanner *scanner = parser->scanner;
    char first = scanner_peek(scanner);
    struct expression *node;
    TRY(new_node(parser, EXPRESSION_NAME, scanner->at, NULL, &node));
    *result = node;
    if (isdigit((unsigned char)first))
        return parse_number(scanner, node);
    if (first == '"' || first == '\'')
        return parse_quoted(scanner, node);
    do
        if (!scanner_name(scanner))
            return scanner_mistake(scanner, scanner->at, "expected a name or a number");
    while (text_starts_with(scanner->text + scanner->at, "::") && scanner_accept(scanner, "::"));
    node->name = arena_string_n(scanner->arena, scanner->text + node->at, scanner->at - node->at);
    if (!text_equal(node->name, "len") || !scanner_accept(scanner, "("))
        return NULL;
    node->kind = EXPRESSION_LENGTH;
    TRY(parse_sum(parser, &node->left));
    return scanner_expect(scanner, ")");
}

// After `.(`. The name of a Go type may hold nearly anything.
static struct error *parse_assertion(struct scanner *scanner, struct expression *node) {
    scanner_peek(scanner);
    const char *start = scanner->text + scanner->at;
    size_t length = 0;
    for (size_t depth = 0; start[length] && (depth || start[length] != ')'); length++)
        depth += (start[length] == '(') - (start[length] == ')');
    node->kind = EXPRESSION_ASSERTION;
    node->at = scanner->at;
    node->name = arena_string_n(scanner->arena, start, length);
    scanner->at += length;
    return length ? scanner_expect(scanner, ")")
                  : scanner_mistake(scanner, node->at, "expected the name of a type");
}

static struct error *parse_suffixes(struct parser *parser, bool indexes,
                                    const struct expression **result) {
    struct scanner *scanner = parser->scanner;
    for (struct expression *node;; *result = node) {
        if (scanner_accept(scanner, ".") || scanner_accept(scanner, "->")) {
            scanner_peek(scanner);
            TRY(new_node(parser, EXPRESSION_MEMBER, scanner->at, *result, &node));
            node->name = word(scanner);
            if (!node->name && scanner_accept(scanner, "("))
                TRY(parse_assertion(scanner, node));
            if (!node->name)
                return scanner_mistake(scanner, node->at, "expected the name of a member");
        } else if (indexes && scanner_accept(scanner, "[")) {
            TRY(new_node(parser, EXPRESSION_INDEX, scanner->at - 1, *result, &node));
            TRY(parse_sum(parser, &node->right));
            TRY(scanner_expect(scanner, "]"));
        } else {
            return NULL;
        }
    }
}

// `(name *)` can only be a cast, though the name may mean nothing until the program is known.
static bool accept_program_type(struct scanner *scanner, struct expression *cast) {
    size_t start = scanner->at;
    cast->name = scanner_name(scanner);
    while (cast->name && scanner_accept(scanner, "*"))
        cast->stars++;
    if (cast->stars && scanner_peek(scanner) == ')')
        return true;
    scanner->at = start;
    return false;
}

// After an opening parenthesis.
static struct error *parse_cast_or_group(struct parser *parser, const struct expression **result) {
    struct scanner *scanner = parser->scanner;
    struct expression *cast;
    TRY(new_node(parser, EXPRESSION_CAST, scanner->at, NULL, &cast));
    size_t end = scanner->at;
    TRY(error_wrap(declarations_parse_type(scanner->declarations, scanner->text, &end, &cast->type),
                   "%s", scanner->option));
    if (cast->type)
        scanner->at = end;
    if (cast->type || accept_program_type(scanner, cast)) {
        *result = cast;
        TRY(scanner_expect(scanner, ")"));
        return parse_unary(parser, &cast->left);
    }
    TRY(parse_sum(parser, result));
    TRY(scanner_expect(scanner, ")"));
    return parse_suffixes(parser, true, result);
}

static struct error *parse_unary(struct parser *parser, const struct expression **result) {
    struct scanner *scanner = parser->scanner;
    char sign = scanner_peek(scanner);
    if (scanner_accept(scanner, "("))
        return parse_cast_or_group(parser, result);
    if (sign != '*' && sign != '&' && sign != '-') {
        TRY(parse_leaf(parser, result));
        return parse_suffixes(parser, true, result);
    }
    static const struct expression zero = {.kind = EXPRESSION_NUMBER};
    struct expression *node;
    if (sign == '-')
        TRY(new_node(parser, EXPRESSION_SUBTRACT, scanner->at++, &zero, &node));
    else
        TRY(new_node(parser, sign == '*' ? EXPRESSION_DEREFERENCE : EXPRESSION_ADDRESS,
                     scanner->at++, NULL, &node));
    *result = node;
    TRY(parse_unary(parser, sign == '-' ? &node->right : &node->left));
    if (sign == '-' && node->right->kind == EXPRESSION_REAL)
        *node = (struct expression){EXPRESSION_REAL, node->at, .real = -node->right->real};
    return NULL;
}

// As in Go, `&` binds as tightly as `*`, so that `flags & 4 != 0` means what it seems to.
static bool accept_product(struct scanner *scanner, enum expression_kind *kind) {
    *kind = scanner_peek(scanner) == '&' ? EXPRESSION_AND : EXPRESSION_MULTIPLY;
    return !text_starts_with(scanner->text + scanner->at, "&&") &&
           (scanner_accept(scanner, "*") || scanner_accept(scanner, "&"));
}

static struct error *parse_product(struct parser *parser, const struct expression **result) {
    TRY(parse_unary(parser, result));
    enum expression_kind kind;
    for (struct expression *node; accept_product(parser->scanner, &kind); *result = node) {
        TRY(new_node(parser, kind, parser->scanner->at - 1, *result, &node));
        TRY(parse_unary(parser, &node->right));
    }
    return NULL;
}

static struct error *parse_sum(struct parser *parser, const struct expression **result) {
    TRY(parse_product(parser, result));
    for (struct expression *node;; *result = node) {
        char sign = scanner_peek(parser->scanner);
        if (sign != '+' && sign != '-')
            return NULL;
        TRY(new_node(parser, sign == '+' ? EXPRESSION_ADD : EXPRESSION_SUBTRACT,
                     parser->scanner->at++, *result, &node));
        TRY(parse_product(parser, &node->right));
    }
}

struct error *expression_parse(struct scanner *scanner, const struct expression **expression) {
    return parse_sum(&(struct parser){.scanner = scanner}, expression);
}

struct error *expression_parse_path(struct scanner *scanner, const struct expression **expression) {
    struct parser parser = {.scanner = scanner};
    if (isdigit((unsigned char)scanner_peek(scanner)) ||
        !scanner_is_name_character(scanner_peek(scanner)))
        return scanner_mistake(scanner, scanner->at, "expected the name of a parameter");
    TRY(parse_leaf(&parser, expression));
    return parse_suffixes(&parser, false, expression);
}
