#include "report/text/time_spent.h"

#include "base/order.h"
#include "base/units.h"
#include "query/describe.h"

enum {
    HOTSPOTS_SHOWN = 10,
    CAUSES_SHOWN = 5,
    IDLE_SHOWN = 3,
    CALL_CAUSES_SHOWN = 2,
    HOTSPOT_WIDTH = 100,
    LEAST_CALL_PERCENT = 10, // of a call's time, to be worth a line
};

// Smaller shares are summed, unless that is just one.
#define LEAST_PERCENT 0.5

// Prints the text as a faint line, if there is any, and empties it.
static void print_note(struct output *out, int indent, struct buf *text) {
    if (!text->length)
        return;
    output_styled(out, STYLE_FAINT, "%*s%s", indent, "", buf_text(text));
    buf_add_char(&out->buf, '\n');
    text->length = 0;
}

static void print_hotspots(const struct time_report *report, struct output *out) {
    uint64_t whole = report->profile.time[ACTIVITY_RUNNING], rest = whole;
    size_t count = report->hotspots.all.count, shown = 0;
    output_styled(out, STYLE_FAINT, "%8s %7s %7s  %s", "self", "time", "total", "function");
    buf_add_char(&out->buf, '\n');
    for (; shown < MIN(count, HOTSPOTS_SHOWN); shown++) {
        const struct hotspot *hotspot = report->hotspots.all.items[shown];
        if (shown >= HOTSPOTS_SHOWN / 2 && shown + 1 < count &&
            percent_of(hotspot->self, whole) < LEAST_PERCENT)
            break;
        buf_printf(&out->buf, "%7.1f%% %7s %6.1f%%  ", percent_of(hotspot->self, whole),
                   format_duration(hotspot->self).text, percent_of(hotspot->total, whole));
        hotspot_describe(&out->buf, hotspot, HOTSPOT_WIDTH);
        buf_add_char(&out->buf, '\n');
        rest -= hotspot->self;
    }
    if (shown < count)
        buf_printf(&out->buf, "%7.1f%% %7s %7s  … in %s\n", percent_of(rest, whole),
                   format_duration(rest).text, "",
                   describe_count(count - shown, "more function").text);
}

static void print_running(const struct time_report *report, struct output *out) {
    const struct profile *profile = &report->profile;
    AUTO(buf_deinit) struct buf text = {0};
    output_heading(out, "On CPU: %s, from %s",
                   format_duration(profile->time[ACTIVITY_RUNNING]).text,
                   describe_count(profile->samples, "sample").text);
    print_hotspots(report, out);
    time_report_describe_hot_path(&text, report);
    print_note(out, 2, &text);
    time_report_describe_threads(&text, report);
    print_note(out, 2, &text);
    if (profile->cut_samples)
        buf_printf(&text, "the stack is cut in %s, so totals may be short",
                   describe_count(profile->cut_samples, "sample").text);
    print_note(out, 2, &text);
}

static void print_cause(const struct wait_cause *cause, struct output *out) {
    AUTO(buf_deinit) struct buf details = {0};
    buf_printf(&out->buf, "  %8s  %s\n", format_duration(cause->time).text, cause->text);
    cause_describe_details(&details, cause);
    print_note(out, 12, &details);
}

static void print_waiting(const struct waiting *waiting, struct output *out) {
    uint64_t rest = waiting->time;
    size_t count = waiting->causes.count, shown = 0;
    output_heading(out, "Waiting: %s, summed over threads", format_duration(rest).text);
    for (; shown < MIN(count, CAUSES_SHOWN); shown++) {
        const struct wait_cause *cause = waiting->causes.items[shown];
        if (shown && shown + 1 < count && percent_of(cause->time, waiting->time) < LEAST_PERCENT)
            break;
        print_cause(cause, out);
        rest -= cause->time;
    }
    if (shown < count)
        buf_printf(&out->buf, "  %8s  … for %s\n", format_duration(rest).text,
                   describe_count(count - shown, "more cause").text);
}

static void print_idle(const struct waiting *waiting, struct output *out) {
    size_t count = waiting->idle.count, shown = 0;
    while (percent_of(waiting->idle.items[count - 1]->time, waiting->idle.items[0]->time) <
           LEAST_PERCENT)
        count--;
    output_heading(out, "Idle: %s that hardly ran",
                   describe_count(waiting->idle_threads, "thread").text);
    for (; shown < MIN(count, IDLE_SHOWN); shown++) {
        const struct wait_cause *cause = waiting->idle.items[shown];
        buf_printf(&out->buf, "  %8s  ", format_duration(cause->time).text);
        cause_describe_threads(&out->buf, cause);
        buf_printf(&out->buf, " %s\n", cause->text);
    }
    if (shown < count)
        buf_printf(&out->buf, "%12s… and in %s\n", "",
                   describe_count(count - shown, "more place").text);
}

void time_print(const struct time_report *report, struct output *out) {
    if (report->hotspots.all.count)
        print_running(report, out);
    if (report->waiting.causes.count)
        print_waiting(&report->waiting, out);
    if (report->waiting.idle.count)
        print_idle(&report->waiting, out);
}

void time_print_call(const struct profile *profile, struct output *out) {
    AUTO(hotspots_deinit) struct hotspots hotspots = {0};
    AUTO(waiting_deinit) struct waiting waiting = {0};
    hotspots_find(&hotspots, profile);
    waiting_find(&waiting, profile, (struct waiting_options){.with_source = true});
    uint64_t running = profile->time[ACTIVITY_RUNNING], whole = running + waiting.time;
    if (hotspots.all.count && percent_of(running, whole) >= LEAST_CALL_PERCENT) {
        const struct hotspot *top = hotspots.all.items[0];
        buf_printf(&out->buf, "%20s  on CPU, %.0f%% in ", format_duration(running).text,
                   percent_of(top->self, running));
        hotspot_describe(&out->buf, top, HOTSPOT_WIDTH);
        buf_add_char(&out->buf, '\n');
    }
    for (size_t i = 0; i < MIN(waiting.causes.count, CALL_CAUSES_SHOWN); i++) {
        const struct wait_cause *cause = waiting.causes.items[i];
        if (percent_of(cause->time, whole) < LEAST_CALL_PERCENT)
            break;
        buf_printf(&out->buf, "%20s  waiting %s", format_duration(cause->time).text, cause->text);
        cause_describe_waker(&out->buf, cause);
        buf_add_char(&out->buf, '\n');
    }
}

void time_print_next_command(const struct time_report *report, const struct run_facts *facts,
                             struct output *out) {
    AUTO(buf_deinit) struct buf command = {0};
    time_report_describe_next_command(&command, report, facts);
    if (!command.length)
        return;
    output_heading(out, "To trace the top suspects, with their arguments");
    output_styled(out, STYLE_FAINT, "  # leave out any that is called very often: -f never mutes");
    buf_printf(&out->buf, "\n  %s\n", buf_text(&command));
}
