#include "values/values.h"

#include "base/text.h"
#include "format/names.h"
#include "runtimes/go_runtime.h"
#include "values/filters.h"
#include "values/go_arguments.h"
#include "values/locations/folded.h"
#include "values/locations/gate.h"
#include "values/outputs/outputs.h"
#include "values/polls.h"
#include "values/reads.h"
#include "values/shapes/rust_errors.h"
#include "values/value_rules.h"

// What has been planned for one file.
struct file_values {
    struct arena arena;
    struct shaper shaper;
};

struct value_planner {
    // These two are those of the file in hand. Before the first file, they hold the rules.
    struct arena arena;
    struct shaper shaper;
    const struct object *file;
    struct map other_files; // `struct file_values`, by object
    uint64_t capture_max;
    bool vectors, outputs;
    struct declarations *declarations;
    VEC(struct rule) rules; // in the order of `enum rule_kind`
    struct filter_rules filters;
    VEC(const char *) functions;
};

struct function_values {
    struct value_planner *planner;
    const struct prototype *prototype;
    const struct value_list *arguments, *results;
};

// A value list that is being made.
struct draft_list {
    struct value_planner *planner;
    struct object *object;
    VEC(struct value) values;
    VEC(struct failure_test) tests;
    struct value tag;                   // if it has a shape
    int tag_parameter;                  // which of `values` the tag is, or -1
    const struct output_draft *outputs; // or NULL
};

static void draft_list_deinit(struct draft_list *draft) {
    vec_deinit(&draft->values);
    vec_deinit(&draft->tests);
}

// ---- The planner ----

static struct error *add_rules(struct value_planner *planner, struct declarations *declarations,
                               enum rule_kind kind, struct strings texts) {
    for (size_t i = 0; i < texts.count; i++) {
        struct rule rule;
        TRY(rule_parse(&planner->arena, declarations, kind, texts.items[i], &rule));
        VEC_PUSH(&planner->rules, rule);
        if (rule.function.text)
            VEC_PUSH(&planner->functions, rule.function.text);
    }
    return NULL;
}

struct error *value_planner_create(const struct value_options *options,
                                   struct declarations *declarations,
                                   struct value_planner **planner) {
    AUTO(value_planner_destroyp) struct value_planner *made = NEW(struct value_planner);
    made->shaper =
        (struct shaper){&made->arena, .redactions = options->redactions, .depth = options->depth};
    made->capture_max = options->capture_max;
    made->vectors = options->vectors;
    made->outputs = options->outputs;
    made->declarations = declarations;
    for (size_t i = 0; i < options->redactions.count; i++)
        if (!*options->redactions.items[i])
            return error_create("--redact needs the name of a parameter or member, or a glob");
    TRY(add_rules(made, declarations, RULE_BUFFER, options->buffers));
    TRY(add_rules(made, declarations, RULE_READ, options->reads));
    TRY(add_rules(made, declarations, RULE_READ_EXIT, options->exit_reads));
    TRY(add_rules(made, declarations, RULE_TAG, options->tags));
    TRY(add_rules(made, declarations, RULE_FAIL_IF, options->fail_ifs));
    TRY(filter_rules_init(&made->arena, declarations, options, &made->filters));
    VEC_FOREACH (rule, &made->filters.wheres)
        VEC_PUSH(&made->functions, rule->function.text);
    *planner = TAKE(made);
    return NULL;
}

static void file_values_destroy(struct file_values *values) {
    if (!values)
        return;
    shaper_deinit(&values->shaper);
    arena_deinit(&values->arena);
    free(values);
}

void value_planner_destroy(struct value_planner *planner) {
    if (!planner)
        return;
    MAP_FOREACH (slot, &planner->other_files)
        file_values_destroy(slot->value);
    map_deinit(&planner->other_files);
    vec_deinit(&planner->rules);
    filter_rules_deinit(&planner->filters);
    vec_deinit(&planner->functions);
    shaper_deinit(&planner->shaper);
    arena_deinit(&planner->arena);
    free(planner);
}

void value_planner_turn_to(struct value_planner *planner, const struct object *object) {
    if (object == planner->file)
        return;
    struct file_values before = {planner->arena, planner->shaper};
    map_put(&planner->other_files, (uintptr_t)planner->file, mem_copy(&before, sizeof before));
    AUTO_FREE struct file_values *next = map_remove(&planner->other_files, (uintptr_t)object);
    planner->file = object;
    planner->arena = next ? next->arena : (struct arena){0};
    planner->shaper = next
                          ? next->shaper
                          : (struct shaper){&planner->arena, .redactions = before.shaper.redactions,
                                            .depth = before.shaper.depth};
}

void value_planner_forget_file(struct value_planner *planner, const struct object *object) {
    value_planner_turn_to(planner, NULL);
    file_values_destroy(map_remove(&planner->other_files, (uintptr_t)object));
}

struct strings value_planner_functions(const struct value_planner *planner) {
    return (struct strings){planner->functions.items, planner->functions.count};
}

// ---- Value lists ----

static struct value_location without_vectors(struct arena *arena,
                                             const struct value_location *location) {
    struct value_location rest = location_refused(location->why, location->doubt);
    for (size_t i = 0; i < location->count; i++) {
        if (location->parts[i].kind == PART_VECTOR)
            rest.why = WHY_NO_VECTORS;
        else
            location_add(arena, &rest, location->parts[i]);
    }
    return rest;
}

static uint8_t integer_register(const struct value *value) {
    const struct part *part = value->location.parts;
    bool plain = value->shape->kind == SHAPE_INTEGER && !value->shape->bit_count &&
                 value->location.count == 1 && part->kind == PART_WORD && !part->offset &&
                 part->size >= value->shape->size && part->term->kind == TERM_REGISTER &&
                 !part->term->addend && part->term->reg != CPU_SP;
    return plain ? part->term->reg : CPU_NO_REGISTER;
}

// Settles what is read of a value whose shape and place are given.
static void settle(struct value_planner *planner, struct value *value) {
    if (!planner->vectors)
        value->location = without_vectors(&planner->arena, &value->location);
    const struct shape *shape = value->shape;
    bool holds_nothing = !shape->size || (shape->kind == SHAPE_RECORD && !shape->field_count);
    if (shape->kind == SHAPE_UNREADABLE || holds_nothing)
        value->location = (struct value_location){0};
    else if (!value->location.count)
        value->shape = shape_unreadable(&planner->shaper, location_why(&value->location));
    if (value->shape->kind == SHAPE_UNREADABLE)
        value->error = NULL;
    value->integer_register = integer_register(value);
}

static const struct go_records *go_records_for(const struct draft_list *draft) {
    struct shaper *shaper = &draft->planner->shaper;
    bool wanted = draft->tag.shape && draft->tag.shape->holds_interface;
    VEC_FOREACH (value, &draft->values)
        wanted |= value->shape->holds_interface;
    if (wanted && !shaper->go && object_go_version(draft->object))
        shaper->go = go_records_load(shaper->arena, draft->object);
    return wanted ? shaper->go : NULL;
}

static struct value_list *finish_list(struct draft_list *draft) {
    struct arena *arena = &draft->planner->arena;
    size_t count = draft->values.count, unnamed = 0;
    struct value *values = arena_alloc(arena, count * sizeof *values);
    const struct value **in_order = arena_alloc(arena, count * sizeof *in_order);
    VEC_FOREACH (value, &draft->values) {
        settle(draft->planner, value);
        unnamed += !value->name;
        if (value->name)
            value->key = shape_key(arena, value->name);
    }
    for (size_t i = 0, next_unnamed = 0, next_named = unnamed; i < count; i++) {
        struct value *value = &values[draft->values.items[i].name ? next_named++ : next_unnamed++];
        *value = draft->values.items[i];
        in_order[i] = value;
    }
    struct value_list *list = ARENA_NEW(arena, struct value_list);
    *list = (struct value_list){values,
                                count,
                                unnamed,
                                in_order,
                                .tests = ARENA_ITEMS(arena, &draft->tests),
                                .test_count = draft->tests.count,
                                .go = go_records_for(draft),
                                .redactions = draft->planner->shaper.redactions,
                                .capture_max = draft->planner->capture_max};
    if (draft->tag.shape) {
        settle(draft->planner, &draft->tag);
        list->tag = draft->tag_parameter >= 0 ? in_order[draft->tag_parameter]
                                              : arena_copy(arena, &draft->tag, sizeof draft->tag);
    }
    return list;
}

static bool has_value(const struct draft_list *draft, const char *name) {
    VEC_FOREACH (value, &draft->values)
        if (value->name && text_equal(value->name, name))
            return true;
    return false;
}

// Go gives `_` and unnamed parameters names such as `~p0`.
static const char *source_name(const struct variable *variable) {
    const char *name = variable->name;
    bool blank = name && variable->type->language == LANGUAGE_GO &&
                 (name[0] == '~' || text_equal(name, "_"));
    return name && *name && !blank ? name : NULL;
}

static void add_variable(struct draft_list *draft, const struct variable *variable,
                         struct value_location location, bool keyed) {
    struct shaper *shaper = &draft->planner->shaper;
    const char *name = source_name(variable);
    struct value value = {.type_name = variable->type->name ? variable->type->name : "?",
                          .shape = shaper_redacts(shaper, name)
                                       ? shape_unreadable(shaper, WHY_REDACTED)
                                       : shape_of(shaper, variable->type),
                          .location = location,
                          .type = variable->type};
    // The members of a C++ parameter pack share one name.
    if (name && has_value(draft, name))
        name = arena_format(shaper->arena, "%s#%zu", name, draft->values.count);
    value.name = keyed ? name : NULL;
    VEC_PUSH(&draft->values, value);
}

static void add_word(struct draft_list *draft, struct value_location location, const char *alias) {
    struct variable word = {alias, .type = &word_type};
    add_variable(draft, &word, location, false);
}

// ---- Arguments ----

static void make_buffer(struct draft_list *draft, const struct bound *pointer,
                        const struct bound *length) {
    static const struct type bytes = {.kind = TYPE_VOID};
    struct shaper *shaper = &draft->planner->shaper;
    struct value *value = &draft->values.items[pointer->parameter];
    value->spare = false;
    const struct type *element = bound_target(pointer);
    const struct term *address = bound_term(shaper->arena, pointer);
    const struct term *count = bound_term(shaper->arena, length);
    // The number of elements would give a redacted length away.
    value->shape = pointer->secret || length->secret
                       ? shape_unreadable(shaper, WHY_REDACTED)
                       : shape_of_buffer(shaper, element ? element : &bytes);
    value->location = (struct value_location){.why = address ? WHY_LENGTH : pointer->location.why};
    if (address && count) {
        value->location = location_of_word(shaper->arena, address);
        location_add(shaper->arena, &value->location,
                     (struct part){PART_WORD, 8, 8, .term = count});
    }
}

static void add_declared_buffers(struct draft_list *draft, const struct prototype *prototype,
                                 const struct call_locations *passed) {
    for (size_t i = 0; i < prototype->parameter_count; i++) {
        const struct variable *variable = &prototype->parameters[i], *count = variable->length;
        if (!count)
            continue;
        struct shaper *shaper = &draft->planner->shaper;
        struct bound pointer = {variable->type, .location = passed->parameters[i],
                                .secret = shaper_redacts(shaper, variable->name),
                                .parameter = (int)i};
        struct bound length = {count->type, .secret = shaper_redacts(shaper, count->name),
                               .location = passed->parameters[count - prototype->parameters]};
        if (bound_target(&pointer) && bound_is_integer(&length))
            make_buffer(draft, &pointer, &length);
    }
}

static struct error *apply_buffer(struct draft_list *draft, const struct scope *scope,
                                  const struct rule *rule, const struct bound *pointer) {
    struct bound length;
    TRY(expression_bind(scope, rule->length, &length));
    const struct type *element = bound_target(pointer);
    if (pointer->parameter < 0 || !draft->values.items || (!element && pointer->type != &word_type))
        return scanner_mistake(&rule->source, rule->value->at,
                               "'%s' is not a pointer parameter of %s", rule->value->name,
                               scope->subject->name);
    if (element && element->kind != TYPE_VOID && !shape_of(scope->shaper, element)->size)
        return scanner_mistake(&rule->source, rule->value->at,
                               "the size of what '%s' points at is unknown", rule->value->name);
    if (!bound_is_integer(&length))
        return scanner_mistake(&rule->source, rule->length->at, "the length must be an integer");
    make_buffer(draft, pointer, &length);
    return NULL;
}

// Until the call has filled the buffer, it holds nothing that is worth showing.
static void hide_unfilled_buffer(struct draft_list *draft, const struct bound *pointer) {
    if (pointer->parameter < 0 || !draft->values.items)
        return;
    struct value *value = &draft->values.items[pointer->parameter];
    value->shape = shape_before_filling(&draft->planner->shaper, value);
}

static struct error *apply_rule(struct draft_list *draft, const struct scope *scope,
                                const struct rule *rule) {
    struct bound bound;
    TRY(expression_bind(scope, rule->value, &bound));
    if (rule_is_for_exit(rule)) {
        hide_unfilled_buffer(draft, &bound);
        return NULL;
    }
    if (rule->kind == RULE_BUFFER)
        return apply_buffer(draft, scope, rule, &bound);
    bound.secret |= shaper_redacts(scope->shaper, rule->name);
    struct value value = {rule->name, .shape = bound_shape(scope, &bound),
                          .location = bound.location,
                          .type_name = bound.type->name ? bound.type->name : "?"};
    if (bound.stars)
        value.type_name = arena_format(scope->shaper->arena, "%s *", value.type_name);
    if (rule->kind == RULE_READ) {
        if (has_value(draft, rule->name))
            return scanner_mistake(&rule->source, rule->name_at,
                                   "%s already has a value called '%s'", scope->subject->name,
                                   rule->name);
        VEC_PUSH(&draft->values, value);
    } else if (!draft->tag.shape || rule_match(rule, scope->subject) == MATCH_EXACT) {
        draft->tag = value;
        draft->tag_parameter = bound.parameter;
    }
    return NULL;
}

// Go passes a generic function its types in a parameter that the source does not have.
static void drop_dictionary(struct draft_list *draft) {
    size_t kept = 0;
    for (size_t i = 0; i < draft->values.count; i++) {
        const struct value *value = &draft->values.items[i];
        if (draft->tag_parameter == (int)i)
            draft->tag_parameter = (int)kept;
        if (!value->name || !text_equal(value->name, ".dict"))
            draft->values.items[kept++] = *value;
        else if (draft->tag_parameter == (int)kept)
            draft->tag_parameter = -1;
    }
    draft->values.count = kept;
}

// Keeps the first error that the user should hear of.
static void note_error(struct error **first, struct error *error, enum name_match match) {
    if (error && !*first && match == MATCH_EXACT)
        *first = error;
    else if (error)
        error_destroy(error);
}

// For a function with no types, adds what Go's tables say of its arguments. Returns how many
// registers are to be shown instead. Options name registers, as `arg0` and so on.
static unsigned add_go_arguments(struct draft_list *draft, const struct value_subject *subject) {
    struct value_planner *planner = draft->planner;
    unsigned words = locate_word_count(subject->function);
    bool keeps_registers = subject->function->language != LANGUAGE_GO;
    for (unsigned i = 0; i < words && planner->shaper.redactions.count; i++)
        keeps_registers |=
            shaper_redacts(&planner->shaper, arena_format(&planner->arena, "arg%u", i));
    VEC_FOREACH (rule, &planner->rules)
        keeps_registers |= rule->kind != RULE_FAIL_IF && rule_match(rule, subject) != MATCH_NONE;
    if (keeps_registers)
        return words;
    struct go_arguments found = go_arguments_from_tables(&planner->shaper, subject);
    for (size_t i = 0; i < found.count; i++)
        VEC_PUSH(&draft->values, found.values[i]);
    return found.registers;
}

static struct value_list *plan_arguments(struct value_planner *planner,
                                         const struct value_subject *subject,
                                         const struct function_locations *located,
                                         struct error **error) {
    AUTO(draft_list_deinit) struct draft_list draft = {planner, .object = subject->object};
    const struct prototype *prototype = subject->prototype;
    for (size_t i = 0; prototype && i < prototype->parameter_count; i++)
        add_variable(&draft, &located->parameters[i], located->passed.parameters[i], true);
    if (prototype)
        add_declared_buffers(&draft, prototype, &located->passed);
    unsigned words = prototype ? 0 : add_go_arguments(&draft, subject);
    for (unsigned i = 0; i < words; i++) {
        add_word(&draft, locate_word(&planner->arena, subject->function, NULL, i),
                 arena_format(&planner->arena, "arg%u", i));
        VEC_LAST(&draft.values).spare = true;
    }

    VEC_FOREACH (rule, &planner->rules) {
        enum name_match match = rule_match(rule, subject);
        struct scope scope = {&planner->shaper, subject, prototype ? &located->passed : NULL,
                              .source = &rule->source};
        if (match != MATCH_NONE && rule->kind != RULE_FAIL_IF && rule->kind != RULE_READ_EXIT)
            note_error(error, apply_rule(&draft, &scope, rule), match);
    }
    drop_dictionary(&draft);
    struct value_list *list = finish_list(&draft);
    if (planner->filters.wheres.count || planner->filters.unders.count) {
        struct function_filter *filter = ARENA_NEW(&planner->arena, struct function_filter);
        struct scope scope = {&planner->shaper, subject,
                              .passed = prototype ? &located->passed : NULL};
        error_keep_first(error, filter_rules_bind(&planner->filters, scope, filter));
        list->filter = filter;
    }
    return list;
}

// ---- Results ----

static void plan_outputs(struct value_planner *planner, struct output_draft *outputs,
                         struct error **error) {
    outputs_begin(outputs);
    VEC_FOREACH (rule, &planner->rules) {
        enum name_match match =
            rule_is_for_exit(rule) ? rule_match(rule, outputs->subject) : MATCH_NONE;
        if (match != MATCH_NONE)
            note_error(error, outputs_add_rule(outputs, rule), match);
    }
    if (planner->outputs && outputs->subject->coroutine.part != COROUTINE_BODY)
        outputs_add_parameters(outputs);
    VEC_FOREACH (output, &outputs->all)
        settle(planner, &output->value);
}

// Also adds to `arguments` what the entry must do for the exit.
static const struct value_list *plan_results(struct value_planner *planner,
                                             const struct value_subject *subject,
                                             const struct function_locations *located,
                                             const struct poll_draft *poll,
                                             struct value_list *arguments, struct error **error) {
    AUTO(draft_list_deinit) struct draft_list draft = {planner, .object = subject->object};
    const struct prototype *prototype = subject->prototype;
    for (size_t i = 0; prototype && i < prototype->result_count; i++)
        add_variable(&draft, &prototype->results[i], located->passed.results[i], false);
    if (!prototype)
        add_word(&draft, locate_result_word(&planner->arena), NULL);

    AUTO(output_draft_deinit)
    struct output_draft outputs = {&planner->shaper,
                                   planner->declarations,
                                   subject,
                                   prototype ? &located->passed : NULL,
                                   arguments,
                                   .results = draft.values.items,
                                   .result_count = draft.values.count};
    if (poll->promise.shape)
        outputs_add(&outputs, OUTPUT_PROMISE, poll->promise);
    plan_outputs(planner, &outputs, error);
    draft.outputs = &outputs;

    struct value *last = draft.values.count ? &VEC_LAST(&draft.values) : NULL;
    if (last && last->shape->type)
        last->error = last->shape->error
                          ? last->shape
                          : shape_of_result_error(&planner->shaper, last->shape->type);
    VEC_FOREACH (rule, &planner->rules) {
        enum name_match match = rule_match(rule, subject);
        if (rule->kind != RULE_FAIL_IF || match == MATCH_NONE ||
            (last && last->shape->kind == SHAPE_UNREADABLE))
            continue;
        // The loader has private copies of some calls, which leave the program's errno alone.
        if (rule->of_errno && object_is_runtime(subject->object) && !subject->function->exported)
            match = MATCH_GLOB;
        struct failure_test test;
        struct error *mistake = rule->of_errno
                                    ? rule_errno_test(rule, subject, outputs.error_number, &test)
                                    : rule_failure_test(rule, subject, last, prototype, &test);
        if (!mistake)
            VEC_PUSH(&draft.tests, test);
        note_error(error, mistake, match);
    }
    struct value_list *list = finish_list(&draft);
    polls_add_reads(poll, &outputs, list);
    outputs_finish(&outputs, list);
    return list;
}

// ---- Functions and checkpoints ----

struct error *values_plan(struct value_planner *planner, const struct value_subject *subject,
                          struct function_values **values) {
    struct error *error = NULL;
    struct function_locations located = {.parameters = NULL};
    planner->shaper.debug_info = subject->debug_info;
    planner->shaper.object = subject->object;
    struct value_subject shared = *subject;
    if (subject->folding)
        shared.prototype = folded_prototype(&planner->arena, subject->prototype, subject->folding);
    subject = &shared;
    if (subject->prototype)
        located = gate_function(&planner->arena, subject);
    if (subject->folding)
        folded_withhold(&planner->shaper, subject->prototype, subject->folding, &located.passed);
    struct poll_draft poll = polls_locate(&planner->shaper, &shared, &located);
    *values = ARENA_NEW(&planner->arena, struct function_values);
    (*values)->planner = planner;
    (*values)->prototype = subject->prototype;
    struct value_list *arguments = plan_arguments(planner, subject, &located, &error);
    (*values)->arguments = arguments;
    (*values)->results = plan_results(planner, subject, &located, &poll, arguments, &error);
    return error;
}

const struct prototype *values_prototype(const struct function_values *values) {
    return values->prototype;
}

bool values_have_frame(const struct function_values *values) {
    return values->arguments->poll;
}

bool values_have_outputs(const struct function_values *values) {
    return values->results->extra_count;
}

const struct function_filter *values_filter(const struct function_values *values) {
    return values->arguments->filter;
}

struct error *value_planner_check_filters(struct value_planner *planner) {
    return filter_rules_check(&planner->filters);
}

struct register_set values_argument_registers(const struct function_values *values) {
    struct register_set registers = value_list_registers(values->arguments);
    if (values->arguments->filter)
        test_add_registers(values->arguments->filter->test, &registers);
    return registers;
}

struct register_set values_result_registers(const struct function_values *values) {
    return value_list_registers(values->results);
}

static const struct capture *capture(struct value_planner *planner, const struct value_list *list,
                                     uint64_t address, const struct register_view *view) {
    struct capture_layout layout = {list, *view, address};
    return reads_compile(&planner->shaper, &layout, planner->capture_max);
}

const struct capture *values_capture_arguments(struct function_values *values, uint64_t address,
                                               const struct register_view *view) {
    return capture(values->planner, values->arguments, address, view);
}

const struct capture *values_capture_result(struct function_values *values, uint64_t address,
                                            const struct register_view *view) {
    return capture(values->planner, values->results, address, view);
}

const struct capture *values_capture_mark(struct value_planner *planner,
                                          const struct value_subject *subject,
                                          const struct mark_point *point, struct mark_values wanted,
                                          struct mark_value_fit *fits) {
    AUTO(draft_list_deinit) struct draft_list draft = {planner, .object = subject->object};
    planner->shaper.debug_info = subject->debug_info;
    planner->shaper.object = subject->object;
    const struct usdt_probe *probe = point->usdt;
    for (size_t i = 0; probe && i < probe->argument_count; i++) {
        const struct usdt_argument *argument = &probe->arguments[i];
        struct variable word = {arena_format(&planner->arena, "arg%zu", i), .type = argument->type};
        add_variable(&draft, &word,
                     gate_usdt_argument(&planner->arena, subject, probe->address, argument), false);
    }
    for (size_t i = 0; i < wanted.count; i++) {
        struct value value = {wanted.items[i].name, .type_name = "?",
                              .shape = shape_unreadable(&planner->shaper, WHY_OPTIMIZED_OUT)};
        struct error *mistake =
            mark_value_bind(&planner->shaper, subject, point, &wanted.items[i], &value);
        fits[i].somewhere |= !mistake;
        if (!mistake || !probe)
            VEC_PUSH(&draft.values, value);
        error_keep_first(&fits[i].mistake, mistake);
    }
    struct register_view view = register_view_unmoved();
    return capture(planner, finish_list(&draft), point->address, &view);
}

struct error *values_capture_inlined(struct value_planner *planner,
                                     const struct value_subject *subject, uint64_t address,
                                     const struct capture **result) {
    planner->shaper.debug_info = subject->debug_info;
    planner->shaper.object = subject->object;
    struct function_locations located = gate_inlined(&planner->arena, subject, address);
    struct error *error = NULL;
    struct register_view view = register_view_unmoved();
    *result = capture(planner, plan_arguments(planner, subject, &located, &error), address, &view);
    return error;
}
