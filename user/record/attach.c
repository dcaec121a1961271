// What attach says first: where each thread is blocked, and then that it is attached. Finding that
// can mean reading much debug information, so another thread does it while the recording begins.
#include "base/clock.h"
#include "base/json.h"
#include "base/task.h"
#include "base/text.h"
#include "format/lines.h"
#include "query/describe.h"
#include "record/session.h"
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

struct attach_survey {
    struct task task;
    struct features features;
    pid_list pids; // the root first
    struct unwinder *unwinder;
    VEC(struct waiting_thread) threads;
    char *announcement;
};

static void survey_process(struct attach_survey *survey, struct thread_reader *reader, pid_t pid) {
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
    struct attach_survey *survey = context;
    AUTO(thread_reader_destroyp)
    struct thread_reader *reader = thread_reader_create(&survey->features);
    VEC_FOREACH (pid, &survey->pids)
        if (pid == survey->pids.items || *pid != survey->pids.items[0])
            survey_process(survey, reader, *pid);
}

void session_begin_survey(struct session *session) {
    struct attach_survey *survey = session->survey = NEW(struct attach_survey);
    survey->features = *probes_features(session->probes);
    survey->unwinder = unwinder_create();
    VEC_PUSH(&survey->pids, session->root.pid);
    follower_list(session->follower, &survey->pids);
    size_t others = follower_count(session->follower) - !session->root.ended;
    survey->announcement =
        str_format("attached to process %d%s%s: %s%s", session->root.pid, others ? " and " : "",
                   others ? describe_count(others, "descendant").text : "",
                   describe_count(follower_function_count(session->follower), "function").text,
                   session->paused ? ", paused until `tracer ctl resume`" : "");
    task_start(&survey->task, survey_all, survey);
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

static void show_places(struct session *session) {
    AUTO(vec_deinit) place_list places = {0};
    VEC_FOREACH (thread, &session->survey->threads)
        add_place(&places, thread);
    VEC_FOREACH (place, &places) {
        enum notice_level level = place < places.items + PLACES_SHOWN ? NOTICE_INFO : NOTICE_DETAIL;
        const struct waiting_thread *first = place->first;
        AUTO_FREE char *others = str_format("and %zu more are", place->threads - 1);
        notice(&session->notices, level, "thread %d.%d (%s) %s %s", first->pid, first->tid,
               first->status.name, place->threads == 1 ? "is" : others, place->stack);
        free(place->stack);
    }
    if (places.count > PLACES_SHOWN)
        notice(&session->notices, NOTICE_INFO,
               "threads are blocked in %zu more places; `tracer report` shows them",
               places.count - PLACES_SHOWN);
}

void session_end_survey(struct session *session, bool wait) {
    struct attach_survey *survey = session->survey;
    if (!survey || (!wait && task_is_working(&survey->task)))
        return;
    task_finish(&survey->task);
    VEC_FOREACH (thread, &survey->threads) {
        struct buf *out = journal_begin(&session->journal, "stack", thread->time);
        line_add_thread(out, thread->pid, thread->tid);
        json_put_string(out, "name", thread->status.name);
        stack_put_json(out, &thread->stack);
        journal_end(&session->journal);
    }
    writer_flush(session->journal.writer);
    show_places(session);
    notice(&session->notices, NOTICE_INFO, "%s", survey->announcement);

    free(survey->announcement);
    vec_deinit(&survey->threads);
    unwinder_destroy(survey->unwinder);
    vec_deinit(&survey->pids);
    free(TAKE(session->survey));
}
