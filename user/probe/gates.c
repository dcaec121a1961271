#include "probe/gates_state.h"

#include <errno.h>
#include <sched.h>

#include "probe/pinned.h"

bool gates_begin_seizure(struct gates *gates, uint32_t tid) {
    claims_add(&shared_with(gates)->seized, tid, 1);
    if (gates->seizing && !claims_may_have(&shared_with(gates)->requested, tid))
        return true;
    gates_end_seizure(gates, tid);
    return false;
}

void gates_end_seizure(struct gates *gates, uint32_t tid) {
    claims_add(&shared_with(gates)->seized, tid, -1);
}

void caught_destroy(struct gates *gates, struct caught *caught) {
    free((void *)caught->hold.command.data);
    free(caught);
    gates->unsettled--;
}

void caught_finish(struct gates *gates, struct caught *caught) {
    if (!caught->mattered || caught->in_time || caught->hold.missed) {
        caught_destroy(gates, caught);
        return;
    }
    caught->hold.missed = true;
    caught->catcher = NULL;
    mailbox_send(&gates->outbox, caught);
}

static struct error *add_catcher(struct gates *gates, int cpu) {
    struct catcher *catcher = &gates->catchers[gates->catcher_count];
    bool realtime = gates->probes->features.realtime;
    *catcher = (struct catcher){.gates = gates, .cpu = cpu};
    TRY(mailbox_init(&catcher->inbox));
    pthread_mutex_lock(&gates->lock);
    struct error *error =
        pinned_thread_start(cpu, realtime, catcher_work, catcher, &catcher->thread);
    if (!error && realtime)
        gates->probes->skeleton->data->catcher_cpus[gates->catcher_count] = cpu;
    gates->catcher_count += !error;
    pthread_mutex_unlock(&gates->lock);
    if (error)
        mailbox_deinit(&catcher->inbox);
    return error;
}

DEFINE_GUARD(struct gates *, gates_destroy)

struct error *gates_create(struct probes *probes, struct gates **gates) {
    AUTO(gates_destroyp) struct gates *made = NEW(struct gates);
    made->probes = probes;
    gates_set_seizing(made, true);
    pthread_mutex_init(&made->lock, NULL);
    const struct bpf_map *map = probes->skeleton->maps.gate_ring;
    TRY(ring_init(bpf_map__fd(map), bpf_map__max_entries(map), &made->ring));
    TRY(mailbox_init(&made->outbox));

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
    // The catchers take no more events, and none hands over to another thread.
    pthread_mutex_lock(&gates->lock);
    gates->stopping = true;
    pthread_mutex_unlock(&gates->lock);
    struct catcher *end = gates->catchers + gates->catcher_count;
    for (struct catcher *catcher = gates->catchers; catcher < end; catcher++) {
        mailbox_send(&catcher->inbox, catcher);
        pthread_join(catcher->thread, NULL);
    }
    for (struct caught *caught; (caught = mailbox_receive(&gates->outbox));)
        if (!caught->catcher)
            caught_destroy(gates, caught);
    for (struct catcher *catcher = gates->catchers; catcher < end; catcher++) {
        VEC_FOREACH (caught, &catcher->holds)
            caught_destroy(gates, *caught);
        vec_deinit(&catcher->holds);
        mailbox_deinit(&catcher->inbox);
    }
    mailbox_deinit(&gates->outbox);
    ring_deinit(&gates->ring);
    free(gates);
}

void gates_set_seizing(struct gates *gates, bool seizing) {
    gates->seizing = seizing && gates->probes->features.ptrace;
}

bool gates_have_seized(const struct gates *gates) {
    return claims_may_have(&shared_with(gates)->seized, 0);
}

void gates_set_serving(struct gates *gates, bool serving) {
    pthread_mutex_lock(&gates->lock);
    gates->server = pthread_self();
    gates->has_server =
        serving && sched_getaffinity(0, sizeof gates->server_cpus, &gates->server_cpus) == 0;
    pthread_mutex_unlock(&gates->lock);
}

int gates_fd(const struct gates *gates) {
    return gates->outbox.fd;
}

struct hold *gates_next(struct gates *gates) {
    return mailbox_receive(&gates->outbox);
}

void gates_release(struct gates *gates, struct hold *hold, bool mattered) {
    struct caught *caught = (struct caught *)hold;
    caught->mattered = mattered;
    if (caught->catcher) {
        mailbox_send(&caught->catcher->inbox, caught);
        return;
    }
    caught->in_time = move_gate(gates, hold->event.gate, GATE_CLAIMED, GATE_RELEASED);
    if (caught->spins) {
        pthread_mutex_lock(&gates->lock);
        if (--gates->spinning == 0 && gates->has_server)
            pthread_setaffinity_np(gates->server, sizeof gates->server_cpus, &gates->server_cpus);
        pthread_mutex_unlock(&gates->lock);
        caught->spins = false;
    }
    caught_finish(gates, caught);
}

bool gates_is_holding(const struct gates *gates, const struct hold *hold) {
    uint32_t gate = hold->event.gate;
    return ((const struct caught *)hold)->in_time ||
           __atomic_load_n(&shared_with(gates)->gate_states[gate % GATE_SLOTS], __ATOMIC_SEQ_CST) ==
               (__u64)gate * GATE_STATES + GATE_CLAIMED;
}

bool gates_are_settled(struct gates *gates) {
    struct slice record;
    pthread_mutex_lock(&gates->lock);
    ring_begin(&gates->ring);
    bool settled = !gates->unsettled && !ring_peek(&gates->ring, &record);
    pthread_mutex_unlock(&gates->lock);
    return settled;
}
