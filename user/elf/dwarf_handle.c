#include "elf/dwarf_handle.h"

#include "arch/arch.h"
#include "base/arena.h"
#include "base/map.h"
#include "base/text.h"

#define PREFIX ".debug_"

// Doubles as the ELF string table of every handle.
static const char section_names[DWARF_SECTION_COUNT][sizeof PREFIX "str_offsets"] = {
    [DWARF_INFO] = PREFIX "info",
    [DWARF_TYPES] = PREFIX "types",
    [DWARF_ABBREV] = PREFIX "abbrev",
    [DWARF_STR] = PREFIX "str",
    [DWARF_STR_OFFSETS] = PREFIX "str_offsets",
    [DWARF_ADDR] = PREFIX "addr",
    [DWARF_LINE] = PREFIX "line",
    [DWARF_LINE_STR] = PREFIX "line_str",
    [DWARF_LOC] = PREFIX "loc",
    [DWARF_LOCLISTS] = PREFIX "loclists",
    [DWARF_RANGES] = PREFIX "ranges",
    [DWARF_RNGLISTS] = PREFIX "rnglists",
    [DWARF_FRAME] = PREFIX "frame",
};

// An ELF file of headers alone. Its sections are empty until libelf is told where their bytes are.
struct handle {
    Elf64_Ehdr header;
    Elf64_Shdr null_section, sections[DWARF_SECTION_COUNT], names_section;
    char names[sizeof section_names];

    void *owner;
    struct map kept_strings; // by their address in the sections
    struct arena arena;
};

enum dwarf_section dwarf_section_named(const char *name, const char *suffix) {
    for (enum dwarf_section section = 0; name && section < DWARF_SECTION_COUNT; section++) {
        const char *plain = section_names[section] + strlen(PREFIX);
        if (text_starts_with(name, plain) && text_equal(name + strlen(plain), suffix))
            return section;
    }
    return DWARF_SECTION_COUNT;
}

static void write_headers(struct handle *handle) {
    handle->header = (Elf64_Ehdr){
        .e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
        .e_type = ET_DYN,
        .e_machine = arch.machine,
        .e_version = EV_CURRENT,
        .e_ehsize = sizeof(Elf64_Ehdr),
        .e_shoff = offsetof(struct handle, null_section),
        .e_shentsize = sizeof(Elf64_Shdr),
        .e_shnum = DWARF_SECTION_COUNT + 2,
        .e_shstrndx = DWARF_SECTION_COUNT + 1,
    };
    for (size_t i = 0; i < DWARF_SECTION_COUNT; i++)
        handle->sections[i] =
            (Elf64_Shdr){.sh_name = i * sizeof *section_names, .sh_type = SHT_PROGBITS};
    handle->names_section = (Elf64_Shdr){.sh_type = SHT_STRTAB,
                                         .sh_offset = offsetof(struct handle, names),
                                         .sh_size = sizeof section_names};
    memcpy(handle->names, section_names, sizeof section_names);
}

static Elf_Data *data_of(Elf *elf, enum dwarf_section section) {
    return elf_getdata(elf_getscn(elf, section + 1), NULL);
}

static bool set_bytes(Elf *elf, const struct dwarf_sections *sections) {
    for (enum dwarf_section section = 0; section < DWARF_SECTION_COUNT; section++) {
        Elf_Data *data = data_of(elf, section);
        // libdw asks for one or the other: for the raw data in 0.192, but not in 0.188.
        Elf_Data *raw = elf_rawdata(elf_getscn(elf, section + 1), NULL);
        if (!data || !raw)
            return false;
        struct slice bytes = sections->bytes[section];
        // libdw refuses DWARF with no .debug_info, unless it has frames. A type unit of DWARF 4
        // has none, nor has a file into which dwz moved only strings. So end an empty frame table.
        if (section == DWARF_FRAME && !bytes.length && !sections->bytes[DWARF_INFO].length)
            bytes = (struct slice){"\0\0\0", 4};
        data->d_buf = raw->d_buf = (void *)bytes.data;
        data->d_size = raw->d_size = bytes.length;
    }
    return true;
}

struct error *dwarf_handle_open(const struct dwarf_sections *sections, void *owner, Dwarf **dwarf) {
    struct handle *handle = NEW(struct handle);
    handle->owner = owner;
    write_headers(handle);
    elf_version(EV_CURRENT);
    Elf *elf = elf_memory((char *)handle, sizeof *handle);
    bool ready = elf && set_bytes(elf, sections);
    *dwarf = ready ? dwarf_begin_elf(elf, DWARF_C_READ, NULL) : NULL;
    if (*dwarf)
        return NULL;
    struct error *error = error_create("%s", ready ? dwarf_errmsg(-1) : elf_errmsg(-1));
    elf_end(elf);
    free(handle);
    return error;
}

static struct handle *handle_of(Dwarf *dwarf) {
    return (struct handle *)elf_rawfile(dwarf_getelf(dwarf), NULL);
}

void dwarf_handle_close(Dwarf *dwarf) {
    if (!dwarf)
        return;
    struct handle *handle = handle_of(dwarf);
    Elf *elf = dwarf_getelf(dwarf);
    map_deinit(&handle->kept_strings);
    arena_deinit(&handle->arena);
    dwarf_end(dwarf);
    elf_end(elf);
    free(handle);
}

void *dwarf_handle_owner(Dwarf *dwarf) {
    return handle_of(dwarf)->owner;
}

const char *dwarf_handle_keep_string(Dwarf *dwarf, const char *text) {
    struct handle *handle = handle_of(dwarf);
    char *copy = map_get(&handle->kept_strings, (uintptr_t)text);
    if (!copy) {
        copy = arena_string(&handle->arena, text);
        map_put(&handle->kept_strings, (uintptr_t)text, copy);
    }
    return copy;
}

struct slice dwarf_handle_section(Dwarf *dwarf, enum dwarf_section section) {
    const Elf_Data *data = data_of(dwarf_getelf(dwarf), section);
    return (struct slice){data->d_buf, data->d_size};
}
