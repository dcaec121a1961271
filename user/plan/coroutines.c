#include "plan/coroutines.h"

#include "code/cfg.h"
#include "code/register_mask.h"

static void add_body(struct coroutines *coroutines, struct object *object,
                     const struct function *body) {
    struct slice source, ramp_symbol = coroutine_ramp_symbol(body->symbols.items[0]);
    if (coroutine_part_by_name(object_function_name(object, body, 0), &source) != COROUTINE_BODY)
        return;
    text_map_put(&coroutines->by_name, source.data, source.length, (void *)body);
    if (body->language == LANGUAGE_RUST)
        return;
    map_put(&coroutines->bodies, body->address, (void *)body);
    AUTO_FREE char *symbol = str_copy_n(ramp_symbol.data ?: "", ramp_symbol.length);
    const struct function *ramp = object_find_function(object, symbol);
    if (ramp)
        map_put(&coroutines->ramps, ramp->address, (void *)body);
}

void coroutines_init(struct coroutines *coroutines, struct object *object,
                     const choice_list *chosen) {
    *coroutines = (struct coroutines){0};
    VEC_FOREACH (choice, chosen) {
        const struct function *function = choice->function;
        if (function->symbols.count && !function->clone &&
            coroutine_symbol_may_be_part(function->symbols.items[0]))
            add_body(coroutines, object, function);
    }
}

void coroutines_deinit(struct coroutines *coroutines) {
    map_deinit(&coroutines->bodies);
    map_deinit(&coroutines->ramps);
    text_map_deinit(&coroutines->by_name);
}

// ---- New frames ----

static bool writes_start_of_object(const struct instruction *instruction) {
    const struct operand *operand = &instruction->operand;
    return instruction->stores && operand->base < CPU_PC && operand->base != CPU_SP &&
           operand->index == CPU_NO_REGISTER && !operand->displacement;
}

// The body whose address the instruction takes, loads as a constant, or stores outright; or NULL.
static const struct function *body_named(const struct coroutines *coroutines, struct object *object,
                                         const struct instruction *instruction) {
    if (instruction->flow != FLOW_NEXT)
        return NULL;
    uint64_t address = instruction_target(instruction);
    if (writes_start_of_object(instruction))
        address = instruction_immediate(object_bytes(object, instruction->address));
    else if (address && instruction->loads && instruction->vector_writes)
        address = object_pointer_at(object, address);
    return address ? map_get(&coroutines->bodies, address) : NULL;
}

// Follows the value that `first` yields through straight code, to where it starts an object.
static bool follow_to_store(struct object *object, struct instruction first,
                            struct instruction *store) {
    uint16_t general = first.writes, vector = first.vector_writes;
    for (*store = first; store->flow == FLOW_NEXT;) {
        uint16_t base =
            store->operand.memory && store->operand.base < CPU_PC ? 1U << store->operand.base : 0;
        bool has_it = store->address == first.address || store->reads & general & ~base ||
                      store->vector_reads & vector;
        if (has_it && writes_start_of_object(store))
            return true;
        general = has_it ? general | store->writes : general & ~store->writes;
        vector |= has_it ? store->vector_writes : 0; // a later write may fill just its other half
        if (!general && !vector)
            break;
        *store = instruction_at(object, instruction_end(store));
    }
    return false;
}

void coroutines_find_stores(const struct coroutines *coroutines, struct object *object,
                            const struct function *function, frame_store_list *stores) {
    for (size_t i = 0; coroutines->bodies.count && i < function->range_count; i++) {
        for (uint64_t address = function->ranges[i].start; address < function->ranges[i].end;) {
            struct instruction instruction = instruction_at(object, address), store;
            const struct function *body = body_named(coroutines, object, &instruction);
            if (body && follow_to_store(object, instruction, &store))
                VEC_PUSH(stores, (struct frame_store){store.address, store.operand.base, body});
            address = instruction_end(&instruction);
        }
    }
}

// ---- Parts ----

const char *coroutines_name_of_body(struct arena *arena, struct object *object,
                                    const struct function *body) {
    struct slice source;
    coroutine_part_by_name(object_function_name(object, body, 0), &source);
    return arena_string_n(arena, source.data, source.length);
}

static struct coroutine identify_rust(const struct coroutines *coroutines, struct arena *arena,
                                      const struct value_subject *subject) {
    const struct prototype *prototype = subject->prototype;
    struct slice source = slice_of(subject->name);
    if (prototype && prototype->coroutine_frame) {
        if (prototype_is_async_fn(prototype))
            coroutine_part_by_name(subject->name, &source);
        return (struct coroutine){COROUTINE_BODY,
                                  arena_string_n(arena, source.data, source.length)};
    }
    if (prototype_makes_own_future(prototype) &&
        text_map_get(&coroutines->by_name, source.data, source.length))
        return (struct coroutine){COROUTINE_HELPER, arena_string(arena, subject->name)};
    return (struct coroutine){0};
}

struct coroutine coroutines_identify(const struct coroutines *coroutines, struct arena *arena,
                                     const struct value_subject *subject,
                                     const frame_store_list *stores) {
    const struct function *function = subject->function;
    if (function->clone || subject->folding)
        return (struct coroutine){0};
    if (function->language == LANGUAGE_RUST)
        return identify_rust(coroutines, arena, subject);
    if (!coroutines->bodies.count)
        return (struct coroutine){0};
    const struct function *body = map_get(&coroutines->ramps, function->address);
    VEC_FOREACH (store, stores)
        if (store->body == body)
            return (struct coroutine){COROUTINE_RAMP,
                                      coroutines_name_of_body(arena, subject->object, body)};
    struct slice source;
    enum coroutine_part part = coroutine_part_by_name(subject->name, &source);
    return (struct coroutine){part,
                              part ? arena_string_n(arena, source.data, source.length) : NULL};
}
