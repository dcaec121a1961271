#include "sinks/sinks.h"

// The sinks, in the order in which they are told.
#define SINK_TYPES(SINK)                                                                           \
    SINK(journal_sink)                                                                             \
    SINK(excerpt_journal_sink)                                                                     \
    SINK(live_sink)                                                                                \
    SINK(failures_sink)

#define DECLARE(name) extern const struct sink_type name;
SINK_TYPES(DECLARE)
#define ADDRESS_OF(name) &(name),
static const struct sink_type *const types[] = {SINK_TYPES(ADDRESS_OF)};

struct sinks {
    VEC(struct sink {
        const struct sink_type *type;
        void *state;
    }) wanted;
};

struct sinks *sinks_create(const struct sink_setup *setup) {
    struct sinks *sinks = NEW(struct sinks);
    for (size_t i = 0; i < ARRAY_SIZE(types); i++) {
        void *state = types[i]->create(setup);
        if (state)
            VEC_PUSH(&sinks->wanted, (struct sink){types[i], state});
    }
    return sinks;
}

void sinks_destroy(struct sinks *sinks) {
    if (!sinks)
        return;
    VEC_FOREACH (sink, &sinks->wanted)
        sink->type->destroy(sink->state);
    vec_deinit(&sinks->wanted);
    free(sinks);
}

void sinks_add(struct sinks *sinks, const struct event *event, const struct call *call) {
    VEC_FOREACH (sink, &sinks->wanted)
        sink->type->add(sink->state, event, call);
}

void sinks_begin_part(struct sinks *sinks) {
    VEC_FOREACH (sink, &sinks->wanted)
        if (sink->type->begin_part)
            sink->type->begin_part(sink->state);
}

bool sinks_advance(struct sinks *sinks, uint64_t now) {
    bool is_behind = false;
    VEC_FOREACH (sink, &sinks->wanted)
        if (sink->type->advance)
            is_behind |= sink->type->advance(sink->state, now);
    return is_behind;
}

void sinks_flush(struct sinks *sinks) {
    VEC_FOREACH (sink, &sinks->wanted)
        if (sink->type->flush)
            sink->type->flush(sink->state);
}

void sinks_finish(struct sinks *sinks) {
    VEC_FOREACH (sink, &sinks->wanted)
        if (sink->type->finish)
            sink->type->finish(sink->state);
}

void sinks_put_summary(struct sinks *sinks, cJSON *summary) {
    VEC_FOREACH (sink, &sinks->wanted)
        if (sink->type->put_summary)
            sink->type->put_summary(sink->state, summary);
}
