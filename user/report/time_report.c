#include "report/time_report.h"

#include <inttypes.h>

#include "base/order.h"
#include "base/text.h"
#include "base/units.h"
#include "format/name_pattern.h"
#include "query/describe.h"
#include "query/paths.h"
#include "query/profile/frames.h"

enum {
    THREADS_NAMED = 3,
    PATH_WIDTH = 130,
    NAME_WIDTH = 40,
    MOST_SUSPECTS = 4,
    CANDIDATES = 20,    // of the functions, and of the causes of waiting
    LEAST_PERCENT = 5,  // of the time on and off the CPU, to be a suspect
    LONGEST_NAME = 100, // with its template arguments
    LONGEST_COMMAND = 2000,
    DEFAULT_SAMPLE_HZ = 199,
};

// Less than this says nothing about what is slow.
#define LEAST_SUSPECT_TIME (20 * MILLISECOND)

void time_report_deinit(struct time_report *report) {
    profile_deinit(&report->profile);
    hotspots_deinit(&report->hotspots);
    waiting_deinit(&report->waiting);
    buf_deinit(&report->command);
    vec_deinit(&report->attached);
}

static void keep_command(struct time_report *report, const struct record *record) {
    struct slice command = json_scan_member(record->line, KEY_CMD);
    report->command.length = 0;
    buf_add(&report->command, command.data, command.length);
}

// Ctrl-C and `kill` are also fatal signals, and are how many a slow program ends.
static bool is_fault(const struct record *signal) {
    struct slice name = json_scan_member(signal->line, KEY_SIG);
    return !json_scan_equals(name, "SIGINT") && !json_scan_equals(name, "SIGTERM") &&
           !json_scan_equals(name, "SIGKILL");
}

void time_report_add(struct time_report *report, const struct walk_step *step) {
    if (step->kind != WALK_LINE)
        return;
    profile_add(&report->profile, step);
    const struct record *record = step->record;
    report->crashed |= step->thread && record_is_event(record, EV_SIGNAL) && is_fault(record);
    if (record->kind == RECORD_EXEC ||
        (!report->command.length && !report->attached.count && record_is_event(record, EV_EXEC)))
        keep_command(report, record);
    else if (record_is_event(record, EV_ATTACH))
        VEC_PUSH(&report->attached, record_number(record, KEY_PID));
}

static int by_cpu_time(const void *left, const void *right) {
    const struct thread_time *a = *(struct thread_time *const *)left;
    const struct thread_time *b = *(struct thread_time *const *)right;
    return COMPARE(b->time[ACTIVITY_RUNNING], a->time[ACTIVITY_RUNNING])
               ?: COMPARE(a->thread->index, b->thread->index);
}

struct error *time_report_finish(struct time_report *report, struct walk *walk) {
    TRY(profile_finish(&report->profile, walk));
    VEC_SORT(&report->profile.threads, by_cpu_time);
    hotspots_find(&report->hotspots, &report->profile);
    // The waits of chosen calls are what was asked about, however little their threads ran.
    waiting_find(&report->waiting, &report->profile,
                 (struct waiting_options){!walk_judges_calls(walk), .with_source = true});
    return NULL;
}

void time_report_describe_threads(struct buf *out, const struct time_report *report) {
    const struct profile *profile = &report->profile;
    size_t count = 0;
    while (count < profile->threads.count && profile->threads.items[count]->time[ACTIVITY_RUNNING])
        count++;
    for (size_t i = 0; profile->threads.count > 1 && i < MIN(count, THREADS_NAMED); i++) {
        const struct thread_time *thread = profile->threads.items[i];
        buf_add_text(out, i ? ", " : "");
        describe_thread(out, thread->thread);
        buf_printf(out, " %.0f%%",
                   percent_of(thread->time[ACTIVITY_RUNNING], profile->time[ACTIVITY_RUNNING]));
    }
    if (count > THREADS_NAMED)
        buf_printf(out, " and %s more", format_count(count - THREADS_NAMED).text);
}

// NULL if no callee has more than half of all the time.
static const struct path *main_callee(const struct paths *paths, const struct path *path) {
    for (path = path->child; path; path = path->sibling)
        if (path->total > paths->root.total / 2)
            return path;
    return NULL;
}

void time_report_describe_hot_path(struct buf *out, const struct time_report *report) {
    AUTO(paths_deinit) struct paths paths = {0};
    paths_add_profile(&paths, &report->profile, TIME_ON_CPU);
    paths_finish(&paths);
    AUTO(vec_deinit) VEC(const struct path *) chain = {0};
    for (const struct path *path = &paths.root; (path = main_callee(&paths, path));)
        if (path->function && !function_is_placeholder(path->function) &&
            !function_is_runtime(path->function) && !text_equal(path->function->name, "_start"))
            VEC_PUSH(&chain, path);
    if (chain.count < 2)
        return;
    // The innermost calls say the most.
    size_t first = chain.count, width = 0;
    while (first && width < PATH_WIDTH)
        width += strnlen(path_label(chain.items[--first]), NAME_WIDTH) + strlen(" > ");
    buf_printf(out, "%.0f%% under %s", percent_of(VEC_LAST(&chain)->total, paths.root.total),
               first ? "… > " : "");
    for (size_t i = first; i < chain.count; i++) {
        buf_add_text(out, i > first ? " > " : "");
        describe_function_name(out, path_label(chain.items[i]), NAME_WIDTH);
    }
}

// ---- The next command ----

struct suspect {
    const char *name;
    uint64_t time;
};

typedef VEC(struct suspect) suspect_list;

static void accuse(suspect_list *suspects, const struct traced_stack *stack, uint64_t time) {
    const struct traced_function *function = stack_suspect(stack);
    if (!function)
        return;
    VEC_FOREACH (suspect, suspects) {
        if (text_equal(suspect->name, function->name)) {
            suspect->time += time;
            return;
        }
    }
    VEC_PUSH(suspects, (struct suspect){function->name, time});
}

static int by_time(const void *left, const void *right) {
    const struct suspect *a = left, *b = right;
    return COMPARE(b->time, a->time) ?: strcmp(a->name, b->name);
}

static void find_suspects(const struct time_report *report, suspect_list *suspects) {
    for (size_t i = 0; i < MIN(report->hotspots.all.count, CANDIDATES); i++) {
        const struct hotspot *hotspot = report->hotspots.all.items[i];
        if (hotspot->function && !text_equal(hotspot->function->name, FRAME_TRACER))
            accuse(suspects, hotspot_heaviest_stack(hotspot), hotspot->self);
    }
    // What waits the most gets a place, but can't crowd out what runs the most.
    uint64_t running = report->profile.time[ACTIVITY_RUNNING], waiting = report->waiting.time;
    double weight =
        running >= LEAST_SUSPECT_TIME && waiting > running ? (double)running / (double)waiting : 1;
    for (size_t i = 0; i < MIN(report->waiting.causes.count, CANDIDATES); i++) {
        const struct wait_cause *cause = report->waiting.causes.items[i];
        if (cause->heaviest->activity != ACTIVITY_QUEUED)
            accuse(suspects, cause->heaviest->stack, (uint64_t)((double)cause->time * weight));
    }
    VEC_SORT(suspects, by_time);
    size_t kept = running + waiting >= LEAST_SUSPECT_TIME && suspects->count;
    while (kept && kept < MIN(suspects->count, MOST_SUSPECTS) &&
           percent_of(suspects->items[kept].time, suspects->items[0].time) >= LEAST_PERCENT)
        kept++;
    suspects->count = kept;
}

// As bash, zsh and ksh take it, for text that must not reach a terminal as it is.
static void add_escaped_word(struct buf *out, struct slice word) {
    buf_add_text(out, "$'");
    for (size_t i = 0; i < word.length; i++) {
        unsigned char byte = word.data[i];
        if (byte < ' ' || byte > '~' || strchr("'\\!", byte))
            buf_printf(out, "\\%03o", byte);
        else
            buf_add_char(out, (char)byte);
    }
    buf_add_char(out, '\'');
}

// Appends a space, and then what a shell reads as exactly this one word.
static void add_shell_word(struct buf *out, struct slice word) {
    AUTO(buf_deinit) struct buf printable = {0};
    text_add_printable(&printable, word);
    bool plain = word.length && word.data[0] != '=';
    for (size_t i = 0; plain && i < word.length; i++)
        plain = text_is_word_character(word.data[i]) ||
                (word.data[i] && strchr("-./:,=+@%", word.data[i]));
    buf_add_char(out, ' ');
    if (plain) {
        buf_add(out, word.data, word.length);
    } else if (printable.length != word.length) {
        add_escaped_word(out, word);
    } else {
        buf_add_char(out, '\'');
        for (size_t i = 0; i < word.length; i++) {
            if (word.data[i] == '\'')
                buf_add_text(out, "'\\''");
            else
                buf_add_char(out, word.data[i]);
        }
        buf_add_char(out, '\'');
    }
}

static void add_function_option(struct buf *out, const char *name) {
    AUTO(buf_deinit) struct buf word = {0};
    if (strlen(name) > LONGEST_NAME)
        name_add_plain(&word, name);
    else
        buf_add_text(&word, name);
    buf_add_text(out, " -f");
    add_shell_word(out, buf_slice(&word));
}

// A command that was cut would do something else, so a long one is left to the user.
static void add_traced_command(struct buf *out, struct slice words) {
    AUTO(buf_deinit) struct buf word = {0};
    buf_add_text(out, " --");
    size_t start = out->length;
    for (struct json_scan_items item = json_scan_items(words); json_scan_next(&item);) {
        word.length = 0;
        json_scan_add_text(&word, item.value);
        add_shell_word(out, buf_slice(&word));
    }
    if (out->length == start || out->length - start > LONGEST_COMMAND) {
        out->length = start;
        buf_add_text(out, " COMMAND");
    }
}

// The busiest process, if it was there at the attach and has not ended; else the first.
static uint64_t pid_to_attach(const struct time_report *report) {
    const struct traced_process *busiest = report->profile.threads.items[0]->thread->process;
    VEC_FOREACH (pid, &report->attached)
        if (*pid == busiest->pid && !busiest->exit_time)
            return *pid;
    return report->attached.items[0];
}

void time_report_describe_next_command(struct buf *out, const struct time_report *report,
                                       const struct run_facts *facts) {
    AUTO(vec_deinit) suspect_list suspects = {0};
    find_suspects(report, &suspects);
    if (!suspects.count || report->crashed)
        return;
    buf_add_text(out, report->attached.count ? "sudo tracer attach" : "sudo tracer run");
    if (report->attached.count)
        buf_printf(out, " --pid %" PRIu64, pid_to_attach(report));
    VEC_FOREACH (suspect, &suspects)
        add_function_option(out, suspect->name);
    buf_printf(out, " --sample %" PRIu64, facts->sample_hz ?: DEFAULT_SAMPLE_HZ);
    if (report->attached.count)
        buf_add_text(out, " --duration 5s");
    else
        add_traced_command(out, buf_slice(&report->command));
}
