#include "decode/show_entries.h"

#include "base/order.h"
#include "base/text.h"
#include "format/json_scan.h"
#include "values/shapes/containers.h"

enum {
    LONGEST_SORT_TEXT = 1 << 20
};

struct entry {
    struct sent_entry sent;
    size_t chunk; // near which its bytes are found

    // Its key as JSON with no addresses, and then its value if keys may be equal.
    size_t text_start;
    struct slice key, text;
    long double number; // if the key is one
};

struct listing {
    const struct entries *entries;
    VEC(struct entry) items;
    struct buf texts;
    bool cut;
};

static void listing_deinit(struct listing *listing) {
    vec_deinit(&listing->items);
    buf_deinit(&listing->texts);
}

static void gather(struct viewer *viewer, struct listing *listing) {
    struct hit_data_reader *reader = &viewer->inspector.reader;
    struct entry entry = {.chunk = 0};
    while (hit_data_reader_entry(reader, listing->entries->address, listing->items.count,
                                 &entry.sent)) {
        if (!entry.sent.key)
            return;
        entry.chunk = reader->at;
        VEC_PUSH(&listing->items, entry);
    }
    listing->cut = true;
}

// Shows a key or a value, or its marker. False if it was not sent; nothing is then written.
static bool show_part(struct viewer *viewer, const struct entries *entries,
                      const struct entry *entry, bool is_value) {
    const char *why = entries->show(viewer, entries->context, is_value,
                                    is_value ? entry->sent.value : entry->sent.key);
    if (why && why != why_cut)
        encode_marker(&viewer->encoder, why);
    return why != why_cut;
}

// ---- Keys ----

static bool is_number(struct slice json) {
    return json_scan_type(json) == JSON_SCAN_NUMBER;
}

static bool is_cut_string(struct slice json) {
    static const char ending[] = "…\"";
    return json.length > strlen(ending) &&
           memcmp(json.data + json.length - strlen(ending), ending, strlen(ending)) == 0;
}

// Gives each entry its texts. One whose key was not all sent is left out.
static void write_texts(struct viewer *viewer, struct listing *listing, bool with_values) {
    const struct encoder outer = viewer->encoder;
    const uint64_t allowance = viewer->allowance;
    struct encoder *encoder = &viewer->encoder;
    struct buf *texts = &listing->texts;
    size_t kept = 0;
    encoder->literals = NULL;
    encoder->hides_addresses = true;
    VEC_FOREACH (entry, &listing->items) {
        viewer->inspector.reader.at = entry->chunk;
        entry->text_start = texts->length;
        encoder_begin(encoder, texts, false, LONGEST_SORT_TEXT);
        bool sent = show_part(viewer, listing->entries, entry, false);
        entry->key =
            (struct slice){texts->data + entry->text_start, texts->length - entry->text_start};
        if (!sent || (encoder->lossy && is_cut_string(entry->key))) {
            listing->cut = true;
            continue;
        }
        if (with_values)
            show_part(viewer, listing->entries, entry, true);
        entry->text.length = texts->length - entry->text_start;
        buf_add_char(texts, '\0');
        listing->items.items[kept++] = *entry;
    }
    listing->items.count = kept;
    VEC_FOREACH (entry, &listing->items) {
        entry->key.data = entry->text.data = texts->data + entry->text_start;
        int64_t integer;
        if (is_number(entry->key)) {
            AUTO_FREE char *digits = json_scan_i64(entry->key, &integer)
                                         ? NULL
                                         : str_copy_n(entry->key.data, entry->key.length);
            entry->number = digits ? strtold(digits, NULL) : integer;
        }
    }
    viewer->encoder = outer;
    viewer->allowance = allowance;
}

static int compare_entries(const void *left, const void *right) {
    const struct entry *a = left, *b = right;
    return COMPARE(a->number, b->number) ?: strcmp(a->text.data, b->text.data);
}

// Whether the keys can be those of a JSON object, with no reader taking one for a marker or a cut.
static bool fit_an_object(const struct listing *listing) {
    static const char *const reserved[] = {"\"@\"", "\"?\"", "\"…\""};
    VEC_FOREACH (entry, &listing->items) {
        if (!is_number(entry->key) && json_scan_type(entry->key) != JSON_SCAN_STRING)
            return false;
        for (size_t i = 0; i < ARRAY_SIZE(reserved); i++)
            if (json_scan_same(entry->key, slice_of(reserved[i])))
                return false;
        // Such as two NaNs.
        if (entry > listing->items.items && json_scan_same(entry->key, entry[-1].key))
            return false;
    }
    return true;
}

static bool is_secret(const struct viewer *viewer, const struct entry *entry) {
    if (!viewer->inspector.layout->list->redactions.count ||
        json_scan_type(entry->key) != JSON_SCAN_STRING)
        return false;
    AUTO(buf_deinit) struct buf name = {0};
    json_scan_add_text(&name, entry->key);
    return viewer_redacts(viewer, slice_of(buf_text(&name)));
}

// ---- Entries ----

static bool show_value(struct viewer *viewer, const struct entries *entries,
                       const struct entry *entry) {
    if (!is_secret(viewer, entry))
        return show_part(viewer, entries, entry, true);
    encode_marker(&viewer->encoder, WHY_REDACTED);
    return true;
}

static bool show_member(struct viewer *viewer, const struct entries *entries,
                        const struct entry *entry) {
    struct encoder *encoder = &viewer->encoder;
    if (is_number(entry->key))
        encode_name(encoder, entry->key);
    else if (!show_part(viewer, entries, entry, false))
        return false;
    // A key is whole, or else left out.
    if (encoder_is_full(encoder))
        return false;
    encode_key_end(encoder);
    return show_value(viewer, entries, entry);
}

static bool show_pair(struct viewer *viewer, const struct entries *entries,
                      const struct entry *entry) {
    struct encoder *encoder = &viewer->encoder;
    struct group pair = encode_open(encoder, false);
    encode_item(encoder, &pair);
    bool sent = show_part(viewer, entries, entry, false);
    encode_item(encoder, &pair);
    sent = sent && show_value(viewer, entries, entry);
    encode_close(encoder, &pair, false);
    return sent;
}

const char *show_entries(struct viewer *viewer, const struct entries *entries) {
    struct encoder *encoder = &viewer->encoder;
    AUTO(listing_deinit) struct listing listing = {.entries = entries};
    gather(viewer, &listing);
    // A text that is only for sorting needs no order or form of its own.
    bool sorting = encoder->hides_addresses,
         keyed = entries->is_map && entries->plain_keys && !sorting;
    if ((entries->is_map || entries->hashed) && !sorting)
        write_texts(viewer, &listing, entries->is_map && entries->hashed && !keyed);
    if (entries->hashed && !sorting)
        VEC_SORT(&listing.items, compare_entries);
    struct group group = encode_open(encoder, keyed && fit_an_object(&listing));
    VEC_FOREACH (entry, &listing.items) {
        if (encoder_is_full(encoder) || !viewer_enter(viewer, entries->entry_size)) {
            listing.cut = true;
            break;
        }
        viewer->inspector.reader.at = entry->chunk;
        encode_item(encoder, &group);
        bool shown = group.keyed       ? show_member(viewer, entries, entry)
                     : entries->is_map ? show_pair(viewer, entries, entry)
                                       : show_part(viewer, entries, entry, false);
        viewer_leave(viewer);
        if (!shown) {
            encode_undo_item(encoder, &group);
            listing.cut = true;
        }
    }
    encode_close(encoder, &group, listing.cut);
    return NULL;
}

// ---- Containers whose types DWARF gives ----

static bool is_plain_key(const struct shape *shape) {
    switch (shape->kind) {
    case SHAPE_INTEGER:
    case SHAPE_CHARACTER:
    case SHAPE_FLOAT:
    case SHAPE_ENUM:
    case SHAPE_LIBCXX_STRING:
        return true;
    case SHAPE_SEQUENCE:
        return !shape->target;
    case SHAPE_POINTER:
        // Only Rust compares what pointers point at.
        return shape->type && shape->type->language == LANGUAGE_RUST && is_plain_key(shape->target);
    case SHAPE_VARIANT:
        // Such as a `Cow<str>`.
        for (size_t i = 0; i < shape->field_count; i++)
            if (!shape->unnamed_cases || shape->fields[i].shape->kind != SHAPE_SEQUENCE ||
                shape->fields[i].shape->target)
                return false;
        return true;
    default:
        return false;
    }
}

static const char *show_shaped(struct viewer *viewer, const void *context, bool is_value,
                               uint64_t address) {
    const struct shape *container = context,
                       *shape = is_value ? container->value : container->target;
    struct source source = {.at = address};
    const char *why = shape->size ? inspect_memory(&viewer->inspector, address, &source) : NULL;
    return why ? why : show(viewer, shape, source);
}

const char *show_container(struct viewer *viewer, const struct shape *shape, struct source source) {
    struct inspector *inspector = &viewer->inspector;
    const struct container *container = shape->container;
    uint64_t address;
    const char *why = container_is_pointer(container)
                          ? inspect_word(inspector, source, &address)
                          : inspect_address(inspector, &source, shape->size, &address);
    if (!why && !address) {
        encode_null(&viewer->encoder);
        return NULL;
    }
    if (why || !shape->follows)
        return why ? why : why_cut;
    // A walk takes a count that it can't read for 0.
    uint64_t count = container->count == NO_OFFSET ? container->first : container->count;
    if ((why = inspect_memory(inspector, address + count, &source)))
        return why;
    return show_entries(
        viewer, &(struct entries){address, shape->value, container->hashed,
                                  !container->repeats && is_plain_key(shape->target),
                                  shape->target->size + (shape->value ? shape->value->size : 0),
                                  show_shaped, shape});
}
