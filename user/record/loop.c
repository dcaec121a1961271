#include "record/loop.h"

#include <errno.h>
#include <poll.h>
#include <sys/epoll.h>

#include "base/clock.h"
#include "base/order.h"
#include "base/units.h"
#include "query/describe.h"
#include "record/control.h"
#include "target/signals.h"

enum {
    TICK_MILLISECONDS = 10,
    PROGRESS_INTERVAL = 500 * MILLISECOND,
    // How long descendants have to end with the process before anything is made of it.
    DESCENDANT_GRACE = SECOND,
};

struct loop {
    struct session *session;
    struct signals *signals;
    int poller, listener;
    VEC(int) clients;   // those whose request has yet to come
    int stop_requester; // the connection that waits for the end, or -1
    struct buf last_status;
    bool stopping, told_of_descendants;
    uint64_t last_progress, last_calls;
};

struct error *loop_create(pid_t program, struct loop **loop) {
    AUTO(loop_destroyp) struct loop *made = NEW(struct loop);
    made->listener = made->stop_requester = -1;
    made->poller = epoll_create1(EPOLL_CLOEXEC);
    if (made->poller < 0)
        return error_errno(errno, "can't wait for events");
    TRY(signals_create(program, &made->signals));
    *loop = TAKE(made);
    return NULL;
}

void loop_destroy(struct loop *loop) {
    if (!loop)
        return;
    closep(&loop->poller);
    signals_destroy(loop->signals);
    closep(&loop->listener);
    closep(&loop->stop_requester);
    buf_deinit(&loop->last_status);
    free(loop);
}

static struct error *watch(const struct loop *loop, int fd, uint32_t mode) {
    struct epoll_event event = {.events = EPOLLIN | mode, .data.fd = fd};
    if (fd >= 0 && epoll_ctl(loop->poller, EPOLL_CTL_ADD, fd, &event))
        return error_errno(errno, "can't wait for events");
    return NULL;
}

struct error *loop_open_control(struct loop *loop, struct session *session) {
    loop->session = session;
    // Some shared file systems hold no sockets, which is no reason not to record.
    session_tell_problem(session, error_hint(control_listen(session->run, &loop->listener),
                                             "`tracer ctl` will not work on this run"));
    return watch(loop, loop->listener, 0);
}

struct error *loop_watch(struct loop *loop) {
    const struct session *session = loop->session;
    TRY(watch(loop, signals_fd(loop->signals), 0));
    TRY(watch(loop, gates_fd(session->gates), 0));
    // A busy ring is never empty, so only its explicit wake-ups count.
    TRY(watch(loop, probes_call_ring(session->probes)->fd, EPOLLET));
    return watch(loop, probes_control_ring(session->probes)->fd, EPOLLET);
}

static void reap_child(struct session *session) {
    int status;
    if (child_reap(&session->child, &status))
        session->root.status = status;
}

// Stops for Ctrl-Z, but with no thread seized: that one would stay stopped too.
static void suspend(struct loop *loop, int number) {
    struct session *session = loop->session;
    if (session->gates) {
        gates_set_seizing(session->gates, false);
        for (; gates_have_seized(session->gates); poll(NULL, 0, 1))
            session_serve_gates(session);
    }
    signals_stop(loop->signals, number);
    if (session->gates)
        gates_set_seizing(session->gates, true);
}

static void take_signals(struct loop *loop) {
    struct signal_requests requests = signals_take(loop->signals);
    reap_child(loop->session);
    loop->stopping |= requests.end;
    if (requests.stop_for)
        suspend(loop, requests.stop_for);
}

static void accept_client(struct loop *loop) {
    int connection = control_accept(loop->session->run, loop->listener);
    if (connection < 0)
        return;
    VEC_PUSH(&loop->clients, connection);
    session_tell_problem(loop->session, watch(loop, connection, EPOLLONESHOT));
}

// Does nothing unless the descriptor is a client's.
static void serve_client(struct loop *loop, int connection) {
    struct session *session = loop->session;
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
        loop->stop_requester = connection;
        return;
    }
    session_drain(session);
    if (request == REQUEST_PAUSE)
        session_pause(session);
    else if (request == REQUEST_RESUME)
        session_resume(session);
    else if (request == REQUEST_ROTATE)
        writer_rotate(session->journal.writer);
    writer_flush(session->journal.writer);
    AUTO(buf_deinit) struct buf status = {0};
    session_add_status(session, session->paused ? "paused" : "recording", &status);
    control_answer(connection, buf_slice(&status));
}

void loop_close_control(struct loop *loop) {
    if (!loop->session)
        return;
    control_close(loop->session->run, &loop->listener);
    VEC_FOREACH (client, &loop->clients)
        close(*client);
    vec_deinit(&loop->clients);
    if (loop->stop_requester >= 0)
        session_add_status(loop->session, "stopped", &loop->last_status);
}

static void show_progress(struct loop *loop, uint64_t now) {
    const struct session *session = loop->session;
    const struct display *display = &session->options->display;
    if (now - loop->last_progress < PROGRESS_INTERVAL)
        return;
    uint64_t calls = pairing_call_count(session->journal.pairing);
    struct progress progress = {
        .calls = calls,
        .rate = (calls - loop->last_calls) * SECOND / (now - loop->last_progress),
        .lost = session->losses_seen.calls,
        .bytes = writer_bytes(session->journal.writer),
        .paused = session->paused,
    };
    display->progress(display->context, &progress);
    loop->last_progress = now;
    loop->last_calls = calls;
}

// A started program's descendants are recorded to their end, as a daemon's must be. An attach ends
// with its process.
static bool is_over(struct loop *loop, uint64_t now) {
    struct session *session = loop->session;
    const struct recorder_options *options = session->options;
    if (loop->stopping || writer_error(session->journal.writer) ||
        (options->duration && now - session->started >= options->duration))
        return true;
    if (!session->root.ended || session->child.pid)
        return false;
    size_t left = follower_count(session->follower);
    if (!left)
        return !probes_follows_any(session->probes) && !gates_pending(session->gates);
    if (now - session->root.end_time < DESCENDANT_GRACE || loop->told_of_descendants)
        return false;
    loop->told_of_descendants = true;
    if (options->command.count)
        notice(&session->notices, NOTICE_INFO,
               "the program has ended; still recording %s, until Ctrl-C or `tracer ctl stop`",
               describe_count(left, "descendant").text);
    return !options->command.count;
}

void loop_run(struct loop *loop) {
    struct session *session = loop->session;
    loop->last_progress = session->overhead.window_start = clock_monotonic();
    affinity_init(loop->last_progress, &session->affinity);
    signals_start(loop->signals);
    // The first ticks are short, for whoever waits for the first call.
    int tick = 1;
    for (uint64_t now = loop->last_progress; !is_over(loop, now);) {
        struct epoll_event events[8];
        int count = epoll_wait(loop->poller, events, ARRAY_SIZE(events), tick);
        tick = MIN(2 * tick, TICK_MILLISECONDS);
        for (int i = 0; i < count; i++) {
            if (events[i].data.fd == signals_fd(loop->signals))
                take_signals(loop);
            else if (events[i].data.fd == loop->listener)
                accept_client(loop);
            else
                serve_client(loop, events[i].data.fd);
        }
        session_serve_gates(session);
        uint64_t drained = clock_monotonic();
        session_drain(session);
        affinity_update(&session->affinity, drained);
        session_limit_overhead(session, drained);
        session_end_survey(session, false);
        session_watch_hangs(session, drained);
        writer_flush(session->journal.writer);
        if (session->live)
            live_flush(session->live);
        now = clock_monotonic();
        show_progress(loop, now);
    }
    affinity_deinit(&session->affinity);
}

void loop_finish(struct loop *loop) {
    if (loop->stop_requester >= 0)
        control_answer(take_fd(&loop->stop_requester), buf_slice(&loop->last_status));
    for (take_signals(loop); loop->session->child.pid; take_signals(loop))
        poll(&(struct pollfd){signals_fd(loop->signals), POLLIN, 0}, 1, -1);
}
