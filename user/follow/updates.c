#include "follow/updates.h"

#include "base/clock.h"

enum {
    MOST_PROBLEMS_SHOWN = 10,
    MOST_PROBLEMS_LOGGED = 1000,
};

struct update *update_create(enum update_kind kind, pid_t pid) {
    struct update *update = NEW(struct update);
    update->kind = kind;
    update->event.pid = pid;
    update->early = update->event.time = clock_monotonic();
    return update;
}

void update_destroy(struct update *update) {
    if (!update)
        return;
    vec_deinit(&update->functions);
    map_deinit(&update->files);
    arena_deinit(&update->arena);
    free(update);
}

struct error *updates_init(const struct notices *notices, struct updates *updates) {
    *updates = (struct updates){.notices = notices};
    return mailbox_init(&updates->mailbox);
}

void updates_deinit(struct updates *updates) {
    for (struct update *update; (update = mailbox_receive(&updates->mailbox));)
        update_destroy(update);
    mailbox_deinit(&updates->mailbox);
    text_map_deinit(&updates->problems);
}

void updates_send(struct updates *updates, struct update *update) {
    mailbox_send(&updates->mailbox, update);
}

void updates_send_functions(struct updates *updates, struct update *update) {
    if (update->functions.count)
        updates_send(updates, update);
    else
        update_destroy(update);
}

void updates_send_gap(struct updates *updates, pid_t pid, uint64_t since, enum gap_end end,
                      const char *why) {
    struct update *update = update_create(UPDATE_EVENT, pid);
    struct event *event = &update->event;
    event->kind = RECORD_GAP;
    event->gap.duration = end == GAP_CLOSED ? event->time - since : 0;
    // Any further lines are advice.
    event->gap.why = arena_string_n(&update->arena, why, strcspn(why, "\n"));
    event->time = since;
    updates_send(updates, update);
}

void updates_send_unprobed(struct updates *updates, const char *file, size_t count) {
    struct update *update = update_create(UPDATE_EVENT, 0);
    update->event.kind = RECORD_UNPROBED;
    update->event.unprobed.file = arena_string(&update->arena, file);
    update->event.unprobed.count = count;
    updates_send(updates, update);
}

void updates_tell_problem(struct updates *updates, struct error *error) {
    if (!error)
        return;
    const char *text = error_message(error);
    size_t told = updates->problems.by_hash.count;
    if (told < MOST_PROBLEMS_LOGGED && !text_map_get(&updates->problems, text, strlen(text))) {
        text_map_put(&updates->problems, text, strlen(text), updates);
        notice(updates->notices, told < MOST_PROBLEMS_SHOWN ? NOTICE_ERROR : NOTICE_DETAIL, "%s",
               text);
    }
    error_destroy(error);
}

void updates_tell_gap(struct updates *updates, pid_t pid, uint64_t since, struct error *error) {
    if (error)
        updates_send_gap(updates, pid, since, GAP_LASTING, error_message(error));
    updates_tell_problem(updates, error);
}
