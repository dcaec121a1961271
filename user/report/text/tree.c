// Each thread's calls as an indented tree, with the middle of each long repetition folded.
#include "base/order.h"
#include "base/units.h"
#include "query/describe.h"
#include "report/forest.h"
#include "report/formats.h"

enum {
    VALUE_WIDTH = 200,
    MAX_INDENT = 40,   // levels; deeper lines state their depth
    MAX_PERIOD = 12,   // calls in a loop's body
    MIN_ROUNDS = 11,   // of a loop that is folded
    ROUNDS_BEFORE = 3, // shown before the fold; one more is shown after it
};

// What makes two calls of one function alike enough to fold together.
struct shape {
    uint64_t functions; // a bit for each function in its subtree, by a hash
    uint8_t outcomes;   // a bit for each outcome there, and one for a failure
};

// A list of siblings that is being printed.
struct level {
    uint32_t next;
    uint64_t until_fold;   // nodes to print before the fold
    uint64_t folded;       // nodes in it; 0 if none is ahead
    uint64_t period;       // nodes in a round
    uint64_t until_search; // nodes to pass before looking for a loop again
};

struct printer {
    const struct forest *forest;
    struct shape *shapes; // by node
    struct output *out;
};

static struct shape *find_shapes(const struct forest *forest) {
    struct shape *shapes = mem_zeroed(forest->nodes.count, sizeof *shapes);
    for (uint32_t number = forest->nodes.count - 1; number; number--) {
        const struct node *node = forest_node(forest, number);
        struct shape *shape = &shapes[number];
        shape->functions = 1ULL << node->function->index % 64;
        shape->outcomes = (1 << node->outcome) | node->failed << 7;
        for (uint32_t child = node->first_child; child; child = forest_node(forest, child)->next) {
            shape->functions |= shapes[child].functions;
            shape->outcomes |= shapes[child].outcomes;
        }
    }
    return shapes;
}

static bool alike(const struct printer *printer, uint32_t a, uint32_t b) {
    return forest_node(printer->forest, a)->function == forest_node(printer->forest, b)->function &&
           printer->shapes[a].functions == printer->shapes[b].functions &&
           printer->shapes[a].outcomes == printer->shapes[b].outcomes;
}

static uint32_t next_of(const struct printer *printer, uint32_t number) {
    return forest_node(printer->forest, number)->next;
}

// Plans a fold if a loop starts at the level's next node.
static void find_loop(const struct printer *printer, struct level *level) {
    uint32_t second_round = next_of(printer, level->next);
    for (uint64_t period = 1; period <= MAX_PERIOD && second_round; period++) {
        uint64_t length = period;
        for (uint32_t a = level->next, b = second_round; b && alike(printer, a, b); length++) {
            a = next_of(printer, a);
            b = next_of(printer, b);
        }
        uint64_t rounds = length / period;
        if (rounds >= MIN_ROUNDS) {
            level->period = period;
            level->until_fold = ROUNDS_BEFORE * period;
            level->folded = (rounds - ROUNDS_BEFORE - 1) * period;
            level->until_search = (ROUNDS_BEFORE + 1) * period;
            return;
        }
        second_round = next_of(printer, second_round);
    }
}

static void indent(struct buf *out, size_t depth) {
    size_t spaces = 2 * MIN(depth, MAX_INDENT);
    memset(buf_reserve(out, spaces), ' ', spaces);
    out->length += spaces;
    if (depth >= MAX_INDENT)
        buf_printf(out, "[%zu] ", depth);
}

static void print_fold(const struct printer *printer, struct level *level, size_t depth) {
    struct output *out = printer->out;
    indent(&out->buf, depth);
    output_style(out, STYLE_FAINT);
    buf_printf(&out->buf, "… %s more %s of ", format_count(level->folded / level->period).text,
               level->period == 1 ? "calls" : "rounds");
    uint64_t total = 0, longest = 0;
    for (uint64_t i = 0; i < level->folded; i++, level->next = next_of(printer, level->next)) {
        const struct node *node = forest_node(printer->forest, level->next);
        if (i < level->period) {
            describe_name(&out->buf, node->function->label, VALUE_WIDTH);
            buf_add_text(&out->buf, ", ");
        }
        total += node->duration;
        longest = MAX(node->duration, longest);
    }
    buf_printf(&out->buf, "%s in all, the longest %s", format_duration(total).text,
               format_duration(longest).text);
    output_style(out, STYLE_PLAIN);
    buf_add_char(&out->buf, '\n');
    level->folded = 0;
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
        if (!level->until_search)
            find_loop(printer, level);
        if (level->folded && !level->until_fold)
            print_fold(printer, level, levels.count);
        level->until_fold -= level->until_fold > 0;
        level->until_search -= level->until_search > 0;
        const struct node *node = forest_node(printer->forest, level->next);
        level->next = node->next;
        print_node(printer, node, levels.count);
        VEC_PUSH(&levels, (struct level){.next = node->first_child});
    }
}

struct error *report_tree(struct walk *walk, struct output *out) {
    AUTO(forest_deinit) struct forest forest = {0};
    TRY(forest_load(&forest, walk, 0));
    forest_link(&forest);
    AUTO_FREE struct shape *shapes = find_shapes(&forest);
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
    describe_omissions(&out->buf, walk_facts(walk), "note: ");
    return NULL;
}
