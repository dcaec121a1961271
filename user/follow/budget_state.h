// The prices, shares and running figures that budget.c and cuts.c have in common.
#pragma once

#include "base/order.h"
#include "base/units.h"
#include "follow/budget.h"

// Costs in nanoseconds, other than those that are measured at the start.
enum {
    OTHER_LINK_NS = 45,          // at each hit, the kernel runs the link of every other process
    SITE_NS = 6000,              // placing a site,
    SITE_AND_PROCESS_NS = 900,   // and more for each process that has the file
    SITE_CPU_NS = 2000,          // what the process itself spends on a site, mostly in page faults
    LINK_NS = 400 * MICROSECOND, // a link of few sites; about half of it is not the keeper's
    STOP_NS = 60 * MICROSECOND,  // of a thread's CPU time, at a gate
    PASS_NS = 25 * MICROSECOND,  // at one that holds nobody, mostly to wake the tracer
};

enum {
    // A recent figure is a sum in which each part has faded by a factor of e after this long.
    FADE_NS = 300 * MILLISECOND,
    COUNTED_AFTER_CLOSE_NS = SECOND,
    RARE_CALLS = 30,              // a function with no more is never dropped for its calls
    USUAL_PROCESSES = 30,         // on the machine, all of which have the C library
    SITES_KEPT_UNTIL_CLOSED = 32, // however many processes want them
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
// The prices are those of probes that run back to back. Among a program's own work they are usually
// the first of these times higher, which the bill takes, and can be the second.
static const double usual_margin = 1.3, price_margin = 1.5;
// On a busy machine the program also loses the CPU time in which the tracer writes its calls and
// unwinds its stacks. So the run earns only this share of the limit, and a cut aims at that one.
static const double earned_share = 0.3, target_share = 0.16;
// Where the probes take most of the CPU time, the program's own is hard to tell. It is then taken
// to be this share of what the prices leave over, and at least that share of the whole.
static const double own_share_of_rest = 1.0 / 3, least_own_share = 0.02;
// After a cut, the recent figures keep this much weight, since the next ones will be better.
static const double weight_after_cut = 0.1;
// The best ranked function is worth this many times the cost of the worst.
static const double rank_weight = 200;
// Removing a probe later costs half as much again. A process that is not held loses only a part.
static const double removal_factor = 1.5, running_share = 2.0 / 3;

struct budget {
    struct budget_options options;
    struct probes *probes;
    struct function_table *functions;
    struct updates *updates;

    uint64_t *hits; // by site, as last read
    uint64_t started, counted;
    uint64_t sampling_time, syscall_time; // as last read
    double reserve;                       // what is left of the allowance at the first cut
    double balance, floor;                // a cut comes when the first is below the second
    double unrecorded;                    // what traps have cost while the probes were going in
    double first_calls_left;
    double traps, fixed; // since the last CPU time; the second is of named ones and marks
    double samples;      // what they, and the watch on system calls, have cost since then
    double recent_own, recent_fixed, recent_hooks;
    double total_cpu, total_fixed;
    bool recording, is_partial, exits_excused, told_of_fixed;
    _Atomic uint64_t bill;
};

static inline double budget_step(const struct budget *budget) {
    return step_share * (double)budget->options.allowance;
}

static inline double budget_floor_after_cut(const struct budget *budget) {
    double unused = budget->is_partial ? 0 : reserve_share * (double)budget->options.allowance;
    return budget->balance - budget_step(budget) - MIN(MAX(budget->balance, 0), unused);
}

// Multiplies the recent costs, and the recent time of the program's own, by the weight.
void budget_fade_costs(struct budget *budget, double weight);
