// Types for functions that have no debug information: those that the user declares, those of C
// headers, and the common libc calls.
#pragma once

#include "base/identity.h"
#include "types/prototype.h"

struct declarations;

struct declarations *declarations_create(void);
void declarations_destroy(struct declarations *declarations);
DEFINE_GUARD(struct declarations *, declarations_destroy)

// Runs the C compiler, as `user` if not NULL. Add headers first: signatures may use their types.
MUST_USE struct error *declarations_add_header(struct declarations *declarations, const char *path,
                                               const struct identity *user);
// An error shows the text and the position of the mistake.
MUST_USE struct error *declarations_add_signature(struct declarations *declarations,
                                                  const char *text,
                                                  const struct prototype **prototype);
// A signature in Go's syntax can name the program's own types, so it is parsed again for each
// program (see go_signature.h). This gives its text, or NULL if the prototype is not of that kind.
const char *declarations_go_text(const struct declarations *declarations,
                                 const struct prototype *prototype);
// Parses the C type name that starts at `*position` in `text`, such as the inside of a cast, and
// moves past it. Where no type name starts, `*type` is NULL and there is no error.
MUST_USE struct error *declarations_parse_type(struct declarations *declarations, const char *text,
                                               size_t *position, const struct type **type);

enum declaration_source {
    DECLARED_BY_SIGNATURE,
    DECLARED_BY_HEADER,
    DECLARED_BY_LIBC,
};

// NULL if that source does not declare the name.
const struct prototype *declarations_find(struct declarations *declarations,
                                          enum declaration_source source, const char *name);
