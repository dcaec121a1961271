// --where and --under: the options that say which of a function's calls are recorded.
#pragma once

#include "select/pattern.h"
#include "values/expressions/condition.h"

struct where_rule {
    struct scanner source;
    struct pattern function;
    const struct condition *condition;

    // A rule for a glob applies only to the functions that it fits, but it must fit some.
    bool fitted;
    struct error *misfit; // the first, while it has fitted none
};

// All zeros is none.
struct filter_rules {
    VEC(struct where_rule) wheres;
    pattern_list unders;
};

MUST_USE struct error *filter_rules_init(struct arena *arena, struct declarations *declarations,
                                         const struct value_options *options,
                                         struct filter_rules *rules);
void filter_rules_deinit(struct filter_rules *rules);

// `scope` needs no `source`. Fails only for a rule that names the function exactly and does not fit
// it. Then `*filter` is still set, without that rule.
MUST_USE struct error *filter_rules_bind(struct filter_rules *rules, struct scope scope,
                                         struct function_filter *filter);
// Fails, once, for a rule whose glob has matched functions and fitted none of them.
MUST_USE struct error *filter_rules_check(struct filter_rules *rules);
