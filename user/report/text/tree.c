// Each thread's calls as an indented tree, with the middle of each long repetition folded.
#include "base/order.h"
#include "base/units.h"
#include "query/describe.h"
#include "query/durations.h"
#include "query/omissions.h"
#include "report/forest.h"
#include "report/formats.h"

enum {
    VALUE_WIDTH = 200,
    MAX_INDENT = 40,   // levels; deeper lines state their depth
    MAX_PERIOD = 12,   // calls in a loop's body
    MIN_ROUNDS = 11,   // of a loop that is folded
    ROUNDS_BEFORE = 3, // shown before the fold; one more is shown after it
    OUTLIERS = 3,      // rounds shown for being slow, and as many for a rare result
    SLOW_FACTOR = 5,   // how many times the median round a slow one takes
    RARE_SHARE = 10,   // a result is rare in at most one round of so many
};

// Less than this is the noise of any machine.
#define LEAST_EXCESS (50 * MICROSECOND)

// A loop among siblings, from where it starts.
struct loop {
    uint64_t period, rounds;
    uint64_t printed; // nodes, with those that are folded
    // The rounds that stand out; 0 where there is none.
    uint64_t slow[OUTLIERS], rare[OUTLIERS];
};

// A list of siblings that is being printed.
struct level {
    uint32_t next;
    struct loop loop; // that `next` is in; all zeros if there is none
};

struct printer {
    const struct forest *forest;
    uint64_t *shapes; // by node
    struct output *out;
};

// What makes two calls of one function alike enough to fold together: in the low bits, one for each
// function beneath it and how that ended, by a hash; in the high byte, how many calls failed there.
#define ONE_FAILURE (1ULL << 56)

static uint64_t *find_shapes(const struct forest *forest) {
    uint64_t *shapes = mem_zeroed(forest->nodes.count, sizeof *shapes);
    for (uint32_t number = forest->nodes.count - 1; number; number--) {
        const struct node *node = forest_node(forest, number);
        uint64_t bits = 0, failures = node->failed;
        for (uint32_t at = node->first_child; at; at = forest_node(forest, at)->next) {
            const struct node *child = forest_node(forest, at);
            unsigned hash = child->function + 29 * child->is_mark + 13 * child->outcome;
            bits |= shapes[at] % ONE_FAILURE | 1ULL << hash % 56;
            failures += shapes[at] / ONE_FAILURE;
        }
        shapes[number] = bits | MIN(failures, UINT8_MAX) * ONE_FAILURE;
    }
    return shapes;
}

static bool alike(const struct printer *printer, uint32_t a, uint32_t b) {
    const struct node *x = forest_node(printer->forest, a), *y = forest_node(printer->forest, b);
    return x->function == y->function && x->is_mark == y->is_mark && x->outcome == y->outcome &&
           x->failed == y->failed && printer->shapes[a] == printer->shapes[b];
}

static uint32_t next_of(const struct printer *printer, uint32_t number) {
    return forest_node(printer->forest, number)->next;
}

struct round {
    uint64_t duration;
    unsigned errors; // a bit for each of its calls whose result looks like an error
};

// Without --fail-if nothing marks these, but one among many other results is worth seeing.
static bool looks_like_error(struct slice result) {
    return (result.length && result.data[0] == '-') || json_scan_same(result, slice_of("null")) ||
           json_scan_same(result, slice_of("false")) || json_scan_member(result, "Err").length;
}

// Moves `*number` past the round that starts there.
static struct round take_round(const struct printer *printer, uint64_t period, uint32_t *number) {
    struct round round = {0};
    for (uint64_t i = 0; i < period; i++, *number = next_of(printer, *number)) {
        const struct node *node = forest_node(printer->forest, *number);
        round.duration += forest_details(printer->forest, node)->duration;
        round.errors |= (forest_text(printer->forest, node, NODE_ERROR).length ||
                         looks_like_error(forest_text(printer->forest, node, NODE_VALUE)))
                        << i;
    }
    return round;
}

static void find_outliers(const struct printer *printer, uint32_t first, struct loop *loop) {
    AUTO(durations_deinit) struct durations durations = {0};
    uint64_t errors[MAX_PERIOD] = {0};
    uint32_t number = first;
    for (uint64_t i = 0; i < loop->rounds; i++) {
        struct round round = take_round(printer, loop->period, &number);
        durations_add(&durations, round.duration);
        for (uint64_t call = 0; call < loop->period; call++)
            errors[call] += round.errors >> call & 1;
    }
    unsigned rare_errors = 0;
    for (uint64_t call = 0; call < loop->period; call++)
        rare_errors |= (errors[call] && errors[call] * RARE_SHARE <= loop->rounds) << call;
    uint64_t median = durations_percentile(&durations, 50);
    uint64_t least = MAX(median * SLOW_FACTOR, median + LEAST_EXCESS), longest[OUTLIERS] = {0};
    if (!rare_errors && durations.max < least)
        return;

    number = first;
    for (uint64_t i = 0, rare_count = 0; i < loop->rounds; i++) {
        struct round round = take_round(printer, loop->period, &number);
        if (i < ROUNDS_BEFORE)
            continue;
        if (round.errors & rare_errors && rare_count < OUTLIERS)
            loop->rare[rare_count++] = i;
        size_t shortest = 0;
        for (size_t j = 1; j < OUTLIERS; j++)
            shortest = longest[j] < longest[shortest] ? j : shortest;
        if (round.duration >= least && round.duration > longest[shortest]) {
            longest[shortest] = round.duration;
            loop->slow[shortest] = i;
        }
    }
}

// All zeros unless a loop starts at that node.
static struct loop find_loop(const struct printer *printer, uint32_t first) {
    uint32_t second_round = next_of(printer, first);
    for (uint64_t period = 1; period <= MAX_PERIOD && second_round; period++) {
        uint64_t length = period;
        for (uint32_t a = first, b = second_round; b && alike(printer, a, b); length++) {
            a = next_of(printer, a);
            b = next_of(printer, b);
        }
        if (length / period >= MIN_ROUNDS) {
            struct loop loop = {.period = period, .rounds = length / period};
            find_outliers(printer, first, &loop);
            return loop;
        }
        second_round = next_of(printer, second_round);
    }
    return (struct loop){0};
}

// How many rounds are left out from the loop's next node on.
static uint64_t rounds_to_fold(const struct loop *loop) {
    if (!loop->period || loop->printed % loop->period)
        return 0;
    uint64_t round = loop->printed / loop->period, shown = loop->rounds - 1;
    if (round < ROUNDS_BEFORE)
        return 0;
    for (size_t i = 0; i < OUTLIERS; i++) {
        shown = loop->slow[i] >= round ? MIN(loop->slow[i], shown) : shown;
        shown = loop->rare[i] >= round ? MIN(loop->rare[i], shown) : shown;
    }
    return shown - round;
}

static void indent(struct buf *out, size_t depth) {
    size_t spaces = 2 * MIN(depth, MAX_INDENT);
    memset(buf_reserve(out, spaces), ' ', spaces);
    out->length += spaces;
    if (depth >= MAX_INDENT)
        buf_printf(out, "[%zu] ", depth);
}

static void print_fold(const struct printer *printer, struct level *level, uint64_t rounds,
                       size_t depth) {
    const struct forest *forest = printer->forest;
    struct output *out = printer->out;
    uint64_t period = level->loop.period, total = 0, longest = 0;
    indent(&out->buf, depth);
    output_style(out, STYLE_FAINT);
    buf_printf(&out->buf, "… %s of ",
               describe_count(rounds, period == 1 ? "more call" : "more round").text);
    for (uint64_t i = 0; i < rounds * period; i++, level->next = next_of(printer, level->next)) {
        const struct node *node = forest_node(forest, level->next);
        if (i < period) {
            describe_function_name(&out->buf, forest_function(forest, node)->label,
                                   VALUE_WIDTH / 2);
            buf_add_text(&out->buf, ", ");
        }
        uint64_t duration = forest_details(forest, node)->duration;
        total += duration;
        longest = MAX(duration, longest);
    }
    buf_printf(&out->buf, "%s in all, the longest %s", format_duration(total).text,
               format_duration(longest).text);
    output_style(out, STYLE_PLAIN);
    buf_add_char(&out->buf, '\n');
    level->loop.printed += rounds * period;
}

static void print_node(const struct printer *printer, const struct node *node, size_t depth) {
    struct output *out = printer->out;
    indent(&out->buf, depth);
    forest_print(out, printer->forest, node, VALUE_WIDTH);
    buf_add_char(&out->buf, '\n');
    output_commit(out);
}

static void print_lane(const struct printer *printer, uint32_t first) {
    AUTO(vec_deinit) VEC(struct level) levels = {0};
    VEC_PUSH(&levels, (struct level){.next = first});
    while (levels.count && !printer->out->error) {
        struct level *level = &VEC_LAST(&levels);
        if (!level->next) {
            levels.count--;
            continue;
        }
        if (level->loop.printed >= level->loop.rounds * level->loop.period)
            level->loop = find_loop(printer, level->next);
        uint64_t folded = rounds_to_fold(&level->loop);
        if (folded)
            print_fold(printer, level, folded, levels.count);
        level->loop.printed++;
        const struct node *node = forest_node(printer->forest, level->next);
        level->next = node->next;
        print_node(printer, node, levels.count);
        VEC_PUSH(&levels, (struct level){.next = node->first_child});
    }
}

struct error *report_tree(struct walk *walk, struct output *out) {
    AUTO(forest_deinit) struct forest forest = {0};
    TRY(forest_load(&forest, walk, (struct forest_options){0}));
    forest_link(&forest);
    AUTO_FREE uint64_t *shapes = find_shapes(&forest);
    struct printer printer = {&forest, shapes, out};
    uint64_t start = output_size(out);
    for (size_t lane = 0; lane < forest.roots.count; lane++) {
        if (!forest.roots.items[lane])
            continue;
        output_style(out, STYLE_HEADING);
        lane_describe(&out->buf, forest.lanes.all.items[lane]);
        output_style(out, STYLE_PLAIN);
        buf_add_char(&out->buf, '\n');
        print_lane(&printer, forest.roots.items[lane]);
    }
    if (output_size(out) == start)
        buf_add_text(&out->buf, "no calls\n");
    omissions_describe(&out->buf, walk_facts(walk), "note: ");
    return NULL;
}
