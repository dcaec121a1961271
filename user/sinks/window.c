#include "sinks/window.h"

#include <unistd.h>

#include "base/clock.h"
#include "base/map.h"
#include "base/order.h"
#include "base/text.h"
#include "base/units.h"
#include "sinks/line_queue.h"

enum {
    // A window can take seconds to write, and the ring must be drained meanwhile.
    BYTES_PER_STEP = 4 << 20,
    // The share of the memory that is used before lines are compressed.
    PLAIN_SHARE = 8,
    // Lines' times are rounded up by about this share of the window, so that they compress well.
    TIME_STEPS = 1024,
    // The limit against storms: so many windows at once, and then one in so many windows' time.
    BURST = 25,
    STORM_SPACING = 10,
    WINDOWS_SHOWN = 5,
    STREAM_POLL_MICROSECONDS = 1000,
};

#define LEAST_STORM_SPACING SECOND
#define MOST_STORM_SPACING (3600 * SECOND)
// How long the writing of a window may be held up for the reader of an -o stream.
#define STREAM_PATIENCE (5 * SECOND)

// Each has a limit of its own, so that a storm of one can't hide a rare failure or the crash.
enum cause {
    CAUSE_CRASH,
    CAUSE_HANG,
    CAUSE_FIRST_FAILURE, // of its function
    CAUSE_FAILURE,
    CAUSE_COUNT,
};

// A window that has been asked for, and not yet written in full.
struct dump {
    const char *why;
    uint64_t time;
    uint64_t end; // how many lines had been queued by then
    uint64_t suppressed;
    uint64_t patience; // until when it waits for a stream; 0 until its `window` line is written
};

struct window {
    uint64_t length, most_bytes, time_mask;
    struct excerpt *excerpt;
    struct writer *writer;
    const struct notices *notices;

    struct line_queue *queue;
    uint64_t pushed, popped;
    uint64_t pushed_by_last_step;
    uint64_t now;      // the latest time that has been seen
    uint64_t earliest; // no window reaches back beyond this: the last one, or a line lost to memory
    bool was_full;     // the latter
    bool busy;         // a line is leaving the queue
    VEC(struct dump) dumps;
    struct excerpt_counts reported; // as of the latest `window` line

    uint64_t limited_until[CAUSE_COUNT];
    struct map failed_functions;
    uint64_t last_hang;
    uint64_t written, suppressed, suppressed_reported;
};

struct window *window_create(const struct sink_setup *setup, struct excerpt *excerpt) {
    const struct keep_options *options = &setup->options->keep;
    struct window *window = NEW(struct window);
    *window = (struct window){
        .length = options->last,
        .most_bytes = options->last_size,
        .time_mask = (1ULL << (63 - __builtin_clzll(options->last / TIME_STEPS | 1))) - 1,
        .excerpt = excerpt,
        .writer = setup->writer,
        .notices = setup->notices,
        .queue = line_queue_create(options->last_size / PLAIN_SHARE),
        .earliest = clock_wall(),
    };
    return window;
}

void window_destroy(struct window *window) {
    if (!window)
        return;
    line_queue_destroy(window->queue);
    vec_deinit(&window->dumps);
    map_deinit(&window->failed_functions);
    free(window);
}

// ---- Leaving the queue ----

static uint64_t start_of(const struct window *window, uint64_t end) {
    return end - MIN(end, window->length);
}

static void tell_of_window(const struct window *window, const struct window_event *written) {
    if (text_equal(written->why, WINDOW_END) && !written->full)
        return;
    notice(window->notices, window->written <= WINDOWS_SHOWN ? NOTICE_INFO : NOTICE_DETAIL,
           "writing the last %s to the record (%s)%s", format_duration(written->duration).text,
           written->why, written->full ? "; no more fitted in memory (see --last-size)" : "");
}

static void begin_dump(struct window *window, struct dump *dump) {
    const struct excerpt_counts *counts = excerpt_counts(window->excerpt);
    uint64_t wanted = start_of(window, dump->time);
    struct event event = {RECORD_WINDOW, .time = dump->time};
    event.window = (struct window_event){
        .why = dump->why,
        .duration = dump->time - MIN(dump->time, MAX(wanted, window->earliest)),
        .calls = counts->calls_dropped - window->reported.calls_dropped,
        .failed = counts->failures_dropped - window->reported.failures_dropped,
        .suppressed = dump->suppressed,
        .full = window->was_full && window->earliest > wanted,
    };
    event_add_line(writer_buffer(window->writer), &event);
    window->reported = *counts;
    window->earliest = dump->time;
    window->was_full = false;
    window->written++;
    dump->patience = clock_monotonic() + STREAM_PATIENCE;
    tell_of_window(window, &event.window);
    excerpt_keep_open_calls(window->excerpt);
}

// The dump that the next line may belong to, or NULL.
static struct dump *current_dump(struct window *window) {
    while (window->dumps.count && window->dumps.items->end <= window->popped) {
        struct dump *done = window->dumps.items;
        if (!done->patience)
            begin_dump(window, done);
        memmove(done, done + 1, --window->dumps.count * sizeof *done);
    }
    return window->dumps.count ? window->dumps.items : NULL;
}

static bool is_full(const struct window *window) {
    return line_queue_size(window->queue) > window->most_bytes;
}

// Writes or drops the oldest line, if its time has come. Returns its size, or 0.
static size_t release_line(struct window *window) {
    struct dump *dump = current_dump(window);
    struct line line;
    uint64_t time;
    if (!line_queue_peek(window->queue, &line, &time))
        return 0;
    if (time < start_of(window, dump ? dump->time : window->now)) {
        excerpt_drop(window->excerpt, &line);
    } else if (dump) {
        if (!dump->patience)
            begin_dump(window, dump);
        excerpt_keep(window->excerpt, &line);
    } else if (excerpt_is_settled(window->excerpt, &line)) {
        excerpt_keep(window->excerpt, &line);
    } else if (is_full(window)) {
        excerpt_drop(window->excerpt, &line);
        window->earliest = MAX(window->earliest, time);
        window->was_full = true;
    } else {
        return 0;
    }
    line_queue_pop(window->queue);
    window->popped++;
    // A new part may begin here, and whoever restates something in it comes back to `window_add`.
    window->busy = true;
    writer_commit(window->writer);
    window->busy = false;
    return line.packed.length;
}

static bool waits_for_stream(const struct window *window) {
    return window->dumps.count && writer_stream_is_behind(window->writer) &&
           clock_monotonic() < window->dumps.items->patience;
}

bool window_advance(struct window *window, uint64_t now) {
    window->now = MAX(window->now, now);
    if (waits_for_stream(window))
        return true;
    // However many lines have come since the last step, at least as many leave.
    uint64_t least = window->popped + window->pushed - window->pushed_by_last_step;
    window->pushed_by_last_step = window->pushed;
    for (size_t done = 0, size; done < BYTES_PER_STEP || window->popped < least; done += size) {
        size = release_line(window);
        if (!size)
            return false;
    }
    return true;
}

void window_finish(struct window *window) {
    while (window_advance(window, 0)) {
        writer_flush(window->writer);
        if (waits_for_stream(window))
            usleep(STREAM_POLL_MICROSECONDS);
    }
}

// ---- Entering it ----

static void ask_for_dump(struct window *window, const char *why, uint64_t time) {
    bool is_last = text_equal(why, WINDOW_END);
    VEC_PUSH(&window->dumps, (struct dump){why, time, is_last ? UINT64_MAX : window->pushed,
                                           window->suppressed - window->suppressed_reported, 0});
    window->suppressed_reported = window->suppressed;
}

static enum cause cause_of(struct window *window, const struct event *event,
                           const struct call *call) {
    if (!event->failure)
        return CAUSE_HANG;
    if (event->failure->fatal)
        return CAUSE_CRASH;
    if (!call || map_get(&window->failed_functions, call->function->id))
        return CAUSE_FAILURE;
    map_put(&window->failed_functions, call->function->id, window);
    return CAUSE_FIRST_FAILURE;
}

// Each window uses up a stretch of time, and at most BURST such stretches may lie in the future.
static bool is_within_limit(struct window *window, enum cause cause) {
    uint64_t spacing = MIN(window->length, MOST_STORM_SPACING / STORM_SPACING) * STORM_SPACING;
    spacing = MAX(spacing, LEAST_STORM_SPACING);
    uint64_t until = MAX(window->limited_until[cause], window->now) + spacing;
    if (until - window->now > BURST * spacing)
        return false;
    window->limited_until[cause] = until;
    return true;
}

static bool has_ended(const struct window *window) {
    return window->dumps.count && VEC_LAST(&window->dumps).end == UINT64_MAX;
}

static void add_trouble(struct window *window, const struct event *event, const struct call *call) {
    enum cause cause = cause_of(window, event, call);
    if (cause == CAUSE_HANG) {
        // The calls that are found to hang together share one window.
        if (event->time == window->last_hang)
            return;
        window->last_hang = event->time;
    }
    if (is_within_limit(window, cause))
        ask_for_dump(window, cause == CAUSE_HANG ? WINDOW_HANG : WINDOW_FAILURE, window->now);
    else if (!window->suppressed++)
        notice(window->notices, NOTICE_INFO,
               "failures or hangs come so often that not each writes its window; `tracer ctl dump` "
               "always does");
}

void window_add(struct window *window, const struct event *event, const struct call *call) {
    window->now = MAX(window->now, event->time);
    if (event->kind == RECORD_WINDOW) {
        ask_for_dump(window, event->window.why, window->now);
        return;
    }
    if (event->kind != RECORD_UNKNOWN) {
        line_queue_push(window->queue, event, window->now | window->time_mask);
        window->pushed++;
    }
    if ((event->failure || event->kind == RECORD_HANG) && !has_ended(window))
        add_trouble(window, event, call);
    while (is_full(window) && !window->busy)
        release_line(window);
}

void window_put_summary(const struct window *window, cJSON *summary) {
    cJSON_AddNumberToObject(summary, "windows", (double)window->written);
    cJSON_AddNumberToObject(summary, "windows_suppressed", (double)window->suppressed);
}
