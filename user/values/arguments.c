#include "values/arguments.h"

#include "base/text.h"
#include "values/draft_list.h"
#include "values/go_arguments.h"
#include "values/outputs/outputs.h"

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
        if (draft_list_has(draft, rule->name))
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

struct value_list *arguments_plan(struct value_planner *planner,
                                  const struct value_subject *subject,
                                  const struct function_locations *located, struct error **error) {
    AUTO(draft_list_deinit) struct draft_list draft = {planner, .object = subject->object};
    const struct prototype *prototype = subject->prototype;
    for (size_t i = 0; prototype && i < prototype->parameter_count; i++)
        draft_list_add_variable(&draft, &located->parameters[i], located->passed.parameters[i],
                                true);
    if (prototype)
        add_declared_buffers(&draft, prototype, &located->passed);
    unsigned words = prototype ? 0 : add_go_arguments(&draft, subject);
    for (unsigned i = 0; i < words; i++) {
        draft_list_add_word(&draft, locate_word(&planner->arena, subject->function, NULL, i),
                            arena_format(&planner->arena, "arg%u", i));
        VEC_LAST(&draft.values).spare = true;
    }

    VEC_FOREACH (rule, &planner->rules) {
        enum name_match match = rule_match(rule, subject);
        struct scope scope = {&planner->shaper, subject, prototype ? &located->passed : NULL,
                              .source = &rule->source};
        if (match != MATCH_NONE && rule->kind != RULE_FAIL_IF && rule->kind != RULE_READ_EXIT)
            keep_rule_error(error, apply_rule(&draft, &scope, rule), match);
    }
    drop_dictionary(&draft);
    struct value_list *list = draft_list_finish(&draft);
    if (planner->filters.wheres.count || planner->filters.unders.count) {
        struct function_filter *filter = ARENA_NEW(&planner->arena, struct function_filter);
        struct scope scope = {&planner->shaper, subject,
                              .passed = prototype ? &located->passed : NULL};
        error_keep_first(error, filter_rules_bind(&planner->filters, scope, filter));
        list->filter = filter;
    }
    return list;
}
