// The C expressions of --read, --buffer, --tag and --where: parsed once, then bound to each
// function.
#pragma once

#include "cdecl/declarations.h"
#include "values/locations/untyped_locations.h"
#include "values/shapes/shape.h"
#include "values/values.h"

// An option's text, as it is being read.
struct scanner {
    struct arena *arena;
    struct declarations *declarations;
    const char *option; // "--read"
    const char *text;
    size_t at;
};

// An error that shows the option's text, and `at` within it.
NEW_ERROR struct error *scanner_mistake(const struct scanner *scanner, size_t at,
                                        const char *format, ...) PRINTF_LIKE(3);
// These pass over spaces first.
char scanner_peek(struct scanner *scanner);
bool scanner_accept(struct scanner *scanner, const char *token);
// NULL if no identifier is next.
const char *scanner_name(struct scanner *scanner);
MUST_USE struct error *scanner_expect(struct scanner *scanner, const char *token);
MUST_USE struct error *scanner_expect_end(struct scanner *scanner);
bool scanner_is_name_character(char c);
// The colon that ends the FUNC of an option's text: the last that is neither half of a `::` nor
// within quotes. NULL if there is none.
const char *scanner_find_function_end(const char *text);

enum expression_kind {
    EXPRESSION_NAME,
    EXPRESSION_NUMBER,
    EXPRESSION_MEMBER, // both `.` and `->`
    EXPRESSION_INDEX,
    EXPRESSION_DEREFERENCE,
    EXPRESSION_ADDRESS,
    EXPRESSION_CAST,
    EXPRESSION_ADD,
    EXPRESSION_SUBTRACT,
    EXPRESSION_MULTIPLY,
    EXPRESSION_AND,
    EXPRESSION_LENGTH,    // len(left)
    EXPRESSION_ASSERTION, // Go's left.(name)
    // These two can only be compared, or be a key.
    EXPRESSION_TEXT, // the `number` bytes at `name`
    EXPRESSION_REAL,
};

struct expression {
    enum expression_kind kind;
    size_t at; // in the option's text
    const struct expression *left, *right;
    const char *name;
    uint64_t number;
    double real;
    // A cast is to `type`, or else to `stars` pointers to the program's own type `name`.
    const struct type *type;
    unsigned stars;
};

MUST_USE struct error *expression_parse(struct scanner *scanner,
                                        const struct expression **expression);
// Only a name and the members that follow it.
MUST_USE struct error *expression_parse_path(struct scanner *scanner,
                                             const struct expression **expression);

struct bound;

// What the names of an expression mean at one probe: first those of `find_name`, then the
// function's parameters, then the file's globals.
struct scope {
    struct shaper *shaper;
    const struct value_subject *subject;
    const struct call_locations *passed; // NULL if there is no prototype
    const struct scanner *source;

    // It may be NULL. If it knows the name, it sets the type, the location and `secret`.
    bool (*find_name)(const struct scope *scope, const char *name, struct bound *bound);
    void *context;
    const char *own_names; // those that it knows, for a message; or NULL
    bool no_parameters;    // the probe is not at an entry or exit, and may be in no function
};

// An expression's value.
struct bound {
    const struct type *type;
    unsigned stars; // it is this many pointers to `type`
    struct value_location location;
    bool bytewise;      // it was named `argN`, so adding to it counts bytes
    bool secret;        // it may be, or may give away, something redacted
    bool beside_secret; // it lies in a struct that holds something redacted
    int parameter;      // which whole parameter it is, or -1
};

MUST_USE struct error *expression_bind(const struct scope *scope,
                                       const struct expression *expression, struct bound *bound);
const struct shape *bound_shape(const struct scope *scope, const struct bound *bound);
// What it points at, or NULL if it is not a pointer to a type.
const struct type *bound_target(const struct bound *bound);
bool bound_is_integer(const struct bound *bound);
// Its value as 64 bits, or NULL if that can't be read. It must be an integer or a pointer.
const struct term *bound_term(struct arena *arena, const struct bound *bound);
// For a function with no types: the type of a register.
extern const struct type word_type;
