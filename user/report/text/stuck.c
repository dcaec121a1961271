#include "report/text/stuck.h"

#include "base/order.h"
#include "base/units.h"
#include "query/describe.h"
#include "query/omissions.h"
#include "report/formats.h"
#include "report/text/goroutines.h"

enum {
    CALL_LINES = 14, // for all lanes together
    LANES_SHOWN = 6,
    FRAMES_SHOWN = 7,
    STACKS_SHOWN = 4,
    HANGS_SHOWN = 3,
    CRASHES_SHOWN = 2,
    CRASH_FRAMES_SHOWN = 16,
    DEADLOCKS_SHOWN = 3,
    NAME_WIDTH = 60,
    WHOLE_CALL_WIDTH = 1000,
};

struct printer {
    const struct findings *findings;
    struct output *out;
    bool whole;
    bool left_out; // anything so far
};

static size_t count_shown(struct printer *printer, uint64_t count, size_t most) {
    printer->left_out |= !printer->whole && count > most;
    return printer->whole ? count : MIN(count, most);
}

// A line for each of the first frames. A recursion on one line of source takes only two.
static void print_frames(struct printer *printer, const struct place *place, size_t most) {
    struct buf *out = &printer->out->buf;
    struct json_scan_items frame = json_scan_items(place->frames);
    size_t number = 0;
    bool more = json_scan_next(&frame);
    for (size_t shown = 0; more && shown < most; shown++) {
        struct slice printed = frame.value;
        buf_printf(out, "%12s", "at ");
        place_describe_frame_call(out, place, printed, number);
        buf_add_char(out, '\n');
        size_t first = ++number;
        while ((more = json_scan_next(&frame)) && !printer->whole &&
               json_scan_same(frame.value, printed))
            number++;
        if (number > first)
            buf_printf(out, "%9s… and %s of the same\n", "",
                       describe_count(number - first, "more frame").text);
    }
    size_t left = 0;
    for (; more; more = json_scan_next(&frame))
        left++;
    printer->left_out |= left > 0;
    if (left) {
        buf_printf(out, "%9s… and %s\n", "", describe_count(left, "more frame").text);
    } else if (place->cut.length) {
        buf_printf(out, "%9s… the stack is cut: ", "");
        describe_text(out, place->cut, WHOLE_CALL_WIDTH);
        buf_add_char(out, '\n');
    }
}

// Ends the line. Whole, each frame then has a line of its own.
static void print_stack_of(struct printer *printer, const struct place *place, enum style style) {
    struct output *out = printer->out;
    output_style(out, style);
    printer->left_out |= place_describe(&out->buf, place, printer->whole ? 0 : FRAMES_SHOWN);
    output_style(out, STYLE_PLAIN);
    buf_add_char(&out->buf, '\n');
    if (printer->whole)
        print_frames(printer, place, SIZE_MAX);
    output_commit(out);
}

// The same, and then the mutex that it waits for.
static void print_place(struct printer *printer, const struct place *place, enum style style) {
    AUTO(buf_deinit) struct buf mutex = {0};
    print_stack_of(printer, place, style);
    if (place_describe_mutex(&mutex, place))
        buf_printf(&printer->out->buf, "    %s\n", buf_text(&mutex));
}

static void print_crashes(struct printer *printer) {
    const struct findings *findings = printer->findings;
    struct output *out = printer->out;
    output_heading(out, "Crashed");
    size_t shown = count_shown(printer, findings->crash_count, CRASHES_SHOWN);
    for (size_t i = 0; i < shown; i++) {
        const struct crash *crash = &findings->crashes.items[i];
        buf_add_text(&out->buf, "  ");
        describe_thread(&out->buf, crash->thread);
        output_styled(out, STYLE_BAD, " got %s%s%s", crash->signal,
                      crash->address ? " at address " : "", crash->address ?: "");
        buf_add_char(&out->buf, '\n');
        print_frames(printer, crash->place, printer->whole ? SIZE_MAX : CRASH_FRAMES_SHOWN);
        output_commit(out);
    }
    if (shown < findings->crash_count)
        buf_printf(&out->buf, "  … and %s\n",
                   describe_count(findings->crash_count - shown, "more thread").text);
}

static void print_deadlock(struct printer *printer, const struct deadlock *deadlock) {
    struct output *out = printer->out;
    size_t count = deadlock->threads.count, shown = count_shown(printer, count, LANES_SHOWN);
    if (count == 1)
        output_heading(out, "Deadlock: a thread waits for a mutex that it holds");
    else
        output_heading(out, "Deadlock: %s wait for each other",
                       describe_count(count, "thread").text);
    for (size_t i = 0; i < shown; i++) {
        const struct sighting *member = deadlock->threads.items[i];
        buf_add_text(&out->buf, "  ");
        describe_thread(&out->buf, member->thread);
        buf_add_char(&out->buf, ' ');
        output_style(out, STYLE_BAD);
        place_describe_mutex(&out->buf, member->place);
        output_style(out, STYLE_PLAIN);
        buf_add_text(&out->buf, "\n    ");
        print_stack_of(printer, member->place, STYLE_PLAIN);
    }
    if (shown < count)
        buf_printf(&out->buf, "  … and %s\n", describe_count(count - shown, "more thread").text);
}

static void print_deadlocks(struct printer *printer) {
    size_t count = printer->findings->deadlocks.count;
    size_t shown = count_shown(printer, count, DEADLOCKS_SHOWN);
    for (size_t i = 0; i < shown; i++)
        print_deadlock(printer, &printer->findings->deadlocks.items[i]);
    if (shown < count)
        buf_printf(&printer->out->buf, "  … and %s\n",
                   describe_count(count - shown, "more deadlock").text);
}

static void print_call(const struct found_call *call, struct output *out) {
    buf_printf(&out->buf, "  %8s  %s\n", format_duration(call->duration).text, call->text);
    output_commit(out);
}

static void print_lane(struct printer *printer, const struct open_lane *open, size_t most_calls) {
    struct output *out = printer->out;
    buf_add_text(&out->buf, "  ");
    lane_describe(&out->buf, open->lane);
    if (open->signal)
        output_styled(out, STYLE_BAD, " got %s", open->signal);
    if (open_lane_place(open)) {
        buf_add_char(&out->buf, ' ');
        print_place(printer, open_lane_place(open), STYLE_WARNING);
    } else {
        if (open->hung)
            output_styled(out, STYLE_WARNING, " passed --hang-after");
        buf_add_char(&out->buf, '\n');
    }
    size_t shown = count_shown(printer, open->count, MIN(most_calls, open->calls.count));
    for (size_t i = 0; i < shown; i++)
        print_call(&open->calls.items[i], out);
    if (shown < open->count)
        buf_printf(&out->buf, "%12s… and %s\n", "",
                   describe_count(open->count - shown, "more caller").text);
}

// Names the innermost function of the first few lanes that are not shown.
static void print_other_lanes(const struct findings *findings, struct output *out) {
    const struct traced_function *named[LANES_SHOWN];
    size_t count = 0;
    buf_printf(&out->buf, "  … and %s, in ",
               describe_count(findings->open.count - LANES_SHOWN, "more thread").text);
    for (size_t i = LANES_SHOWN; i < findings->open.count && count < ARRAY_SIZE(named); i++) {
        const struct traced_function *function = findings->open.items[i].calls.items[0].function;
        size_t seen = 0;
        while (seen < count && named[seen] != function)
            seen++;
        if (seen < count)
            continue;
        buf_add_text(&out->buf, count ? ", " : "");
        describe_function_name(&out->buf, function->label, NAME_WIDTH);
        named[count++] = function;
    }
    buf_add_text(&out->buf, count == ARRAY_SIZE(named) ? ", …\n" : "\n");
}

static void print_open_calls(struct printer *printer, bool recording) {
    const struct findings *findings = printer->findings;
    output_heading(printer->out, "%s: %s, innermost first",
                   recording ? "Not yet returned" : "Never returned",
                   describe_count(findings->open_calls, "call").text);
    size_t shown = count_shown(printer, findings->open.count, LANES_SHOWN);
    for (size_t i = 0; i < shown; i++)
        print_lane(printer, &findings->open.items[i], CALL_LINES / shown);
    if (shown < findings->open.count)
        print_other_lanes(findings, printer->out);
}

static void print_stack(struct printer *printer, const struct stack_group *group) {
    struct buf *out = &printer->out->buf;
    size_t named = printer->whole ? group->threads.count : 1;
    for (size_t i = 0; i < named; i++) {
        buf_add_text(out, i ? ",\n  " : "  ");
        describe_thread(out, group->threads.items[i]);
    }
    if (named < group->threads.count)
        buf_printf(out, " and %s more", format_count(group->threads.count - named).text);
    buf_add_char(out, ' ');
    print_place(printer, group->place, STYLE_PLAIN);
}

static void print_stacks(struct printer *printer) {
    const struct findings *findings = printer->findings;
    output_heading(printer->out, "%s", findings_stacks_title(findings));
    size_t shown = count_shown(printer, findings->stacks.count, STACKS_SHOWN), others = 0;
    for (size_t i = 0; i < findings->stacks.count; i++) {
        if (i < shown)
            print_stack(printer, findings->stacks.items[i]);
        else
            others += findings->stacks.items[i]->threads.count;
    }
    if (others)
        buf_printf(&printer->out->buf, "  … and %s\n", describe_count(others, "more thread").text);
}

static void print_ended_hangs(struct printer *printer) {
    const struct findings *findings = printer->findings;
    struct output *out = printer->out;
    output_heading(out, "Hung, then ended: %s",
                   describe_count(findings->ended_hang_count, "call").text);
    size_t shown = count_shown(printer, findings->ended_hang_count, HANGS_SHOWN);
    for (size_t i = 0; i < shown; i++) {
        const struct found_call *call = &findings->ended_hangs.items[i];
        print_call(call, out);
        if (call->hang->running || call->hang->syscall.length || call->hang->frames.length) {
            buf_printf(&out->buf, "%12swas ", "");
            print_place(printer, call->hang, STYLE_PLAIN);
        }
    }
}

static void print_findings(struct printer *printer, const struct run_facts *facts) {
    if (printer->findings->crash_count)
        print_crashes(printer);
    print_deadlocks(printer);
    if (printer->findings->open.count)
        print_open_calls(printer, facts->recording);
    if (printer->findings->stacks.count)
        print_stacks(printer);
    if (printer->findings->ended_hang_count)
        print_ended_hangs(printer);
}

void stuck_print(const struct findings *findings, const struct run_facts *facts,
                 struct output *out) {
    struct printer printer = {.findings = findings, .out = out};
    print_findings(&printer, facts);
    if (printer.left_out)
        buf_add_text(&out->buf, "  `tracer report --format stacks` shows these whole\n");
}

struct error *report_stacks(struct walk *walk, struct output *out) {
    AUTO(findings_deinit)
    struct findings findings = {.most_calls = SIZE_MAX, .width = WHOLE_CALL_WIDTH};
    AUTO(goroutine_groups_deinit) struct goroutine_groups goroutines = {0};
    for (const struct walk_step *step; (step = walk_next(walk));) {
        findings_add(&findings, step);
        goroutine_groups_add_step(&goroutines, step);
    }
    TRY(walk_take_error(walk));
    findings_finish(&findings);

    const struct run_facts *facts = walk_facts(walk);
    bool any = findings.open.count || findings.stacks.count || findings.ended_hang_count ||
               findings.crash_count || findings.deadlocks.count || goroutines.listings.count;
    buf_add_text(&out->buf, any ? "Stacks of " : "No open call, hang or stack is in ");
    describe_name(&out->buf, facts->run ?: facts->path, TEXT_CALL_WIDTH);
    buf_add_char(&out->buf, '\n');
    print_findings(&(struct printer){.findings = &findings, .out = out, .whole = true}, facts);
    goroutines_print(&goroutines, facts, true, out);
    omissions_describe(&out->buf, facts, "note: ");
    return NULL;
}
