#include "query/profile/call_set.h"

void call_set_deinit(struct call_set *set) {
    map_deinit(&set->words);
    arena_deinit(&set->arena);
    *set = (struct call_set){0};
}

void call_set_enter(struct call_set *set, const struct traced_call *call, bool chosen) {
    if (!chosen && !(call->parent && call_set_has(set, call->parent->id)))
        return;
    uint64_t *word = map_get(&set->words, call->id / 64);
    if (!word) {
        word = ARENA_NEW(&set->arena, uint64_t);
        map_put(&set->words, call->id / 64, word);
    }
    *word |= 1ULL << call->id % 64;
}

bool call_set_has(const struct call_set *set, uint64_t id) {
    const uint64_t *word = map_get(&set->words, id / 64);
    return word && *word >> id % 64 & 1;
}
