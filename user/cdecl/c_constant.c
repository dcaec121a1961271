#include "cdecl/c_parser.h"

#include <ctype.h>
#include <errno.h>

static const char *const operators_by_precedence[] = {
    "||", "&&", "|", "^", "&", "== !=", "< > <= >=", "<< >>", "+ -", "* / %",
};

static struct c_constant fit(uint64_t value, bool is_unsigned, bool is_long) {
    if (!is_long)
        value = is_unsigned ? (uint32_t)value : (uint64_t)(int32_t)value;
    return (struct c_constant){value, is_unsigned, is_long};
}

static struct c_constant int_of(uint64_t value) {
    return fit(value, false, false);
}

static struct c_constant parse_number(struct c_parser *parser, const struct c_token *token) {
    const char *text = token->text.data;
    bool binary = text[0] == '0' && tolower((unsigned char)text[1]) == 'b';
    char *suffix;
    errno = 0;
    uint64_t value = binary ? strtoull(text + 2, &suffix, 2) : strtoull(text, &suffix, 0);
    size_t length = text + token->text.length - suffix;
    if (errno || strspn(suffix, "uUlL") != length) {
        c_fail(parser, token, "expected an integer of at most 64 bits");
        return int_of(0);
    }
    bool is_unsigned = strspn(suffix, "lL") != length;
    bool may_be_unsigned = is_unsigned || text[0] == '0';
    bool is_long =
        strspn(suffix, "uU") != length || value > (may_be_unsigned ? UINT32_MAX : INT32_MAX);
    return fit(value, is_unsigned || value > (is_long ? INT64_MAX : INT32_MAX), is_long);
}

static struct c_constant parse_character(struct c_parser *parser, const struct c_token *token) {
    static const char letters[] = "abefnrtv\\'\"?", meanings[] = "\a\b\033\f\n\r\t\v\\'\"?";
    const char *at = token->text.data + 1, *end = token->text.data + token->text.length - 1;
    uint32_t value = 0;
    size_t count = 0;
    for (; at < end; count++) {
        unsigned long byte = (unsigned char)*at++;
        const char *letter = byte == '\\' ? strchr(letters, *at) : NULL;
        if (letter) {
            byte = (unsigned char)meanings[letter - letters];
            at++;
        } else if (byte == '\\') {
            char *rest;
            byte = *at == 'x' ? strtoul(at + 1, &rest, 16) : strtoul(at, &rest, 8);
            at = rest;
        }
        value = value << 8 | (uint8_t)byte;
    }
    if (!count || *end != '\'')
        c_fail(parser, token, "expected a character in quotes");
    return int_of(count == 1 ? (uint64_t)(int8_t)value : value);
}

static struct c_constant cast(struct c_parser *parser, const struct type *type,
                              struct c_constant operand) {
    if (type->kind == TYPE_BOOL)
        return int_of(operand.value != 0);
    if ((type->kind != TYPE_INTEGER && type->kind != TYPE_ENUM) || type->size > 8) {
        c_fail(parser, parser->token, "expected an integer constant");
        return operand;
    }
    if (type->size == 1)
        return int_of(type->is_signed ? (uint64_t)(int8_t)operand.value : (uint8_t)operand.value);
    if (type->size == 2)
        return int_of(type->is_signed ? (uint64_t)(int16_t)operand.value : (uint16_t)operand.value);
    return fit(operand.value, !type->is_signed, type->size == 8);
}

static struct c_constant parse_type_property(struct c_parser *parser, bool size) {
    c_expect(parser, "(");
    const struct c_token *start = parser->token;
    const struct type *type = c_parse_type_name(parser);
    c_require_complete(parser, type, start);
    c_expect(parser, ")");
    return fit(size ? type->size : type->alignment, true, true);
}

static struct c_constant parse_unary(struct c_parser *parser);

static struct c_constant parse_bracketed(struct c_parser *parser) {
    if (c_starts_type(parser, parser->token)) {
        const struct type *type = c_parse_type_name(parser);
        c_expect(parser, ")");
        return cast(parser, type, parse_unary(parser));
    }
    struct c_constant inner = c_parse_constant(parser);
    c_expect(parser, ")");
    return inner;
}

static struct c_constant parse_unary(struct c_parser *parser) {
    C_NESTED(parser);
    const struct c_token *token = c_next(parser);
    if (token->kind == C_NUMBER)
        return parse_number(parser, token);
    if (token->kind == C_CHARACTER)
        return parse_character(parser, token);
    if (c_token_is(token, "("))
        return parse_bracketed(parser);
    if (c_token_among(token, "sizeof _Alignof __alignof__ __alignof"))
        return parse_type_property(parser, c_token_is(token, "sizeof"));
    if (c_token_among(token, "- + ~ ! __extension__")) {
        struct c_constant operand = parse_unary(parser);
        char sign = token->text.data[0];
        uint64_t value = sign == '-'   ? -operand.value
                         : sign == '~' ? ~operand.value
                                       : operand.value;
        return sign == '!' ? int_of(!value) : fit(value, operand.is_unsigned, operand.is_long);
    }
    const struct c_constant *named = c_scope_constant(parser->scope, token->text);
    if (!named)
        c_fail(parser, token, "expected an integer constant");
    return named ? *named : int_of(0);
}

// C's usual arithmetic conversions.
static void balance(struct c_constant *a, struct c_constant *b) {
    bool is_long = a->is_long || b->is_long;
    bool is_unsigned =
        (a->is_unsigned && a->is_long == is_long) || (b->is_unsigned && b->is_long == is_long);
    *a = fit(a->value, is_unsigned, is_long);
    *b = fit(b->value, is_unsigned, is_long);
}

static struct c_constant shift(bool left, struct c_constant a, uint64_t count) {
    count %= 64;
    uint64_t value = left            ? a.value << count
                     : a.is_unsigned ? a.value >> count
                                     : (uint64_t)((int64_t)a.value >> count);
    return fit(value, a.is_unsigned, a.is_long);
}

static struct c_constant compare(const struct c_token *sign, struct c_constant a,
                                 struct c_constant b) {
    bool less = a.is_unsigned ? a.value < b.value : (int64_t)a.value < (int64_t)b.value;
    return int_of(c_token_among(sign, less                 ? "< <= !="
                                      : a.value == b.value ? "== <= >="
                                                           : "> >= !="));
}

static uint64_t calculate(char sign, struct c_constant a, struct c_constant b) {
    // Wide enough for the lowest number divided by -1.
    __int128 x = a.is_unsigned ? (__int128)a.value : (int64_t)a.value;
    __int128 y = b.is_unsigned ? (__int128)b.value : (int64_t)b.value;
    switch (sign) {
    case '|':
        return a.value | b.value;
    case '^':
        return a.value ^ b.value;
    case '&':
        return a.value & b.value;
    case '+':
        return a.value + b.value;
    case '-':
        return a.value - b.value;
    case '*':
        return a.value * b.value;
    default:
        return y == 0 ? 0 : (uint64_t)(sign == '/' ? x / y : x % y);
    }
}

static struct c_constant apply(struct c_parser *parser, const struct c_token *sign,
                               struct c_constant a, struct c_constant b) {
    if (c_token_among(sign, "|| &&"))
        return int_of(c_token_is(sign, "||") ? a.value || b.value : a.value && b.value);
    if (c_token_among(sign, "<< >>"))
        return shift(c_token_is(sign, "<<"), a, b.value);
    balance(&a, &b);
    if (c_token_among(sign, "== != < > <= >="))
        return compare(sign, a, b);
    if (c_token_among(sign, "/ %") && !b.value)
        c_fail(parser, sign, "division by zero");
    return fit(calculate(sign->text.data[0], a, b), a.is_unsigned, a.is_long);
}

static struct c_constant parse_binary(struct c_parser *parser, size_t level) {
    if (level == ARRAY_SIZE(operators_by_precedence))
        return parse_unary(parser);
    struct c_constant left = parse_binary(parser, level + 1);
    while (c_token_among(parser->token, operators_by_precedence[level])) {
        const struct c_token *sign = c_next(parser);
        left = apply(parser, sign, left, parse_binary(parser, level + 1));
    }
    return left;
}

struct c_constant c_parse_constant(struct c_parser *parser) {
    C_NESTED(parser);
    struct c_constant condition = parse_binary(parser, 0);
    if (!c_accept(parser, "?"))
        return condition;
    struct c_constant yes = c_parse_constant(parser);
    c_expect(parser, ":");
    struct c_constant no = c_parse_constant(parser);
    balance(&yes, &no);
    return condition.value ? yes : no;
}
