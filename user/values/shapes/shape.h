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
    SHAPE_POINTER,       // followed, to `target`; see `span`
    SHAPE_CHAR_ARRAY,    // text that ends at a NUL or with the array
    SHAPE_ARRAY,         // `count` of `target`
    SHAPE_SEQUENCE,      // see `span`; of `target`, or text if that is NULL
    SHAPE_LIBCXX_STRING, // inline or on the heap, as its lowest bit says
    SHAPE_RECORD,        // an object of `fields`
    SHAPE_TUPLE,         // an array of `fields`
    SHAPE_VARIANT,       // the one of `fields` that `discriminant` picks
    SHAPE_GO_INTERFACE,
    SHAPE_CONTAINER,    // see `container`; of `target`, or from that to `value`
    SHAPE_TRAIT_OBJECT, // a pointer to one of `implementers`, as its vtable says
    SHAPE_MESSAGE,      // an error's text: that of each of `fields`, with colons between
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
    // Of a variant's case: the value that picks it, unless it is the case for all other values.
    uint64_t discriminant;
    bool otherwise;
    uint8_t first_bit, bit_count; // of a bit field; else 0
};

// Where a sequence keeps the address of its first element, and how its length is found. Of a
// pointer, only `pointer` and `header` are set.
struct span {
    uint64_t pointer; // an offset in the sequence
    uint64_t length;  // see `length_kind`
    enum length_kind {
        LENGTH_COUNT,  // `length` is the offset of the number of elements
        LENGTH_END,    // it is the offset of the address after the last element
        LENGTH_FIXED,  // it is the number of elements
        LENGTH_HEADER, // the number of elements lies `length` bytes before the first
    } length_kind;
    bool nullable;   // a null pointer is shown as null, not as empty
    uint64_t header; // the contents lie this far past the address, as behind an `Arc`'s counts
};

// A type that a Rust trait object may hold. The address at which its file is loaded is not known at
// a uretprobe, so its vtable is known by a `key` that does not depend on that.
struct implementer {
    uint64_t key;
    const struct shape *shape;
    uint64_t offset; // of the value, from the address in the trait object
};

struct implementers {
    const struct implementer *items; // by key
    size_t count;
    uint64_t method; // the offset in each vtable of the function that its key is made from
};

// The distance from a vtable to one of its functions, and its place within its page.
static inline uint64_t vtable_key(uint64_t vtable, uint64_t method) {
    return (method - vtable) * CPU_PAGE_SIZE + vtable % CPU_PAGE_SIZE;
}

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
    bool holds_interface;      // it is one, or leads to one

    // The rest is only for --depth, and for errors.
    bool deep;         // what it leads to is read by routines, and may lead back to it
    uint8_t pointers;  // of a Go interface: how many more may be followed
    bool os_error;     // a message whose one field is an errno
    bool result;       // a variant that is passed through on the way to an error; see rust_errors.h
    bool vtable_first; // a trait object's vtable is the first word of what it points at;
    uint64_t vtable;   // else this is the offset of its address
    const struct implementers *implementers;
    const struct container *container;
    const struct shape *value;
};

struct shaper {
    struct arena *arena;
    struct strings redactions;
    struct debug_info *debug_info; // of the file whose types are being shaped; or NULL
    unsigned depth;                // of --depth
    struct object *object;         // the same file
    const struct go_records *go;   // its Go types, once they are needed
    struct map shapes, secret_holders;
    struct text_map implementers; // by trait and nesting
    struct map routines;          // see values/read_routines.h
    size_t routine_ops;           // in all of those
};

void shaper_deinit(struct shaper *shaper);

// For a whole argument or result.
const struct shape *shape_of(struct shaper *shaper, const struct type *type);
// The same whatever --depth says, for finding the parts of a value.
const struct shape *shape_of_shallow(struct shaper *shaper, const struct type *type);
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

// ---- Within shapes/ ----

// Where in a value a type is met.
struct nesting {
    uint8_t depth;     // how many types hold it
    uint8_t sequences; // how many of those are sequences
    bool inner;        // inside a struct or an array, where pointers stay addresses
    bool overlaid;     // inside a union, so its bytes may mean nothing
    bool deep;         // pointers are followed wherever they are, and containers are walked
    uint8_t pointers;  // how many more may then be followed
    bool error;        // inside an error whose text is wanted
};

// Counts one more sequence around what is nested. False if that would be too many.
bool nesting_enter_sequence(struct nesting *nesting);
uint64_t nesting_key(struct nesting nesting);

const struct shape *shape_make(struct shaper *shaper, struct shape shape);
const struct shape *shape_nested(struct shaper *shaper, const struct type *type,
                                 struct nesting nesting);
const struct shape *shape_pointer(struct shaper *shaper, const struct type *target,
                                  struct nesting nesting);
// Of a Rust enum that has data.
const struct shape *shape_variants(struct shaper *shaper, const struct type *type,
                                   struct nesting nesting);
// A NULL `element` makes it text.
const struct shape *shape_sequence(struct shaper *shaper, uint64_t size, struct span span,
                                   const struct type *element, struct nesting nesting);
// NULL unless it is one of the standard libraries' strings, containers or interfaces.
const struct shape *shape_of_library_type(struct shaper *shaper, const struct type *type,
                                          struct nesting nesting);
// NULL unless it is a container, a smart pointer or the like. Only for a deep nesting.
const struct shape *shape_of_deep_type(struct shaper *shaper, const struct type *type,
                                       struct nesting nesting);
// A pointer of that size in a deep nesting. It stays an address if no more may be followed.
const struct shape *shape_deep_pointer(struct shaper *shaper, uint64_t size, struct span span,
                                       const struct type *target, struct nesting nesting);
// A value of that size which is shown as the one thing that it holds.
const struct shape *shape_around(struct shaper *shaper, uint64_t size, const struct shape *held,
                                 uint64_t offset);
// Whether it is a C++ string or vector, which DWARF may only declare.
bool type_is_cxx_container(const struct type *type);
