#include "plan/function_sites.h"

#include "base/text.h"
#include "code/cfg.h"
#include "plan/go_prototypes.h"
#include "plan/sites.h"
#include "plan/tail_callees.h"
#include "runtimes/go_runtime.h"
#include "select/own_code.h"
#include "values/expressions/test.h"

enum {
    MAX_TAIL_CALLEES = 8 // of one function, in which its exits are probed
};

struct function_maker {
    struct planner *planner;
    struct planned_file *file;
    const struct code_request *process; // the part of each request that describes the process
    const struct choice *choice;
    const function_list *wholes;
    const struct chosen_functions *chosen;

    struct function_plan *plan;
    struct function_values *values;
    const struct code_plan *code;
    frame_store_list frame_stores;
};

// ---- Types ----

static const struct prototype *find_declared(const struct function_maker *maker,
                                             enum declaration_source source) {
    struct declarations *declarations = maker->planner->declarations;
    const struct function *function = maker->choice->function;
    const struct prototype *prototype = NULL;
    // Headers and the table are C, so they say nothing of a C++ overload with the same name.
    if (source == DECLARED_BY_SIGNATURE || function->language == LANGUAGE_C)
        prototype = declarations_find(declarations, source, maker->choice->name);
    for (size_t i = 0; !prototype && i < function->symbols.count; i++)
        prototype = declarations_find(declarations, source, function->symbols.items[i]);
    return prototype;
}

static const struct prototype *find_in_headers(const struct function_maker *maker) {
    struct object *object = maker->file->object;
    const struct prototype *prototype = find_declared(maker, DECLARED_BY_HEADER);
    // Any other file's `read` may be a function of its own, with other parameters.
    if (!prototype && (object_is_runtime(object) || object_holds_libc(object)))
        prototype = find_declared(maker, DECLARED_BY_LIBC);
    return prototype;
}

// The runtime's DWARF is large and compressed, so it is read only for what has no other types and
// was asked for.
static const struct prototype *describe(struct function_maker *maker) {
    struct debug_info *info = maker->file->debug_info;
    const struct function *function = maker->choice->function;
    const struct prototype *prototype = find_declared(maker, DECLARED_BY_SIGNATURE);
    if (object_is_runtime(maker->file->object)) {
        prototype = prototype ?: find_in_headers(maker);
        if (prototype || maker->choice->reason == CHOSEN_AS_IMPORT)
            return prototype;
    }
    maker->plan->position = function_position(maker->file->object, info, function);
    // What a library inlined of its own functions hides none of the program's calls.
    if (!maker->plan->program_calls_only)
        maker->plan->inlined = function->partial || debug_info_is_inlined(info, function);
    if (function->language == LANGUAGE_GO)
        return go_prototype_choose(maker->planner, maker->file, maker->choice, prototype)
                   ?: find_in_headers(maker);
    if (prototype && prototype->language == LANGUAGE_GO)
        prototype = NULL;
    return prototype ?: debug_info_prototype(info, function) ?: find_in_headers(maker);
}

static const char *signature_text(struct planner *planner, const struct prototype *prototype,
                                  const char *name) {
    if (!prototype)
        return NULL;
    AUTO(buf_deinit) struct buf text = {0};
    prototype_add_text(&text, prototype, name);
    return arena_string(&planner->arena, buf_text(&text));
}

// Types from --signature or --header are kept whole, since the user has said which function is
// meant.
static void note_folding(struct function_maker *maker, struct value_subject *subject) {
    if (object_is_runtime(subject->object))
        return; // its many names for one function are aliases
    const struct folding *folding =
        debug_info_folding(subject->debug_info, subject->function, subject->name);
    if (!folding)
        return;
    maker->plan->also = folding->others;
    if (folding->position.file)
        maker->plan->position = folding->position;
    if (!subject->prototype || subject->prototype == find_in_headers(maker) ||
        find_declared(maker, DECLARED_BY_SIGNATURE))
        return;
    subject->folding = folding;
    if (folding->prototypes[0])
        maker->plan->signature =
            signature_text(maker->planner, folding->prototypes[0], subject->name);
}

// ---- Sites ----

// A moved probe could pass a mark, which would then seem to lie outside its function's call.
static bool holds_mark(const struct planned_file *file, const struct function *function) {
    for (size_t i = 0; i < file->marks.count; i++)
        if (object_function_at(file->object, file->marks.items[i]->address) == function)
            return true;
    return false;
}

// Places the probes of the chosen function, or of a part of it.
static struct error *plan_code(const struct function_maker *maker, const struct function *function,
                               const struct code_plan **code) {
    struct code_request request = *maker->process;
    request.arguments = values_argument_registers(maker->values);
    request.result = values_result_registers(maker->values);
    request.unmoved = maker->planner->options.unmoved || maker->frame_stores.count ||
                      holds_mark(maker->file, function);
    if (function->language == LANGUAGE_GO)
        request.arguments.general |= 1U << GO_G_REGISTER;
    return code_plan_function(maker->file->code, function, &request, code);
}

static struct site_draft begin_site(const struct function_maker *maker, enum site_kind kind,
                                    const struct probe_point *point) {
    struct site_draft draft = site_begin(kind, point);
    draft.site.function = maker->plan;
    return draft;
}

static const struct site *finish_site(struct function_maker *maker, struct site_draft *draft) {
    if (maker->choice->function->language == LANGUAGE_GO) {
        draft->site.go = true;
        if (draft->site.kind != SITE_KIND_LOOP)
            site_in_goroutine(draft, maker->file);
    }
    return site_finish(maker->planner, maker->file, draft);
}

static void add_loop(struct function_maker *maker, const struct probe_point *point,
                     site_vec *loops) {
    struct site_draft draft = begin_site(maker, SITE_KIND_LOOP, point);
    draft.site.spec.flags = SITE_LOOP;
    VEC_PUSH(loops, finish_site(maker, &draft));
}

// A .part clone is a call of its own only when the function's start was inlined in the caller.
// Reached from the function itself, it goes on with the same call, as a loop to the entry does.
static void add_ways_from(struct function_maker *maker, const struct address_range *whole,
                          site_vec *loops) {
    for (uint64_t address = whole->start; address < whole->end;) {
        struct instruction instruction = instruction_at(maker->file->object, address);
        bool calls = instruction.flow == FLOW_CALL;
        struct probe_point point;
        if ((calls || instruction_is_direct_jump(&instruction)) &&
            instruction_target(&instruction) == maker->choice->function->address &&
            site_point_at(maker->file, address, &point)) {
            point.condition = instruction.condition;
            point.view.stack_offset = calls ? -RETURN_ADDRESS_SIZE : 0;
            add_loop(maker, &point, loops);
        }
        address = instruction_end(&instruction);
    }
}

static void add_loops(struct function_maker *maker, site_vec *loops) {
    for (size_t i = 0; i < maker->code->loop_count; i++)
        add_loop(maker, &maker->code->loops[i], loops);
    VEC_FOREACH (whole, maker->wholes)
        for (size_t i = 0; i < (*whole)->range_count; i++)
            add_ways_from(maker, &(*whole)->ranges[i], loops);
}

static bool is_inlined_ramp(const struct planned_file *file, uint64_t address) {
    for (size_t i = 0; i < file->marks.count; i++)
        if (file->marks.items[i]->address == address && file->marks.items[i]->coroutine_name)
            return true;
    return false;
}

static void add_new_frames(struct function_maker *maker, site_vec *sites) {
    VEC_FOREACH (store, &maker->frame_stores) {
        struct probe_point point;
        if (is_inlined_ramp(maker->file, store->address) ||
            !site_point_at(maker->file, store->address, &point))
            continue;
        struct site_draft draft = begin_site(maker, SITE_KIND_NEW_FRAME, &point);
        draft.site.coroutine_name =
            coroutines_name_of_body(&maker->planner->arena, maker->file->object, store->body);
        ops_move(&draft.ops, SLOT_TARGET, store->frame, 0);
        VEC_PUSH(sites, finish_site(maker, &draft));
    }
}

static const struct site *make_uretprobe(struct function_maker *maker) {
    // The `ret` has run, and has taken the return address off the stack.
    struct probe_point point = site_point_unmoved(maker->code->entry.address);
    point.view.stack_offset = -RETURN_ADDRESS_SIZE;
    struct site_draft draft = begin_site(maker, SITE_KIND_URETPROBE, &point);
    draft.site.spec.flags = SITE_RETURN;
    draft.site.capture = values_capture_result(maker->values, 0, &point.view);
    return finish_site(maker, &draft);
}

static bool wants_stack(const struct function_maker *maker) {
    struct object *object = maker->file->object;
    size_t symbol;
    VEC_FOREACH (pattern, &maker->planner->stacks)
        if (pattern_covers(pattern, object) &&
            pattern_match_function(pattern, object, maker->choice->function, &symbol))
            return true;
    return false;
}

static const struct site *make_entry(struct function_maker *maker, bool has_loops) {
    const struct probe_point *point = &maker->code->entry;
    struct site_draft draft = begin_site(maker, SITE_KIND_ENTRY, point);
    draft.site.spec.flags =
        (has_loops ? SITE_LOOP_HEAD : 0) | (maker->plan->uretprobe ? SITE_ARMS_RETURN : 0);
    draft.site.spec.sends_stack = wants_stack(maker);
    draft.site.capture = values_capture_arguments(maker->values, point->address, &point->view);
    if (maker->plan->program_calls_only)
        ops_load(&draft.ops, SLOT_TARGET, SLOT_FRAME, 0, sizeof(uint64_t));
    return finish_site(maker, &draft);
}

// A register that the event does not carry has no copy there to be set.
static void add_replay(struct site_draft *draft, const struct read_op *ops, size_t count) {
    unsigned carried = draft->site.capture ? draft->site.capture->register_count : 0;
    for (size_t i = 0; i < count; i++) {
        struct read_op op = ops[i];
        if (op.code == READ_SET_REGISTER && op.to >= carried)
            op.code = READ_ADD;
        ops_add(&draft->ops, op);
    }
}

static bool jumps_to_delete(struct object *object, const struct code_exit *way) {
    if (way->kind != EXIT_TAIL_CALL || way->target.base != CPU_PC)
        return false;
    uint64_t target = way->point.address + way->target.displacement;
    const struct function *own = object_function_at(object, target);
    const char *symbol =
        own && own->symbols.count ? own->symbols.items[0] : object_import_at(object, target);
    return symbol && text_starts_with(symbol, "_ZdlPv");
}

static const struct site *make_exit(struct function_maker *maker, const struct code_plan *code,
                                    const struct code_exit *way) {
    static const enum site_kind KINDS[] = {
        [EXIT_RETURN] = SITE_KIND_RETURN,
        [EXIT_TAIL_CALL] = SITE_KIND_TAIL_CALL,
        [EXIT_INDIRECT_JUMP] = SITE_KIND_INDIRECT_JUMP,
    };
    struct site_draft draft = begin_site(maker, KINDS[way->kind], &way->point);
    // A coroutine's resumption has no result, and often ends by jumping to that of another.
    if (way->kind == EXIT_RETURN || (maker->plan->coroutine.part == COROUTINE_BODY &&
                                     maker->choice->function->language != LANGUAGE_RUST))
        draft.site.capture =
            values_capture_result(maker->values, way->point.address, &way->point.view);
    if (draft.site.capture && jumps_to_delete(maker->file->object, way))
        draft.site.frees_frame = true;
    if (way->kind == EXIT_TAIL_CALL && way->target.base == CPU_PC && !way->target.memory)
        draft.site.filter.address = (uint32_t)(way->point.address + way->target.displacement);
    if (way->op_count)
        add_replay(&draft, code->ops + way->first_op, way->op_count);
    if (way->kind == EXIT_INDIRECT_JUMP) {
        ops_operand(&draft.ops, SLOT_TARGET, &way->target);
        ops_subtract(&draft.ops, SLOT_TARGET, SLOT_TARGET, CPU_PC);
    }
    return finish_site(maker, &draft);
}

// The function's own .part clone, if that is where the exit jumps; or NULL.
static const struct function *part_behind(const struct function_maker *maker,
                                          const struct code_exit *way) {
    struct object *object = maker->file->object;
    if (way->kind != EXIT_TAIL_CALL || way->target.base != CPU_PC || way->target.memory)
        return NULL;
    uint64_t target = way->point.address + way->target.displacement;
    const struct function *part = object_function_at(object, target);
    if (!part || !part->partial || part->address != target || maker->choice->function->partial)
        return NULL;
    size_t symbol;
    struct pattern name = {.name = object_function_name(object, part, 0), .clue = ""};
    return pattern_match_function(&name, object, maker->choice->function, &symbol) ? part : NULL;
}

// Where errno or outputs are wanted of a function that was named, or what runs beneath it, its call
// is followed through a tail call, to where the result is made. Not so if the callee is traced too,
// and has its own call.
static const struct function *callee_behind(const struct function_maker *maker,
                                            const struct code_exit *way) {
    bool is_root = maker->plan->filter && maker->plan->filter->root;
    if (!is_root && (!maker->plan->named || !values_have_outputs(maker->values)))
        return NULL;
    const struct function *callee = tail_callee(&maker->planner->arena, maker->file->object, way);
    VEC_FOREACH (choice, maker->chosen->all)
        if (choice->function == callee)
            return NULL;
    return callee;
}

struct exit_search {
    site_vec exits;
    VEC(uint64_t) followed; // the addresses of the functions whose exits are among them
};

static void add_exits(struct function_maker *maker, const struct code_plan *code,
                      struct exit_search *search);

// Makes the call end where `next` does. False if that can't be seen.
static bool add_exits_of(struct function_maker *maker, const struct function *next,
                         struct exit_search *search) {
    VEC_FOREACH (address, &search->followed)
        if (*address == next->address)
            return true;
    const struct code_plan *code;
    AUTO(error_destroyp) struct error *error = plan_code(maker, next, &code);
    if (error || search->followed.count == MAX_TAIL_CALLEES)
        return false;
    // Whether such a jump leaves is judged by the ranges of the site's own function.
    for (size_t i = 0; i < code->exit_count; i++)
        if (code->exits[i].kind == EXIT_INDIRECT_JUMP)
            return false;
    VEC_PUSH(&search->followed, next->address);
    add_exits(maker, code, search);
    return true;
}

// A jump to the function's own part is no tail call: the call ends where the part does.
static void add_exits(struct function_maker *maker, const struct code_plan *code,
                      struct exit_search *search) {
    for (size_t i = 0; i < code->exit_count; i++) {
        const struct code_exit *way = &code->exits[i];
        const struct function *next = part_behind(maker, way) ?: callee_behind(maker, way);
        if (!next || !add_exits_of(maker, next, search))
            VEC_PUSH(&search->exits, make_exit(maker, code, way));
    }
}

static struct site_list make_exits(struct function_maker *maker) {
    struct exit_search search = {0};
    add_exits(maker, maker->code, &search);
    struct site_list exits = site_list_copy(maker->planner, &search.exits);
    vec_deinit(&search.exits);
    vec_deinit(&search.followed);
    return exits;
}

static void make_sites(struct function_maker *maker) {
    struct function_plan *plan = maker->plan;
    const struct code_plan *code = maker->code;
    plan->id = maker->planner->function_count++;
    plan->unsafe_with = code->unsafe_with;
    plan->reason = code->reason;
    AUTO(vec_deinit) site_vec inner = {0};
    add_loops(maker, &inner);
    if (!(code->unsafe_with & HAZARD_ALWAYS) && !maker->planner->options.ret_exits_only)
        plan->uretprobe = make_uretprobe(maker);
    plan->entry = make_entry(maker, inner.count);
    add_new_frames(maker, &inner);
    plan->inner = site_list_copy(maker->planner, &inner);
    plan->exits = make_exits(maker);
}

// ---- Functions ----

static bool is_called_by_whole(const struct function_maker *maker) {
    size_t calls = 0;
    for (size_t i = 0; i < maker->wholes->count && !calls; i++)
        code_calls_to(maker->file->code, maker->wholes->items[i], maker->choice->function, &calls);
    return calls;
}

static struct error *make_function(struct function_maker *maker) {
    struct planner *planner = maker->planner;
    struct planned_file *file = maker->file;
    const struct choice *choice = maker->choice;
    TRY(go_check_function(file->object, choice->function));
    if ((maker->process->hazards & HAZARD_SHADOW_STACK) && is_called_by_whole(maker))
        return error_create("the rest of its function calls it, and a probe on that call can kill "
                            "a process with a shadow stack");

    maker->plan = ARENA_NEW(&planner->arena, struct function_plan);
    *maker->plan = (struct function_plan){
        .name = arena_string(&planner->arena, choice->name), // see planner_forget_file()
        .object = file->object,
        .function = choice->function,
        .rank = choice->rank,
        .named = choice->reason == CHOSEN_BY_NAME,
        .program_calls_only = choice->reason == CHOSEN_AS_IMPORT,
    };
    struct value_subject subject = {
        .object = file->object,
        .debug_info = file->debug_info,
        .code = file->code,
        .function = choice->function,
        .name = choice->name,
        .prototype = describe(maker),
    };
    maker->plan->signature = signature_text(planner, subject.prototype, choice->name);
    note_folding(maker, &subject);
    if (maker->plan->position.file)
        maker->plan->position.file = arena_string(&planner->arena, maker->plan->position.file);
    coroutines_find_stores(&maker->chosen->coroutines, file->object, choice->function,
                           &maker->frame_stores);
    subject.coroutine = coroutines_identify(&maker->chosen->coroutines, &planner->arena, &subject,
                                            &maker->frame_stores);
    planner_note_option_error(planner, values_plan(planner->values, &subject, &maker->values));
    if (subject.coroutine.part != COROUTINE_BODY || values_have_frame(maker->values))
        maker->plan->coroutine = subject.coroutine;
    if (maker->plan->coroutine.part == COROUTINE_BODY)
        maker->plan->signature =
            signature_text(planner, values_prototype(maker->values), choice->name);
    maker->plan->filter = values_filter(maker->values);

    TRY(plan_code(maker, choice->function, &maker->code));
    make_sites(maker);
    return NULL;
}

struct error *function_sites_plan(struct planner *planner, struct planned_file *file,
                                  const struct code_request *process, const struct choice *choice,
                                  const function_list *wholes,
                                  const struct chosen_functions *chosen,
                                  const struct function_plan **plan) {
    struct function_maker maker = {planner,         file, process, choice, .wholes = wholes,
                                   .chosen = chosen};
    struct error *error = make_function(&maker);
    vec_deinit(&maker.frame_stores);
    if (!error)
        *plan = maker.plan;
    return error;
}
