#include "elf/usdt.h"

#include "arch/arch.h"
#include "base/cursor.h"
#include "elf/elf_file.h"

enum {
    NOTE_TYPE = 3,
    MOST_ARGUMENTS = 12,
};

// Whether it starts with a size, such as "-4@" (a signed 4-byte integer) or "8f@" (a double).
static bool has_size(const char *text) {
    size_t length = strspn(text, "-0123456789");
    return length && text[length + (text[length] == 'f')] == '@';
}

// Reads the size, if there is one.
static const struct type *parse_type(const char **text, struct arena *arena) {
    struct type *type = ARENA_NEW(arena, struct type);
    *type = (struct type){.kind = TYPE_INTEGER, .size = 8, .is_signed = true};
    if (has_size(*text)) {
        char *end;
        long size = strtol(*text, &end, 10);
        bool real = *end == 'f';
        *text = strchr(end, '@') + 1;
        type->size = size < 0 ? -(uint64_t)size : (uint64_t)size;
        type->is_signed = size < 0;
        type->kind = real ? TYPE_FLOAT : TYPE_INTEGER;
    }
    if (type->size > 8 || __builtin_popcountll(type->size) != 1 ||
        (type->kind == TYPE_FLOAT && type->size < 4))
        *type = (struct type){.kind = TYPE_UNKNOWN, .name = "?"};
    else if (type->kind == TYPE_FLOAT)
        type->name = type->size == 4 ? "float" : "double";
    else
        type->name =
            arena_format(arena, "%sint%d_t", type->is_signed ? "" : "u", (int)type->size * 8);
    type->own_name = type->name;
    type->alignment = type->size ? type->size : 1;
    return type;
}

// Spaces separate the arguments, but an operand that has a size may hold some too, as in
// "-4@DWORD PTR [rax]". The oldest notes have no sizes.
static size_t argument_length(const char *text) {
    size_t length = strcspn(text, " ");
    while (has_size(text) && text[length] && text[length + 1] && !has_size(text + length + 1))
        length += 1 + strcspn(text + length + 1, " ");
    return length;
}

static void parse_arguments(const char *text, struct arena *arena, struct usdt_probe *probe) {
    struct usdt_argument arguments[MOST_ARGUMENTS];
    size_t count = 0;
    while (*(text += strspn(text, " ")) && count < MOST_ARGUMENTS) {
        size_t length = argument_length(text);
        const char *operand = arena_string_n(arena, text, length);
        const struct type *type = parse_type(&operand, arena);
        arguments[count++] = (struct usdt_argument){type, operand};
        text += length;
    }
    probe->arguments = arena_copy(arena, arguments, count * sizeof *arguments);
    probe->argument_count = count;
}

// The address at which a writable segment before the semaphore's own also maps it; or 0.
static uint64_t find_alias(const struct elf_file *file, const struct segment *own,
                           uint64_t offset) {
    for (const struct segment *segment = file->segments.items; segment < own; segment++) {
        const GElf_Phdr *header = &segment->header;
        if (header->p_type == PT_LOAD && header->p_flags & PF_W && header->p_filesz &&
            offset / CPU_PAGE_SIZE >= header->p_offset / CPU_PAGE_SIZE &&
            offset / CPU_PAGE_SIZE <= (header->p_offset + header->p_filesz - 1) / CPU_PAGE_SIZE)
            return header->p_vaddr - header->p_offset + offset;
    }
    return 0;
}

// A note also records where .stapsdt.base was, in case a tool has since moved the file's addresses.
static bool read_probe(struct object *object, struct cursor note, const struct section *base,
                       struct arena *arena, struct usdt_probe *probe) {
    uint64_t address = cursor_unsigned(&note, 8), noted_base = cursor_unsigned(&note, 8);
    uint64_t semaphore = cursor_unsigned(&note, 8), offset;
    uint64_t shift = base && noted_base ? base->header.sh_addr - noted_base : 0;
    *probe = (struct usdt_probe){.address = address + shift};
    probe->provider = cursor_string(&note);
    probe->name = cursor_string(&note);
    const char *arguments = cursor_string(&note);
    if (!arguments || !object_code_offset(object, probe->address, &offset))
        return false;

    // The kernel adds to the semaphore in the program's memory, so it must be plain data.
    const struct segment *segment = elf_file_segment_at(object_file(object), semaphore + shift);
    if (semaphore && segment && (segment->header.p_flags & PF_W) && semaphore % 2 == 0)
        object_file_offset(object, semaphore + shift, &probe->semaphore_offset);
    if (probe->semaphore_offset)
        probe->semaphore_alias = find_alias(object_file(object), segment, probe->semaphore_offset);
    parse_arguments(arguments, arena, probe);
    return true;
}

const struct usdt_probe *usdt_probes(struct object *object, struct arena *arena, size_t *count) {
    static const char owner[] = "stapsdt";
    const struct elf_file *file = object_file(object);
    const struct section *base = elf_file_section(file, ".stapsdt.base");
    struct slice notes = elf_file_section_bytes(file, elf_file_section(file, ".note.stapsdt"));

    AUTO(vec_deinit) VEC(struct usdt_probe) probes = {0};
    for (struct cursor cursor = cursor_over(notes.data, notes.length); cursor_left(&cursor);) {
        uint64_t name_size = cursor_unsigned(&cursor, 4), size = cursor_unsigned(&cursor, 4);
        uint64_t type = cursor_unsigned(&cursor, 4);
        const char *name = cursor_bytes(&cursor, (name_size + 3) & -4);
        const void *note = cursor_bytes(&cursor, size);
        cursor_bytes(&cursor, -size & 3);
        struct usdt_probe probe;
        if (name && note && type == NOTE_TYPE && name_size == sizeof owner &&
            memcmp(name, owner, sizeof owner) == 0 &&
            read_probe(object, cursor_over(note, size), base, arena, &probe))
            VEC_PUSH(&probes, probe);
    }
    *count = probes.count;
    return ARENA_ITEMS(arena, &probes);
}

bool usdt_alias_gets_protected(const struct object *object, const struct usdt_probe *probe) {
    const struct elf_file *file = object_file(object);
    const GElf_Phdr *relro = elf_file_segment(file, PT_GNU_RELRO);
    // A static program protects itself if it has glibc, which leaves this note, but not with musl.
    bool has_protector = !object_is_program(object) || object_interpreter(object) ||
                         elf_file_section(file, ".note.ABI-tag");
    uint64_t page = probe->semaphore_alias / CPU_PAGE_SIZE;
    return has_protector && relro && page >= relro->p_vaddr / CPU_PAGE_SIZE &&
           page < (relro->p_vaddr + relro->p_memsz) / CPU_PAGE_SIZE;
}
