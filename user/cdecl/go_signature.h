// A --signature in Go's syntax:
//
//     type Point struct{ X, Y int }; func main.move(p *Point, by time.Duration) (ok bool, err
//     error)
#pragma once

#include "base/arena.h"
#include "types/prototype.h"

// The types that the traced program defines.
struct go_type_source {
    // NULL if it has none of that name, such as "http.Request" or "net/http.Request".
    const struct type *(*find)(void *context, const char *name);
    void *context;
};

// Whether it starts with `func` or `type`.
bool go_signature_is_meant(const char *text);
// With NULL `source` only the syntax is checked, and of the prototype only the name is of use. An
// error shows the text and the position of the mistake.
MUST_USE struct error *go_signature_parse(struct arena *arena, const char *text,
                                          const struct go_type_source *source,
                                          struct prototype **prototype);
