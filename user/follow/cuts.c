// Which functions the budget drops, and when.
#include "follow/budget_state.h"

#include <math.h>

#include "base/clock.h"

struct candidate {
    struct function_state *state;
    double key; // the lowest are kept
};

typedef VEC(struct candidate) candidate_list;

static int by_key(const void *left, const void *right) {
    const struct candidate *a = left, *b = right;
    return COMPARE(a->key, b->key) ?: COMPARE(a->state->plan->rank, b->state->plan->rank)
                                   ?: COMPARE(a->state->plan->id, b->state->plan->id);
}

static bool can_drop(const struct function_state *state) {
    return function_is_active(state) && !state->plan->named;
}

static uint64_t rate_of(const struct budget *budget, const struct function_state *state) {
    double span = -FADE_NS * expm1(-(double)(budget->counted - budget->started + 1) / FADE_NS);
    return (uint64_t)(state->recent_calls * (double)SECOND / span);
}

// Its probes send nothing from here on, although they trap until their links are replaced.
static void drop(struct budget *budget, struct function_state *state, struct update *muted) {
    AUTO(vec_deinit) site_vec sites = {0};
    function_add_sites(state->plan, &sites);
    VEC_FOREACH (site, &sites)
        probes_mute_site(budget->probes, *site);
    state->dropped = true;
    // It may have been called since the counters were read.
    if (probes_site_hits(budget->probes, state->plan->entry))
        VEC_PUSH(&muted->functions, (struct updated_function){state->plan, rate_of(budget, state)});
}

static int busiest_first(const void *left, const void *right) {
    const struct updated_function *a = left, *b = right;
    return COMPARE(b->rate, a->rate) ?: COMPARE(a->plan->id, b->plan->id);
}

static void send_muted(struct budget *budget, struct update *muted) {
    VEC_SORT(&muted->functions, busiest_first);
    muted->early = muted->event.time = clock_monotonic();
    updates_send_functions(budget->updates, muted);
}

static size_t site_count(const struct function_state *state, unsigned hazards) {
    const struct function_plan *function = state->plan;
    bool by_uretprobe =
        function_uses_uretprobe(function, hazards) && state->exits == EXITS_BY_URETPROBE;
    return 1 + function->loops.count + (by_uretprobe ? 1 : function->exits.count);
}

static size_t droppable_sites(const struct budget *budget, const struct plan_state *plan) {
    size_t count = 0;
    for (size_t i = 0; i < plan->plan->function_count; i++) {
        const struct function_state *state =
            function_state(budget->functions, plan->plan->functions[i]);
        count += can_drop(state) ? site_count(state, plan->file->hazards) : 0;
    }
    return count;
}

// Leaves the plan at most that many sites, besides those that can't be dropped. Functions that have
// been called come before the others, and then the best ranked.
static void shrink(struct budget *budget, struct plan_state *plan, double room) {
    AUTO(vec_deinit) candidate_list candidates = {0};
    for (size_t i = 0; i < plan->plan->function_count; i++) {
        struct function_state *state = function_state(budget->functions, plan->plan->functions[i]);
        if (can_drop(state))
            VEC_PUSH(&candidates, (struct candidate){state, !state->calls});
    }
    VEC_SORT(&candidates, by_key);
    struct update *muted = update_create(UPDATE_MUTED, 0);
    size_t dropped = 0;
    room = room < FEWEST_SITES ? 0 : room;
    VEC_FOREACH (candidate, &candidates) {
        double sites = (double)site_count(candidate->state, plan->file->hazards);
        if (sites <= room) {
            room -= sites;
        } else {
            drop(budget, candidate->state, muted);
            dropped++;
        }
    }
    if (dropped > muted->functions.count)
        updates_send_unprobed(budget->updates, object_path(plan->file->object),
                              dropped - muted->functions.count);
    bool is_urgent = plan->changed || muted->functions.count;
    send_muted(budget, muted);
    function_table_recount(budget->functions, plan);
    // Without its last function, a process has no more gates to wait at.
    if (plan->changed && !is_urgent && plan->active_count) {
        plan->changed = false;
        plan->has_spare_probes = true;
    }
}

// What the budget is charged for one site in one of that many processes.
static double site_price(size_t processes, bool held) {
    return (SITE_NS + SITE_AND_PROCESS_NS * (double)processes) * removal_factor *
           (held ? 1 : running_share);
}

// What the functions that can be dropped may cost, as a recent figure.
static double recent_target(const struct budget *budget) {
    double target = target_share * budget->options.limit * budget->recent_own;
    // Where the cost lies with functions that can't be muted, muting the rest would gain nothing.
    return MAX(target - budget->recent_fixed, (target + budget->recent_fixed) / 50);
}

void budget_admit(struct budget *budget, struct plan_state *plan, bool held) {
    if (!budget->options.limit || !plan->waiting || !plan->active_count)
        return;
    double price = site_price(plan->holders + plan->waiting, held);
    double each = LINK_NS + price * (double)droppable_sites(budget, plan);
    double spare = budget->balance - reserve_share * (double)budget->options.allowance;
    // Once the allowance is spent, a flood of processes counts as a whole.
    double load = each * (double)plan->waiting + (spare > 0 ? 0 : plan->recent_placing);
    double allowed = MAX(MAX(spare, 2 * budget_step(budget)), recent_target(budget)) / 2;
    if (load > allowed) {
        double room = (each * allowed / load - LINK_NS) / price;
        shrink(budget, plan, budget_is_closed(budget) ? room : MAX(room, SITES_KEPT_UNTIL_CLOSED));
        plan->recent_placing *= allowed / load;
    }
}

bool budget_is_spent(const struct budget *budget) {
    return budget->options.limit && budget->recording && budget->first_calls_left <= 0 &&
           budget->balance < budget->floor;
}

bool budget_is_impatient(const struct budget *budget) {
    return budget->options.limit && budget->unrecorded > (double)budget->options.allowance;
}

bool budget_is_closed(const struct budget *budget) {
    return budget->options.limit && budget->balance < -(double)budget->options.allowance / 2;
}

// Keeps those that cost least for their rank, as far as there is room.
static void drop_busy(struct budget *budget, double room, struct update *muted) {
    AUTO(vec_deinit) candidate_list candidates = {0};
    VEC_FOREACH (state, &budget->functions->states)
        if (can_drop(state) && state->calls > RARE_CALLS)
            VEC_PUSH(&candidates, (struct candidate){state, 0});
    VEC_SORT(&candidates, by_key);
    for (size_t i = 0; i < candidates.count; i++)
        candidates.items[i].key = candidates.items[i].state->recent_cost *
                                  pow(rank_weight, (double)i / (double)candidates.count);
    VEC_SORT(&candidates, by_key);
    VEC_FOREACH (candidate, &candidates) {
        if (candidate->state->recent_cost <= room)
            room -= candidate->state->recent_cost;
        else
            drop(budget, candidate->state, muted);
    }
}

void budget_cut(struct budget *budget) {
    double target = recent_target(budget);
    struct update *muted = update_create(UPDATE_MUTED, 0);
    drop_busy(budget, MAX(target - budget->recent_hooks, 0), muted);
    bool any_muted = muted->functions.count;
    send_muted(budget, muted);
    // The hooks go only with the last function of their process.
    bool drop_all =
        budget->recent_hooks > MAX(2 * target, budget_step(budget)) && budget->balance < 0;
    MAP_FOREACH (slot, &budget->functions->plans) {
        struct plan_state *plan = slot->value;
        function_table_recount(budget->functions, plan);
        if (!plan->holders || !(plan->changed || drop_all))
            continue;
        // What is left has to be placed anew. And each function that is yet to be called may need
        // another cut, so once little is left of the allowance there are fewer each time.
        double room =
            4 * budget_step(budget) / (double)plan->holders / site_price(plan->holders, false);
        if (budget->balance < reserve_share * (double)budget->options.allowance / 2)
            room = MIN(room, MAX((double)droppable_sites(budget, plan) / 2, SITES_NEVER_HALVED));
        shrink(budget, plan, drop_all ? 0 : room);
    }
    if (any_muted)
        budget_fade_costs(budget, weight_after_cut);
    // A greater debt would say nothing more, and keep new programs out for long.
    budget->balance = MAX(budget->balance, -(double)budget->options.allowance);
    budget->floor = budget_floor_after_cut(budget);
}
