#include "values/draft_list.h"

#include "base/text.h"
#include "runtimes/go_runtime.h"

void draft_list_deinit(struct draft_list *draft) {
    vec_deinit(&draft->values);
    vec_deinit(&draft->tests);
}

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

void value_settle(struct value_planner *planner, struct value *value) {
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

struct value_list *draft_list_finish(struct draft_list *draft) {
    struct arena *arena = &draft->planner->arena;
    size_t count = draft->values.count, unnamed = 0;
    struct value *values = arena_alloc(arena, count * sizeof *values);
    const struct value **in_order = arena_alloc(arena, count * sizeof *in_order);
    VEC_FOREACH (value, &draft->values) {
        value_settle(draft->planner, value);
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
        value_settle(draft->planner, &draft->tag);
        list->tag = draft->tag_parameter >= 0 ? in_order[draft->tag_parameter]
                                              : arena_copy(arena, &draft->tag, sizeof draft->tag);
    }
    return list;
}

bool draft_list_has(const struct draft_list *draft, const char *name) {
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

void draft_list_add_variable(struct draft_list *draft, const struct variable *variable,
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
    if (name && draft_list_has(draft, name))
        name = arena_format(shaper->arena, "%s#%zu", name, draft->values.count);
    value.name = keyed ? name : NULL;
    VEC_PUSH(&draft->values, value);
}

void draft_list_add_word(struct draft_list *draft, struct value_location location,
                         const char *alias) {
    struct variable word = {alias, .type = &word_type};
    draft_list_add_variable(draft, &word, location, false);
}
