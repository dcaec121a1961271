// Rust's errors, and what they share with Go's.
#include "decode/error_text.h"

#include <inttypes.h>

#include "base/order.h"
#include "base/text.h"
#include "format/json_scan.h"

// ---- The text ----

void error_add(struct error_writer *writer, struct slice text) {
    writer->cut |= writer->text.length > writer->limit;
    if (!writer->cut)
        buf_add(&writer->text, text.data, text.length);
}

void error_add_text(struct error_writer *writer, const char *text) {
    error_add(writer, slice_of(text));
}

void error_add_why(struct error_writer *writer, const char *why) {
    writer->cut |= why == why_cut;
    if (why && !writer->cut)
        buf_printf(&writer->text, "<%s>", why);
}

void error_add_pointer(struct error_writer *writer, struct source source, const char *null) {
    uint64_t address;
    const char *why = inspect_word(&writer->viewer->inspector, source, &address);
    if (why || address)
        error_add_why(writer, why ? why : "pointer");
    else
        error_add_text(writer, null);
}

void error_begin_value(struct error_writer *writer) {
    writer->json.length = 0;
    encoder_begin(&writer->viewer->encoder, &writer->json, false, writer->limit);
}

void error_end_value(struct error_writer *writer, const char *why, bool bare) {
    struct slice json = buf_slice(&writer->json);
    bool lossy = writer->viewer->encoder.lossy;
    writer->lossy |= lossy;
    if (why || writer->cut) {
        error_add_why(writer, why);
    } else if (!bare || json_scan_type(json) != JSON_SCAN_STRING) {
        error_add(writer, json);
    } else {
        json_scan_add_text(&writer->text, json);
        writer->cut = lossy && text_ends_with(buf_text(&writer->text), "…");
        writer->text.length -= writer->cut ? strlen("…") : 0;
    }
}

// ---- Rust ----

// An error itself, and the parts of a message, are `bare`: a string has no quotes there, and an
// enum has its type's name. Anything else is written as `Debug` would.
static void add_shape(struct error_writer *writer, const struct shape *shape, struct source source,
                      bool bare);

// Without its type arguments.
static void add_type_name(struct error_writer *writer, const struct shape *shape, bool qualified) {
    const char *name = shape->type && shape->type->own_name ? shape->type->own_name : "";
    const char *end = strchrnul(name, '<'), *colon = memrchr(name, ':', end - name);
    name = colon && !qualified ? colon + 1 : name;
    error_add(writer, (struct slice){name, end - name});
}

static void add_enum_name(struct error_writer *writer, const struct shape *shape, bool bare) {
    if (bare && shape->type && shape->type->own_name) {
        add_type_name(writer, shape, true);
        error_add_text(writer, "::");
    }
}

static void add_fields(struct error_writer *writer, const struct shape *shape,
                       struct source source) {
    if (!shape->field_count)
        return;
    bool positional = isdigit((unsigned char)shape->fields[0].name[0]);
    error_add_text(writer, positional ? "(" : " { ");
    for (size_t i = 0; i < shape->field_count && !writer->cut; i++) {
        const struct field *field = &shape->fields[i];
        error_add_text(writer, i ? ", " : "");
        if (!positional) {
            error_add_text(writer, field->name);
            error_add_text(writer, ": ");
        }
        add_shape(writer, field->shape, source_plus(source, field->offset), false);
    }
    error_add_text(writer, positional ? ")" : " }");
}

static void add_variant(struct error_writer *writer, const struct shape *shape,
                        struct source source, bool bare) {
    const struct field *chosen;
    const char *why = inspect_case(&writer->viewer->inspector, shape, &source, &chosen);
    if (why) {
        error_add_why(writer, why);
        return;
    }
    const struct shape *held = chosen->shape;
    source.at += chosen->offset;
    if (shape->unnamed_cases) {
        add_shape(writer, held, source, bare);
        return;
    }
    add_enum_name(writer, shape, bare);
    error_add_text(writer, chosen->name);
    // A case with several fields has a shape that is no type's.
    if (held && !held->type && (held->kind == SHAPE_RECORD || held->kind == SHAPE_TUPLE)) {
        add_fields(writer, held, source);
    } else if (held) {
        error_add_text(writer, "(");
        add_shape(writer, held, source, false);
        error_add_text(writer, ")");
    }
}

static void add_pointed_at(struct error_writer *writer, const struct shape *shape,
                           struct source source, bool bare) {
    struct viewer *viewer = writer->viewer;
    const struct shape *target = shape->target;
    uint64_t address;
    const char *why =
        shape->kind == SHAPE_TRAIT_OBJECT
            ? inspect_implementer(&viewer->inspector, shape, source, &target, &address)
            : inspect_target(&viewer->inspector, shape, source, &address);
    if (!why && !address) {
        error_add_text(writer, "null");
    } else if (why || !viewer_enter(viewer, target->size)) {
        error_add_why(writer, why ? why : why_cut);
    } else {
        add_shape(writer, target, (struct source){.at = address},
                  bare || shape->kind == SHAPE_TRAIT_OBJECT);
        viewer_leave(viewer);
    }
}

static void add_elements(struct error_writer *writer, const struct shape *shape,
                         struct source source) {
    uint64_t address, length;
    const char *why =
        inspect_sequence(&writer->viewer->inspector, shape, source, &address, &length);
    error_add_why(writer, why);
    if (why)
        return;
    error_add_text(writer, "[");
    for (uint64_t i = 0; i < length && !writer->cut; i++) {
        error_add_text(writer, i ? ", " : "");
        add_shape(writer, shape->target, (struct source){.at = address + i * shape->target->size},
                  false);
    }
    error_add_text(writer, "]");
}

static void add_message(struct error_writer *writer, const struct shape *shape,
                        struct source source) {
    if (!shape->os_error) {
        for (size_t i = 0; i < shape->field_count; i++) {
            error_add_text(writer, i ? ": " : "");
            add_shape(writer, shape->fields[i].shape, source_plus(source, shape->fields[i].offset),
                      true);
        }
        return;
    }
    int32_t code;
    const char *why = inspect_bytes(&writer->viewer->inspector, &source, sizeof code, &code);
    error_add_why(writer, why);
    if (why)
        return;
    AUTO_FREE char *text =
        strerrordesc_np(code)
            ? str_format("%s (os error %" PRId32 ")", strerrordesc_np(code), code)
            : str_format("Unknown error %" PRId32 " (os error %" PRId32 ")", code, code);
    error_add_text(writer, text);
}

static void add_shape(struct error_writer *writer, const struct shape *shape, struct source source,
                      bool bare) {
    if (writer->cut)
        return;
    if (shape->kind == SHAPE_MESSAGE) {
        add_message(writer, shape, source);
    } else if (shape->kind == SHAPE_POINTER || shape->kind == SHAPE_TRAIT_OBJECT) {
        add_pointed_at(writer, shape, source, bare);
    } else if (shape->kind == SHAPE_VARIANT) {
        add_variant(writer, shape, source, bare);
    } else if (shape->kind == SHAPE_RECORD) {
        add_type_name(writer, shape, bare);
        add_fields(writer, shape, source);
    } else if (shape->kind == SHAPE_TUPLE) {
        add_fields(writer, shape, source);
    } else if (shape->kind == SHAPE_SEQUENCE && shape->target && shape->follows) {
        add_elements(writer, shape, source);
    } else if (shape->kind == SHAPE_ADDRESS) {
        error_add_pointer(writer, source_plus(source, shape->span.pointer), "null");
    } else if (shape->kind == SHAPE_UNREADABLE) {
        error_add_why(writer, shape->why);
    } else if (shape->kind == SHAPE_NULL) {
        error_add_text(writer, "()");
    } else {
        if (shape->kind == SHAPE_ENUM)
            add_enum_name(writer, shape, bare);
        error_begin_value(writer);
        error_end_value(writer, show(writer->viewer, shape, source),
                        bare || shape->kind == SHAPE_ENUM);
    }
}

// ---- Either language ----

bool find_error(struct inspector *inspector, const struct shape **shape, struct source *source) {
    uint64_t table;
    if ((*shape)->kind == SHAPE_GO_INTERFACE)
        return !inspect_word(inspector, *source, &table) && table;
    // The error may be a `Result` too, but then its shape is an ordinary one.
    while ((*shape)->result) {
        const struct field *chosen;
        if (inspect_case(inspector, *shape, source, &chosen) || !chosen->shape)
            return false;
        *shape = chosen->shape;
        source->at += chosen->offset;
    }
    return true;
}

const char *show_error_text(struct viewer *viewer, const struct shape *shape,
                            struct source source) {
    struct encoder *encoder = &viewer->encoder;
    const struct encoder outer = *encoder;
    // A character is at most 4 bytes, so this is more than the encoder will let through.
    struct error_writer writer = {viewer,
                                  .limit = 4 * (outer.end - MIN(outer.out->length, outer.end) + 1)};
    encoder->literals = NULL;
    if (shape->kind == SHAPE_GO_INTERFACE)
        error_add_go(&writer, source);
    else
        add_shape(&writer, shape, source, true);
    *encoder = outer;
    encoder->lossy |= writer.lossy;
    bool has_text = writer.text.length || !writer.cut;
    if (has_text)
        encode_text(encoder, (struct slice){buf_text(&writer.text), writer.text.length},
                    writer.cut);
    buf_deinit(&writer.text);
    buf_deinit(&writer.json);
    return has_text ? NULL : why_cut;
}
