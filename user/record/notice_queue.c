#include "record/notice_queue.h"

#include <pthread.h>
#include <string.h>

#include "base/clock.h"

#include "base/units.h"
#include "base/vec.h"

enum {
    MOST_WAITING = 16 << 20
};

struct queued_notice {
    enum notice_level level;
    char *text;
};

typedef VEC(struct queued_notice) notice_list;

// It uses no descriptor, since a link's keeper may speak too, and has a table of its own.
struct notice_queue {
    struct notices target;
    pthread_t thread;
    bool has_thread;
    pthread_mutex_t lock;
    pthread_cond_t changed;
    notice_list waiting;
    size_t bytes; // of those, and of the ones that are being passed on
    uint64_t left_out;
    bool closing;
};

// Called with the lock, which it gives up meanwhile.
static void pass_on(struct notice_queue *queue) {
    AUTO(vec_deinit) notice_list batch = queue->waiting;
    uint64_t left_out = queue->left_out;
    size_t bytes = queue->bytes;
    queue->waiting = (notice_list){0};
    queue->left_out = 0;
    pthread_mutex_unlock(&queue->lock);
    VEC_FOREACH (item, &batch) {
        queue->target.show(queue->target.context, item->level, item->text);
        free(item->text);
    }
    if (left_out)
        notice(&queue->target, NOTICE_ERROR, "%s messages came too fast, and were left out here",
               format_count(left_out).text);
    pthread_mutex_lock(&queue->lock);
    queue->bytes -= bytes;
    pthread_cond_broadcast(&queue->changed);
}

static void *work(void *argument) {
    struct notice_queue *queue = argument;
    pthread_mutex_lock(&queue->lock);
    while (queue->waiting.count || queue->left_out || !queue->closing) {
        if (queue->waiting.count || queue->left_out)
            pass_on(queue);
        else
            pthread_cond_wait(&queue->changed, &queue->lock);
    }
    pthread_mutex_unlock(&queue->lock);
    return NULL;
}

struct notice_queue *notice_queue_create(const struct notices *target) {
    struct notice_queue *queue = NEW(struct notice_queue);
    queue->target = *target;
    pthread_mutex_init(&queue->lock, NULL);
    pthread_cond_init(&queue->changed, NULL);
    queue->has_thread = pthread_create(&queue->thread, NULL, work, queue) == 0;
    return queue;
}

void notice_queue_destroy(struct notice_queue *queue) {
    if (!queue)
        return;
    pthread_mutex_lock(&queue->lock);
    queue->closing = true;
    pthread_cond_broadcast(&queue->changed);
    pthread_mutex_unlock(&queue->lock);
    if (queue->has_thread)
        pthread_join(queue->thread, NULL);
    else
        work(queue);
    free(queue);
}

void notice_queue_add(struct notice_queue *queue, enum notice_level level, const char *text) {
    pthread_mutex_lock(&queue->lock);
    if (queue->bytes > MOST_WAITING) {
        queue->left_out++;
    } else {
        VEC_PUSH(&queue->waiting, (struct queued_notice){level, str_copy(text)});
        queue->bytes += strlen(text) + 1;
    }
    pthread_cond_broadcast(&queue->changed);
    pthread_mutex_unlock(&queue->lock);
}

void notice_queue_flush(struct notice_queue *queue, uint64_t limit) {
    uint64_t end = clock_monotonic() + limit;
    struct timespec deadline = {(time_t)(end / SECOND), (long)(end % SECOND)};
    pthread_mutex_lock(&queue->lock);
    while (queue->bytes &&
           pthread_cond_clockwait(&queue->changed, &queue->lock, CLOCK_MONOTONIC, &deadline) == 0)
        ;
    pthread_mutex_unlock(&queue->lock);
}
