#include "decode/show.h"

#include <fnmatch.h>

#include "base/order.h"
#include "base/text.h"
#include "decode/error_text.h"
#include "decode/show_entries.h"
#include "decode/show_go.h"
#include "format/json_scan.h"

// No sequence is longer, so a count past this is garbage or negative.
#define MAX_LENGTH (1ULL << 62)

enum {
    // Between two pointers, a value may open as many objects as its type nests.
    MAX_NESTING = JSON_SCAN_MAX_DEPTH - 64,
    MAX_HOPS = 128,
    // A large struct is sent in parts, so the strings that it leads to may come before its end.
    MOST_COUNTED_BYTES = 64,
};

// ---- Limits ----

void viewer_begin(struct viewer *viewer, struct buf *out, bool packed, size_t limit) {
    encoder_begin(&viewer->encoder, out, packed, limit);
    viewer->allowance = viewer->inspector.layout->list->capture_max + MOST_COUNTED_BYTES;
}

bool viewer_enter(struct viewer *viewer, uint64_t size) {
    if (!viewer->allowance || viewer->hops >= MAX_HOPS || viewer->encoder.nesting >= MAX_NESTING)
        return false;
    uint64_t counted = size ? MIN(size, MOST_COUNTED_BYTES) : 1;
    viewer->allowance -= MIN(counted, viewer->allowance);
    viewer->hops++;
    return true;
}

void viewer_leave(struct viewer *viewer) {
    viewer->hops--;
}

bool viewer_redacts(const struct viewer *viewer, struct slice name) {
    struct strings patterns = viewer->inspector.layout->list->redactions;
    AUTO_FREE char *text = patterns.count ? str_copy_n(name.data, name.length) : NULL;
    for (size_t i = 0; i < patterns.count; i++)
        if (fnmatch(patterns.items[i], text, 0) == 0)
            return true;
    return false;
}

// ---- Scalars ----

static const char *enumerator_name(const struct type *type, uint64_t value) {
    uint64_t mask = low_bits(8 * type->size);
    for (size_t i = 0; i < type->enumerator_count; i++)
        if (!((type->enumerators[i].value ^ value) & mask))
            return type->enumerators[i].name;
    return NULL;
}

static bool show_character(struct encoder *encoder, uint32_t code) {
    static const unsigned char leads[] = {0, 0, 0xc0, 0xe0, 0xf0};
    size_t size = code < 0x80 ? 1 : code < 0x800 ? 2 : code < 0x10000 ? 3 : 4;
    char bytes[4];
    uint32_t rest = code, again = 0;
    for (size_t i = size; --i; rest >>= 6)
        bytes[i] = (char)(0x80 | (rest & 0x3f));
    bytes[0] = (char)(leads[size] | rest);
    if (!utf8_decode(bytes, size, &again) || again != code)
        return false;
    encode_name(encoder, (struct slice){bytes, size});
    return true;
}

static const char *show_integer(struct viewer *viewer, const struct shape *shape,
                                const struct source *source, unsigned first_bit,
                                unsigned bit_count) {
    struct encoder *encoder = &viewer->encoder;
    unsigned __int128 value;
    const char *why =
        inspect_integer(&viewer->inspector, shape, source, first_bit, bit_count, &value);
    if (why)
        return why;
    const char *name =
        shape->kind == SHAPE_ENUM && shape->size <= 8 ? enumerator_name(shape->type, value) : NULL;
    if (name)
        encode_name(encoder, slice_of(name));
    else if (shape->kind == SHAPE_BOOL && value > 1)
        return WHY_INVALID;
    else if (shape->kind == SHAPE_BOOL)
        encode_bool(encoder, value);
    else if (shape->kind != SHAPE_CHARACTER || !show_character(encoder, value))
        encode_integer(encoder, value, shape->is_signed);
    return NULL;
}

static const char *show_float(struct viewer *viewer, const struct shape *shape,
                              const struct source *source) {
    char bytes[16] = {0};
    const char *why = inspect_bytes(&viewer->inspector, source,
                                    shape->extended ? EXTENDED_FLOAT_SIZE : shape->size, bytes);
    if (!why)
        encode_float(&viewer->encoder, bytes, shape->size, shape->extended);
    return why;
}

// ---- Text ----

// Text that faults midway shows as cut there.
static const char *show_gathered_text(struct viewer *viewer, enum hit_data_end end) {
    if (end == HIT_DATA_FAULT && !viewer->text.length)
        return WHY_FAULT;
    encode_text(&viewer->encoder, buf_slice(&viewer->text), end != HIT_DATA_WHOLE);
    return NULL;
}

static const char *show_c_string(struct viewer *viewer, uint64_t address) {
    viewer->text.length = 0;
    return show_gathered_text(
        viewer, hit_data_reader_string(&viewer->inspector.reader, address, &viewer->text));
}

static const char *show_text(struct viewer *viewer, uint64_t address, uint64_t length) {
    // A character is at most 4 bytes, so this is more than the limit will let through.
    uint64_t enough = 4 * (uint64_t)viewer->encoder.end + 8;
    viewer->text.length = 0;
    return show_gathered_text(viewer, hit_data_reader_read(&viewer->inspector.reader, address,
                                                           length < enough ? length : enough,
                                                           &viewer->text));
}

// Text that lies within the value itself.
static const char *show_inline_text(struct viewer *viewer, struct source source, uint64_t size,
                                    bool ends_at_nul) {
    const char *why = NULL;
    viewer->text.length = 0;
    for (char c; viewer->text.length < size; source.at++) {
        why = inspect_bytes(&viewer->inspector, &source, 1, &c);
        if (why || (ends_at_nul && !c))
            break;
        buf_add_char(&viewer->text, c);
    }
    if (why && !viewer->text.length)
        return why;
    encode_text(&viewer->encoder, buf_slice(&viewer->text), why);
    return NULL;
}

static const char *show_libcxx_string(struct viewer *viewer, const struct shape *shape,
                                      struct source source) {
    struct inspector *inspector = &viewer->inspector;
    uint8_t first;
    uint64_t address, length;
    const char *why = inspect_bytes(inspector, &source, 1, &first);
    if (why)
        return why;
    if (!(first & 1))
        return first / 2 < shape->size
                   ? show_inline_text(viewer, source_plus(source, 1), first / 2, false)
                   : WHY_INVALID;
    if ((why = inspect_word(inspector, source_plus(source, LIBCXX_STRING_POINTER), &address)) ||
        (why = inspect_word(inspector, source_plus(source, LIBCXX_STRING_LENGTH), &length)))
        return why;
    return show_text(viewer, address, length);
}

// ---- Arrays ----

static const char *show_elements(struct viewer *viewer, const struct shape *element,
                                 struct source source, uint64_t count) {
    struct encoder *encoder = &viewer->encoder;
    char first;
    const char *unreadable = count && element->size && !source.location
                                 ? inspect_bytes(&viewer->inspector, &source, 1, &first)
                                 : NULL;
    if (unreadable && unreadable != why_cut)
        return unreadable;
    struct group group = encode_open(encoder, false);
    uint64_t shown = 0;
    for (; shown < count && !encoder_is_full(encoder); shown++, source.at += element->size) {
        // Elements past the end of what could be read are cut, not marked one by one.
        if (!source.location && element->size &&
            source.at - source.window_start >= source.window.length &&
            inspect_memory(&viewer->inspector, source.at, &source))
            break;
        encode_item(encoder, &group);
        const char *why = show(viewer, element, source);
        if (why == why_cut) {
            encode_undo_item(encoder, &group);
            break;
        }
        if (why)
            encode_marker(encoder, why);
    }
    encode_close(encoder, &group, shown < count);
    return NULL;
}

// The number of elements of a sequence whose first is at `address`.
static const char *inspect_length(struct inspector *inspector, const struct shape *shape,
                                  struct source source, uint64_t address, uint64_t *length) {
    const struct span *span = &shape->span;
    *length = span->length;
    if (span->length_kind == LENGTH_FIXED)
        return NULL;
    if (span->length_kind == LENGTH_HEADER)
        return address
                   ? inspect_word(inspector, (struct source){.at = address - span->length}, length)
                   : WHY_INVALID;
    const char *why = inspect_word(inspector, source_plus(source, span->length), length);
    if (why || span->length_kind == LENGTH_COUNT)
        return why;
    uint64_t bytes = *length - address, stride = shape->target ? shape->target->size : 1;
    if (!stride || bytes % stride || bytes > MAX_LENGTH)
        return WHY_INVALID;
    *length = bytes / stride;
    return NULL;
}

const char *inspect_sequence(struct inspector *inspector, const struct shape *shape,
                             struct source source, uint64_t *address, uint64_t *length) {
    const char *why = inspect_target(inspector, shape, source, address);
    if (why || (why = inspect_length(inspector, shape, source, *address, length)))
        return why;
    if (*length <= MAX_LENGTH || (!*address && shape->span.nullable))
        return NULL;
    return shape->span.nullable ? WHY_LENGTH : WHY_INVALID;
}

static const char *show_sequence(struct viewer *viewer, const struct shape *shape,
                                 struct source source) {
    const struct shape *element = shape->target;
    uint64_t address, length;
    const char *why = inspect_sequence(&viewer->inspector, shape, source, &address, &length);
    if (why)
        return why;
    if (!address && shape->span.nullable) {
        encode_null(&viewer->encoder);
        return NULL;
    }
    if (!element)
        return show_text(viewer, address, length);
    if (element->kind == SHAPE_UNREADABLE) {
        struct group group = encode_open(&viewer->encoder, false);
        encode_close(&viewer->encoder, &group, length);
        return NULL;
    }
    return show_elements(viewer, element, (struct source){.at = address}, length);
}

// ---- Structs and variants ----

static const char *show_field(struct viewer *viewer, const struct field *field,
                              struct source source) {
    source.at += field->offset;
    return field->bit_count && field->shape->kind != SHAPE_UNREADABLE
               ? show_integer(viewer, field->shape, &source, field->first_bit, field->bit_count)
               : show(viewer, field->shape, source);
}

// `address` is 0 unless a pointer led here.
static const char *show_fields(struct viewer *viewer, const struct shape *shape,
                               struct source source, uint64_t address) {
    struct encoder *encoder = &viewer->encoder;
    struct group group = encode_open(encoder, shape->kind == SHAPE_RECORD);
    if (address && group.keyed)
        encode_own_address(encoder, &group, address);
    size_t shown = 0;
    for (; shown < shape->field_count && !encoder_is_full(encoder); shown++) {
        const struct field *field = &shape->fields[shown];
        if (group.keyed)
            encode_key(encoder, &group, field->name, field->key);
        else
            encode_item(encoder, &group);
        const char *why = show_field(viewer, field, source);
        if (why == why_cut) {
            encode_undo_item(encoder, &group);
            break;
        }
        if (why)
            encode_marker(encoder, why);
    }
    encode_close(encoder, &group, shown < shape->field_count);
    return NULL;
}

static const char *show_variant(struct viewer *viewer, const struct shape *shape,
                                struct source source) {
    struct encoder *encoder = &viewer->encoder;
    const struct field *chosen;
    const char *why = inspect_case(&viewer->inspector, shape, &source, &chosen);
    if (why)
        return why;
    if (shape->unnamed_cases)
        return show_field(viewer, chosen, source);
    if (!chosen->shape) {
        encode_name(encoder, slice_of(chosen->name));
        return NULL;
    }
    struct group group = encode_open(encoder, true);
    encode_key(encoder, &group, chosen->name, chosen->key);
    show_or_mark(viewer, chosen->shape, source_plus(source, chosen->offset));
    encode_close(encoder, &group, false);
    return NULL;
}

// ---- Pointers ----

const char *inspect_target(struct inspector *inspector, const struct shape *shape,
                           struct source source, uint64_t *address) {
    const char *why = inspect_word(inspector, source_plus(source, shape->span.pointer), address);
    if (!why && *address)
        *address += shape->span.header;
    return why;
}

static const char *show_target(struct viewer *viewer, const struct shape *target,
                               uint64_t address) {
    struct source source;
    const char *why = inspect_memory(&viewer->inspector, address, &source);
    if (why && why != why_cut && target->size)
        return why;
    return target->kind == SHAPE_RECORD ? show_fields(viewer, target, source, address)
                                        : show(viewer, target, source);
}

static const char *show_deep_target(struct viewer *viewer, const struct shape *target,
                                    uint64_t address) {
    if (!viewer_enter(viewer, target->size))
        return why_cut;
    const char *why = show_target(viewer, target, address);
    viewer_leave(viewer);
    return why;
}

static const char *show_pointer(struct viewer *viewer, const struct shape *shape,
                                struct source source) {
    uint64_t address;
    const char *why = inspect_target(&viewer->inspector, shape, source, &address);
    if (why)
        return why;
    if (!address || shape->kind == SHAPE_ADDRESS) {
        encode_address(&viewer->encoder, address);
        return NULL;
    }
    if (shape->kind == SHAPE_C_STRING)
        return show_c_string(viewer, address);
    return shape->deep ? show_deep_target(viewer, shape->target, address)
                       : show_target(viewer, shape->target, address);
}

static int compare_with_key(const void *key, const void *implementer) {
    return COMPARE(*(const uint64_t *)key, ((const struct implementer *)implementer)->key);
}

const char *inspect_implementer(struct inspector *inspector, const struct shape *shape,
                                struct source source, const struct shape **held,
                                uint64_t *address) {
    const struct implementers *table = shape->implementers;
    uint64_t vtable, method;
    const char *why = inspect_target(inspector, shape, source, address);
    if (why)
        return why;
    source =
        shape->vtable_first ? (struct source){.at = *address} : source_plus(source, shape->vtable);
    if ((why = inspect_word(inspector, source, &vtable)) ||
        (why = inspect_word(inspector, (struct source){.at = vtable + table->method}, &method)))
        return why;
    uint64_t key = vtable_key(vtable, method);
    const struct implementer *found =
        table->count ? bsearch(&key, table->items, table->count, sizeof *found, compare_with_key)
                     : NULL;
    if (!found)
        return WHY_TYPE;
    *held = found->shape;
    *address += found->offset;
    return NULL;
}

static const char *show_trait_object(struct viewer *viewer, const struct shape *shape,
                                     struct source source) {
    const struct shape *held;
    uint64_t address;
    const char *why = inspect_implementer(&viewer->inspector, shape, source, &held, &address);
    return why ? why : show_deep_target(viewer, held, address);
}

const char *show(struct viewer *viewer, const struct shape *shape, struct source source) {
    switch (shape->kind) {
    case SHAPE_UNREADABLE:
        break;
    case SHAPE_NULL:
        encode_null(&viewer->encoder);
        return NULL;
    case SHAPE_BOOL:
    case SHAPE_INTEGER:
    case SHAPE_CHARACTER:
    case SHAPE_ENUM:
        return show_integer(viewer, shape, &source, 0, 0);
    case SHAPE_FLOAT:
        return show_float(viewer, shape, &source);
    case SHAPE_ADDRESS:
    case SHAPE_C_STRING:
    case SHAPE_POINTER:
        return show_pointer(viewer, shape, source);
    case SHAPE_CHAR_ARRAY:
        return show_inline_text(viewer, source, shape->size, true);
    case SHAPE_ARRAY:
        return show_elements(viewer, shape->target, source, shape->count);
    case SHAPE_SEQUENCE:
        return show_sequence(viewer, shape, source);
    case SHAPE_LIBCXX_STRING:
        return show_libcxx_string(viewer, shape, source);
    case SHAPE_RECORD:
    case SHAPE_TUPLE:
        return show_fields(viewer, shape, source, 0);
    case SHAPE_VARIANT:
        return show_variant(viewer, shape, source);
    case SHAPE_GO_INTERFACE:
        return show_go_interface(viewer, shape, source);
    case SHAPE_CONTAINER:
        return show_container(viewer, shape, source);
    case SHAPE_TRAIT_OBJECT:
        return show_trait_object(viewer, shape, source);
    case SHAPE_MESSAGE:
        return show_error_text(viewer, shape, source);
    }
    return shape->why;
}

void show_or_mark(struct viewer *viewer, const struct shape *shape, struct source source) {
    const char *why = show(viewer, shape, source);
    if (why)
        encode_marker(&viewer->encoder, why);
    viewer->encoder.lossy |= why == why_cut;
}
