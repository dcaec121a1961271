// Which functions the budget drops, and when.
#include "follow/budget_state.h"

#include <math.h>

#include "base/clock.h"

// A plan that is to be placed, with what the budget is charged for that in all its processes.
struct priced {
    struct plan_state *plan;
    double site, link;
    size_t kept, dropped; // of its functions
};

typedef VEC(struct priced) priced_list;

struct candidate {
    struct function_state *state;
    double key;            // the lowest are kept
    struct priced *priced; // its plan, where that matters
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

// `state->calls` lags behind this, by up to the time between two counts.
static bool was_called(const struct budget *budget, const struct function_state *state) {
    uint32_t entry = state->plan->entry->id;
    return entry < MAX_SITES && probes_hit_counters(budget->probes)[entry];
}

// Its probes send nothing from here on, although they trap until their links are replaced.
static void drop(struct budget *budget, struct function_state *state, struct update *muted) {
    AUTO(vec_deinit) site_vec sites = {0};
    function_add_sites(state->plan, &sites);
    VEC_FOREACH (site, &sites)
        probes_mute_site(budget->probes, *site);
    state->dropped = true;
    if (was_called(budget, state))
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
    return 1 + function->inner.count + (by_uretprobe ? 1 : function->exits.count);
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

static struct priced price_of(struct plan_state *plan, size_t processes, bool held) {
    size_t sharers = plan->holders + plan->waiting + (plan->file->is_runtime ? USUAL_PROCESSES : 0);
    double site = MAX(SITE_NS + SITE_AND_PROCESS_NS * (double)sharers, plan->site_time);
    double times = (double)(plan->is_shared ? 1 : processes) * (held ? 1 : running_share);
    return (struct priced){plan, site * removal_factor * times, LINK_NS * times, 0, 0};
}

static double total_price(const struct budget *budget, const priced_list *plans) {
    double total = 0;
    VEC_FOREACH (priced, plans)
        total += priced->link + priced->site * (double)droppable_sites(budget, priced->plan);
    return total;
}

// How much is left for the functions that can be dropped.
struct room {
    double cost;
    size_t fewest_sites, most_sites; // whatever they cost
};

static void tell_dropped(struct budget *budget, struct priced *priced, const struct update *muted) {
    struct plan_state *plan = priced->plan;
    size_t called = 0;
    VEC_FOREACH (function, &muted->functions)
        called += function->plan->object == plan->file->object;
    if (priced->dropped > called)
        updates_send_unprobed(budget->updates, object_path(plan->file->object),
                              priced->dropped - called);
    bool is_urgent = plan->changed || called;
    function_table_recount(budget->functions, plan);
    // Without its last function, a process has no more gates to wait at.
    if (plan->changed && !is_urgent && plan->active_count) {
        plan->changed = false;
        plan->has_spare_probes = true;
    }
}

// Keeps the functions that have been called before the others, and then the best ranked.
static void shrink(struct budget *budget, priced_list *plans, struct room room) {
    AUTO(vec_deinit) candidate_list candidates = {0};
    VEC_FOREACH (priced, plans) {
        const struct file_plan *plan = priced->plan->plan;
        for (size_t i = 0; i < plan->function_count; i++) {
            struct function_state *state = function_state(budget->functions, plan->functions[i]);
            if (can_drop(state))
                VEC_PUSH(&candidates,
                         (struct candidate){state, !was_called(budget, state), priced});
        }
    }
    VEC_SORT(&candidates, by_key);
    struct update *muted = update_create(UPDATE_MUTED, 0);
    size_t kept_sites = 0;
    VEC_FOREACH (candidate, &candidates) {
        struct priced *priced = candidate->priced;
        size_t sites = site_count(candidate->state, priced->plan->file->hazards);
        double cost = priced->site * (double)sites + (priced->kept ? 0 : priced->link);
        if (kept_sites + sites <= room.fewest_sites ||
            (cost <= room.cost && kept_sites + sites <= room.most_sites)) {
            room.cost -= cost;
            kept_sites += sites;
            priced->kept++;
        } else if (can_drop(candidate->state)) {
            drop(budget, candidate->state, muted);
            priced->dropped++;
        }
    }
    VEC_FOREACH (priced, plans)
        tell_dropped(budget, priced, muted);
    send_muted(budget, muted);
}

// What the functions that can be dropped may cost, as a recent figure.
static double recent_target(const struct budget *budget) {
    double target = target_share * budget->options.limit * budget->recent_own;
    // Where the cost lies with functions that can't be muted, muting the rest would gain nothing.
    return MAX(target - budget->recent_fixed, (target + budget->recent_fixed) / 50);
}

void budget_admit(struct budget *budget, const plan_list *wanted, bool held) {
    if (!budget->options.limit)
        return;
    AUTO(vec_deinit) priced_list plans = {0};
    double recent = 0;
    VEC_FOREACH (plan, wanted) {
        VEC_PUSH(&plans, price_of(*plan, (*plan)->waiting, held));
        recent += (*plan)->recent_placing;
    }
    double price = total_price(budget, &plans);
    double spare = budget->balance - reserve_share * (double)budget->options.allowance;
    // Once the allowance is spent, a flood of processes counts as a whole.
    double load = price + (spare > 0 ? 0 : recent);
    double allowed = MAX(MAX(spare, 2 * budget_step(budget)), recent_target(budget)) / 2;
    // A little more is let through, so that the next process of the same burst takes the plan as it
    // is.
    if (load <= allowed * 1.5)
        return;
    shrink(budget, &plans,
           (struct room){price * allowed / load,
                         budget_is_closed(budget) ? 0 : SITES_KEPT_UNTIL_CLOSED, SIZE_MAX});
    VEC_FOREACH (plan, wanted)
        (*plan)->recent_placing *= allowed / load;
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
            VEC_PUSH(&candidates, (struct candidate){.state = state});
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
    AUTO(vec_deinit) priced_list changed = {0};
    size_t sites = 0;
    MAP_FOREACH (slot, &budget->functions->plans) {
        struct plan_state *plan = slot->value;
        function_table_recount(budget->functions, plan);
        plan->waiting = 0;
        if (plan->holders && (plan->changed || drop_all)) {
            VEC_PUSH(&changed, price_of(plan, plan->holders, false));
            sites += droppable_sites(budget, plan);
        }
    }
    // What is left has to be placed anew. And each function that is yet to be called may need
    // another cut, so once little is left of the allowance there are fewer each time.
    struct room room = {4 * budget_step(budget), SITES_KEPT_UNTIL_CLOSED, SIZE_MAX};
    if (budget->balance < reserve_share * (double)budget->options.allowance / 2)
        room.most_sites = MAX(sites / 2, SITES_NEVER_HALVED);
    shrink(budget, &changed, drop_all ? (struct room){0} : room);
    if (any_muted)
        budget_fade_costs(budget, weight_after_cut);
    // A greater debt would say nothing more, and keep new programs out for long.
    budget->balance = MAX(budget->balance, -(double)budget->options.allowance);
    budget->floor = budget_floor_after_cut(budget);
}
