#include "follow/unwatched.h"

typedef bool function_test(const struct file_probes *file, const struct function_plan *function,
                           unsigned hazards);

// Returns for how many of the file's active functions the test holds; NULL holds for all.
static size_t end_calls(struct placement *placement, const struct traced *process,
                        const struct file_probes *file, function_test *test, unsigned hazards) {
    struct update *update = update_create(UPDATE_UNWATCHED, process->pid);
    const struct file_plan *plan = file->plan->plan;
    for (size_t i = 0; i < plan->function_count; i++)
        if (function_is_active(function_state(placement->functions, plan->functions[i])) &&
            (!test || test(file, plan->functions[i], hazards)))
            VEC_PUSH(&update->functions, (struct updated_function){.plan = plan->functions[i]});
    size_t count = update->functions.count;
    updates_send_functions(placement->updates, update);
    return count;
}

static bool is_in_lost_code(const struct file_probes *file, const struct function_plan *function,
                            unsigned hazards) {
    (void)hazards;
    return file_probes_lack(file, function);
}

static bool loses_uretprobe(const struct file_probes *file, const struct function_plan *function,
                            unsigned hazards) {
    return function_uses_uretprobe(function, file->hazards) &&
           !function_uses_uretprobe(function, hazards);
}

static bool may_end_unseen(const struct file_probes *file, const struct function_plan *function,
                           unsigned hazards) {
    return loses_uretprobe(file, function, hazards) && function_can_jump_away(function);
}

void unwatched_end_all(struct placement *placement, const struct traced *process,
                       const struct file_probes *file) {
    end_calls(placement, process, file, NULL, 0);
}

size_t unwatched_end_lost(struct placement *placement, const struct traced *process,
                          const struct file_probes *file) {
    return end_calls(placement, process, file, is_in_lost_code, 0);
}

void unwatched_end_jumpers(struct placement *placement, const struct traced *process,
                           const struct file_probes *file, unsigned hazards) {
    end_calls(placement, process, file, may_end_unseen, hazards);
}

bool unwatched_loses_uretprobes(const struct placement *placement, const struct file_probes *file,
                                unsigned hazards) {
    const struct file_plan *plan = file->plan->plan;
    for (size_t i = 0; i < plan->function_count; i++)
        if (function_is_active(function_state(placement->functions, plan->functions[i])) &&
            loses_uretprobe(file, plan->functions[i], hazards))
            return true;
    return false;
}
