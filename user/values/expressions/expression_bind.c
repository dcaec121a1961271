#include "values/expressions/binding.h"

#include "base/text.h"

enum {
    MAX_WORD_INDEX = 63,
    MAX_MEMBER_VISITS = 4096,
    MAX_EMBEDDING = 3,
    MAX_TERMS = 256, // in finding one part of a value
};

const struct type word_type = {TYPE_INTEGER, .name = "long", .size = 8, .alignment = 8,
                               .is_signed = true};

// ---- Bound values ----

bool bound_is_pointer(const struct bound *bound) {
    return bound->stars || bound->type->kind == TYPE_POINTER;
}

bool bound_is_integer(const struct bound *bound) {
    enum type_kind kind = bound->type->kind;
    return !bound->stars && (kind == TYPE_INTEGER || kind == TYPE_ENUM || kind == TYPE_BOOL) &&
           bound->type->size >= 1 && bound->type->size <= 8;
}

const struct type *bound_target(const struct bound *bound) {
    if (bound->stars)
        return bound->stars == 1 ? bound->type : NULL;
    return bound_is_pointer(bound) ? type_target(bound->type) : NULL;
}

const struct term *bound_term(struct arena *arena, const struct bound *bound) {
    unsigned size = bound_is_pointer(bound) ? 8 : bound->type->size;
    const struct term *word = location_word(arena, &bound->location, size);
    unsigned bits =
        !bound_is_pointer(bound) && bound->type->bit_precise ? bound->type->bit_size : 8 * size;
    return word && bits ? term_bits(arena, word, 0, bits, bound->type->is_signed) : NULL;
}

const struct shape *bound_shape(const struct scope *scope, const struct bound *bound) {
    if (bound->secret)
        return shape_unreadable(scope->shaper, WHY_REDACTED);
    if (bound->stars > 1)
        return shape_plain(scope->shaper, SHAPE_ADDRESS, 8);
    return bound->stars ? shape_of_pointer(scope->shaper, bound->type)
                        : shape_of(scope->shaper, bound->type);
}

const char *bound_type_name(const struct bound *bound) {
    return bound->stars ? "a pointer" : bound->type->name ? bound->type->name : "this type";
}

void bound_set_word(const struct scope *scope, struct bound *bound, const struct term *term) {
    bound->location = term ? location_of_word(scope->shaper->arena, term)
                           : (struct value_location){.why = bound->location.why};
}

// A struct that a cast or this unit only declares may be defined elsewhere in the program.
static const struct type *completed(const struct scope *scope, const struct type *type) {
    struct debug_info *info = scope->subject->debug_info;
    const struct type *whole = type->incomplete && type->own_name && info
                                   ? debug_info_find_type(info, type->own_name)
                                   : NULL;
    return whole ? whole : type;
}

// Its bytes are about to be read as another type, which would get around the redaction.
static void reinterpret(const struct scope *scope, struct bound *bound) {
    bound->secret |= shaper_finds_secrets(scope->shaper, bound->type);
}

// ---- Names ----

static void bind_parameter(const struct scope *scope, size_t index, struct bound *bound) {
    const struct variable *parameter = &scope->subject->prototype->parameters[index];
    bound->type = parameter->type;
    bound->location = scope->passed->parameters[index];
    bound->secret = shaper_redacts(scope->shaper, parameter->name);
    bound->parameter = (int)index;
}

static struct error *bind_word(const struct scope *scope, const struct expression *node,
                               unsigned long index, struct bound *bound) {
    const struct value_subject *subject = scope->subject;
    const struct prototype *prototype = subject->prototype;
    size_t named = prototype ? prototype->parameter_count : 0;
    if (index < named) {
        bind_parameter(scope, index, bound);
    } else if (prototype && !prototype->variadic) {
        return MISTAKE(scope, node, "%s has only %zu parameter%s", subject->name, named,
                       text_plural(named));
    } else if (index > MAX_WORD_INDEX) {
        return MISTAKE(scope, node, "the last argument that can be read is arg%d", MAX_WORD_INDEX);
    } else {
        bound->location =
            locate_word(scope->shaper->arena, subject->function, scope->passed, index - named);
        if (!prototype && index < locate_word_count(subject->function))
            bound->parameter = (int)index;
    }
    bound->secret |= shaper_redacts(scope->shaper, node->name);
    bound->bytewise = true;
    return NULL;
}

static bool is_word_name(const char *name) {
    return text_starts_with(name, "arg") && name[3] && !name[3 + strspn(name + 3, "0123456789")];
}

bool scope_has_local(const struct scope *scope, const char *name) {
    struct bound bound = {.type = &word_type, .parameter = -1};
    if (scope->find_name && scope->find_name(scope, name, &bound))
        return true;
    const struct prototype *prototype = scope->no_parameters ? NULL : scope->subject->prototype;
    for (size_t i = 0; prototype && i < prototype->parameter_count; i++)
        if (text_equal(prototype->parameters[i].name ?: "", name))
            return true;
    return !scope->no_parameters && is_word_name(name);
}

static struct error *bind_name(const struct scope *scope, const struct expression *node,
                               struct bound *bound) {
    if (scope->find_name && scope->find_name(scope, node->name, bound))
        return NULL;
    if (scope->no_parameters) {
        if (bind_global(scope, node->name, bound))
            return NULL;
        struct error *error = MISTAKE(scope, node, "there is no variable '%s' here", node->name);
        return scope->own_names ? error_hint(error, "there are %s", scope->own_names) : error;
    }
    const struct prototype *prototype = scope->subject->prototype;
    AUTO(known_names_deinit) struct known_names names = {0};
    for (size_t i = 0; prototype && i < prototype->parameter_count; i++) {
        const char *name = prototype->parameters[i].name;
        if (name && text_equal(name, node->name)) {
            bind_parameter(scope, i, bound);
            return NULL;
        }
        known_names_add(&names, name, prototype->parameters[i].type);
    }
    if (is_word_name(node->name))
        return bind_word(scope, node, strtoul(node->name + strlen("arg"), NULL, 10), bound);
    if (bind_global(scope, node->name, bound))
        return NULL;
    struct error *error =
        MISTAKE(scope, node, "%s has no parameter '%s'", scope->subject->name, node->name);
    if (scope->own_names)
        error = error_hint(error, "besides its parameters there is %s", scope->own_names);
    if (!prototype)
        return error_hint(error, "it has no type information: use arg0, arg1, …, or --signature");
    return known_names_hint(error, "its parameters", &names);
}

// ---- Pointers ----

// An array stands for a pointer to its first element.
static void decay(const struct scope *scope, struct bound *bound) {
    const struct part *part = location_part_at(&bound->location, 0);
    if (bound->stars || bound->type->kind != TYPE_ARRAY || (part && part->kind != PART_MEMORY))
        return;
    bound->secret |= bound->beside_secret;
    bound->type = type_target(bound->type);
    bound->stars = 1;
    bound_set_word(scope, bound, part ? part->term : NULL);
}

struct error *bound_dereference(const struct scope *scope, const struct expression *node,
                                struct bound *bound) {
    struct arena *arena = scope->shaper->arena;
    decay(scope, bound);
    if (!bound_is_pointer(bound))
        return error_hint(MISTAKE(scope, node, "%s is not a pointer", bound_type_name(bound)),
                          "cast it first, as in *(int *)arg0");
    const struct term *address = bound_term(arena, bound);
    if (bound->stars)
        bound->stars--;
    else
        bound->type = type_target(bound->type);
    bound->type = completed(scope, bound->type);
    if (!bound->stars && (bound->type->kind == TYPE_VOID || bound->type->kind == TYPE_FUNCTION))
        return error_hint(MISTAKE(scope, node, "this points at no type of value"),
                          "cast it first, as in *(int *)p");
    bound->location = address ? location_in_memory(arena, address)
                              : (struct value_location){.why = bound->location.why};
    bound->bytewise = bound->beside_secret = false;
    return NULL;
}

static struct error *take_address(const struct scope *scope, const struct expression *node,
                                  struct bound *bound) {
    const struct part *part = location_part_at(&bound->location, 0);
    if (part && part->kind != PART_MEMORY)
        return MISTAKE(scope, node, "this is not in memory, so it has no address");
    // Adding to the address, or casting it, would reach the neighbours.
    bound->secret |= bound->beside_secret;
    bound->stars++;
    bound->bytewise = false;
    bound_set_word(scope, bound, part ? part->term : NULL);
    return NULL;
}

// ---- Members ----

struct member_search {
    const char *name;
    unsigned visits;
    struct known_names *others; // or NULL

    const struct member *member;
    uint64_t bit_offset;
    bool secret;
};

static bool is_called(const struct member *member, const char *name) {
    // Rust's `pair.0` is `__0` in DWARF.
    return text_equal(member->name, name) ||
           (text_starts_with(member->name, "__") && text_equal(member->name + 2, name));
}

static bool find_member(struct shaper *shaper, const struct type *type,
                        struct member_search *search) {
    for (int nameless = 0; nameless < 2; nameless++) {
        for (size_t i = 0; i < type->member_count && ++search->visits < MAX_MEMBER_VISITS; i++) {
            const struct member *member = &type->members[i];
            if (nameless != !member->name)
                continue;
            if (search->others)
                known_names_add(search->others, member->name, member->type);
            if (nameless ? !find_member(shaper, member->type, search)
                         : !is_called(member, search->name))
                continue;
            search->member = nameless ? search->member : member;
            search->bit_offset += member->bit_offset;
            search->secret |= shaper_redacts_member(shaper, type, member);
            return true;
        }
    }
    return false;
}

bool type_has_member(struct shaper *shaper, const struct type *type, const char *name) {
    struct member_search search = {.name = name};
    return find_member(shaper, type, &search);
}

static void narrow_to_bits(const struct scope *scope, unsigned first, unsigned count,
                           struct bound *bound) {
    struct arena *arena = scope->shaper->arena;
    const struct term *word = count <= 64 - first
                                  ? location_word(arena, &bound->location, (first + count + 7) / 8)
                                  : NULL;
    bound_set_word(scope, bound,
                   word ? term_bits(arena, word, first, count, bound->type->is_signed) : NULL);
}

static struct error *select_own_member(const struct scope *scope, const struct expression *node,
                                       struct bound *bound) {
    const struct type *owner = completed(scope, bound->type);
    if (bound->stars || (owner->kind != TYPE_STRUCT && owner->kind != TYPE_UNION))
        return MISTAKE(scope, node, "%s has no members", bound_type_name(bound));
    if (owner->incomplete)
        return MISTAKE(scope, node, "%s is only declared, so its members are unknown",
                       bound_type_name(bound));
    AUTO(known_names_deinit) struct known_names others = {0};
    struct member_search search = {.name = node->name, .others = &others};
    if (!find_member(scope->shaper, owner, &search))
        return known_names_hint(
            MISTAKE(scope, node, "%s has no member '%s'", bound_type_name(bound), node->name),
            "its members", &others);
    bound->type = search.member->type;
    bound->location = location_from(scope->shaper->arena, &bound->location, search.bit_offset / 8);
    bound->secret |= search.secret;
    bound->beside_secret |= shaper_finds_secrets(scope->shaper, owner);
    bound->bytewise = false;
    if (search.member->bit_size)
        narrow_to_bits(scope, search.bit_offset % 8, search.member->bit_size, bound);
    return NULL;
}

static struct error *select_case(const struct scope *scope, const struct expression *node,
                                 const struct shape *variant, struct bound *bound) {
    AUTO(known_names_deinit) struct known_names names = {0};
    for (size_t i = 0; i < variant->field_count; i++) {
        if (text_equal(variant->fields[i].name, node->name))
            return bound_select_case(scope, bound, i)
                       ? NULL
                       : MISTAKE(scope, node, "%s holds nothing", node->name);
        known_names_add(&names, variant->fields[i].name, NULL);
    }
    return known_names_hint(
        MISTAKE(scope, node, "%s has no case '%s'", bound_type_name(bound), node->name),
        "its cases", &names);
}

// Go lets a struct use the members of one that it embeds, which bears its type's name. Returns the
// only such one that has the member, or NULL.
static const struct member *find_embedded(const struct scope *scope, const struct type *type,
                                          const char *name, unsigned layer) {
    const struct member *found = NULL;
    for (size_t i = 0; layer < MAX_EMBEDDING && i < type->member_count; i++) {
        const struct member *member = &type->members[i];
        const struct type *inner =
            member->type->kind == TYPE_POINTER ? type_target(member->type) : member->type;
        const char *dot = strrchr(inner->name ?: "", '.');
        if (!dot || !member->name || !text_equal(dot + 1, member->name) ||
            !(type_has_member(scope->shaper, inner, name) ||
              find_embedded(scope, inner, name, layer + 1)))
            continue;
        if (found)
            return NULL;
        found = member;
    }
    return found;
}

// A member of what a smart pointer or another wrapper stands for comes before one of its own.
static struct error *select_member(const struct scope *scope, const struct expression *node,
                                   struct bound *bound, unsigned layer) {
    for (; bound_is_pointer(bound) && layer < MAX_LAYERS; layer++)
        TRY(bound_dereference(scope, node, bound));
    if (layer < MAX_LAYERS && bound->type->language == LANGUAGE_GO &&
        !type_has_member(scope->shaper, bound->type, node->name)) {
        const struct member *embedded = find_embedded(scope, bound->type, node->name, 0);
        if (embedded || bound_is_interface(scope, bound)) {
            struct expression step = {EXPRESSION_MEMBER, node->at,
                                      .name = embedded ? embedded->name : NULL};
            TRY(embedded ? select_own_member(scope, &step, bound)
                         : bound_assert_member(scope, node, bound));
            return select_member(scope, node, bound, layer + 1);
        }
    }
    struct bound inner = *bound;
    AUTO(error_destroyp) struct error *within = NULL;
    if (layer < MAX_LAYERS && bound_unwrap(scope, &inner)) {
        within = select_member(scope, node, &inner, layer + 1);
        if (!within) {
            *bound = inner;
            return NULL;
        }
    }
    const struct shape *variant = bound->type->variant_count ? bound_variant(scope, bound) : NULL;
    AUTO(error_destroyp)
    struct error *own =
        variant ? select_case(scope, node, variant, bound) : select_own_member(scope, node, bound);
    return own && within ? TAKE(within) : TAKE(own);
}

// Go's `package.Variable`.
static bool bind_package_name(const struct scope *scope, const struct expression *node,
                              struct bound *bound) {
    if (node->kind != EXPRESSION_MEMBER || node->left->kind != EXPRESSION_NAME ||
        !object_go_version(scope->subject->object) || scope_has_local(scope, node->left->name))
        return false;
    AUTO_FREE char *name = str_format("%s.%s", node->left->name, node->name);
    return bind_global(scope, name, bound);
}

// `*` also takes what an `Option` or a cell holds.
static struct error *take_contents(const struct scope *scope, const struct expression *node,
                                   struct bound *bound) {
    if (bound_is_reference(bound) && bound->type->language == LANGUAGE_CXX) {
        struct bound inner = *bound;
        TRY(bound_dereference(scope, node, &inner));
        if (bound_unwrap(scope, &(struct bound){inner.type, .location = inner.location}))
            *bound = inner;
    }
    if (bound_unwrap(scope, bound) && !bound->stars)
        return NULL;
    return bound_dereference(scope, node, bound);
}

// ---- Casts and arithmetic ----

static struct error *cast(const struct scope *scope, const struct expression *node,
                          struct bound *bound) {
    struct debug_info *info = scope->subject->debug_info;
    decay(scope, bound);
    if (!bound_is_pointer(bound) && !bound_is_integer(bound))
        return MISTAKE(scope, node, "only integers and pointers can be cast, not %s",
                       bound_type_name(bound));
    struct bound to = {.type = node->type, .stars = node->type ? 0 : node->stars};
    if (!to.type && info)
        to.type = debug_info_find_type(info, node->name);
    if (!to.type)
        return MISTAKE(scope, node, "unknown type '%s'", node->name);
    if (!bound_is_pointer(&to) && !bound_is_integer(&to))
        return MISTAKE(scope, node, "a cast must be to an integer or a pointer");
    if (bound_target(&to) && bound_target(&to)->incomplete)
        to = (struct bound){.type = completed(scope, bound_target(&to)), .stars = 1};
    reinterpret(scope, bound);
    bound_set_word(scope, bound, bound_term(scope->shaper->arena, bound));
    bound->type = to.type;
    bound->stars = to.stars;
    bound->bytewise = false;
    return NULL;
}

// left + right * scale
static const struct term *scaled_sum(struct arena *arena, const struct term *left,
                                     const struct term *right, uint64_t scale, bool subtract) {
    if (!left || !right)
        return NULL;
    if (right->kind == TERM_CONSTANT)
        return term_plus(arena, left, (subtract ? -right->addend : right->addend) * scale);
    if (!subtract)
        return term_make(arena, (struct term){TERM_ADD, .a = left, .b = right, .size = scale});
    right = scaled_sum(arena, term_constant(arena, 0), right, scale, false);
    return term_make(arena, (struct term){TERM_SUBTRACT, .a = left, .b = right});
}

// Returns 0 if it is unknown.
static uint64_t stride_of(const struct scope *scope, const struct bound *bound) {
    if (!bound_is_pointer(bound) || bound->bytewise)
        return 1;
    const struct type *target = bound_target(bound);
    uint64_t size = !target ? 8 : target->kind == TYPE_VOID ? 1 : completed(scope, target)->size;
    return size <= UINT32_MAX ? size : 0;
}

static void combine(const struct scope *scope, struct bound *left, const struct bound *right,
                    const struct term *term) {
    left->secret |= right->secret;
    left->location.why = left->location.count ? right->location.why : left->location.why;
    bound_set_word(scope, left, term);
    if (!bound_is_pointer(left) || left->bytewise) {
        reinterpret(scope, left);
        left->type = &word_type;
    }
}

static struct error *sum(const struct scope *scope, const struct expression *node,
                         struct bound *left, struct bound right) {
    struct arena *arena = scope->shaper->arena;
    bool subtract = node->kind == EXPRESSION_SUBTRACT;
    decay(scope, left);
    decay(scope, &right);
    if (!subtract && bound_is_pointer(&right)) {
        struct bound pointer = right;
        right = *left;
        *left = pointer;
    }
    uint64_t stride = stride_of(scope, left);
    bool difference = subtract && bound_is_pointer(&right) && stride == 1;
    if ((!bound_is_pointer(left) && !bound_is_integer(left)) ||
        !(bound_is_integer(&right) || difference))
        return MISTAKE(scope, node, "can't combine %s and %s", bound_type_name(left),
                       bound_type_name(&right));
    if (!stride)
        return MISTAKE(scope, node, "the size of what this points at is unknown");
    const struct term *term =
        scaled_sum(arena, bound_term(arena, left), bound_term(arena, &right), stride, subtract);
    if (difference) {
        reinterpret(scope, &right);
        left->bytewise = true;
    }
    combine(scope, left, &right, term);
    left->stars = left->type == &word_type && left->bytewise ? 0 : left->stars;
    return NULL;
}

static struct error *product(const struct scope *scope, const struct expression *node,
                             struct bound *left, const struct bound *right) {
    struct arena *arena = scope->shaper->arena;
    if (!bound_is_integer(left) || !bound_is_integer(right))
        return MISTAKE(scope, node, "only integers can be multiplied");
    const struct term *a = bound_term(arena, left), *b = bound_term(arena, right);
    const struct term *factor = a && a->kind == TERM_CONSTANT ? a : b, *term = NULL;
    if (a && b && (factor->kind != TERM_CONSTANT || factor->addend > UINT32_MAX))
        return MISTAKE(scope, node, "one side must be a number from 0 to %u", UINT32_MAX);
    if (a && b)
        term =
            scaled_sum(arena, term_constant(arena, 0), factor == a ? b : a, factor->addend, false);
    combine(scope, left, right, term);
    return NULL;
}

static struct error *mask(const struct scope *scope, const struct expression *node,
                          struct bound *left, const struct bound *right) {
    struct arena *arena = scope->shaper->arena;
    if (!bound_is_integer(left) || !bound_is_integer(right))
        return MISTAKE(scope, node, "can't combine %s and %s", bound_type_name(left),
                       bound_type_name(right));
    const struct term *a = bound_term(arena, left), *b = bound_term(arena, right);
    combine(scope, left, right, a && b ? term_binary(arena, TERM_AND, a, b) : NULL);
    return NULL;
}

static struct error *element(const struct scope *scope, const struct expression *node,
                             struct bound *array) {
    bool done;
    TRY(bound_index(scope, node, array, &done));
    if (done)
        return NULL;
    struct bound index;
    TRY(expression_bind(scope, node->right, &index));
    if (!bound_is_pointer(array) && array->type->kind != TYPE_ARRAY)
        return MISTAKE(scope, node, "%s is neither an array nor a pointer", bound_type_name(array));
    const struct term *number =
        bound_is_integer(&index) ? bound_term(scope->shaper->arena, &index) : NULL;
    if (!bound_is_pointer(array) && array->type->count && number && number->kind == TERM_CONSTANT) {
        if (number->addend >= array->type->count)
            return MISTAKE(scope, node, "%s has no such element", bound_type_name(array));
        array->type = type_target(array->type);
        array->location = location_from(scope->shaper->arena, &array->location,
                                        number->addend * array->type->size);
        return NULL;
    }
    array->bytewise = false;
    TRY(sum(scope, node, array, index));
    return bound_dereference(scope, node, array);
}

static struct error *bind_node(const struct scope *scope, const struct expression *expression,
                               struct bound *bound) {
    struct bound right;
    *bound = right = (struct bound){.type = &word_type, .parameter = -1};
    if (bind_package_name(scope, expression, bound))
        return NULL;
    if (expression->left)
        TRY(expression_bind(scope, expression->left, bound));
    if (expression->right && expression->kind != EXPRESSION_INDEX)
        TRY(expression_bind(scope, expression->right, &right));
    bound->parameter = -1;
    switch (expression->kind) {
    case EXPRESSION_NAME:
        return bind_name(scope, expression, bound);
    case EXPRESSION_NUMBER:
        bound_set_word(scope, bound, term_constant(scope->shaper->arena, expression->number));
        return NULL;
    case EXPRESSION_MEMBER:
        return select_member(scope, expression, bound, 0);
    case EXPRESSION_INDEX:
        return element(scope, expression, bound);
    case EXPRESSION_DEREFERENCE:
        return take_contents(scope, expression, bound);
    case EXPRESSION_ADDRESS:
        return take_address(scope, expression, bound);
    case EXPRESSION_CAST:
        return cast(scope, expression, bound);
    case EXPRESSION_MULTIPLY:
        return product(scope, expression, bound, &right);
    case EXPRESSION_AND:
        return mask(scope, expression, bound, &right);
    case EXPRESSION_LENGTH:
        return bound_length(scope, expression, bound);
    case EXPRESSION_ASSERTION:
        return bound_assert_type(scope, expression, bound);
    case EXPRESSION_TEXT:
    case EXPRESSION_REAL:
        return MISTAKE(scope, expression, "%s can only be compared with a value, or be a map's key",
                       expression->kind == EXPRESSION_TEXT ? "a string" : "a fraction");
    case EXPRESSION_ADD:
    case EXPRESSION_SUBTRACT:
        break;
    }
    return sum(scope, expression, bound, right);
}

// A term may use another twice, so a short expression can be a great deal of work.
static bool is_within(const struct term *term, unsigned *room) {
    if (!term || !*room)
        return !term;
    --*room;
    return is_within(term->a, room) && is_within(term->b, room);
}

struct error *expression_bind(const struct scope *scope, const struct expression *expression,
                              struct bound *bound) {
    TRY(bind_node(scope, expression, bound));
    for (size_t i = 0; i < bound->location.count; i++)
        if (!is_within(bound->location.parts[i].term, &(unsigned){MAX_TERMS}))
            return MISTAKE(scope, expression,
                           "this is too large for the kernel: the limit for an operand is %d steps",
                           MAX_TERMS);
    return NULL;
}
