#include <fcntl.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <dlfcn.h>

#include "base/text.h"
#include "code/cfg.h"
#include "code/code.h"
#include "tests/unit/arch/x86_64/code_cases.h"

enum {
    RAX = 1 << CPU_RAX,
    RDI = 1 << CPU_RDI,
    RSI = 1 << CPU_RSI,
    OPEN = HAZARD_UNWINDS | HAZARD_WALKS | HAZARD_SWITCHES | HAZARD_HEAP_PROFILER,
};

static const struct code_request USUAL = {
    .arguments = {.general = RDI | RSI},
    .result = {.general = RAX},
    .hazards = HAZARD_ALWAYS,
};

static struct object *self;
static struct code *code;

static struct object *open_object(const char *path) {
    struct object *object;
    assert_null(object_open(open(path, O_RDONLY), path, &(struct debug_search){0}, &object));
    return object;
}

static int open_self(void **state) {
    (void)state;
    self = open_object("/proc/self/exe");
    code = code_create(self);
    return 0;
}

static int close_self(void **state) {
    (void)state;
    code_destroy(code);
    object_destroy(self);
    return 0;
}

static const struct function *function_named(const char *name) {
    const struct function *function = object_find_function(self, name);
    assert_non_null(function);
    return function;
}

static const struct code_plan *plan_of(const char *name, struct code_request request) {
    const struct code_plan *plan;
    struct error *error = code_plan_function(code, function_named(name), &request, &plan);
    if (error)
        fail_msg("%s: %s", name, error_message(error));
    return plan;
}

// An instruction's number in the function, from 0; "out" if it is in other code; then any
// condition.
static void add_point(struct buf *text, const char *name, const struct probe_point *point) {
    static const char *const CONDITIONS[] = {"o", "no", "b", "ae", "e", "ne", "be", "a",
                                             "s", "ns", "p", "np", "l", "ge", "le", "g"};
    struct address_range range = function_named(name)->ranges[0];
    unsigned number = 0;
    uint64_t address = range.start;
    for (; address < point->address && address < range.end; number++)
        address += instruction_at(self, address).length;
    if (address == point->address && address < range.end)
        buf_printf(text, "%u", number);
    else
        buf_printf(text, "out");
    if (point->condition != CONDITION_ALWAYS)
        buf_printf(text, "?%s", CONDITIONS[point->condition]);
}

static const struct probe_point *expect_entry(const char *name, struct code_request request,
                                              const char *expected) {
    const struct code_plan *plan = plan_of(name, request);
    AUTO(buf_deinit) struct buf text = {0};
    add_point(&text, name, &plan->entry);
    for (size_t i = 0; i < plan->loop_count; i++) {
        buf_printf(&text, " loop ");
        add_point(&text, name, &plan->loops[i]);
    }
    if (!text_equal(buf_text(&text), expected))
        fail_msg("%s: the entry is %s, not %s", name, buf_text(&text), expected);
    return &plan->entry;
}

static const struct code_exit *expect_exits(const char *name, struct code_request request,
                                            const char *expected) {
    static const char *const KINDS[] = {
        [EXIT_RETURN] = "ret", [EXIT_TAIL_CALL] = "tail", [EXIT_INDIRECT_JUMP] = "jump"};
    const struct code_plan *plan = plan_of(name, request);
    AUTO(buf_deinit) struct buf text = {0};
    for (size_t i = 0; i < plan->exit_count; i++) {
        buf_printf(&text, "%s%s@", i ? " " : "", KINDS[plan->exits[i].kind]);
        add_point(&text, name, &plan->exits[i].point);
    }
    if (!text_equal(buf_text(&text), expected))
        fail_msg("%s: the exits are %s, not %s", name, buf_text(&text), expected);
    return plan->exits;
}

static void expect_refusal(const char *name, struct code_request request, const char *cause) {
    const struct code_plan *plan;
    AUTO(error_destroyp)
    struct error *error = code_plan_function(code, function_named(name), &request, &plan);
    if (!error || !strstr(error_message(error), cause))
        fail_msg("%s: %s", name, error ? error_message(error) : "was not refused");
}

static void expect_verdict(const char *name, unsigned unsafe_with, const char *reason) {
    const struct code_plan *plan = plan_of(name, USUAL);
    unsigned found = plan->unsafe_with & HAZARD_ALWAYS ? HAZARD_ALWAYS : plan->unsafe_with & OPEN;
    if (found != unsafe_with || !strstr(plan->reason, reason))
        fail_msg("%s: unsafe with %#x: %s", name, plan->unsafe_with, plan->reason);
    assert_true(plan->unsafe_with & HAZARD_FORBIDDEN);
    assert_true(plan->unsafe_with & (HAZARD_ALWAYS | HAZARD_SIGNAL_STACK));
}

static void test_entry_slides_while_arguments_survive(void **state) {
    (void)state;
    assert_true(expect_entry("leaf", USUAL, "0")->stepped);
    assert_false(expect_entry("endbr", USUAL, "1")->stepped);
    assert_int_equal(expect_entry("copies", USUAL, "2")->view.holder[CPU_RDI], CPU_R11);
    expect_entry("copies_half", USUAL, "0");
    expect_entry("clobbers", USUAL, "0");
    expect_entry("may_fault", USUAL, "0");
    expect_entry("divides", USUAL, "0");
    expect_entry("drops_second", USUAL, "0");
    expect_entry("clobbers_float", USUAL, "1");
    expect_entry("stores_argument", USUAL, "1");

    struct code_request request = USUAL;
    request.arguments = (struct register_set){
        .general = RDI | RSI, .narrow = RDI, .spare = RDI | RSI, .vector = 1, .memory = true};
    expect_entry("copies_half", request, "2");
    assert_int_equal(expect_entry("drops_second", request, "1")->view.holder[CPU_RSI],
                     CPU_NO_REGISTER);
    expect_entry("drops_first", request, "0");
    expect_entry("clobbers_float", request, "0");
    expect_entry("stores_argument", request, "0");
    request.unmoved = true;
    expect_entry("endbr", request, "0");
}

static void test_entry_keeps_the_stack_for_a_uretprobe(void **state) {
    (void)state;
    expect_entry("reserves_and_calls", USUAL, "0");
    struct code_request request = USUAL;
    request.hazards |= HAZARD_UNWINDS;
    assert_int_equal(expect_entry("reserves_and_calls", request, "1")->view.stack_offset, 24);
    assert_true(plan_of("reserves_and_calls", request)->unsafe_with & HAZARD_ALWAYS);
}

static void test_entry_avoids_what_the_kernel_gets_wrong(void **state) {
    (void)state;
    struct code_request request = USUAL;
    request.unmoved = true;
    expect_entry("long_nop", request, "1");
    expect_entry("misread_vector", request, "1");
    expect_entry("locks", request, "1");
    expect_refusal("repeats", request, "first instruction");
    request.arguments.memory = true;
    expect_refusal("locks", request, "first instruction");
    assert_false(code_takes_probe(code, function_named("locks")->address));
    assert_true(code_takes_probe(code, function_named("leaf")->address));
}

static void test_entry_counts_once(void **state) {
    (void)state;
    expect_entry("loops", USUAL, "0 loop 1?g");
    expect_entry("loops_later", USUAL, "0");
    expect_entry("shared", USUAL, "0");
}

static void test_every_way_out_is_found(void **state) {
    (void)state;
    struct code_request request = USUAL;
    request.unmoved = true;
    const struct code_exit *exits = expect_exits("tails", request, "tail@1?s tail@3 jump@4");
    assert_int_equal(exits[1].point.address + exits[1].target.displacement,
                     function_named("endbr")->address);
    assert_true(exits[2].target.memory && exits[2].target.base == CPU_RDI);
    expect_exits("switches", request, "ret@4 ret@7");
    expect_exits("computes_jump", request, "ret@4");
    expect_exits("lands", request, "ret@3 ret@6");
    expect_exits("falls", request, "tail@1?b tail@1?ae");
    expect_exits("never_returns", request, "");
    expect_exits("split", request, "ret@5 ret@out");
    expect_exits("shares", request, "ret@out");
}

static void test_exits_move_where_path_and_result_are_certain(void **state) {
    (void)state;
    const struct probe_point *point = &expect_exits("protected", USUAL, "ret@6?e")->point;
    assert_false(point->stepped);
    assert_int_equal(point->view.holder[CPU_RAX], CPU_RBX);
    assert_int_equal(point->view.stack_offset, 24);
    point = &expect_exits("framed", USUAL, "ret@4")->point;
    assert_int_equal(point->view.holder[CPU_RSP], CPU_RBP);
    assert_int_equal(point->view.stack_offset, 8);

    expect_exits("joins", USUAL, "ret@5");
    assert_int_equal(expect_exits("constant", USUAL, "ret@2")->op_count, 1);
    assert_int_equal(expect_exits("computes_late", USUAL, "ret@2")->op_count, 1);
    expect_exits("block_after_failure", USUAL, "ret@5?e");
    expect_exits("leaves_loop", USUAL, "ret@5");
    expect_exits("switches", USUAL, "ret@4 ret@7");
    expect_exits("computes_jump", USUAL, "ret@4");
    expect_exits("shared", USUAL, "ret@2?e ret@2?ne");
    assert_false(expect_exits("leaf", USUAL, "ret@0")->point.stepped); // the entry's step serves

    struct code_request request = USUAL;
    request.result.constants = true;
    point = &expect_exits("constant", request, "ret@2")->point;
    assert_int_equal(point->view.holder[CPU_RAX], HOLDER_CONSTANT);
    assert_int_equal(point->view.constant[CPU_RAX], -2);
}

static void test_data_takes_no_probe(void **state) {
    (void)state;
    expect_exits("holds_data", USUAL, "ret@1");
    expect_refusal("may_hold_data", USUAL, "code or data");
    expect_refusal("skips_data", USUAL, "middle of an instruction");
    expect_refusal("table_inside", USUAL, "data among its code");
    expect_refusal("calls_inside", USUAL, "its own middle");
    expect_refusal("fragment", USUAL, "not by a call");

    bool stepped;
    uint64_t start = function_named("holds_data")->address;
    assert_true(code_is_instruction(code, start + 6, &stepped) && stepped);
    assert_false(code_is_instruction(code, start + 1, &stepped));
    assert_false(code_is_instruction(code, start + 7, &stepped));
}

static void test_uretprobes_need_evidence(void **state) {
    (void)state;
    expect_verdict("leaf", 0, "calls nothing");
    expect_verdict("fences", 0, "calls nothing");
    expect_verdict("closed", 0, "only known code");
    expect_verdict("calls_reader", 0, "only known code");
    expect_verdict("allocates", HAZARD_HEAP_PROFILER, "malloc");
    expect_verdict("reserves_and_calls", OPEN, "by a pointer");
    expect_verdict("jumps_to_puts", OPEN, "puts");

    expect_verdict("recurses", HAZARD_ALWAYS, "calls itself");
    expect_verdict("loops", HAZARD_ALWAYS, "loops");
    expect_verdict("reads_caller", HAZARD_ALWAYS, "return address");
    expect_verdict("reads_caller_by_frame", HAZARD_ALWAYS, "return address");
    expect_verdict("pops_caller", HAZARD_ALWAYS, "return address");
    expect_verdict("realigned", HAZARD_ALWAYS, "");
    expect_verdict("jumps_twice", HAZARD_ALWAYS, "jumps to reads_caller");
    expect_verdict("jumps_to_dlsym", HAZARD_ALWAYS, "dlsym");
    expect_verdict("tails", HAZARD_ALWAYS, "by a pointer");
    expect_verdict("calls_walker", HAZARD_ALWAYS, "walks");
    expect_verdict("calls_loader", HAZARD_ALWAYS, "dlopen");
    expect_verdict("fiber_move", HAZARD_ALWAYS, "stack pointer");
    expect_verdict("_start", HAZARD_ALWAYS, "start-up");
}

static void test_tail_calls_are_followed_into_other_files(void **state) {
    (void)state;
    expect_verdict("jumps_to_library", HAZARD_ALWAYS, "elf_errno");
    Dl_info library;
    assert_true(dladdr(dlsym(RTLD_NEXT, "elf_errno"), &library));
    AUTO(object_destroyp) struct object *object = open_object(library.dli_fname);
    AUTO(code_destroyp) struct code *other = code_create(object);
    struct code_request request = USUAL;
    request.loaded = (struct code *[]){code, other};
    request.loaded_count = 2;
    assert_false(plan_of("jumps_to_library", request)->unsafe_with & HAZARD_ALWAYS);
}

static const struct stack_switch *switch_in(const char *name) {
    size_t count;
    const struct stack_switch *switches = code_stack_switches(code, &count);
    for (size_t i = 0; i < count; i++)
        if (object_function_at(self, switches[i].address) == function_named(name))
            return &switches[i];
    return NULL;
}

static void expect_switch(const char *name, enum switch_kind kind, uint8_t base, bool memory,
                          int64_t displacement) {
    const struct stack_switch *found = switch_in(name);
    if (!found || found->kind != kind || found->stack.base != base ||
        found->stack.memory != memory || found->stack.displacement != displacement)
        fail_msg("%s: the switch is %s", name, found ? "misread" : "not found");
}

static void test_stack_switches(void **state) {
    (void)state;
    expect_switch("fiber_move", SWITCH_STACK, CPU_RSI, true, 0);
    expect_switch("fiber_by_register", SWITCH_STACK, CPU_RAX, false, 0);
    expect_switch("fiber_exchange", SWITCH_STACK, CPU_RDI, true, 0);
    expect_switch("fiber_pop", SWITCH_STACK, CPU_RSP, true, 0);
    expect_switch("builtin_longjmp", SWITCH_LONGJMP, CPU_RDI, true, 16);
    expect_switch("guarded_longjmp", SWITCH_LONGJMP, CPU_R8, false, 0);
    expect_switch("gcc_unwinder", SWITCH_UNWIND, CPU_RCX, false, 8);
    expect_switch("llvm_unwinder", SWITCH_UNWIND, CPU_RDI, true, 56);
    assert_int_equal(switch_in("llvm_unwinder")->address, function_named("llvm_unwinder")->address);
    assert_null(switch_in("array_in_register"));
    assert_null(switch_in("array_in_frame"));
    assert_null(switch_in("realigned"));
    assert_null(switch_in("pattern_in_constant"));
    assert_true(code_hazards(code).kinds & HAZARD_SWITCHES);
}

static void test_uses_of_registers(void **state) {
    (void)state;
    assert_true(code_result_is_read(code, function_named("result_used"), USUAL.result));
    assert_true(code_result_is_read(code, function_named("result_passed_on"), USUAL.result));
    assert_false(code_result_is_read(code, function_named("result_ignored"), USUAL.result));
    struct register_set pair = {.general = RAX | 1 << CPU_RDX};
    assert_false(code_result_is_read(code, function_named("result_used"), pair));
    assert_true(code_has_unseen_callers(code, function_named("endbr"))); // its address is taken

    struct register_set read = code_entry_uses(code, function_named("reads_some")).read;
    assert_int_equal(read.general, RDI);
    assert_int_equal(read.vector, 1 << 1);
    assert_int_equal(code_entry_uses(code, function_named("passes_on")).read.general, RSI);
}

static void test_references_from_a_function(void **state) {
    (void)state;
    AUTO(vec_deinit) function_list choices = {0};
    code_resolver_choices(code, function_named("resolves"), &choices);
    assert_int_equal(choices.count, 2);
    assert_ptr_equal(choices.items[1], function_named("endbr"));

    size_t count;
    const struct function *caller = function_named("lands");
    const uint64_t *calls = code_calls_to(code, caller, function_named("leaf"), &count);
    assert_int_equal(count, 2);
    assert_int_equal(calls[0], caller->address + 1);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_entry_slides_while_arguments_survive),
        cmocka_unit_test(test_entry_keeps_the_stack_for_a_uretprobe),
        cmocka_unit_test(test_entry_avoids_what_the_kernel_gets_wrong),
        cmocka_unit_test(test_entry_counts_once),
        cmocka_unit_test(test_every_way_out_is_found),
        cmocka_unit_test(test_exits_move_where_path_and_result_are_certain),
        cmocka_unit_test(test_data_takes_no_probe),
        cmocka_unit_test(test_uretprobes_need_evidence),
        cmocka_unit_test(test_tail_calls_are_followed_into_other_files),
        cmocka_unit_test(test_stack_switches),
        cmocka_unit_test(test_uses_of_registers),
        cmocka_unit_test(test_references_from_a_function),
    };
    return cmocka_run_group_tests(tests, open_self, close_self);
}
