#include <signal.h>
#include <stdio.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/json.h"
#include "format/lines.h"
#include "record/session.h"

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

void session_tell_problem(struct session *session, struct error *error) {
    enum {
        MOST_SHOWN = 10,
        MOST_LOGGED = 1000
    };
    if (!error)
        return;
    const char *text = error_message(error);
    size_t told = session->problems.by_hash.count;
    if (told < MOST_LOGGED && !text_map_get(&session->problems, text, strlen(text))) {
        text_map_put(&session->problems, text, strlen(text), session);
        notice(&session->notices, told < MOST_SHOWN ? NOTICE_ERROR : NOTICE_DETAIL, "%s", text);
    }
    error_destroy(error);
}

void session_add_gap(struct session *session, pid_t pid, uint64_t since, enum gap_end end,
                     const char *why) {
    struct buf *out = journal_begin(&session->journal, "gap", since);
    if (end == GAP_CLOSED) {
        json_add_key(out, "d");
        json_add_seconds(out, clock_monotonic() - since);
    }
    json_put_u64(out, "pid", pid);
    json_put_string(out, "why", why);
    journal_end(&session->journal);
    session->gaps++;
}

static struct buf *begin_process_line(struct session *session, const char *event, uint32_t pid,
                                      uint64_t time) {
    struct buf *out = journal_begin(&session->journal, "proc", time);
    json_put_string(out, "ev", event);
    json_put_u64(out, "pid", pid);
    return out;
}

static void put_name(struct buf *out, const struct control_event *event) {
    json_add_key(out, "name");
    json_add_slice(out, (struct slice){event->name, strnlen(event->name, sizeof event->name)});
}

// Ends an `attach` or `exec` line. A `thread` of 0 stands for a program that is no longer there.
static void end_with_program(struct session *session, struct buf *out, pid_t pid, pid_t thread) {
    AUTO_FREE char *program = procfs_link(thread, "exe");
    AUTO_FREE char *directory = procfs_link(thread, "cwd");
    AUTO(word_list_deinit) struct word_list command;
    word_list_init(thread, "cmdline", &command);
    json_put_string(out, "exe", program ?: "");
    json_add_key(out, "cmd");
    json_add_strings(out, (struct strings){command.words.items, command.words.count});
    if (directory)
        json_put_string(out, "cwd", directory);
    journal_end_standing(&session->journal, STANDING_PROCESS, pid);
}

// A thread in the program that the event tells of, or 0: one that was not held may be in the next.
static pid_t thread_after_exec(const struct control_event *event) {
    struct process_status status;
    bool is_same = procfs_status((pid_t)event->pid, &status) &&
                   strncmp(status.name, event->name, sizeof event->name) == 0;
    return is_same ? procfs_live_thread((pid_t)event->pid) : 0;
}

// Returns whether the process needed new probes.
static bool update(struct session *session, pid_t pid, enum process_change change, uint64_t time) {
    struct probe_changes changes = {0};
    struct error *error = follower_update(session->follower, pid, change, &changes);
    if (error)
        session_add_gap(session, pid, time, GAP_LASTING, error_message(error));
    session_tell_problem(session, error);
    if (changes.withdrawn) {
        session_take_events(session, clock_monotonic());
        follower_end_unwatched_calls(session->follower, pid);
    }
    return changes.placed;
}

// Counts the gate, and says whether it is one of those at the start of the program that was run.
static bool was_linked_ahead(struct session *session, const struct control_event *event) {
    struct root *root = &session->root;
    if ((pid_t)event->pid != root->pid || !session->options->command.count)
        return false;
    if (event->kind == CONTROL_EXEC) {
        root->start_up_gates = root->execs++ ? 0 : LOADER_GATES_AT_START;
        return root->start_up_gates;
    }
    return event->kind == CONTROL_LIBRARIES && root->start_up_gates && root->start_up_gates--;
}

bool session_apply_gate(struct session *session, const struct control_event *event) {
    pid_t pid = (pid_t)event->pid;
    enum process_change change = event->kind == CONTROL_DEEP ? PROCESS_DEEP : PROCESS_LIBRARIES;
    if (event->kind == CONTROL_FORK) {
        struct buf *out = begin_process_line(session, "fork", pid, event->time);
        json_put_u64(out, "ppid", event->value);
        put_name(out, event);
        journal_end_standing(&session->journal, STANDING_PROCESS, pid);
        change = PROCESS_FOUND;
    } else if (event->kind == CONTROL_EXEC) {
        pairing_exec(session->journal.pairing, pid, event->time);
        struct buf *out = begin_process_line(session, "exec", pid, event->time);
        put_name(out, event);
        end_with_program(session, out, pid, thread_after_exec(event));
        change = event->value ? PROCESS_EXECUTED_BY_THREAD : PROCESS_EXECUTED;
    }
    bool linked_ahead = was_linked_ahead(session, event);
    // The exit of a process that was not held may have been taken already.
    if (!follower_has(session->follower, pid) && !probes_follows(session->probes, pid))
        journal_withdraw(&session->journal, STANDING_PROCESS, pid);
    else if (update(session, pid, change, event->time))
        return true;
    // A process that ran on may since have unloaded, replaced or ended the code that needed probes.
    return !session->paused && !linked_ahead;
}

static void name_thread(struct session *session, const struct control_event *event) {
    AUTO(buf_deinit) struct buf name = {0};
    put_name(&name, event);
    if (journal_stands_with(&session->journal, STANDING_THREAD, event->tid, buf_text(&name)))
        return;
    struct buf *out = begin_process_line(session, "thread", event->pid, event->time);
    line_add_thread(out, event->pid, event->tid);
    put_name(out, event);
    journal_end_standing(&session->journal, STANDING_THREAD, event->tid);
}

// With a `tid` of 0 the signal was for the process as a whole.
static void add_fatal_signal(struct session *session, uint32_t pid, uint32_t tid, int number,
                             uint64_t time) {
    if (map_get(&session->dying, pid))
        return;
    map_put(&session->dying, pid, session);
    const struct call *innermost = pairing_innermost(session->journal.pairing, pid, &tid);
    struct signal_name name = name_of_signal(number);
    struct buf *out = begin_process_line(session, "signal", pid, time);
    line_add_thread(out, pid, tid);
    json_put_string(out, "sig", name.text);
    journal_end(&session->journal);
    // A child that ends by SIGPIPE or SIGTERM is how pipelines and servers normally work.
    bool is_routine = (number == SIGPIPE || number == SIGTERM) && (pid_t)pid != session->root.pid;
    if (!is_routine)
        failures_add(session->journal.failures, name.text, true, pid, tid, innermost);
}

static void end_thread(struct session *session, const struct control_event *event) {
    struct loss loss;
    if (probes_find_loss(session->probes, event->tid, &loss))
        pairing_add_loss(session->journal.pairing, event->tid, &loss);
    // A thread that executes a program takes over its leader's id, and counts on from its losses.
    bool id_lives_on = event->value && event->tid == event->pid &&
                       follower_has(session->follower, (pid_t)event->pid);
    if (!id_lives_on)
        probes_forget_loss(session->probes, event->tid);
    pairing_end_thread(session->journal.pairing, event->tid, !event->value, event->time);
    journal_withdraw(&session->journal, STANDING_THREAD, event->tid);
}

// Probes that are perf events belong to the main thread, and end with it.
static void end_leader(struct session *session, const struct control_event *event) {
    pid_t pid = (pid_t)event->pid;
    if (probes_features(session->probes)->multi_links || session->paused)
        return;
    follower_lose_probes(session->follower, pid);
    struct error *error = error_create(
        "the main thread of process %d has exited, and on this kernel its probes end with it", pid);
    session_add_gap(session, pid, event->time, GAP_LASTING, error_message(error));
    session_tell_problem(session, error);
}

static void forget_process(struct session *session, pid_t pid, uint64_t time) {
    pairing_end_process(session->journal.pairing, pid);
    probes_forget_loss(session->probes, pid);
    follower_remove(session->follower, pid);
    journal_withdraw(&session->journal, STANDING_PROCESS, pid);
    map_remove(&session->dying, pid);
    if (pid == session->root.pid && !session->root.ended) {
        session->root.ended = true;
        session->root.end_time = time;
    }
}

static void end_process(struct session *session, const struct control_event *event) {
    int status = (int)event->value;
    if (WIFSIGNALED(status))
        add_fatal_signal(session, event->pid, 0, WTERMSIG(status), event->time);
    struct buf *out = begin_process_line(session, "exit", event->pid, event->time);
    json_put_i64(out, "rc", exit_code_of(status));
    if (WIFSIGNALED(status))
        json_put_string(out, "sig", name_of_signal(WTERMSIG(status)).text);
    journal_end(&session->journal);
    if ((pid_t)event->pid == session->root.pid && !session->root.ended)
        session->root.status = status;
    forget_process(session, (pid_t)event->pid, event->time);
}

void session_apply_control(struct session *session, const struct control_event *event) {
    switch (event->kind) {
    case CONTROL_FORK:
        follower_strip(session->follower, (pid_t)event->value, (pid_t)event->pid);
        break;
    case CONTROL_THREAD_NAME:
        name_thread(session, event);
        break;
    case CONTROL_SIGNAL:
        add_fatal_signal(session, event->pid, event->tid, (int)event->value, event->time);
        break;
    case CONTROL_THREAD_EXIT:
        end_thread(session, event);
        break;
    case CONTROL_LEADER_EXIT:
        end_leader(session, event);
        break;
    case CONTROL_PROCESS_EXIT:
        end_process(session, event);
        break;
    default:
        break;
    }
    writer_commit(session->journal.writer);
}

static bool is_running(pid_t pid, struct process_status *status) {
    return procfs_status(procfs_live_thread(pid), status) && status->state != 'Z' &&
           status->state != 'X';
}

static void adopt_one(struct session *session, pid_t pid) {
    session_tell_problem(session, probes_follow(session->probes, pid, 0));
    // Asked only now: from here on, the kernel tells of its exit.
    struct process_status status;
    uint64_t now = clock_monotonic();
    if (!is_running(pid, &status)) {
        probes_unfollow(session->probes, pid);
        forget_process(session, pid, now);
        return;
    }
    struct buf *out = begin_process_line(session, "attach", pid, now);
    json_put_string(out, "name", status.name);
    end_with_program(session, out, pid, procfs_live_thread(pid));
    update(session, pid, PROCESS_FOUND, now);
}

void session_adopt(struct session *session, pid_list *pids) {
    // One that is not yet followed can fork meanwhile, so look until there is nothing new.
    for (size_t done = 0; done < pids->count;) {
        for (; done < pids->count; done++)
            if (!journal_stands_with(&session->journal, STANDING_PROCESS, pids->items[done], ""))
                adopt_one(session, pids->items[done]);
        if (session->options->follow)
            procfs_add_descendants(pids);
    }
}

void session_find_new_libraries(struct session *session) {
    AUTO(vec_deinit) pid_list pids = {0};
    follower_list(session->follower, &pids);
    uint64_t now = clock_monotonic();
    VEC_FOREACH (pid, &pids)
        if (follower_has(session->follower, *pid) && update(session, *pid, PROCESS_FOUND, now))
            session_add_gap(session, *pid, now, GAP_CLOSED,
                            "it loaded a library while the probes were placed");
}

void session_rescan(struct session *session, uint64_t since) {
    AUTO(vec_deinit) pid_list pids = {0};
    AUTO(vec_deinit) pid_list ended = {0};
    follower_list(session->follower, &pids);
    VEC_FOREACH (pid, &pids)
        if (!probes_follows(session->probes, *pid))
            VEC_PUSH(&ended, *pid);
    uint64_t now = clock_monotonic();
    session_take_events(session, now);
    VEC_FOREACH (pid, &ended)
        forget_process(session, *pid, now);
    session_find_new_libraries(session);
    session_adopt(session, &pids);
    session_add_gap(session, session->root.pid, since, GAP_CLOSED,
                    "events about processes were lost");
}
