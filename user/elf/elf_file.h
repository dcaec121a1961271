// The headers and bytes of an ELF file. The file is mapped, so a *view* of it costs nothing until
// it is read, but changes if someone writes to the file. What must stay as it was checked, such as
// a name that the records will use, is taken as a copy.
#pragma once

#include <gelf.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/stat.h>

#include "base/arena.h"
#include "base/buf.h"
#include "base/error.h"
#include "base/vec.h"

struct segment {
    GElf_Phdr header;
};

struct section {
    GElf_Shdr header;
    const char *name;
};

typedef VEC(char *) copy_list;

struct elf_file {
    int fd;
    char *path;
    Elf *elf;
    uint64_t size;
    struct timespec modified;
    VEC(struct segment) segments;
    VEC(struct section) sections;
    struct mapped_file *mapped;
    struct slice contents; // a view of all of it
    copy_list *copies;     // that elf_file_read() has made
};

// Takes over `fd`, also on failure.
MUST_USE struct error *elf_file_open(int fd, const char *path, struct elf_file **file);
void elf_file_destroy(struct elf_file *file);
DEFINE_GUARD(struct elf_file *, elf_file_destroy)
// Frees all but its path, size, time and segments. It then counts as changed, and has no bytes.
void elf_file_close(struct elf_file *file);

// Whether it has been written to since it was opened. From then on no copy can be made.
bool elf_file_changed(const struct elf_file *file);

// Whether `status` has the size and modification time that the file had when it was opened.
bool elf_file_has_status(const struct elf_file *file, const struct stat *status);
// Gives back the memory that views have taken. They stay valid. `file` may be NULL.
void elf_file_trim(const struct elf_file *file);

// A copy that lives as long as the file; empty unless all of it could be read. It is aligned for
// any ELF structure, whatever the offset.
struct slice elf_file_read(const struct elf_file *file, uint64_t offset, uint64_t size);
// Empty unless all of it lies within the file.
struct slice elf_file_view(const struct elf_file *file, uint64_t offset, uint64_t size);
// A copy of a view, as from elf_file_read().
struct slice elf_file_keep(const struct elf_file *file, struct slice view);
// The view itself if it is aligned for any ELF structure, and else a copy.
struct slice elf_file_align(const struct elf_file *file, struct slice view);
// Copies into the caller's memory.
bool elf_file_copy(const struct elf_file *file, uint64_t offset, uint64_t size, void *out);

// The first segment of a type, or NULL.
const GElf_Phdr *elf_file_segment(const struct elf_file *file, unsigned type);
// The loaded segment that takes `address` from the file, or NULL.
struct segment *elf_file_segment_at(const struct elf_file *file, uint64_t address);
// A view from `address` to the end of its segment.
struct slice elf_file_bytes(const struct elf_file *file, uint64_t address);
bool elf_file_is_code(const struct elf_file *file, uint64_t address);

// The first section of that name or type that has contents in the file, or NULL.
const struct section *elf_file_section(const struct elf_file *file, const char *name);
const struct section *elf_file_section_of_type(const struct elf_file *file, unsigned type);
// A view, and a copy. Both are empty for NULL.
struct slice elf_file_section_view(const struct elf_file *file, const struct section *section);
struct slice elf_file_section_bytes(const struct elf_file *file, const struct section *section);
bool section_holds_plt(const struct section *section);
// Whether the section headers place `address` in a table of PLT stubs.
bool elf_file_is_plt(const struct elf_file *file, uint64_t address);

// Empty if it has none.
struct slice elf_file_build_id(const struct elf_file *file);

// The string at `offset` in a string table, or NULL.
const char *string_table_at(struct slice table, uint64_t offset);
