#include "code/code.h"

#include <gelf.h>

#include "base/text.h"
#include "code/hazards.h"
#include "code/liveness.h"
#include "code/probe_placement.h"
#include "code/reach.h"
#include "code/stack_depth.h"

enum {
    UNSAFE_ANYWHERE = HAZARD_ALWAYS | HAZARD_FORBIDDEN,
};

struct code {
    struct object *object;
    struct arena arena;
    struct cfg cfg; // of the function in hand
    struct references references;
    struct reach reach;
    switch_list switches;
    struct hazards hazards;
    bool switches_found, hazards_found;
};

struct code *code_create(struct object *object) {
    struct code *code = NEW(struct code);
    code->object = code->references.object = object;
    code->cfg = (struct cfg){.object = object, .cfi = dwarf_getcfi_elf(object_elf(object))};
    code->reach = (struct reach){.arena = &code->arena, .scratch = code->cfg};
    return code;
}

void code_destroy(struct code *code) {
    if (!code)
        return;
    if (code->cfg.cfi)
        dwarf_cfi_end(code->cfg.cfi);
    cfg_deinit(&code->cfg);
    references_deinit(&code->references);
    reach_deinit(&code->reach);
    vec_deinit(&code->switches);
    arena_deinit(&code->arena);
    free(code);
}

// ---- Planning a function ----

static struct error *check_is_function(struct code *code, const struct function *function,
                                       enum frame_kind frame) {
    if (function->untyped && frame == FRAME_UNDESCRIBED &&
        !references_show_call(&code->references, function))
        return error_create("its symbol has no type and nothing here calls it, so it may be data");
    if (frame == FRAME_SIGNAL)
        return error_create("it is where signal handlers return to, and is never called");
    if (frame == FRAME_BUILT ||
        (function->symbols.count && text_ends_with(function->symbols.items[0], ".cold")))
        return error_create("it is entered by a jump from inside another function, not by a call");
    return NULL;
}

static bool has_way_out(const struct cfg *cfg) {
    VEC_FOREACH (node, &cfg->nodes)
        if (node->departure != DEPARTURE_NONE || node->falls_out)
            return true;
    return false;
}

static bool loops_to_entry(const struct cfg *cfg) {
    const struct cfg_node *nodes = cfg->nodes.items;
    for (int32_t i = nodes[0].first_jump; i != NO_NODE; i = nodes[i].next_jump)
        if (nodes[i].reached)
            return true;
    return false;
}

// Why the function can never have a uretprobe, if its own control flow shows that; or NULL.
static const char *find_plain_objection(const struct cfg *cfg, enum frame_kind frame) {
    GElf_Ehdr header;
    if (cfg->function->language == LANGUAGE_GO)
        return "Go moves its stacks";
    if (frame == FRAME_OUTERMOST || (gelf_getehdr(object_elf(cfg->object), &header) &&
                                     header.e_entry == cfg->function->address))
        return "start-up code has no caller";
    if (!has_way_out(cfg))
        return "never returns";
    return loops_to_entry(cfg) ? "loops back to its entry" : NULL;
}

static void refuse_calls(struct cfg *cfg) {
    VEC_FOREACH (node, &cfg->nodes)
        if (instruction_is_call(&node->instruction))
            node->instruction.probing = PROBING_REFUSED;
}

static struct reach *reach_of_file(const void *files, size_t index) {
    return &((struct code *const *)files)[index]->reach;
}

// One way to probe the function.
struct draft {
    struct entry_probe entry;
    point_list loops;
    exit_list exits;
    read_op_list ops;
};

static void draft_deinit(struct draft *draft) {
    vec_deinit(&draft->loops);
    vec_deinit(&draft->exits);
    vec_deinit(&draft->ops);
}

static struct error *make_draft(const struct cfg *cfg, const struct code_request *request,
                                bool keep_stack, struct draft *draft) {
    struct entry_rules rules = {request->arguments, keep_stack, request->unmoved};
    if (!choose_entry_probe(cfg, &rules, &draft->entry))
        return error_create("the kernel can't probe its first instruction, and after that its "
                            "arguments may have changed");
    TRY(choose_loop_probes(cfg, &draft->entry, &draft->loops));
    return choose_exit_probes(cfg, &draft->entry, request, &draft->exits, &draft->ops);
}

static bool is_all_emulated(const struct draft *draft) {
    VEC_FOREACH (exit, &draft->exits)
        if (exit->point.stepped || exit->kind != EXIT_RETURN)
            return false;
    return !draft->entry.point.stepped;
}

// A uretprobe needs the entry's probe to come before the stack pointer moves, perhaps on a stepped
// instruction. If all probes are emulated without the uretprobe, this puts those in `draft`.
static bool improve_without_uretprobe(const struct cfg *cfg, const struct code_request *request,
                                      struct draft *draft) {
    if (!draft->entry.point.stepped || request->unmoved)
        return false;
    AUTO(draft_deinit) struct draft other = {0};
    AUTO(error_destroyp) struct error *error = make_draft(cfg, request, false, &other);
    if (error || !is_all_emulated(&other))
        return false;
    struct draft replaced = *draft;
    *draft = other;
    other = replaced;
    return true;
}

struct error *code_plan_function(struct code *code, const struct function *function,
                                 const struct code_request *request,
                                 const struct code_plan **plan) {
    struct cfg *cfg = &code->cfg;
    enum frame_kind frame = frame_described_at(cfg->cfi, function->address, NULL);
    TRY(check_is_function(code, function, frame));
    TRY(cfg_read(cfg, function));
    if (request->hazards & HAZARD_SHADOW_STACK)
        refuse_calls(cfg);

    struct verdict verdict = {UNSAFE_ANYWHERE, find_plain_objection(cfg, frame)};
    struct neighbours neighbours = {reach_of_file, request->loaded, request->loaded_count};
    if (!verdict.reason)
        verdict = reach_judge(&code->reach, cfg, &neighbours, request->hazards);
    bool wants_uretprobe = !(verdict.unsafe_with & (request->hazards | HAZARD_ALWAYS));
    AUTO(draft_deinit) struct draft draft = {0};
    TRY(make_draft(cfg, request, wants_uretprobe, &draft));
    if (wants_uretprobe && improve_without_uretprobe(cfg, request, &draft))
        verdict = (struct verdict){UNSAFE_ANYWHERE, "cheaper than a uretprobe here"};
    if (draft.entry.point.view.stack_offset != 0)
        verdict.unsafe_with |= HAZARD_ALWAYS;

    struct code_plan made = {
        .entry = draft.entry.point,
        .loops = ARENA_ITEMS(&code->arena, &draft.loops),
        .loop_count = draft.loops.count,
        .exits = ARENA_ITEMS(&code->arena, &draft.exits),
        .exit_count = draft.exits.count,
        .ops = ARENA_ITEMS(&code->arena, &draft.ops),
        .unsafe_with = verdict.unsafe_with,
        .reason = verdict.reason,
    };
    *plan = arena_copy(&code->arena, &made, sizeof made);
    return NULL;
}

// ---- The whole file ----

const struct stack_switch *code_stack_switches(struct code *code, size_t *count) {
    if (!code->switches_found)
        find_stack_switches(&code->cfg, &code->switches);
    code->switches_found = true;
    *count = code->switches.count;
    return code->switches.items;
}

struct hazards code_hazards(struct code *code) {
    if (!code->hazards_found) {
        size_t count;
        code_stack_switches(code, &count);
        code->hazards = find_hazards(&code->cfg, &code->references, &code->switches, &code->arena);
    }
    code->hazards_found = true;
    return code->hazards;
}

// ---- Questions on one function ----

bool code_result_is_read(struct code *code, const struct function *function,
                         struct register_set result) {
    return result_is_read(&code->references, function, result);
}

bool code_has_unseen_callers(struct code *code, const struct function *function) {
    return function->exported || references_take_address(&code->references, function);
}

size_t code_return_addresses(struct code *code, const struct function *function,
                             uint64_t *addresses, size_t room) {
    size_t count, found = 0;
    const struct reference *uses = references_to(&code->references, function, &count);
    for (size_t i = 0; i < count && found < room; i++)
        if (uses[i].kind != REFERENCE_ADDRESS)
            addresses[found++] =
                uses[i].source + instruction_at(code->object, uses[i].source).length;
    return found;
}

struct entry_uses code_entry_uses(struct code *code, const struct function *function) {
    return find_entry_uses(code->object, function);
}

const struct cfg *code_cfg(struct code *code, const struct function *function) {
    AUTO(error_destroyp) struct error *error = cfg_read(&code->cfg, function);
    return error ? NULL : &code->cfg;
}

static const struct function *function_named_by(struct code *code,
                                                const struct instruction *instruction) {
    uint64_t target = instruction_target(instruction);
    if (instruction->flow != FLOW_NEXT || !target)
        return NULL;
    if (!instruction->operand.memory)
        return object_function_entered_at(code->object, target);
    const char *symbol = object_import_at(code->object, target);
    return symbol ? object_find_function(code->object, symbol)
                  : object_function_in_slot(code->object, target);
}

void code_resolver_choices(struct code *code, const struct function *resolver,
                           function_list *choices) {
    size_t first = choices->count;
    for (size_t i = 0; i < resolver->range_count; i++) {
        cfg_decode(&code->cfg, resolver->ranges[i]);
        VEC_FOREACH (node, &code->cfg.nodes) {
            const struct function *choice = function_named_by(code, &node->instruction);
            for (size_t j = first; j < choices->count && choice; j++)
                choice = choices->items[j] == choice ? NULL : choice;
            if (choice && !choice->resolver)
                VEC_PUSH(choices, choice);
        }
    }
}

bool code_is_instruction(struct code *code, uint64_t address, bool *stepped) {
    const struct function *function = object_function_at(code->object, address);
    if (!function)
        return false;
    AUTO(error_destroyp) struct error *error = cfg_read(&code->cfg, function);
    int32_t index = error ? NO_NODE : cfg_node_at(&code->cfg, address);
    if (index == NO_NODE || !code->cfg.nodes.items[index].reached)
        return false;
    *stepped = code->cfg.nodes.items[index].instruction.probing != PROBING_EMULATED;
    return true;
}

bool code_takes_probe(struct code *code, uint64_t address) {
    return instruction_at(code->object, address).probing != PROBING_REFUSED;
}

const uint64_t *code_calls_to(struct code *code, const struct function *function,
                              const struct function *callee, size_t *count) {
    AUTO(vec_deinit) VEC(uint64_t) calls = {0};
    AUTO(error_destroyp) struct error *error = cfg_read(&code->cfg, function);
    VEC_FOREACH (node, &code->cfg.nodes)
        if (!error && node->reached && node->instruction.flow == FLOW_CALL &&
            instruction_target(&node->instruction) == callee->address)
            VEC_PUSH(&calls, node->instruction.address);
    *count = calls.count;
    return ARENA_ITEMS(&code->arena, &calls);
}
