#include "record/processes.h"

#include <signal.h>
#include <stdio.h>
#include <sys/wait.h>

#include "base/order.h"
#include "base/text.h"
#include "query/describe.h"

struct known_process {
    bool dying; // its fatal signal has been recorded
};

struct processes {
    struct pipeline *pipeline;
    struct probes *probes;
    const struct scope *scope;
    struct root root;
    pid_list named_ended;
    uint64_t end_time;
    struct map known;        // by pid
    struct map thread_names; // by tid
    VEC(struct control_event) early;
    struct crashes crashes;
};

struct signal_name {
    char text[24];
};

static struct signal_name name_of_signal(int number) {
    struct signal_name name;
    if (sigabbrev_np(number))
        snprintf(name.text, sizeof name.text, "SIG%s", sigabbrev_np(number));
    else
        snprintf(name.text, sizeof name.text, "SIG%d", number);
    return name;
}

int exit_code_of(int wait_status) {
    return WIFSIGNALED(wait_status) ? 128 + WTERMSIG(wait_status) : WEXITSTATUS(wait_status);
}

static void add_process(struct processes *processes, uint32_t pid) {
    if (!map_get(&processes->known, pid))
        map_put(&processes->known, pid, NEW(struct known_process));
}

struct processes *processes_create(const struct scope *scope, bool is_child,
                                   struct pipeline *pipeline, struct probes *probes) {
    struct processes *processes = NEW(struct processes);
    pid_t root = scope->pids.count ? scope->pids.items[0] : 0;
    *processes = (struct processes){pipeline, probes, scope, .root.pid = root};
    if (is_child)
        add_process(processes, root);
    return processes;
}

static void free_values(struct map *map) {
    MAP_FOREACH (slot, map)
        free(slot->value);
    map_deinit(map);
}

void processes_destroy(struct processes *processes) {
    if (!processes)
        return;
    free_values(&processes->known);
    free_values(&processes->thread_names);
    vec_deinit(&processes->early);
    vec_deinit(&processes->named_ended);
    crashes_deinit(&processes->crashes);
    free(processes);
}

const struct root *processes_root(const struct processes *processes) {
    return &processes->root;
}

uint64_t processes_end_time(const struct processes *processes) {
    return processes->end_time;
}

char *processes_describe(const struct processes *processes) {
    const struct scope *scope = processes->scope;
    size_t count = processes->known.count;
    const char *plural = count == 1 ? "" : "es";
    if (scope->kind == SCOPE_EXE)
        return str_format("every process on this machine that runs %s, now or later, and their "
                          "descendants (%zu process%s so far)",
                          scope->path, count, plural);
    if (scope->kind == SCOPE_CGROUP)
        return str_format("every process in %s, now or later (%zu process%s so far)", scope->path,
                          count, plural);
    AUTO(buf_deinit) struct buf text = {0};
    VEC_FOREACH (pid, &scope->pids)
        buf_printf(&text, "%s%d", text.length ? ", " : "", *pid);
    size_t others = count - MIN(count, scope->pids.count - processes->named_ended.count);
    return str_format("process%s %s%s%s", scope->pids.count == 1 ? "" : "es", buf_text(&text),
                      others ? " and " : "",
                      others ? describe_count(others, "descendant").text : "");
}

void processes_set_root_status(struct processes *processes, int status) {
    processes->root.status = status;
}

bool processes_has(const struct processes *processes, pid_t pid) {
    return map_get(&processes->known, pid);
}

size_t processes_count(const struct processes *processes) {
    return processes->known.count;
}

struct crashes *processes_crashes(struct processes *processes) {
    return &processes->crashes;
}

void processes_list(const struct processes *processes, pid_list *pids) {
    VEC_FOREACH (pid, &processes->scope->pids)
        if (processes_has(processes, *pid))
            VEC_PUSH(pids, *pid);
    MAP_FOREACH (slot, &processes->known)
        if (!pid_list_has(&processes->scope->pids, (pid_t)slot->key))
            VEC_PUSH(pids, (pid_t)slot->key);
}

// ---- Threads and signals ----

static struct event thread_event(enum process_change change, const struct control_event *event) {
    return (struct event){RECORD_PROC, event->time, event->pid, event->tid, .proc.change = change};
}

static void name_thread(struct processes *processes, const struct control_event *event) {
    AUTO_FREE char *name = str_copy_n(event->name, sizeof event->name);
    const char *known = map_get(&processes->thread_names, event->tid);
    if (known && text_equal(known, name))
        return;
    struct event named = thread_event(PROCESS_THREAD_NAMED, event);
    named.proc.name = name;
    pipeline_emit(processes->pipeline, named, NULL);
    free(map_remove(&processes->thread_names, event->tid));
    map_put(&processes->thread_names, event->tid, TAKE(name));
}

// With a `tid` of 0 the signal was for the process as a whole.
static void add_fatal_signal(struct processes *processes, uint32_t pid, uint32_t tid, int number,
                             uint64_t time) {
    AUTO(crash_destroyp) struct crash *crash = crashes_take(&processes->crashes, pid, tid);
    struct known_process *process = map_get(&processes->known, pid);
    if (!process || process->dying)
        return;
    process->dying = true;
    const struct call *innermost =
        pairing_innermost(pipeline_pairing(processes->pipeline), pid, &tid);
    struct signal_name name = name_of_signal(number);
    struct failure failure = {name.text, true};
    // A child that ends by SIGPIPE or SIGTERM is how pipelines and servers normally work.
    bool is_routine = (number == SIGPIPE || number == SIGTERM) &&
                      !pid_list_has(&processes->scope->pids, (pid_t)pid);
    struct event event = {RECORD_PROC, time, pid, tid, .failure = is_routine ? NULL : &failure};
    event.proc = (struct process_event){.change = PROCESS_SIGNALLED, .signal = name.text};
    if (crash)
        crash_describe(crash, innermost, &event.proc);
    pipeline_emit(processes->pipeline, event, innermost);
}

static void end_thread(struct processes *processes, const struct control_event *event) {
    struct pairing *pairing = pipeline_pairing(processes->pipeline);
    struct loss loss;
    if (probes_find_loss(processes->probes, event->tid, &loss))
        pairing_add_loss(pairing, event->tid, &loss);
    // A thread that executes a program takes over its leader's id, and counts on from its losses.
    bool id_lives_on =
        event->value && event->tid == event->pid && processes_has(processes, (pid_t)event->pid);
    if (!id_lives_on)
        probes_forget_loss(processes->probes, event->tid);
    pairing_end_thread(pairing, event->tid, !event->value, event->time);
    free(map_remove(&processes->thread_names, event->tid));
    pipeline_emit(processes->pipeline, thread_event(PROCESS_THREAD_EXITED, event), NULL);
}

static void apply_control(struct processes *processes, const struct control_event *event) {
    if (event->kind == CONTROL_THREAD_NAME)
        name_thread(processes, event);
    else if (event->kind == CONTROL_SIGNAL)
        add_fatal_signal(processes, event->pid, event->tid, (int)event->value, event->time);
    else
        end_thread(processes, event);
}

void processes_apply_control(struct processes *processes, const struct control_event *event) {
    if (processes_has(processes, (pid_t)event->pid))
        apply_control(processes, event);
    else
        VEC_PUSH(&processes->early, *event);
}

// Applies the waiting events of that process, and those of any that are older than that time.
static void apply_early(struct processes *processes, uint32_t pid, uint64_t before) {
    size_t kept = 0;
    VEC_FOREACH (event, &processes->early) {
        if (event->pid == pid || event->time < before)
            apply_control(processes, event);
        else
            processes->early.items[kept++] = *event;
    }
    processes->early.count = kept;
}

void processes_flush(struct processes *processes, uint64_t before) {
    apply_early(processes, 0, before);
}

// ---- Processes ----

// The calls that it leaves open come before the event of its end.
static void forget_process(struct processes *processes, const struct event *end) {
    uint32_t pid = end->pid;
    pipeline_end_process(processes->pipeline, pid);
    pipeline_emit(processes->pipeline, *end, NULL);
    probes_forget_loss(processes->probes, pid);
    free(map_remove(&processes->known, pid));
    processes->root.ended |= (pid_t)pid == processes->root.pid;
    const pid_list *named = &processes->scope->pids;
    if (!pid_list_has(named, (pid_t)pid) || pid_list_has(&processes->named_ended, (pid_t)pid))
        return;
    VEC_PUSH(&processes->named_ended, (pid_t)pid);
    if (processes->named_ended.count == named->count)
        processes->end_time = end->time;
}

static void end_process(struct processes *processes, struct event event, int status) {
    struct signal_name name = name_of_signal(WTERMSIG(status));
    if (WIFSIGNALED(status)) {
        add_fatal_signal(processes, event.pid, 0, WTERMSIG(status), event.time);
        event.proc.signal = name.text;
    }
    event.proc.exit_code = exit_code_of(status);
    bool is_root = (pid_t)event.pid == processes->root.pid && !processes->root.ended;
    if (is_root)
        processes->root.status = status;
    forget_process(processes, &event);
    // It makes the run fail, and its descendants may outlast the window. A signal has had its own.
    if (is_root && WIFEXITED(status) && WEXITSTATUS(status) && processes->known.count)
        pipeline_dump(processes->pipeline, WINDOW_FAILURE, event.time);
}

void processes_apply_update(struct processes *processes, const struct update *update) {
    const struct event *event = &update->event;
    if (event->proc.change == PROCESS_EXITED) {
        end_process(processes, *event, update->wait_status);
        return;
    }
    if (event->proc.change == PROCESS_EXECUTED)
        pairing_exec(pipeline_pairing(processes->pipeline), event->pid, event->time);
    if (event->proc.change == PROCESS_VANISHED) {
        forget_process(processes, event);
        return;
    }
    pipeline_emit(processes->pipeline, *event, NULL);
    add_process(processes, event->pid);
    apply_early(processes, event->pid, 0);
}
