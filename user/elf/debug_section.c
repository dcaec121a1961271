#include "elf/debug_section.h"

#include <zlib.h>
#include <zstd.h>

#include "base/cursor.h"
#include "base/order.h"
#include "base/text.h"

#ifndef ELFCOMPRESS_ZSTD
#define ELFCOMPRESS_ZSTD 2
#endif

enum {
    HIGHEST_RATIO = 1032, // what zlib can reach, and far more than real DWARF does with zstd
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
    char bytes[sizeof(Elf64_Chdr)];
    struct cursor cursor = cursor_over(bytes, MIN(sizeof bytes, section->header.sh_size));
    if (!elf_file_copy(file, section->header.sh_offset, cursor.size, bytes))
        return error_create("%s can't be read", section->name);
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
    if (section->header.sh_size > file->size)
        return error_create("%s is larger than the file", section->name);
    bool compressed =
        (section->header.sh_flags & SHF_COMPRESSED) || text_starts_with(section->name, ".z");
    return compressed ? read_compression_header(file, debug) : NULL;
}

static bool decompress(const struct elf_file *file, const struct debug_section *debug, char *out) {
    const GElf_Shdr *header = &debug->section->header;
    size_t length = header->sh_size - debug->header_size;
    AUTO_FREE char *stream = malloc(length); // not mem_alloc: a sparse file can claim any size
    if (!stream || !elf_file_copy(file, header->sh_offset + debug->header_size, length, stream))
        return false;
    uLongf size = debug->size;
    if (debug->compression == ELFCOMPRESS_ZSTD)
        return ZSTD_decompress(out, size, stream, length) == size;
    return uncompress((Bytef *)out, &size, (const Bytef *)stream, length) == Z_OK &&
           size == debug->size;
}

struct error *debug_section_read(const struct elf_file *file, const struct debug_section *debug,
                                 char *out) {
    bool whole = debug->compression
                     ? decompress(file, debug, out)
                     : elf_file_copy(file, debug->section->header.sh_offset, debug->size, out);
    return whole ? NULL : error_create("%s is cut short or damaged", debug->section->name);
}
