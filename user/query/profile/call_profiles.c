#include "query/profile/call_profiles.h"

#include "query/profile/call_set.h"

// The serials shift if a run that is still recording has deleted a part since the first pass.
static bool is_call(const struct outlier *outlier, const struct traced_call *call) {
    return call->serial == outlier->serial && call->start == outlier->start;
}

struct error *call_profiles_collect(struct walk *walk, const struct outliers *outliers,
                                    struct profile *profiles) {
    TRY(walk_rewind(walk));
    size_t count = outliers->found.count;
    AUTO_FREE struct call_set *sets = mem_zeroed(count + 1, sizeof *sets);
    uint64_t runs = 0;
    for (const struct walk_step *step; (step = walk_next(walk));) {
        bool is_new_run = runs != walk_facts(walk)->runs;
        runs = walk_facts(walk)->runs;
        for (size_t i = 0; i < count; i++) {
            if (is_new_run)
                call_set_deinit(&sets[i]);
            if (step->kind == WALK_ENTRY)
                call_set_enter(&sets[i], step->call, is_call(outliers->found.items[i], step->call));
            else if (step->sample && step->record->has_parent &&
                     call_set_has(&sets[i], step->record->parent))
                profile_add_sample(&profiles[i], step);
        }
    }
    for (size_t i = 0; i < count; i++)
        call_set_deinit(&sets[i]);
    return walk_take_error(walk);
}
