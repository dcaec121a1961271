#include "record/goroutine_survey.h"

#include "base/clock.h"
#include "base/task.h"
#include "base/units.h"
#include "calls/goroutine_tags.h"
#include "query/describe.h"
#include "query/goroutines.h"
#include "target/goroutines.h"

enum {
    GROUPS_SHOWN = 5,
    LISTINGS_SHOWN = 4,
};

// Calls may hang all the time, and a listing can be megabytes. So the next waits this long.
#define PAUSE SECOND
#define PAUSE_FOR_EACH_GOROUTINE (2 * MILLISECOND)

struct listing {
    pid_t pid;
    uint64_t time;
    goroutine_list goroutines;
    struct error *error;
};

struct goroutine_survey {
    uint64_t hang_after;
    struct pipeline *pipeline;
    const struct notices *notices;
    struct map wanted; // the set of pids that wait for the next round
    uint64_t newest;   // the id of the newest call that has been seen to hang
    uint64_t not_before, shown;

    // While there are listings, these belong to the task.
    struct task task;
    struct goroutine_reader *reader;
    VEC(struct listing) listings;
};

struct goroutine_survey *goroutine_survey_create(uint64_t hang_after, struct pipeline *pipeline,
                                                 const struct notices *notices) {
    struct goroutine_survey *survey = NEW(struct goroutine_survey);
    survey->hang_after = hang_after;
    survey->pipeline = pipeline;
    survey->notices = notices;
    return survey;
}

static void clear_listings(struct goroutine_survey *survey) {
    VEC_FOREACH (listing, &survey->listings) {
        vec_deinit(&listing->goroutines);
        error_destroy(listing->error);
    }
    vec_deinit(&survey->listings);
    goroutine_reader_destroy(TAKE(survey->reader));
}

void goroutine_survey_destroy(struct goroutine_survey *survey) {
    if (!survey)
        return;
    task_finish(&survey->task);
    clear_listings(survey);
    map_deinit(&survey->wanted);
    free(survey);
}

static void list_all(void *context) {
    struct goroutine_survey *survey = context;
    survey->reader = goroutine_reader_create();
    VEC_FOREACH (listing, &survey->listings) {
        listing->time = clock_monotonic();
        listing->error = goroutine_reader_list(survey->reader, listing->pid, &listing->goroutines);
    }
}

static void begin_listings(struct goroutine_survey *survey) {
    AUTO(vec_deinit) slot_list pids = {0};
    map_sort(&survey->wanted, &pids);
    map_deinit(&survey->wanted);
    VEC_FOREACH (pid, &pids)
        VEC_PUSH(&survey->listings, (struct listing){.pid = (pid_t)pid->key});
    task_start(&survey->task, list_all, survey);
}

void goroutine_survey_add_all(struct goroutine_survey *survey, const struct processes *processes) {
    AUTO(vec_deinit) pid_list pids = {0};
    processes_list(processes, &pids);
    VEC_FOREACH (pid, &pids)
        map_put(&survey->wanted, *pid, survey);
    if (goroutine_survey_is_idle(survey))
        begin_listings(survey);
}

static void show_listing(struct goroutine_survey *survey, struct goroutine_groups *groups) {
    goroutine_groups_finish(groups);
    VEC_FOREACH (listing, &groups->listings) {
        AUTO(buf_deinit) struct buf text = {0};
        if (goroutine_listing_describe(&text, *listing, GROUPS_SHOWN))
            buf_add_text(&text, "  `tracer report --format stacks` shows them whole\n");
        if (++survey->shown == LISTINGS_SHOWN)
            buf_add_text(&text, "  further lists of goroutines go to the record only\n");
        text.length -= strlen("\n");
        notice(survey->notices, survey->shown <= LISTINGS_SHOWN ? NOTICE_INFO : NOTICE_DETAIL,
               "process %d has %s:\n%s", (int)(*listing)->pid,
               describe_count((*listing)->count, "goroutine").text, buf_text(&text));
    }
}

static void record_listing(struct goroutine_survey *survey, struct listing *listing) {
    struct pairing *pairing = pipeline_pairing(survey->pipeline);
    AUTO(goroutine_groups_deinit) struct goroutine_groups groups = {0};
    VEC_FOREACH (goroutine, &listing->goroutines) {
        // A call that is still open, and began before the listing did, was open all through it.
        const struct call *call = goroutine_innermost(pairing, listing->pid, goroutine->id);
        while (call && call->time > listing->time)
            call = call->parent;
        goroutine->call = call ? call->id : 0;
        goroutine->tag =
            call ? call->tag : goroutine_inherited_tag(pairing, listing->pid, goroutine->id);
        pipeline_emit(survey->pipeline,
                      (struct event){RECORD_STACK, listing->time, listing->pid, goroutine->tid,
                                     .stack = {.goroutine = goroutine}},
                      call);
        goroutine_groups_add(&groups, listing->pid, listing->time, goroutine);
    }
    show_listing(survey, &groups);
    if (listing->error)
        notice(survey->notices, NOTICE_INFO, "the goroutines of process %d can't be listed: %s",
               listing->pid, error_message(listing->error));
}

void goroutine_survey_finish(struct goroutine_survey *survey) {
    task_finish(&survey->task);
    survey->not_before = clock_monotonic() + PAUSE;
    VEC_FOREACH (listing, &survey->listings) {
        record_listing(survey, listing);
        survey->not_before += listing->goroutines.count * PAUSE_FOR_EACH_GOROUTINE;
    }
    // The first hang is listed at once, however lately the tracer attached.
    if (!survey->newest)
        survey->not_before = 0;
    clear_listings(survey);
}

static void find_hangs(struct goroutine_survey *survey, uint64_t now) {
    struct pairing *pairing = pipeline_pairing(survey->pipeline);
    for (const struct call *call = NULL;
         (call = pairing_next_open(pairing, call)) && call->time + survey->hang_after <= now;) {
        if (call->goroutine && call->id > survey->newest) {
            survey->newest = call->id;
            map_put(&survey->wanted, call->pid, survey);
        }
    }
}

void goroutine_survey_check(struct goroutine_survey *survey, uint64_t now) {
    if (survey->listings.count && !task_is_working(&survey->task))
        goroutine_survey_finish(survey);
    if (survey->hang_after)
        find_hangs(survey, now);
    if (survey->wanted.count && goroutine_survey_is_idle(survey) && now >= survey->not_before)
        begin_listings(survey);
}

bool goroutine_survey_is_idle(const struct goroutine_survey *survey) {
    return !survey->listings.count;
}
