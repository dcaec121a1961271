// Most calls that a condition rejects fail its first comparison, and that is usually of a register
// or of what one points at. The kernel tries that before it starts on the filter list.
#include "base/order.h"
#include "values/expressions/test.h"

// False unless the term is a register plus a small number.
static bool take_register(const struct term *term, const struct register_view *view,
                          struct quick_test *quick) {
    if (term->kind != TERM_REGISTER || view->holder[term->reg] >= CPU_REGISTER_COUNT)
        return false;
    int64_t offset = (int64_t)term->addend + (term->reg == CPU_SP ? view->stack_offset : 0);
    quick->base = view->holder[term->reg];
    quick->offset = (int32_t)offset;
    return quick->offset == offset;
}

static bool take_integers(const struct test *test, bool negated, const struct register_view *view,
                          struct quick_test *quick) {
    const struct term *term = test->a;
    unsigned bits = 64;
    bool is_signed = test->is_signed;
    if (term->kind == TERM_BITS && !term->addend && (test->is_signed || !term->is_signed)) {
        bits = term->size;
        is_signed = term->is_signed;
        term = term->a;
    }
    if (term->kind == TERM_LOAD) {
        quick->size = term->size;
        term = term->a;
    }
    if (test->b->kind != TERM_CONSTANT || !take_register(term, view, quick))
        return false;

    __int128 least = is_signed ? -((__int128)1 << (bits - 1)) : 0, most = least + low_bits(bits);
    __int128 number = test->is_signed ? (__int128)(int64_t)test->b->addend : test->b->addend;
    __int128 low = least, high = most;
    if (test->comparison != COMPARE_LESS && test->comparison != COMPARE_LESS_OR_EQUAL)
        low = MAX(least, number + (test->comparison == COMPARE_GREATER));
    if (test->comparison != COMPARE_GREATER && test->comparison != COMPARE_GREATER_OR_EQUAL)
        high = MIN(most, number - (test->comparison == COMPARE_LESS));
    quick->mask = low_bits(bits);
    quick->low = negated ? high + 1 : low;
    quick->span = negated ? quick->mask - (high - low) - 1 : high - low;
    return low <= high;
}

// A text that ends at a NUL is told by its first bytes, and any other by its length.
static bool take_text(const struct test *test, const struct register_view *view,
                      struct quick_test *quick) {
    size_t length = test->literal.length;
    if (!test->ends_at_nul) {
        struct term constant = {TERM_CONSTANT, .addend = length};
        bool whole = !test->any_before && !test->any_after;
        struct test of_length = {TEST_INTEGERS, .a = test->b, .b = &constant,
                                 .comparison = whole ? COMPARE_EQUAL : COMPARE_GREATER_OR_EQUAL};
        return take_integers(&of_length, false, view, quick);
    }
    // A character array that is full has no NUL.
    quick->size = MIN(length + (!test->any_after && !test->b), sizeof quick->low);
    quick->mask = low_bits(8 * quick->size);
    memcpy(&quick->low, test->literal.data, MIN(length, quick->size));
    return quick->size && !test->any_before && take_register(test->a, view, quick);
}

struct quick_test test_make_quick(const struct test *test, const struct register_view *view) {
    while (test->kind == TEST_AND)
        test = test->left;
    bool negated = test->kind == TEST_NOT;
    test = negated ? test->left : test;
    struct quick_test quick = {0};
    bool made = test->kind == TEST_INTEGERS
                    ? take_integers(test, negated, view, &quick)
                    : test->kind == TEST_TEXT && !negated && take_text(test, view, &quick);
    return made ? quick : (struct quick_test){0};
}
