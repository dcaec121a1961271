#include "query/omissions.h"

#include "base/clock.h"
#include "base/order.h"
#include "base/units.h"
#include "query/describe.h"

enum {
    NAMES_LISTED = 3,
    FILTERS_LISTED = 8,
    LISTED_WIDTH = 30,
    TEXT_WIDTH = 80,
};

#define HOW_TO_KEEP "(-f NAME keeps one, --max-overhead off all)"

// "<prefix><count> <noun>s <rest>", if the count is not zero.
static void add_counted(struct buf *out, const char *prefix, uint64_t count, const char *noun,
                        const char *rest) {
    if (count)
        buf_printf(out, "%s%s %s\n", prefix, describe_count(count, noun).text, rest);
}

static void add_stretches(struct buf *out, const char *prefix, uint64_t count, const char *noun,
                          uint64_t time, const char *rest) {
    AUTO_FREE char *text = str_format("of %s in all, %s", format_duration(time).text, rest);
    add_counted(out, prefix, count, noun, text);
}

// Ends a list of which only the first few were named.
static void end_list(struct buf *out, size_t count) {
    if (count > NAMES_LISTED)
        buf_printf(out, " and %s more", format_count(count - NAMES_LISTED).text);
    buf_add_text(out, " " HOW_TO_KEEP "\n");
}

static void add_filters(struct buf *out, const struct run_facts *facts, const char *prefix) {
    size_t count = facts->filters.count;
    if (!count)
        return;
    buf_printf(out, "%scalls were filtered, and only some are recorded:", prefix);
    for (size_t i = 0; i < MIN(count, FILTERS_LISTED); i++) {
        buf_add_char(out, ' ');
        describe_name(out, facts->filters.items[i], 2 * TEXT_WIDTH);
    }
    if (count > FILTERS_LISTED)
        buf_printf(out, " and %s more", format_count(count - FILTERS_LISTED).text);
    buf_add_char(out, '\n');
}

static void add_totals(struct buf *out, const struct run_facts *facts, const char *prefix) {
    if (facts->counted_calls <= facts->calls)
        return;
    buf_printf(out, "%s%s of %s ", prefix, format_count(facts->counted_calls - facts->calls).text,
               describe_count(facts->counted_calls, "completed call").text);
    buf_add_text(
        out, facts->totals_unused
                 ? "left out: they were only counted by function, so these filters can't judge them"
                 : "only counted: figures by function include them, and call trees, timelines and "
                   "lists do not");
    if (!facts->ended) {
        buf_add_text(out, "; the count stops at ");
        clock_add_utc(out, facts->counted_until);
    }
    buf_add_char(out, '\n');
}

static void add_windows(struct buf *out, const struct run_facts *facts, const char *prefix) {
    const struct window_facts *windows = &facts->windows;
    add_stretches(out, prefix, windows->count, "window", windows->time,
                  "written by the flight recorder; a call that began before one is there only if "
                  "it was still open");
    add_counted(out, prefix, windows->full, "window",
                "cut short: the memory was full (see --last-size)");
    add_counted(out, prefix, windows->suppressed, "window",
                "not written: failures or hangs came too often");
    add_counted(out, prefix, windows->failed, "failed call", "in no window");
    if (windows->in_use && facts->recording)
        buf_printf(out,
                   "%sthe latest calls are still in memory, so a call that seems open may have "
                   "returned (`tracer ctl dump` writes them)\n",
                   prefix);
}

static void add_muted(struct buf *out, const struct run_facts *facts, const char *prefix) {
    const struct muted_function *muted = facts->muted.items;
    size_t count = facts->muted.count;
    if (!count)
        return;
    buf_add_text(out, prefix);
    if (count == 1) {
        describe_function_name(out, muted->function->label, TEXT_WIDTH);
        buf_printf(out, " was muted after %s: its later calls are not recorded",
                   describe_count(muted->calls, "call").text);
    } else {
        buf_printf(out, "%s were muted, so their later calls are not recorded: ",
                   describe_count(count, "function").text);
        for (size_t i = 0; i < MIN(count, NAMES_LISTED); i++) {
            buf_add_text(out, i ? ", " : "");
            describe_function_name(out, muted[i].function->label, LISTED_WIDTH);
        }
    }
    end_list(out, count);
}

// One line for the programs that were passed over whole, or one for all other files.
static void add_unprobed(struct buf *out, const struct run_facts *facts, const char *prefix,
                         bool unplanned) {
    AUTO(buf_deinit) struct buf names = {0};
    uint64_t files = 0, functions = 0;
    VEC_FOREACH (file, &facts->unprobed) {
        if (unplanned ? !(*file)->unplanned : !(*file)->functions)
            continue;
        functions += (*file)->functions;
        if (files++ < NAMES_LISTED) {
            buf_add_text(&names, names.length ? ", " : "");
            describe_name(&names, basename((*file)->path), LISTED_WIDTH);
        }
    }
    if (!files)
        return;
    struct counted what =
        unplanned ? describe_count(files, "program") : describe_count(functions, "function");
    buf_printf(out, "%s%s not probed, to keep the cost down%s %s", prefix, what.text,
               unplanned ? ":" : ", in", buf_text(&names));
    end_list(out, files);
}

static void add_folded(struct buf *out, const struct run_facts *facts, const char *prefix) {
    size_t count = 0;
    VEC_FOREACH (each, &facts->functions) {
        const struct traced_function *function = *each;
        if (!function->also || count++ >= NAMES_LISTED)
            continue;
        buf_add_text(out, prefix);
        describe_function_name(out, function->label, TEXT_WIDTH);
        buf_add_text(out, " shares its code with ");
        describe_function_name(out, function->also, TEXT_WIDTH);
        if (function->also_count > 1)
            buf_printf(out, " and %s more", format_count(function->also_count - 1).text);
        buf_add_text(out, ": their calls can't be told apart\n");
    }
    add_counted(out, prefix, count - MIN(count, (size_t)NAMES_LISTED), "more function",
                "with shared code");
}

static void add_endless_gaps(struct buf *out, const struct run_facts *facts, const char *prefix) {
    if (!facts->endless_gaps)
        return;
    buf_printf(out, "%s%s that never closed, where a process or library went on with no probes",
               prefix, describe_count(facts->endless_gaps, "gap").text);
    if (facts->endless_gap_why) {
        buf_add_text(out, facts->endless_gaps > 1 ? "; the first: " : ": ");
        describe_name(out, facts->endless_gap_why, 2 * TEXT_WIDTH);
    }
    buf_add_char(out, '\n');
}

static void add_cut(struct buf *out, const struct run_facts *facts, const char *prefix) {
    if (facts->empty)
        buf_printf(out, "%sthe record is empty, so what the program did is not known", prefix);
    else if (facts->cut_runs)
        buf_printf(out, "%sthe record breaks off before %s end%s", prefix,
                   facts->runs > 1 ? "a run's" : "the run's",
                   facts->in_flight ? ", so a call that seems open may have returned" : "");
    else
        return;
    buf_printf(out, "%s%s\n", facts->store_error ? ": " : "", facts->store_error ?: "");
}

static void add_missing_failures(struct buf *out, const struct run_facts *facts,
                                 const char *prefix) {
    struct strings failures = facts->missing_failures;
    size_t listed = MIN(failures.count, NAMES_LISTED);
    for (size_t i = 0; i < listed; i++)
        buf_printf(out, "%sa failure that only summary.json still has: %s\n", prefix,
                   failures.items[i]);
    add_counted(out, prefix, failures.count - listed, "more failure",
                "that only summary.json still has");
    add_counted(out, prefix, facts->unlisted_failures, "failure",
                "that summary.json only counts may be in the missing lines");
}

void omissions_describe(struct buf *out, const struct run_facts *facts, const char *prefix) {
    add_filters(out, facts, prefix);
    add_totals(out, facts, prefix);
    add_windows(out, facts, prefix);
    if (facts->unlisted_processes)
        buf_printf(out, "%sprocesses with no recorded call that are not listed: %s\n", prefix,
                   format_count(facts->unlisted_processes).text);
    add_counted(out, prefix, facts->lost, "event", "lost: the ring was full (see --ring-size)");
    add_counted(out, prefix, facts->lost_samples, "sample",
                "dropped, so the profile is short of their time (see --sample)");
    add_counted(out, prefix, facts->shortened_stacks, "stack",
                "shown with no callers: the record has too many to hold at once");
    add_muted(out, facts, prefix);
    add_unprobed(out, facts, prefix, false);
    add_unprobed(out, facts, prefix, true);
    add_folded(out, facts, prefix);
    add_stretches(out, prefix, facts->gaps, "gap", facts->gap_time,
                  "when a process or library was not yet probed");
    add_endless_gaps(out, facts, prefix);
    add_stretches(out, prefix, facts->pauses, "pause", facts->paused_time,
                  "when no calls were recorded");
    add_counted(out, prefix, facts->missing_parts, "part", "of the run deleted, or not given");
    add_counted(out, prefix, facts->skipped_lines, "line",
                "lost from this stream: its reader was too slow");
    add_counted(out, prefix, facts->malformed, "malformed line",
                facts->in_flight ? "skipped, so a call that seems open may have returned"
                                 : "skipped");
    add_cut(out, facts, prefix);
    add_missing_failures(out, facts, prefix);
}

void omissions_notify(const struct notices *notices, const struct run_facts *facts) {
    AUTO(buf_deinit) struct buf lines = {0};
    omissions_describe(&lines, facts, "  ");
    if (lines.length)
        notice(notices, NOTICE_INFO, "the record is incomplete:\n%.*s", (int)lines.length - 1,
               lines.data);
}
