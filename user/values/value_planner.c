#include "values/value_planner.h"

// What has been planned for one file.
struct file_values {
    struct arena arena;
    struct shaper shaper;
};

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
