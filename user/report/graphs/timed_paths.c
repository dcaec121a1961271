#include "report/graphs/timed_paths.h"

void timed_paths_deinit(struct timed_paths *timed) {
    paths_deinit(&timed->paths);
    profile_deinit(&timed->profile);
}

static struct error *add_samples(struct timed_paths *timed, struct walk *walk) {
    const struct run_facts *facts = walk_facts(walk);
    if (!facts->samples && !facts->sample_hz && !facts->lost_samples)
        return error_hint(error_create("%s has no samples", facts->path),
                          "record with --sample 199, or leave out --samples to use its calls");
    TRY(profile_finish(&timed->profile, walk));
    paths_add_profile(&timed->paths, &timed->profile, timed->source);
    return NULL;
}

struct error *timed_paths_collect(struct timed_paths *timed, struct walk *walk) {
    const struct run_facts *facts = walk_facts(walk);
    timed->source = walk_time_source(walk);
    TRY(timed->source == TIME_OF_RUN ? NULL : profile_begin(walk));
    for (const struct walk_step *step; (step = walk_next(walk));) {
        if (timed->source == TIME_OF_RUN)
            paths_add(&timed->paths, step);
        profile_add(&timed->profile, step);
    }
    TRY(walk_take_error(walk));
    if (timed->source == TIME_OF_RUN && facts->samples && !facts->calls && !facts->in_flight) {
        timed->source = TIME_ON_CPU;
        timed->profile.undecided = false; // there is no call that could pass the filters
    }
    TRY(timed->source == TIME_OF_RUN ? NULL : add_samples(timed, walk));
    paths_finish(&timed->paths);
    return NULL;
}
