// What the files that bind expressions share.
#pragma once

#include "values/expressions/expression.h"
#include "values/expressions/known_names.h"

#define MISTAKE(scope, node, ...) scanner_mistake((scope)->source, (node)->at, __VA_ARGS__)

enum {
    MAX_LAYERS = 8, // of pointers and wrappers that one step sees through
};

// ---- expression_bind.c ----

bool bound_is_pointer(const struct bound *bound);
const char *bound_type_name(const struct bound *bound);
// Gives it another value; it stays unreadable for the same reason if there is none.
void bound_set_word(const struct scope *scope, struct bound *bound, const struct term *term);
MUST_USE struct error *bound_dereference(const struct scope *scope, const struct expression *node,
                                         struct bound *bound);
bool type_has_member(struct shaper *shaper, const struct type *type, const char *name);
// Whether the name means something without a search of the file.
bool scope_has_local(const struct scope *scope, const char *name);

// ---- globals.c ----

// A global variable, an enumerator or a constant.
bool bind_global(const struct scope *scope, const char *name, struct bound *bound);

// ---- see_through.c ----

// The `size` bytes at that offset in it, without sign; or NULL.
const struct term *bound_word_at(const struct scope *scope, const struct bound *bound,
                                 uint64_t offset, unsigned size);
// From now on it is absent unless `condition` is other than 0. NULL makes it unreadable.
void bound_guard(const struct scope *scope, struct bound *bound, const struct term *condition);
// A term that is 1 if the other is `value`, and else 0. NULL stays NULL.
const struct term *term_is(struct arena *arena, const struct term *term, uint64_t value);

// Whether it is a pointer that its language uses as if it were what it points at.
bool bound_is_reference(const struct bound *bound);
// Takes off one layer that only stands for something else: a smart pointer becomes a plain one, and
// an `Option`, a cell or a lock becomes what it holds. False if it is none of those.
bool bound_unwrap(const struct scope *scope, struct bound *bound);

// Its shape, if it is a Rust enum with data, an `optional` or a `variant`; or NULL.
const struct shape *bound_variant(const struct scope *scope, const struct bound *bound);
// 1 if it holds that case, and else 0; or NULL.
const struct term *bound_holds_case(const struct scope *scope, const struct bound *bound,
                                    size_t index);
// Makes it what that case holds. False if that is nothing.
bool bound_select_case(const struct scope *scope, struct bound *bound, size_t index);

// The elements of a string, a vector or a slice. A term is NULL if it can't be read.
struct elements {
    const struct type *type;
    bool text;
    const struct term *first, *count;
};

// False if it is none of those.
bool bound_elements(const struct scope *scope, const struct bound *bound,
                    struct elements *elements);
// `node` is the index, and `*bound` what is indexed. `*done` is false if that is neither such a
// sequence nor a container, nor leads to one.
MUST_USE struct error *bound_index(const struct scope *scope, const struct expression *node,
                                   struct bound *bound, bool *done);
MUST_USE struct error *bound_length(const struct scope *scope, const struct expression *node,
                                    struct bound *bound);

// ---- interfaces.c ----

bool bound_is_interface(const struct scope *scope, const struct bound *bound);
// Makes a Go interface the bool, number or string of that kind that it holds. False for other
// kinds.
bool bound_select_kind(const struct scope *scope, struct bound *bound, enum go_kind kind);
// `x.(T)`
MUST_USE struct error *bound_assert_type(const struct scope *scope, const struct expression *node,
                                         struct bound *bound);
// For `x.member`: makes an interface the one type that it can hold and that has such a member.
MUST_USE struct error *bound_assert_member(const struct scope *scope, const struct expression *node,
                                           struct bound *bound);
