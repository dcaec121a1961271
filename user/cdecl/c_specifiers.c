#include "cdecl/c_parser.h"

enum {
    BIGGEST_ALIGNMENT = 16, // what `aligned` means with no number
};

#define CONST_WORDS "const __const __const__"
#define SIGNED_WORDS "signed __signed __signed__"
#define COMPLEX_WORDS "_Complex __complex__"
#define TYPEOF_WORDS "typeof __typeof __typeof__"
#define TAG_WORDS "struct union enum"
#define MODIFIER_WORDS "short long unsigned " SIGNED_WORDS " " COMPLEX_WORDS
#define STORAGE_WORDS                                                                              \
    "typedef extern static auto register inline __inline __inline__ _Noreturn _Thread_local "      \
    "__thread __extension__"

static const struct basic_type {
    const char *word;
    enum type_kind kind;
    uint8_t size;
    bool extended;
} basic_types[] = {
    {"int", TYPE_INTEGER, 4, false},       {"char", TYPE_INTEGER, 1, false},
    {"void", TYPE_VOID, 0, false},         {"double", TYPE_FLOAT, 8, false},
    {"float", TYPE_FLOAT, 4, false},       {"_Bool", TYPE_BOOL, 1, false},
    {"__int128", TYPE_INTEGER, 16, false}, {"__float128", TYPE_FLOAT, 16, false},
    {"__float80", TYPE_FLOAT, 16, true},
};

// The keywords that together name an arithmetic type, in any order.
struct keywords {
    const struct basic_type *basic;
    unsigned shorts, longs, signs;
    bool is_unsigned, complex;
    struct buf text;
};

static void keywords_deinit(struct keywords *keywords) {
    buf_deinit(&keywords->text);
}

static const struct basic_type *find_basic(const struct c_token *token) {
    for (size_t i = 0; i < ARRAY_SIZE(basic_types); i++)
        if (c_token_is(token, basic_types[i].word))
            return &basic_types[i];
    return NULL;
}

bool c_is_qualifier(const struct c_token *token) {
    return c_token_among(token, CONST_WORDS " volatile __volatile __volatile__ restrict __restrict "
                                            "__restrict__ _Atomic _Nullable _Nonnull");
}

bool c_starts_type(const struct c_parser *parser, const struct c_token *token) {
    return token->kind == C_WORD &&
           (find_basic(token) || c_is_qualifier(token) ||
            c_token_among(token, MODIFIER_WORDS " " TAG_WORDS " " TYPEOF_WORDS) ||
            c_scope_typedef(parser->scope, token->text));
}

// Attributes

// "__packed__" is "packed".
static struct c_token bare_word(const struct c_token *token) {
    struct c_token bare = *token;
    if (bare.text.length > 4 && memcmp(bare.text.data, "__", 2) == 0)
        bare.text = (struct slice){bare.text.data + 2, bare.text.length - 4};
    return bare;
}

static uint64_t parse_alignment(struct c_parser *parser) {
    c_expect(parser, "(");
    const struct c_token *start = parser->token;
    uint64_t value = c_starts_type(parser, start) ? c_parse_type_name(parser)->alignment
                                                  : c_parse_constant(parser).value;
    if (value > MAX_ALIGNMENT || (value & (value - 1))) {
        c_fail(parser, start, "expected a power of two");
        return 0;
    }
    c_expect(parser, ")");
    return value;
}

static void raise_alignment(struct c_attributes *attributes, uint64_t alignment) {
    if (alignment > attributes->alignment)
        attributes->alignment = alignment;
}

static uint64_t parse_mode(struct c_parser *parser) {
    static const char *const modes[] = {"QI byte", "HI", "SI", "DI word pointer", "TI"};
    c_expect(parser, "(");
    const struct c_token *token = c_next(parser);
    struct c_token mode = bare_word(token);
    c_expect(parser, ")");
    for (size_t i = 0; i < ARRAY_SIZE(modes); i++)
        if (c_token_among(&mode, modes[i]))
            return 1U << i;
    c_fail(parser, token, "only the modes of integers are supported");
    return 0;
}

static void parse_attribute(struct c_parser *parser, struct c_attributes *attributes) {
    const struct c_token *token = c_next(parser);
    struct c_token word = bare_word(token);
    bool has_arguments = c_token_is(parser->token, "(");
    if (c_token_is(&word, "packed"))
        attributes->packed = true;
    else if (c_token_is(&word, "transparent_union"))
        attributes->transparent = true;
    else if (c_token_is(&word, "aligned"))
        raise_alignment(attributes, has_arguments ? parse_alignment(parser) : BIGGEST_ALIGNMENT);
    else if (c_token_is(&word, "vector_size"))
        attributes->vector_size = parse_alignment(parser);
    else if (c_token_is(&word, "mode"))
        attributes->mode_size = parse_mode(parser);
    else if (c_token_among(&word, "ms_abi ms_struct scalar_storage_order regcall vectorcall "
                                  "ext_vector_type"))
        c_fail(parser, token, "this attribute changes where values are, and is not supported");
    else if (has_arguments)
        c_skip(parser);
}

void c_parse_attributes(struct c_parser *parser, struct c_attributes *attributes) {
    for (;;) {
        if (c_accept(parser, "_Alignas")) {
            raise_alignment(attributes, parse_alignment(parser));
        } else if (c_token_is(parser->token, "[") && c_token_is(parser->token + 1, "[")) {
            c_skip(parser);
        } else if (c_accept(parser, "__attribute__") || c_accept(parser, "__attribute")) {
            c_expect(parser, "(");
            c_expect(parser, "(");
            while (c_before(parser, ")"))
                if (!c_accept(parser, ","))
                    parse_attribute(parser, attributes);
            c_expect(parser, ")");
        } else {
            return;
        }
    }
}

// Specifiers

static bool accept_keyword(struct c_parser *parser, struct keywords *keywords) {
    const struct c_token *token = parser->token;
    const struct basic_type *basic = find_basic(token);
    // <complex.h> is not read for a signature; alone, `complex` may be anyone's name.
    bool complex = c_token_among(token, COMPLEX_WORDS) ||
                   (c_token_is(token, "complex") && keywords->basic &&
                    keywords->basic->kind == TYPE_FLOAT && !c_token_among(token + 1, ", ) ; ["));
    if (!basic && !complex && !c_token_among(token, MODIFIER_WORDS))
        return false;
    if (basic && keywords->basic)
        c_fail(parser, token, "expected ',' or a name before '%s'", basic->word);
    keywords->basic = basic ?: keywords->basic;
    keywords->shorts += c_token_is(token, "short");
    keywords->longs += c_token_is(token, "long");
    keywords->signs += c_token_among(token, "unsigned " SIGNED_WORDS);
    keywords->is_unsigned |= c_token_is(token, "unsigned");
    keywords->complex |= complex;
    buf_printf(&keywords->text, "%s%.*s", keywords->text.length ? " " : "", (int)token->text.length,
               token->text.data);
    c_next(parser);
    return true;
}

static const struct type *arithmetic_type(struct c_parser *parser, struct keywords *keywords,
                                          const struct c_token *start) {
    const struct basic_type *basic = keywords->basic ?: &basic_types[0];
    bool is_int = basic == &basic_types[0];
    bool long_double = basic->size == 8 && keywords->longs == 1;
    const char *name = arena_string(parser->arena, buf_text(&keywords->text));
    if (keywords->signs > (basic->kind == TYPE_INTEGER) ||
        keywords->shorts > (is_int && !keywords->longs) ||
        keywords->longs > (is_int ? 2U : long_double) ||
        (keywords->complex && basic->kind != TYPE_FLOAT))
        c_fail(parser, start, "'%s' is not a type", name);

    uint64_t size = long_double ? 16 : keywords->longs ? 8 : keywords->shorts ? 2 : basic->size;
    struct type *type = type_create(parser->arena, basic->kind, spell_word(name), size);
    type->own_name = name;
    type->is_signed = basic->kind == TYPE_INTEGER && !keywords->is_unsigned;
    type->character = basic->kind == TYPE_INTEGER && size == 1;
    type->extended = long_double || basic->extended;
    return keywords->complex ? type_create_complex(parser->arena, type, name) : type;
}

static const struct type *named_type(struct c_parser *parser, const struct c_token *name) {
    const struct type *type = c_scope_typedef(parser->scope, name->text);
    if (type)
        return type;
    const char *text = c_token_text(parser, name);
    struct type *opaque = type_create(parser->arena, TYPE_STRUCT, spell_word(text), 0);
    opaque->own_name = text;
    opaque->incomplete = true;
    return opaque;
}

// `typeof (type)` and `_Atomic (type)`. The type of an expression is not worked out.
static const struct type *parse_wrapped_type(struct c_parser *parser) {
    c_next(parser);
    c_expect(parser, "(");
    if (!c_starts_type(parser, parser->token))
        c_fail(parser, parser->token, "expected a type");
    const struct type *type = c_parse_type_name(parser);
    c_expect(parser, ")");
    return type;
}

static const struct type *parse_other_type(struct c_parser *parser) {
    if (c_token_among(parser->token, TAG_WORDS))
        return c_parse_tagged(parser);
    if (c_token_among(parser->token, TYPEOF_WORDS " _Atomic"))
        return parse_wrapped_type(parser);
    return named_type(parser, c_next(parser));
}

struct c_specifiers c_parse_specifiers(struct c_parser *parser) {
    C_NESTED(parser);
    struct c_specifiers specifiers = {0};
    AUTO(keywords_deinit) struct keywords keywords = {0};
    bool constant = false;
    for (;;) {
        c_parse_attributes(parser, &specifiers.attributes);
        const struct c_token *token = parser->token;
        if (token->kind != C_WORD)
            break;
        bool wraps = c_token_is(token, "_Atomic") && c_token_is(token + 1, "(");
        if (c_token_among(token, STORAGE_WORDS) || (c_is_qualifier(token) && !wraps)) {
            specifiers.is_typedef |= c_token_is(token, "typedef");
            constant |= c_token_among(token, CONST_WORDS);
            c_next(parser);
            continue;
        }
        if (specifiers.type || !accept_keyword(parser, &keywords)) {
            if (specifiers.type_token)
                break;
            specifiers.type = parse_other_type(parser);
        }
        specifiers.type_token = specifiers.type_token ?: token;
    }
    if (!specifiers.type_token) {
        specifiers.type_token = parser->token;
        c_fail(parser, parser->token, "expected a type");
    }
    const struct type *type = specifiers.type
                                  ? c_scope_complete(parser->scope, specifiers.type)
                                  : arithmetic_type(parser, &keywords, specifiers.type_token);
    if (constant)
        type = type_respell(parser->arena, type,
                            spell_qualified(parser->arena, spelling_of(type), "const"));
    specifiers.type = type;
    return specifiers;
}
