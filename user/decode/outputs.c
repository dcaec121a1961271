#include "decode/outputs.h"

#include "base/json.h"
#include "base/text.h"
#include "runtimes/errno_names.h"

// Values are compared whole, since a change may lie past where --max-value cuts them.
enum {
    MAX_COMPARED = 32 << 20
};

void output_viewer_deinit(struct output_viewer *outputs) {
    buf_deinit(&outputs->before);
    buf_deinit(&outputs->after);
}

// A condition that can't be worked out counts as holding, so that the value shows why.
static bool is_wanted(struct inspector *inspector, const struct value *value) {
    uint64_t wanted;
    return !value->condition || inspect_term(inspector, value->condition, &wanted) || wanted;
}

// The shape of what a parameter points at. Its address is among the arguments already.
static const struct shape *pointee_shape(const struct output *output) {
    const struct shape *shape = output->value.shape;
    bool followed = output->before && shape->kind == SHAPE_POINTER &&
                    !location_is_memory(&output->value.location);
    return followed ? shape->target : shape;
}

// `shape` is the value's own, or else all or some of what it points at.
static void write_value(struct viewer *viewer, const struct value *value, const struct shape *shape,
                        size_t limit, struct buf *out) {
    struct inspector *inspector = &viewer->inspector;
    struct source source = inspect_location(inspector, &value->location);
    const char *why = NULL;
    uint64_t address;
    if (shape != value->shape && !(why = inspect_target(inspector, value->shape, source, &address)))
        why = inspect_memory(inspector, address, &source);
    viewer_begin(viewer, out, false, limit);
    if (why)
        encode_marker(&viewer->encoder, why);
    else
        show_or_mark(viewer, shape, source);
    viewer->encoder.lossy |= why == why_cut;
}

static bool has_changed(struct output_viewer *outputs, const struct output *output,
                        const struct shape *shape) {
    struct viewer *viewer = outputs->viewer;
    struct buf *literals = TAKE(viewer->encoder.literals);
    outputs->before.length = outputs->after.length = 0;
    write_value(viewer, &output->value, shape, MAX_COMPARED, &outputs->after);
    struct inspector exit = viewer->inspector;
    viewer->inspector = *exit.entry;
    write_value(viewer, output->before, shape, MAX_COMPARED, &outputs->before);
    viewer->inspector = exit;
    viewer->encoder.literals = literals;
    return outputs->before.length != outputs->after.length ||
           memcmp(outputs->before.data, outputs->after.data, outputs->after.length) != 0;
}

// Cutting a large struct at its end could leave out just what has changed, so the rest goes first.
static void write_changed_members(struct output_viewer *outputs, const struct output *output,
                                  const struct shape *whole, struct buf *out) {
    AUTO(vec_deinit) VEC(struct field) changed = {0};
    struct shape part = *whole;
    part.field_count = 1;
    for (part.fields = whole->fields; part.fields < whole->fields + whole->field_count;
         part.fields++)
        if (has_changed(outputs, output, &part))
            VEC_PUSH(&changed, *part.fields);
    part.fields = changed.items;
    part.field_count = changed.count;
    static const char CUT_END[] = "\"…\":true}";
    size_t start = out->length, end_length = strlen(CUT_END);
    write_value(outputs->viewer, &output->value, &part, outputs->max_value, out);
    if (changed.count == whole->field_count ||
        (out->length - start > end_length &&
         !memcmp(out->data + out->length - end_length, CUT_END, end_length)))
        return;
    out->length -= strlen("}");
    json_add_comma(out);
    buf_add_text(out, CUT_END);
    outputs->viewer->encoder.lossy = true;
}

void show_outputs(struct output_viewer *outputs, const struct value_list *list, struct buf *out) {
    struct viewer *viewer = outputs->viewer;
    size_t start = out->length;
    for (size_t i = 0; i < list->output_count; i++) {
        const struct output *output = &list->outputs[i];
        const struct value *value = &output->value;
        const struct shape *shape = pointee_shape(output);
        if (!is_wanted(&viewer->inspector, value) ||
            (output->before && !has_changed(outputs, output, shape)))
            continue;
        buf_add_char(out, out->length == start ? '{' : ',');
        buf_add(out, value->key.data, value->key.length);
        if (shape != value->shape && shape->kind == SHAPE_RECORD &&
            outputs->after.length > outputs->max_value &&
            !text_starts_with(buf_text(&outputs->after), "{\"?\":"))
            write_changed_members(outputs, output, shape, out);
        else
            write_value(viewer, value, shape, outputs->max_value, out);
        if (viewer->encoder.lossy) {
            buf_add_char(outputs->lossy, ',');
            buf_add(outputs->lossy, value->key.data, value->key.length - strlen(":"));
        }
    }
    if (out->length > start)
        buf_add_char(out, '}');
}

void show_errno(struct output_viewer *outputs, const struct value *error_number, struct buf *out) {
    struct viewer *viewer = outputs->viewer;
    if (!is_wanted(&viewer->inspector, error_number))
        return;
    struct source source = inspect_location(&viewer->inspector, &error_number->location);
    int number;
    const char *name = inspect_bytes(&viewer->inspector, &source, sizeof number, &number)
                           ? NULL
                           : errno_name(number);
    if (name)
        json_add_string(out, name);
    else
        write_value(viewer, error_number, error_number->shape, outputs->max_value, out);
}
