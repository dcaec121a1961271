#include "elf/debug_image.h"

#include <errno.h>
#include <sys/mman.h>
#include <xxhash.h>

#include "base/order.h"
#include "base/units.h"
#include "elf/debug_cache.h"
#include "elf/debug_section.h"
#include "elf/dwarf_handle.h"
#include "elf/dwarf_patch.h"

enum {
    WORTH_CACHING = 256 << 10, // compressed bytes
    HASHED_AT_ONCE = 256 << 10,
};

// An image is the sections, one after another, and then a checksum of them.
struct layout {
    struct debug_section sections[DWARF_SECTION_COUNT]; // zeros for one that is absent
    uint64_t offsets[DWARF_SECTION_COUNT];
    uint64_t size;
    uint64_t compressed_size; // of the compressed sections, as they are in the file
};

bool debug_image_is_in(const struct elf_file *file) {
    return elf_file_section(file, ".debug_info") || elf_file_section(file, ".zdebug_info");
}

static struct error *lay_out(const struct elf_file *file, struct layout *layout) {
    VEC_FOREACH (section, &file->sections) {
        enum dwarf_section kind = dwarf_section_named(debug_section_name(section), "");
        if (kind == DWARF_SECTION_COUNT || layout->sections[kind].section)
            continue;
        struct debug_section *debug = &layout->sections[kind];
        TRY(debug_section_init(file, section, debug));
        layout->offsets[kind] = layout->size;
        // At least one zero follows each, so that even a damaged string ends.
        layout->size = (layout->size + debug->size + 8) & -8;
        layout->compressed_size += debug->compression ? section->header.sh_size : 0;
    }
    layout->size += sizeof(XXH64_hash_t);
    return NULL;
}

static struct error *read_sections(const struct elf_file *file, const struct layout *layout,
                                   char *bytes) {
    for (size_t i = 0; i < DWARF_SECTION_COUNT; i++)
        if (layout->sections[i].section)
            TRY(debug_section_read(file, &layout->sections[i], bytes + layout->offsets[i]));
    return NULL;
}

// Seeds an image's checksum, and so ties a cached image to the bytes that it was made from. The
// build id does not: it stays the same when a tool such as dwz rewrites the DWARF.
static uint64_t hash_source(const struct elf_file *file, const struct layout *layout) {
    AUTO_FREE char *bytes = mem_alloc(HASHED_AT_ONCE);
    uint64_t hash = 0;
    for (size_t i = 0; i < DWARF_SECTION_COUNT; i++) {
        if (!layout->sections[i].compression)
            continue;
        const GElf_Shdr *header = &layout->sections[i].section->header;
        for (uint64_t done = 0; done < header->sh_size; done += HASHED_AT_ONCE) {
            size_t size = MIN(header->sh_size - done, HASHED_AT_ONCE);
            if (elf_file_copy(file, header->sh_offset + done, size, bytes))
                hash = XXH3_64bits_withSeed(bytes, size, hash);
        }
    }
    return hash;
}

static XXH64_hash_t *stored_checksum(const struct debug_image *image) {
    return (XXH64_hash_t *)(image->bytes + image->size) - 1;
}

static XXH64_hash_t checksum(const struct debug_image *image, uint64_t source_hash) {
    return XXH3_64bits_withSeed(image->bytes, image->size - sizeof(XXH64_hash_t), source_hash);
}

static bool read_cached(const struct debug_search *search, const char *name, uint64_t source_hash,
                        struct debug_image *image) {
    AUTO_CLOSE int fd = debug_cache_open(search, name);
    for (size_t done = 0; done < image->size;) {
        ssize_t count = fd < 0 ? -1 : read(fd, image->bytes + done, image->size - done);
        if (count <= 0)
            return false;
        done += count;
    }
    return *stored_checksum(image) == checksum(image, source_hash);
}

static struct error *read_through_cache(const struct elf_file *file,
                                        const struct debug_search *search,
                                        const struct layout *layout, struct debug_image *image) {
    struct slice build_id = elf_file_build_id(file);
    if (!search->cache_dir || !build_id.length || layout->compressed_size < WORTH_CACHING)
        return read_sections(file, layout, image->bytes);
    AUTO_FREE char *key = debug_cache_key(build_id);
    AUTO_FREE char *name = str_format("%s.dwarf", key);
    uint64_t source_hash = hash_source(file, layout);
    if (read_cached(search, name, source_hash, image))
        return NULL;
    TRY(read_sections(file, layout, image->bytes));
    *stored_checksum(image) = checksum(image, source_hash);
    debug_cache_store(search, name, (struct slice){image->bytes, image->size});
    return NULL;
}

static struct error *open_image(const struct elf_file *file, const struct layout *layout,
                                struct debug_image *image) {
    struct dwarf_sections sections;
    for (size_t i = 0; i < DWARF_SECTION_COUNT; i++) {
        char *start = image->bytes + layout->offsets[i];
        sections.bytes[i] = (struct slice){start, layout->sections[i].size};
        if (layout->sections[i].section)
            start[layout->sections[i].size] = '\0'; // whatever the cache had there
    }
    if (elf_file_section(file, ".debug_sup") && !sections.bytes[DWARF_TYPES].length) {
        TRY(dwarf_patch_supplementary(image->bytes + layout->offsets[DWARF_INFO],
                                      layout->sections[DWARF_INFO].size,
                                      sections.bytes[DWARF_ABBREV], &image->abbreviations));
        sections.bytes[DWARF_ABBREV] = buf_slice(&image->abbreviations);
    }
    return dwarf_handle_open(&sections, NULL, &image->dwarf);
}

static struct error *load(const struct elf_file *file, const struct debug_search *search,
                          struct debug_image *image) {
    struct layout layout = {0};
    TRY(lay_out(file, &layout));
    void *bytes =
        mmap(NULL, layout.size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (bytes == MAP_FAILED)
        return error_errno(errno, "it needs %s", format_size(layout.size).text);
    madvise(bytes, layout.size, MADV_HUGEPAGE); // page faults would cost more than the copy
    image->bytes = bytes;
    image->size = layout.size;
    TRY(read_through_cache(file, search, &layout, image));
    return open_image(file, &layout, image);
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
    dwarf_handle_close(image->dwarf);
    buf_deinit(&image->abbreviations);
    if (image->bytes)
        munmap(image->bytes, image->size);
    *image = (struct debug_image){0};
}
