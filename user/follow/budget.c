#include "follow/budget.h"

#include <math.h>

#include "base/clock.h"
#include "base/order.h"
#include "base/units.h"

// Costs in nanoseconds, other than those that are measured at the start.
enum {
    OTHER_LINK_NS = 45,          // at each hit, the kernel runs the link of every other process
    SITE_NS = 6000,              // placing a site,
    SITE_AND_PROCESS_NS = 900,   // and more for each process that has the file
    SITE_CPU_NS = 2000,          // what the process itself spends on a site, mostly in page faults
    LINK_NS = 400 * MICROSECOND, // a link of few sites; about half of it is not the keeper's
    STOP_NS = 60 * MICROSECOND,  // of a thread's CPU time, at a gate
    PASS_NS = 8 * MICROSECOND,
};

enum {
    // A recent figure is a sum in which each part has faded by a factor of e after this long.
    FADE_NS = 300 * MILLISECOND,
    COUNTED_AFTER_CLOSE_NS = SECOND,
    RARE_CALLS = 30, // a function with no more is never dropped for its calls
    FEWEST_SITES = 4,
    SITES_KEPT_UNTIL_CLOSED = 32, // of a plan, however many processes want it
    SITES_NEVER_HALVED = 400,
};

// The first cut comes when this share of the allowance is left, and the next when nothing is. After
// that there is one for each step.
static const double reserve_share = 0.15, step_share = 0.025;
// Where functions were left out from the start, the record can't be whole anyway. Then the cuts
// begin sooner and come at each step, so that the allowance pays for them all.
static const double partial_reserve_share = 0.6;
// However much the placing has cost, no cut comes before calls have had this share.
static const double first_calls_share = 0.4;
// A cut aims at this share of the limit. The prices are those of probes that run back to back, and
// among a program's own work they can be as many times higher as `price_margin` says.
static const double target_share = 0.5, price_margin = 1.5;
// Where the probes take most of the CPU time, the program's own is hard to tell. It is then taken
// to be this share of what the prices leave over, and at least that share of the whole.
static const double own_share_of_rest = 1.0 / 3, least_own_share = 0.02;
// After a cut, the recent figures keep this much weight, since the next ones will be better.
static const double weight_after_cut = 0.1;
// The best ranked function is worth this many times the cost of the worst.
static const double rank_weight = 200;
// Removing a probe later costs half as much again. A process that is not held loses only a part.
static const double removal_factor = 1.5, running_share = 1.0 / 3;

struct budget {
    struct budget_options options;
    struct probes *probes;
    struct function_table *functions;
    struct updates *updates;

    VEC(uint64_t) hits; // by site, as last read
    uint64_t started, counted;
    double reserve;        // what is left of the allowance at the first cut
    double balance, floor; // a cut comes when the first is below the second
    double first_calls_left;
    double traps, fixed; // since the last CPU time; the second is of named ones and marks
    double recent_own, recent_fixed, recent_hooks;
    double total_cpu, total_fixed;
    bool recording, is_partial, exits_excused, told_of_fixed;
    _Atomic uint64_t bill;
};

struct budget *budget_create(const struct budget_options *options, struct probes *probes,
                             struct function_table *functions, struct updates *updates) {
    struct budget *budget = NEW(struct budget);
    *budget = (struct budget){
        .options = *options,
        .probes = probes,
        .functions = functions,
        .updates = updates,
        .started = clock_monotonic(),
        .balance = (double)options->allowance,
        .reserve = reserve_share * (double)options->allowance,
        .floor = reserve_share * (double)options->allowance,
    };
    budget->counted = budget->started;
    return budget;
}

void budget_destroy(struct budget *budget) {
    if (budget)
        vec_deinit(&budget->hits);
    free(budget);
}

uint64_t budget_bill(const struct budget *budget) {
    return budget->bill;
}

static double step_of(const struct budget *budget) {
    return step_share * (double)budget->options.allowance;
}

static double floor_after_cut(const struct budget *budget) {
    double unused = budget->is_partial ? 0 : reserve_share * (double)budget->options.allowance;
    return budget->balance - step_of(budget) - MIN(MAX(budget->balance, 0), unused);
}

void budget_expect_partial(struct budget *budget) {
    if (budget->is_partial)
        return;
    budget->is_partial = true;
    budget->reserve = partial_reserve_share * (double)budget->options.allowance;
    budget->floor = MIN(floor_after_cut(budget), budget->reserve);
}

void budget_set_recording(struct budget *budget, bool recording) {
    budget_count_hits(budget, clock_monotonic());
    budget->recording = recording;
    budget->first_calls_left = first_calls_share * (double)budget->options.allowance;
}

// ---- What is paid and earned ----

static void count_site(struct budget *budget, struct plan_state *plan, const struct site *site) {
    while (budget->hits.count <= site->id)
        VEC_PUSH(&budget->hits, 0);
    uint64_t hits = probes_site_hits(budget->probes, site) - budget->hits.items[site->id];
    if (!hits)
        return;
    budget->hits.items[site->id] += hits;
    uint64_t others = plan->holders ? plan->holders - 1 : 0;
    uint64_t paid = hits * (site_cost(&budget->options.costs, site) + others * OTHER_LINK_NS);
    double cost = (double)paid;
    budget->bill += paid;
    budget->traps += cost;

    struct function_state *state =
        site->function ? function_state(budget->functions, site->function) : NULL;
    if (state && state->dropped && plan->has_spare_probes) {
        plan->has_spare_probes = false;
        plan->changed = true;
    }
    if (site->kind == SITE_KIND_ENTRY) {
        state->calls += hits;
        state->recent_calls += (double)hits;
    } else if (site->kind == SITE_KIND_URETPROBE) {
        state->uretprobe_hits += hits;
    } else if (state && state->exits != EXITS_BY_URETPROBE && budget->exits_excused) {
        return;
    }
    if (!budget->recording)
        return;
    if (state ? state->plan->named : site->kind == SITE_KIND_MARK) {
        budget->fixed += cost;
        budget->recent_fixed += cost;
        return;
    }
    budget->balance -= cost;
    budget->first_calls_left -= cost;
    *(state ? &state->recent_cost : &budget->recent_hooks) += cost;
}

// Arithmetic on numbers that have faded to almost nothing is slow, so those become 0.
static double faded(double figure, double weight) {
    return figure < 1e-3 ? 0 : figure * weight;
}

static void fade_costs(struct budget *budget, double weight) {
    budget->recent_own = faded(budget->recent_own, weight);
    budget->recent_fixed = faded(budget->recent_fixed, weight);
    budget->recent_hooks = faded(budget->recent_hooks, weight);
    VEC_FOREACH (state, &budget->functions->states)
        state->recent_cost = faded(state->recent_cost, weight);
}

static void fade(struct budget *budget, uint64_t elapsed) {
    double weight = exp(-(double)elapsed / FADE_NS);
    fade_costs(budget, weight);
    VEC_FOREACH (state, &budget->functions->states)
        state->recent_calls = faded(state->recent_calls, weight);
    MAP_FOREACH (slot, &budget->functions->plans) {
        struct plan_state *plan = slot->value;
        plan->recent_placing = faded(plan->recent_placing, weight);
    }
}

void budget_count_hits(struct budget *budget, uint64_t now) {
    fade(budget, now - budget->counted);
    MAP_FOREACH (slot, &budget->functions->plans) {
        struct plan_state *plan = slot->value;
        if (plan->holders)
            plan->last_held = now;
        if (plan->last_held + COUNTED_AFTER_CLOSE_NS >= budget->counted)
            VEC_FOREACH (site, &plan->sites)
                count_site(budget, plan, *site);
    }
    budget->counted = now;
}

static void tell_of_fixed(struct budget *budget) {
    double limit = budget->options.limit;
    if (!limit || budget->told_of_fixed ||
        budget->total_fixed <= (double)budget->options.allowance + limit * budget->total_cpu)
        return;
    budget->told_of_fixed = true;
    notice(budget->updates->notices, NOTICE_INFO,
           "the probes of the functions and marks that you named take %.0f%% of the program's CPU "
           "time, more than --max-overhead %g allows\n  they are never muted; name fewer, or use a "
           "pattern",
           100 * MIN(budget->total_fixed / budget->total_cpu, 1), 100 * limit);
}

void budget_add_cpu_time(struct budget *budget, uint64_t time) {
    double cpu = (double)time, allowance = (double)budget->options.allowance;
    double own = MAX(cpu - price_margin * budget->traps, own_share_of_rest * (cpu - budget->traps));
    own = MAX(own, least_own_share * cpu);
    budget->recent_own += own;
    // What can't be muted comes first, but never uses up the allowance of the rest.
    double earned = budget->options.limit * own - budget->fixed;
    budget->balance = MIN(budget->balance + MAX(earned, 0), allowance);
    budget->floor = MIN(MAX(budget->floor, floor_after_cut(budget)), budget->reserve);
    budget->total_cpu += cpu;
    budget->total_fixed += budget->fixed;
    budget->traps = budget->fixed = 0;
    tell_of_fixed(budget);
}

void budget_add_gate(struct budget *budget, bool stopped) {
    budget->bill += stopped ? STOP_NS : PASS_NS;
    budget->balance -= stopped ? STOP_NS : 0;
}

void budget_add_wait(struct budget *budget, uint64_t time) {
    budget->balance -= (double)time;
}

void budget_add_placing(struct budget *budget, struct plan_state *plan, size_t sites, uint64_t time,
                        bool held) {
    double cost = ((double)time * removal_factor + LINK_NS / 2.0) * (held ? 1 : running_share);
    budget->bill += sites * SITE_CPU_NS;
    budget->balance -= cost;
    plan->recent_placing += cost;
    plan->last_held = clock_monotonic();
}

void budget_excuse_exits(struct budget *budget, bool excused) {
    budget->exits_excused = excused;
}

// ---- Dropping functions ----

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

static void send_muted(struct budget *budget, struct update *muted) {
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
    double allowed = MAX(MAX(spare, 2 * step_of(budget)), recent_target(budget)) / 2;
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
    bool drop_all = budget->recent_hooks > MAX(2 * target, step_of(budget)) && budget->balance < 0;
    MAP_FOREACH (slot, &budget->functions->plans) {
        struct plan_state *plan = slot->value;
        function_table_recount(budget->functions, plan);
        if (!plan->holders || !(plan->changed || drop_all))
            continue;
        // What is left has to be placed anew. And each function that is yet to be called may need
        // another cut, so once little is left of the allowance there are fewer each time.
        double room =
            4 * step_of(budget) / (double)plan->holders / site_price(plan->holders, false);
        if (budget->balance < reserve_share * (double)budget->options.allowance / 2)
            room = MIN(room, MAX((double)droppable_sites(budget, plan) / 2, SITES_NEVER_HALVED));
        shrink(budget, plan, drop_all ? 0 : room);
    }
    if (any_muted)
        fade_costs(budget, weight_after_cut);
    // A greater debt would say nothing more, and keep new programs out for long.
    budget->balance = MAX(budget->balance, -(double)budget->options.allowance);
    budget->floor = floor_after_cut(budget);
}
