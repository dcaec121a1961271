#include "sinks/standing.h"

// What a standing line is about. They are repeated in this order.
enum subject {
    SUBJECT_PROCESS,
    SUBJECT_THREAD,
    SUBJECT_UNPROBED,
    SUBJECT_PAUSE,
};

struct standing_line {
    bool written;
    char text[];
};

void standing_deinit(struct standing *standing) {
    MAP_FOREACH (slot, &standing->lines)
        free(slot->value);
    map_deinit(&standing->lines);
}

static uint64_t key_of(enum subject subject, uint32_t id) {
    return (uint64_t)subject << 32 | id;
}

static void withdraw(struct standing *standing, uint64_t key) {
    free(map_remove(&standing->lines, key));
}

static void replace(struct standing *standing, uint64_t key, struct slice text, bool written) {
    withdraw(standing, key);
    struct standing_line *line = mem_zeroed(1, sizeof *line + text.length + 1);
    line->written = written;
    memcpy(line->text, text.data, text.length);
    map_put(&standing->lines, key, line);
}

static void update_process(struct standing *standing, const struct line *line, bool written) {
    uint64_t process = key_of(SUBJECT_PROCESS, line->facts.pid);
    uint64_t thread = key_of(SUBJECT_THREAD, line->facts.tid);
    switch ((enum process_change)line->facts.change) {
    case PROCESS_ATTACHED:
    case PROCESS_FORKED:
    case PROCESS_EXECUTED:
        replace(standing, process, line->text, written);
        break;
    case PROCESS_EXITED:
    case PROCESS_VANISHED:
        withdraw(standing, process);
        break;
    case PROCESS_THREAD_NAMED:
        replace(standing, thread, line->text, written);
        break;
    case PROCESS_THREAD_EXITED:
        withdraw(standing, thread);
        break;
    case PROCESS_SIGNALLED:
        break;
    }
}

void standing_update(struct standing *standing, const struct line *line, bool written) {
    enum record_kind kind = line->facts.kind;
    if (kind == RECORD_PROC)
        update_process(standing, line, written);
    else if (kind == RECORD_MUTED || kind == RECORD_UNPROBED)
        replace(standing, key_of(SUBJECT_UNPROBED, standing->unprobed_count++), line->text,
                written);
    else if (kind == RECORD_PAUSED)
        replace(standing, key_of(SUBJECT_PAUSE, 0), line->text, written);
    else if (kind == RECORD_RESUMED)
        withdraw(standing, key_of(SUBJECT_PAUSE, 0));
}

bool standing_is_written(const struct standing *standing, uint32_t pid, uint32_t tid) {
    const struct standing_line *line =
        map_get(&standing->lines, tid ? key_of(SUBJECT_THREAD, tid) : key_of(SUBJECT_PROCESS, pid));
    return line && line->written;
}

static void write_if_waiting(struct standing_line *line, struct buf *out) {
    if (!line || line->written)
        return;
    buf_add_text(out, line->text);
    line->written = true;
}

void standing_introduce(struct standing *standing, uint32_t pid, uint32_t tid, struct buf *out) {
    write_if_waiting(map_get(&standing->lines, key_of(SUBJECT_PROCESS, pid)), out);
    write_if_waiting(map_get(&standing->lines, key_of(SUBJECT_THREAD, tid)), out);
}

void standing_repeat(const struct standing *standing, struct buf *out) {
    AUTO(vec_deinit) slot_list slots = {0};
    map_sort(&standing->lines, &slots);
    VEC_FOREACH (slot, &slots) {
        const struct standing_line *line = slot->value;
        if (line->written)
            event_repeat_line(out, slice_of(line->text));
    }
}
