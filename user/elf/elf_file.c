#include "elf/elf_file.h"

#include <elfutils/libdwelf.h>
#include <errno.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "arch/arch.h"
#include "base/text.h"
#include "elf/mapped_file.h"

enum {
    FEWEST_PREFAULTED_PAGES = 16
};

static const char *machine_name(unsigned machine) {
    const char *name = dwelf_elf_e_machine_string((int)machine);
    return name ? name : "an unknown CPU";
}

static struct error *check_identity(const struct elf_file *file) {
    Elf64_Ehdr header = {0};
    if (file->size && pread(file->fd, &header, sizeof header, 0) < 0)
        return error_errno(errno, "can't read %s", file->path);
    if (memcmp(header.e_ident, "#!", 2) == 0)
        return error_hint(error_create("%s is a script, not an ELF file", file->path),
                          "name its interpreter instead");
    if (memcmp(header.e_ident, ELFMAG, SELFMAG) != 0)
        return error_create("%s is not an ELF file", file->path);
    if (file->size < sizeof header)
        return error_create("%s is cut short within its ELF header", file->path);

    bool swapped = header.e_ident[EI_DATA] == ELFDATA2MSB;
    unsigned machine = swapped ? __builtin_bswap16(header.e_machine) : header.e_machine;
    if (header.e_ident[EI_CLASS] == ELFCLASS32)
        return error_create("%s is a 32-bit file (%s); only 64-bit %s programs can be traced",
                            file->path, machine_name(machine), arch.name);
    if (machine != arch.machine || swapped)
        return error_create("%s is for another CPU (%s); only %s programs can be traced",
                            file->path, machine_name(machine), arch.name);
    return NULL;
}

static struct error *read_segments(struct elf_file *file) {
    size_t count;
    if (elf_getphdrnum(file->elf, &count) != 0)
        return error_create("%s has damaged program headers: %s", file->path, elf_errmsg(-1));
    for (size_t i = 0; i < count; i++) {
        struct segment segment = {0};
        if (!gelf_getphdr(file->elf, (int)i, &segment.header))
            return error_create("%s has damaged program headers: %s", file->path, elf_errmsg(-1));
        if (segment.header.p_filesz <= UINT64_MAX - segment.header.p_vaddr)
            VEC_PUSH(&file->segments, segment);
    }
    return NULL;
}

// A program can run without section headers, so damaged ones are ignored and are not an error.
static void read_sections(struct elf_file *file) {
    size_t count, names_index;
    if (elf_getshdrnum(file->elf, &count) != 0 || elf_getshdrstrndx(file->elf, &names_index) != 0)
        return;
    struct section section = {0};
    for (size_t i = 0; i < count && gelf_getshdr(elf_getscn(file->elf, i), &section.header); i++)
        VEC_PUSH(&file->sections, section);

    // elf_strptr() is avoided: it decompresses a table that is marked as compressed, and leaks
    // memory if that fails.
    struct slice names = elf_file_section_bytes(
        file, names_index < file->sections.count ? &file->sections.items[names_index] : NULL);
    VEC_FOREACH (each, &file->sections) {
        const char *name = string_table_at(names, each->header.sh_name);
        each->name = name ? name : "";
    }
}

struct error *elf_file_open(int fd, const char *path, struct elf_file **file) {
    AUTO(elf_file_destroyp) struct elf_file *opened = NEW(struct elf_file);
    opened->fd = fd;
    opened->copies = NEW(copy_list);
    opened->path = str_copy(path);

    struct stat status;
    if (fstat(fd, &status) != 0)
        return error_errno(errno, "can't read %s", path);
    if (!S_ISREG(status.st_mode))
        return error_create("%s is %s, not an ELF file", path,
                            S_ISDIR(status.st_mode) ? "a directory" : "a special file");
    opened->size = status.st_size;
    opened->modified = status.st_mtim;
    TRY(check_identity(opened));
    TRY(mapped_file_create(fd, path, opened->size, &opened->mapped));
    opened->contents = mapped_file_bytes(opened->mapped);

    elf_version(EV_CURRENT);
    opened->elf = elf_begin(fd, ELF_C_READ, NULL);
    if (elf_kind(opened->elf) != ELF_K_ELF)
        return error_create("%s has a damaged ELF header", path);
    TRY(read_segments(opened));
    read_sections(opened);
    *file = TAKE(opened);
    return NULL;
}

void elf_file_close(struct elf_file *file) {
    vec_deinit(&file->sections);
    VEC_FOREACH (copy, file->copies)
        free(*copy);
    vec_deinit(file->copies);
    mapped_file_destroy(TAKE(file->mapped));
    file->contents = (struct slice){0};
    elf_end(TAKE(file->elf));
    closep(&file->fd);
}

void elf_file_destroy(struct elf_file *file) {
    if (!file)
        return;
    elf_file_close(file);
    vec_deinit(&file->segments);
    free(file->copies);
    free(file->path);
    free(file);
}

bool elf_file_changed(const struct elf_file *file) {
    struct stat status;
    return fstat(file->fd, &status) != 0 || mapped_file_lost_pages(file->mapped) ||
           !elf_file_has_status(file, &status);
}

bool elf_file_has_status(const struct elf_file *file, const struct stat *status) {
    return (uint64_t)status->st_size == file->size &&
           status->st_mtim.tv_sec == file->modified.tv_sec &&
           status->st_mtim.tv_nsec == file->modified.tv_nsec;
}

void elf_file_trim(const struct elf_file *file) {
    if (file && file->mapped)
        mapped_file_trim(file->mapped);
}

static bool holds(const struct elf_file *file, uint64_t offset, uint64_t size) {
    return offset <= file->contents.length && size <= file->contents.length - offset;
}

// Has the kernel provide the pages in one step, which is faster than a fault for each.
static void prefault(void *memory, size_t size) {
    size_t page = getpagesize(), skipped = -(uintptr_t)memory % page;
    if (size >= FEWEST_PREFAULTED_PAGES * page)
        madvise((char *)memory + skipped, (size - skipped) / page * page, MADV_POPULATE_WRITE);
}

struct slice elf_file_read(const struct elf_file *file, uint64_t offset, uint64_t size) {
    if (!size || !holds(file, offset, size) || elf_file_changed(file))
        return (struct slice){0};
    // A sparse file can claim any size, so this must not abort as mem_alloc() would.
    AUTO_FREE char *bytes = malloc(size);
    if (!bytes || !elf_file_copy(file, offset, size, bytes))
        return (struct slice){0};
    VEC_PUSH(file->copies, bytes);
    return (struct slice){TAKE(bytes), size};
}

struct slice elf_file_view(const struct elf_file *file, uint64_t offset, uint64_t size) {
    return size && holds(file, offset, size) ? (struct slice){file->contents.data + offset, size}
                                             : (struct slice){0};
}

struct slice elf_file_keep(const struct elf_file *file, struct slice view) {
    return view.length ? elf_file_read(file, view.data - file->contents.data, view.length) : view;
}

struct slice elf_file_align(const struct elf_file *file, struct slice view) {
    return (uintptr_t)view.data % sizeof(Elf64_Xword) ? elf_file_keep(file, view) : view;
}

bool elf_file_copy(const struct elf_file *file, uint64_t offset, uint64_t size, void *out) {
    if (!holds(file, offset, size))
        return false;
    prefault(out, size);
    for (uint64_t done = 0; done < size;) {
        ssize_t count =
            TEMP_FAILURE_RETRY(pread(file->fd, (char *)out + done, size - done, offset + done));
        if (count <= 0)
            return false;
        done += count;
    }
    return !elf_file_changed(file);
}

const GElf_Phdr *elf_file_segment(const struct elf_file *file, unsigned type) {
    VEC_FOREACH (segment, &file->segments)
        if (segment->header.p_type == type)
            return &segment->header;
    return NULL;
}

struct segment *elf_file_segment_at(const struct elf_file *file, uint64_t address) {
    VEC_FOREACH (segment, &file->segments)
        if (segment->header.p_type == PT_LOAD &&
            address - segment->header.p_vaddr < segment->header.p_filesz)
            return segment;
    return NULL;
}

struct slice elf_file_bytes(const struct elf_file *file, uint64_t address) {
    const struct segment *segment = elf_file_segment_at(file, address);
    if (!segment)
        return (struct slice){0};
    uint64_t skipped = address - segment->header.p_vaddr;
    return elf_file_view(file, segment->header.p_offset + skipped,
                         segment->header.p_filesz - skipped);
}

bool elf_file_is_code(const struct elf_file *file, uint64_t address) {
    const struct segment *segment = elf_file_segment_at(file, address);
    return segment && (segment->header.p_flags & PF_X);
}

const struct section *elf_file_section(const struct elf_file *file, const char *name) {
    VEC_FOREACH (section, &file->sections)
        if (section->header.sh_type != SHT_NOBITS && text_equal(section->name, name))
            return section;
    return NULL;
}

const struct section *elf_file_section_of_type(const struct elf_file *file, unsigned type) {
    VEC_FOREACH (section, &file->sections)
        if (section->header.sh_type == type)
            return section;
    return NULL;
}

struct slice elf_file_section_view(const struct elf_file *file, const struct section *section) {
    if (!section || section->header.sh_type == SHT_NOBITS)
        return (struct slice){0};
    return elf_file_view(file, section->header.sh_offset, section->header.sh_size);
}

struct slice elf_file_section_bytes(const struct elf_file *file, const struct section *section) {
    return elf_file_keep(file, elf_file_section_view(file, section));
}

bool section_holds_plt(const struct section *section) {
    return text_starts_with(section->name, ".plt") || text_equal(section->name, ".iplt");
}

bool elf_file_is_plt(const struct elf_file *file, uint64_t address) {
    VEC_FOREACH (section, &file->sections)
        if ((section->header.sh_flags & SHF_EXECINSTR) &&
            address - section->header.sh_addr < section->header.sh_size)
            return section_holds_plt(section);
    return false;
}

struct slice elf_file_build_id(const struct elf_file *file) {
    enum {
        LONGEST = 64
    };
    const void *id;
    ssize_t length = dwelf_elf_gnu_build_id(file->elf, &id);
    return length > 1 && length <= LONGEST ? (struct slice){id, length} : (struct slice){0};
}

const char *string_table_at(struct slice table, uint64_t offset) {
    if (offset >= table.length)
        return NULL;
    bool ends =
        !table.data[table.length - 1] || memchr(table.data + offset, 0, table.length - offset);
    return ends ? table.data + offset : NULL;
}
