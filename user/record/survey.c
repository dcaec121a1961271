#include "record/survey.h"

#include "base/order.h"
#include "base/task.h"
#include "query/describe.h"
#include "record/stack_finder.h"
#include "sinks/stack_text.h"

enum {
    PLACES_SHOWN = 6
};

struct survey {
    struct task task;
    struct features features;
    pid_list pids; // the root first
    struct thread_reader *reader;
    struct stack_finder *finder;
    char *announcement;
};

static void survey_process(struct survey *survey, pid_t pid) {
    AUTO(vec_deinit) pid_list threads = {0};
    procfs_threads(pid, &threads);
    VEC_FOREACH (tid, &threads)
        stack_finder_find(survey->finder, pid, *tid);
}

static void survey_all(void *context) {
    struct survey *survey = context;
    survey->reader = thread_reader_create(&survey->features);
    survey->finder = stack_finder_create(survey->reader);
    VEC_FOREACH (pid, &survey->pids)
        survey_process(survey, *pid);
    stack_finder_follow_holders(survey->finder);
}

struct survey *survey_begin(const struct features *features, const struct processes *processes,
                            size_t functions, bool paused) {
    struct survey *survey = NEW(struct survey);
    survey->features = *features;
    processes_list(processes, &survey->pids);
    AUTO_FREE char *whom = processes_describe(processes);
    survey->announcement =
        str_format("attached to %s: %s%s", whom, describe_count(functions, "function").text,
                   paused ? ", paused until `tracer ctl resume`" : "");
    task_start(&survey->task, survey_all, survey);
    return survey;
}

bool survey_is_done(const struct survey *survey) {
    return !task_is_working(&survey->task);
}

// Threads that are in the same place are shown together.
struct place {
    const char *stack;
    const struct found_thread *first;
    size_t threads, order;
    bool holds_mutex; // one of them does, for which another waits
};

// What explains a hang comes before the threads that may be merely idle.
static int rank_of(const struct place *place) {
    const struct thread_stack *stack = &place->first->stack;
    return place->holds_mutex ? 0 : stack->running ? 1 : stack->mutex ? 2 : 3;
}

static int compare_places(const void *left, const void *right) {
    const struct place *a = left, *b = right;
    return COMPARE(rank_of(a), rank_of(b)) ?: COMPARE(a->order, b->order);
}

static void show_place(const struct place *place, enum notice_level level,
                       const struct notices *notices) {
    const struct found_thread *first = place->first;
    AUTO_FREE char *others = str_format("and %zu more are", place->threads - 1);
    notice(notices, level, "thread %d.%d (%s) %s %s", first->pid, first->tid, first->status.name,
           place->threads == 1 ? "is" : others, place->stack);
}

static void show_places(const struct stack_finder *finder, const struct notices *notices) {
    AUTO(map_deinit) struct map holders = {0};
    VEC_FOREACH (thread, stack_finder_threads(finder))
        if ((*thread)->stack.mutex)
            map_put(&holders, (*thread)->stack.mutex->holder_tid, *thread);

    AUTO(vec_deinit) VEC(struct place) places = {0};
    AUTO(text_map_deinit) struct text_map numbers = {0}; // from 1, by the stack's text
    VEC_FOREACH (thread, stack_finder_threads(finder)) {
        AUTO(buf_deinit) struct buf text = {0};
        stack_describe(&text, &(*thread)->stack);
        uintptr_t number = (uintptr_t)text_map_get(&numbers, text.data, text.length);
        if (!number) {
            number = places.count + 1;
            const char *stack = text_map_put(&numbers, text.data, text.length, (void *)number);
            VEC_PUSH(&places, (struct place){stack, *thread, .order = number});
        }
        struct place *place = &places.items[number - 1];
        place->threads++;
        if (!place->holds_mutex && map_get(&holders, (*thread)->tid)) {
            place->holds_mutex = true;
            place->first = *thread;
        }
    }
    VEC_SORT(&places, compare_places);
    for (size_t i = 0; i < places.count; i++)
        show_place(&places.items[i], i < PLACES_SHOWN ? NOTICE_INFO : NOTICE_DETAIL, notices);
    if (places.count > PLACES_SHOWN)
        notice(notices, NOTICE_INFO, "threads are in %zu more places; `tracer report` shows them",
               places.count - PLACES_SHOWN);
}

static void show_deadlocks(const struct stack_finder *finder, const struct notices *notices) {
    VEC_FOREACH (thread, stack_finder_threads(finder)) {
        AUTO(buf_deinit) struct buf text = {0};
        if (stack_finder_describe_deadlock(finder, *thread, &text))
            notice(notices, NOTICE_INFO, "%s", buf_text(&text));
    }
}

void survey_end(struct survey *survey, struct pipeline *pipeline, const struct notices *notices) {
    task_finish(&survey->task);
    VEC_FOREACH (thread, stack_finder_threads(survey->finder))
        pipeline_emit(pipeline, found_thread_event(*thread), NULL);
    writer_flush(pipeline_writer(pipeline));
    show_places(survey->finder, notices);
    show_deadlocks(survey->finder, notices);
    notice(notices, NOTICE_INFO, "%s", survey->announcement);

    free(survey->announcement);
    stack_finder_destroy(survey->finder);
    thread_reader_destroy(survey->reader);
    vec_deinit(&survey->pids);
    free(survey);
}
