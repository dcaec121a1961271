// The sink that writes each event as a line of the record. Some lines stand: what they say stays
// true, so each later part repeats them, and can be read alone.
#include "base/map.h"
#include "sinks/sink.h"

// What a standing line is about. They are repeated in this order.
enum subject {
    SUBJECT_PROCESS,
    SUBJECT_THREAD,
    SUBJECT_UNPROBED,
    SUBJECT_PAUSE,
};

struct journal {
    struct writer *writer;
    struct buf *out;
    struct map standing; // the lines, by subject and id
    uint32_t unprobed_count;
};

static void *journal_create(const struct sink_setup *setup) {
    struct journal *journal = NEW(struct journal);
    journal->writer = setup->writer;
    journal->out = writer_buffer(setup->writer);
    return journal;
}

static void journal_destroy(void *sink) {
    struct journal *journal = sink;
    MAP_FOREACH (slot, &journal->standing)
        free(slot->value);
    map_deinit(&journal->standing);
    free(journal);
}

// Replaces the line that stands for the subject. An empty `line` withdraws it.
static void set_standing(struct journal *journal, enum subject subject, uint32_t id,
                         struct slice line) {
    uint64_t key = (uint64_t)subject << 32 | id;
    free(map_remove(&journal->standing, key));
    if (line.length)
        map_put(&journal->standing, key, str_copy_n(line.data, line.length));
}

static void update_process(struct journal *journal, const struct event *event, struct slice line) {
    switch (event->proc.change) {
    case PROCESS_ATTACHED:
    case PROCESS_FORKED:
    case PROCESS_EXECUTED:
        set_standing(journal, SUBJECT_PROCESS, event->pid, line);
        break;
    case PROCESS_EXITED:
    case PROCESS_VANISHED:
        set_standing(journal, SUBJECT_PROCESS, event->pid, (struct slice){0});
        break;
    case PROCESS_THREAD_NAMED:
    case PROCESS_THREAD_EXITED:
        set_standing(journal, SUBJECT_THREAD, event->tid, line);
        break;
    case PROCESS_SIGNALLED:
        break;
    }
}

static void journal_add(void *sink, const struct event *event, const struct call *call) {
    (void)call;
    struct journal *journal = sink;
    size_t start = journal->out->length;
    event_add_line(journal->out, event);
    struct slice line = {journal->out->data + start, journal->out->length - start};
    if (event->kind == RECORD_PROC)
        update_process(journal, event, line);
    else if (event->kind == RECORD_MUTED || event->kind == RECORD_UNPROBED)
        set_standing(journal, SUBJECT_UNPROBED, journal->unprobed_count++, line);
    else if (event->kind == RECORD_PAUSED)
        set_standing(journal, SUBJECT_PAUSE, 0, line);
    else if (event->kind == RECORD_RESUMED)
        set_standing(journal, SUBJECT_PAUSE, 0, (struct slice){0});
}

static void journal_begin_part(void *sink) {
    struct journal *journal = sink;
    AUTO(vec_deinit) slot_list lines = {0};
    map_sort(&journal->standing, &lines);
    VEC_FOREACH (line, &lines)
        event_repeat_line(journal->out, slice_of(line->value));
}

static void journal_flush(void *sink) {
    writer_flush(((struct journal *)sink)->writer);
}

static void journal_finish(void *sink) {
    writer_finish(((struct journal *)sink)->writer);
}

const struct sink_type journal_sink = {
    .create = journal_create,
    .destroy = journal_destroy,
    .add = journal_add,
    .begin_part = journal_begin_part,
    .flush = journal_flush,
    .finish = journal_finish,
};
