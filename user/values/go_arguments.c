#include "values/go_arguments.h"

#include "base/cursor.h"
#include "base/order.h"
#include "base/text.h"
#include "elf/go_module.h"
#include "runtimes/go_runtime.h"
#include "values/locations/go_scalars.h"

// The table is a series of these, and of pairs of bytes that give a scalar's offset and size.
enum {
    FIRST_OPERATOR = 0xf0,
    TOO_FAR = 0xfb, // a scalar whose offset does not fit in a byte
    AND_MORE = 0xfc,
    AGGREGATE_END = 0xfd,
    AGGREGATE_START = 0xfe,
    TABLE_END = 0xff,
};

enum {
    WORD = 8,
    MOST_ITEMS = 16, // in one list; the compiler stops at 10 scalars
    DEEPEST_AGGREGATE = 8,
};

struct reader {
    struct shaper *shaper;
    struct cursor table;
    const struct go_scalar *next, *end;
};

// A scalar or an aggregate. Its scalars lie a word apart in `location`, whatever their sizes.
struct item {
    const struct shape *shape;
    uint64_t offset; // in the argument
    enum {
        ITEM_OTHER,
        ITEM_WORD,
        ITEM_POINTER,
    } kind;
};

// ---- Scalars ----

// The first of the collector's bitmaps holds at the entry. It leaves out pointers that are unused.
static void mark_pointers(const struct value_subject *subject, struct go_scalars *scalars) {
    struct slice bytes = object_go_funcdata(subject->object, subject->function->address,
                                            GO_FUNCDATA_ARGUMENT_POINTERS);
    struct cursor cursor = cursor_over(bytes.data, bytes.length);
    uint64_t bitmaps = cursor_unsigned(&cursor, sizeof(uint32_t));
    uint64_t words = cursor_unsigned(&cursor, sizeof(uint32_t));
    const uint8_t *bits = cursor_bytes(&cursor, howmany(words, 8));
    for (size_t i = 0; bits && bitmaps && i < scalars->count; i++) {
        struct go_scalar *scalar = &scalars->items[i];
        unsigned word = scalar->offset / WORD;
        scalar->pointer = scalar->size == WORD && word < words && bits[word / 8] >> word % 8 & 1;
    }
}

// Lists those before the first that the table leaves out. False if it is damaged.
static bool list_scalars(struct cursor table, struct go_scalars *scalars) {
    for (unsigned depth = 0, argument = 0; !table.failed;) {
        unsigned code = cursor_unsigned(&table, 1);
        scalars->cut = code == AND_MORE || code == TOO_FAR;
        if (scalars->cut || code == TABLE_END)
            return true;
        argument += !depth;
        depth += (code == AGGREGATE_START) - (code == AGGREGATE_END);
        if (code >= FIRST_OPERATOR)
            continue;
        unsigned size = cursor_unsigned(&table, 1);
        if (scalars->count == GO_MOST_SCALARS || !size || size > WORD || size & (size - 1))
            return false;
        scalars->items[scalars->count++] =
            (struct go_scalar){code, size, .argument = argument, .nested = depth};
    }
    return false;
}

// ---- Values ----

static struct item read_scalar(struct reader *reader, struct value_location *location) {
    cursor_unsigned(&reader->table, 1);
    struct item item = {.offset = location->count * WORD};
    const struct go_scalar *scalar = reader->next < reader->end ? reader->next++ : NULL;
    if (!scalar || !scalar->placed) {
        item.shape = shape_unreadable(reader->shaper, scalar ? WHY_UNUSED : WHY_LOCATION);
        return item;
    }
    struct part part = scalar->part;
    part.offset = item.offset;
    part.size = scalar->size;
    location_add(reader->shaper->arena, location, part);

    struct shape shape = {SHAPE_INTEGER, .size = part.size, .is_signed = part.size > 1};
    if (part.kind == PART_VECTOR) {
        shape.kind = SHAPE_FLOAT;
    } else if (scalar->pointer) {
        shape.kind = SHAPE_ADDRESS;
        item.kind = ITEM_POINTER;
    } else if (part.size == WORD) {
        item.kind = ITEM_WORD;
    }
    item.shape = shape_make(reader->shaper, shape);
    return item;
}

static const struct shape *shape_of_fields(struct shaper *shaper, enum shape_kind kind,
                                           struct field *fields, size_t count, uint64_t size) {
    for (size_t i = 0; kind == SHAPE_RECORD && i < count; i++)
        fields[i].key = shape_key(shaper->arena, fields[i].name);
    return shape_make(shaper, (struct shape){kind, .size = size, .field_count = count,
                                             .fields = arena_copy(shaper->arena, fields,
                                                                  count * sizeof *fields)});
}

// A pointer and then a number is nearly always a string, but a struct can look the same. So the two
// words are shown as they are, beside the text that they would be.
static const struct shape *shape_of_likely_string(struct shaper *shaper, const struct item *items) {
    struct span span = {.pointer = 0, .length = WORD};
    struct field fields[] = {
        {"text", .shape = shape_sequence(shaper, 2ULL * WORD, span, NULL, (struct nesting){0})},
        {"len", .shape = items[1].shape, .offset = WORD},
        {"ptr", .shape = items[0].shape},
    };
    return shape_of_fields(shaper, SHAPE_RECORD, fields, ARRAY_SIZE(fields), 2ULL * WORD);
}

static bool read_item(struct reader *reader, unsigned depth, struct value_location *location,
                      struct item *item);

static struct item read_aggregate(struct reader *reader, unsigned depth,
                                  struct value_location *location) {
    struct item items[MOST_ITEMS], whole = {.offset = location->count * WORD};
    struct field fields[MOST_ITEMS];
    size_t count = 0;
    for (; read_item(reader, depth + 1, location, &items[count]); count++) {
        fields[count] = (struct field){.shape = items[count].shape,
                                       .offset = items[count].offset - whole.offset};
        reader->table.failed |= count + 2 == MOST_ITEMS;
    }
    if (count && items[0].shape->kind == SHAPE_UNREADABLE &&
        whole.offset == location->count * WORD) {
        whole.shape = items[0].shape; // none of it is placed
        return whole;
    }
    whole.shape = count == 2 && items[0].kind == ITEM_POINTER && items[1].kind == ITEM_WORD
                      ? shape_of_likely_string(reader->shaper, items)
                      : shape_of_fields(reader->shaper, SHAPE_TUPLE, fields, count,
                                        location->count * WORD - whole.offset);
    return whole;
}

// False at the end of a list.
static bool read_item(struct reader *reader, unsigned depth, struct value_location *location,
                      struct item *item) {
    unsigned code = cursor_unsigned(&reader->table, 1);
    if (reader->table.failed || code == (depth ? AGGREGATE_END : TABLE_END))
        return false;
    if (code < FIRST_OPERATOR) {
        *item = read_scalar(reader, location);
    } else if (code == AGGREGATE_START && depth < DEEPEST_AGGREGATE) {
        *item = read_aggregate(reader, depth, location);
    } else {
        reader->table.failed = code != AND_MORE && code != TOO_FAR;
        *item = (struct item){shape_unreadable(reader->shaper, WHY_TYPE),
                              .offset = location->count * WORD};
    }
    return true;
}

struct go_arguments go_arguments_from_tables(struct shaper *shaper,
                                             const struct value_subject *subject) {
    uint64_t address = subject->function->address;
    struct go_arguments unknown = {.registers = arch_go_convention.arguments.count};
    struct go_position position;
    if (!object_go_position(subject->object, address, &position))
        return unknown;
    if (position.arguments_size == 0)
        return (struct go_arguments){0};
    // The table leaves out the first argument of whatever has type parameters in its name. Only of
    // a plain function is that sure to be the dictionary of its types.
    bool generic = strchr(subject->name, '[');
    struct slice bytes = object_go_funcdata(subject->object, address, GO_FUNCDATA_ARGUMENT_LAYOUT);
    struct cursor table = cursor_over(bytes.data, bytes.length);
    struct go_scalars scalars = {.has_dictionary = generic, .size = position.arguments_size};
    if (generic &&
        !(go_is_shared_instance(subject->function) && text_ends_with(subject->name, "]")))
        return unknown;
    if (!list_scalars(table, &scalars))
        return unknown;
    mark_pointers(subject, &scalars);
    if (!go_scalars_place(shaper->arena, subject, &scalars, &unknown.registers))
        return unknown;

    struct reader reader = {shaper, table, scalars.items, scalars.items + scalars.count};
    AUTO(vec_deinit) VEC(struct value) values = {0};
    struct value_location location = {.why = WHY_UNUSED};
    for (struct item item; values.count < MOST_ITEMS && read_item(&reader, 0, &location, &item);) {
        VEC_PUSH(&values,
                 (struct value){.type_name = "?", .shape = item.shape, .location = location});
        location = (struct value_location){.why = WHY_UNUSED};
    }
    if (reader.table.failed)
        return unknown;
    return (struct go_arguments){ARENA_ITEMS(shaper->arena, &values), values.count, 0};
}
