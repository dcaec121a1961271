// The options that say more about a function's values, such as --read, --tag and --fail-if.
#pragma once

#include "select/pattern.h"
#include "values/expressions/expression.h"
#include "values/layout.h"

enum rule_kind {
    RULE_BUFFER,
    RULE_READ,
    RULE_READ_EXIT,
    RULE_TAG,
    RULE_FAIL_IF,
};

// What `ret` is compared with.
struct comparand {
    size_t at;
    const char *name; // `null`, `true`, `false` or an enumerator; NULL for a number
    long double number;
};

struct rule {
    enum rule_kind kind;
    struct scanner source;
    struct pattern function; // its `text` is NULL if the rule is for all

    const char *name; // of a --read
    size_t name_at;
    const struct expression *value, *length;

    bool of_errno; // a --fail-if tests that, and not `ret`
    bool is_error; // or it is just `err`
    enum comparison comparison;
    size_t comparison_at;
    const struct comparand *comparands;
    size_t comparand_count;
};

MUST_USE struct error *rule_parse(struct arena *arena, struct declarations *declarations,
                                  enum rule_kind kind, const char *text, struct rule *rule);

// MATCH_GLOB is also for a rule that names no function. Such rules apply only where they fit.
enum name_match rule_match(const struct rule *rule, const struct value_subject *subject);

// `typed` is false where `result` is just a register.
MUST_USE struct error *rule_failure_test(const struct rule *rule,
                                         const struct value_subject *subject,
                                         const struct value *result, bool typed,
                                         struct failure_test *test);
// The same for a rule that is `of_errno`. `has_errno` says whether the function is known to set it.
MUST_USE struct error *rule_errno_test(const struct rule *rule, const struct value_subject *subject,
                                       bool has_errno, struct failure_test *test);
