#include "report/timeline/size_limit.h"

#include "base/units.h"
#include "query/describe.h"

enum {
    RANK_BITS = 6, // ranks are under 2% apart
    TOP_RANK = SIZE_LIMIT_RANKS - 1,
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
static size_t take_rank(struct size_limit *size_limit, const struct walk_step *step,
                        uint64_t weight) {
    bool is_call = step->kind == WALK_EXIT;
    if (step->sample)
        return rank_of_duration(step->sample->duration);
    if (is_call ? step->call->outcome == OUTCOME_IN_FLIGHT : step->record->kind != RECORD_MARK)
        return TOP_RANK;
    if ((!is_call || step->call->failed) &&
        size_limit->reserved + weight <= size_limit->max_weight / RESERVED_SHARE) {
        size_limit->reserved += weight;
        return TOP_RANK - 1;
    }
    return is_call ? rank_of_duration(step->call->duration) : 0;
}

void size_limit_weigh(struct size_limit *size_limit, const struct walk_step *step,
                      uint64_t weight) {
    size_limit->weights[take_rank(size_limit, step, weight)] += weight;
}

void size_limit_settle(struct size_limit *size_limit, uint64_t overhead) {
    size_limit->reserved = 0;
    size_limit->spare = overhead < size_limit->max_weight / 2 ? size_limit->max_weight - overhead
                                                              : size_limit->max_weight / 2;
    size_limit->cut_rank = TOP_RANK;
    while (size_limit->cut_rank && size_limit->weights[size_limit->cut_rank] <= size_limit->spare)
        size_limit->spare -= size_limit->weights[size_limit->cut_rank--];
}

bool size_limit_admits(struct size_limit *size_limit, const struct walk_step *step,
                       uint64_t weight) {
    size_t rank = take_rank(size_limit, step, weight);
    if (rank > size_limit->cut_rank)
        return true;
    if (rank == size_limit->cut_rank && weight <= size_limit->spare) {
        size_limit->spare -= weight;
        return true;
    }
    if (step->sample) {
        size_limit->samples_left_out++;
        return false;
    }
    if (step->kind != WALK_EXIT) {
        size_limit->lines_left_out++;
        return false;
    }
    size_limit->calls_left_out++;
    if (step->call->duration > size_limit->longest_left_out)
        size_limit->longest_left_out = step->call->duration;
    return false;
}

void size_limit_describe(struct buf *out, const struct size_limit *size_limit) {
    uint64_t calls = size_limit->calls_left_out, lines = size_limit->lines_left_out;
    uint64_t samples = size_limit->samples_left_out;
    if (!calls && !lines && !samples)
        return;
    buf_add_text(out, "to stay small enough to open, the timeline leaves out ");
    if (calls)
        buf_printf(out, "%s of up to %s%s", describe_count(calls, "call").text,
                   format_duration(size_limit->longest_left_out).text,
                   lines || samples ? " and " : "");
    if (lines)
        buf_printf(out, "%s%s", describe_count(lines, "mark").text, samples ? " and " : "");
    if (samples)
        buf_printf(out, "the shortest %s of its waits and samples", format_count(samples).text);
    buf_add_text(out, "; `tracer report` with --since and --until gives a window whole\n");
}
