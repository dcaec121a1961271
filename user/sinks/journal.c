// The sink that writes each event as a line of the record. With --slower-than or --last,
// excerpt_journal.c takes its place.
#include "sinks/sink.h"
#include "sinks/standing.h"

struct journal {
    struct writer *writer;
    struct buf *out;
    struct standing standing;
};

static void *journal_create(const struct sink_setup *setup) {
    if (keeps_only_some(&setup->options->keep))
        return NULL;
    struct journal *journal = NEW(struct journal);
    journal->writer = setup->writer;
    journal->out = writer_buffer(setup->writer);
    return journal;
}

static void journal_destroy(void *sink) {
    struct journal *journal = sink;
    standing_deinit(&journal->standing);
    free(journal);
}

static void journal_add(void *sink, const struct event *event, const struct call *call) {
    (void)call;
    struct journal *journal = sink;
    size_t start = journal->out->length;
    event_add_line(journal->out, event);
    if (event->kind == RECORD_IN || event->kind == RECORD_OUT)
        return;
    struct line line = {line_facts_of(event),
                        .text = {journal->out->data + start, journal->out->length - start}};
    standing_update(&journal->standing, &line, true);
}

static void journal_begin_part(void *sink) {
    struct journal *journal = sink;
    standing_repeat(&journal->standing, journal->out);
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
