// Myers's O(ND) algorithm, in windows of bounded D.
#include "report/diff/align.h"

#include <stdbool.h>

#include "base/map.h"
#include "base/order.h"

enum {
    // The worst case takes the window times the length, so long sequences get a narrow one.
    LEAST_WINDOW = 256,
    MOST_WINDOW = 4096,
    WORK_BUDGET = 200 << 20,
    UNREACHED = -1,
};

// The keys of a stretch that the other side also has, and where each came from.
struct shared {
    VEC(uint64_t) keys;
    VEC(uint32_t) places;
};

// One window, which starts at `a` and `b`. On diagonal k, x - y is k.
struct search {
    const uint64_t *a, *b;
    int64_t n, m;
    int64_t *furthest; // x, for each number of edits and each diagonal that it can reach
};

static void shared_deinit(struct shared *shared) {
    vec_deinit(&shared->keys);
    vec_deinit(&shared->places);
}

static void keep_shared(struct sequence own, struct sequence other, size_t offset,
                        struct shared *shared) {
    AUTO(map_deinit) struct map present = {0};
    for (size_t i = 0; i < other.count; i++)
        map_put(&present, other.keys[i], &present);
    for (size_t i = 0; i < own.count; i++) {
        if (map_get(&present, own.keys[i])) {
            VEC_PUSH(&shared->keys, own.keys[i]);
            VEC_PUSH(&shared->places, offset + i);
        }
    }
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
               search->a[x] == search->b[x - k])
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
    struct search search = {a->keys.items + at->a, b->keys.items + at->b,
                            (int64_t)(a->keys.count - at->a), (int64_t)(b->keys.count - at->b),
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
    keep_shared(a, b, offset, &in_a);
    keep_shared(b, a, offset, &in_b);
    size_t window = window_for(in_a.keys.count + in_b.keys.count);
    AUTO_FREE int64_t *room = mem_alloc((window + 1) * (window + 2) / 2 * sizeof *room);
    for (struct match at = {0}; at.a < in_a.keys.count && at.b < in_b.keys.count;)
        align_window(&in_a, &in_b, (int64_t)window, room, &at, matches);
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
