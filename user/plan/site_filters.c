#include "plan/site_filters.h"

#include "values/expressions/test.h"

enum {
    UNREADABLE_NOTICES = 3, // later ones go to the log alone
};

static enum filter_role role_of(enum site_kind kind) {
    switch (kind) {
    case SITE_KIND_ENTRY:
        return FILTER_AT_ENTRY;
    case SITE_KIND_URETPROBE:
    case SITE_KIND_RETURN:
    case SITE_KIND_TAIL_CALL:
        return FILTER_AT_EXIT;
    case SITE_KIND_INDIRECT_JUMP:
        return FILTER_AT_POSSIBLE_EXIT;
    case SITE_KIND_MARK:
        return FILTER_AT_MARK;
    case SITE_KIND_SWITCH:
        return FILTER_AT_SWITCH;
    case SITE_KIND_LONGJMP:
        return FILTER_AT_LONGJMP;
    case SITE_KIND_UNWIND:
        return FILTER_AT_UNWIND;
    case SITE_KIND_GO_RECOVER:
        return FILTER_AT_GO_RECOVER;
    default:
        return FILTER_NOWHERE;
    }
}

static void add_test(struct planner *planner, struct site *site,
                     const struct function_filter *filter, struct op_list *list) {
    test_compile(filter->test, site->capture->layout, list);
    // Only the list finds the goroutine, by which the call's exit will be known.
    if (!site->go)
        site->filter.quick = test_make_quick(filter->test, &site->capture->layout->view);
    struct register_set registers = {0};
    test_add_registers(filter->test, &registers);
    if (registers.vector && planner->options.values.vectors)
        site->filter.flags |= FILTER_VECTORS;
    const char *why = filter->unreadable;
    if (registers.vector && !planner->options.values.vectors)
        why = WHY_NO_VECTORS;
    if (why)
        notice(planner->options.notices,
               planner->unreadable_told++ < UNREADABLE_NOTICES ? NOTICE_INFO : NOTICE_DETAIL,
               "--where: an operand can't be read in %s (%s), so the calls that need it are kept",
               site->function ? site->function->name : site->mark_name, why);
}

void site_add_filter(struct planner *planner, const struct planned_file *file,
                     struct site_draft *draft, struct op_list *list) {
    const struct value_options *options = &planner->options.values;
    struct site *site = &draft->site;
    enum filter_role role = role_of(site->kind);
    if (!value_options_filter(options) || role == FILTER_NOWHERE)
        return;
    const struct function_filter *filter = site->function  ? site->function->filter
                                           : site->capture ? site->capture->layout->list->filter
                                                           : NULL;
    site->filter.role = options->unders.count || filter ? role : FILTER_NOWHERE;
    if (!site->function && role != FILTER_AT_MARK)
        return;
    if (filter && filter->test)
        site->filter.flags |= FILTER_WHERE;
    if (options->unders.count)
        site->filter.flags |= filter && filter->root ? FILTER_ROOT : FILTER_BENEATH;
    if (!site->filter.flags)
        return;

    site->filter.function = site->function ? site->function->id : 0;
    if (role == FILTER_AT_ENTRY)
        site->filter.address = (uint32_t)site->function->function->address;
    if (role == FILTER_AT_ENTRY && site->function->uretprobe)
        site->filter.return_site = site->function->uretprobe->id;
    if (site->go)
        ops_find_goroutine(list, draft->g, file);
    if (filter && filter->test && (role == FILTER_AT_ENTRY || role == FILTER_AT_MARK))
        add_test(planner, site, filter, list);
    op_list_resolve(list);
    site->filter.op_count = list->ops.count;
}
