#include "decode/values.h"

#include "base/order.h"
#include "decode/error_text.h"
#include "decode/outputs.h"
#include "decode/show.h"

enum {
    // Even a snapshot needs a limit: a slice of empty structs sends no bytes, however long it is.
    MAX_WHOLE_VALUE = 32 << 20,
    // Tags that are cut would compare equal, so they get this much whatever --max-value says.
    MIN_TAG_LIMIT = 1024,
    // So do errors, whose first cause comes last.
    MIN_ERROR_LIMIT = 1024,
};

struct decoder {
    struct viewer viewer;
    size_t max_value;
    struct buf text;            // what the latest `struct event_values` points into
    struct buf lossy, literals; // for the current line; each item after a comma
    struct output_viewer outputs;
    struct inspector entry; // of the call whose result is being decoded
};

struct decoder *decoder_create(size_t max_value) {
    struct decoder *decoder = NEW(struct decoder);
    decoder->max_value = max_value && max_value < MAX_WHOLE_VALUE ? max_value : MAX_WHOLE_VALUE;
    decoder->viewer.encoder.literals = &decoder->literals;
    decoder->outputs =
        (struct output_viewer){&decoder->viewer, decoder->max_value, .lossy = &decoder->lossy};
    return decoder;
}

void decoder_destroy(struct decoder *decoder) {
    if (!decoder)
        return;
    buf_deinit(&decoder->viewer.text);
    output_viewer_deinit(&decoder->outputs);
    buf_deinit(&decoder->text);
    buf_deinit(&decoder->lossy);
    buf_deinit(&decoder->literals);
    free(decoder);
}

static const struct value_list *begin(struct decoder *decoder, const struct capture *capture,
                                      const struct hit_data *hit_data) {
    decoder->viewer.inspector =
        (struct inspector){capture->layout, hit_data, .reader = {.chunks = hit_data->chunks}};
    decoder->lossy.length = decoder->literals.length = 0;
    return capture->layout->list;
}

// Returns NULL, or why nothing was written.
static const char *write_value(struct decoder *decoder, const struct value *value, bool packed,
                               size_t limit, struct buf *out) {
    struct viewer *viewer = &decoder->viewer;
    viewer_begin(viewer, out, packed, limit);
    return show(viewer, value->shape, inspect_location(&viewer->inspector, &value->location));
}

static bool add_general_value(struct decoder *decoder, const struct value *value, struct buf *out) {
    const char *why = write_value(decoder, value, false, decoder->max_value, out);
    if (why)
        encode_marker(&decoder->viewer.encoder, why);
    return decoder->viewer.encoder.lossy || why == why_cut;
}

// Returns whether the value was cut, or held text that is not UTF-8.
static inline bool add_value(struct decoder *decoder, const struct value *value, struct buf *out) {
    const struct inspector *inspector = &decoder->viewer.inspector;
    unsigned reg = value->integer_register;
    unsigned holder = reg == CPU_NO_REGISTER ? reg : inspector->layout->view.holder[reg];
    if (holder >= CPU_REGISTER_COUNT)
        return add_general_value(decoder, value, out);
    const struct shape *shape = value->shape;
    uint64_t bits =
        extend_bits(inspector->hit_data->registers[holder], 8 * shape->size, shape->is_signed);
    if (shape->is_signed)
        buf_add_i64(out, (int64_t)bits);
    else
        buf_add_u64(out, bits);
    return false;
}

// Appends the items as a JSON array, if there are any, and returns how long that is.
static inline size_t add_list(struct buf *out, const struct buf *items) {
    if (!items->length)
        return 0;
    buf_add_char(out, '[');
    buf_add(out, items->data + 1, items->length - 1);
    buf_add_char(out, ']');
    return items->length + 1;
}

// Appends the lists of lossy values and literals, and then points `values` into the finished text.
static inline void add_notes(struct decoder *decoder, struct event_values *values) {
    struct buf *out = &decoder->text;
    size_t start = out->length, lossy = add_list(out, &decoder->lossy);
    size_t literal = add_list(out, &decoder->literals);
    values->lossy = (struct slice){out->data + start, lossy};
    values->literal = (struct slice){out->data + start + lossy, literal};
}

void decode_arguments(struct decoder *decoder, const struct capture *capture,
                      const struct hit_data *hit_data, struct event_values *values) {
    const struct value_list *list = begin(decoder, capture, hit_data);
    struct buf *out = &decoder->text;
    out->length = 0;
    buf_add_char(out, '[');
    for (size_t i = 0; i < list->unnamed_count; i++) {
        if (i)
            buf_add_char(out, ',');
        if (add_value(decoder, &list->values[i], out))
            buf_printf(&decoder->lossy, ",\"a[%zu]\"", i);
    }
    buf_add_text(out, "]{");
    size_t kwargs_start = out->length - 1;
    for (size_t i = list->unnamed_count; i < list->count; i++) {
        const struct value *value = &list->values[i];
        if (i > list->unnamed_count)
            buf_add_char(out, ',');
        buf_add(out, value->key.data, value->key.length);
        if (add_value(decoder, value, out)) {
            buf_add_char(&decoder->lossy, ',');
            buf_add(&decoder->lossy, value->key.data, value->key.length - strlen(":"));
        }
    }
    buf_add_char(out, '}');
    size_t end = out->length;
    add_notes(decoder, values);
    values->args = (struct slice){out->data, kwargs_start};
    values->kwargs = (struct slice){out->data + kwargs_start, end - kwargs_start};
    values->result = values->outputs = values->error_number = (struct slice){0};
}

// ---- Results ----

static bool read_float(struct inspector *inspector, const struct shape *shape,
                       const struct source *source, long double *number) {
    union {
        float narrow;
        double wide;
        long double extended;
        __float128 quad;
    } bytes = {.quad = 0};
    if (inspect_bytes(inspector, source, shape->extended ? EXTENDED_FLOAT_SIZE : shape->size,
                      &bytes))
        return false;
    *number = shape->size == 4   ? bytes.narrow
              : shape->size == 8 ? bytes.wide
              : shape->extended  ? bytes.extended
                                 : (long double)bytes.quad;
    return true;
}

// The number that --fail-if compares. A long double holds any 64-bit integer exactly.
static bool read_number(struct inspector *inspector, const struct value *value,
                        long double *number) {
    static const struct shape word = {SHAPE_INTEGER, .size = 8};
    const struct shape *shape = value->shape;
    struct source source = inspect_location(inspector, &value->location);
    if (shape->kind == SHAPE_UNREADABLE)
        return false;
    if (shape->kind == SHAPE_FLOAT)
        return read_float(inspector, shape, &source, number);
    if (shape->kind == SHAPE_VARIANT) {
        const struct field *chosen;
        if (inspect_case(inspector, shape, &source, &chosen))
            return false;
        *number = chosen - shape->fields;
        return true;
    }
    if (shape->kind != SHAPE_INTEGER && shape->kind != SHAPE_ENUM && shape->kind != SHAPE_BOOL)
        shape = &word;
    unsigned __int128 bits;
    if (inspect_integer(inspector, shape, &source, 0, 0, &bits))
        return false;
    *number = shape->is_signed ? (long double)(__int128)bits : (long double)bits;
    return true;
}

static bool test_matches(const struct failure_test *test, long double number) {
    if (test->may_be_int && number > INT32_MAX && number <= UINT32_MAX)
        number = (int32_t)(uint32_t)number;
    bool equal = false;
    for (size_t i = 0; i < test->operand_count; i++)
        equal |= number == test->operands[i];
    switch (test->comparison) {
    case COMPARE_LESS:
        return number < test->operands[0];
    case COMPARE_LESS_OR_EQUAL:
        return number <= test->operands[0];
    case COMPARE_GREATER_OR_EQUAL:
        return number >= test->operands[0];
    case COMPARE_GREATER:
        return number > test->operands[0];
    case COMPARE_UNEQUAL:
        return !equal;
    case COMPARE_EQUAL:
        break;
    }
    return equal;
}

static bool has_failed(struct inspector *inspector, const struct value_list *list, bool has_errno,
                       bool is_error) {
    for (size_t i = 0; i < list->test_count; i++) {
        const struct failure_test *test = &list->tests[i];
        const struct value *tested =
            test->of_errno ? list->error_number : &list->values[list->count - 1];
        long double number;
        if (test->is_error
                ? is_error
                : (has_errno || !test->of_errno) && read_number(inspector, tested, &number) &&
                      test_matches(test, number))
            return true;
    }
    return false;
}

// Appends the text of the error that the result holds, if any, as a JSON string.
static void add_error(struct decoder *decoder, const struct value *result, struct buf *out) {
    struct viewer *viewer = &decoder->viewer;
    const struct shape *error = result->error;
    struct source source = inspect_location(&viewer->inspector, &result->location);
    if (!find_error(&viewer->inspector, &error, &source))
        return;
    viewer_begin(viewer, out, false, MAX(decoder->max_value, MIN_ERROR_LIMIT));
    bool unsent = show_error_text(viewer, error, source);
    if (unsent)
        encode_text(&viewer->encoder, slice_of(""), true);
    if (viewer->encoder.lossy)
        buf_add_text(&decoder->lossy, ",\"" KEY_ERR "\"");
}

bool decode_result(struct decoder *decoder, const struct capture *capture,
                   const struct hit_data *hit_data, const struct capture *entry,
                   const struct hit_data *entry_data, struct event_values *values) {
    const struct value_list *list = begin(decoder, capture, hit_data);
    if (list->recalls.count || list->output_count) {
        decoder->entry =
            (struct inspector){entry->layout, entry_data, .reader = {.chunks = entry_data->chunks}};
        decoder->viewer.inspector.entry = &decoder->entry;
    }
    struct buf *out = &decoder->text;
    bool lossy = false;
    out->length = 0;
    if (list->count == 1) {
        lossy = add_value(decoder, list->values, out);
    } else if (!list->count) {
        buf_add_text(out, "null");
    } else {
        for (size_t i = 0; i < list->count; i++) {
            buf_add_char(out, i ? ',' : '[');
            lossy |= add_value(decoder, &list->values[i], out);
        }
        buf_add_char(out, ']');
    }
    if (lossy)
        buf_add_text(&decoder->lossy, ",\"r\"");
    size_t end = out->length;
    if (list->output_count)
        show_outputs(&decoder->outputs, list, out);
    size_t outputs_end = out->length;
    if (list->error_number)
        show_errno(&decoder->outputs, list->error_number, out);
    size_t errno_length = out->length - outputs_end;
    if (list->count && list->values[list->count - 1].error)
        add_error(decoder, &list->values[list->count - 1], out);
    size_t error_length = out->length - outputs_end - errno_length;
    add_notes(decoder, values);
    values->error = (struct slice){out->data + outputs_end + errno_length, error_length};
    values->outputs = (struct slice){out->data + end, outputs_end - end};
    values->error_number = (struct slice){out->data + outputs_end, errno_length};
    values->args = values->kwargs = (struct slice){0};
    values->result = (struct slice){out->data, end};
    return list->test_count &&
           has_failed(&decoder->viewer.inspector, list, errno_length, error_length);
}

// ---- Polls ----

static struct inspector inspector_of(const struct capture *capture,
                                     const struct hit_data *hit_data) {
    return (struct inspector){capture->layout, hit_data, .reader = {.chunks = hit_data->chunks}};
}

static uint64_t term_or_zero(struct inspector *inspector, const struct term *term, bool *failed) {
    uint64_t value = 0;
    *failed |= term && inspect_term(inspector, term, &value);
    return value;
}

bool decode_poll(const struct capture *capture, const struct hit_data *hit_data,
                 struct poll_state *state) {
    const struct poll_terms *terms = capture->layout->list->poll;
    if (!terms)
        return false;
    struct inspector inspector = inspector_of(capture, hit_data);
    bool failed = false;
    state->frame = term_or_zero(&inspector, terms->frame, &failed);
    state->stage = term_or_zero(&inspector, terms->stage, &failed);
    state->starts = term_or_zero(&inspector, terms->starts, &failed);
    state->destroys = term_or_zero(&inspector, terms->destroys, &failed);
    return !failed;
}

bool decode_poll_finished(const struct capture *capture, const struct hit_data *hit_data,
                          const struct capture *entry, const struct hit_data *entry_data) {
    const struct poll_terms *terms = capture->layout->list->poll;
    struct inspector before = inspector_of(entry, entry_data);
    struct inspector inspector = inspector_of(capture, hit_data);
    inspector.entry = &before;
    bool unmapped = false;
    return terms && (term_or_zero(&inspector, terms->finished, &unmapped) || unmapped);
}

// ---- One value ----

bool decode_tag(struct decoder *decoder, const struct capture *capture,
                const struct hit_data *hit_data, struct buf *out) {
    const struct value *tag = capture->layout->list->tag;
    if (!tag)
        return false;
    begin(decoder, capture, hit_data);
    size_t limit = MAX(decoder->max_value, MIN_TAG_LIMIT);
    return !write_value(decoder, tag, false, limit, out);
}

size_t capture_argument_count(const struct capture *capture) {
    return capture->layout->list->count;
}

struct argument_info capture_argument(const struct capture *capture, size_t index) {
    const struct value *value = capture->layout->list->in_order[index];
    return (struct argument_info){value->name, value->type_name};
}

void decode_argument(struct decoder *decoder, const struct capture *capture,
                     const struct hit_data *hit_data, size_t index, struct buf *out) {
    add_value(decoder, begin(decoder, capture, hit_data)->in_order[index], out);
}

bool decode_snapshot(struct decoder *decoder, const struct capture *capture,
                     const struct hit_data *hit_data, size_t index, struct buf *out) {
    const struct value *value = begin(decoder, capture, hit_data)->in_order[index];
    const char *why = write_value(decoder, value, true, MAX_WHOLE_VALUE, out);
    if (!why || strcmp(why, WHY_REDACTED) != 0)
        return !why;
    encode_marker(&decoder->viewer.encoder, why);
    return true;
}
