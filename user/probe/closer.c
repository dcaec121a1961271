#include "probe/closer.h"

#include <bpf/libbpf.h>
#include <pthread.h>

#include "base/vec.h"

enum {
    MAX_THREADS = 64,
    MAX_QUEUED = 512,
    THREAD_STACK_SIZE = 256 << 10,
};

struct closer {
    pthread_mutex_t lock;
    pthread_cond_t added, closed;
    VEC(struct attachment) queue;
    VEC(pthread_t) threads;
    size_t unfinished; // queued, or being closed
    bool stopping;
};

static void close_attachment(struct attachment attachment) {
    if (attachment.perf)
        bpf_link__destroy(attachment.perf);
    else
        close(attachment.fd);
}

static void *work(void *argument) {
    struct closer *closer = argument;
    pthread_mutex_lock(&closer->lock);
    while (closer->queue.count || !closer->stopping) {
        if (!closer->queue.count) {
            pthread_cond_wait(&closer->added, &closer->lock);
            continue;
        }
        struct attachment attachment = closer->queue.items[--closer->queue.count];
        pthread_mutex_unlock(&closer->lock);
        close_attachment(attachment);
        pthread_mutex_lock(&closer->lock);
        closer->unfinished--;
        pthread_cond_broadcast(&closer->closed);
    }
    pthread_mutex_unlock(&closer->lock);
    return NULL;
}

struct closer *closer_create(void) {
    struct closer *closer = NEW(struct closer);
    pthread_mutex_init(&closer->lock, NULL);
    pthread_cond_init(&closer->added, NULL);
    pthread_cond_init(&closer->closed, NULL);
    return closer;
}

void closer_destroy(struct closer *closer) {
    if (!closer)
        return;
    pthread_mutex_lock(&closer->lock);
    closer->stopping = true;
    pthread_cond_broadcast(&closer->added);
    pthread_mutex_unlock(&closer->lock);
    VEC_FOREACH (thread, &closer->threads)
        pthread_join(*thread, NULL);
    vec_deinit(&closer->threads);
    vec_deinit(&closer->queue);
    free(closer);
}

static void add_thread(struct closer *closer) {
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, THREAD_STACK_SIZE);
    pthread_t thread;
    if (pthread_create(&thread, &attributes, work, closer) == 0)
        VEC_PUSH(&closer->threads, thread);
    pthread_attr_destroy(&attributes);
}

void closer_add(struct closer *closer, struct attachment attachment) {
    pthread_mutex_lock(&closer->lock);
    if (closer->unfinished >= closer->threads.count && closer->threads.count < MAX_THREADS)
        add_thread(closer);
    while (closer->queue.count >= MAX_QUEUED)
        pthread_cond_wait(&closer->closed, &closer->lock);
    if (closer->threads.count) {
        VEC_PUSH(&closer->queue, attachment);
        closer->unfinished++;
        pthread_cond_signal(&closer->added);
    } else {
        close_attachment(attachment);
    }
    pthread_mutex_unlock(&closer->lock);
}

void closer_wait(struct closer *closer) {
    pthread_mutex_lock(&closer->lock);
    while (closer->unfinished)
        pthread_cond_wait(&closer->closed, &closer->lock);
    pthread_mutex_unlock(&closer->lock);
}
