// What is paid and earned. cuts.c makes the decisions.
#include "follow/budget_state.h"

#include <math.h>

#include "base/clock.h"
#include "base/order.h"
#include "base/units.h"
#include "probe/sampling.h"
#include "probe/syscall_watch.h"

struct budget *budget_create(const struct budget_options *options, struct probes *probes,
                             struct function_table *functions, struct updates *updates) {
    struct budget *budget = NEW(struct budget);
    *budget = (struct budget){
        .options = *options,
        .probes = probes,
        .functions = functions,
        .updates = updates,
        .hits = mem_zeroed(MAX_SITES, sizeof *budget->hits),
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
        free(budget->hits);
    free(budget);
}

uint64_t budget_bill(const struct budget *budget) {
    return budget->bill;
}

void budget_expect_partial(struct budget *budget) {
    if (budget->is_partial)
        return;
    budget->is_partial = true;
    budget->reserve = partial_reserve_share * (double)budget->options.allowance;
    budget->floor = MIN(budget_floor_after_cut(budget), budget->reserve);
}

void budget_set_recording(struct budget *budget, bool recording) {
    budget_count_hits(budget, clock_monotonic());
    budget->recording = recording;
    budget->unrecorded = 0;
    budget->first_calls_left = first_calls_share * (double)budget->options.allowance;
}

static void count_site(struct budget *budget, struct plan_state *plan, const struct site *site,
                       uint64_t hits) {
    uint64_t others = plan->holders && !plan->is_shared ? plan->holders - 1 : 0;
    uint64_t paid = hits * (site_cost(&budget->options.costs, site) + others * OTHER_LINK_NS);
    double cost = (double)paid;
    budget->bill += (uint64_t)(cost * usual_margin);
    budget->traps += cost;

    struct function_state *state =
        site->function ? function_state(budget->functions, site->function) : NULL;
    if (state && state->dropped && plan->has_spare_probes) {
        plan->has_spare_probes = false;
        plan->changed = true;
    }
    if (state && site->kind == SITE_KIND_ENTRY) {
        state->calls += hits;
        state->recent_calls += (double)hits;
    } else if (state && site->kind == SITE_KIND_URETPROBE) {
        state->uretprobe_hits += hits;
    } else if (state && state->exits != EXITS_BY_URETPROBE && budget->exits_excused) {
        return;
    }
    if (!budget->recording) {
        budget->unrecorded += cost;
        return;
    }
    if (state ? state->plan->named : site->kind == SITE_KIND_MARK) {
        budget->fixed += cost;
        budget->recent_fixed += cost;
        return;
    }
    budget->balance -= cost;
    budget->first_calls_left -= cost;
    *(state ? &state->recent_cost : &budget->recent_hooks) += cost;
}

// Most sites have no new hit, and this does not touch those.
static void count_plan(struct budget *budget, struct plan_state *plan) {
    const volatile uint64_t *counters = probes_hit_counters(budget->probes);
    for (size_t i = 0; i < plan->sites.count; i++) {
        uint32_t id = plan->ids[i];
        uint64_t hits = id < MAX_SITES ? counters[id] - budget->hits[id] : 0;
        if (hits) {
            budget->hits[id] += hits;
            count_site(budget, plan, plan->sites.items[i], hits);
        }
    }
}

// Arithmetic on numbers that have faded to almost nothing is slow, so those become 0.
static double faded(double figure, double weight) {
    return figure < 1e-3 ? 0 : figure * weight;
}

void budget_fade_costs(struct budget *budget, double weight) {
    budget->recent_own = faded(budget->recent_own, weight);
    budget->recent_fixed = faded(budget->recent_fixed, weight);
    budget->recent_hooks = faded(budget->recent_hooks, weight);
    VEC_FOREACH (state, &budget->functions->states)
        state->recent_cost = faded(state->recent_cost, weight);
}

static void fade(struct budget *budget, uint64_t elapsed) {
    double weight = exp(-(double)elapsed / FADE_NS);
    budget_fade_costs(budget, weight);
    VEC_FOREACH (state, &budget->functions->states)
        state->recent_calls = faded(state->recent_calls, weight);
    MAP_FOREACH (slot, &budget->functions->plans) {
        struct plan_state *plan = slot->value;
        plan->recent_placing = faded(plan->recent_placing, weight);
    }
}

static void count_samples(struct budget *budget) {
    uint64_t cost = sampling_counts(budget->probes).time - budget->sampling_time;
    budget->sampling_time += cost;
    budget->bill += cost;
    budget->samples += (double)cost;
}

static void count_syscalls(struct budget *budget) {
    uint64_t cost = syscall_watch_time(budget->probes) - budget->syscall_time;
    budget->syscall_time += cost;
    budget->bill += (uint64_t)((double)cost * usual_margin);
    budget->samples += (double)cost;
}

void budget_count_hits(struct budget *budget, uint64_t now) {
    fade(budget, now - budget->counted);
    count_samples(budget);
    count_syscalls(budget);
    MAP_FOREACH (slot, &budget->functions->plans) {
        struct plan_state *plan = slot->value;
        if (plan->holders)
            plan->last_held = now;
        if (plan->last_held + COUNTED_AFTER_CLOSE_NS >= budget->counted)
            count_plan(budget, plan);
    }
    budget->counted = now;
}

static void tell_of_fixed(struct budget *budget) {
    double limit = budget->options.limit;
    if (!limit || budget->told_of_fixed ||
        budget->total_fixed <= (double)budget->options.allowance + limit * budget->total_cpu)
        return;
    budget->told_of_fixed = true;
    if ((double)budget->syscall_time > budget->total_fixed / 2) {
        notice(
            budget->updates->notices, NOTICE_INFO,
            "watching its system calls takes %.0f%% of the program's CPU time, more than "
            "--max-overhead %g allows\n  probes need that to be safe; from Linux 6.16, --no-calls "
            "does without it",
            100 * MIN((double)budget->syscall_time / budget->total_cpu, 1), 100 * limit);
        return;
    }
    if ((double)budget->sampling_time > budget->total_fixed / 2) {
        notice(budget->updates->notices, NOTICE_INFO,
               "samples and waits take %.0f%% of the program's CPU time, more than --max-overhead "
               "%g allows\n  give --sample a lower rate, or off",
               100 * MIN((double)budget->sampling_time / budget->total_cpu, 1), 100 * limit);
        return;
    }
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
    // Samples of the program's own time can't be muted. Those of the probes' time go with them.
    double lasting_samples = budget->samples * MIN(own / MAX(cpu, 1), 1);
    budget->fixed += lasting_samples;
    budget->recent_fixed += lasting_samples;
    // What can't be muted comes first, but never uses up the allowance of the rest.
    double earned = budget->options.limit * own * earned_share - budget->fixed;
    budget->balance = MIN(budget->balance + MAX(earned, 0), allowance);
    budget->floor = MIN(MAX(budget->floor, budget_floor_after_cut(budget)), budget->reserve);
    budget->total_cpu += cpu;
    budget->total_fixed += budget->fixed;
    budget->traps = budget->fixed = budget->samples = 0;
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
    if (sites >= SITES_KEPT_UNTIL_CLOSED)
        plan->site_time = (double)time / (double)sites;
    plan->last_held = clock_monotonic();
}

void budget_excuse_exits(struct budget *budget, bool excused) {
    budget->exits_excused = excused;
}
