// Some calls and all the calls beneath them, by id. It outlasts the calls, since a sample may be
// written after the end of the call that it was taken in. All zeros is empty.
#pragma once

#include "base/arena.h"
#include "base/map.h"
#include "query/model.h"

struct call_set {
    struct map words; // 64 ids in each, a bit for an id
    struct arena arena;
};

// Leaves it empty. Do that when another run begins, which uses the same ids.
void call_set_deinit(struct call_set *set);
// Call at each call's entry. It joins the set if it is `chosen`, or if its caller has joined.
void call_set_enter(struct call_set *set, const struct traced_call *call, bool chosen);
bool call_set_has(const struct call_set *set, uint64_t id);
