#include "probe/gates.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sched.h>

#include "base/clock.h"
#include "base/units.h"
#include "probe/internal.h"
#include "probe/pinned.h"
#include "target/seize.h"

// A thread that spins in a tracepoint can't be preempted, so there are two catchers on different
// CPUs: one of them is always elsewhere.
enum {
    MAX_CATCHERS = 2,
    FIRST_POLL_NS = 20 * MICROSECOND,
    LONGEST_POLL_NS = 2 * MILLISECOND,
};

// A recorder that is stuck, on its standard error say, must not keep the program waiting.
static const uint64_t longest_hold = 15 * SECOND;

struct hold {
    struct control_event event; // first, so that the recorder's pointer leads back here
    struct catcher *catcher;
    struct seizure seizure;
    bool handed_over;     // the recorder has had it
    bool released;        // and is done with it
    _Atomic bool in_time; // it was stopped before it ran on
};

// Carries pointers from one thread to another.
struct channel {
    int from, to;
};

struct catcher {
    struct gates *gates;
    pthread_t thread;
    struct channel released; // NULL means stop
    VEC(struct hold *) holds;
};

struct gates {
    struct probes *probes;
    pthread_mutex_t ring_lock;
    struct ring ring;
    _Atomic size_t on_the_way; // events taken from the ring, but not yet by the recorder
    _Atomic size_t seized;
    _Atomic bool seizing;
    struct channel caught;
    struct catcher catchers[MAX_CATCHERS];
    size_t catcher_count;
};

static struct error *channel_init(struct channel *channel) {
    int ends[2];
    if (pipe2(ends, O_CLOEXEC | O_NONBLOCK))
        return error_errno(errno, "can't make a pipe");
    // Room for a pointer to a thread of every process that can be followed.
    fcntl(ends[1], F_SETPIPE_SZ, 1 << 20);
    *channel = (struct channel){ends[0], ends[1]};
    return NULL;
}

static void channel_deinit(struct channel *channel) {
    closep(&channel->from);
    closep(&channel->to);
}

static void channel_send(const struct channel *channel, struct hold *hold) {
    while (write(channel->to, &hold, sizeof hold) < 0)
        poll(&(struct pollfd){channel->to, POLLOUT, 0}, 1, -1);
}

static bool channel_receive(const struct channel *channel, struct hold **hold) {
    return read(channel->from, hold, sizeof *hold) == sizeof *hold;
}

static bool move_gate(struct gates *gates, uint32_t gate, enum gate_state from,
                      enum gate_state to) {
    __u64 base = (__u64)gate * GATE_STATES;
    return gate && __sync_bool_compare_and_swap(
                       &gates->probes->skeleton->bss->gate_states[gate % GATE_SLOTS], base + from,
                       base + to);
}

static bool read_event(struct gates *gates, struct control_event *event) {
    struct slice record;
    pthread_mutex_lock(&gates->ring_lock);
    ring_begin(&gates->ring);
    bool found = ring_peek(&gates->ring, &record);
    if (found) {
        memcpy(event, record.data, sizeof *event);
        gates->on_the_way++;
        ring_advance(&gates->ring, record);
        ring_end(&gates->ring);
    }
    pthread_mutex_unlock(&gates->ring_lock);
    return found;
}

static void catch_thread(struct catcher *catcher, const struct control_event *event) {
    struct gates *gates = catcher->gates;
    struct hold *hold = NEW(struct hold);
    hold->event = *event;
    hold->catcher = catcher;
    VEC_PUSH(&catcher->holds, hold);

    // A thread that gave way to this one is still in the kernel. One that has long gone on may be
    // in a system call, which seizing would interrupt.
    bool waiting = move_gate(gates, event->gate, GATE_WAITING, GATE_CLAIMED);
    bool gave_way = event->gate && gates->probes->features.realtime &&
                    (event->kind == CONTROL_FORK || event->kind == CONTROL_EXEC) &&
                    clock_monotonic() - event->time < GATE_TIMEOUT_NS;
    gates->seized++;
    if (gates->seizing && (waiting || gave_way))
        seize_begin((pid_t)event->tid, &hold->seizure);
    gates->seized -= hold->seizure.state == SEIZE_NONE;
    // If it can't be seized, it goes on spinning until the recorder is done or the gate expires.
    if (hold->seizure.state != SEIZE_NONE)
        hold->in_time = move_gate(gates, event->gate, GATE_CLAIMED, GATE_RELEASED);
}

static void advance(struct catcher *catcher, struct hold *hold) {
    if (hold->seizure.state == SEIZE_STOPPING)
        seize_poll(&hold->seizure);
    if (!hold->handed_over && hold->seizure.state != SEIZE_STOPPING) {
        if (hold->seizure.state == SEIZE_STOPPED && !hold->in_time)
            hold->in_time = seize_stack_pointer(&hold->seizure) == hold->event.stack_pointer;
        hold->handed_over = true;
        channel_send(&catcher->gates->caught, hold);
    }
    if (hold->seizure.state != SEIZE_STOPPED)
        return;
    if (!hold->released && clock_monotonic() - hold->event.time < longest_hold)
        return;
    hold->in_time = false;
    seize_end(&hold->seizure);
}

// Returns whether any thread has yet to stop or die.
static bool advance_holds(struct catcher *catcher) {
    bool unsettled = false;
    size_t kept = 0;
    VEC_FOREACH (item, &catcher->holds) {
        struct hold *hold = *item;
        bool was_seized = hold->seizure.state != SEIZE_NONE;
        advance(catcher, hold);
        catcher->gates->seized -= was_seized && hold->seizure.state == SEIZE_NONE;
        unsettled |= hold->seizure.state == SEIZE_STOPPING;
        if (hold->released && hold->seizure.state == SEIZE_NONE)
            free(hold);
        else
            catcher->holds.items[kept++] = hold;
    }
    catcher->holds.count = kept;
    return unsettled;
}

// False once it is told to stop.
static bool take_releases(struct catcher *catcher) {
    for (struct hold *hold; channel_receive(&catcher->released, &hold); hold->released = true)
        if (!hold)
            return false;
    return true;
}

// When this thread ends, the kernel lets go of all that it has seized.
static void *work(void *argument) {
    struct catcher *catcher = argument;
    struct pollfd waits[] = {{catcher->gates->ring.fd, POLLIN, 0},
                             {catcher->released.from, POLLIN, 0}};
    for (long interval = FIRST_POLL_NS; take_releases(catcher);) {
        for (struct control_event event; read_event(catcher->gates, &event);) {
            catch_thread(catcher, &event);
            interval = FIRST_POLL_NS;
        }
        bool unsettled = advance_holds(catcher);
        struct timespec timeout = {.tv_sec = !unsettled, .tv_nsec = interval};
        ppoll(waits, ARRAY_SIZE(waits), catcher->holds.count ? &timeout : NULL, NULL);
        if (interval < LONGEST_POLL_NS)
            interval += interval / 2;
    }
    return NULL;
}

static struct error *add_catcher(struct gates *gates, int cpu) {
    struct catcher *catcher = &gates->catchers[gates->catcher_count];
    bool realtime = gates->probes->features.realtime;
    catcher->gates = gates;
    TRY(channel_init(&catcher->released));
    struct error *error = pinned_thread_start(cpu, realtime, work, catcher, &catcher->thread);
    if (error) {
        channel_deinit(&catcher->released);
        return error;
    }
    if (realtime)
        gates->probes->skeleton->data->catcher_cpus[gates->catcher_count] = cpu;
    gates->catcher_count++;
    return NULL;
}

DEFINE_GUARD(struct gates *, gates_destroy)

struct error *gates_create(struct probes *probes, struct gates **gates) {
    AUTO(gates_destroyp) struct gates *made = NEW(struct gates);
    made->probes = probes;
    gates_set_seizing(made, true);
    made->caught = (struct channel){-1, -1};
    pthread_mutex_init(&made->ring_lock, NULL);
    const struct bpf_map *map = probes->skeleton->maps.gate_ring;
    TRY(ring_init(bpf_map__fd(map), bpf_map__max_entries(map), &made->ring));
    TRY(channel_init(&made->caught));

    cpu_set_t allowed;
    if (sched_getaffinity(0, sizeof allowed, &allowed))
        return error_errno(errno, "can't list the CPUs");
    for (int cpu = 0; cpu < CPU_SETSIZE && made->catcher_count < MAX_CATCHERS; cpu++)
        if (CPU_ISSET(cpu, &allowed))
            TRY(add_catcher(made, cpu));
    *gates = TAKE(made);
    return NULL;
}

void gates_destroy(struct gates *gates) {
    if (!gates)
        return;
    for (size_t i = 0; i < gates->catcher_count; i++) {
        struct catcher *catcher = &gates->catchers[i];
        channel_send(&catcher->released, NULL);
        pthread_join(catcher->thread, NULL);
        VEC_FOREACH (hold, &catcher->holds)
            free(*hold);
        vec_deinit(&catcher->holds);
        channel_deinit(&catcher->released);
    }
    channel_deinit(&gates->caught);
    ring_deinit(&gates->ring);
    free(gates);
}

void gates_set_seizing(struct gates *gates, bool seizing) {
    gates->seizing = seizing && gates->probes->features.ptrace;
}

bool gates_have_seized(const struct gates *gates) {
    return gates->seized;
}

int gates_fd(const struct gates *gates) {
    return gates->caught.from;
}

const struct control_event *gates_next(struct gates *gates) {
    struct hold *hold;
    if (!channel_receive(&gates->caught, &hold))
        return NULL;
    gates->on_the_way--;
    return &hold->event;
}

bool gates_pending(struct gates *gates) {
    struct slice record;
    pthread_mutex_lock(&gates->ring_lock);
    ring_begin(&gates->ring);
    bool pending = gates->on_the_way || ring_peek(&gates->ring, &record);
    pthread_mutex_unlock(&gates->ring_lock);
    return pending;
}

bool gates_release(struct gates *gates, const struct control_event *event) {
    struct hold *hold = (struct hold *)event;
    bool in_time = move_gate(gates, event->gate, GATE_CLAIMED, GATE_RELEASED) || hold->in_time;
    channel_send(&hold->catcher->released, hold);
    return in_time;
}
