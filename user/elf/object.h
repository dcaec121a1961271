// One ELF file: its code, functions and links to other files. Every address is one that the file
// itself uses, before any load bias. All that is returned lives as long as the object. Parts are
// read on first use, so an object is for one thread at a time.
#pragma once

#include <elfutils/libdw.h>
#include <libelf.h>
#include <stdbool.h>
#include <stdint.h>

#include "base/buf.h"
#include "base/error.h"
#include "base/identity.h"
#include "base/notice.h"
#include "base/vec.h"
#include "types/language.h"

struct dynamic;
struct elf_file;
struct object;
struct symbol;

// Where separate debug files are sought. All zeros is valid.
struct debug_search {
    const char *root;      // the traced process's view of the files, such as /proc/42/root; or NULL
    const char *cache_dir; // for fetched files; or NULL
    const char *data_root; // the start of `cache_dir`, in which symbolic links are followed
    const struct identity *owner; // who reads and writes the cache; or NULL
    bool debuginfod;
    const struct notices *notices;
};

struct address_range {
    uint64_t start, end;
};

// Code with one entry. Aliases are one function; each clone, version and overload is its own.
struct function {
    uint64_t address;
    const struct address_range *ranges; // the entry's range, then any .cold parts
    size_t range_count;
    struct strings symbols; // linkage names without versions, the preferred one first; or none
    enum language language;
    bool exported; // in the dynamic symbol table
    bool local;    // every symbol for it is local
    bool clone;    // .isra, .constprop or the like: its calling convention is not the source's
    bool partial;  // .part: the rest of a function, whose start may have been inlined elsewhere
    bool resolver; // the resolver of an IFUNC; `symbols` are then the IFUNC's
    bool assembly; // Go: assembly or an ABI wrapper, in which the goroutine register may be unset
    bool wrapper;  // a C++ thunk or Go ABI wrapper: it only leads on to the function of its name
    bool untyped;  // known only from a label in code, which could also mark data
    // It starts with no return address on top of the stack: _start, a trampoline, or a cold part
    // whose function is unknown.
    bool jumped_into;
};

typedef VEC(const struct function *) function_list;

static inline bool function_holds(const struct function *function, uint64_t address) {
    for (size_t i = 0; i < function->range_count; i++)
        if (address >= function->ranges[i].start && address < function->ranges[i].end)
            return true;
    return false;
}

// What Go's own table says of an address.
struct go_position {
    const char *function; // its linkage name, as a view of the file
    const char *file;     // NULL if unknown
    unsigned line;
    uint32_t frame_size;    // from the stack pointer up to the return address
    int32_t arguments_size; // the function's stack arguments and spill area; negative if unknown
};

// Takes over `fd`, also on failure. `path` is the name that the user knows the file by. Says
// clearly if it is not ELF, is 32-bit or is for another CPU. `search` is copied.
MUST_USE struct error *object_open(int fd, const char *path, const struct debug_search *search,
                                   struct object **object);
void object_destroy(struct object *object);
DEFINE_GUARD(struct object *, object_destroy)
// About how many bytes it takes, with what has been learnt from its code and DWARF.
uint64_t object_estimate_memory(const struct object *object);
// Gives back its descriptor and nearly all of its memory. Of what it has returned, only its path
// stays valid. From then on it is empty, and counts as changed.
void object_close(struct object *object);

// Fails if the file has been written to since it was opened. Its addresses may then lie within
// instructions, so ask just before placing probes. Names and types that were read stay as they
// were; those not yet read come out empty.
MUST_USE struct error *object_check_unchanged(const struct object *object);
// Gives back the memory that reading its code and DWARF has taken. All answers stay valid.
void object_trim(const struct object *object);

const char *object_path(const struct object *object);
int object_fd(const struct object *object);
Elf *object_elf(const struct object *object);
const struct elf_file *object_file(const struct object *object);
const struct dynamic *object_dynamic(const struct object *object);
// Its DWARF, from the file itself or its debug file; NULL if there is none. That may come from a
// cache that the user can write. So before putting a probe at an address from it, decode the code
// to check that an instruction starts there.
Dwarf *object_dwarf(struct object *object);
// Call this before asking libdw about lines or source files. A compressed table of those is read
// only now, since Go programs seldom need theirs.
void object_read_dwarf_lines(struct object *object);
// Appends the places where it was sought, for an object that has none.
void object_add_why_no_dwarf(struct buf *out, struct object *object);
// These two are only for an object that has DWARF: the file that it is in, and whether that has
// been written to since it was opened. If so, what is read of the DWARF now can't be trusted.
const char *object_dwarf_path(const struct object *object);
bool object_dwarf_changed(const struct object *object);
const struct debug_search *object_debug_search(const struct object *object);

// NULL where the file has none.
const char *object_soname(const struct object *object);
const char *object_interpreter(const struct object *object);
// The minor version of the Go that built it (19 for go1.19.8), or 0 if it holds no Go.
unsigned object_go_version(struct object *object);
// False outside Go code. It needs no DWARF.
bool object_go_position(struct object *object, uint64_t address, struct go_position *position);
// Whether only exported functions have names: no symbol table, debug file or Go table was found.
bool object_is_stripped(struct object *object);
// Whether it is libc, the loader, libstdc++, libgcc or one of their kind.
bool object_is_runtime(const struct object *object);
// Whether it was linked as a main program, and not as a library.
bool object_is_program(const struct object *object);
// The file's own address that the word at `address` holds once it is loaded and relocated.
uint64_t object_pointer_at(struct object *object, uint64_t address);

// The file's bytes from `address` to the end of their segment; empty if there are none. Only those
// that are read take memory. They change if the file is written to.
struct slice object_bytes(const struct object *object, uint64_t address);
// Converts an address to an offset in the file. False unless it is in an executable segment.
bool object_code_offset(const struct object *object, uint64_t address, uint64_t *offset);
// The same for any loaded segment, and the reverse.
bool object_file_offset(const struct object *object, uint64_t address, uint64_t *offset);
bool object_offset_address(const struct object *object, uint64_t offset, uint64_t *address);
const struct address_range *object_code_ranges(const struct object *object, size_t *count);

// By address. Those known only from .eh_frame are included, with no symbols.
const struct function *object_functions(struct object *object, size_t *count);
// The function of which any range holds the address, or NULL.
const struct function *object_function_at(struct object *object, uint64_t address);
// The range of that function that holds the address; empty if there is none.
struct address_range object_function_range_at(struct object *object, uint64_t address);
// The function whose entry is at the address, or NULL.
const struct function *object_function_entered_at(struct object *object, uint64_t address);
// The function of this file that a slot of the global offset table holds, or NULL.
const struct function *object_function_in_slot(struct object *object, uint64_t slot);
// A function with this linkage name (the default version first, a wrapper last), or NULL. Go's
// names are kept without `.abi0`, and found with or without it.
const struct function *object_find_function(struct object *object, const char *symbol);
// The address of any defined symbol, data too.
bool object_find_symbol(struct object *object, const char *symbol, uint64_t *address);
// The same, but false if several things have that name, as statics of different sources may.
bool object_find_only_symbol(struct object *object, const char *symbol, uint64_t *address);
// The variable whose bytes hold the address, or NULL.
const struct symbol *object_variable_at(struct object *object, uint64_t address);
// A variable that the file defines or imports. The program may have a copy of an exported one,
// which is then the one in use, so the file's own code finds it through the word at `slot`.
struct data_symbol {
    uint64_t address, size; // 0 for an import
    uint64_t slot;          // or 0
};

// False if there is none of that name, or several.
bool object_find_data(struct object *object, const char *name, struct data_symbol *data);
// Whether one of the symbols with that name is at that address.
bool object_has_symbol_at(struct object *object, const char *symbol, uint64_t address);

// The source name for `function->symbols.items[index]`: qualified, with template arguments, but no
// result type, parameter list, ABI tag, anonymous namespace, clone suffix or hash. Go's type
// arguments are `[...]`. NULL if there is no such symbol.
const char *object_function_name(struct object *object, const struct function *function,
                                 size_t index);

// The functions that the file takes from other files.
struct strings object_imports(struct object *object);
// The symbol that a PLT stub or a GOT slot at `address` leads to, or NULL.
const char *object_import_at(struct object *object, uint64_t address);
// The IFUNC resolver whose choice a PLT stub or a GOT slot at `address` leads to, or NULL. This is
// how a file, even a static one, calls its own IFUNCs.
const struct function *object_resolver_at(struct object *object, uint64_t address);
