// Where the bytes of a value are, in terms that both a read list and a decoder can follow.
// Registers are those of the state that a probe stands for, before any `register_view`.
#pragma once

#include "base/arena.h"
#include "code/register_mask.h"
#include "code/register_view.h"

// Why a value can't be shown: the text of its `{"?":…}` marker.
#define WHY_OPTIMIZED_OUT "optimized out"
#define WHY_UNUSED "unused"
#define WHY_FAULT "fault"
#define WHY_REDACTED "redacted"
#define WHY_NOT_CAPTURED "not captured"
#define WHY_NO_VECTORS "float register"
#define WHY_TYPE "unknown type"
#define WHY_LENGTH "unknown length"
#define WHY_LOCATION "unknown location"
#define WHY_FOLDED "folded"
#define WHY_DISPUTED "disputed location"
#define WHY_INVALID "invalid"
#define WHY_ABSENT "absent"

enum term_kind {
    TERM_CONSTANT, // addend
    TERM_AND,      // a & b
    TERM_GUARD,    // a, unless b is 0: then the value that needs this term is absent
    TERM_LOOKUP,   // the address of what `lookup` finds in the container at a, or absent; it uses b
    TERM_ENTRY,    // within a lookup: the address of the key in hand or, if `size` is 1, its index
    TERM_REGISTER, // reg + addend
    TERM_STATIC,   // where the file's address `addend` is loaded
    TERM_THREAD,   // the thread pointer + addend
    TERM_KEPT,     // what `entry` was at the call's entry, which kept it for the exit
    TERM_LOAD,     // the `size` bytes at a
    TERM_ADD,      // a + b * size + addend; `b` may be NULL
    TERM_SUBTRACT, // a - b
    TERM_BITS,     // `size` bits of a, from bit `addend` up
    TERM_MULTIPLY, // a * b
    TERM_BELOW,    // 1 if a < b, without sign; otherwise 0
    TERM_MINIMUM,  // the lesser of a and b, without sign
};

// A 64-bit number that depends on the machine's state.
struct term {
    enum term_kind kind;
    uint8_t reg;
    bool is_signed; // of TERM_BITS
    uint32_t size;
    uint64_t addend;
    const struct lookup *lookup;
    const struct term *a, *b;
    const struct term *entry; // of TERM_KEPT
};

const struct term *term_make(struct arena *arena, struct term term);
const struct term *term_constant(struct arena *arena, uint64_t value);
const struct term *term_register(struct arena *arena, unsigned reg, uint64_t addend);
const struct term *term_plus(struct arena *arena, const struct term *term, uint64_t addend);
const struct term *term_load(struct arena *arena, const struct term *address, unsigned size);
const struct term *term_bits(struct arena *arena, const struct term *term, unsigned first,
                             unsigned count, bool is_signed);
const struct term *term_binary(struct arena *arena, enum term_kind kind, const struct term *a,
                               const struct term *b);
// For a call's exit: what the term was at its entry.
const struct term *term_kept(struct arena *arena, const struct term *entry);
bool term_equal(const struct term *a, const struct term *b);

enum part_kind {
    PART_WORD,   // the low bytes of `term`
    PART_MEMORY, // at the address `term`
    PART_VECTOR, // in `struct vector_registers`, from byte `at`
    PART_BYTES,
};

// The sources that can vouch for a place.
enum witness {
    WITNESS_CONVENTION = 1 << 0,
    WITNESS_DECLARATION = 1 << 1, // the types alone, where the convention can't be altered
    WITNESS_DWARF = 1 << 2,
    WITNESS_NOTE = 1 << 3,       // a USDT probe's operand
    WITNESS_PROLOGUE = 1 << 4,   // the code copies it from there to DWARF's place for it
    WITNESS_CODE = 1 << 5,       // the code uses the argument, or sets the result or variable
    WITNESS_CALLER = 1 << 6,     // a caller reads the result, or DWARF gives the constant there
    WITNESS_NEIGHBOURS = 1 << 7, // other parameters are where the same convention puts them
    WITNESS_GO_TABLE = 1 << 8,   // Go's own table gives the same size for the arguments
};

struct part {
    enum part_kind kind;
    uint64_t offset, size; // which bytes of the value
    const struct term *term;
    unsigned at;
    const unsigned char *bytes;
    unsigned witnesses; // `enum witness`
};

// The size of a part that runs to the end of its value, however large.
#define PART_WHOLE (1ULL << 48)

// All zeros is a value that was optimised out.
struct value_location {
    const struct part *parts; // they do not overlap
    size_t count;
    const char *why;   // the bytes that no part holds are missing; NULL is WHY_OPTIMIZED_OUT
    const char *doubt; // the same at more length, for `tracer list`; or NULL
};

static inline struct value_location location_refused(const char *why, const char *doubt) {
    return (struct value_location){.why = why, .doubt = doubt};
}

static inline const char *location_why(const struct value_location *location) {
    return location->why ? location->why : WHY_OPTIMIZED_OUT;
}

// Whether all of it lies at one address.
static inline bool location_is_memory(const struct value_location *location) {
    const struct part *part = location->parts;
    return location->count == 1 && part->kind == PART_MEMORY && !part->offset &&
           part->size > PART_WHOLE / 2;
}

void location_add(struct arena *arena, struct value_location *location, struct part part);
struct value_location location_of_word(struct arena *arena, const struct term *term);
struct value_location location_in_memory(struct arena *arena, const struct term *address);

// A copy with these witnesses added to each part.
struct value_location location_witnessed(struct arena *arena, struct value_location location,
                                         unsigned witnesses);
bool location_equal(const struct value_location *a, const struct value_location *b);

// The register, constant or static address that the part's term starts from; NULL if it has none.
const struct term *part_base(const struct part *part);
bool part_is_constant(const struct part *part);
// Whether it, or its address, is found through the stack pointer.
bool part_is_on_stack(const struct part *part);
// Whether it lies behind a pointer.
bool part_is_reference(const struct part *part);
struct part part_without_start(struct arena *arena, struct part part, uint64_t count);
// The registers that it depends on.
register_mask part_registers(const struct part *part);
register_mask location_registers(const struct value_location *location);

// The part that holds the byte at `offset`, or NULL.
const struct part *location_part_at(const struct value_location *location, uint64_t offset);
// The part in memory that holds all `size` bytes from `offset` on, or NULL.
static inline const struct part *location_memory_at(const struct value_location *location,
                                                    uint64_t offset, uint64_t size) {
    const struct part *part = location_part_at(location, offset);
    return part && part->kind == PART_MEMORY && offset - part->offset + size <= part->size ? part
                                                                                           : NULL;
}
// The place of the bytes from `offset` on.
struct value_location location_from(struct arena *arena, const struct value_location *location,
                                    uint64_t offset);
// The first `size` (1 to 8) bytes as a number, with any bits above them; or NULL.
const struct term *location_word(struct arena *arena, const struct value_location *location,
                                 unsigned size);
// Adds the registers that it depends on.
void location_add_registers(const struct value_location *location, struct register_set *registers);

static inline uint64_t low_bits(unsigned count) {
    return count < 64 ? (1ULL << count) - 1 : UINT64_MAX;
}

static inline uint64_t extend_bits(uint64_t value, unsigned count, bool is_signed) {
    unsigned spare = 64 - count;
    return is_signed ? (uint64_t)((int64_t)(value << spare) >> spare) : value << spare >> spare;
}
