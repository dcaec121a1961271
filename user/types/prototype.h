// What a function takes and gives, and where the compiler says that its variables are.
#pragma once

#include "types/type.h"

enum piece_kind {
    PIECE_MISSING,  // no location, or one that can't be expressed here
    PIECE_REGISTER, // in DWARF register `reg`
    PIECE_MEMORY,   // at register `reg` plus `offset`
    PIECE_FRAME,    // at the canonical frame address plus `offset`
    PIECE_STATIC,   // at the file's address `offset`
    PIECE_COMPUTED, // is register `reg` plus `offset`
    PIECE_CONSTANT, // is `bytes`
    PIECE_ADDRESS,  // is the file's address `offset`
};

// The `offset` of a PIECE_FRAME that is given relative to a frame which the prologue has yet to
// make. It is negative, like that of any place in the function's own frame.
#define FRAME_OFFSET_UNKNOWN INT32_MIN

struct piece {
    enum piece_kind kind;
    uint64_t size; // in bytes; a value's pieces follow one another
    unsigned reg;
    int64_t offset;
    bool indirect; // the place holds the address of the piece, not the piece
    const unsigned char *bytes;
};

// Where a parameter is kept later in its function. A PIECE_FRAME has its true offset here.
struct home {
    uint64_t start, end; // both 0 for all of the function after its prologue
    const struct piece *pieces;
    size_t piece_count;
};

struct variable {
    const char *name; // NULL if unknown
    const struct type *type;
    const struct piece *pieces; // none if it has no location there
    size_t piece_count;
    const struct home *homes; // a parameter's first few, unless `pieces` leave no need for them
    size_t home_count;
    uint64_t origin;     // what tells a parameter from all others in its file's DWARF
    bool listed;         // from a location list, so meant for exactly this address
    bool located_later;  // its list gives it a place that is no constant somewhere, maybe not here
    bool constant_later; // it may give it a constant; known only if a parameter is one at the entry
    // Of a declared pointer such as write's `buf`: the parameter that says how many elements
    // (bytes, for `void *`) are valid at entry. Otherwise NULL.
    const struct variable *length;
};

typedef VEC(struct variable) variable_list;

enum compiler {
    COMPILER_OTHER,
    COMPILER_GCC,
    COMPILER_CLANG,
    COMPILER_RUSTC,
    COMPILER_GO,
};

// What DWARF says, or does not, of how a function is called.
enum calling {
    CALLING_USUAL,
    CALLING_MS,      // `ms_abi`, which only clang marks
    CALLING_ALTERED, // the optimiser changed its parameters or result, or DWARF lacks some
    CALLING_UNKNOWN, // another language's convention, or one that is not known here
};

struct prototype {
    const char *name; // unqualified; of a declaration, as it is written there
    enum language language;
    const struct variable *parameters; // in the source's order, located at the first instruction
    size_t parameter_count;
    const struct variable *results; // none for void; several only in Go
    size_t result_count;
    bool variadic;

    bool declared; // there are no locations: the calling convention holds. The rest is unset
    enum compiler compiler;
    unsigned rust_version;  // 75 for rustc 1.75; 0 if unknown
    unsigned clang_version; // 14 for clang 14.0.6; 0 if unknown
    bool optimised;
    bool external;
    enum calling calling;
    // Of the function that polls a Rust future or resumes a C++ coroutine: its state. Else NULL.
    const struct type *coroutine_frame;
};

struct source_position {
    const char *file; // NULL if unknown
    unsigned line;
};

// Functions of the source whose code was equal, and was folded into one by the compiler or linker.
struct folding {
    struct strings others; // the names of all but the one that is meant
    // Of each function, the one that is meant first; NULL where it is not known. Their locations
    // mean nothing.
    const struct prototype *const *prototypes;
    size_t count;
    struct source_position position; // of the one that is meant, if that is known
};

// Appends it as its language spells it, under `name`: "int open_db(const char *path, int mode)".
void prototype_add_text(struct buf *out, const struct prototype *prototype, const char *name);
