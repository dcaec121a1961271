// Myers's O(ND) algorithm, in windows of bounded D.
#include "report/diff/align.h"

#include <stdbool.h>

#include "base/order.h"

enum {
    // The worst case takes the window times the length, so long sequences get a narrow one.
    LEAST_WINDOW = 256,
    MOST_WINDOW = 4096,
    WORK_BUDGET = 200 << 20,
    UNREACHED = -1,
};

// The places in a stretch of the keys that the other side also has.
struct shared {
    const uint64_t *keys;
    VEC(uint32_t) places;
};

// One window, which starts at the places `a` and `b`. On diagonal k, x - y is k.
struct search {
    const uint64_t *a_keys, *b_keys;
    const uint32_t *a, *b;
    int64_t n, m;
    int64_t *furthest; // x, for each number of edits and each diagonal that it can reach
};

static void shared_deinit(struct shared *shared) {
    vec_deinit(&shared->places);
}

// A set of a sequence's keys, at 6 bytes a key where a map would take 32 or more. A slot holds a
// place in the sequence plus one, or 0.
static uint32_t *slot_for(uint32_t *slots, size_t size, struct sequence sequence, uint64_t key) {
    size_t at = (unsigned __int128)(key * 0x9e3779b97f4a7c15ULL) * size >> 64;
    while (slots[at] && sequence.keys[slots[at] - 1] != key)
        at = at + 1 < size ? at + 1 : 0;
    return &slots[at];
}

static void keep_shared(struct sequence own, struct sequence other, struct shared *shared) {
    size_t size = other.count + other.count / 2 + 1;
    AUTO_FREE uint32_t *slots = mem_zeroed(size, sizeof *slots);
    for (size_t i = 0; i < other.count; i++)
        *slot_for(slots, size, other, other.keys[i]) = i + 1;
    shared->keys = own.keys;
    VEC_RESERVE(&shared->places, own.count);
    for (size_t i = 0; i < own.count; i++)
        if (*slot_for(slots, size, other, own.keys[i]))
            VEC_PUSH(&shared->places, i);
}

static int64_t *furthest(const struct search *search, int64_t edits, int64_t k) {
    return &search->furthest[edits * (edits + 1) / 2 + (k + edits) / 2];
}

// Where the last edit of the best path to this diagonal lands, and the diagonal that it left.
static int64_t after_edit(const struct search *search, int64_t edits, int64_t k, int64_t *from) {
    if (!edits)
        return 0;
    int64_t down = k < edits ? *furthest(search, edits - 1, k + 1) : UNREACHED;
    int64_t right = k > -edits ? *furthest(search, edits - 1, k - 1) : UNREACHED;
    if (down - k > search->m)
        down = UNREACHED;
    right = right == UNREACHED || right == search->n ? UNREACHED : right + 1;
    *from = right > down ? k - 1 : k + 1;
    return MAX(right, down);
}

// Extends every path by one edit. Returns the diagonal that has come furthest; of equals, the one
// nearest to where both sequences end.
static int64_t extend(const struct search *search, int64_t edits) {
    int64_t best = 0, best_progress = -1, goal = search->n - search->m, from;
    for (int64_t k = -edits; k <= edits; k += 2) {
        int64_t x = after_edit(search, edits, k, &from);
        while (x != UNREACHED && x < search->n && x - k < search->m &&
               search->a_keys[search->a[x]] == search->b_keys[search->b[x - k]])
            x++;
        *furthest(search, edits, k) = x;
        int64_t progress = 2 * x - k;
        if (x != UNREACHED && (progress > best_progress ||
                               (progress == best_progress && labs(k - goal) < labs(best - goal)))) {
            best = k;
            best_progress = progress;
        }
    }
    return best;
}

static void reverse(struct match *matches, size_t count) {
    for (size_t i = 0; i < count / 2; i++) {
        struct match swapped = matches[i];
        matches[i] = matches[count - 1 - i];
        matches[count - 1 - i] = swapped;
    }
}

// Appends the matches of the window's best path, and moves `at` to where that path ends.
static void align_window(const struct shared *a, const struct shared *b, int64_t window,
                         int64_t *room, struct match *at, struct matches *matches) {
    struct search search = {a->keys,
                            b->keys,
                            a->places.items + at->a,
                            b->places.items + at->b,
                            (int64_t)(a->places.count - at->a),
                            (int64_t)(b->places.count - at->b),
                            room};
    int64_t edits = 0, k = extend(&search, 0);
    while (edits < window && 2 * *furthest(&search, edits, k) - k < search.n + search.m)
        k = extend(&search, ++edits);

    struct match start = *at;
    at->a += *furthest(&search, edits, k);
    at->b += *furthest(&search, edits, k) - k;
    size_t first = matches->all.count;
    for (int64_t from = 0; edits >= 0; edits--, k = from)
        for (int64_t x = *furthest(&search, edits, k), stop = after_edit(&search, edits, k, &from);
             x-- > stop;)
            VEC_PUSH(&matches->all, (struct match){a->places.items[start.a + x],
                                                   b->places.items[start.b + x - k]});
    if (matches->all.count > first)
        reverse(matches->all.items + first, matches->all.count - first);
}

// How many edits one window may hold.
static size_t window_for(size_t length) {
    size_t window = WORK_BUDGET / (length ?: 1);
    window = window < LEAST_WINDOW ? LEAST_WINDOW : MIN(window, MOST_WINDOW);
    return MIN(window, length);
}

static void align_middle(struct sequence a, struct sequence b, size_t offset,
                         struct matches *matches) {
    if (!a.count || !b.count)
        return;
    AUTO(shared_deinit) struct shared in_a = {0}, in_b = {0};
    keep_shared(a, b, &in_a);
    keep_shared(b, a, &in_b);
    size_t window = window_for(in_a.places.count + in_b.places.count);
    AUTO_FREE int64_t *room = mem_alloc((window + 1) * (window + 2) / 2 * sizeof *room);
    size_t first = matches->all.count;
    for (struct match at = {0}; at.a < in_a.places.count && at.b < in_b.places.count;)
        align_window(&in_a, &in_b, (int64_t)window, room, &at, matches);
    for (size_t i = first; i < matches->all.count; i++) {
        matches->all.items[i].a += offset;
        matches->all.items[i].b += offset;
    }
}

void align(struct sequence a, struct sequence b, struct matches *matches) {
    size_t shorter = MIN(a.count, b.count), head = 0, tail = 0;
    for (; head < shorter && a.keys[head] == b.keys[head]; head++)
        VEC_PUSH(&matches->all, (struct match){head, head});
    if (head == shorter)
        return;
    while (head + tail < shorter && a.keys[a.count - 1 - tail] == b.keys[b.count - 1 - tail])
        tail++;
    align_middle((struct sequence){a.keys + head, a.count - head - tail},
                 (struct sequence){b.keys + head, b.count - head - tail}, head, matches);
    for (; tail; tail--)
        VEC_PUSH(&matches->all, (struct match){a.count - tail, b.count - tail});
}
