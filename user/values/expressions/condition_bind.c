// Makes a test of a condition, by the types that its operands have in one function.
#include "values/expressions/condition.h"

#include "base/text.h"
#include "values/expressions/binding.h"

// What a value is compared with.
struct other_side {
    const struct expression *node;
    enum other_kind {
        OTHER_VALUE, // `value`: a number, or anything else that an expression gives
        OTHER_NAME,  // `null`, an enumerator, a case or a global, as the other side decides
        OTHER_TEXT,
        OTHER_REAL,
    } kind;
    struct bound value;
};

// One comparison that is being bound.
struct comparer {
    const struct scope *scope;
    const struct expression *operand;
    struct other_side with;
    enum comparison comparison; // never COMPARE_UNEQUAL
    bool glob;
    size_t at; // of the operator

    const char *unreadable; // why, if an operand is
    bool secret;
    unsigned steps;
};

enum {
    MAX_STEPS = 64, // through the layers and cases of one operand
};

static const struct test *make(const struct scope *scope, struct test test) {
    return arena_copy(scope->shaper->arena, &test, sizeof test);
}

// Either may be NULL.
static const struct test *join(const struct scope *scope, enum test_kind kind,
                               const struct test *left, const struct test *right) {
    return left && right ? make(scope, (struct test){kind, .left = left, .right = right})
                         : left ?: right;
}

static const struct test *negate(const struct scope *scope, const struct test *test) {
    return test->kind == TEST_NOT ? test->left : make(scope, (struct test){TEST_NOT, .left = test});
}

static const struct test *unreadable(struct comparer *comparer, const struct bound *bound) {
    comparer->unreadable = bound->location.count ? bound->location.why ?: WHY_LOCATION
                                                 : location_why(&bound->location);
    return make(comparer->scope, (struct test){.kind = TEST_UNREADABLE});
}

static const struct test *equals(struct comparer *comparer, const struct bound *bound,
                                 const struct term *term, uint64_t value) {
    const struct scope *scope = comparer->scope;
    return term ? make(scope, (struct test){TEST_INTEGERS, .a = term, .comparison = COMPARE_EQUAL,
                                            .b = term_constant(scope->shaper->arena, value)})
                : unreadable(comparer, bound);
}

static struct error *misfit(const struct comparer *comparer, const struct bound *bound) {
    const struct other_side *with = &comparer->with;
    const char *other = with->kind == OTHER_TEXT                ? "a string"
                        : with->kind == OTHER_REAL              ? "a fraction"
                        : with->kind == OTHER_NAME              ? with->node->name
                        : with->node->kind == EXPRESSION_NUMBER ? "a number"
                                                                : bound_type_name(&with->value);
    struct error *error =
        scanner_mistake(comparer->scope->source, comparer->at, "can't compare %s with %s",
                        bound_type_name(bound), other);
    const struct type *owner = bound_target(bound) ?: bound->type;
    AUTO(known_names_deinit) struct known_names members = {0};
    for (size_t i = 0; i < owner->member_count; i++)
        known_names_add(&members, owner->members[i].name, owner->members[i].type);
    struct elements elements;
    if (bound_elements(comparer->scope, bound, &elements))
        return error_hint(error, elements.text ? "compare it with a \"string\""
                                               : "compare an element, or its len(…)");
    return known_names_hint(error, "its members", &members);
}

static struct error *need_equality(const struct comparer *comparer, const char *what) {
    return comparer->comparison == COMPARE_EQUAL
               ? NULL
               : scanner_mistake(comparer->scope->source, comparer->at, "%s has no order", what);
}

// ---- Numbers ----

static bool is_word(const struct bound *bound) {
    return bound_is_integer(bound) || bound_is_pointer(bound);
}

static bool is_signed(const struct bound *bound) {
    return !bound_is_pointer(bound) && bound->type->is_signed;
}

static unsigned bits_of(const struct bound *bound) {
    return bound_is_pointer(bound) ? 64 : 8 * bound->type->size;
}

static struct error *compare_integers(struct comparer *comparer, const struct bound *bound,
                                      const struct bound *other, const struct test **test) {
    struct arena *arena = comparer->scope->shaper->arena;
    const struct term *a = bound_term(arena, bound), *b = bound_term(arena, other);
    if (!a || !b) {
        *test = unreadable(comparer, a ? other : bound);
        return NULL;
    }
    bool negative = b->kind == TERM_CONSTANT && (int64_t)b->addend < 0 &&
                    comparer->with.node->kind == EXPRESSION_SUBTRACT;
    if (negative && !is_signed(bound) && comparer->comparison != COMPARE_EQUAL)
        return MISTAKE(comparer->scope, comparer->operand, "%s is never negative",
                       bound_type_name(bound));
    // As `(uid_t)-1` is written.
    if (negative && !is_signed(bound))
        b = term_constant(arena, b->addend & low_bits(bits_of(bound)));
    bool fit_signed =
        (is_signed(bound) || bits_of(bound) < 64) && (is_signed(other) || bits_of(other) < 64);
    *test = make(comparer->scope,
                 (struct test){TEST_INTEGERS, .a = a, .b = b, .comparison = comparer->comparison,
                               .is_signed = fit_signed});
    return NULL;
}

static bool is_float(const struct bound *bound) {
    return !bound->stars && bound->type->kind == TYPE_FLOAT &&
           (bound->type->size == 4 || bound->type->size == 8);
}

// False if it can't be read.
static bool place_float(const struct scope *scope, const struct bound *bound,
                        const struct term **term, unsigned *vector_at) {
    const struct part *part = location_part_at(&bound->location, 0);
    *term = bound_word_at(scope, bound, 0, bound->type->size);
    *vector_at = part ? part->at : 0;
    return *term || (part && part->kind == PART_VECTOR && part->size >= bound->type->size);
}

static const struct term *float_constant(struct arena *arena, double number, uint64_t size) {
    union {
        uint64_t bits;
        double wide;
        float narrow;
    } value = {0};
    if (size == sizeof value.narrow)
        value.narrow = (float)number;
    else
        value.wide = number;
    return term_constant(arena, value.bits);
}

static struct error *compare_floats(struct comparer *comparer, const struct bound *bound,
                                    const struct test **result) {
    const struct scope *scope = comparer->scope;
    struct arena *arena = scope->shaper->arena;
    const struct other_side *with = &comparer->with;
    const struct bound *other = &with->value;
    struct test test = {TEST_FLOATS, .comparison = comparer->comparison, .size = bound->type->size};
    const struct term *whole =
        with->kind == OTHER_VALUE && bound_is_integer(other) ? bound_term(arena, other) : NULL;
    bool readable = true;
    if (with->kind == OTHER_REAL)
        test.b = float_constant(arena, with->node->real, test.size);
    else if (whole && whole->kind == TERM_CONSTANT)
        test.b = float_constant(arena, (double)(int64_t)whole->addend, test.size);
    else if (with->kind == OTHER_VALUE && is_float(other) && other->type->size == test.size)
        readable = place_float(scope, other, &test.b, &test.vector_at[1]);
    else
        return misfit(comparer, bound);
    *result = !place_float(scope, bound, &test.a, &test.vector_at[0]) ? unreadable(comparer, bound)
              : !readable                                             ? unreadable(comparer, other)
                                                                      : make(scope, test);
    return NULL;
}

// ---- Text ----

static bool is_byte(const struct type *type) {
    return type->kind == TYPE_VOID || (type->kind == TYPE_INTEGER && type->size == 1);
}

// Sets where the text is. False if the value is none.
static bool find_text(const struct scope *scope, const struct bound *bound, struct test *test) {
    struct arena *arena = scope->shaper->arena;
    const struct type *type = bound->type, *target = bound_target(bound);
    struct elements elements;
    if (bound_elements(scope, bound, &elements)) {
        test->a = elements.count ? elements.first : NULL;
        test->b = elements.count;
        return elements.text;
    }
    test->ends_at_nul = true;
    if (!bound->stars && type->kind == TYPE_ARRAY && is_byte(type_target(type))) {
        test->a = location_is_memory(&bound->location) ? bound->location.parts->term : NULL;
        // An array at the end of a struct may be longer than it is declared.
        test->b = type->count > 1 ? term_constant(arena, type->count) : NULL;
        return true;
    }
    // A value with no type may be a pointer.
    if (target ? !is_byte(target) || bound_is_reference(bound)
               : bound->stars || type != &word_type || !bound->bytewise)
        return false;
    test->a = bound_term(arena, bound);
    return true;
}

static bool compare_text(struct comparer *comparer, const struct bound *bound,
                         const struct test **result) {
    const struct expression *literal = comparer->with.node;
    struct test test = {TEST_TEXT, .literal = {literal->name, literal->number}};
    if (!find_text(comparer->scope, bound, &test))
        return false;
    struct slice *text = &test.literal;
    test.any_after = comparer->glob && text->length && text->data[text->length - 1] == '*';
    text->length -= test.any_after;
    test.any_before = comparer->glob && text->length && text->data[0] == '*';
    text->length -= test.any_before;
    text->data += test.any_before;
    *result = test.a ? make(comparer->scope, test) : unreadable(comparer, bound);
    return true;
}

// ---- Names ----

static bool is_null(const char *name) {
    return text_equal(name, "null") || text_equal(name, "NULL") || text_equal(name, "nullptr") ||
           text_equal(name, "nil");
}

static bool is_truth(const char *name) {
    return text_equal(name, "true") || text_equal(name, "false");
}

static const char *last_part(const char *name) {
    const char *colon = strrchr(name, ':');
    return colon ? colon + 1 : name;
}

static bool has_guard(const struct term *term) {
    return term &&
           (term->kind == TERM_GUARD || term->lookup || has_guard(term->a) || has_guard(term->b));
}

// True where the value is absent; NULL if it never is.
static const struct test *absence(const struct scope *scope, const struct bound *bound) {
    const struct term *term = bound->location.count ? bound->location.parts->term : NULL;
    return has_guard(term) ? negate(scope, make(scope, (struct test){TEST_PRESENT, .a = term}))
                           : NULL;
}

static bool find_case(const struct shape *variant, const char *name, size_t *index) {
    for (*index = 0; variant && *index < variant->field_count; ++*index) {
        const char *own = variant->fields[*index].name;
        if (is_null(name) ? text_equal(own, "None") || text_equal(own, "nullopt")
                          : text_equal(own, last_part(name)))
            return true;
    }
    return false;
}

// What is absent counts as null, so that `m["key"] != null` asks whether a map has the key.
static struct error *compare_null(struct comparer *comparer, const struct bound *bound,
                                  const struct test **test) {
    const struct scope *scope = comparer->scope;
    TRY(need_equality(comparer, "null"));
    struct bound inner = *bound;
    if (bound_is_reference(&inner))
        TRY(bound_dereference(scope, comparer->operand, &inner));
    size_t none;
    const struct test *is_null = NULL;
    bool go =
        !inner.stars && (inner.type->go_kind == GO_SLICE || bound_is_interface(scope, &inner));
    if (find_case(bound_variant(scope, &inner), "null", &none))
        is_null = equals(comparer, &inner, bound_holds_case(scope, &inner, none), 1);
    else if (go || bound_is_pointer(&inner) || (inner.type == &word_type && inner.bytewise) ||
             (bound_unwrap(scope, &inner) && bound_is_pointer(&inner)))
        is_null = equals(comparer, &inner, bound_word_at(scope, &inner, 0, 8), 0);
    else if (bound_is_reference(bound))
        is_null = equals(comparer, bound, bound_word_at(scope, bound, 0, 8), 0);
    *test = join(scope, TEST_OR, absence(scope, bound), is_null);
    if (!*test && !bound->location.count)
        *test = unreadable(comparer, bound);
    return *test ? NULL : misfit(comparer, bound);
}

static struct error *no_such_name(const struct comparer *comparer, const struct bound *bound) {
    const struct shape *variant = bound_variant(comparer->scope, bound);
    AUTO(known_names_deinit) struct known_names names = {0};
    for (size_t i = 0; !bound->stars && i < bound->type->enumerator_count; i++)
        known_names_add(&names, bound->type->enumerators[i].name, NULL);
    for (size_t i = 0; variant && i < variant->field_count; i++)
        known_names_add(&names, variant->fields[i].name, NULL);
    if (!names.count)
        return NULL;
    return known_names_hint(MISTAKE(comparer->scope, comparer->with.node, "'%s' is no value of %s",
                                    comparer->with.node->name, bound_type_name(bound)),
                            "its values", &names);
}

// Makes a value of a name, now that it is known to be compared with `bound`.
static struct error *resolve_name(struct comparer *comparer, const struct bound *bound) {
    const struct scope *scope = comparer->scope;
    struct other_side *with = &comparer->with;
    const struct type *type = bound->type;
    with->kind = OTHER_VALUE;
    for (size_t i = 0; !bound->stars && i < type->enumerator_count; i++) {
        if (text_equal(type->enumerators[i].name, last_part(with->node->name))) {
            with->value = (struct bound){.type = type};
            bound_set_word(scope, &with->value,
                           term_constant(scope->shaper->arena, type->enumerators[i].value));
            return NULL;
        }
    }
    AUTO(error_destroyp) struct error *error = expression_bind(scope, with->node, &with->value);
    if (error && find_text(scope, bound, &(struct test){0}) && type != &word_type)
        error = error_hint(error, "a string goes in double quotes");
    return error ? no_such_name(comparer, bound) ?: TAKE(error) : NULL;
}

// ---- Comparisons ----

static struct error *compare(struct comparer *comparer, struct bound bound,
                             const struct test **test);

// A variant equals what any of its cases that can hold such a value does: a `Cow<str>` has two.
static struct error *compare_cases(struct comparer *comparer, const struct bound *bound,
                                   const struct shape *variant, const struct test **test) {
    *test = NULL;
    for (size_t i = 0; i < variant->field_count && comparer->steps < MAX_STEPS; i++) {
        struct bound held = *bound;
        const struct test *own = NULL;
        struct other_side with = comparer->with;
        if (!text_equal(variant->fields[i].name, "Err") &&
            bound_select_case(comparer->scope, &held, i))
            error_destroy(compare(comparer, held, &own));
        comparer->with = with;
        *test = join(comparer->scope, TEST_OR, *test, own);
    }
    if (*test && comparer->steps < MAX_STEPS)
        return NULL;
    return (comparer->with.kind == OTHER_NAME ? no_such_name(comparer, bound) : NULL)
               ?: misfit(comparer, bound);
}

// An interface equals a string or a number if it holds one that does, of whatever named type.
static struct error *compare_held(struct comparer *comparer, const struct bound *bound,
                                  const struct test **test) {
    if (comparer->with.kind == OTHER_NAME)
        TRY(resolve_name(comparer, bound));
    enum other_kind other = comparer->with.kind;
    if (other == OTHER_TEXT && text_equal(bound_type_name(bound), "error"))
        return error_hint(
            scanner_mistake(comparer->scope->source, comparer->at,
                            "an error's text is not known until the call is recorded"),
            "test its parts, as in err.(*fs.PathError).Op == \"open\"");
    *test = NULL;
    for (enum go_kind kind = GO_BOOL; kind <= GO_STRING; kind++) {
        struct bound held = *bound;
        const struct test *own = NULL;
        bool truth = is_truth(comparer->with.node->name ?: "") && other == OTHER_VALUE;
        if ((kind == GO_STRING) == (other == OTHER_TEXT) && (kind == GO_BOOL) == truth &&
            bound_select_kind(comparer->scope, &held, kind))
            error_destroy(compare(comparer, held, &own));
        *test = join(comparer->scope, TEST_OR, *test, own);
    }
    return *test ? NULL : misfit(comparer, bound);
}

static struct error *compare_scalars(struct comparer *comparer, const struct bound *bound,
                                     const struct test **test) {
    struct other_side *with = &comparer->with;
    if (with->kind == OTHER_NAME)
        TRY(resolve_name(comparer, bound));
    if (with->kind == OTHER_VALUE && bound_is_reference(&with->value))
        TRY(bound_dereference(comparer->scope, with->node, &with->value));
    comparer->secret |= with->kind == OTHER_VALUE && with->value.secret;
    if (is_float(bound))
        return compare_floats(comparer, bound, test);
    if (with->kind != OTHER_VALUE || !is_word(bound) || !is_word(&with->value))
        return misfit(comparer, bound);
    return compare_integers(comparer, bound, &with->value, test);
}

static struct error *compare(struct comparer *comparer, struct bound bound,
                             const struct test **test) {
    const struct scope *scope = comparer->scope;
    const struct other_side *with = &comparer->with;
    bool named = with->kind == OTHER_NAME, textual = with->kind == OTHER_TEXT;
    comparer->secret |= bound.secret;
    if (++comparer->steps > MAX_STEPS)
        return misfit(comparer, &bound);
    if (named && is_null(with->node->name))
        return compare_null(comparer, &bound, test);
    if (textual && compare_text(comparer, &bound, test))
        return NULL;

    const struct shape *variant = bound_variant(scope, &bound);
    size_t index;
    if (named && find_case(variant, with->node->name, &index)) {
        *test = equals(comparer, &bound, bound_holds_case(scope, &bound, index), 1);
        return need_equality(comparer, "a case");
    }
    if (variant)
        return compare_cases(comparer, &bound, variant, test);
    if (bound_is_interface(scope, &bound))
        return compare_held(comparer, &bound, test);

    // A string is never compared with an address, and neither is what a reference stands for.
    const struct type *target = bound_target(&bound);
    struct bound inner = bound;
    bool leads_on =
        bound_is_reference(&bound) ||
        (textual && target && (target->kind == TYPE_STRUCT || target->kind == TYPE_ARRAY));
    if (!leads_on && !bound_unwrap(scope, &inner))
        return compare_scalars(comparer, &bound, test);
    if (leads_on || (inner.stars && bound.type->language == LANGUAGE_RUST))
        TRY(bound_dereference(scope, comparer->operand, &inner));
    return compare(comparer, inner, test);
}

static struct error *bind_other_side(const struct scope *scope, const struct expression *node,
                                     struct other_side *with) {
    *with = (struct other_side){node, .value = {.type = &word_type}};
    if (node->kind == EXPRESSION_TEXT) {
        with->kind = OTHER_TEXT;
    } else if (node->kind == EXPRESSION_REAL) {
        with->kind = OTHER_REAL;
    } else if (node->kind != EXPRESSION_NAME || scope_has_local(scope, node->name)) {
        return expression_bind(scope, node, &with->value);
    } else if (is_truth(node->name)) {
        bound_set_word(scope, &with->value,
                       term_constant(scope->shaper->arena, text_equal(node->name, "true")));
    } else {
        with->kind = OTHER_NAME;
    }
    return NULL;
}

// The higher, the surer it is that this side is the value and the other what it is compared with.
static unsigned operand_rank(const struct scope *scope, const struct expression *node) {
    if (node->kind == EXPRESSION_NAME && !scope_has_local(scope, node->name))
        return is_null(node->name) || is_truth(node->name) ? 0 : 1;
    bool negative = node->kind == EXPRESSION_SUBTRACT && node->left->kind == EXPRESSION_NUMBER &&
                    node->right->kind == EXPRESSION_NUMBER;
    return negative || node->kind == EXPRESSION_NUMBER || node->kind == EXPRESSION_TEXT ||
                   node->kind == EXPRESSION_REAL
               ? 0
               : 2;
}

static enum comparison mirrored(enum comparison comparison) {
    static const enum comparison mirror[] = {
        [COMPARE_LESS] = COMPARE_GREATER, [COMPARE_LESS_OR_EQUAL] = COMPARE_GREATER_OR_EQUAL,
        [COMPARE_GREATER] = COMPARE_LESS, [COMPARE_GREATER_OR_EQUAL] = COMPARE_LESS_OR_EQUAL,
        [COMPARE_EQUAL] = COMPARE_EQUAL,  [COMPARE_UNEQUAL] = COMPARE_UNEQUAL,
    };
    return mirror[comparison];
}

// What an operand on its own is unequal to.
static const struct expression *nothing_for(const struct scope *scope, const struct bound *bound) {
    static const struct expression zero = {.kind = EXPRESSION_NUMBER};
    static const struct expression null = {EXPRESSION_NAME, .name = "null"};
    const struct type *type = bound_is_reference(bound) ? bound_target(bound) : bound->type;
    struct bound value = {type, .stars = bound->stars};
    return (bound_is_integer(&value) || is_float(&value)) && !scope_has_local(scope, "null")
               ? &zero
               : &null;
}

static struct error *bind_comparison(struct comparer *comparer, const struct condition *condition,
                                     const struct test **test) {
    const struct scope *scope = comparer->scope;
    const struct expression *other = condition->b;
    enum comparison comparison = other ? condition->comparison : COMPARE_UNEQUAL;
    comparer->operand = condition->a;
    if (other && !comparer->glob &&
        operand_rank(scope, other) > operand_rank(scope, condition->a)) {
        comparer->operand = other;
        other = condition->a;
        comparison = mirrored(comparison);
    }
    comparer->comparison = comparison == COMPARE_UNEQUAL ? COMPARE_EQUAL : comparison;
    struct bound bound;
    TRY(expression_bind(scope, comparer->operand, &bound));
    TRY(bind_other_side(scope, other ?: nothing_for(scope, &bound), &comparer->with));
    if (comparer->with.kind == OTHER_TEXT)
        TRY(need_equality(comparer, "a string"));
    *test = make(scope, (struct test){.kind = TEST_UNREADABLE});
    TRY(compare(comparer, bound, test));
    if (comparison == COMPARE_UNEQUAL)
        *test = negate(scope, *test);
    // On its own, a number that is absent is false, as a zero is.
    const struct test *absent = other ? NULL : absence(scope, &bound);
    if (absent)
        *test = join(scope, TEST_AND, negate(scope, absent), *test);
    return NULL;
}

struct error *condition_bind_key(const struct scope *scope, const struct bound *entry,
                                 const struct expression *index, struct bound *key,
                                 const struct test **test) {
    struct comparer comparer = {scope, index, .comparison = COMPARE_EQUAL, .at = index->at};
    TRY(bind_other_side(scope, index, &comparer.with));
    // Such a container compares the pointers, and so does this.
    if (comparer.with.kind == OTHER_TEXT && bound_is_pointer(entry) && !bound_is_reference(entry))
        return misfit(&comparer, entry);
    TRY(compare(&comparer, *entry, test));
    *key = comparer.with.value;
    return is_float(key) ? MISTAKE(scope, index, "a key that is a float must be written out")
                         : NULL;
}

// The record holds the condition's text, unless that names what is redacted.
static struct error *check_secret(const struct comparer *comparer) {
    const struct scanner *source = comparer->scope->source;
    AUTO_FREE char *shown =
        condition_text_for_record(source->text, comparer->scope->shaper->redactions);
    if (!comparer->secret || !text_equal(shown, source->text))
        return NULL;
    return error_hint(
        scanner_mistake(source, comparer->at, "this would give a redacted value away"),
        "call the value by the name that --redact has, and the record will not hold the condition");
}

static struct error *bind(const struct scope *scope, const struct condition *condition,
                          struct function_filter *filter, const struct test **test) {
    if (!condition->left) {
        struct comparer comparer = {scope, .glob = condition->kind == CONDITION_GLOB,
                                    .at = condition->at};
        TRY(bind_comparison(&comparer, condition, test));
        filter->unreadable = filter->unreadable ?: comparer.unreadable;
        return check_secret(&comparer);
    }
    const struct test *left, *right = NULL;
    TRY(bind(scope, condition->left, filter, &left));
    if (condition->right)
        TRY(bind(scope, condition->right, filter, &right));
    *test = !right
                ? negate(scope, left)
                : join(scope, condition->kind == CONDITION_AND ? TEST_AND : TEST_OR, left, right);
    return NULL;
}

static struct error *check_size(const struct scope *scope, const struct condition *condition,
                                const struct test *test) {
    struct capture_layout anywhere = {.view = register_view_unmoved(), .address = 1};
    AUTO(op_list_deinit) struct op_list list = {0};
    if (!test_compile(test, &anywhere, &list))
        return MISTAKE(scope, condition,
                       "this is nested too deeply for the kernel: the limit is %d values at a time",
                       SLOT_COUNT - OPS_FIRST_FREE_SLOT);
    if (list.ops.count > MAX_FILTER_OPS)
        return MISTAKE(scope, condition,
                       "this is too large for the kernel: it takes %zu operations, and the limit "
                       "for a function is %d",
                       list.ops.count, MAX_FILTER_OPS);
    return NULL;
}

struct error *condition_bind(const struct scope *scope, const struct condition *condition,
                             struct function_filter *filter) {
    struct function_filter extended = *filter;
    const struct test *test;
    TRY(bind(scope, condition, &extended, &test));
    extended.test = join(scope, TEST_AND, filter->test, test);
    TRY(check_size(scope, condition, extended.test));
    *filter = extended;
    return NULL;
}
