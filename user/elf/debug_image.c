#include "elf/debug_image.h"

#include "base/task.h"
#include "elf/debug_section.h"
#include "elf/dwarf_patch.h"
#include "elf/section_cache.h"

enum {
    WORTH_A_THREAD = 1 << 20, // bytes to decompress
};

// The work of copying the sections that can't be read in place, which two threads may share.
struct loading {
    const struct elf_file *file;
    struct debug_section sections[DWARF_SECTION_COUNT]; // zeros for one that is absent
    char **copies;
    bool unread[DWARF_SECTION_COUNT];
    struct error *errors[DWARF_SECTION_COUNT];
    _Atomic size_t taken;
};

bool debug_image_is_in(const struct elf_file *file) {
    return elf_file_section(file, ".debug_info") || elf_file_section(file, ".zdebug_info");
}

static bool needs_patch(const struct elf_file *file) {
    return elf_file_section(file, ".debug_sup");
}

static bool is_patched(const struct elf_file *file, enum dwarf_section kind) {
    return kind == DWARF_INFO && needs_patch(file);
}

static struct error *read_section(const struct elf_file *file, enum dwarf_section kind,
                                  const struct debug_section *debug, char *copy) {
    TRY(debug_section_read(file, debug, copy));
    if (!is_patched(file, kind))
        section_cache_offer(file, debug->section, copy);
    return NULL;
}

static struct error *list_sections(struct loading *loading) {
    VEC_FOREACH (section, &loading->file->sections) {
        enum dwarf_section kind = dwarf_section_named(debug_section_name(section), "");
        if (kind == DWARF_SECTION_COUNT || loading->sections[kind].section)
            continue;
        TRY(debug_section_init(loading->file, section, &loading->sections[kind]));
        // libdw checks an abbreviation only once, so those must not change.
        if (!loading->sections[kind].compression && kind != DWARF_ABBREV &&
            !is_patched(loading->file, kind))
            continue;
        loading->copies[kind] = section_cache_find(loading->file, section);
        loading->unread[kind] = !loading->copies[kind];
        if (loading->unread[kind])
            TRY(debug_section_allocate(&loading->sections[kind], &loading->copies[kind]));
    }
    return NULL;
}

static void copy_next_sections(void *context) {
    struct loading *loading = context;
    for (size_t kind; (kind = loading->taken++) < DWARF_SECTION_COUNT;)
        if (loading->unread[kind] && kind != DWARF_LINE)
            loading->errors[kind] =
                read_section(loading->file, kind, &loading->sections[kind], loading->copies[kind]);
}

static struct error *copy_sections(struct loading *loading) {
    const struct debug_section *info = &loading->sections[DWARF_INFO];
    struct task helper = {0};
    if (loading->unread[DWARF_INFO] && info->compression && info->size >= WORTH_A_THREAD)
        task_start(&helper, copy_next_sections, loading);
    copy_next_sections(loading);
    task_finish(&helper);
    struct error *error = NULL;
    for (size_t kind = 0; kind < DWARF_SECTION_COUNT; kind++)
        error_keep_first(&error, loading->errors[kind]);
    return error;
}

static struct error *load(const struct elf_file *file, struct debug_image *image) {
    if (elf_file_changed(file))
        return error_create("the file was written to after it was opened");
    struct loading loading = {file, .copies = image->copies};
    TRY(list_sections(&loading));
    TRY(copy_sections(&loading));

    struct dwarf_sections sections = {0};
    for (size_t kind = 0; kind < DWARF_SECTION_COUNT; kind++) {
        const struct debug_section *debug = &loading.sections[kind];
        sections.bytes[kind] = image->copies[kind]
                                   ? (struct slice){image->copies[kind], debug->size}
                                   : elf_file_section_view(file, debug->section);
    }
    if (needs_patch(file) && !sections.bytes[DWARF_TYPES].length) {
        TRY(dwarf_patch_supplementary(image->copies[DWARF_INFO], sections.bytes[DWARF_INFO].length,
                                      sections.bytes[DWARF_ABBREV], &image->abbreviations));
        sections.bytes[DWARF_ABBREV] = buf_slice(&image->abbreviations);
    }
    image->file = file;
    if (loading.unread[DWARF_LINE])
        image->unread_lines = loading.sections[DWARF_LINE];
    return dwarf_handle_open(&sections, NULL, &image->dwarf);
}

struct error *debug_image_init(const struct elf_file *file, struct debug_image *image) {
    *image = (struct debug_image){0};
    struct error *error = load(file, image);
    if (error)
        debug_image_deinit(image);
    return error_wrap(error, "can't use the debug information in %s", file->path);
}

struct error *debug_image_read_lines(struct debug_image *image) {
    struct debug_section lines = image->unread_lines;
    image->unread_lines.section = NULL;
    struct error *error =
        lines.section ? read_section(image->file, DWARF_LINE, &lines, image->copies[DWARF_LINE])
                      : NULL;
    if (error)
        memset(image->copies[DWARF_LINE], 0, lines.size);
    return error ? error_wrap(error, "can't use the line tables in %s", image->file->path) : NULL;
}

void debug_image_deinit(struct debug_image *image) {
    dwarf_handle_close(image->dwarf);
    buf_deinit(&image->abbreviations);
    for (size_t kind = 0; kind < DWARF_SECTION_COUNT; kind++)
        section_cache_release(image->copies[kind]);
    *image = (struct debug_image){0};
}
