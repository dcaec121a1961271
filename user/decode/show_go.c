#include "decode/show_go.h"

#include "base/order.h"
#include "decode/show_entries.h"
#include "format/json_scan.h"
#include "values/go_reads.h"

enum {
    MAX_INTERFACE_DEPTH = 4, // without --depth
    MAX_FIELDS = 2048,
    // The records are untrusted, so a struct may seem to hold itself.
    MAX_NESTING = JSON_SCAN_MAX_DEPTH - 16,
};

static const struct shape text_shape = {SHAPE_SEQUENCE, .size = 16,
                                        .span = {.pointer = 0, .length = 8}};

// ---- Finding values ----

static const struct go_records *records_of(const struct inspector *inspector) {
    static const struct go_records none;
    return inspector->layout->list->go ? inspector->layout->list->go : &none;
}

static bool is_error_type(const struct go_type *type) {
    return json_scan_same(type->name, slice_of("error"));
}

bool go_type_is(const struct inspector *inspector, const struct go_type *type, const char *package,
                const char *name) {
    return json_scan_same(type->name, slice_of(name)) &&
           json_scan_same(go_type_package(records_of(inspector), type), slice_of(package));
}

const char *go_inspect_interface(struct inspector *inspector, struct source source,
                                 bool has_methods, bool is_error, bool *nil,
                                 struct go_value *held) {
    uint64_t record, data, bias;
    const char *why = inspect_word(inspector, source, &record);
    *nil = !why && !record;
    if (why || *nil || (why = inspect_word(inspector, source_plus(source, 8), &data)) ||
        (has_methods &&
         (why = inspect_word(inspector, (struct source){.at = record + GO_ITAB_TYPE}, &record))))
        return why;
    held->type =
        go_type_at(records_of(inspector), inspect_load_bias(inspector, &bias) ? record - bias : 0);
    held->source = held->type.direct ? source_plus(source, 8) : (struct source){.at = data};
    if (is_error)
        held->pointers = MAX(held->pointers, GO_ERROR_POINTERS);
    return NULL;
}

const char *go_inspect_held(struct inspector *inspector, struct go_value interface, bool *nil,
                            struct go_value *held) {
    *held = interface;
    return go_inspect_interface(inspector, interface.source, interface.type.length,
                                is_error_type(&interface.type), nil, held);
}

struct go_value go_element_at(const struct inspector *inspector, struct go_value holder,
                              uint64_t address) {
    holder.pointers -= holder.type.kind == GO_POINTER && holder.pointers;
    holder.type = go_type_at(records_of(inspector), holder.type.element);
    holder.source = (struct source){.at = address};
    return holder;
}

const char *go_inspect_slice(struct inspector *inspector, struct go_value slice,
                             struct go_value *first, uint64_t *length) {
    uint64_t address;
    const char *why = inspect_word(inspector, slice.source, &address);
    if (why || (why = inspect_word(inspector, source_plus(slice.source, 8), length)))
        return why;
    *first = go_element_at(inspector, slice, address);
    return *length > INT64_MAX ? WHY_INVALID : NULL;
}

struct go_value go_field_of(const struct inspector *inspector, struct go_value owner,
                            uint64_t index, struct slice *name) {
    struct go_field field = go_type_field(records_of(inspector), &owner.type, index);
    *name = field.name;
    owner.type = go_type_at(records_of(inspector), field.type);
    owner.source.at += field.offset;
    return owner;
}

// ---- Values ----

// Makes the shape of a string, bool or number.
static bool basic_shape(const struct go_type *type, struct shape *shape) {
    *shape = (struct shape){.size = type->size, .is_signed = type->kind < GO_UINT};
    if (type->kind == GO_STRING)
        *shape = text_shape;
    else if (!type->kind || type->kind > GO_FLOAT64 || !type->size || type->size > 8)
        return false;
    else if (type->kind >= GO_FLOAT32)
        shape->kind = type->size % 4 ? SHAPE_INTEGER : SHAPE_FLOAT;
    else
        shape->kind = type->kind == GO_BOOL ? SHAPE_BOOL : SHAPE_INTEGER;
    return true;
}

// Ends an item of an array or an object. False if it was not sent.
static bool end_item(struct encoder *encoder, struct group *group, const char *why) {
    if (why == why_cut)
        encode_undo_item(encoder, group);
    else if (why)
        encode_marker(encoder, why);
    return why != why_cut;
}

// `address` is 0 unless it is to be shown.
static const char *show_struct(struct viewer *viewer, struct go_value value, uint64_t address) {
    struct encoder *encoder = &viewer->encoder;
    if (value.type.length > MAX_FIELDS)
        return WHY_TYPE;
    struct group group = encode_open(encoder, true);
    if (address)
        encode_own_address(encoder, &group, address);
    uint64_t shown = 0;
    for (; shown < value.type.length && !encoder_is_full(encoder); shown++) {
        struct slice name;
        struct go_value field = go_field_of(&viewer->inspector, value, shown, &name);
        if (json_scan_same(name, slice_of("_")))
            continue;
        encode_item(encoder, &group);
        encode_name(encoder, name);
        encode_key_end(encoder);
        if (!end_item(encoder, &group,
                      viewer_redacts(viewer, name) ? WHY_REDACTED : show_go_value(viewer, field)))
            break;
    }
    encode_close(encoder, &group, shown < value.type.length);
    return NULL;
}

// Only a slice's elements are counted: an array's were, with what holds it.
static const char *show_elements(struct viewer *viewer, struct go_value element, uint64_t count,
                                 bool counted) {
    struct encoder *encoder = &viewer->encoder;
    struct group group = encode_open(encoder, false);
    uint64_t shown = 0;
    for (; shown < count && !encoder_is_full(encoder);
         shown++, element.source.at += element.type.size) {
        char first;
        if ((element.type.size && inspect_bytes(&viewer->inspector, &element.source, 1, &first)) ||
            (counted && !viewer_enter(viewer, element.type.size)))
            break;
        encode_item(encoder, &group);
        bool sent = end_item(encoder, &group, show_go_value(viewer, element));
        if (counted)
            viewer_leave(viewer);
        if (!sent)
            break;
    }
    encode_close(encoder, &group, shown < count);
    return NULL;
}

static const char *show_slice(struct viewer *viewer, struct go_value slice) {
    struct go_value first;
    uint64_t length;
    const char *why = go_inspect_slice(&viewer->inspector, slice, &first, &length);
    return why                           ? why
           : first.type.kind == GO_UINT8 ? show(viewer, &text_shape, slice.source)
                                         : show_elements(viewer, first, length, true);
}

// A complex number is shown as an array too.
static const char *show_array(struct viewer *viewer, struct go_value array) {
    struct go_value element = go_element_at(&viewer->inspector, array, 0);
    element.source = array.source;
    if (array.type.kind != GO_ARRAY)
        element.type = (struct go_type){.size = array.type.size / 2, .kind = GO_FLOAT64};
    return show_elements(viewer, element, array.type.kind == GO_ARRAY ? array.type.length : 2,
                         false);
}

static const char *show_map_part(struct viewer *viewer, const void *context, bool is_value,
                                 uint64_t address) {
    struct go_value part = ((const struct go_value *)context)[is_value];
    part.source = (struct source){.at = address};
    const char *why =
        part.type.size ? inspect_memory(&viewer->inspector, address, &part.source) : NULL;
    return why ? why : show_go_value(viewer, part);
}

static const char *show_map(struct viewer *viewer, struct go_value map, uint64_t address) {
    struct go_value parts[] = {go_element_at(&viewer->inspector, map, 0), map};
    parts[1].type = go_type_at(records_of(&viewer->inspector), map.type.value);
    enum go_kind key = parts[0].type.kind;
    const char *why = inspect_memory(&viewer->inspector, address + GO_MAP_COUNT, &map.source);
    return why ? why
               : show_entries(viewer, &(struct entries){address, true, true,
                                                        key == GO_STRING ||
                                                            (key >= GO_INT && key <= GO_FLOAT64),
                                                        parts[0].type.size + parts[1].type.size,
                                                        show_map_part, parts});
}

static const char *show_pointed_at(struct viewer *viewer, struct go_value pointer,
                                   uint64_t address) {
    struct go_value target = go_element_at(&viewer->inspector, pointer, address);
    const char *why =
        target.type.size ? inspect_memory(&viewer->inspector, address, &target.source) : NULL;
    if (why || !viewer_enter(viewer, target.type.size))
        return why ? why : why_cut;
    why = target.type.kind == GO_STRUCT ? show_struct(viewer, target, pointer.deep ? address : 0)
                                        : show_go_value(viewer, target);
    viewer_leave(viewer);
    return why;
}

static const char *show_word(struct viewer *viewer, struct go_value value) {
    uint64_t address;
    const char *why = inspect_word(&viewer->inspector, value.source, &address);
    if (why)
        return why;
    if (address && value.deep && value.type.kind == GO_MAP)
        return show_map(viewer, value, address);
    if (address && value.deep && value.type.kind == GO_POINTER && value.pointers)
        return show_pointed_at(viewer, value, address);
    encode_address(&viewer->encoder, address);
    return NULL;
}

// ---- Interfaces ----

// Finds the text of an error that is just its message, which comes first.
static bool is_message(struct viewer *viewer, struct go_value error, uint64_t data,
                       struct go_value *text, struct slice *name) {
    const struct inspector *inspector = &viewer->inspector;
    struct go_value target = go_element_at(inspector, error, data);
    if (error.type.kind != GO_POINTER || !data ||
        (!go_type_is(inspector, &target.type, "errors", "errors.errorString") &&
         !go_type_is(inspector, &target.type, "fmt", "fmt.wrapError") &&
         !go_type_is(inspector, &target.type, "fmt", "fmt.wrapErrors")))
        return false;
    *text = go_field_of(inspector, target, 0, name);
    return true;
}

// Without --depth, what an interface holds is shown only if it is an error, a number or a string.
static void show_beside_type(struct viewer *viewer, struct go_value held, uint64_t data,
                             bool is_error) {
    struct shape basic;
    struct source source;
    if (!held.type.kind || (!is_error && !basic_shape(&held.type, &basic)) || !data ||
        viewer->interface_depth >= MAX_INTERFACE_DEPTH ||
        inspect_memory(&viewer->inspector, data, &source)) {
        encode_address(&viewer->encoder, data);
        return;
    }
    viewer->interface_depth++;
    const char *why = held.type.kind == GO_POINTER ? show_pointed_at(viewer, held, data)
                                                   : show_go_value(viewer, held);
    if (why)
        encode_marker(&viewer->encoder, why);
    viewer->encoder.lossy |= why == why_cut;
    viewer->interface_depth--;
}

static const char *show_interface(struct viewer *viewer, struct go_value held, bool has_methods,
                                  bool is_error) {
    struct encoder *encoder = &viewer->encoder;
    struct source source = held.source;
    struct go_value text;
    struct slice name;
    uint64_t data;
    bool nil;
    const char *why =
        go_inspect_interface(&viewer->inspector, source, has_methods, is_error, &nil, &held);
    if (nil) {
        encode_null(encoder);
        return NULL;
    }
    if (why || (why = inspect_word(&viewer->inspector, source_plus(source, 8), &data)))
        return why;
    if ((is_error || held.deep) && held.pointers && is_message(viewer, held, data, &text, &name))
        return viewer_redacts(viewer, name) ? WHY_REDACTED : show_go_value(viewer, text);
    // An error that is a list keeps its type, so that it is not taken for a function's results.
    bool is_list = held.type.kind == GO_SLICE || held.type.kind == GO_ARRAY;
    if (held.deep && held.type.kind && !(is_error && is_list)) {
        if (!viewer_enter(viewer, 1))
            return why_cut;
        why = show_go_value(viewer, held);
        viewer_leave(viewer);
        return why;
    }
    struct group group = encode_open(encoder, true);
    encode_key(encoder, &group, "type", slice_of("\"type\":"));
    if (held.type.kind)
        encode_name(encoder, held.type.name);
    else
        encode_marker(encoder, WHY_TYPE);
    encode_key(encoder, &group, "value", slice_of("\"value\":"));
    show_beside_type(viewer, held, data, is_error);
    encode_close(encoder, &group, false);
    return NULL;
}

const char *show_go_interface(struct viewer *viewer, const struct shape *shape,
                              struct source source) {
    struct go_value interface = {
        .source = source, .pointers = shape->pointers, .deep = shape->deep};
    return show_interface(viewer, interface, shape->has_methods, shape->error);
}

const char *show_go_value(struct viewer *viewer, struct go_value value) {
    struct shape basic;
    if (basic_shape(&value.type, &basic))
        return show(viewer, &basic, value.source);
    if (viewer->encoder.nesting >= MAX_NESTING)
        return why_cut;
    switch (value.type.kind) {
    case GO_STRUCT:
        return show_struct(viewer, value, 0);
    case GO_SLICE:
        return show_slice(viewer, value);
    case GO_ARRAY:
    case GO_COMPLEX64:
    case GO_COMPLEX128:
        return show_array(viewer, value);
    case GO_INTERFACE:
        return show_interface(viewer, value, value.type.length, is_error_type(&value.type));
    case GO_POINTER:
    case GO_MAP:
    case GO_CHAN:
    case GO_FUNC:
    case GO_UNSAFE_POINTER:
        return show_word(viewer, value);
    default:
        return WHY_TYPE;
    }
}
