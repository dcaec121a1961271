#include "follow/policy.h"

unsigned policy_hazards(const struct traced *process) {
    unsigned hazards = process->hazards;
    VEC_FOREACH (file, &process->files)
        if (!file->retired && file->plan->active_count)
            hazards = hazards_add(hazards, file->plan->file->hazards);
    return hazards;
}

static unsigned bit_of(enum site_kind kind, bool wanted) {
    return wanted ? 1U << kind : 0;
}

// Whether an exception or a switch of stacks can happen during any of the process's traced calls.
static bool can_be_left(const struct placement *placement, const struct traced *process,
                        unsigned hazards) {
    VEC_FOREACH (file, &process->files) {
        const struct file_plan *plan = file->plan->plan;
        for (size_t i = 0; !file->retired && i < plan->function_count; i++) {
            const struct function_plan *function = plan->functions[i];
            if (function_is_active(function_state(placement->functions, function)) &&
                !function_uses_uretprobe(function, hazards | HAZARD_UNWINDS | HAZARD_SWITCHES))
                return true;
        }
    }
    return false;
}

struct probe_policy policy_for(struct placement *placement, const struct traced *process) {
    struct probe_policy policy = {
        .probes = placement->probes,
        .functions = placement->functions,
        .sharing = &placement->sharing,
        .notices = placement->updates->notices,
        .pid = process->pid,
        .hazards = policy_hazards(process),
        .deep = process->deep,
    };
    bool has_functions = false;
    VEC_FOREACH (file, &process->files)
        has_functions |= !file->retired && file->plan->active_count;
    if (!has_functions)
        return policy;
    policy.hooks = ~0U;
    if (!can_be_left(placement, process, policy.hazards))
        policy.hooks &= ~(bit_of(SITE_KIND_SWITCH, true) | bit_of(SITE_KIND_UNWIND, true));
    // A thread that exits reaches its clean-up handlers by longjmp.
    policy.runtime_hooks =
        policy.hooks & (bit_of(SITE_KIND_SWITCH, process->hazards & HAZARD_SWITCHES) |
                        bit_of(SITE_KIND_UNWIND, process->hazards & HAZARD_UNWINDS) |
                        bit_of(SITE_KIND_LONGJMP, process->uses_longjmp || process->ends_threads) |
                        bit_of(SITE_KIND_THREAD_EXIT, process->ends_threads));
    return policy;
}
