// How the values of a type are shown: which pointers are followed, which library types stand for
// a string or an array, and what is redacted. Read lists and the decoder both walk shapes, so that
// the one sends what the other looks for.
#pragma once

#include "base/map.h"
#include "debuginfo/debug_info.h"
#include "runtimes/go_records.h"
#include "values/locations/value_location.h"

enum shape_kind {
    SHAPE_UNREADABLE,
    SHAPE_NULL,
    SHAPE_BOOL,
    SHAPE_INTEGER,
    SHAPE_CHARACTER, // a Unicode code point
    SHAPE_FLOAT,
    SHAPE_ENUM,
    SHAPE_ADDRESS,
    SHAPE_C_STRING,
    SHAPE_POINTER,       // followed, to `target`
    SHAPE_CHAR_ARRAY,    // text that ends at a NUL or with the array
    SHAPE_ARRAY,         // `count` of `target`
    SHAPE_SEQUENCE,      // see `span`; of `target`, or text if that is NULL
    SHAPE_LIBCXX_STRING, // inline or on the heap, as its lowest bit says
    SHAPE_RECORD,        // an object of `fields`
    SHAPE_TUPLE,         // an array of `fields`
    SHAPE_VARIANT,       // the one of `fields` that `discriminant` picks
    SHAPE_GO_INTERFACE,
};

enum {
    LIBCXX_STRING_LENGTH = 8,
    LIBCXX_STRING_POINTER = 16,
};

struct field {
    const char *name;
    struct slice key;          // `"name":` in JSON
    const struct shape *shape; // NULL for a variant's case that holds nothing
    uint64_t offset;
    uint8_t first_bit, bit_count; // of a bit field; else 0

    // Of a variant's case: the value that picks it, unless it is the case for all other values.
    uint64_t discriminant;
    bool otherwise;
};

// Where a sequence keeps the address of its first element, and how its length is found.
struct span {
    uint64_t pointer; // an offset in the sequence
    uint64_t length;  // see `length_kind`
    enum length_kind {
        LENGTH_COUNT,  // `length` is the offset of the number of elements
        LENGTH_END,    // it is the offset of the address after the last element
        LENGTH_FIXED,  // it is the number of elements
        LENGTH_HEADER, // the number of elements lies `length` bytes before the first
    } length_kind;
    bool nullable; // a null pointer is shown as null, not as empty
};

struct shape {
    enum shape_kind kind;
    uint64_t size;
    bool is_signed;
    uint8_t bit_count;       // of an integer whose higher bits may be anything; else 0
    bool extended;           // of a float: the CPU's `long double`
    bool follows;            // memory beyond its own bytes is read
    const char *why;         // the marker of SHAPE_UNREADABLE
    const struct type *type; // NULL for what is no type of the program's, such as a --buffer

    const struct shape *target;
    uint64_t count;
    struct span span;
    const struct field *fields;
    size_t field_count;
    struct field discriminant; // of a variant; an integer, or nothing if there is one case
    bool unnamed_cases;        // a variant is shown as its case's contents alone
    bool has_methods, error;   // of a Go interface
};

struct shaper {
    struct arena *arena;
    struct strings redactions;
    struct debug_info *debug_info; // of the file whose types are being shaped; or NULL
    struct map shapes, secret_holders;
};

void shaper_deinit(struct shaper *shaper);

// For a whole argument or result.
const struct shape *shape_of(struct shaper *shaper, const struct type *type);
const struct shape *shape_of_pointer(struct shaper *shaper, const struct type *target);
// A pointer and then a count of such elements.
const struct shape *shape_of_buffer(struct shaper *shaper, const struct type *element);
const struct shape *shape_unreadable(struct shaper *shaper, const char *why);
const struct shape *shape_plain(struct shaper *shaper, enum shape_kind kind, uint64_t size);

bool shaper_redacts(const struct shaper *shaper, const char *name);
// Whether it is redacted by name, or shares a union's bytes with something that is.
bool shaper_redacts_member(struct shaper *shaper, const struct type *owner,
                           const struct member *member);
// Whether it has a redacted member, or points straight at something that has.
bool shaper_finds_secrets(struct shaper *shaper, const struct type *type);

// The name as a JSON key, with its quotes and its colon.
struct slice shape_key(struct arena *arena, const char *name);

// ---- Between shape.c and shape_library.c ----

// Where in a value a type is met.
struct nesting {
    uint8_t depth;     // how many types hold it
    uint8_t sequences; // how many of those are sequences
    bool inner;        // inside a struct or an array, where pointers stay addresses
    bool overlaid;     // inside a union, so its bytes may mean nothing
};

const struct shape *shape_make(struct shaper *shaper, struct shape shape);
const struct shape *shape_nested(struct shaper *shaper, const struct type *type,
                                 struct nesting nesting);
const struct shape *shape_pointer(struct shaper *shaper, const struct type *target,
                                  struct nesting nesting);
// A NULL `element` makes it text.
const struct shape *shape_sequence(struct shaper *shaper, uint64_t size, struct span span,
                                   const struct type *element, struct nesting nesting);
// NULL unless it is one of the standard libraries' strings, containers or interfaces.
const struct shape *shape_of_library_type(struct shaper *shaper, const struct type *type,
                                          struct nesting nesting);
// Whether it is a C++ string or vector, which DWARF may only declare.
bool type_is_cxx_container(const struct type *type);
