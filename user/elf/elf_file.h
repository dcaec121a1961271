// The headers and bytes of an ELF file. Bytes are copied on first use and never mapped, so a file
// that is truncated or rewritten meanwhile can't fault or alter what was already checked.
#pragma once

#include <gelf.h>
#include <stdbool.h>
#include <stdint.h>
#include <time.h>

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

// What has been read so far. It grows even through a const `struct elf_file`.
struct file_copies {
    VEC(char *) separate; // from elf_file_read()
    char *mirror;         // address space as large as the file, with each byte at its own offset
    bool *loaded;         // which chunks of the mirror have been filled in
};

struct elf_file {
    int fd;
    char *path;
    Elf *elf;
    uint64_t size;
    struct timespec modified;
    VEC(struct segment) segments;
    VEC(struct section) sections;
    struct file_copies *copies;
};

// Takes over `fd`, also on failure.
MUST_USE struct error *elf_file_open(int fd, const char *path, struct elf_file **file);
void elf_file_destroy(struct elf_file *file);
DEFINE_GUARD(struct elf_file *, elf_file_destroy)

// Whether it has been written to since it was opened. From then on every new read fails.
bool elf_file_changed(const struct elf_file *file);

// Bytes that live as long as the file; empty unless all of them could be read. They are
// aligned for any ELF structure, whatever the offset.
struct slice elf_file_read(const struct elf_file *file, uint64_t offset, uint64_t size);
struct slice elf_file_read_address(const struct elf_file *file, uint64_t address, uint64_t size);
// The same, but with no promise of alignment, and no byte is read or kept twice: all views lie in
// one mirror of the file, in which what nobody has asked for reads as zeros and takes no memory.
struct slice elf_file_view(const struct elf_file *file, uint64_t offset, uint64_t size);
// Reads into the caller's memory.
bool elf_file_copy(const struct elf_file *file, uint64_t offset, uint64_t size, void *out);

// The first segment of a type, or NULL.
const GElf_Phdr *elf_file_segment(const struct elf_file *file, unsigned type);
// The loaded segment that takes `address` from the file, or NULL.
struct segment *elf_file_segment_at(const struct elf_file *file, uint64_t address);
// From `address` to the end of its segment.
struct slice elf_file_bytes(const struct elf_file *file, uint64_t address);
bool elf_file_is_code(const struct elf_file *file, uint64_t address);

// The first section of that name or type that has contents in the file, or NULL.
const struct section *elf_file_section(const struct elf_file *file, const char *name);
const struct section *elf_file_section_of_type(const struct elf_file *file, unsigned type);
// Empty for NULL.
struct slice elf_file_section_bytes(const struct elf_file *file, const struct section *section);
// Whether the section headers place `address` in a table of PLT stubs.
bool elf_file_is_plt(const struct elf_file *file, uint64_t address);

// Empty if it has none.
struct slice elf_file_build_id(const struct elf_file *file);

// The string at `offset` in a string table, or NULL.
const char *string_table_at(struct slice table, uint64_t offset);
