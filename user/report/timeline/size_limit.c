#include "report/timeline/size_limit.h"

#include "base/units.h"
#include "query/describe.h"

enum {
    RANK_BITS = 6, // ranks are under 2% apart
    TOP_RANK = BUDGET_RANKS - 1,
    RESERVED_SHARE = 4,
};

static size_t rank_of_duration(uint64_t duration) {
    if (duration < 1 << RANK_BITS)
        return duration;
    unsigned shift = 63 - __builtin_clzll(duration) - RANK_BITS;
    return ((size_t)shift << RANK_BITS) + (duration >> shift);
}

// Failures and marks come first until they have used their share, so that a flood of them can't
// crowd out the calls.
static size_t take_rank(struct budget *budget, const struct step *step, uint64_t weight) {
    bool is_call = step->kind == STEP_EXIT;
    if (is_call ? step->call->outcome == OUTCOME_IN_FLIGHT : step->record->kind != RECORD_MARK)
        return TOP_RANK;
    if ((!is_call || step->call->failed) &&
        budget->reserved + weight <= budget->limit / RESERVED_SHARE) {
        budget->reserved += weight;
        return TOP_RANK - 1;
    }
    return is_call ? rank_of_duration(step->call->duration) : 0;
}

void budget_weigh(struct budget *budget, const struct step *step, uint64_t weight) {
    budget->weights[take_rank(budget, step, weight)] += weight;
}

void budget_settle(struct budget *budget, uint64_t overhead) {
    budget->reserved = 0;
    budget->spare = overhead < budget->limit / 2 ? budget->limit - overhead : budget->limit / 2;
    budget->cut_rank = TOP_RANK;
    while (budget->cut_rank && budget->weights[budget->cut_rank] <= budget->spare)
        budget->spare -= budget->weights[budget->cut_rank--];
}

bool budget_admits(struct budget *budget, const struct step *step, uint64_t weight) {
    size_t rank = take_rank(budget, step, weight);
    if (rank > budget->cut_rank)
        return true;
    if (rank == budget->cut_rank && weight <= budget->spare) {
        budget->spare -= weight;
        return true;
    }
    if (step->kind != STEP_EXIT) {
        budget->lines_left_out++;
        return false;
    }
    budget->calls_left_out++;
    if (step->call->duration > budget->longest_left_out)
        budget->longest_left_out = step->call->duration;
    return false;
}

void budget_describe(struct buf *out, const struct budget *budget) {
    uint64_t calls = budget->calls_left_out, lines = budget->lines_left_out;
    if (!calls && !lines)
        return;
    buf_add_text(out, "to stay small enough to open, the timeline leaves out ");
    if (calls)
        buf_printf(out, "%s of up to %s%s", describe_count(calls, "call").text,
                   format_duration(budget->longest_left_out).text, lines ? " and " : "");
    if (lines)
        buf_add_text(out, describe_count(lines, "mark").text);
    buf_add_text(out, "; `tracer report` with --since and --until gives a window whole\n");
}
