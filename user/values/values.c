#include "values/values.h"

#include "format/names.h"
#include "values/arguments.h"
#include "values/draft_list.h"
#include "values/locations/folded.h"
#include "values/outputs/outputs.h"
#include "values/polls.h"
#include "values/reads.h"
#include "values/shapes/rust_errors.h"

struct function_values {
    struct value_planner *planner;
    const struct prototype *prototype;
    const struct value_list *arguments, *results;
};

// ---- Results ----

static void plan_outputs(struct value_planner *planner, struct output_draft *outputs,
                         struct error **error) {
    outputs_begin(outputs);
    VEC_FOREACH (rule, &planner->rules) {
        enum name_match match =
            rule_is_for_exit(rule) ? rule_match(rule, outputs->subject) : MATCH_NONE;
        if (match != MATCH_NONE)
            keep_rule_error(error, outputs_add_rule(outputs, rule), match);
    }
    if (planner->outputs && outputs->subject->coroutine.part != COROUTINE_BODY)
        outputs_add_parameters(outputs);
    VEC_FOREACH (output, &outputs->all)
        value_settle(planner, &output->value);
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
        draft_list_add_variable(&draft, &prototype->results[i], located->passed.results[i], false);
    if (!prototype)
        draft_list_add_word(&draft, locate_result_word(&planner->arena), NULL);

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
        keep_rule_error(error, mistake, match);
    }
    struct value_list *list = draft_list_finish(&draft);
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
    struct value_list *arguments = arguments_plan(planner, subject, &located, &error);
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
        draft_list_add_variable(
            &draft, &word, gate_usdt_argument(&planner->arena, subject, probe->address, argument),
            false);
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
    return capture(planner, draft_list_finish(&draft), point->address, &view);
}

struct error *values_capture_inlined(struct value_planner *planner,
                                     const struct value_subject *subject, uint64_t address,
                                     const struct capture **result) {
    planner->shaper.debug_info = subject->debug_info;
    planner->shaper.object = subject->object;
    struct function_locations located = gate_inlined(&planner->arena, subject, address);
    struct error *error = NULL;
    struct register_view view = register_view_unmoved();
    *result = capture(planner, arguments_plan(planner, subject, &located, &error), address, &view);
    return error;
}
