// One screen on a run, with what matters most at the top.
#include <inttypes.h>

#include "base/units.h"
#include "query/describe.h"
#include "query/invocation.h"
#include "query/omissions.h"
#include "query/outliers.h"
#include "query/profile/call_profiles.h"
#include "query/totals.h"
#include "report/formats.h"
#include "report/text/goroutines.h"
#include "report/text/programs.h"
#include "report/text/stuck.h"
#include "report/text/time_spent.h"

enum {
    FAILING_FUNCTIONS = 6,
    FAILURES_KEPT = 3, // of each function
    TOP_FUNCTIONS = 6, // by total time, and as many again by self time
    SLOWEST_CALLS = 5,
    LEAST_PERCENT = 10, // of a slow call, for its time off the CPU to be given
    VALUE_WIDTH = 70,
};

// The first failures of one function.
struct failing {
    const struct traced_function *function;
    char *examples[FAILURES_KEPT];
    uint64_t count;
};

struct screen {
    struct findings findings;
    struct goroutine_groups goroutines;
    struct stats stats;
    struct program_table programs;
    struct failing failing[FAILING_FUNCTIONS];
    uint64_t failures;
    struct outliers outliers;
    struct profile slow_profiles[SLOWEST_CALLS];
    struct time_report time;
    uint64_t calls;
    struct buf command, signal, ending;
};

static void screen_deinit(struct screen *screen) {
    findings_deinit(&screen->findings);
    goroutine_groups_deinit(&screen->goroutines);
    outliers_deinit(&screen->outliers);
    time_report_deinit(&screen->time);
    for (size_t i = 0; i < SLOWEST_CALLS; i++)
        profile_deinit(&screen->slow_profiles[i]);
    stats_deinit(&screen->stats);
    program_table_deinit(&screen->programs);
    for (size_t i = 0; i < FAILING_FUNCTIONS; i++)
        for (size_t j = 0; j < FAILURES_KEPT; j++)
            free(screen->failing[i].examples[j]);
    buf_deinit(&screen->command);
    buf_deinit(&screen->signal);
    buf_deinit(&screen->ending);
}

static char *describe_ended_call(const struct traced_call *call) {
    struct buf out = {0};
    describe_call(&out, call, TEXT_CALL_WIDTH);
    buf_add_char(&out, ' ');
    describe_outcome(&out, call->function, call->outcome, call->value, call->error, VALUE_WIDTH);
    describe_outputs(&out, call->error_number, call->outputs, VALUE_WIDTH);
    if (function_shows_registers(call->function))
        buf_add_text(&out, RAW_REGISTERS_NOTE);
    if (call->failed && call->parent) {
        buf_add_text(&out, "  in ");
        describe_function_name(&out, call->parent->function->label, VALUE_WIDTH);
    }
    if (call->tag.length) {
        buf_add_text(&out, "  tag ");
        describe_value(&out, call->tag, VALUE_WIDTH);
    }
    describe_reference(&out, call);
    return buf_take(&out);
}

static void add_share(struct buf *out, const char *name, uint64_t part, uint64_t whole) {
    if (percent_of(part, whole) >= LEAST_PERCENT)
        buf_printf(out, "  (%s for %s)", name, format_duration(part).text);
}

static char *describe_slow_call(const struct traced_call *call) {
    AUTO_FREE char *text = describe_ended_call(call);
    struct buf out = {0};
    buf_add_text(&out, text);
    describe_future(&out, call);
    add_share(&out, "blocked", call->blocked, call->duration);
    add_share(&out, "queued", call->queued, call->duration);
    return buf_take(&out);
}

static void add_failure(struct screen *screen, const struct traced_call *call) {
    screen->failures++;
    for (size_t i = 0; i < FAILING_FUNCTIONS; i++) {
        struct failing *failing = &screen->failing[i];
        if (failing->function && failing->function != call->function)
            continue;
        failing->function = call->function;
        if (failing->count < FAILURES_KEPT)
            failing->examples[failing->count] = describe_ended_call(call);
        failing->count++;
        return;
    }
}

static void add_call(struct screen *screen, const struct traced_call *call) {
    screen->calls++;
    stats_add(&screen->stats, call);
    if (call->failed)
        add_failure(screen, call);
    outliers_add(&screen->outliers, call, describe_slow_call);
}

static void add_line(struct screen *screen, const struct walk_step *step) {
    const struct record *record = step->record;
    struct buf *ending = &screen->ending;
    if (record->kind != RECORD_EXEC && record->kind != RECORD_PROC)
        return;
    if (step->thread && json_scan_equals(json_scan_member(record->line, KEY_EV), EV_SIGNAL)) {
        screen->signal.length = 0;
        buf_add_text(&screen->signal, "; ");
        describe_text(&screen->signal, json_scan_member(record->line, KEY_SIG), VALUE_WIDTH);
        buf_add_text(&screen->signal, " in ");
        describe_thread(&screen->signal, step->thread);
    }
    struct slice command = json_scan_member(record->line, KEY_CMD);
    if (command.length && (record->kind == RECORD_EXEC || !screen->command.length)) {
        screen->command.length = 0;
        describe_command(&screen->command, command, TEXT_CALL_WIDTH);
    }
    if (record->kind == RECORD_PROC)
        program_table_add(&screen->programs, record);
    if (record->kind == RECORD_EXEC) {
        ending->length = 0;
        buf_add_text(ending, "; exit status ");
        describe_text(ending, json_scan_member(record->line, KEY_RC), VALUE_WIDTH);
    }
}

static void print_title(struct screen *screen, const struct run_facts *facts, struct output *out) {
    output_style(out, STYLE_HEADING);
    if (facts->runs > 1)
        buf_printf(&out->buf, "%" PRIu64 " runs, the last ", facts->runs);
    else if (facts->run)
        buf_add_text(&out->buf, "Run ");
    describe_name(&out->buf, facts->run ?: facts->path, TEXT_CALL_WIDTH);
    if (screen->command.length)
        buf_printf(&out->buf, ": %s", buf_text(&screen->command));
    output_style(out, STYLE_PLAIN);
    buf_add_char(&out->buf, '\n');
}

static void print_call_count(const struct screen *screen, const struct walk *walk,
                             struct buf *out) {
    const struct run_facts *facts = walk_facts(walk);
    uint64_t calls = stats_call_count(&screen->stats, true);
    if (facts->samples && !calls && !facts->calls && !facts->in_flight) {
        buf_printf(out, "Samples and waits%s, with no traced call,",
                   walk_is_filtered(walk) ? " (filtered)" : "");
        return;
    }
    buf_add_text(out, describe_count(calls, "call").text);
    buf_printf(out, " of %s", describe_count(screen->stats.functions.count, "function").text);
    if (calls > screen->calls)
        buf_printf(out, " (%s recorded)", format_count(screen->calls).text);
    else if (walk_is_filtered(walk))
        buf_printf(out, " (filtered from %s)", format_count(facts->calls + facts->in_flight).text);
}

static void print_totals(struct screen *screen, const struct walk *walk, struct buf *out) {
    const struct run_facts *facts = walk_facts(walk);
    print_call_count(screen, walk, out);
    buf_printf(out, " in %s%s%s", format_duration(facts->last_time - facts->first_time).text,
               buf_text(&screen->signal), buf_text(&screen->ending));
    if (facts->recording)
        buf_add_text(out, "; still recording");
    else if (facts->cut_runs)
        buf_add_text(out, "; the record breaks off");
    if (facts->missing_failures.count)
        buf_printf(out, "; %s in missing lines",
                   describe_count(facts->missing_failures.count, "failure").text);
    buf_add_char(out, '\n');
}

static void print_failures(const struct screen *screen, struct output *out) {
    size_t functions = 0;
    while (functions < FAILING_FUNCTIONS && screen->failing[functions].function)
        functions++;
    if (!functions)
        return;
    output_heading(out, "Failed: %s", describe_count(screen->failures, "call").text);
    uint64_t shown = 0;
    for (size_t i = 0; i < functions; i++) {
        const struct failing *failing = &screen->failing[i];
        for (size_t j = 0;
             j < failing->count && j < FAILURES_KEPT && j < FAILING_FUNCTIONS / functions;
             j++, shown++) {
            output_styled(out, STYLE_BAD, "  %s", failing->examples[j]);
            buf_add_char(&out->buf, '\n');
        }
    }
    if (shown < screen->failures)
        buf_printf(&out->buf, "  … and %s more: see `tracer trace --outcome failed`\n",
                   format_count(screen->failures - shown).text);
}

static void print_function(const struct function_stats *item, struct output *out) {
    const struct durations *durations = &item->durations;
    uint64_t times[] = {item->total,
                        item->self,
                        durations_percentile(durations, 50),
                        durations_percentile(durations, 90),
                        durations_percentile(durations, 99),
                        durations->max};
    buf_printf(&out->buf, "%12s", format_count(item->count + item->in_flight).text);
    for (size_t i = 0; i < ARRAY_SIZE(times); i++)
        buf_printf(&out->buf, " %7s", durations->count ? format_duration(times[i]).text : "-");
    buf_add_text(&out->buf, "  ");
    describe_function_name(&out->buf, item->function->label, VALUE_WIDTH);
    if (item->failed)
        output_styled(out, STYLE_BAD, "  %s failed", format_count(item->failed).text);
    if (item->in_flight)
        output_styled(out, STYLE_WARNING, "  %s open", format_count(item->in_flight).text);
    if (item->function->muted)
        output_styled(out, STYLE_WARNING, "  muted");
    buf_add_char(&out->buf, '\n');
}

// The top functions by total time, and after them those that are only at the top by self time.
static void print_functions(struct stats *stats, struct output *out) {
    size_t count = stats->functions.count, shown = 0;
    if (!count)
        return;
    output_heading(out, "Functions by total and self time");
    output_styled(out, STYLE_FAINT, "%12s %7s %7s %7s %7s %7s %7s  %s", "calls", "total", "self",
                  "p50", "p90", "p99", "max", "function");
    buf_add_char(&out->buf, '\n');
    bool all_fit = count <= 2 * TOP_FUNCTIONS;
    for (; shown < (all_fit ? count : TOP_FUNCTIONS); shown++)
        print_function(&stats->functions.items[shown], out);
    if (all_fit)
        return;
    struct stats rest = {.functions = {stats->functions.items + shown, count - shown, 0}};
    stats_sort(&rest, BY_SELF);
    for (; shown < 2 * TOP_FUNCTIONS; shown++)
        print_function(&stats->functions.items[shown], out);
    buf_printf(&out->buf, "  … and %s more: see `tracer trace-stats`\n",
               format_count(count - shown).text);
}

static void print_slowest(const struct screen *screen, struct output *out) {
    if (screen->outliers.found.count)
        output_heading(out, "Slowest calls");
    VEC_FOREACH (call, &screen->outliers.found) {
        buf_printf(&out->buf, "  %8s  %s", format_duration((*call)->duration).text, (*call)->text);
        if ((*call)->usual)
            output_styled(out, STYLE_FAINT, "  usually %s", format_duration((*call)->usual).text);
        buf_add_char(&out->buf, '\n');
        time_print_call(&screen->slow_profiles[call - screen->outliers.found.items], out);
    }
}

static void print_omissions(const struct run_facts *facts, struct output *out) {
    AUTO(buf_deinit) struct buf lines = {0};
    omissions_describe(&lines, facts, "  ");
    if (!lines.length)
        return;
    output_heading(out, "Missing from the record");
    output_styled(out, STYLE_WARNING, "%s", buf_text(&lines));
}

static void print_cost(const struct screen *screen, const struct run_facts *facts,
                       struct output *out) {
    if (!screen->calls && !facts->overhead)
        return;
    AUTO(buf_deinit) struct buf text = {0};
    stats_describe_cost(&text, &screen->stats, facts);
    buf_add_char(&out->buf, '\n');
    output_styled(out, STYLE_FAINT, "%s", buf_text(&text));
    buf_add_char(&out->buf, '\n');
}

struct error *report_text(struct walk *walk, struct output *out) {
    AUTO(screen_deinit)
    struct screen screen = {.findings = {.most_calls = TEXT_CALLS_KEPT, .width = TEXT_CALL_WIDTH}};
    // An endless stream is not worth copying just to say more about its slowest calls.
    bool may_rewind = !walk_is_piped(walk) || walk_judges_calls(walk);
    TRY(may_rewind ? walk_allow_rewind(walk) : NULL);
    for (const struct walk_step *step; (step = walk_next(walk));) {
        if (step->kind == WALK_ENTRY)
            continue;
        time_report_add(&screen.time, step);
        findings_add(&screen.findings, step);
        goroutine_groups_add_step(&screen.goroutines, step);
        if (step->kind == WALK_LINE)
            add_line(&screen, step);
        else if (step->selected)
            add_call(&screen, step->call);
    }
    TRY(walk_take_error(walk));

    const struct run_facts *facts = walk_facts(walk);
    findings_finish(&screen.findings);
    stats_take_totals(&screen.stats, facts);
    outliers_finish(&screen.outliers, &screen.stats, SLOWEST_CALLS);
    stats_sort(&screen.stats, BY_TOTAL);
    TRY(time_report_finish(&screen.time, walk));
    if (may_rewind && facts->samples && screen.outliers.found.count)
        TRY(call_profiles_collect(walk, &screen.outliers, screen.slow_profiles));
    bool urgent = findings_are_urgent(&screen.findings);
    print_title(&screen, facts, out);
    print_totals(&screen, walk, &out->buf);
    if (!urgent)
        time_print(&screen.time, out);
    stuck_print(&screen.findings, facts, out);
    goroutines_print(&screen.goroutines, facts, false, out);
    print_failures(&screen, out);
    if (urgent)
        time_print(&screen.time, out);
    print_functions(&screen.stats, out);
    print_slowest(&screen, out);
    if (!walk_is_filtered(walk))
        program_table_print(&screen.programs, facts->last_time, out);
    print_omissions(facts, out);
    print_cost(&screen, facts, out);
    time_print_next_command(&screen.time, facts, out);
    return NULL;
}
