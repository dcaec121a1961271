#include "elf/debug_image.h"

#include <errno.h>
#include <sys/mman.h>
#include <xxhash.h>
#include <zlib.h>
#include <zstd.h>

#include "base/cursor.h"
#include "base/text.h"
#include "base/units.h"
#include "elf/debug_cache.h"

#ifndef ELFCOMPRESS_ZSTD
#define ELFCOMPRESS_ZSTD 2
#endif

enum {
    MOST_SECTIONS = 64,
    HIGHEST_RATIO = 1032,      // what zlib can reach, and far more than real DWARF does with zstd
    WORTH_CACHING = 256 << 10, // compressed bytes
};

struct part {
    const struct section *section;
    unsigned compression; // ELFCOMPRESS_*, or 0
    char *stored;         // the section, if it is compressed
    size_t header_size;   // of its compression header
    Elf64_Shdr header;    // in the image
};

// An image is its ELF header, the sections, their names, their headers, and a hash of all those.
struct layout {
    VEC(struct part) parts;
    struct buf names;
    uint64_t names_offset, headers_offset, size;
    uint64_t compressed_size;
    uint64_t source_hash; // of the compressed bytes
};

static void layout_deinit(struct layout *layout) {
    VEC_FOREACH (part, &layout->parts)
        free(part->stored);
    vec_deinit(&layout->parts);
    buf_deinit(&layout->names);
}

bool debug_image_is_in(const struct elf_file *file) {
    return elf_file_section(file, ".debug_info") || elf_file_section(file, ".zdebug_info");
}

// "info" for .debug_info and .zdebug_info; NULL for a section that is not needed.
static const char *short_name(const struct section *section) {
    const char *name = text_starts_with(section->name, ".debug_")    ? section->name + 7
                       : text_starts_with(section->name, ".zdebug_") ? section->name + 8
                                                                     : NULL;
    bool empty = section->header.sh_type == SHT_NOBITS || !section->header.sh_size;
    return name && !empty && !text_starts_with(name, "mac") ? name : NULL;
}

static struct error *read_compressed(const struct elf_file *file, struct part *part) {
    const GElf_Shdr *header = &part->section->header;
    part->stored = malloc(header->sh_size);
    if (!part->stored || !elf_file_copy(file, header->sh_offset, header->sh_size, part->stored))
        return error_create("%s can't be read", part->section->name);
    struct cursor cursor = cursor_over(part->stored, header->sh_size);
    if (header->sh_flags & SHF_COMPRESSED) {
        part->compression = cursor_unsigned(&cursor, 8) & UINT32_MAX;
        part->header.sh_size = cursor_unsigned(&cursor, 8);
        cursor_bytes(&cursor, 8);
    } else {
        part->compression = ELFCOMPRESS_ZLIB;
        cursor_bytes(&cursor, strlen("ZLIB"));
        part->header.sh_size = __builtin_bswap64(cursor_unsigned(&cursor, 8));
    }
    part->header_size = cursor.at;
    TRY(cursor_check(&cursor, part->section->name));
    if (part->compression != ELFCOMPRESS_ZLIB && part->compression != ELFCOMPRESS_ZSTD)
        return error_create("%s is compressed in an unknown way", part->section->name);
    if (part->header.sh_size / HIGHEST_RATIO > header->sh_size)
        return error_create("%s claims an impossible size", part->section->name);
    return NULL;
}

static uint64_t aligned(uint64_t offset) {
    return (offset + 7) & -8;
}

static struct error *add_part(const struct elf_file *file, const struct section *section,
                              struct layout *layout) {
    if (section->header.sh_size > file->size)
        return error_create("%s is larger than the file", section->name);
    Elf64_Shdr header = {.sh_name = layout->names.length,
                         .sh_type = SHT_PROGBITS,
                         .sh_offset = layout->size,
                         .sh_size = section->header.sh_size,
                         .sh_addralign = 1};
    VEC_PUSH(&layout->parts, (struct part){.section = section, .header = header});
    buf_printf(&layout->names, ".debug_%s", short_name(section));
    buf_add_char(&layout->names, 0);

    struct part *part = &VEC_LAST(&layout->parts);
    if ((section->header.sh_flags & SHF_COMPRESSED) || section->name[1] == 'z') {
        TRY(read_compressed(file, part));
        layout->compressed_size += section->header.sh_size;
        layout->source_hash =
            XXH3_64bits_withSeed(part->stored, section->header.sh_size, layout->source_hash);
    }
    layout->size = aligned(layout->size + part->header.sh_size);
    return NULL;
}

static struct error *lay_out(const struct elf_file *file, struct layout *layout) {
    layout->size = sizeof(Elf64_Ehdr);
    buf_add_char(&layout->names, 0);
    VEC_FOREACH (section, &file->sections)
        if (short_name(section) && layout->parts.count < MOST_SECTIONS)
            TRY(add_part(file, section, layout));
    layout->names_offset = layout->size;
    layout->headers_offset = aligned(layout->names_offset + layout->names.length);
    layout->size = layout->headers_offset + (layout->parts.count + 2) * sizeof(Elf64_Shdr) +
                   sizeof(XXH64_hash_t);
    return NULL;
}

static bool fill_part(const struct elf_file *file, const struct part *part, char *out) {
    const GElf_Shdr *header = &part->section->header;
    if (!part->compression)
        return elf_file_copy(file, header->sh_offset, header->sh_size, out);
    const char *stream = part->stored + part->header_size;
    size_t length = header->sh_size - part->header_size;
    uLongf size = part->header.sh_size;
    if (part->compression == ELFCOMPRESS_ZSTD)
        return ZSTD_decompress(out, size, stream, length) == size;
    return uncompress((Bytef *)out, &size, (const Bytef *)stream, length) == Z_OK &&
           size == part->header.sh_size;
}

static struct error *fill_image(const struct elf_file *file, const struct layout *layout,
                                char *bytes) {
    Elf64_Ehdr *header = (Elf64_Ehdr *)bytes;
    if (!gelf_getehdr(file->elf, header))
        return error_create("%s", elf_errmsg(-1));
    header->e_phoff = header->e_phnum = 0;
    header->e_shoff = layout->headers_offset;
    header->e_shentsize = sizeof(Elf64_Shdr);
    header->e_shnum = layout->parts.count + 2;
    header->e_shstrndx = layout->parts.count + 1;

    Elf64_Shdr *section = (Elf64_Shdr *)(bytes + layout->headers_offset);
    *section++ = (Elf64_Shdr){0};
    VEC_FOREACH (part, &layout->parts) {
        if (!fill_part(file, part, bytes + part->header.sh_offset))
            return error_create("%s is cut short or damaged", part->section->name);
        *section++ = part->header;
    }
    memcpy(bytes + layout->names_offset, layout->names.data, layout->names.length);
    *section = (Elf64_Shdr){
        .sh_type = SHT_STRTAB, .sh_offset = layout->names_offset, .sh_size = layout->names.length};
    return NULL;
}

static XXH64_hash_t *seal_of(const struct debug_image *image) {
    return (XXH64_hash_t *)(image->bytes + image->size) - 1;
}

// The seed ties it to its source: a build id stays the same when a tool such as dwz rewrites DWARF.
static XXH64_hash_t seal_for(const struct debug_image *image, const struct layout *layout) {
    return XXH3_64bits_withSeed(image->bytes, image->size - sizeof(XXH64_hash_t),
                                layout->source_hash);
}

static bool read_cached(const struct debug_search *search, const char *name,
                        const struct layout *layout, struct debug_image *image) {
    AUTO_CLOSE int fd = debug_cache_open(search, name);
    for (size_t done = 0; done < image->size;) {
        ssize_t count = fd < 0 ? -1 : read(fd, image->bytes + done, image->size - done);
        if (count <= 0)
            return false;
        done += count;
    }
    return *seal_of(image) == seal_for(image, layout);
}

static struct error *fill_through_cache(const struct elf_file *file,
                                        const struct debug_search *search,
                                        const struct layout *layout, struct debug_image *image) {
    struct slice build_id = elf_file_build_id(file);
    if (!search->cache_dir || !build_id.length || layout->compressed_size < WORTH_CACHING)
        return fill_image(file, layout, image->bytes);
    AUTO_FREE char *key = debug_cache_key(build_id);
    AUTO_FREE char *name = str_format("%s.dwarf", key);
    if (read_cached(search, name, layout, image))
        return NULL;
    TRY(fill_image(file, layout, image->bytes));
    *seal_of(image) = seal_for(image, layout);
    debug_cache_store(search, name, (struct slice){image->bytes, image->size});
    return NULL;
}

static struct error *load(const struct elf_file *file, const struct debug_search *search,
                          struct debug_image *image) {
    AUTO(layout_deinit) struct layout layout = {0};
    TRY(lay_out(file, &layout));
    void *bytes =
        mmap(NULL, layout.size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (bytes == MAP_FAILED)
        return error_errno(errno, "it needs %s", format_size(layout.size).text);
    madvise(bytes, layout.size, MADV_HUGEPAGE); // page faults would cost more than the copy
    image->bytes = bytes;
    image->size = layout.size;
    TRY(fill_through_cache(file, search, &layout, image));
    image->elf = elf_memory(image->bytes, image->size);
    image->dwarf = image->elf ? dwarf_begin_elf(image->elf, DWARF_C_READ, NULL) : NULL;
    return image->dwarf ? NULL : error_create("%s", image->elf ? dwarf_errmsg(-1) : elf_errmsg(-1));
}

struct error *debug_image_init(const struct elf_file *file, const struct debug_search *search,
                               struct debug_image *image) {
    *image = (struct debug_image){0};
    struct error *error = load(file, search, image);
    if (error)
        debug_image_deinit(image);
    return error_wrap(error, "can't use the debug information in %s", file->path);
}

void debug_image_deinit(struct debug_image *image) {
    dwarf_end(image->dwarf);
    elf_end(image->elf);
    if (image->bytes)
        munmap(image->bytes, image->size);
    *image = (struct debug_image){0};
}
