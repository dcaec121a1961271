#include "elf/debug_section.h"

#include <libdeflate.h>
#include <sys/mman.h>
#include <zstd.h>

#include "base/cursor.h"
#include "base/text.h"

#ifndef ELFCOMPRESS_ZSTD
#define ELFCOMPRESS_ZSTD 2
#endif

enum {
    HIGHEST_RATIO = 1032, // what zlib can reach, and far more than real DWARF does with zstd
    HUGE_PAGE_SIZE = 2 << 20,
};

const char *debug_section_name(const struct section *section) {
    if (section->header.sh_type == SHT_NOBITS || !section->header.sh_size)
        return NULL;
    if (text_starts_with(section->name, ".debug_"))
        return section->name + strlen(".debug_");
    return text_starts_with(section->name, ".zdebug_") ? section->name + strlen(".zdebug_") : NULL;
}

static struct error *read_compression_header(const struct elf_file *file,
                                             struct debug_section *debug) {
    const struct section *section = debug->section;
    struct slice bytes = elf_file_section_view(file, section);
    struct cursor cursor = cursor_over(bytes.data, bytes.length);
    if (section->header.sh_flags & SHF_COMPRESSED) {
        debug->compression = cursor_unsigned(&cursor, 8) & UINT32_MAX;
        debug->size = cursor_unsigned(&cursor, 8);
        cursor_bytes(&cursor, 8);
    } else {
        debug->compression = ELFCOMPRESS_ZLIB;
        cursor_bytes(&cursor, strlen("ZLIB"));
        debug->size = __builtin_bswap64(cursor_unsigned(&cursor, 8));
    }
    debug->header_size = cursor.at;
    TRY(cursor_check(&cursor, section->name));
    if (debug->compression != ELFCOMPRESS_ZLIB && debug->compression != ELFCOMPRESS_ZSTD)
        return error_create("%s is compressed in an unknown way", section->name);
    if (debug->size / HIGHEST_RATIO > section->header.sh_size)
        return error_create("%s claims an impossible size", section->name);
    return NULL;
}

struct error *debug_section_init(const struct elf_file *file, const struct section *section,
                                 struct debug_section *debug) {
    *debug = (struct debug_section){section, .size = section->header.sh_size};
    if (!elf_file_section_view(file, section).length)
        return error_create("%s lies past the end of the file", section->name);
    bool compressed =
        (section->header.sh_flags & SHF_COMPRESSED) || text_starts_with(section->name, ".z");
    return compressed ? read_compression_header(file, debug) : NULL;
}

static bool decompress(const struct elf_file *file, const struct debug_section *debug, char *out) {
    struct slice stored = elf_file_section_view(file, debug->section);
    const char *stream = stored.data + debug->header_size;
    size_t length = stored.length - debug->header_size;
    if (debug->compression == ELFCOMPRESS_ZSTD)
        return ZSTD_decompress(out, debug->size, stream, length) == debug->size;
    struct libdeflate_decompressor *inflater = libdeflate_alloc_decompressor();
    bool whole = inflater && libdeflate_zlib_decompress(inflater, stream, length, out, debug->size,
                                                        NULL) == LIBDEFLATE_SUCCESS;
    libdeflate_free_decompressor(inflater);
    return whole;
}

// NULL if there is not that much memory. With small pages, faults would cost more than the filling.
static char *allocate(size_t size) {
    if (size < 2 * HUGE_PAGE_SIZE)
        return malloc(size);
    void *memory;
    if (posix_memalign(&memory, HUGE_PAGE_SIZE, size) != 0)
        return NULL;
    madvise(memory, size & -HUGE_PAGE_SIZE, MADV_HUGEPAGE);
    return memory;
}

struct error *debug_section_allocate(const struct debug_section *debug, char **copy) {
    if (!(*copy = allocate(debug->size + 1)))
        return error_create("there is not enough memory for %s", debug->section->name);
    (*copy)[debug->size] = '\0';
    return NULL;
}

struct error *debug_section_read(const struct elf_file *file, const struct debug_section *debug,
                                 char *copy) {
    const struct section *section = debug->section;
    bool whole = debug->compression
                     ? decompress(file, debug, copy)
                     : elf_file_copy(file, section->header.sh_offset, debug->size, copy);
    if (debug->compression)
        elf_file_trim(file);
    return whole ? NULL : error_create("%s is damaged", section->name);
}
