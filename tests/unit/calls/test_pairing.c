// Pairing on short scripts of events. What it tells its sink is written down as text: "f" or
// "f<parent" as a call begins, and "f=result", "f!cause" or "f?why" as it ends.
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "events.h"

enum {
    OTHER_TID = PID + 1,
    // The tops of three stacks.
    LOW = 0x10000,
    HIGH = 0x20000,
    FAR = 0x7000000,
};

static struct pairing *pairing;
static struct buf told;
static struct test_function f, g, h, u; // only `u` has a uretprobe
static struct call_event next;          // what the next event has besides its frame and target

static void began(void *context, const struct call *call) {
    buf_printf(context, " %s", call->function->name);
    if (call->parent)
        buf_printf(context, "<%s", call->parent->function->name);
}

static void ended(void *context, const struct call *call, const struct call_end *end) {
    if (end->ending == ENDING_RETURNED)
        buf_printf(context, " %s=%llu", call->function->name, end->hit_data->registers[0]);
    else
        buf_printf(context, " %s%c%.*s", call->function->name,
                   end->ending == ENDING_RAISED ? '!' : '?', (int)end->text.length, end->text.data);
}

static void marked(void *context, const struct hit *hit, const struct call *parent) {
    buf_printf(context, " mark(%.*s)<%s", (int)hit->hit_data.chunks.length,
               hit->hit_data.chunks.data, parent ? parent->function->name : "");
}

static void lost(void *context, uint32_t pid, uint32_t tid, uint64_t count, uint64_t time) {
    (void)pid, (void)tid, (void)time;
    buf_printf(context, " lost:%lu", count);
}

static int set_up(void **state) {
    (void)state;
    test_function_init(&f, "f", false);
    test_function_init(&g, "g", false);
    test_function_init(&h, "h", false);
    test_function_init(&u, "u", true);
    pairing =
        pairing_create(&(struct pairing_sink){&told, began, ended, marked, lost, NULL, NULL}, NULL);
    pairing_set_process(pairing, PID, (struct process_facts){.program = {0x1000, 0x2000}}, 0);
    next = (struct call_event){.pid = PID, .tid = PID};
    return 0;
}

static int tear_down(void **state) {
    (void)state;
    pairing_destroy(pairing);
    buf_deinit(&told);
    return 0;
}

// Checks what was told since the last check.
#define EXPECT_TOLD(text)                                                                          \
    (assert_string_equal(told.length ? buf_text(&told) + 1 : "", text), told.length = 0)

static void hit(const struct site *site, uint64_t frame, uint64_t target, uint64_t value) {
    next.time++;
    next.frame = frame;
    next.target = target;
    send_event(pairing, site, next, value);
}

static void enter(const struct test_function *function, uint64_t frame) {
    hit(&function->sites[SITE_KIND_ENTRY], frame, 0, 0);
}

static void leave(const struct test_function *function, uint64_t frame, uint64_t result) {
    hit(exit_of(function), frame, 0, result);
}

static void lose(uint64_t total, uint64_t lowest, uint64_t highest) {
    struct loss loss = {.total = total,
                        .lowest_frame = lowest,
                        .highest_frame = highest,
                        .time = ++next.time,
                        .pid = PID};
    pairing_add_loss(pairing, next.tid, &loss);
}

#define TEST(name) static void name(void **state __attribute__((unused)))

TEST(exit_is_matched_by_thread_function_and_frame) {
    enter(&f, LOW);
    enter(&f, LOW - 64);
    leave(&g, LOW - 64, 1);
    leave(&f, LOW + 64, 2); // it began before the attach
    next.tid = OTHER_TID;
    leave(&f, LOW, 3);
    next.tid = PID;
    leave(&f, LOW - 64, 4);
    leave(&f, LOW, 5);
    EXPECT_TOLD("f f<f f=4 f=5");
    next.pid = PID + 50; // never announced
    enter(&f, LOW);
    EXPECT_TOLD("");
}

TEST(tail_call_ends_a_call_unless_it_has_a_uretprobe) {
    enter(&u, LOW);
    enter(&f, LOW);
    hit(&f.sites[SITE_KIND_TAIL_CALL], LOW, 0, 0);
    enter(&g, LOW);
    leave(&g, LOW, 1);
    leave(&u, LOW, 1);
    EXPECT_TOLD("u f<u f?tail call g<u g=1 u=1");
}

TEST(tail_caller_that_lost_its_uretprobe_ends_with_its_callee) {
    enter(&u, LOW);
    enter(&f, LOW);
    pairing_set_process(pairing, PID, (struct process_facts){.hazards = HAZARD_UNWINDS},
                        ++next.time);
    leave(&f, LOW, 1);
    EXPECT_TOLD("u f<u f=1 u?tail call");
}

TEST(indirect_jump_is_a_tail_call_only_if_it_leaves_the_function) {
    static const struct address_range code = {0x1000, 0x1100};
    static const struct function function = {.address = 0x1000, .ranges = &code, .range_count = 1};
    f.plan.function = &function;
    struct site *jump = &f.sites[SITE_KIND_INDIRECT_JUMP];
    jump->address = 0x1080;
    enter(&f, LOW);
    hit(jump, LOW, -0x10, 0);
    EXPECT_TOLD("f");
    hit(jump, LOW, 0x80, 0);
    enter(&f, LOW);
    hit(jump, LOW, -0x80, 0); // to its own entry
    EXPECT_TOLD("f?tail call f f?tail call");
}

TEST(import_counts_only_when_the_program_calls_it) {
    f.plan.program_calls_only = true;
    hit(&f.sites[SITE_KIND_ENTRY], LOW, 0x9000, 0);
    leave(&f, LOW, 1);
    hit(&f.sites[SITE_KIND_ENTRY], LOW, 0x1800, 0);
    leave(&f, LOW, 2);
    EXPECT_TOLD("f f=2");
}

TEST(unwound_is_shown_by_an_outer_exit_or_a_later_entry) {
    enter(&f, LOW);
    enter(&g, LOW - 64);
    enter(&h, LOW - 128);
    enter(&h, LOW - 64);
    EXPECT_TOLD("f g<f h<g h?unwound g?unwound h<f");
    leave(&f, LOW, 1);
    EXPECT_TOLD("h?unwound f=1");
}

TEST(too_deep_ends_only_a_call_that_needs_a_uretprobe) {
    next.flags = EVENT_TOO_DEEP;
    enter(&f, LOW);
    enter(&u, LOW - 64);
    pairing_set_process(pairing, PID, (struct process_facts){.hazards = HAZARD_UNWINDS},
                        ++next.time);
    enter(&u, LOW - 128);
    EXPECT_TOLD("f u<f u?too deep u<f");
}

TEST(abandoned_is_a_fiber_whose_stack_is_used_again) {
    for (int round = 0; round < 2; round++) {
        hit(&SWITCH_HOOK, HIGH, LOW, 0);
        enter(round ? &g : &f, LOW - 2048);
        hit(&SWITCH_HOOK, LOW - 2100, HIGH + 8, 0);
    }
    EXPECT_TOLD("f g f?abandoned");
    hit(&SWITCH_HOOK, HIGH, LOW - 2092, 0);
    leave(&g, LOW - 2048, 1);
    EXPECT_TOLD("g=1");
}

TEST(new_fiber_does_not_inherit_the_calls_of_an_old_one) {
    hit(&SWITCH_HOOK, HIGH, LOW, 0);
    enter(&f, LOW - 32);
    hit(&SWITCH_HOOK, LOW - 64, HIGH + 8, 0);
    hit(&SWITCH_HOOK, HIGH, LOW, 0);
    enter(&g, LOW - 128);
    EXPECT_TOLD("f f?unwound g");
}

TEST(traced_switching_function_returns_when_it_is_resumed) {
    enter(&f, HIGH);
    hit(&SWITCH_HOOK, HIGH, LOW, 0);
    hit(&SWITCH_HOOK, LOW - 64, HIGH + 8, 0);
    leave(&f, HIGH, 1);
    EXPECT_TOLD("f f=1");
}

static bool is_call_of(const struct call *call, const void *function) {
    return call->function == function;
}

TEST(unprobed_takes_calls_out_of_the_middle_of_any_stack) {
    enter(&g, HIGH);
    hit(&SWITCH_HOOK, HIGH - 64, LOW, 0);
    enter(&f, LOW - 64);
    enter(&g, LOW - 128);
    enter(&h, LOW - 192);
    EXPECT_TOLD("g f g<f h<g");
    pairing_abandon(pairing, is_call_of, &g.plan, "unprobed", ++next.time);
    EXPECT_TOLD("g?unprobed g?unprobed");
    assert_ptr_equal(pairing_innermost(pairing, PID, &next.tid)->parent->function, &f.plan);
    leave(&h, LOW - 192, 1);
    leave(&g, LOW - 128, 2);
    leave(&f, LOW - 64, 3);
    EXPECT_TOLD("h=1 f=3");
    assert_int_equal(pairing_in_flight(pairing), 0);
}

TEST(loss_spares_the_calls_above_it_and_other_threads) {
    next.tid = OTHER_TID;
    enter(&h, LOW);
    next.tid = PID;
    enter(&f, HIGH);
    enter(&g, HIGH - 64);
    lose(2, HIGH - 128, HIGH - 64);
    lose(2, HIGH - 128, HIGH - 64);
    EXPECT_TOLD("h f g<f lost:2 g?lost");
    lose(5, 0, UINT64_MAX);
    EXPECT_TOLD("lost:3 f?lost");
}

TEST(longjmp_switches_if_it_goes_down_or_to_a_parked_stack) {
    enter(&f, HIGH);
    hit(&LONGJMP_HOOK, HIGH - 64, LOW, 0);
    enter(&g, LOW - 2048);
    enter(&h, LOW - 2112);
    hit(&LONGJMP_HOOK, LOW - 2176, LOW - 2064, 0);
    hit(&LONGJMP_HOOK, LOW - 2176, HIGH - 16, 0);
    leave(&f, HIGH, 1);
    EXPECT_TOLD("f g h<g h!longjmp f=1");
    assert_false(pairing_is_on_thread(pairing, pairing_next_open(pairing, NULL)));
}

TEST(longjmp_after_a_lost_switch_leaves_no_call_open) {
    hit(&SWITCH_HOOK, HIGH - 64, LOW, 0);
    lose(1, 0, UINT64_MAX); // the switch back
    for (int round = 0; round < 2; round++) {
        enter(&f, HIGH - 64);
        hit(&LONGJMP_HOOK, HIGH - 128, HIGH - 16, 0);
    }
    EXPECT_TOLD("lost:1 f f?lost f f!longjmp");
}

TEST(exit_of_a_lost_call_is_not_given_to_an_old_fiber) {
    hit(&SWITCH_HOOK, HIGH, LOW, 0);
    enter(&f, LOW - 2048);
    hit(&SWITCH_HOOK, LOW - 2100, HIGH + 8, 0);
    hit(&SWITCH_HOOK, HIGH, LOW, 0);
    enter(&f, LOW - 2048);
    lose(1, LOW - 64, LOW - 64);
    leave(&f, LOW - 2048, 1);
    EXPECT_TOLD("f f lost:1 f?lost f?lost");
}

TEST(unseen_switch_far_up_and_back_is_followed) {
    enter(&f, LOW);
    enter(&g, FAR);
    leave(&f, LOW, 1);
    leave(&g, FAR, 2);
    EXPECT_TOLD("f g f=1 g=2");
}

TEST(goroutine_keeps_its_calls_across_threads) {
    f.sites[SITE_KIND_ENTRY].go = f.sites[SITE_KIND_RETURN].go = true;
    for (next.goroutine = 1; next.goroutine <= 2; next.goroutine++)
        enter(&f, -64);
    next.tid = OTHER_TID;
    next.goroutine = 1;
    leave(&f, -64, 1);
    EXPECT_TOLD("f f f=1");
    assert_int_equal(pairing_next_open(pairing, NULL)->goroutine, 2);
}

static void send_fragment(uint16_t flags, const char *eight_bytes) {
    uint64_t value;
    memcpy(&value, eight_bytes, sizeof value);
    next.flags = flags;
    hit(&f.sites[SITE_KIND_MARK], LOW - 64, 0, value);
}

TEST(fragments_are_joined_and_incomplete_ones_dropped) {
    enter(&f, LOW);
    send_fragment(EVENT_CONTINUES, "orphaned");
    send_fragment(EVENT_MORE, "cut off ");
    send_fragment(EVENT_MORE, "register");
    send_fragment(EVENT_MORE | EVENT_CONTINUES, "in three");
    send_fragment(EVENT_CONTINUES, " pieces.");
    EXPECT_TOLD("f mark(in three pieces.)<f");
}

TEST(thread_exit_and_exec_end_calls_but_a_process_exit_does_not) {
    next.tid = OTHER_TID;
    enter(&f, LOW);
    pairing_end_thread(pairing, OTHER_TID, true, ++next.time);
    next.tid = PID;
    enter(&g, HIGH);
    uint64_t exec_time = ++next.time;
    enter(&h, HIGH - 64);
    pairing_exec(pairing, PID, exec_time);
    pairing_end_thread(pairing, PID, false, ++next.time);
    pairing_end_process(pairing, PID);
    EXPECT_TOLD("f f!thread exit g h<g g?exec");
    assert_null(pairing_next_open(pairing, NULL));
    assert_int_equal(pairing_in_flight(pairing), 1);
    assert_int_equal(pairing_call_count(pairing), 3);
}

#define SCRIPT(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void) {
    const struct CMUnitTest tests[] = {
        SCRIPT(exit_is_matched_by_thread_function_and_frame),
        SCRIPT(tail_call_ends_a_call_unless_it_has_a_uretprobe),
        SCRIPT(tail_caller_that_lost_its_uretprobe_ends_with_its_callee),
        SCRIPT(indirect_jump_is_a_tail_call_only_if_it_leaves_the_function),
        SCRIPT(import_counts_only_when_the_program_calls_it),
        SCRIPT(unwound_is_shown_by_an_outer_exit_or_a_later_entry),
        SCRIPT(too_deep_ends_only_a_call_that_needs_a_uretprobe),
        SCRIPT(abandoned_is_a_fiber_whose_stack_is_used_again),
        SCRIPT(new_fiber_does_not_inherit_the_calls_of_an_old_one),
        SCRIPT(traced_switching_function_returns_when_it_is_resumed),
        SCRIPT(unprobed_takes_calls_out_of_the_middle_of_any_stack),
        SCRIPT(loss_spares_the_calls_above_it_and_other_threads),
        SCRIPT(longjmp_switches_if_it_goes_down_or_to_a_parked_stack),
        SCRIPT(longjmp_after_a_lost_switch_leaves_no_call_open),
        SCRIPT(exit_of_a_lost_call_is_not_given_to_an_old_fiber),
        SCRIPT(unseen_switch_far_up_and_back_is_followed),
        SCRIPT(goroutine_keeps_its_calls_across_threads),
        SCRIPT(fragments_are_joined_and_incomplete_ones_dropped),
        SCRIPT(thread_exit_and_exec_end_calls_but_a_process_exit_does_not),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
