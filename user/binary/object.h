// One ELF file: its code, functions and links to other files. Every address is one that the file
// itself uses, before any load bias. All that is returned lives as long as the object.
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

struct object;

enum language {
    LANGUAGE_C, // and any other that follows the C calling convention
    LANGUAGE_CXX,
    LANGUAGE_RUST,
    LANGUAGE_GO,
};

// Where separate debug files are sought. All zeros is valid.
struct debug_search {
    const char *root;      // the traced process's view of the files, such as /proc/42/root; or NULL
    const char *cache_dir; // for fetched and decompressed files; or NULL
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
    struct strings symbols; // linkage names without versions, the best first; none if stripped
    enum language language;
    bool exported; // in the dynamic symbol table
    bool local;    // every symbol for it is local
    bool clone;    // .isra, .constprop or the like: its calling convention is not the source's
    bool partial;  // .part: the rest of a function, whose start may have been inlined elsewhere
    bool resolver; // the resolver of an IFUNC; `symbols` are then the IFUNC's
    bool assembly; // Go: assembly or an ABI wrapper, in which the goroutine register may be unset
};

// Takes over `fd`, also on failure. `path` is the name that the user knows the file by. Says
// clearly if it is not ELF, is 32-bit or is for another CPU. `search` is copied.
MUST_USE struct error *object_open(int fd, const char *path, const struct debug_search *search,
                                   struct object **object);
void object_destroy(struct object *object);
DEFINE_GUARD(struct object *, object_destroy)

const char *object_path(const struct object *object);
int object_fd(const struct object *object);
Elf *object_elf(const struct object *object);
// From the file itself or its debug file, opened on first use; NULL if there is none.
Dwarf *object_dwarf(struct object *object);

// NULL where the file has none.
const char *object_soname(const struct object *object);
const char *object_interpreter(const struct object *object);
// The minor version of the Go that built it (19 for go1.19.8), or 0 if it holds no Go.
unsigned object_go_version(struct object *object);
// Whether only exported functions have names: no symbol table, debug file or Go table was found.
bool object_is_stripped(struct object *object);
// Whether it is libc, the loader, libstdc++, libgcc or one of their kind.
bool object_is_runtime(const struct object *object);

// The file's bytes from `address` to the end of their segment; empty if there are none.
struct slice object_bytes(const struct object *object, uint64_t address);
// False unless `address` is in an executable segment.
bool object_code_offset(const struct object *object, uint64_t address, uint64_t *offset);
// The reverse, for any loaded segment.
bool object_offset_address(const struct object *object, uint64_t offset, uint64_t *address);
const struct address_range *object_code_ranges(const struct object *object, size_t *count);

// By address. Those known only from .eh_frame are included, with no symbols.
const struct function *object_functions(struct object *object, size_t *count);
// The function of which any range holds the address, or NULL.
const struct function *object_function_at(struct object *object, uint64_t address);
// A function with this linkage name (the default version first), or NULL.
const struct function *object_find_function(struct object *object, const char *symbol);
// The address of any defined symbol, data too.
bool object_find_symbol(struct object *object, const char *symbol, uint64_t *address);

// The source name for `function->symbols.items[index]`: qualified, with template arguments, but no
// result type, parameter list, ABI tag, clone suffix or hash.
const char *object_function_name(struct object *object, const struct function *function,
                                 size_t index);

// The functions that the file takes from other files.
struct strings object_imports(struct object *object);
// The symbol that a PLT stub or a GOT slot at `address` leads to, or NULL.
const char *object_import_at(struct object *object, uint64_t address);
