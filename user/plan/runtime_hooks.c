#include "plan/runtime_hooks.h"

#include "plan/exception_reads.h"
#include "plan/sites.h"
#include "runtimes/go_runtime.h"
#include "runtimes/go_scheduler.h"

enum {
    GO_VALUE_SIZE = 32, // the largest that is described: runtime.TypeAssertionError
};

struct hook_maker {
    struct planner *planner;
    struct planned_file *file;
    site_vec sites;
};

static void add_site(struct hook_maker *maker, struct site_draft *draft) {
    VEC_PUSH(&maker->sites, site_finish(maker->planner, maker->file, draft));
}

static struct throw_capture *attach_hook(struct hook_maker *maker, struct site_draft *draft) {
    struct throw_capture *throw_capture = ARENA_NEW(&maker->planner->arena, struct throw_capture);
    draft->site.throw_capture = throw_capture;
    return throw_capture;
}

// Where each call of the function passes once, with these registers still to be had; or NULL.
static const struct probe_point *find_entry(struct planned_file *file,
                                            const struct function *function, uint32_t registers) {
    if (!function)
        return NULL;
    struct code_request request = {
        .arguments.general = registers,
        .hazards = HAZARD_ALWAYS | HAZARD_FORBIDDEN | HAZARD_SHADOW_STACK, // for any process
    };
    const struct code_plan *plan;
    AUTO(error_destroyp)
    struct error *error = code_plan_function(file->code, function, &request, &plan);
    return error ? NULL : &plan->entry;
}

// Where the function's own code defeats the planner, its first instruction will do.
static bool find_named_entry(struct planned_file *file, const char *symbol,
                             struct probe_point *point) {
    const struct function *function = object_find_function(file->object, symbol);
    const struct probe_point *entry = find_entry(file, function, 0);
    if (entry)
        *point = *entry;
    return entry || (function && site_point_at(file, function->address, point));
}

// ---- C, C++ and Rust ----

static void add_stack_switch(struct hook_maker *maker, const struct stack_switch *jump) {
    static const enum site_kind KINDS[] = {
        [SWITCH_STACK] = SITE_KIND_SWITCH,
        [SWITCH_LONGJMP] = SITE_KIND_LONGJMP,
        [SWITCH_UNWIND] = SITE_KIND_UNWIND,
    };
    struct probe_point point = site_point_unmoved(jump->address);
    point.stepped = true; // no kernel emulates an instruction that loads the stack pointer
    struct site_draft draft = site_begin(KINDS[jump->kind], &point);
    ops_operand(&draft.ops, SLOT_TARGET, &jump->stack);
    if (jump->kind == SWITCH_UNWIND)
        ops_read_exception(&draft.ops, &jump->exception, attach_hook(maker, &draft));
    add_site(maker, &draft);
}

// glibc unwinds a cancelled thread through the second; musl calls the first.
static void add_thread_exits(struct hook_maker *maker) {
    static const char *const FUNCTIONS[] = {"pthread_exit", "_Unwind_ForcedUnwind"};
    for (size_t i = 0; i < ARRAY_SIZE(FUNCTIONS); i++) {
        struct probe_point point;
        if (find_named_entry(maker->file, FUNCTIONS[i], &point)) {
            struct site_draft draft = site_begin(SITE_KIND_THREAD_EXIT, &point);
            add_site(maker, &draft);
        }
    }
}

// ---- Go ----

static void read_panic_value(struct hook_maker *maker, struct site_draft *draft,
                             const struct register_view *view) {
    enum {
        TEXT = OPS_FIRST_FREE_SLOT,
        LENGTH
    };
    struct op_list *ops = &draft->ops;
    struct throw_capture *throw_capture = attach_hook(maker, draft);
    uint8_t value = view->holder[GO_PANIC_VALUE_REGISTER];
    throw_capture->go_types = go_types_address(maker->file->object);
    if (throw_capture->go_types)
        throw_capture->go_records = object_bytes(maker->file->object, throw_capture->go_types);
    throw_capture->go_type_register = view->holder[GO_PANIC_TYPE_REGISTER];
    draft->site.spec.register_count = CPU_REGISTER_COUNT;

    throw_capture->ops[THROW_PART_GO_VALUE] =
        ops_add(ops, (struct read_op){.code = READ_BYTES, .a = value, .size = GO_VALUE_SIZE}) + 1;
    ops_load(ops, TEXT, value, 0, sizeof(uint64_t));
    ops_load(ops, LENGTH, value, sizeof(uint64_t), sizeof(uint64_t));
    ops_budget(ops, THROW_TEXT_LIMIT);
    throw_capture->ops[THROW_PART_GO_TEXT] =
        ops_add(ops, (struct read_op){READ_ARRAY, 0, TEXT, LENGTH, 1, 0}) + 1;
}

static void add_go_entry(struct hook_maker *maker, enum site_kind kind, const char *name) {
    struct planned_file *file = maker->file;
    uint32_t registers = 1U << GO_G_REGISTER;
    if (kind == SITE_KIND_GO_PANIC)
        registers |= 1U << GO_PANIC_TYPE_REGISTER | 1U << GO_PANIC_VALUE_REGISTER;
    const struct probe_point *entry =
        find_entry(file, object_find_function(file->object, name), registers);
    if (!entry)
        return;
    struct site_draft draft = site_begin(kind, entry);
    site_in_goroutine(&draft, file);
    if (kind == SITE_KIND_GO_PANIC)
        read_panic_value(maker, &draft, &entry->view);
    add_site(maker, &draft);
}

// `recovery` runs on the system stack, and ends by passing gogo, on the stack, the context in which
// the goroutine goes on.
static void add_go_recovery(struct hook_maker *maker) {
    enum {
        CONTEXT = OPS_FIRST_FREE_SLOT,
        G
    };
    struct planned_file *file = maker->file;
    const struct function *recovery = object_find_function(file->object, "runtime.recovery");
    const struct function *gogo = object_find_function(file->object, "runtime.gogo");
    size_t count = 0;
    const uint64_t *calls =
        recovery && gogo ? code_calls_to(file->code, recovery, gogo, &count) : NULL;
    for (size_t i = 0; i < count; i++) {
        struct probe_point point;
        if (!site_point_at(file, calls[i], &point))
            continue;
        struct site_draft draft = site_begin(SITE_KIND_GO_RECOVER, &point);
        ops_load(&draft.ops, CONTEXT, CPU_SP, 0, sizeof(uint64_t));
        ops_load(&draft.ops, SLOT_FRAME, CONTEXT, GO_GOBUF_SP_OFFSET, sizeof(uint64_t));
        ops_load(&draft.ops, G, CONTEXT, GO_GOBUF_G_OFFSET, sizeof(uint64_t));
        draft.g = G;
        site_in_goroutine(&draft, file);
        add_site(maker, &draft);
    }
}

// A `go` statement ends, on the system stack, by passing the new goroutine to runqput. Until then
// it can't run, so this event comes before any of its own.
static void add_go_statement(struct hook_maker *maker) {
    enum {
        CREATOR = OPS_FIRST_FREE_SLOT
    };
    struct planned_file *file = maker->file;
    const struct function *newproc = object_find_function(file->object, "runtime.newproc.func1");
    const struct function *runqput = object_find_function(file->object, "runtime.runqput");
    size_t count = 0;
    const uint64_t *calls =
        newproc && runqput ? code_calls_to(file->code, newproc, runqput, &count) : NULL;
    struct go_offsets offsets;
    struct probe_point point;
    AUTO(error_destroyp) struct error *error = go_offsets_find(file->debug_info, &offsets);
    if (error || count != 1 || !site_point_at(file, calls[0], &point)) {
        notice(maker->planner->options.notices, NOTICE_INFO,
               "tags will not pass through the `go` statements of %s: %s",
               object_path(file->object),
               error ? error_message(error) : "its runtime starts goroutines in an unknown way");
        return;
    }
    struct site_draft draft = site_begin(SITE_KIND_GO_START, &point);
    uint8_t started = arch_go_convention.arguments.items[1];
    ops_move(&draft.ops, SLOT_FRAME, started, 0);
    ops_load(&draft.ops, SLOT_TARGET, started, offsets.id, sizeof(uint64_t));
    ops_load(&draft.ops, CREATOR, GO_G_REGISTER, offsets.m, sizeof(uint64_t));
    ops_load(&draft.ops, CREATOR, CREATOR, offsets.m_goroutine, sizeof(uint64_t));
    ops_load(&draft.ops, SLOT_GOROUTINE, CREATOR, offsets.id, sizeof(uint64_t));
    add_site(maker, &draft);
}

struct site_list runtime_hooks_plan(struct planner *planner, struct planned_file *file) {
    struct hook_maker maker = {.planner = planner, .file = file};
    size_t count;
    const struct stack_switch *switches = code_stack_switches(file->code, &count);
    for (size_t i = 0; i < count; i++)
        if (code_takes_probe(file->code, switches[i].address))
            add_stack_switch(&maker, &switches[i]);
    add_thread_exits(&maker);
    if (object_go_version(file->object) >= GO_FIRST_REGISTER_ABI) {
        add_go_entry(&maker, SITE_KIND_GO_PANIC, "runtime.gopanic");
        add_go_entry(&maker, SITE_KIND_GO_FATAL, "runtime.fatalpanic");
        add_go_entry(&maker, SITE_KIND_GO_EXIT, "runtime.Goexit");
        add_go_recovery(&maker);
        if (planner->options.values.tags.count)
            add_go_statement(&maker);
    }
    struct site_list hooks = site_list_copy(planner, &maker.sites);
    vec_deinit(&maker.sites);
    return hooks;
}
