// Four threads run the same functions at once; every call pairs with its own return.
#include <pthread.h>
#include <stdio.h>

static pthread_barrier_t start;

__attribute__((noipa)) long step(long id, long i) {
    return id * 1000 + i;
}

__attribute__((noipa)) long work(long id) {
    long total = 0;
    pthread_barrier_wait(&start);
    for (long i = 0; i < 500; i++)
        total += step(id, i);
    return total;
}

static void *thread_main(void *id) {
    return (void *)work((long)id);
}

int main(void) {
    pthread_t threads[4];
    pthread_barrier_init(&start, NULL, 4);
    for (long id = 0; id < 4; id++)
        pthread_create(&threads[id], NULL, thread_main, (void *)id);
    for (long id = 0; id < 4; id++) {
        void *total;
        pthread_join(threads[id], &total);
        printf("%ld\n", (long)total);
    }
}
