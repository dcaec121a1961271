#include "code/signal_handlers.h"

#include "code/references.h"

enum {
    MOST_CALLEES = 16 // how many of the functions that a handler reaches are searched for a throw
};

static const char *const SETTERS[] = {"sigaction", "signal", "__sysv_signal", NULL};
static const char *const THROWERS[] = {"__cxa_throw", NULL};

static void add_once(function_list *functions, const struct function *function) {
    VEC_FOREACH (listed, functions)
        if (*listed == function)
            return;
    if (function)
        VEC_PUSH(functions, function);
}

struct uses {
    function_list *called, *pointed_at; // either may be NULL
    bool throws;
};

static void find_uses(struct cfg *scratch, const struct function *function, struct uses *uses) {
    for (size_t i = 0; i < function->range_count; i++) {
        cfg_decode(scratch, function->ranges[i]);
        VEC_FOREACH (node, &scratch->nodes) {
            const struct instruction *instruction = &node->instruction;
            function_list *list = instruction->flow == FLOW_NEXT ? uses->pointed_at : uses->called;
            if (list)
                add_once(list, function_named_in(scratch->object, instruction));
            uses->throws |= instruction_calls_any(scratch->object, instruction, THROWERS);
        }
    }
}

static bool throws(struct cfg *scratch, const struct function *handler) {
    AUTO(vec_deinit) function_list reached = {0};
    struct uses uses = {.called = &reached};
    VEC_PUSH(&reached, handler);
    for (size_t i = 0; i < reached.count && i <= MOST_CALLEES && !uses.throws; i++)
        find_uses(scratch, reached.items[i], &uses);
    return uses.throws;
}

const struct function *find_throwing_handler(struct cfg *scratch) {
    AUTO(vec_deinit) function_list setters = {0};
    AUTO(vec_deinit) function_list handlers = {0};
    find_callers_of(scratch->object, SETTERS, &setters);
    VEC_FOREACH (setter, &setters)
        find_uses(scratch, *setter, &(struct uses){.pointed_at = &handlers});
    VEC_FOREACH (handler, &handlers)
        if (throws(scratch, *handler))
            return *handler;
    return NULL;
}
