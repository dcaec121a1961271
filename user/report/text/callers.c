// The calls of each function that was recorded with --stack, grouped by the stacks of its callers.
#include "base/arena.h"
#include "base/map.h"
#include "base/order.h"
#include "base/units.h"
#include "query/describe.h"
#include "query/invocation.h"
#include "query/omissions.h"
#include "query/profile/frames.h"
#include "report/formats.h"

enum {
    CALL_WIDTH = 110
};

// The calls of one function from one stack.
struct caller {
    const struct traced_stack *stack;
    size_t order; // of first appearance
    uint64_t calls, failed, duration;
    char *example; // the first call that failed, or else the first
};

struct callee {
    const struct traced_function *function;
    uint64_t calls;
    VEC(struct caller *) callers;
    struct map by_stack;
};

struct callers {
    struct map callees;      // by the function's index
    uint64_t unknown_stacks; // calls whose `frames` line is missing
    struct arena arena;
};

static void callers_deinit(struct callers *callers) {
    MAP_FOREACH (slot, &callers->callees) {
        struct callee *callee = slot->value;
        VEC_FOREACH (caller, &callee->callers)
            free((*caller)->example);
        vec_deinit(&callee->callers);
        map_deinit(&callee->by_stack);
    }
    map_deinit(&callers->callees);
    arena_deinit(&callers->arena);
}

// A later part may give the id to another stack, so it is looked up at the entry.
static void note_stack(struct callers *callers, const struct walk *walk, struct traced_call *call) {
    struct slice id = json_scan_member(call->entry, KEY_STACK);
    const struct traced_stack *stack = walk_find_stack(walk, id);
    callers->unknown_stacks += id.length && !stack;
    // The innermost frame is the function itself, after any that were inlined at its start.
    while (stack && stack->caller && stack->frame->inlined)
        stack = stack->caller;
    call->user = (void *)(stack && stack->caller ? stack->caller : stack);
}

static char *describe_example(const struct traced_call *call) {
    AUTO(buf_deinit) struct buf text = {0};
    describe_call(&text, call, CALL_WIDTH);
    buf_add_char(&text, ' ');
    describe_outcome(&text, call->function, call->outcome, call->value, call->error,
                     CALL_WIDTH / 2);
    describe_outputs(&text, call->error_number, call->outputs, CALL_WIDTH / 2);
    return buf_take(&text);
}

static void add_call(struct callers *callers, const struct traced_call *call) {
    struct callee *callee = map_get(&callers->callees, call->function->index);
    if (!callee) {
        callee = ARENA_NEW(&callers->arena, struct callee);
        callee->function = call->function;
        map_put(&callers->callees, call->function->index, callee);
    }
    struct caller *caller = map_get(&callee->by_stack, (uintptr_t)call->user);
    if (!caller) {
        caller = ARENA_NEW(&callers->arena, struct caller);
        *caller = (struct caller){call->user, callee->callers.count, .example = NULL};
        map_put(&callee->by_stack, (uintptr_t)call->user, caller);
        VEC_PUSH(&callee->callers, caller);
    }
    if (!caller->calls || (call->failed && !caller->failed)) {
        free(caller->example);
        caller->example = describe_example(call);
    }
    callee->calls++;
    caller->calls++;
    caller->failed += call->failed;
    caller->duration += call->duration;
}

static int most_calls_first(const void *left, const void *right) {
    const struct caller *a = *(struct caller *const *)left, *b = *(struct caller *const *)right;
    return COMPARE(b->calls, a->calls) ?: COMPARE(a->order, b->order);
}

static void print_callee(struct callee *callee, struct output *out) {
    AUTO(buf_deinit) struct buf name = {0};
    describe_function_name(&name, callee->function->label, CALL_WIDTH);
    output_heading(out, "%s: %s from %s", buf_text(&name),
                   describe_count(callee->calls, "call").text,
                   describe_count(callee->callers.count, "stack").text);
    VEC_SORT(&callee->callers, most_calls_first);
    VEC_FOREACH (each, &callee->callers) {
        const struct caller *caller = *each;
        buf_printf(&out->buf, "  %s, %s", describe_count(caller->calls, "call").text,
                   format_duration(caller->duration).text);
        if (caller->failed)
            output_styled(out, STYLE_BAD, ", %s failed", format_count(caller->failed).text);
        buf_printf(&out->buf, "%s %s\n", caller->calls > 1 ? ", such as" : ":", caller->example);
        for (const struct traced_stack *stack = caller->stack; stack; stack = stack->caller) {
            buf_add_text(&out->buf, stack == caller->stack ? "    from " : "         ");
            describe_frame(&out->buf, stack->frame, CALL_WIDTH);
            buf_add_char(&out->buf, '\n');
        }
        output_commit(out);
    }
}

struct error *report_callers(struct walk *walk, struct output *out) {
    AUTO(callers_deinit) struct callers callers = {0};
    for (const struct walk_step *step; (step = walk_next(walk));) {
        if (step->kind == WALK_ENTRY)
            note_stack(&callers, walk, step->call);
        else if (step->kind == WALK_EXIT && step->selected && step->call->user)
            add_call(&callers, step->call);
    }
    TRY(walk_take_error(walk));

    const struct run_facts *facts = walk_facts(walk);
    buf_add_text(&out->buf, callers.callees.count ? "Callers in " : "No call has a stack in ");
    describe_name(&out->buf, facts->run ?: facts->path, CALL_WIDTH);
    buf_add_text(&out->buf, callers.callees.count ? "\n" : ": record with --stack FUNC\n");
    AUTO(vec_deinit) slot_list callees = {0};
    map_sort(&callers.callees, &callees);
    VEC_FOREACH (callee, &callees)
        print_callee(callee->value, out);
    if (callers.unknown_stacks)
        buf_printf(&out->buf, "note: the stacks of %s are not in the input\n",
                   describe_count(callers.unknown_stacks, "call").text);
    omissions_describe(&out->buf, facts, "note: ");
    return NULL;
}
