// A run as a series of steps, with entries and exits paired. Memory grows only with the functions,
// the threads, the different stacks and the calls that are open at once.
//
//     for (const struct walk_step *step; (step = walk_next(walk));)
//         if (step->kind == WALK_EXIT && step->call->selected) …
//     TRY(walk_take_error(walk));
#pragma once

#include "query/filter.h"
#include "query/model.h"

enum walk_step_kind {
    WALK_ENTRY, // of every call, since the filters can't judge it yet
    // Exactly one for each entry. At the end of each run, the calls still open get theirs with
    // OUTCOME_IN_FLIGHT, newest first, so callees come before their callers.
    WALK_EXIT,
    WALK_LINE, // any line but `in`, `open` and `out`
};

// Valid until the next step.
struct walk_step {
    enum walk_step_kind kind;
    // For a line: the open call that a mark or sample is in or a `hang` names, else NULL.
    struct traced_call *call;
    const struct record *record;        // NULL for an exit that has no line
    const struct traced_thread *thread; // NULL for a line with no `th`
    bool selected;                      // an exit or line passes the filters
    // A selected mark that passes only if its call does, or a sample that passes only if its call
    // or one of that call's callers does, which their exits will tell. Never set after a rewind,
    // when `selected` already allows for it.
    bool follows_call;
    const struct sample *sample;        // for a `sample` or `wait` line, else NULL
    const struct traced_thread *holder; // of the mutex that a `stack` or `hang` line names, or NULL
};

struct walk;

// `path` is what store/reader.h takes. `filter` may be NULL.
MUST_USE struct error *walk_create(const char *path, const struct filter_options *filter,
                                   struct walk **walk);
void walk_destroy(struct walk *walk);
DEFINE_GUARD(struct walk *, walk_destroy)

// NULL at the end or on a failure.
const struct walk_step *walk_next(struct walk *walk);
// Hands over the failure that ended the walk, if one did.
MUST_USE struct error *walk_take_error(struct walk *walk);
// The pointer stays the same.
const struct run_facts *walk_facts(const struct walk *walk);
bool walk_is_filtered(const struct walk *walk);
// Whether --since or --until is among the filters.
bool walk_has_window(const struct walk *walk);
// Whether the filters go by more than time, thread and tag.
bool walk_judges_calls(const struct walk *walk);
enum time_source walk_time_source(const struct walk *walk);
// The stack of the `frames` line whose id is this JSON value, or NULL. Ask while the line that has
// the id is the latest step: later parts forget it.
const struct traced_stack *walk_find_stack(const struct walk *walk, struct slice id);

// Whether the input is a pipe, which a second pass needs a copy of.
bool walk_is_piped(const struct walk *walk);
// For a second pass: call the first before any step, and the second after the last.
MUST_USE struct error *walk_allow_rewind(struct walk *walk);
MUST_USE struct error *walk_rewind(struct walk *walk);
