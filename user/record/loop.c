#include "record/loop.h"

#include <errno.h>
#include <poll.h>
#include <sys/epoll.h>

#include "base/clock.h"
#include "base/order.h"
#include "base/units.h"
#include "probe/sampling.h"
#include "probe/watch.h"
#include "query/describe.h"
#include "record/control.h"
#include "record/goroutine_survey.h"
#include "record/hangs.h"
#include "record/summary.h"
#include "record/survey.h"
#include "sinks/sinks.h"
#include "target/signals.h"

enum {
    TICK_MILLISECONDS = 10,
    PROGRESS_INTERVAL = 500 * MILLISECOND,
    // How long descendants have to end with the process before anything is made of it.
    DESCENDANT_GRACE = SECOND,
};

struct loop {
    struct child *child;
    int child_status;                  // a wait status, once it has been waited for
    const struct run *run;             // while the control socket is open
    const struct recording *recording; // while it has its parts
    struct survey *survey;             // NULL unless one is going on
    struct hangs *hangs;               // NULL without --hang-after
    struct goroutine_survey *goroutines;
    struct signals *signals;
    int poller, listener;
    VEC(int) clients; // those whose request has yet to come
    // The connections that wait until a window has been written, or for the end.
    VEC(int) waiting;
    bool is_behind; // a window is being written
    struct buf last_status;
    bool stopping, told_of_descendants;
    uint64_t last_progress, last_calls;
};

struct error *loop_create(struct child *child, struct loop **loop) {
    AUTO(loop_destroyp) struct loop *made = NEW(struct loop);
    made->child = child;
    made->listener = -1;
    made->poller = epoll_create1(EPOLL_CLOEXEC);
    if (made->poller < 0)
        return error_errno(errno, "can't wait for events");
    TRY(signals_create(child->pid, &made->signals));
    *loop = TAKE(made);
    return NULL;
}

void loop_destroy(struct loop *loop) {
    if (!loop)
        return;
    hangs_destroy(loop->hangs);
    goroutine_survey_destroy(loop->goroutines);
    closep(&loop->poller);
    signals_destroy(loop->signals);
    closep(&loop->listener);
    VEC_FOREACH (connection, &loop->waiting)
        close(*connection);
    vec_deinit(&loop->waiting);
    buf_deinit(&loop->last_status);
    free(loop);
}

static struct error *watch(const struct loop *loop, int fd, uint32_t mode) {
    struct epoll_event event = {.events = EPOLLIN | mode, .data.fd = fd};
    if (fd >= 0 && epoll_ctl(loop->poller, EPOLL_CTL_ADD, fd, &event))
        return error_errno(errno, "can't wait for events");
    return NULL;
}

struct error *loop_open_control(struct loop *loop, const struct run *run,
                                const struct notices *notices) {
    loop->run = run;
    // Some shared file systems hold no sockets, which is no reason not to record.
    AUTO(error_destroyp) struct error *error = control_listen(run, &loop->listener);
    if (error)
        notice(notices, NOTICE_ERROR, "%s\n  `tracer ctl` will not work on this run",
               error_message(error));
    return watch(loop, loop->listener, 0);
}

struct error *loop_watch(struct loop *loop, const struct recording *recording) {
    loop->recording = recording;
    if (recording->options->hang_after)
        loop->hangs =
            hangs_create(recording->options->hang_after, probes_features(recording->probes),
                         recording->pipeline, recording->notices);
    loop->goroutines = goroutine_survey_create(recording->options->hang_after, recording->pipeline,
                                               recording->notices);
    TRY(watch(loop, signals_fd(loop->signals), 0));
    TRY(watch(loop, follower_updates_fd(recording->follower), 0));
    // A busy ring is never empty, so only its explicit wake-ups count.
    TRY(watch(loop, sampling_ring(recording->probes)->fd, EPOLLET));
    return watch(loop, probes_call_ring(recording->probes)->fd, EPOLLET);
}

static void reap_child(struct loop *loop) {
    if (child_reap(loop->child, &loop->child_status) && loop->recording)
        processes_set_root_status(loop->recording->processes, loop->child_status);
}

// Stops for Ctrl-Z.
static void suspend(struct loop *loop, int number) {
    if (loop->recording)
        follower_suspend(loop->recording->follower, true);
    signals_stop(loop->signals, number);
    if (loop->recording)
        follower_suspend(loop->recording->follower, false);
}

static void take_signals(struct loop *loop) {
    struct signal_requests requests = signals_take(loop->signals);
    reap_child(loop);
    loop->stopping |= requests.end;
    if (requests.stop_for)
        suspend(loop, requests.stop_for);
}

static void accept_client(struct loop *loop) {
    int connection = control_accept(loop->run, loop->listener);
    if (connection < 0)
        return;
    VEC_PUSH(&loop->clients, connection);
    // If it can't be watched, its client waits until the recording ends.
    error_destroy(watch(loop, connection, EPOLLONESHOT));
}

static void answer_with_status(const struct loop *loop, int connection) {
    const struct recording *recording = loop->recording;
    AUTO(buf_deinit) struct buf status = {0};
    summary_add_status(recording, drain_is_paused(recording->drain) ? "paused" : "recording",
                       &status);
    control_answer(connection, buf_slice(&status));
}

static void begin_dump(struct loop *loop, int connection) {
    struct pipeline *pipeline = loop->recording->pipeline;
    if (!keeps_only_some(&loop->recording->options->pipeline.sinks.keep)) {
        control_refuse(connection, "it holds nothing back, since it was started without --last");
        return;
    }
    uint64_t now = clock_monotonic();
    pipeline_keep_open_calls(pipeline);
    pipeline_emit_totals(pipeline, now);
    pipeline_dump(pipeline, WINDOW_DUMP, now);
    VEC_PUSH(&loop->waiting, connection);
}

// Does nothing unless the descriptor is a client's.
static void serve_client(struct loop *loop, int connection) {
    const struct recording *recording = loop->recording;
    size_t at = 0;
    while (at < loop->clients.count && loop->clients.items[at] != connection)
        at++;
    if (at == loop->clients.count || loop->stopping)
        return;
    VEC_SWAP_REMOVE(&loop->clients, at);
    enum control_request request;
    if (!control_read(connection, &request))
        return;
    if (request == REQUEST_STOP) {
        loop->stopping = true;
        VEC_PUSH(&loop->waiting, connection);
        return;
    }
    drain_now(recording->drain);
    if (request == REQUEST_DUMP) {
        begin_dump(loop, connection);
        return;
    }
    if (request == REQUEST_PAUSE)
        drain_pause(recording->drain);
    else if (request == REQUEST_RESUME)
        drain_resume(recording->drain);
    else if (request == REQUEST_ROTATE)
        writer_rotate(pipeline_writer(recording->pipeline));
    writer_flush(pipeline_writer(recording->pipeline));
    answer_with_status(loop, connection);
}

void loop_close_control(struct loop *loop) {
    if (!loop->run)
        return;
    control_close(TAKE(loop->run), &loop->listener);
    VEC_FOREACH (client, &loop->clients)
        close(*client);
    vec_deinit(&loop->clients);
    if (loop->waiting.count)
        summary_add_status(loop->recording, "stopped", &loop->last_status);
    loop->recording = NULL;
}

static void show_progress(struct loop *loop, uint64_t now) {
    const struct recording *recording = loop->recording;
    const struct display *display = &recording->options->pipeline.sinks.display;
    if (now - loop->last_progress < PROGRESS_INTERVAL)
        return;
    uint64_t calls = pairing_call_count(pipeline_pairing(recording->pipeline));
    struct progress progress = {
        .calls = calls,
        .rate = (calls - loop->last_calls) * SECOND / (now - loop->last_progress),
        .lost = drain_lost(recording->drain),
        .bytes = writer_bytes(pipeline_writer(recording->pipeline)),
        .paused = drain_is_paused(recording->drain),
    };
    display->progress(display->context, &progress);
    loop->last_progress = now;
    loop->last_calls = calls;
}

// A started program's descendants are recorded to their end, as a daemon's must be. An attach ends
// with the last process that --pid names.
static bool is_over(struct loop *loop, uint64_t now) {
    const struct recording *recording = loop->recording;
    const struct recorder_options *options = recording->options;
    uint64_t end_time = processes_end_time(recording->processes);
    if (loop->stopping || writer_error(pipeline_writer(recording->pipeline)) ||
        (recording->deadline && now >= recording->deadline))
        return true;
    if (!end_time || loop->child->pid)
        return false;
    size_t left = processes_count(recording->processes);
    if (!left)
        return !watch_follows_any(recording->probes);
    if (now - end_time < DESCENDANT_GRACE || loop->told_of_descendants)
        return false;
    loop->told_of_descendants = true;
    if (options->command.count)
        notice(recording->notices, NOTICE_INFO,
               "the program has ended; still recording %s, until Ctrl-C or `tracer ctl stop`",
               describe_count(left, "descendant").text);
    return !options->command.count;
}

static void wait_and_serve(struct loop *loop, int milliseconds) {
    struct epoll_event events[8];
    int count = epoll_wait(loop->poller, events, ARRAY_SIZE(events), milliseconds);
    for (int i = 0; i < count; i++) {
        if (events[i].data.fd == signals_fd(loop->signals))
            take_signals(loop);
        else if (events[i].data.fd == loop->listener)
            accept_client(loop);
        else
            serve_client(loop, events[i].data.fd);
    }
}

static void end_survey(struct loop *loop) {
    survey_end(TAKE(loop->survey), loop->recording->pipeline, loop->recording->notices);
}

uint64_t loop_run(struct loop *loop) {
    const struct recording *recording = loop->recording;
    struct affinity *affinity = drain_affinity(recording->drain);
    if (!recording->options->command.count)
        loop->survey = survey_begin(probes_features(recording->probes), recording->processes,
                                    follower_function_count(recording->follower),
                                    drain_is_paused(recording->drain));
    if (loop->survey)
        goroutine_survey_add_all(loop->goroutines, recording->processes);
    uint64_t now = loop->last_progress = clock_monotonic();
    affinity_init(now, affinity);
    signals_start(loop->signals);
    // The first ticks are short, for whoever waits for the first call.
    for (int tick = 1; !is_over(loop, now); tick = MIN(2 * tick, TICK_MILLISECONDS)) {
        wait_and_serve(loop, loop->is_behind ? 1 : tick);
        uint64_t drained = drain_patiently(recording->drain);
        affinity_update(affinity, clock_monotonic());
        goroutine_survey_check(loop->goroutines, drained);
        if (loop->survey && survey_is_done(loop->survey) &&
            goroutine_survey_is_idle(loop->goroutines))
            end_survey(loop);
        if (loop->hangs)
            hangs_check(loop->hangs, drained);
        loop->is_behind = pipeline_advance(recording->pipeline, drained);
        sinks_flush(pipeline_sinks(recording->pipeline));
        while (loop->waiting.count && !loop->is_behind && !loop->stopping)
            answer_with_status(loop, loop->waiting.items[--loop->waiting.count]);
        now = clock_monotonic();
        show_progress(loop, now);
    }
    affinity_deinit(affinity);
    // Removing the probes takes a while, which the last window must not lose.
    pipeline_dump(recording->pipeline, WINDOW_END, now);
    uint64_t stopped = drain_stop(recording->drain);
    goroutine_survey_finish(loop->goroutines);
    if (loop->survey)
        end_survey(loop);
    return stopped;
}

int loop_finish(struct loop *loop) {
    while (loop->waiting.count)
        control_answer(loop->waiting.items[--loop->waiting.count], buf_slice(&loop->last_status));
    for (take_signals(loop); loop->child->pid; take_signals(loop))
        poll(&(struct pollfd){signals_fd(loop->signals), POLLIN, 0}, 1, -1);
    return loop->child_status;
}
