// The conditions of --where: parsed once, then bound to each function as a test.
#pragma once

#include "values/expressions/expression.h"
#include "values/expressions/test.h"

enum {
    MAX_COMPARISONS = 64,
    MAX_FILTER_OPS = 4096,
};

enum condition_kind {
    CONDITION_OPERAND, // true unless it is 0 or null
    CONDITION_COMPARISON,
    CONDITION_GLOB,
    CONDITION_NOT,
    CONDITION_AND,
    CONDITION_OR,
};

struct condition {
    enum condition_kind kind;
    size_t at; // of its operator, in the option's text
    const struct condition *left, *right;
    const struct expression *a, *b;
    enum comparison comparison;
};

MUST_USE struct error *condition_parse(struct scanner *scanner, const struct condition **condition);

// Adds the condition to those that the filter has already.
MUST_USE struct error *condition_bind(const struct scope *scope, const struct condition *condition,
                                      struct function_filter *filter);
// A test that a container's entry equals the expression in an index. `*key` is that expression's
// value; it has no location if it is a string.
MUST_USE struct error *condition_bind_key(const struct scope *scope, const struct bound *entry,
                                          const struct expression *index, struct bound *key,
                                          const struct test **test);

// The text of a --where as a record may hold it. A condition on a redacted value would give that
// value away, so of such a one only the function and the value's name are left.
char *condition_text_for_record(const char *text, struct strings redactions);
