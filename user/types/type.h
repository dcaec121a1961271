// The types of a traced program, whether they come from DWARF or from a C declaration.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/buf.h"
#include "base/error.h"
#include "base/vec.h"
#include "types/language.h"

// Typedefs and qualifiers are resolved; they survive only in `name`.
enum type_kind {
    TYPE_UNKNOWN, // can't be described; `size` may be 0
    TYPE_VOID,
    TYPE_BOOL,
    TYPE_INTEGER, // 1 to 16 bytes
    TYPE_FLOAT,   // 4, 8 or 16 bytes; see `extended`
    TYPE_COMPLEX, // two of `target`
    TYPE_ENUM,
    TYPE_POINTER, // also references; see `reference`
    TYPE_ARRAY,
    TYPE_STRUCT, // also classes, Rust tuples and enums with data, Go strings, slices and interfaces
    TYPE_UNION,
    TYPE_FUNCTION,
};

struct type;

struct member {
    const char *name; // NULL for an anonymous struct or union, and for a base class
    const struct type *type;
    uint64_t bit_offset; // from the start of the enclosing type
    uint32_t bit_size;   // 0 unless it is a bit field
    bool base;           // a non-virtual base class
    bool artificial;     // such as the pointer to the vtable
};

struct enumerator {
    const char *name;
    uint64_t value; // sign-extended if the type is signed
};

// One case of a Rust enum.
struct variant {
    struct member member; // its name is the case's; its type is a struct of the case's fields
    uint64_t discriminant;
    bool otherwise; // taken when no other's discriminant matches
};

struct type {
    enum type_kind kind;
    enum language language;
    const char *name;     // as the source spells it here: "const char *", "size_t", "&str"
    const char *own_name; // of the type behind any typedefs, qualified; NULL if it has none
    size_t name_hole;     // where in `name` a declaration puts the variable: "int (*" f ")(void)"
    uint64_t size, alignment;

    bool is_signed;
    bool character; // plain, signed or unsigned char (not by way of uint8_t or int8_t); Rust's char
    bool extended;  // long double, of the CPU's extended precision
    bool reference; // C++ & and &&
    bool simd;      // a vector_size array
    bool incomplete;     // only declared: it has no size or members
    bool by_reference;   // C++: not trivial to copy or destroy, so passed through a hidden pointer
    bool passing_unsure; // C++: DWARF does not show all that decides `by_reference`
    bool bit_precise;    // a _BitInt or the like, whose bits above `bit_size` may be anything
    unsigned bit_size;   // of one of those; 0 if DWARF does not say
    unsigned go_kind;    // reflect.Kind, where Go's DWARF gives it

    uint64_t count;               // of an array's elements; 0 if unknown
    const struct member *members; // without static members and virtual bases
    size_t member_count;
    const struct enumerator *enumerators;
    size_t enumerator_count;
    const struct member *discriminant; // NULL if there are fewer than two variants
    const struct variant *variants;
    size_t variant_count;
    const struct type *const *template_types;
    size_t template_type_count;

    struct type_target *target; // read with type_target()
};

// What a pointer points at, or the element of an array or complex number. It is loaded on first
// use, and is never NULL for those kinds.
const struct type *type_target(const struct type *type);

// Whether it is more than one number of at most 8 bytes, so that conventions differ on it.
static inline bool type_is_aggregate(const struct type *type) {
    return type->kind == TYPE_STRUCT || type->kind == TYPE_UNION || type->kind == TYPE_ARRAY ||
           type->kind == TYPE_COMPLEX || type->size > 8;
}
