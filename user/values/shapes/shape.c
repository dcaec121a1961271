#include "values/shapes/shape.h"

#include <fnmatch.h>

#include "base/json.h"
#include "base/order.h"
#include "base/text.h"

// DWARF is untrusted, so a type may hold itself or have any size.
enum {
    MAX_DEPTH = 24,
    MAX_SEQUENCE_DEPTH = 3,
    MAX_FIELDS = 2048,
    MAX_SIZE = 1 << 30,
};

typedef VEC(struct field) field_list;

void shaper_deinit(struct shaper *shaper) {
    map_deinit(&shaper->shapes);
    map_deinit(&shaper->secret_holders);
    text_map_deinit(&shaper->implementers);
    map_deinit(&shaper->routines);
}

struct slice shape_key(struct arena *arena, const char *name) {
    AUTO(buf_deinit) struct buf key = {0};
    json_add_string(&key, name);
    buf_add_char(&key, ':');
    return (struct slice){arena_copy(arena, key.data, key.length), key.length};
}

// ---- Redaction ----

bool shaper_redacts(const struct shaper *shaper, const char *name) {
    for (size_t i = 0; name && i < shaper->redactions.count; i++)
        if (fnmatch(shaper->redactions.items[i], name, 0) == 0)
            return true;
    return false;
}

static bool holds_secrets(struct shaper *shaper, const struct type *type, unsigned depth) {
    static char yes, no;
    if (!shaper->redactions.count || depth > MAX_DEPTH)
        return false;
    const char *known = map_get(&shaper->secret_holders, (uintptr_t)type);
    if (known)
        return known == &yes;
    bool holds = type->kind == TYPE_ARRAY && holds_secrets(shaper, type_target(type), depth + 1);
    for (size_t i = 0; !holds && i < type->member_count; i++)
        holds = shaper_redacts(shaper, type->members[i].name) ||
                holds_secrets(shaper, type->members[i].type, depth + 1);
    for (size_t i = 0; !holds && i < type->variant_count; i++)
        holds = holds_secrets(shaper, type->variants[i].member.type, depth + 1);
    map_put(&shaper->secret_holders, (uintptr_t)type, holds ? &yes : &no);
    return holds;
}

bool shaper_finds_secrets(struct shaper *shaper, const struct type *type) {
    return holds_secrets(shaper, type->kind == TYPE_POINTER ? type_target(type) : type, 0);
}

bool shaper_redacts_member(struct shaper *shaper, const struct type *owner,
                           const struct member *member) {
    if (shaper_redacts(shaper, member->name))
        return true;
    if (owner->kind != TYPE_UNION || !holds_secrets(shaper, owner, 0))
        return false;
    for (const struct member *other = owner->members; other < owner->members + owner->member_count;
         other++)
        if (other != member &&
            (shaper_redacts(shaper, other->name) || holds_secrets(shaper, other->type, 0)))
            return true;
    return false;
}

// ---- Scalars and pointers ----

const struct shape *shape_make(struct shaper *shaper, struct shape shape) {
    if (shape.kind == SHAPE_ARRAY)
        shape.follows = shape.target->follows;
    shape.holds_interface |= shape.kind == SHAPE_GO_INTERFACE ||
                             (shape.target && shape.target->holds_interface) ||
                             (shape.value && shape.value->holds_interface);
    for (size_t i = 0; i < shape.field_count; i++) {
        const struct shape *field = shape.fields[i].shape;
        shape.follows |= field && field->follows;
        shape.holds_interface |= field && field->holds_interface;
    }
    return arena_copy(shaper->arena, &shape, sizeof shape);
}

const struct shape *shape_unreadable(struct shaper *shaper, const char *why) {
    return shape_make(shaper, (struct shape){SHAPE_UNREADABLE, .why = why});
}

const struct shape *shape_plain(struct shaper *shaper, enum shape_kind kind, uint64_t size) {
    return shape_make(shaper, (struct shape){kind, .size = size});
}

static const struct shape *scalar(struct shaper *shaper, enum shape_kind kind,
                                  const struct type *type) {
    bool fits = kind == SHAPE_FLOAT ? type->size == 4 || type->size == 8 || type->size == 16
                                    : type->size >= 1 && type->size <= 16;
    if (!fits || (type->bit_precise && !type->bit_size))
        return shape_unreadable(shaper, WHY_TYPE);
    return shape_make(
        shaper, (struct shape){kind, .size = type->size, .type = type, .is_signed = type->is_signed,
                               .bit_count = type->bit_size, .extended = type->extended});
}

static bool is_c_character(const struct type *type) {
    return type->kind == TYPE_INTEGER && type->character && type->size == 1;
}

static bool is_byte(const struct type *type) {
    return type->kind == TYPE_VOID ||
           (type->kind == TYPE_INTEGER && type->size == 1 && (type->character || !type->is_signed));
}

const struct shape *shape_pointer(struct shaper *shaper, const struct type *target,
                                  struct nesting nesting) {
    if (is_c_character(target))
        return shape_make(shaper, (struct shape){SHAPE_C_STRING, .size = 8, .follows = true});
    // A pointer to a byte is most often to many.
    if (nesting.deep && !is_byte(target))
        return shape_deep_pointer(shaper, 8, (struct span){0}, target, nesting);
    if (!nesting.inner && (target->kind == TYPE_STRUCT || target->kind == TYPE_UNION)) {
        nesting.inner = true;
        const struct shape *shape = shape_nested(shaper, target, nesting);
        if (shape->kind != SHAPE_UNREADABLE)
            return shape_make(
                shaper, (struct shape){SHAPE_POINTER, .size = 8, .follows = true, .target = shape});
    }
    return shape_plain(shaper, SHAPE_ADDRESS, 8);
}

static const struct shape *pointer(struct shaper *shaper, const struct type *type,
                                   struct nesting nesting) {
    const struct type *target = type_target(type);
    const struct shape *known = nesting.deep ? shape_of_deep_type(shaper, type, nesting) : NULL;
    if (known)
        return known;
    // A `char &` is one character, and Go's maps and channels point at the runtime's insides.
    if ((type->reference && is_c_character(target)) || type->go_kind == GO_MAP ||
        type->go_kind == GO_CHAN || type->go_kind == GO_FUNC)
        return shape_plain(shaper, SHAPE_ADDRESS, 8);
    return shape_pointer(shaper, target, nesting);
}

// ---- Arrays ----

// Arrays of signed and unsigned char often hold bytes, which do not end at a NUL.
static bool is_plain_char(const struct type *type) {
    return is_c_character(type) && !(type->own_name && strstr(type->own_name, "signed"));
}

static const struct shape *element_shape(struct shaper *shaper, const struct type *type,
                                         struct nesting nesting) {
    nesting.inner = true;
    return shape_nested(shaper, type, nesting);
}

static const struct shape *array(struct shaper *shaper, const struct type *type, uint64_t count,
                                 struct nesting nesting) {
    const struct type *element = type_target(type);
    if (!count && type->language != LANGUAGE_RUST && type->language != LANGUAGE_GO)
        return shape_unreadable(shaper, WHY_LENGTH);
    if (is_plain_char(element))
        return shape_plain(shaper, SHAPE_CHAR_ARRAY, MIN(count, MAX_SIZE));
    const struct shape *target = element_shape(shaper, element, nesting);
    if (target->kind == SHAPE_UNREADABLE)
        return target;
    if (count > MAX_SIZE)
        return shape_unreadable(shaper, WHY_TYPE);
    uint64_t size = count * target->size < MAX_SIZE ? count * target->size : MAX_SIZE;
    return shape_make(shaper,
                      (struct shape){SHAPE_ARRAY, .size = size, .target = target, .count = count});
}

bool nesting_enter_sequence(struct nesting *nesting) {
    if (nesting->sequences < MAX_SEQUENCE_DEPTH)
        nesting->sequences++;
    else if (nesting->pointers)
        nesting->pointers--;
    else
        return false;
    if (nesting->deep)
        nesting->depth = 0;
    return true;
}

const struct shape *shape_sequence(struct shaper *shaper, uint64_t size, struct span span,
                                   const struct type *element, struct nesting nesting) {
    struct shape shape = {SHAPE_SEQUENCE, .size = size, .span = span, .follows = true};
    if (element && !is_byte(element)) {
        shape.deep = nesting.deep;
        if (!nesting_enter_sequence(&nesting)) {
            // Nothing is sent, so it shows as empty or as cut.
            shape.follows = false;
            shape.target = shape_make(
                shaper, (struct shape){SHAPE_UNREADABLE, .size = 1, .why = WHY_NOT_CAPTURED});
        } else {
            shape.target = element_shape(shaper, element, nesting);
            if (shape.target->kind == SHAPE_UNREADABLE)
                return shape.target;
        }
    }
    return shape_make(shaper, shape);
}

// ---- Structs, unions and Rust's enums ----

static bool has_field(const field_list *fields, const char *name) {
    VEC_FOREACH (field, fields)
        if (text_equal(field->name, name))
            return true;
    return false;
}

// Rust calls the members of tuples `__0`, `__1` and so on.
static bool is_positional(const struct type *type) {
    return type->language == LANGUAGE_RUST && type->member_count && type->members[0].name &&
           text_starts_with(type->members[0].name, "__") && type->members[0].name[2] >= '0' &&
           type->members[0].name[2] <= '9';
}

static struct field make_field(struct shaper *shaper, const char *name, const struct shape *shape,
                               uint64_t bit_offset, uint32_t bit_size) {
    struct field field = {name, shape_key(shaper->arena, name), shape, .offset = bit_offset / 8};
    if (bit_size && shape->kind != SHAPE_UNREADABLE) {
        bool integral =
            shape->kind == SHAPE_INTEGER || shape->kind == SHAPE_BOOL || shape->kind == SHAPE_ENUM;
        if (!integral || bit_offset % 8 + bit_size > 128)
            field.shape = shape_unreadable(shaper, WHY_TYPE);
        field.first_bit = bit_offset % 8;
        field.bit_count = bit_size;
    }
    return field;
}

// The members of bases and of unnamed structs are shown as the outermost record's own. This says
// where in that record the type that is being gathered lies.
struct enclosure {
    uint64_t bit_offset;
    bool redacted;
    const struct type *outermost;
    unsigned *visits;
};

static bool declares(const struct type *type, const char *name) {
    for (size_t i = 0; i < type->member_count; i++)
        if (type->members[i].name && text_equal(type->members[i].name, name))
            return true;
    return false;
}

// A base's member that another hides goes by its qualified name.
static const char *field_name(struct shaper *shaper, const field_list *fields,
                              const struct type *owner, const struct member *member,
                              struct enclosure enclosure) {
    const char *name = is_positional(owner) && text_starts_with(member->name, "__")
                           ? member->name + 2
                           : member->name;
    if (owner->own_name && owner != enclosure.outermost &&
        (declares(enclosure.outermost, name) || has_field(fields, name)))
        name = arena_format(shaper->arena, "%s::%s", owner->own_name, name);
    return has_field(fields, name) ? arena_format(shaper->arena, "%s#%zu", name, fields->count)
                                   : name;
}

static void gather_fields(struct shaper *shaper, const struct type *type, struct nesting nesting,
                          struct enclosure enclosure, field_list *fields) {
    nesting.inner = true;
    nesting.overlaid |= type->kind == TYPE_UNION;
    if (nesting.depth++ >= MAX_DEPTH)
        return;
    for (size_t i = 0; i < type->member_count && ++*enclosure.visits < MAX_FIELDS; i++) {
        const struct member *member = &type->members[i];
        struct enclosure own = enclosure;
        own.bit_offset += member->bit_offset;
        own.redacted |= shaper_redacts_member(shaper, type, member);
        if (member->artificial)
            continue;
        if (!member->name) {
            gather_fields(shaper, member->type, nesting, own, fields);
            continue;
        }
        const struct shape *shape = own.redacted ? shape_unreadable(shaper, WHY_REDACTED)
                                                 : shape_nested(shaper, member->type, nesting);
        const char *name = field_name(shaper, fields, type, member, enclosure);
        VEC_PUSH(fields, make_field(shaper, name, shape, own.bit_offset, member->bit_size));
    }
}

static const struct shape *record(struct shaper *shaper, enum shape_kind kind,
                                  const struct type *type, struct nesting nesting) {
    AUTO(vec_deinit) field_list fields = {0};
    unsigned visits = 0;
    gather_fields(shaper, type, nesting, (struct enclosure){.outermost = type, .visits = &visits},
                  &fields);
    if (visits >= MAX_FIELDS)
        return shape_unreadable(shaper, WHY_TYPE);
    return shape_make(shaper, (struct shape){kind, .size = type->size, .field_count = fields.count,
                                             .fields = ARENA_ITEMS(shaper->arena, &fields)});
}

// `None` holds nothing, `Some(5)` the 5 alone, `Move(1, 2)` a tuple and `Move { x, y }` a record.
static struct field variant_case(struct shaper *shaper, const struct variant *variant,
                                 struct nesting nesting) {
    const struct member *member = &variant->member;
    const struct type *type = member->type;
    const struct shape *shape = NULL;
    uint64_t bit_offset = member->bit_offset;
    if (type->member_count == 1 && is_positional(type)) {
        shape = shape_nested(shaper, type->members[0].type, nesting);
        bit_offset += type->members[0].bit_offset;
    } else if (type->member_count) {
        shape = record(shaper, is_positional(type) ? SHAPE_TUPLE : SHAPE_RECORD, type, nesting);
    }
    if (shape && shaper_redacts(shaper, member->name))
        shape = shape_unreadable(shaper, WHY_REDACTED);
    struct field field = make_field(shaper, member->name ? member->name : "", shape, bit_offset, 0);
    field.discriminant = variant->discriminant;
    field.otherwise = variant->otherwise;
    return field;
}

static bool has_niche(const struct type *type) {
    for (size_t i = 0; i < type->variant_count; i++)
        if (type->variants[i].otherwise)
            return true;
    return false;
}

const struct shape *shape_variants(struct shaper *shaper, const struct type *type,
                                   struct nesting nesting) {
    struct shape shape = {SHAPE_VARIANT, .size = type->size, .field_count = type->variant_count};
    const struct member *tag = type->discriminant;
    // Only the low half of a 128-bit tag is compared. That will do unless the tag is a niche: the
    // unused values of a member, whose own values may have any low half.
    unsigned tag_size = !tag ? 0 : MIN(tag->type->size, 8);
    if (tag ? !tag_size || (tag->type->size > 8 && has_niche(type)) : type->variant_count > 1)
        return shape_unreadable(shaper, WHY_TYPE);
    if (tag)
        shape.discriminant = (struct field){
            .shape = shape_plain(shaper, SHAPE_INTEGER, tag_size),
            .offset = tag->bit_offset / 8,
        };
    struct field *cases = arena_alloc(shaper->arena, type->variant_count * sizeof *cases);
    for (size_t i = 0; i < type->variant_count; i++) {
        cases[i] = variant_case(shaper, &type->variants[i], nesting);
        cases[i].discriminant &= low_bits(8 * tag_size);
    }
    shape.fields = cases;
    return shape_make(shaper, shape);
}

static const struct shape *aggregate(struct shaper *shaper, const struct type *type,
                                     struct nesting nesting) {
    const struct shape *known = nesting.deep ? shape_of_deep_type(shaper, type, nesting) : NULL;
    known = known ? known : shape_of_library_type(shaper, type, nesting);
    if (known)
        return known;
    if (type->incomplete)
        return shape_unreadable(shaper, WHY_TYPE);
    if (type->variant_count)
        return shape_variants(shaper, type, nesting);
    bool tuple = type->language == LANGUAGE_RUST && type->name && type->name[0] == '(';
    if (tuple && !type->member_count)
        return shape_plain(shaper, SHAPE_NULL, 0);
    return record(shaper, tuple ? SHAPE_TUPLE : SHAPE_RECORD, type, nesting);
}

// ---- Any type ----

static const struct shape *build(struct shaper *shaper, const struct type *type,
                                 struct nesting nesting) {
    if (nesting.depth++ >= MAX_DEPTH || type->size > MAX_SIZE)
        return shape_unreadable(shaper, WHY_TYPE);
    switch (type->kind) {
    case TYPE_VOID:
        return shape_plain(shaper, SHAPE_NULL, 0);
    case TYPE_BOOL:
        return scalar(shaper, SHAPE_BOOL, type);
    case TYPE_INTEGER:
        return scalar(shaper, type->character && type->size == 4 ? SHAPE_CHARACTER : SHAPE_INTEGER,
                      type);
    case TYPE_FLOAT:
        return scalar(shaper, SHAPE_FLOAT, type);
    case TYPE_ENUM:
        return scalar(shaper, SHAPE_ENUM, type);
    case TYPE_COMPLEX:
        return array(shaper, type, 2, nesting);
    case TYPE_ARRAY:
        return array(shaper, type, type->count, nesting);
    case TYPE_POINTER:
        return pointer(shaper, type, nesting);
    case TYPE_STRUCT:
    case TYPE_UNION:
        return aggregate(shaper, type, nesting);
    case TYPE_FUNCTION:
    case TYPE_UNKNOWN:
        break;
    }
    return shape_unreadable(shaper, WHY_TYPE);
}

// It has 17 bits.
uint64_t nesting_key(struct nesting nesting) {
    return nesting.pointers << 11 | nesting.depth << 6 | nesting.sequences << 4 |
           nesting.error << 3 | nesting.deep << 2 | nesting.inner << 1 | nesting.overlaid;
}

static struct nesting outermost(const struct shaper *shaper) {
    bool deep = shaper->depth > 1;
    return (struct nesting){.deep = deep, .pointers = deep ? shaper->depth : 0};
}

const struct shape *shape_nested(struct shaper *shaper, const struct type *type,
                                 struct nesting nesting) {
    uint64_t key = (uintptr_t)type << 17 | nesting_key(nesting);
    const struct shape *shape = map_get(&shaper->shapes, key);
    if (!shape) {
        shape = build(shaper, type, nesting);
        if (!shape->type)
            ((struct shape *)shape)->type = type;
        map_put(&shaper->shapes, key, (void *)shape);
    }
    return shape;
}

const struct shape *shape_of(struct shaper *shaper, const struct type *type) {
    return shape_nested(shaper, type, outermost(shaper));
}

const struct shape *shape_of_shallow(struct shaper *shaper, const struct type *type) {
    return shape_nested(shaper, type, (struct nesting){0});
}

const struct shape *shape_of_pointer(struct shaper *shaper, const struct type *target) {
    return shape_pointer(shaper, target, outermost(shaper));
}

const struct shape *shape_of_buffer(struct shaper *shaper, const struct type *element) {
    struct span span = {.pointer = 0, .length = 8, .nullable = true};
    return shape_sequence(shaper, 16, span, element, outermost(shaper));
}
