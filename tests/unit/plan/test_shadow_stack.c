// The plans for a process with a shadow stack, from a faked /proc/PID/status.
#include "code/cfg.h"
#include "plan/planner.h"
#include "target/shadow_stack.h"
#include "tests/unit/scratch.h"

#define STATUS(features)                                                                           \
    "Name:\tshstk\nx86_Thread_features:\t" features "\nx86_Thread_features_locked:\tshstk wrss\n"

// Left alone, the entry of `slides` moves to its call, and that of `calls_first` is on one.
static const char SOURCE[] =
    "#define FUNCTION(name, text) __asm__(\".text; .globl \" #name \"; .type \" #name "
    "\",@function;\" #name \":\" text \"; .size \" #name \",.-\" #name);\n"
    "FUNCTION(leaf, \"push %rbx; pop %rbx; ret\")\n"
    "FUNCTION(slides, \"endbr64; call leaf; ret\")\n"
    "FUNCTION(calls_first, \"call leaf; ret\")\n"
    "void leaf(void);\n"
    "void marked(void) {\n"
    "    leaf();\n"
    "}\n"
    "int main(void) { return 0; }\n";

static struct object *build(const char *name, const char *flags) {
    write_file("program.c", SOURCE);
    shell("cc -g %s -o %s program.c", flags, name);
    return open_object(name, &(struct debug_search){0});
}

static void test_a_shadow_stack_is_seen_or_foreseen(void **state) {
    (void)state;
    AUTO(object_destroyp) struct object *marked = build("marked", "-Wl,-z,shstk");
    AUTO(object_destroyp)
    struct object *plain = build("plain", "-fcf-protection=branch -Wl,-z,ibt");
    static const struct {
        struct shadow_stack_signs signs;
        bool marked, plain;
    } CASES[] = {
        {{STATUS("shstk "), NULL, false}, true, true},
        {{STATUS("shstk wrss "), "glibc.cpu.hwcaps=-SHSTK", false}, true, true},
        {{STATUS(""), NULL, false}, false, false},
        {{STATUS(""), NULL, true}, true, false},
        {{STATUS(""), "glibc.cpu.hwcaps=SHSTK", false}, true, false},
        {{STATUS(""), "glibc.malloc.check=1:glibc.cpu.hwcaps=-AVX,SHSTK", false}, true, false},
        {{STATUS(""), "glibc.cpu.hwcaps=-SHSTK", false}, false, false},
        {{STATUS(""), "glibc.cpu.hwcaps=SHSTK:glibc.cpu.x86_shstk=on", false}, true, true},
        {{"Name:\tshstk\nThreads:\t1\n", "glibc.cpu.x86_shstk=on", false}, false, false},
    };
    for (size_t i = 0; i < ARRAY_SIZE(CASES); i++)
        if (shadow_stack_expected(&CASES[i].signs, marked) != CASES[i].marked ||
            shadow_stack_expected(&CASES[i].signs, plain) != CASES[i].plain)
            fail_msg("case %zu", i);
}

struct tally {
    size_t functions, marks, uretprobes, on_calls;
};

static void count_sites(struct tally *tally, struct object *object, struct site_list sites) {
    for (size_t i = 0; i < sites.count; i++) {
        struct instruction instruction = instruction_at(object, sites.items[i]->address);
        tally->on_calls += instruction_is_call(&instruction);
    }
}

static struct tally plan_for(struct planner *planner, struct object *program, const char *status) {
    struct image image = {
        .objects = &program,
        .count = 1,
        .shadow_stack =
            shadow_stack_expected(&(struct shadow_stack_signs){.status = status}, program),
    };
    const struct file_plan *plan;
    assert_null(planner_plan_file(planner, &image, program, &plan));
    unsigned hazards = planner_hazards(planner, &image).kinds;
    struct tally tally = {.functions = plan->function_count, .marks = plan->marks.count};
    count_sites(&tally, program, plan->marks);
    for (size_t i = 0; i < plan->function_count; i++) {
        const struct function_plan *function = plan->functions[i];
        tally.uretprobes += function_uses_uretprobe(function, hazards);
        count_sites(&tally, program, (struct site_list){&function->entry, 1});
        count_sites(&tally, program, function->exits);
    }
    return tally;
}

static void expect_tally(struct tally found, struct tally expected) {
    assert_int_equal(found.functions, expected.functions);
    assert_int_equal(found.marks, expected.marks);
    assert_int_equal(found.uretprobes, expected.uretprobes);
    assert_int_equal(found.on_calls, expected.on_calls);
}

static void test_its_plan_has_no_probe_that_would_kill_it(void **state) {
    (void)state;
    AUTO(object_destroyp) struct object *program = build("program", "");
    for (int fixed = false; fixed <= true; fixed++) {
        struct plan_options options = {
            .functions = {(const char *[]){"leaf", "slides", "calls_first"}, 3},
            .marks = {(const char *[]){"program.c:7"}, 1},
            .shadow_stack_uretprobes = fixed,
        };
        AUTO(planner_destroyp) struct planner *planner = NULL;
        assert_null(planner_create(&options, &planner));
        // One run can hold processes of both kinds, which come in either order.
        for (int round = 0; round < 2; round++) {
            expect_tally(plan_for(planner, program, STATUS("")), (struct tally){3, 1, 3, 3});
            expect_tally(plan_for(planner, program, STATUS("shstk ")),
                         (struct tally){2, 0, fixed ? 2 : 0, 0});
        }
        size_t skipped;
        planner_skipped(planner, &skipped);
        assert_int_equal(skipped, 2);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SCRATCH_TEST(test_a_shadow_stack_is_seen_or_foreseen),
        SCRATCH_TEST(test_its_plan_has_no_probe_that_would_kill_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
