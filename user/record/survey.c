#include "record/survey.h"

#include "base/clock.h"
#include "base/task.h"
#include "base/text.h"
#include "probe/thread_reader.h"
#include "query/describe.h"
#include "sinks/stack_text.h"

enum {
    PLACES_SHOWN = 6
};

struct waiting_thread {
    pid_t pid, tid;
    struct process_status status;
    uint64_t time;
    struct thread_stack stack;
};

struct survey {
    struct task task;
    struct features features;
    pid_list pids; // the root first
    struct unwinder *unwinder;
    VEC(struct waiting_thread) threads;
    char *announcement;
};

static void survey_process(struct survey *survey, struct thread_reader *reader, pid_t pid) {
    AUTO(vec_deinit) pid_list threads = {0};
    procfs_threads(pid, &threads);
    VEC_FOREACH (tid, &threads) {
        struct waiting_thread thread = {pid, *tid, .time = clock_monotonic()};
        if (procfs_status(*tid, &thread.status) &&
            unwinder_unwind(survey->unwinder, pid, *tid, thread_reader_read(reader, *tid),
                            &thread.stack))
            VEC_PUSH(&survey->threads, thread);
    }
}

static void survey_all(void *context) {
    struct survey *survey = context;
    AUTO(thread_reader_destroyp)
    struct thread_reader *reader = thread_reader_create(&survey->features);
    VEC_FOREACH (pid, &survey->pids)
        if (pid == survey->pids.items || *pid != survey->pids.items[0])
            survey_process(survey, reader, *pid);
}

struct survey *survey_begin(const struct features *features, const struct processes *processes,
                            size_t functions, bool paused) {
    struct survey *survey = NEW(struct survey);
    const struct root *root = processes_root(processes);
    survey->features = *features;
    survey->unwinder = unwinder_create();
    VEC_PUSH(&survey->pids, root->pid);
    processes_list(processes, &survey->pids);
    size_t others = processes_count(processes) - !root->ended;
    survey->announcement =
        str_format("attached to process %d%s%s: %s%s", root->pid, others ? " and " : "",
                   others ? describe_count(others, "descendant").text : "",
                   describe_count(functions, "function").text,
                   paused ? ", paused until `tracer ctl resume`" : "");
    task_start(&survey->task, survey_all, survey);
    return survey;
}

bool survey_is_done(const struct survey *survey) {
    return !task_is_working(&survey->task);
}

// Threads that wait in the same place are shown together.
struct place {
    char *stack;
    const struct waiting_thread *first;
    size_t threads;
};

typedef VEC(struct place) place_list;

static void add_place(place_list *places, const struct waiting_thread *thread) {
    AUTO(buf_deinit) struct buf text = {0};
    stack_describe(&text, &thread->stack);
    VEC_FOREACH (place, places) {
        if (text_equal(place->stack, buf_text(&text))) {
            place->threads++;
            return;
        }
    }
    VEC_PUSH(places, (struct place){buf_take(&text), thread, 1});
}

static void show_places(const struct survey *survey, const struct notices *notices) {
    AUTO(vec_deinit) place_list places = {0};
    VEC_FOREACH (thread, &survey->threads)
        add_place(&places, thread);
    VEC_FOREACH (place, &places) {
        enum notice_level level = place < places.items + PLACES_SHOWN ? NOTICE_INFO : NOTICE_DETAIL;
        const struct waiting_thread *first = place->first;
        AUTO_FREE char *others = str_format("and %zu more are", place->threads - 1);
        notice(notices, level, "thread %d.%d (%s) %s %s", first->pid, first->tid,
               first->status.name, place->threads == 1 ? "is" : others, place->stack);
        free(place->stack);
    }
    if (places.count > PLACES_SHOWN)
        notice(notices, NOTICE_INFO,
               "threads are blocked in %zu more places; `tracer report` shows them",
               places.count - PLACES_SHOWN);
}

void survey_end(struct survey *survey, struct pipeline *pipeline, const struct notices *notices) {
    task_finish(&survey->task);
    VEC_FOREACH (thread, &survey->threads)
        pipeline_emit(pipeline,
                      (struct event){RECORD_STACK, thread->time, thread->pid, thread->tid,
                                     .stack = {thread->status.name, &thread->stack}},
                      NULL);
    writer_flush(pipeline_writer(pipeline));
    show_places(survey, notices);
    notice(notices, NOTICE_INFO, "%s", survey->announcement);

    free(survey->announcement);
    vec_deinit(&survey->threads);
    unwinder_destroy(survey->unwinder);
    vec_deinit(&survey->pids);
    free(survey);
}
