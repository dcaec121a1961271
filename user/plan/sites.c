#include "plan/sites.h"

#include <xxhash.h>

#include "code/cfg.h"
#include "elf/usdt.h"
#include "plan/site_filters.h"
#include "runtimes/go_runtime.h"
#include "values/routines.h"

struct site_draft site_begin(enum site_kind kind, const struct probe_point *point) {
    struct site_spec spec = {
        .frame_register = point->view.holder[CPU_SP],
        .frame_offset = point->view.stack_offset,
        .condition = point->condition,
    };
    return (struct site_draft){
        .site = {.kind = kind, .address = point->address, .stepped = point->stepped, .spec = spec},
        .g = point->view.holder[GO_G_REGISTER],
    };
}

struct probe_point site_point_unmoved(uint64_t address) {
    return (struct probe_point){
        .address = address, .view = register_view_unmoved(), .condition = CONDITION_ALWAYS};
}

bool site_point_at(struct planned_file *file, uint64_t address, struct probe_point *point) {
    *point = site_point_unmoved(address);
    uint64_t offset;
    return object_code_offset(file->object, address, &offset) &&
           code_is_instruction(file->code, address, &point->stepped) &&
           code_takes_probe(file->code, address);
}

void ops_find_goroutine(struct op_list *ops, uint8_t g, const struct planned_file *file) {
    struct op_label system_stack = ops_label(ops);
    ops_load(ops, SLOT_GOROUTINE, g, file->goroutine_id_offset, sizeof(uint64_t));
    ops_jump_if(ops, SLOT_GOROUTINE, 0, system_stack);
    ops_load(ops, OPS_TEMPORARY, g, GO_STACK_TOP_OFFSET, sizeof(uint64_t));
    ops_subtract(ops, SLOT_FRAME, SLOT_FRAME, OPS_TEMPORARY);
    ops_place_label(ops, system_stack);
}

void site_in_goroutine(struct site_draft *draft, struct planned_file *file) {
    draft->site.go = true;
    planner_goroutine_id_offset(file);
    ops_find_goroutine(&draft->ops, draft->g, file);
}

static void add_capture(struct site_draft *draft, const struct capture *capture) {
    for (size_t i = 0; draft->ops.ops.count && i < capture->op_count; i++)
        ops_add(&draft->ops, capture->ops[i]);
    draft->site.spec.register_count = capture->register_count;
    if (capture->vectors)
        draft->site.spec.flags |= SITE_VECTORS;
}

// The kernel's table of operations holds each distinct read list once.
static void count_ops(struct planner *planner, const struct site *site) {
    size_t count = site->spec.op_count + site->filter.op_count;
    if (!count)
        return;
    uint64_t digest = XXH3_64bits(site->ops, count * sizeof *site->ops);
    if (!map_get(&planner->read_lists, digest))
        planner->op_count += count;
    map_put(&planner->read_lists, digest, planner);
    AUTO(vec_deinit) routine_list routines = {0};
    routines_find_new(site->ops, site->spec.op_count, &planner->read_lists, &routines);
    VEC_FOREACH (routine, &routines)
        planner->op_count += (*routine)->op_count;
}

static void append_filter_list(struct arena *arena, struct site *site, const struct op_list *list) {
    size_t own = site->spec.op_count;
    struct read_op *ops = arena_alloc(arena, (own + list->ops.count) * sizeof *ops);
    if (own)
        memcpy(ops, site->ops, own * sizeof *ops);
    memcpy(ops + own, list->ops.items, list->ops.count * sizeof *ops);
    site->ops = ops;
}

struct site *site_finish(struct planner *planner, const struct planned_file *file,
                         struct site_draft *draft) {
    const struct capture *capture = draft->site.capture;
    op_list_resolve(&draft->ops);
    if (capture)
        add_capture(draft, capture);
    AUTO(op_list_deinit) struct op_list filter_list = {0};
    site_add_filter(planner, file, draft, &filter_list);

    struct site *site = arena_copy(&planner->arena, &draft->site, sizeof *site);
    site->id = planner->site_count++;
    object_code_offset(file->object, site->address, &site->offset);
    // The kernel refuses probes on one instruction that disagree about its semaphore.
    const struct usdt_probe *usdt = map_get(&file->semaphores, site->address);
    site->semaphore_offset = usdt ? usdt->semaphore_offset : 0;
    site->semaphore_alias = usdt ? usdt->semaphore_alias : 0;
    if (draft->ops.ops.count) {
        site->ops = ARENA_ITEMS(&planner->arena, &draft->ops.ops);
        site->spec.op_count = draft->ops.ops.count;
    } else if (capture) {
        site->ops = capture->ops;
        site->spec.op_count = capture->op_count;
    }
    if (filter_list.ops.count)
        append_filter_list(&planner->arena, site, &filter_list);
    op_list_deinit(&draft->ops);
    count_ops(planner, site);
    return site;
}

struct site_list site_list_copy(struct planner *planner, const site_vec *sites) {
    return (struct site_list){sites->count ? ARENA_ITEMS(&planner->arena, sites) : NULL,
                              sites->count};
}

struct site_list site_list_without_calls(struct planner *planner, const struct planned_file *file,
                                         struct site_list sites) {
    AUTO(vec_deinit) site_vec kept = {0};
    for (size_t i = 0; i < sites.count; i++) {
        const struct site *site = sites.items[i];
        struct instruction instruction = instruction_at(file->object, site->address);
        if (!instruction_is_call(&instruction))
            VEC_PUSH(&kept, site);
        else if (site->mark_name)
            planner_skip(planner, file, site->mark_name,
                         "it is on a call, where a probe can kill a process with a shadow stack");
    }
    return site_list_copy(planner, &kept);
}
