#include "base/task.h"

static void *run(void *argument) {
    struct task *task = argument;
    task->work(task->context);
    task->working = false;
    return NULL;
}

void task_start(struct task *task, void (*work)(void *context), void *context) {
    *task = (struct task){.work = work, .context = context, .working = true};
    task->has_thread = pthread_create(&task->thread, NULL, run, task) == 0;
    if (!task->has_thread)
        run(task);
}

bool task_is_working(const struct task *task) {
    return task->working;
}

void task_finish(struct task *task) {
    if (task->has_thread)
        pthread_join(task->thread, NULL);
    task->has_thread = false;
}
