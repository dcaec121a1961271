// A list of values that is being made: the arguments, the results, or those of a mark.
#pragma once

#include "values/value_planner.h"

struct draft_list {
    struct value_planner *planner;
    struct object *object;
    VEC(struct value) values;
    VEC(struct failure_test) tests;
    struct value tag;  // if it has a shape
    int tag_parameter; // which of `values` the tag is, or -1
};

void draft_list_deinit(struct draft_list *draft);
bool draft_list_has(const struct draft_list *draft, const char *name);
void draft_list_add_variable(struct draft_list *draft, const struct variable *variable,
                             struct value_location location, bool keyed);
void draft_list_add_word(struct draft_list *draft, struct value_location location,
                         const char *alias);
struct value_list *draft_list_finish(struct draft_list *draft);
// Settles what is read of a value whose shape and place are given.
void value_settle(struct value_planner *planner, struct value *value);
