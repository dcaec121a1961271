#include "values/expressions/condition.h"

#include <fnmatch.h>

#include "base/text.h"

enum {
    MAX_NESTING = 32
};

struct parser {
    struct scanner *scanner;
    unsigned comparisons, nesting;
};

static struct condition *new_condition(struct parser *parser, enum condition_kind kind, size_t at,
                                       const struct condition *left) {
    struct condition *node = ARENA_NEW(parser->scanner->arena, struct condition);
    *node = (struct condition){.kind = kind, .at = at, .left = left};
    return node;
}

static const char *skip_quoted(const char *at) {
    for (char quote = *at++; *at && *at != quote; at++)
        at += at[0] == '\\' && at[1];
    return at + (*at != 0);
}

// Whether the bracket that is next holds a condition, and not a cast or a part of an operand.
static bool brackets_hold_condition(const struct scanner *scanner) {
    size_t depth = 0;
    for (const char *at = scanner->text + scanner->at; *at;) {
        depth += (*at == '(') - (*at == ')');
        if (!depth)
            return false;
        if (strchr("=!<>~|", *at) || text_starts_with(at, "&&"))
            return true;
        at = strchr("\"'", *at) ? skip_quoted(at) : at + (text_starts_with(at, "->") ? 2 : 1);
    }
    return false;
}

static bool accept_operator(struct scanner *scanner, struct condition *node) {
    static const struct {
        const char *token;
        enum comparison comparison;
    } operators[] = {
        {"<=", COMPARE_LESS_OR_EQUAL}, {">=", COMPARE_GREATER_OR_EQUAL},
        {"==", COMPARE_EQUAL},         {"!=", COMPARE_UNEQUAL},
        {"<", COMPARE_LESS},           {">", COMPARE_GREATER},
        {"~", COMPARE_EQUAL},
    };
    bool glob = scanner_peek(scanner) == '~';
    size_t at = scanner->at;
    for (size_t i = 0; i < ARRAY_SIZE(operators); i++) {
        if (scanner_accept(scanner, operators[i].token)) {
            node->kind = glob ? CONDITION_GLOB : CONDITION_COMPARISON;
            node->at = at;
            node->comparison = operators[i].comparison;
            return true;
        }
    }
    return false;
}

static struct error *check_glob(const struct scanner *scanner, const struct expression *glob) {
    if (glob->kind != EXPRESSION_TEXT)
        return scanner_mistake(scanner, glob->at, "expected a glob in double quotes");
    if (glob->number > 2 && memchr(glob->name + 1, '*', glob->number - 2))
        return error_hint(
            scanner_mistake(scanner, glob->at, "a glob may have a * only at its start and its end"),
            "join several with &&, as in s ~ \"a*\" && s ~ \"*z\"");
    return NULL;
}

static struct error *parse_comparison(struct parser *parser, const struct condition **result) {
    struct scanner *scanner = parser->scanner;
    scanner_peek(scanner);
    struct condition *node = new_condition(parser, CONDITION_OPERAND, scanner->at, NULL);
    *result = node;
    if (++parser->comparisons > MAX_COMPARISONS)
        return scanner_mistake(scanner, node->at, "too many comparisons: the limit is %d",
                               MAX_COMPARISONS);
    TRY(expression_parse(scanner, &node->a));
    if (scanner_peek(scanner) == '=' && scanner->text[scanner->at + 1] != '=')
        return scanner_mistake(scanner, scanner->at, "expected '==' to compare");
    if (!accept_operator(scanner, node))
        return NULL;
    TRY(expression_parse(scanner, &node->b));
    return node->kind == CONDITION_GLOB ? check_glob(scanner, node->b) : NULL;
}

static struct error *parse_or(struct parser *parser, const struct condition **result);
static struct error *parse_factor(struct parser *parser, const struct condition **result);

static struct error *parse_not(struct parser *parser, const struct condition **result) {
    struct scanner *scanner = parser->scanner;
    struct condition *node = new_condition(parser, CONDITION_NOT, scanner->at++, NULL);
    *result = node;
    bool bracketed = scanner_peek(scanner) == '(' && brackets_hold_condition(scanner);
    TRY(parse_factor(parser, &node->left));
    // C would apply it to the first operand alone, and other languages to the comparison.
    if (!bracketed && node->left && node->left->b)
        return scanner_mistake(scanner, node->at, "put the comparison after '!' in brackets");
    return NULL;
}

static struct error *parse_factor(struct parser *parser, const struct condition **result) {
    struct scanner *scanner = parser->scanner;
    char next = scanner_peek(scanner);
    if (next != '!' && !(next == '(' && brackets_hold_condition(scanner)))
        return parse_comparison(parser, result);
    if (++parser->nesting > MAX_NESTING)
        return scanner_mistake(scanner, scanner->at, "nested too deeply: the limit is %d levels",
                               MAX_NESTING);
    if (next == '!') {
        TRY(parse_not(parser, result));
    } else {
        scanner->at++;
        TRY(parse_or(parser, result));
        TRY(scanner_expect(scanner, ")"));
    }
    parser->nesting--;
    return NULL;
}

static struct error *parse_and(struct parser *parser, const struct condition **result) {
    TRY(parse_factor(parser, result));
    for (struct condition *node; scanner_accept(parser->scanner, "&&"); *result = node) {
        node = new_condition(parser, CONDITION_AND, parser->scanner->at - 2, *result);
        TRY(parse_factor(parser, &node->right));
    }
    return NULL;
}

static struct error *parse_or(struct parser *parser, const struct condition **result) {
    TRY(parse_and(parser, result));
    for (struct condition *node; scanner_accept(parser->scanner, "||"); *result = node) {
        node = new_condition(parser, CONDITION_OR, parser->scanner->at - 2, *result);
        TRY(parse_and(parser, &node->right));
    }
    return NULL;
}

struct error *condition_parse(struct scanner *scanner, const struct condition **condition) {
    return parse_or(&(struct parser){.scanner = scanner}, condition);
}

// The first name or key in the text that is redacted, or NULL.
static char *find_redacted_word(const char *at, struct strings redactions) {
    while (*at) {
        const char *end = *at == '"' ? skip_quoted(at) : at;
        bool is_key = *at == '"' && end[strspn(end, " ")] == ']';
        while (*at != '"' && scanner_is_name_character(*end))
            end++;
        AUTO_FREE char *word = str_format("%.*s", (int)(end - at) - 2 * is_key, at + is_key);
        for (size_t i = 0; (is_key || *at != '"') && *word && i < redactions.count; i++)
            if (fnmatch(redactions.items[i], word, 0) == 0)
                return TAKE(word);
        at = end > at ? end : at + 1;
    }
    return NULL;
}

char *condition_text_for_record(const char *text, struct strings redactions) {
    const char *colon = scanner_find_function_end(text);
    AUTO_FREE char *secret = colon ? find_redacted_word(colon + 1, redactions) : NULL;
    return secret ? str_format("%.*s:<a redacted test of %s>", (int)(colon - text), text, secret)
                  : str_copy(text);
}
