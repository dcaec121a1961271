// pthread_exit and pthread_cancel unwind traced frames, whose destructors must run.
#include <cstdio>
#include <pthread.h>

[[gnu::noipa]] int release(int id) {
    return id;
}

struct Guard {
    int id;
    ~Guard() {
        std::printf("released %d\n", release(id));
    }
};

[[gnu::noipa]] int leave(int id) {
    Guard guard{id + 1};
    if (id == 10)
        pthread_exit(nullptr);
    pthread_cancel(pthread_self());
    pthread_testcancel();
    return 0;
}

[[gnu::noipa]] int hold(int id) {
    Guard guard{id};
    return leave(id) + 1;
}

static void *thread_main(void *id) {
    std::printf("not reached %d\n", hold(*static_cast<int *>(id)));
    return nullptr;
}

int main() {
    int ids[] = {10, 20};
    for (int &id : ids) {
        pthread_t thread;
        void *result;
        pthread_create(&thread, nullptr, thread_main, &id);
        pthread_join(thread, &result);
        std::puts(result == PTHREAD_CANCELED ? "cancelled" : "exited");
    }
}
