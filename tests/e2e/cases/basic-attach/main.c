// Attaching while three threads wait inside a selected function; a fourth thread starts later.
#include <pthread.h>
#include <stdio.h>

static pthread_barrier_t waiting, released;

__attribute__((noipa)) long handle(long id, long i) {
    return id * 100 + i;
}

__attribute__((noipa)) void *serve(void *arg) {
    long id = (long)arg, total = 0;
    if (id < 3) {
        pthread_barrier_wait(&waiting);
        pthread_barrier_wait(&released);
    }
    for (long i = 0; i < 50; i++)
        total += handle(id, i);
    return (void *)total;
}

int main(void) {
    pthread_t threads[4];
    pthread_barrier_init(&waiting, NULL, 4);
    pthread_barrier_init(&released, NULL, 4);
    for (long id = 0; id < 3; id++)
        pthread_create(&threads[id], NULL, serve, (void *)id);
    pthread_barrier_wait(&waiting);
    printf("ready %ld\n", handle(9, 0));
    fflush(stdout);
    getchar();
    pthread_barrier_wait(&released);
    pthread_create(&threads[3], NULL, serve, (void *)3);
    for (long id = 0; id < 4; id++) {
        void *total;
        pthread_join(threads[id], &total);
        printf("%ld\n", (long)total);
    }
}
