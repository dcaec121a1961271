// The sink that writes the record under --slower-than or --last. The first has been applied before
// it is told of a call; the second is applied here.
#include "sinks/window.h"

struct excerpt_journal {
    struct writer *writer;
    struct excerpt *excerpt;
    struct window *window; // NULL without --last
    struct buf text;
};

static void *excerpt_journal_create(const struct sink_setup *setup) {
    if (!keeps_only_some(&setup->options->keep))
        return NULL;
    struct excerpt_journal *journal = NEW(struct excerpt_journal);
    journal->writer = setup->writer;
    journal->excerpt = excerpt_create(setup->writer, setup->snapshots);
    if (setup->options->keep.last)
        journal->window = window_create(setup, journal->excerpt);
    return journal;
}

static void excerpt_journal_destroy(void *sink) {
    struct excerpt_journal *journal = sink;
    window_destroy(journal->window);
    excerpt_destroy(journal->excerpt);
    buf_deinit(&journal->text);
    free(journal);
}

// Valid until the next one is made.
static struct line make_line(struct excerpt_journal *journal, const struct event *event) {
    journal->text.length = 0;
    line_pack(&journal->text, event);
    return line_unpack(journal->text.data);
}

// The last line says how many processes have none, so all others must have been settled.
static void add_end(struct excerpt_journal *journal, struct event end) {
    if (journal->window)
        window_finish(journal->window);
    end.end.unlisted_processes = excerpt_counts(journal->excerpt)->processes_dropped;
    event_add_line(writer_buffer(journal->writer), &end);
}

static void excerpt_journal_add(void *sink, const struct event *event, const struct call *call) {
    struct excerpt_journal *journal = sink;
    if (event->kind == RECORD_FRAMES) // a packed line brings its own
        return;
    if (event->kind == RECORD_END) {
        add_end(journal, *event);
    } else if (event->kind == RECORD_FN) {
        struct line line = make_line(journal, event);
        excerpt_define(journal->excerpt, &line);
    } else if (journal->window) {
        window_add(journal->window, event, call);
    } else {
        struct line line = make_line(journal, event);
        bool is_routine = event->kind == RECORD_PROC && !event->failure;
        (is_routine ? excerpt_drop : excerpt_keep)(journal->excerpt, &line);
    }
}

static void excerpt_journal_begin_part(void *sink) {
    excerpt_begin_part(((struct excerpt_journal *)sink)->excerpt);
}

static bool excerpt_journal_advance(void *sink, uint64_t now) {
    struct excerpt_journal *journal = sink;
    return journal->window && window_advance(journal->window, now);
}

static void excerpt_journal_flush(void *sink) {
    writer_flush(((struct excerpt_journal *)sink)->writer);
}

static void excerpt_journal_finish(void *sink) {
    writer_finish(((struct excerpt_journal *)sink)->writer);
}

static void excerpt_journal_put_summary(void *sink, cJSON *summary) {
    const struct excerpt_journal *journal = sink;
    cJSON_AddNumberToObject(summary, "calls_kept",
                            (double)excerpt_counts(journal->excerpt)->calls_kept);
    if (journal->window)
        window_put_summary(journal->window, summary);
}

const struct sink_type excerpt_journal_sink = {
    .create = excerpt_journal_create,
    .destroy = excerpt_journal_destroy,
    .add = excerpt_journal_add,
    .begin_part = excerpt_journal_begin_part,
    .advance = excerpt_journal_advance,
    .flush = excerpt_journal_flush,
    .finish = excerpt_journal_finish,
    .put_summary = excerpt_journal_put_summary,
};
