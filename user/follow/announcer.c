#include "follow/announcer.h"

#include "probe/watch.h"

void announcer_deinit(struct announcer *announcer) {
    MAP_FOREACH (slot, &announcer->paths)
        free(slot->value);
    map_deinit(&announcer->paths);
}

static struct update *begin(enum process_change change, pid_t pid) {
    struct update *update = update_create(UPDATE_EVENT, pid);
    update->event.kind = RECORD_PROC;
    update->event.proc.change = change;
    return update;
}

static struct update *begin_at(enum process_change change, const struct control_event *event) {
    struct update *update = begin(change, (pid_t)event->pid);
    update->event.time = event->time;
    if (change != PROCESS_EXITED)
        update->event.proc.name =
            arena_string_n(&update->arena, event->name, strnlen(event->name, sizeof event->name));
    return update;
}

// `command` is words that each end in a NUL. The paths may be NULL.
static void set_program(struct update *update, const char *program, const char *directory,
                        struct slice command) {
    struct arena *arena = &update->arena;
    char *text = arena_alloc(arena, command.length + 1);
    if (command.length)
        memcpy(text, command.data, command.length);
    AUTO(vec_deinit) VEC(const char *) words = {0};
    for (size_t at = 0; at < command.length; at += strlen(text + at) + 1)
        VEC_PUSH(&words, text + at);
    struct process_event *proc = &update->event.proc;
    proc->program = arena_string(arena, program ?: "");
    proc->directory = directory ? arena_string(arena, directory) : NULL;
    proc->command = (struct strings){ARENA_ITEMS(arena, &words), words.count};
}

// A `thread` of 0 stands for a program that is no longer there.
static void read_program(struct update *update, pid_t thread) {
    AUTO_FREE char *program = procfs_link(thread, "exe");
    AUTO_FREE char *directory = procfs_link(thread, "cwd");
    AUTO(buf_deinit) struct buf command = {0};
    error_destroy(procfs_read(thread, "cmdline", &command));
    set_program(update, program, directory, buf_slice(&command));
}

void announce_attach(struct announcer *announcer, pid_t pid, const struct process_status *status) {
    struct update *update = begin(PROCESS_ATTACHED, pid);
    update->event.proc.name = arena_string(&update->arena, status->name);
    read_program(update, procfs_live_thread(pid));
    updates_send(announcer->updates, update);
}

void announce_fork(struct announcer *announcer, const struct control_event *event) {
    struct update *update = begin_at(PROCESS_FORKED, event);
    update->event.proc.parent = event->value;
    updates_send(announcer->updates, update);
}

// A thread in the program that the event tells of, or 0: one that was not held may be in the next.
static pid_t thread_after_exec(const struct control_event *event) {
    struct process_status status;
    bool is_same = procfs_status((pid_t)event->pid, &status) &&
                   strncmp(status.name, event->name, sizeof event->name) == 0;
    return is_same ? procfs_live_thread((pid_t)event->pid) : 0;
}

void announce_exec(struct announcer *announcer, const struct hold *hold) {
    const struct control_event *event = &hold->event;
    struct update *update = begin_at(PROCESS_EXECUTED, event);
    if (event->flags & CONTROL_IDLE)
        set_program(update, map_get(&announcer->paths, event->file_stamp),
                    map_get(&announcer->paths, event->directory_stamp), hold->command);
    else
        read_program(update, thread_after_exec(event));
    updates_send(announcer->updates, update);
}

void announce_exit(struct announcer *announcer, const struct control_event *event) {
    struct update *update = begin_at(PROCESS_EXITED, event);
    update->wait_status = (int)event->value;
    updates_send(announcer->updates, update);
}

void announce_vanished(struct announcer *announcer, pid_t pid) {
    updates_send(announcer->updates, begin(PROCESS_VANISHED, pid));
}

static void learn(struct announcer *announcer, pid_t pid, const char *link, uint64_t stamp,
                  uint32_t flags) {
    AUTO_FREE char *path = map_get(&announcer->paths, stamp) ? NULL : procfs_link(pid, link);
    if (path && watch_add_stamp(announcer->probes, stamp, flags))
        map_put(&announcer->paths, stamp, TAKE(path));
}

void announcer_learn_exec(struct announcer *announcer, const struct control_event *event,
                          uint32_t flags) {
    learn(announcer, (pid_t)event->pid, "exe", event->file_stamp, flags);
    learn(announcer, (pid_t)event->pid, "cwd", event->directory_stamp, 0);
}
