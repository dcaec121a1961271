#include "elf/usdt.h"

#include "arch/arch.h"
#include "base/cursor.h"
#include "elf/elf_file.h"

enum {
    NOTE_TYPE = 3,
    MOST_ARGUMENTS = 12,
};

// Reads the "-4@" (a signed 4-byte integer) or "8f@" (a double) that may start an argument.
static const struct type *parse_type(const char **text, struct arena *arena) {
    struct type *type = ARENA_NEW(arena, struct type);
    *type = (struct type){.kind = TYPE_INTEGER, .size = 8, .is_signed = true};
    char *end;
    long size = strtol(*text, &end, 10);
    bool real = *end == 'f';
    if (end[real] == '@') {
        *text = end + real + 1;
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

static bool find_symbol(void *object, const char *name, uint64_t *address) {
    return object_find_only_symbol(object, name, address);
}

static struct variable parse_argument(struct object *object, const char *text, size_t index,
                                      struct arena *arena) {
    const struct type *type = parse_type(&text, arena);
    struct piece *piece = ARENA_NEW(arena, struct piece);
    if (type->kind != TYPE_UNKNOWN)
        *piece = arch_usdt_operand(&(struct symbol_finder){find_symbol, object}, text, arena);
    piece->size = type->size;
    return (struct variable){
        .name = arena_format(arena, "arg%zu", index),
        .type = type,
        .pieces = piece,
        .piece_count = 1,
        .listed = true,
    };
}

// Spaces separate the arguments, but not within brackets.
static void parse_arguments(struct object *object, const char *text, struct arena *arena,
                            struct usdt_probe *probe) {
    struct variable arguments[MOST_ARGUMENTS];
    size_t count = 0;
    while (*(text += strspn(text, " ")) && count < MOST_ARGUMENTS) {
        size_t length = 0;
        for (int depth = 0; text[length] && (depth > 0 || text[length] != ' '); length++)
            depth += !!strchr("([", text[length]) - !!strchr(")]", text[length]);
        AUTO_FREE char *argument = str_copy_n(text, length);
        arguments[count] = parse_argument(object, argument, count, arena);
        count++;
        text += length;
    }
    probe->arguments = arena_copy(arena, arguments, count * sizeof *arguments);
    probe->argument_count = count;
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
    parse_arguments(object, arguments, arena, probe);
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
