// Parsing takes about as long as all that is then done with the records, so on a large input a
// second thread parses ahead.
#include "store/reader.h"

#include <pthread.h>

#include "store/batches.h"

enum {
    CACHE_LINE = 128,
    BATCHES = 8,
    BATCHES_BEFORE_THREAD = 4,
};

struct reader {
    struct batcher batcher;
    struct batch batches[BATCHES]; // a ring
    char apart[CACHE_LINE]; // padding, so that the two threads write to different cache lines
    struct batch *current;  // or NULL
    const struct record *next, *end; // in it

    pthread_t thread;
    bool has_thread;
    pthread_mutex_t lock; // for the fields below, while there is a thread
    pthread_cond_t changed;
    uint64_t filled, used; // counts of batches; `current` is not yet used
    bool stopping;
};

struct error *reader_create(const char *path, struct reader **result) {
    struct parts *parts;
    TRY(parts_create(path, &parts));
    struct reader *reader = NEW(struct reader);
    reader->batcher.parts = parts;
    pthread_mutex_init(&reader->lock, NULL);
    pthread_cond_init(&reader->changed, NULL);
    *result = reader;
    return NULL;
}

// Leaves the reader as it was created, but for how far its parts have been read.
static void reset(struct reader *reader) {
    if (reader->has_thread) {
        pthread_mutex_lock(&reader->lock);
        reader->stopping = true;
        pthread_cond_signal(&reader->changed);
        pthread_mutex_unlock(&reader->lock);
        pthread_join(reader->thread, NULL);
    }
    for (size_t i = 0; i < BATCHES; i++)
        batch_deinit(&reader->batches[i]);
    batcher_deinit(&reader->batcher);
    reader->batcher = (struct batcher){.parts = reader->batcher.parts};
    reader->current = NULL;
    reader->next = reader->end = NULL;
    reader->filled = reader->used = 0;
    reader->has_thread = reader->stopping = false;
}

void reader_destroy(struct reader *reader) {
    if (!reader)
        return;
    reset(reader);
    parts_destroy(reader->batcher.parts);
    pthread_cond_destroy(&reader->changed);
    pthread_mutex_destroy(&reader->lock);
    free(reader);
}

// Waking a thread costs a good part of a batch's time, so each side waits for the other to get
// half way round the ring.
static void *parse_ahead(void *context) {
    struct reader *reader = context;
    pthread_mutex_lock(&reader->lock);
    for (bool last = false; !last && !reader->stopping;) {
        if (reader->filled - reader->used == BATCHES) {
            pthread_cond_wait(&reader->changed, &reader->lock);
            continue;
        }
        struct batch *batch = &reader->batches[reader->filled % BATCHES];
        pthread_mutex_unlock(&reader->lock);
        batcher_fill(&reader->batcher, batch);
        last = batch->last;
        pthread_mutex_lock(&reader->lock);
        if (++reader->filled - reader->used >= BATCHES / 2 || last)
            pthread_cond_signal(&reader->changed);
    }
    pthread_mutex_unlock(&reader->lock);
    return NULL;
}

static void next_batch(struct reader *reader) {
    // A thread that waited on a pipe could not be stopped.
    if (!reader->has_thread && reader->filled == BATCHES_BEFORE_THREAD &&
        !parts_may_block(reader->batcher.parts))
        reader->has_thread = pthread_create(&reader->thread, NULL, parse_ahead, reader) == 0;

    pthread_mutex_lock(&reader->lock);
    reader->used += reader->current != NULL;
    reader->current = &reader->batches[reader->used % BATCHES];
    if (!reader->has_thread) {
        batcher_fill(&reader->batcher, reader->current);
        reader->filled++;
    }
    if (reader->filled - reader->used <= BATCHES / 2)
        pthread_cond_signal(&reader->changed);
    while (reader->filled == reader->used)
        pthread_cond_wait(&reader->changed, &reader->lock);
    pthread_mutex_unlock(&reader->lock);
    size_t count = reader->current->records.count;
    reader->next = reader->current->records.items;
    reader->end = count ? reader->next + count : reader->next;
}

const struct record *reader_next(struct reader *reader) {
    while (reader->next == reader->end) {
        if (reader->current && reader->current->last)
            return NULL;
        next_batch(reader);
    }
    return reader->next++;
}

struct error *reader_take_error(struct reader *reader) {
    return reader->current ? TAKE(reader->current->error) : NULL;
}

uint64_t reader_malformed(const struct reader *reader) {
    return reader->current ? reader->current->malformed : 0;
}

bool reader_is_recording(const struct reader *reader) {
    return parts_recording(reader->batcher.parts);
}

bool reader_is_piped(const struct reader *reader) {
    return parts_may_block(reader->batcher.parts);
}

struct error *reader_allow_rewind(struct reader *reader) {
    return parts_allow_rewind(reader->batcher.parts);
}

struct error *reader_rewind(struct reader *reader) {
    TRY(reader_take_error(reader));
    reset(reader);
    return parts_rewind(reader->batcher.parts);
}
