#include "values/outputs/outputs.h"

#include "base/text.h"

enum {
    MAX_MARKED_PARAMETERS = 64 // the bits of `filled`
};

void output_draft_deinit(struct output_draft *draft) {
    vec_deinit(&draft->all);
    vec_deinit(&draft->earlier);
}

void outputs_begin(struct output_draft *draft) {
    draft->libc = libc_prototype_of(draft);
    if (draft->libc)
        draft->error_number = libc_errno(draft);
}

static bool has_output(const struct output_draft *draft, const char *name) {
    VEC_FOREACH (output, &draft->all)
        if (text_equal(output->value.name, name))
            return true;
    return false;
}

void outputs_add(struct output_draft *draft, const char *name, struct value value) {
    value.name = name;
    value.key = shape_key(draft->shaper->arena, name);
    if (!has_output(draft, name))
        VEC_PUSH(&draft->all, (struct output){.value = value});
}

// A buffer's shape takes its address and its length, one after the other.
static struct value_location location_of_buffer(struct arena *arena, const struct term *address,
                                                const struct term *count) {
    struct value_location location = location_of_word(arena, address);
    location_add(arena, &location, (struct part){PART_WORD, 8, 8, .term = count});
    return location;
}

struct value output_of_buffer(struct shaper *shaper, const struct type *element,
                              const struct term *address, const struct term *count) {
    static const struct type bytes = {.kind = TYPE_VOID};
    return (struct value){.shape = shape_of_buffer(shaper, element ?: &bytes),
                          .location = location_of_buffer(shaper->arena, address, count)};
}

static void mark_filled(struct output_draft *draft, size_t parameter) {
    if (parameter < MAX_MARKED_PARAMETERS)
        draft->filled |= 1ULL << parameter;
}

// ---- Names at an exit ----

// Which result the name stands for: `ret` is the first, as `ret0` is. Or -1.
static long result_number(const char *name) {
    if (!text_starts_with(name, "ret"))
        return -1;
    const char *digits = name + strlen("ret");
    return digits[strspn(digits, "0123456789")] ? -1 : strtol(digits, NULL, 10);
}

static bool uses_result(const struct expression *node) {
    return node && ((node->kind == EXPRESSION_NAME && result_number(node->name) >= 0) ||
                    uses_result(node->left) || uses_result(node->right));
}

bool rule_is_for_exit(const struct rule *rule) {
    return rule->kind == RULE_READ_EXIT || (rule->kind == RULE_BUFFER && uses_result(rule->length));
}

static bool find_result(const struct output_draft *draft, const char *name, struct bound *bound) {
    const struct prototype *prototype = draft->subject->prototype;
    for (size_t i = 0; i < draft->result_count; i++) {
        const char *own = prototype ? prototype->results[i].name : NULL;
        if (result_number(name) != (long)i && !(own && text_equal(own, name)))
            continue;
        bound->type = draft->results[i].type;
        bound->location = draft->results[i].location;
        bound->secret = shaper_redacts(draft->shaper, own);
        return true;
    }
    return false;
}

// A variable that is no argument is read as it is at the exit. But a uretprobe can't tell where its
// file is loaded, so the entry keeps the address.
static struct value_location location_of_global(struct arena *arena,
                                                const struct value_location *location) {
    struct value_location found = location_refused(location->why, location->doubt);
    for (size_t i = 0; i < location->count; i++) {
        struct part part = location->parts[i];
        if (part.term)
            part.term = term_kept(arena, part.term);
        location_add(arena, &found, part);
    }
    return found;
}

static bool find_name(const struct scope *scope, const char *name, struct bound *bound) {
    const struct output_draft *draft = scope->context;
    if (find_result(draft, name, bound))
        return true;
    struct scope at_entry = *scope;
    at_entry.find_name = NULL;
    struct bound found;
    AUTO(error_destroyp)
    struct error *unknown =
        expression_bind(&at_entry, &(struct expression){EXPRESSION_NAME, .name = name}, &found);
    if (unknown)
        return false;
    *bound = found;
    bool argument = found.parameter >= 0 || found.bytewise;
    bound->location = argument ? location_as_at_entry(draft, &found.location, found.type)
                               : location_of_global(draft->shaper->arena, &found.location);
    return true;
}

static struct scope exit_scope(struct output_draft *draft, const struct rule *rule) {
    return (struct scope){draft->shaper,
                          draft->subject,
                          draft->passed,
                          &rule->source,
                          .find_name = find_name,
                          .context = draft,
                          .own_names = draft->result_count > 1 ? "each result, as ret0, ret1, …"
                                       : draft->result_count   ? "its result, ret"
                                                               : "no ret, as it returns nothing"};
}

// ---- --buffer and --read-exit ----

// A Go or Rust slice, or the like, which has its own address and length.
static bool is_slice(const struct shape *shape) {
    return shape->kind == SHAPE_SEQUENCE && !shape->span.nullable;
}

const struct shape *shape_before_filling(struct shaper *shaper, const struct value *parameter) {
    const struct shape *shape = parameter->shape;
    bool pointer = parameter->type->kind == TYPE_POINTER;
    if (shape->follows && (pointer || (is_slice(shape) && !shape->span.pointer)))
        return shape_plain(shaper, SHAPE_ADDRESS, 8);
    return shape;
}

static struct error *buffer_value(const struct scope *scope, const struct rule *rule,
                                  const struct bound *pointer, const struct term *count,
                                  struct value *value) {
    struct shaper *shaper = scope->shaper;
    const struct type *element = bound_target(pointer);
    const struct shape *own = shape_of(shaper, pointer->type);
    bool slice = !element && is_slice(own);
    if (pointer->parameter < 0 || (!element && !slice && pointer->type != &word_type))
        return scanner_mistake(&rule->source, rule->value->at,
                               "'%s' is not a pointer parameter of %s", rule->value->name,
                               scope->subject->name);
    if (element && element->kind != TYPE_VOID && !shape_of(shaper, element)->size)
        return scanner_mistake(&rule->source, rule->value->at,
                               "the size of what '%s' points at is unknown", rule->value->name);
    struct value_location place =
        location_from(shaper->arena, &pointer->location, slice ? own->span.pointer : 0);
    const struct term *address = location_word(shaper->arena, &place, 8);
    if (!address || !count) {
        *value = (struct value){
            .shape = shape_unreadable(shaper, address ? WHY_LENGTH : location_why(&place))};
        return NULL;
    }
    *value = output_of_buffer(shaper, element, address, count);
    if (slice) {
        struct shape shape = *value->shape;
        shape.target = own->target;
        value->shape = shape_make(shaper, shape);
    }
    return NULL;
}

static struct error *add_buffer(struct output_draft *draft, const struct rule *rule) {
    struct scope scope = exit_scope(draft, rule);
    struct arena *arena = draft->shaper->arena;
    struct bound pointer, length;
    TRY(expression_bind(&scope, rule->value, &pointer));
    TRY(expression_bind(&scope, rule->length, &length));
    if (!bound_is_integer(&length))
        return scanner_mistake(&rule->source, rule->length->at, "the length must be an integer");
    const struct term *count = bound_term(arena, &length);
    bool just_result = rule->length->kind == EXPRESSION_NAME;
    // With no types, the result may be an `int` of -1, whose register is a large positive number.
    if (count && just_result && !draft->subject->prototype)
        count = term_bits(arena, count, 0, 32, true);
    struct value value;
    TRY(buffer_value(&scope, rule, &pointer, count, &value));
    mark_filled(draft, pointer.parameter);
    if (pointer.secret || length.secret)
        value.shape = shape_unreadable(draft->shaper, WHY_REDACTED);
    // The table knows where a result is more than what was written, as that of snprintf may be.
    else if (just_result && draft->libc && libc_add_output(draft, pointer.parameter))
        return NULL;
    outputs_add(draft, rule->value->name, value);
    return NULL;
}

struct error *outputs_add_rule(struct output_draft *draft, const struct rule *rule) {
    if (rule->kind == RULE_BUFFER)
        return add_buffer(draft, rule);
    struct scope scope = exit_scope(draft, rule);
    struct bound bound;
    TRY(expression_bind(&scope, rule->value, &bound));
    if (has_output(draft, rule->name))
        return scanner_mistake(&rule->source, rule->name_at,
                               "%s already has a value called '%s' at its exit",
                               draft->subject->name, rule->name);
    bound.secret |= shaper_redacts(draft->shaper, rule->name);
    outputs_add(draft, rule->name,
                (struct value){.shape = bound_shape(&scope, &bound), .location = bound.location});
    return NULL;
}

// ---- --outputs ----

// Whether the language lets a function write through a parameter of this type.
static bool is_writable(const struct type *type) {
    const char *name = type->name ?: "";
    if (type->language == LANGUAGE_RUST)
        return text_starts_with(name, "&mut ") || text_starts_with(name, "*mut ");
    if (type->kind != TYPE_POINTER)
        return type->go_kind == GO_SLICE || (text_starts_with(type->own_name ?: "", "std::span<") &&
                                             !text_starts_with(type->own_name, "std::span<const "));
    const struct type *target = type_target(type);
    name = target->name ?: "";
    return target->kind == TYPE_POINTER ? !text_ends_with(name, "*const")
                                        : !text_starts_with(name, "const ");
}

// Adds an output that is shown only where it differs from `before`.
static void add_change(struct output_draft *draft, const char *name, const struct value *before,
                       struct value after) {
    outputs_add(draft, name, after);
    VEC_LAST(&draft->all).before = before;
}

// The entry's value is just an address, so the entry must also read what lies there.
static void add_pointee(struct output_draft *draft, const char *name, const struct value *pointer) {
    struct arena *arena = draft->shaper->arena;
    const struct shape *shape = shape_of(draft->shaper, type_target(pointer->type));
    struct value_location kept = location_as_at_entry(draft, &pointer->location, pointer->type);
    const struct term *before = location_word(arena, &pointer->location, 8);
    const struct term *after = location_word(arena, &kept, 8);
    if (!shape->size || !before || !after)
        return;
    struct value *earlier = ARENA_NEW(arena, struct value);
    *earlier = (struct value){.shape = shape,
                              .location = location_in_memory(arena, before),
                              .integer_register = CPU_NO_REGISTER,
                              .condition = before};
    VEC_PUSH(&draft->earlier, earlier);
    add_change(draft, name, earlier,
               (struct value){.shape = shape,
                              .location = location_in_memory(arena, after),
                              .condition = after});
}

static void add_if_changed(struct output_draft *draft, const char *name,
                           const struct value *parameter) {
    const struct shape *shape = parameter->shape;
    if (!parameter->type || !is_writable(parameter->type) || has_output(draft, name))
        return;
    if (shape->kind == SHAPE_ADDRESS && parameter->type->kind == TYPE_POINTER) {
        if (parameter->type->go_kind != GO_MAP && parameter->type->go_kind != GO_CHAN &&
            parameter->type->go_kind != GO_FUNC)
            add_pointee(draft, name, parameter);
        return;
    }
    if (!shape->follows)
        return;
    // A --buffer has its length after its address.
    struct type words = *parameter->type;
    words.size = shape->size;
    add_change(
        draft, name, parameter,
        (struct value){.shape = shape,
                       .location = location_as_at_entry(draft, &parameter->location, &words)});
}

void outputs_add_parameters(struct output_draft *draft) {
    const struct value_list *arguments = draft->arguments;
    for (size_t i = 0; i < arguments->count; i++) {
        const struct value *parameter = arguments->in_order[i];
        if ((i < MAX_MARKED_PARAMETERS && draft->filled >> i & 1) ||
            (draft->libc && libc_add_output(draft, i)))
            continue;
        add_if_changed(draft, parameter->name ?: arena_format(draft->shaper->arena, "arg%zu", i),
                       parameter);
    }
}

void outputs_finish(struct output_draft *draft, struct value_list *exit) {
    struct arena *arena = draft->shaper->arena;
    AUTO(vec_deinit) VEC(const struct value *) extras = {0};
    exit->error_number = draft->error_number;
    if (draft->error_number)
        VEC_PUSH(&extras, draft->error_number);
    if (draft->hidden)
        VEC_PUSH(&extras, draft->hidden);
    if (draft->all.count) {
        exit->outputs = ARENA_ITEMS(arena, &draft->all);
        exit->output_count = draft->all.count;
    }
    for (size_t i = 0; i < exit->output_count; i++)
        VEC_PUSH(&extras, &exit->outputs[i].value);
    exit->extras = extras.count ? ARENA_ITEMS(arena, &extras) : NULL;
    exit->extra_count = extras.count;
    draft->arguments->extras = draft->earlier.count ? ARENA_ITEMS(arena, &draft->earlier) : NULL;
    draft->arguments->extra_count = draft->earlier.count;
    kept_words_plan(arena, draft->subject->function, draft->arguments, exit);
}
