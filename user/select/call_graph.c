#include "select/call_graph.h"

#include "arch/arch.h"
#include "base/map.h"
#include "base/order.h"
#include "elf/elf_file.h"

enum {
    NO_FUNCTION = UINT32_MAX
};

struct builder {
    struct object *object;
    struct call_graph *graph;
    // An index for finding a function by its address. The addresses from `lowest` to `highest` are
    // cut into buckets of 2^`shift` bytes, and `buckets` holds the first function of each.
    uint64_t lowest, highest;
    unsigned shift;
    uint32_t *buckets;
    // The PLT and the GOT, through which a library calls even its own exported functions.
    struct address_range stubs[3];
    struct map behind_stubs; // by address, the function's index plus 2, or 1 if there is none
    uint32_t caller;         // the function that is being searched
};

static void make_buckets(struct builder *builder) {
    const struct call_graph *graph = builder->graph;
    builder->lowest = graph->functions[0].address;
    builder->highest = graph->functions[graph->count - 1].address;
    while ((builder->highest - builder->lowest) >> builder->shift > graph->count)
        builder->shift++;
    builder->buckets = mem_zeroed(graph->count + 2, sizeof *builder->buckets);
    for (size_t i = 0; i < graph->count; i++)
        builder->buckets[((graph->functions[i].address - builder->lowest) >> builder->shift) + 1]++;
    for (size_t i = 0; i <= graph->count; i++)
        builder->buckets[i + 1] += builder->buckets[i];
}

static uint32_t function_entered_at(const struct builder *builder, uint64_t address) {
    if (address < builder->lowest || address > builder->highest)
        return NO_FUNCTION;
    const uint32_t *bucket = &builder->buckets[(address - builder->lowest) >> builder->shift];
    for (uint32_t low = bucket[0], high = bucket[1]; low < high;) {
        uint32_t middle = low + (high - low) / 2;
        uint64_t found = builder->graph->functions[middle].address;
        if (found == address)
            return middle;
        if (found < address)
            low = middle + 1;
        else
            high = middle;
    }
    return NO_FUNCTION;
}

static void find_stubs(struct builder *builder) {
    static const char *const SECTIONS[] = {".plt", ".plt.sec", ".got"};
    for (size_t i = 0; i < ARRAY_SIZE(SECTIONS); i++) {
        const struct section *found = elf_file_section(object_file(builder->object), SECTIONS[i]);
        if (found)
            builder->stubs[i] = (struct address_range){
                found->header.sh_addr, found->header.sh_addr + found->header.sh_size};
    }
}

static uint32_t function_behind_stub(struct builder *builder, uint64_t address) {
    uintptr_t known = (uintptr_t)map_get(&builder->behind_stubs, address);
    if (!known) {
        const char *symbol = object_import_at(builder->object, address);
        const struct function *function = symbol
                                              ? object_find_function(builder->object, symbol)
                                              : object_function_in_slot(builder->object, address);
        known = function ? function - builder->graph->functions + 2 : 1;
        map_put(&builder->behind_stubs, address, (void *)known);
    }
    return known == 1 ? NO_FUNCTION : known - 2;
}

static uint32_t function_meant_by(struct builder *builder, uint64_t address) {
    for (size_t i = 0; i < ARRAY_SIZE(builder->stubs); i++)
        if (address >= builder->stubs[i].start && address < builder->stubs[i].end)
            return function_behind_stub(builder, address);
    return function_entered_at(builder, address);
}

static bool add_callee(void *context, const struct code_pattern *found) {
    struct builder *builder = context;
    struct call_graph *graph = builder->graph;
    const struct address_range *own = graph->functions[builder->caller].ranges;
    if (found->target >= own->start && found->target < own->end)
        return false;
    uint32_t callee = function_meant_by(builder, found->target);
    if (callee != NO_FUNCTION && callee != builder->caller) {
        VEC_PUSH(&graph->callees, callee);
        graph->call_sites[callee]++;
    }
    return false;
}

static void add_callees(struct builder *builder, uint32_t caller) {
    struct call_graph *graph = builder->graph;
    // Cold parts are left out, since what they call is seldom called.
    struct address_range range = graph->functions[caller].ranges[0];
    // In a damaged file, every function could claim all of the code.
    if (caller + 1 < graph->count)
        range.end = MIN(range.end, graph->functions[caller + 1].address);
    struct slice code = object_bytes(builder->object, range.start);
    code.length = MIN(code.length, range.end - range.start);
    struct pattern_search search = {
        // rustc loads a function's address from the GOT, and then calls the register.
        .kinds =
            PATTERN_LOAD | PATTERN_CALL | PATTERN_JUMP | PATTERN_THROUGH_SLOT | PATTERN_ADDRESS,
        .end = UINT64_MAX,
        .found = add_callee,
        .context = builder,
    };
    builder->caller = caller;
    arch_find_patterns(code, range.start, &search);
}

void call_graph_init(struct object *object, const bool *searched, struct call_graph *graph) {
    *graph = (struct call_graph){0};
    graph->functions = object_functions(object, &graph->count);
    graph->first = mem_zeroed(graph->count + 1, sizeof *graph->first);
    graph->call_sites = mem_zeroed(graph->count + 1, sizeof *graph->call_sites);
    if (!graph->count)
        return;
    struct builder builder = {.object = object, .graph = graph};
    make_buckets(&builder);
    find_stubs(&builder);
    for (size_t i = 0; i < graph->count; i++) {
        if (searched[i])
            add_callees(&builder, i);
        graph->first[i + 1] = graph->callees.count;
    }
    free(builder.buckets);
    map_deinit(&builder.behind_stubs);
}

void call_graph_deinit(struct call_graph *graph) {
    vec_deinit(&graph->callees);
    free(graph->first);
    free(graph->call_sites);
}
