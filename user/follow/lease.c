#include "follow/lease.h"

#include "base/clock.h"
#include "base/units.h"

enum {
    OVERLAP_NS = 20 * MILLISECOND,
    // By then the lease has ended for sure, and another program keeps the links from closing.
    LONGEST_SUSPENSION_NS = 400 * MILLISECOND,
    QUESTION_INTERVAL_NS = 100 * MILLISECOND,
    // A run pays for its first few out of no allowance, so that a small one stays complete.
    EXCUSED_COUNT = 2,
    MANY_FUNCTIONS = 500,
};

// As `recent_calls`: one call in about the last second, and about seven a second. Among very many
// functions the second is tried first, since most of the others ran only once, at some start.
static const double called_lately = 0.05, called_often = 2;

// What to make of a function's exits; its present mode leaves it alone.
typedef enum exit_mode mode_choice(struct function_state *state, void *argument);

// Returns how many functions are then left with EXITS_BY_BOTH.
static size_t set_modes(struct lease_breaker *breaker, mode_choice *choose, void *argument) {
    size_t count = 0;
    MAP_FOREACH (slot, &breaker->functions->plans) {
        struct plan_state *plan = slot->value;
        for (size_t i = 0; i < plan->plan->function_count; i++) {
            struct function_state *state =
                function_state(breaker->functions, plan->plan->functions[i]);
            if (!function_is_active(state) ||
                !function_uses_uretprobe(state->plan, plan->file->hazards))
                continue;
            enum exit_mode mode = choose(state, argument);
            plan->changed |= mode != state->exits;
            state->exits = mode;
            count += mode == EXITS_BY_BOTH;
        }
    }
    return count;
}

static enum exit_mode add_exits(struct function_state *state, void *least_calls) {
    if (state->exits != EXITS_BY_URETPROBE)
        return state->exits;
    bool is_waiting = state->calls > state->uretprobe_hits && state->recent_calls < 1;
    // One that may have jumped away needs its uretprobe to end. It sets few, so it can keep them.
    state->long_lived = is_waiting && !function_can_jump_away(state->plan);
    bool is_busy = !is_waiting && state->recent_calls > *(double *)least_calls;
    return state->long_lived || is_busy ? EXITS_BY_BOTH : EXITS_BY_URETPROBE;
}

static enum exit_mode suspend(struct function_state *state, void *unwatched) {
    if (state->exits != EXITS_BY_BOTH)
        return state->exits;
    struct update *update = unwatched;
    if (function_can_jump_away(state->plan))
        VEC_PUSH(&update->functions, (struct updated_function){.plan = state->plan});
    return EXITS_BY_PROBES;
}

static enum exit_mode resume(struct function_state *state, void *unused) {
    (void)unused;
    return state->exits == EXITS_BY_PROBES && !state->long_lived ? EXITS_BY_BOTH : state->exits;
}

static enum exit_mode remove_exits(struct function_state *state, void *open) {
    return state->exits == EXITS_BY_BOTH && !map_get(open, state->plan->id) ? EXITS_BY_URETPROBE
                                                                            : state->exits;
}

static void begin_step(struct lease_breaker *breaker, enum lease_step step) {
    breaker->step = step;
    breaker->began = 0;
}

void lease_found(struct lease_breaker *breaker, uint64_t time) {
    bool is_new = breaker->step == LEASE_NONE ||
                  (breaker->step == LEASE_RESUMED && breaker->began && time > breaker->began);
    if (!is_new)
        return;
    budget_count_hits(breaker->budget, clock_monotonic());
    budget_excuse_exits(breaker->budget, breaker->count++ < EXCUSED_COUNT);
    bool is_large = breaker->functions->active_count > MANY_FUNCTIONS && !breaker->timed_out;
    set_modes(breaker, add_exits, &(double){is_large ? called_often : called_lately});
    begin_step(breaker, LEASE_OVERLAP);
}

void lease_advance(struct lease_breaker *breaker, uint64_t now) {
    if (breaker->step == LEASE_NONE)
        return;
    if (!breaker->began) {
        breaker->began = now;
        breaker->ticket = links_last_ticket(breaker->probes);
        breaker->next_question = now + OVERLAP_NS;
    }
    if (breaker->step == LEASE_OVERLAP && now - breaker->began >= OVERLAP_NS) {
        // A call from before the exits had probes may have passed its jump unseen.
        struct update *unwatched = update_create(UPDATE_UNWATCHED, 0);
        unwatched->early = breaker->began;
        set_modes(breaker, suspend, unwatched);
        updates_send_functions(breaker->updates, unwatched);
        begin_step(breaker, LEASE_SUSPENDED);
    } else if (breaker->step == LEASE_SUSPENDED &&
               (links_are_closed(breaker->probes, breaker->ticket) ||
                now - breaker->began >= LONGEST_SUSPENSION_NS)) {
        breaker->timed_out = !links_are_closed(breaker->probes, breaker->ticket);
        set_modes(breaker, resume, NULL);
        begin_step(breaker, LEASE_RESUMED);
    } else if (breaker->step == LEASE_RESUMED && now >= breaker->next_question) {
        struct update *question = update_create(UPDATE_OPEN_CALLS, 0);
        question->early = breaker->began;
        updates_send(breaker->updates, question);
        breaker->next_question = UINT64_MAX;
    }
}

void lease_take_open_calls(struct lease_breaker *breaker, struct map *open) {
    if (breaker->step != LEASE_RESUMED || breaker->next_question != UINT64_MAX)
        return;
    budget_count_hits(breaker->budget, clock_monotonic());
    budget_excuse_exits(breaker->budget, false);
    breaker->next_question = clock_monotonic() + QUESTION_INTERVAL_NS;
    if (!set_modes(breaker, remove_exits, open))
        begin_step(breaker, LEASE_NONE);
}
