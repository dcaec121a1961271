// Structs, unions and enums, laid out by the System V ABI.
#include "cdecl/c_parser.h"

#include "base/order.h"

struct field {
    struct member member;
    bool is_bit_field; // also if its width is 0
    struct c_attributes attributes;
};

typedef VEC(struct field) field_list;

struct layout {
    bool is_union, packed;
    uint64_t limit; // of alignments, from #pragma pack; or 0
    uint64_t bits, alignment;
};

static uint64_t round_up(uint64_t value, uint64_t step) {
    return step ? (value + step - 1) / step * step : value;
}

static void parse_width(struct c_parser *parser, struct field *field) {
    const struct c_token *start = parser->token;
    const struct type *type = field->member.type;
    uint64_t width = c_parse_constant(parser).value;
    if ((type->kind != TYPE_INTEGER && type->kind != TYPE_ENUM && type->kind != TYPE_BOOL) ||
        width > 8 * type->size || (!width && field->member.name))
        c_fail(parser, start, "'%s' can't have a bit field of this width", type->name);
    field->is_bit_field = true;
    field->member.bit_size = width;
    c_parse_attributes(parser, &field->attributes);
}

static void parse_fields(struct c_parser *parser, field_list *fields) {
    struct c_specifiers specifiers = c_parse_specifiers(parser);
    do {
        struct c_declarator declarator = c_parse_declarator(parser, &specifiers);
        const struct type *type = declarator.type;
        struct field field = {{c_token_text(parser, declarator.name), .type = type},
                              .attributes = declarator.attributes};
        c_require_complete(parser, type, specifiers.type_token);
        if (c_accept(parser, ":"))
            parse_width(parser, &field);
        bool is_anonymous = (type->kind == TYPE_STRUCT || type->kind == TYPE_UNION) &&
                            !type->own_name && c_token_among(specifiers.type_token, "struct union");
        if (declarator.name || field.is_bit_field || is_anonymous)
            VEC_PUSH(fields, field);
    } while (c_accept(parser, ","));
    c_expect(parser, ";");
}

static void place_field(struct layout *layout, struct field *field) {
    struct member *member = &field->member;
    const struct type *type = member->type;
    bool packed = layout->packed || field->attributes.packed;
    uint64_t alignment = MAX(packed ? 1 : type->alignment, field->attributes.alignment);
    if (layout->limit && alignment > layout->limit)
        alignment = layout->limit;

    uint64_t at = layout->is_union ? 0 : layout->bits, unit = 8 * (type->alignment ?: 1);
    if (!field->is_bit_field || field->attributes.alignment)
        at = round_up(at, 8 * alignment);
    else if (!member->bit_size ||
             (!packed && !layout->limit && at % unit + member->bit_size > 8 * type->size))
        at = round_up(at, unit);
    member->bit_offset = at;
    layout->bits =
        MAX(layout->bits, at + (field->is_bit_field ? member->bit_size : 8 * type->size));
    if (member->name || !field->is_bit_field)
        layout->alignment = MAX(layout->alignment, alignment);
}

static void parse_members(struct c_parser *parser, struct c_attributes *attributes,
                          struct type *type) {
    const struct c_token *start = parser->token;
    AUTO(vec_deinit) field_list fields = {0};
    while (c_before(parser, "}")) {
        if (c_accept(parser, "_Static_assert"))
            c_skip(parser);
        else if (!c_accept(parser, ";"))
            parse_fields(parser, &fields);
    }
    c_parse_attributes(parser, attributes);

    struct layout layout = {type->kind == TYPE_UNION, attributes->packed, start->pack,
                            .alignment = MAX(1, attributes->alignment)};
    AUTO(vec_deinit) VEC(struct member) members = {0};
    for (size_t i = 0; i < fields.count && !parser->failure; i++) {
        struct field *field = &fields.items[i];
        place_field(&layout, field);
        if (layout.bits > 8 * MAX_TYPE_SIZE)
            c_fail(parser, start, "the type is too large");
        if (field->member.name || !field->is_bit_field)
            VEC_PUSH(&members, field->member);
    }
    type->members = ARENA_ITEMS(parser->arena, &members);
    type->member_count = members.count;
    type->alignment = layout.alignment;
    type->size = round_up(layout.bits, 8 * layout.alignment) / 8;
}

static struct enumerator parse_enumerator(struct c_parser *parser, struct c_constant *next) {
    const struct c_token *name = c_next(parser);
    if (name->kind != C_WORD)
        c_fail(parser, name, "expected the name of an enumerator");
    c_parse_attributes(parser, &(struct c_attributes){0});
    if (c_accept(parser, "="))
        *next = c_parse_constant(parser);
    struct c_constant constant = *next;
    bool negative = !constant.is_unsigned && (int64_t)constant.value < 0;
    if (negative ? (int64_t)constant.value >= INT32_MIN : constant.value <= INT32_MAX)
        constant.is_unsigned = constant.is_long = false;
    if (!parser->failure)
        text_map_put(&parser->scope->constants, name->text.data, name->text.length,
                     arena_copy(parser->arena, &constant, sizeof constant));
    next->value++;
    return (struct enumerator){c_token_text(parser, name), constant.value};
}

static bool holds_enumerators(const struct type *type) {
    uint64_t half = 1ULL << (8 * type->size - 1);
    for (size_t i = 0; i < type->enumerator_count; i++)
        if (type->enumerators[i].value + (type->is_signed ? half : 0) > 2 * half - 1)
            return false;
    return true;
}

static void parse_enumerators(struct c_parser *parser, struct c_attributes *attributes,
                              struct type *type) {
    AUTO(vec_deinit) VEC(struct enumerator) enumerators = {0};
    struct c_constant next = {0};
    while (c_before(parser, "}")) {
        VEC_PUSH(&enumerators, parse_enumerator(parser, &next));
        type->is_signed |= !next.is_unsigned && (int64_t)VEC_LAST(&enumerators).value < 0;
        if (!c_token_is(parser->token, "}"))
            c_expect(parser, ",");
    }
    c_parse_attributes(parser, attributes);
    type->enumerators = ARENA_ITEMS(parser->arena, &enumerators);
    type->enumerator_count = enumerators.count;
    type->size = attributes->packed ? 1 : sizeof(int);
    while (!holds_enumerators(type))
        type->size *= 2;
    type->alignment = type->size =
        attributes->mode_size && attributes->mode_size <= 8 ? attributes->mode_size : type->size;
}

// An enum that is not defined is taken for an int, which nearly all are.
static const struct type *refer_to_tag(struct c_parser *parser, struct type *type) {
    const struct type *known = c_scope_tag(parser->scope, slice_of(type->own_name));
    if (known)
        return known;
    type->incomplete = type->kind != TYPE_ENUM;
    if (type->kind == TYPE_ENUM) {
        type->size = type->alignment = sizeof(int);
        type->is_signed = true;
    }
    return type;
}

const struct type *c_parse_tagged(struct c_parser *parser) {
    C_NESTED(parser);
    const struct c_token *keyword = c_next(parser);
    enum type_kind kind = c_token_is(keyword, "enum")    ? TYPE_ENUM
                          : c_token_is(keyword, "union") ? TYPE_UNION
                                                         : TYPE_STRUCT;
    struct c_attributes attributes = {0};
    c_parse_attributes(parser, &attributes);
    const char *tag = parser->token->kind == C_WORD ? c_token_text(parser, c_next(parser)) : NULL;
    const char *name =
        arena_format(parser->arena, "%s %s", c_token_text(parser, keyword), tag ?: "{...}");
    struct type *type = type_create(parser->arena, kind, spell_word(name), 0);
    type->own_name = tag;
    if (tag && !c_token_is(parser->token, "{"))
        return refer_to_tag(parser, type);

    if (!c_accept(parser, "{"))
        c_fail(parser, parser->token, "expected a name or '{'");
    if (kind == TYPE_ENUM)
        parse_enumerators(parser, &attributes, type);
    else
        parse_members(parser, &attributes, type);
    if (tag && !parser->failure)
        text_map_put(&parser->scope->tags, tag, strlen(tag), type);
    return type;
}
