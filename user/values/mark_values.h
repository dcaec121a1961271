// The values that a --mark asks for: expressions over the variables, the registers or the USDT
// arguments at its place.
#pragma once

#include "base/arena.h"
#include "cdecl/declarations.h"
#include "debuginfo/debug_info.h"

struct expression;
struct scanner;
struct shaper;
struct usdt_probe;
struct value;
struct value_subject;

struct mark_value {
    const char *name; // as given, or else the expression's own text
    const struct expression *expression;
    const struct scanner *source;
    bool may_be_name; // all of its text may be one variable's name, as Go's `main.count` is
};

struct mark_values {
    const struct mark_value *items;
    size_t count;
};

// Parses the `,[NAME=]EXPR` that follow one another from `at` to the end of the option's text.
MUST_USE struct error *mark_values_parse(struct arena *arena, struct declarations *declarations,
                                         const char *text, size_t at, struct mark_values *values);

// One place of a mark.
struct mark_point {
    struct line_start start;       // for the variables; not set for a USDT probe
    const struct usdt_probe *usdt; // or NULL
    uint64_t address;              // of the probe: that of `start`, or of a jump to it
    bool shared; // the code there also runs for another line, whose variables may differ
};

// Fails if the expression means nothing at this point.
MUST_USE struct error *mark_value_bind(struct shaper *shaper, const struct value_subject *subject,
                                       const struct mark_point *point,
                                       const struct mark_value *wanted, struct value *value);
