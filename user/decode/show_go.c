// Go's interfaces, whose type is known only at run time.
#include "decode/show.h"

enum {
    MAX_INTERFACE_DEPTH = 4,
};

struct dynamic_type {
    struct go_type record;
    const struct shape *error; // what the data points at, for a known error
};

static struct dynamic_type find_type(struct inspector *inspector, const struct shape *shape,
                                     uint64_t table) {
    const struct go_types *types = inspector->layout->list->go;
    struct dynamic_type type = {.error = NULL};
    uint64_t bias, record = table, method;
    if (!types || !inspect_load_bias(inspector, &bias))
        return type;
    if (shape->has_methods) {
        struct source itab = {.at = table};
        if (inspect_word(inspector, source_plus(itab, GO_ITAB_TYPE), &record) ||
            inspect_word(inspector, source_plus(itab, GO_ITAB_FIRST_METHOD), &method))
            return type;
        type.error = shape->error ? map_get(&types->errors, method - bias) : NULL;
    }
    type.record = go_type_read(types->records, record - bias - types->address);
    return type;
}

// Makes the shape of a string, bool or number, for which the runtime's record of the type is
// enough.
static bool basic_shape(const struct go_type *type, struct shape *shape) {
    *shape = (struct shape){.size = type->size, .is_signed = type->kind < GO_UINT};
    if (type->kind == GO_STRING)
        *shape = (struct shape){SHAPE_SEQUENCE, .size = 16, .span = {.pointer = 0, .length = 8}};
    else if (!type->kind || type->kind > GO_FLOAT64 || !type->size || type->size > 8)
        return false;
    else if (type->kind >= GO_FLOAT32)
        shape->kind = type->size % 4 ? SHAPE_INTEGER : SHAPE_FLOAT;
    else
        shape->kind = type->kind == GO_BOOL ? SHAPE_BOOL : SHAPE_INTEGER;
    return true;
}

static void show_data(struct viewer *viewer, const struct dynamic_type *type, uint64_t data) {
    struct shape basic;
    struct source source;
    const struct shape *shape = type->error                          ? type->error
                                : basic_shape(&type->record, &basic) ? &basic
                                                                     : NULL;
    if (!shape || !data || viewer->interface_depth >= MAX_INTERFACE_DEPTH ||
        inspect_memory(&viewer->inspector, data, &source)) {
        encode_address(&viewer->encoder, data);
        return;
    }
    viewer->interface_depth++;
    show_or_mark(viewer, shape, source);
    viewer->interface_depth--;
}

const char *show_go_interface(struct viewer *viewer, const struct shape *shape,
                              struct source source) {
    struct encoder *encoder = &viewer->encoder;
    uint64_t table, data;
    const char *why = inspect_word(&viewer->inspector, source, &table);
    if (!why && !table) {
        encode_null(encoder);
        return NULL;
    }
    if (why || (why = inspect_word(&viewer->inspector, source_plus(source, 8), &data)))
        return why;
    struct dynamic_type type = find_type(&viewer->inspector, shape, table);
    bool is_message = type.error && type.error->unnamed_cases;
    if (is_message && data)
        return show(viewer, type.error, (struct source){.at = data});

    struct group group = encode_open(encoder, true);
    encode_key(encoder, &group, "type", slice_of("\"type\":"));
    if (type.record.name.length)
        encode_name(encoder, type.record.name);
    else
        encode_marker(encoder, WHY_TYPE);
    encode_key(encoder, &group, "value", slice_of("\"value\":"));
    show_data(viewer, &type, data);
    encode_close(encoder, &group, false);
    return NULL;
}
