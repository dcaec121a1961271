#include "report/diff/diff.h"

#include "base/json.h"
#include "base/units.h"
#include "query/describe.h"
#include "query/omissions.h"
#include "report/data/answer.h"
#include "report/diff/comparison.h"
#include "report/diff/profile_changes.h"
#include "report/diff/slowdowns.h"
#include "report/notes.h"

enum {
    VALUE_WIDTH = 140,
    CALLER_WIDTH = 60,
    TEXT_CALLERS = 6,
    JSON_CALLERS = 100,
    SHORT_CALL = 60, // a difference within this many characters needs no pointing out
};

struct diff {
    const struct diff_options *options;
    struct comparison comparison;
    struct slowdowns slowdowns;
    struct profile_changes profile;
    struct output *out;
};

static void diff_deinit(struct diff *diff) {
    comparison_deinit(&diff->comparison);
    slowdowns_deinit(&diff->slowdowns);
    profile_changes_deinit(&diff->profile);
}

static const struct forest *forest_of(const struct diff *diff, int side) {
    return &diff->comparison.sides[side].forest;
}

// NULL if that run has no such call.
static const struct node *node_of(const struct diff *diff, const struct difference *difference,
                                  int side) {
    uint32_t number = difference->nodes.of[side];
    return number ? forest_node(forest_of(diff, side), number) : NULL;
}

// The run whose names and callers describe the difference.
static int described_side(const struct difference *difference) {
    return difference->nodes.of[0] ? 0 : 1;
}

static const char *kind_of(const struct diff *diff, const struct difference *difference) {
    const struct node *a = node_of(diff, difference, 0), *b = node_of(diff, difference, 1);
    if (!a || !b)
        return a ? "only_a" : "only_b";
    if (difference->arguments)
        return "arguments";
    return a->outcome == OUTCOME_RESULT && b->outcome == OUTCOME_RESULT ? "result" : "outcome";
}

static uint64_t count_beneath(const struct forest *forest, const struct node *node) {
    AUTO(vec_deinit) VEC(uint32_t) lists = {0};
    uint64_t count = 0;
    VEC_PUSH(&lists, node->first_child);
    while (lists.count) {
        for (uint32_t at = lists.items[--lists.count]; at; at = forest_node(forest, at)->next) {
            count += !forest_node(forest, at)->is_mark;
            VEC_PUSH(&lists, forest_node(forest, at)->first_child);
        }
    }
    return count;
}

// Finds the first value in which a changed call differs, and appends its path.
static bool find_place(const struct diff *diff, const struct difference *difference,
                       struct value_compare *compare) {
    static const char *const roots[] = {
        [NODE_ARGS] = "args", [NODE_KWARGS] = "kwargs", [NODE_VALUE] = "outcome",
        [NODE_ERROR] = "err", [NODE_ERRNO] = "errno",   [NODE_OUTPUTS] = "outputs"};
    if (!difference->arguments && !difference->outcome)
        return false;
    for (enum node_text which = NODE_ARGS; which <= NODE_OUTPUTS; which++) {
        compare->path->length = 0;
        buf_add_text(compare->path, roots[which]);
        if (!comparison_texts_alike(&diff->comparison, difference->nodes, which, compare))
            return true;
    }
    return false;
}

// Lines, as omissions_describe gives them.
static void describe_uncompared(const struct diff *diff, struct buf *out, const char *prefix) {
    for (int side = 0; side < 2; side++) {
        AUTO_FREE char *side_prefix = str_format("%sin %c, ", prefix, 'A' + side);
        omissions_describe(out, forest_of(diff, side)->facts, side_prefix);
    }
    for (int side = 0; side < 2; side++)
        if (forest_of(diff, side)->facts->recording)
            buf_printf(out, "%sin %c, what is yet to come: it is still recording\n", prefix,
                       'A' + side);
    for (int side = 0; side < 2; side++) {
        const struct run_facts *facts = forest_of(diff, side)->facts;
        if (facts->samples && !facts->calls && !facts->in_flight && !diff->options->timing)
            buf_printf(out,
                       "%sin %c, the samples and waits, which are all that it has: see --timing\n",
                       prefix, 'A' + side);
    }
    const struct ignored_members *ignored = &diff->comparison.ignored;
    for (size_t i = 0; i < ignored->patterns.count; i++) {
        buf_printf(out, "%sparameters and members named ", prefix);
        describe_name(out, ignored->patterns.items[i], CALLER_WIDTH);
        buf_add_text(out, ignored->matched[i] ? "\n" : ", but neither run has any\n");
    }
    uint64_t untyped = 0;
    VEC_FOREACH (function, &forest_of(diff, 0)->facts->functions)
        untyped += stable_number_kind(*function) == NUMBERS_REGISTERS;
    if (untyped)
        buf_printf(out, "%svalues over 32 bits, which may be addresses, of %s with no types\n",
                   prefix, describe_count(untyped, "function").text);
    if (diff->comparison.uncompared)
        buf_printf(out, "%s%s with no counterpart, where a record is incomplete\n", prefix,
                   describe_count(diff->comparison.uncompared, "call").text);
}

static void put_run(const struct diff *diff, int side) {
    const struct run_facts *facts = forest_of(diff, side)->facts;
    struct buf *out = &diff->out->buf;
    buf_add_text(out, side ? ",\"b\":{" : ",\"a\":{");
    json_put_string(out, "path", facts->path);
    json_put_string(out, "run", facts->run);
    json_put_u64(out, "calls", facts->calls + facts->in_flight);
    buf_add_char(out, '}');
}

static void put_text(struct buf *out, const char *key, const struct forest *forest,
                     const struct node *node, enum node_text which) {
    json_add_key(out, key);
    json_scan_add_compact(out, forest_text(forest, node, which));
}

static void put_call(struct buf *out, const char *key, const struct forest *forest,
                     const struct node *node) {
    json_add_key(out, key);
    buf_add_text(out, node ? "{" : "null");
    if (!node)
        return;
    put_text(out, "call_id", forest, node, NODE_ID);
    json_put_string(out, "thread", forest->lanes.all.items[node->lane]->thread->label);
    put_text(out, "args", forest, node, NODE_ARGS);
    put_text(out, "kwargs", forest, node, NODE_KWARGS);
    json_put_string(out, "outcome_kind", node->is_mark ? "mark" : outcome_name(node->outcome));
    put_text(out, "outcome", forest, node, NODE_VALUE);
    if (forest_text(forest, node, NODE_ERROR).length)
        put_text(out, "err", forest, node, NODE_ERROR);
    if (forest_text(forest, node, NODE_ERRNO).length)
        put_text(out, "errno", forest, node, NODE_ERRNO);
    if (forest_text(forest, node, NODE_OUTPUTS).length)
        put_text(out, "outputs", forest, node, NODE_OUTPUTS);
    buf_add_char(out, '}');
}

static void add_json_difference(const struct diff *diff, const struct difference *difference) {
    struct buf *out = &diff->out->buf;
    const struct forest *forest = forest_of(diff, described_side(difference));
    const struct node *node = node_of(diff, difference, described_side(difference));
    AUTO(buf_deinit) struct buf path = {0};
    bool placed = find_place(diff, difference, &(struct value_compare){.path = &path});
    answer_begin_item(out);
    buf_add_char(out, '{');
    json_put_string(out, "kind", kind_of(diff, difference));
    json_put_string(out, "name", forest_function(forest, node)->name);
    json_put_string(out, "at", placed ? buf_text(&path) : NULL);
    put_call(out, "a", forest_of(diff, 0), node_of(diff, difference, 0));
    put_call(out, "b", forest_of(diff, 1), node_of(diff, difference, 1));
    if (!difference->arguments && !difference->outcome)
        json_put_u64(out, "calls_beneath", count_beneath(forest, node));
    buf_add_text(out, ",\"callers\":[");
    for (int i = 0; node->caller && i < JSON_CALLERS; i++) {
        node = forest_node(forest, node->caller);
        json_add_comma(out);
        json_add_string(out, forest_function(forest, node)->name);
    }
    buf_add_text(out, "]}");
}

static void put_slowdowns(const struct diff *diff) {
    struct buf *out = &diff->out->buf;
    buf_add_text(out, ",\"slower\":[");
    VEC_FOREACH (slowdown, &diff->slowdowns.all) {
        answer_begin_item(out);
        buf_add_char(out, '{');
        json_put_string(out, "name", slowdown->name);
        for (int side = 0; side < 2; side++) {
            buf_add_text(out, side ? ",\"b\":{" : ",\"a\":{");
            json_put_u64(out, "count", slowdown->calls[side]);
            answer_put_seconds(out, "mean", slowdown_mean(slowdown, side));
            answer_put_seconds(out, "total", slowdown->total[side]);
            answer_put_seconds(out, "self", slowdown->self[side]);
            buf_add_char(out, '}');
        }
        buf_add_char(out, '}');
    }
    buf_add_char(out, ']');
}

static void write_json(const struct diff *diff) {
    const struct comparison *comparison = &diff->comparison;
    struct buf *out = &diff->out->buf;
    AUTO(buf_deinit) struct buf uncompared = {0};
    describe_uncompared(diff, &uncompared, "");
    buf_add_text(out, "{\"ok\":true");
    json_put_bool(out, "same", !comparison->total);
    put_run(diff, 0);
    put_run(diff, 1);
    json_put_u64(out, "total", comparison->total);
    json_put_u64(out, "moved", comparison->moved);
    json_add_key(out, "not_compared");
    notes_add_json(out, buf_slice(&uncompared));
    buf_add_text(out, ",\"differences\":[");
    for (size_t i = 0; i < comparison->differences.count; i++) {
        add_json_difference(diff, &comparison->differences.items[i]);
        output_commit(diff->out);
    }
    buf_add_char(out, ']');
    if (diff->options->timing)
        put_slowdowns(diff);
    profile_changes_put(&diff->profile, out);
    buf_add_text(out, "}\n");
}

static void print_runs(const struct diff *diff) {
    for (int side = 0; side < 2; side++) {
        const struct run_facts *facts = forest_of(diff, side)->facts;
        output_styled(diff->out, side ? STYLE_GOOD : STYLE_BAD, "%c", 'A' + side);
        buf_add_text(&diff->out->buf, "  ");
        describe_name(&diff->out->buf, facts->run ?: facts->path, VALUE_WIDTH);
        buf_printf(&diff->out->buf, ", %s\n",
                   describe_count(facts->calls + facts->in_flight, "call").text);
    }
}

static void print_headline(const struct diff *diff, const struct difference *difference) {
    struct output *out = diff->out;
    int side = described_side(difference);
    const struct node *node = node_of(diff, difference, side);
    buf_add_char(&out->buf, '\n');
    output_style(out, STYLE_HEADING);
    describe_function_name(&out->buf, forest_function(forest_of(diff, side), node)->label,
                           VALUE_WIDTH);
    if (difference->arguments || difference->outcome) {
        buf_printf(&out->buf, ": different %s", kind_of(diff, difference));
    } else {
        uint64_t beneath = count_beneath(forest_of(diff, side), node);
        buf_printf(&out->buf, ": only in %c", 'A' + side);
        if (beneath)
            buf_printf(&out->buf, ", with %s beneath it", describe_count(beneath, "call").text);
    }
    output_style(out, STYLE_PLAIN);
    buf_add_char(&out->buf, '\n');
}

// Returns how wide the call is.
static size_t print_side(const struct diff *diff, const struct node *node, int side) {
    struct output *out = diff->out;
    output_style(out, side ? STYLE_GOOD : STYLE_BAD);
    buf_printf(&out->buf, "  %c  ", 'A' + side);
    size_t start = out->buf.length;
    forest_describe(&out->buf, forest_of(diff, side), node, VALUE_WIDTH);
    size_t width = out->buf.length - start;
    output_style(out, STYLE_FAINT);
    if (!node->is_mark) {
        buf_add_text(&out->buf, "  [call ");
        describe_text(&out->buf, forest_text(forest_of(diff, side), node, NODE_ID), VALUE_WIDTH);
        buf_add_char(&out->buf, ']');
    }
    output_style(out, STYLE_PLAIN);
    buf_add_char(&out->buf, '\n');
    return width;
}

// How much of their common start to leave out of two strings, so that the difference shows.
static size_t length_to_skip(struct slice a, struct slice b) {
    size_t common = 0;
    while (common < a.length && common < b.length && a.data[common] == b.data[common])
        common++;
    size_t skip = common > CALLER_WIDTH / 2 ? common - CALLER_WIDTH / 2 : 0;
    while (skip && (a.data[skip] & 0xc0) == 0x80)
        skip--;
    return skip;
}

static void print_place(const struct diff *diff, const struct difference *difference) {
    struct buf *out = &diff->out->buf;
    AUTO(buf_deinit) struct buf path = {0};
    struct value_compare compare = {.path = &path};
    if (!find_place(diff, difference, &compare))
        return;
    buf_printf(out, "  at %s: ", buf_text(&path));
    size_t skip = length_to_skip(compare.unlike[0], compare.unlike[1]);
    for (int side = 0; side < 2; side++) {
        struct slice value = compare.unlike[side];
        if (skip) {
            AUTO_FREE char *rest =
                str_format("…%.*s", (int)(value.length - skip), value.data + skip);
            describe_name(out, rest, CALLER_WIDTH);
        } else if (value.length) {
            describe_value(out, value, CALLER_WIDTH);
        } else {
            buf_add_text(out, "nothing");
        }
        buf_add_text(out, side ? " in B\n" : " in A, ");
    }
}

static void print_callers(const struct diff *diff, const struct difference *difference) {
    struct output *out = diff->out;
    const struct forest *forest = forest_of(diff, described_side(difference));
    const struct node *node = node_of(diff, difference, described_side(difference));
    output_style(out, STYLE_FAINT);
    buf_add_text(&out->buf, "  in ");
    for (int i = 0; node->caller && i < TEXT_CALLERS; i++) {
        node = forest_node(forest, node->caller);
        struct invocation invocation = forest_invocation(forest, node);
        if (i)
            describe_function_name(&out->buf, forest_function(forest, node)->label, CALLER_WIDTH);
        else
            describe_invocation(&out->buf, &invocation, CALLER_WIDTH);
        buf_add_text(&out->buf, " < ");
    }
    buf_add_text(&out->buf, node->caller ? "… < " : "");
    lane_describe(&out->buf, forest->lanes.all.items[node->lane]);
    output_style(out, STYLE_PLAIN);
    buf_add_char(&out->buf, '\n');
}

static void print_difference(const struct diff *diff, const struct difference *difference) {
    print_headline(diff, difference);
    bool is_long = false;
    for (int side = 0; side < 2; side++)
        if (difference->nodes.of[side])
            is_long |= print_side(diff, node_of(diff, difference, side), side) > SHORT_CALL;
    if (is_long)
        print_place(diff, difference);
    print_callers(diff, difference);
    output_commit(diff->out);
}

static void print_slowdowns(const struct diff *diff) {
    struct output *out = diff->out;
    output_heading(out, diff->slowdowns.all.count ? "Slower in B" : "No function is slower in B");
    if (!diff->slowdowns.all.count)
        return;
    output_styled(out, STYLE_FAINT, "%10s %8s %8s %8s %10s  %s\n", "mean in A", "in B", "self A",
                  "in B", "calls in B", "function");
    VEC_FOREACH (slowdown, &diff->slowdowns.all) {
        buf_printf(&out->buf, "%10s %8s %8s %8s %10s  ",
                   format_duration(slowdown_mean(slowdown, 0)).text,
                   format_duration(slowdown_mean(slowdown, 1)).text,
                   format_duration(slowdown->self[0] / slowdown->calls[0]).text,
                   format_duration(slowdown->self[1] / slowdown->calls[1]).text,
                   format_count(slowdown->calls[1]).text);
        describe_function_name(&out->buf, slowdown->name, VALUE_WIDTH);
        buf_add_char(&out->buf, '\n');
    }
}

static void write_text(const struct diff *diff) {
    const struct comparison *comparison = &diff->comparison;
    struct output *out = diff->out;
    uint64_t total = comparison->total;
    print_runs(diff);
    buf_printf(&out->buf, "%s%s\n",
               total                      ? describe_count(total, "difference").text
               : diff->profile.sampled[1] ? "no differences in the calls"
                                          : "no differences",
               total > 1 ? ", the first divergence first" : "");
    if (comparison->moved)
        buf_printf(&out->buf, "%s ran on another thread, which is not a difference\n",
                   describe_count(comparison->moved, "call").text);
    output_style(out, STYLE_WARNING);
    describe_uncompared(diff, &out->buf, "not compared: ");
    output_style(out, STYLE_PLAIN);
    for (size_t i = 0; i < comparison->differences.count; i++)
        print_difference(diff, &comparison->differences.items[i]);
    if (comparison->differences.count < total)
        buf_printf(&out->buf, "\n… and %s more: --limit 0 shows all\n",
                   format_count(total - comparison->differences.count).text);
    // Of runs with samples alone, "no function is slower" would be false.
    bool has_calls = forest_of(diff, 0)->nodes.count > 1 && forest_of(diff, 1)->nodes.count > 1;
    if (diff->options->timing && (has_calls || !diff->profile.sampled[1]))
        print_slowdowns(diff);
    profile_changes_print(&diff->profile, out);
}

struct error *report_diff(struct walk *a, struct walk *b, const struct diff_options *options,
                          struct output *out, bool *differ) {
    AUTO(diff_deinit) struct diff diff = {.options = options, .out = out};
    AUTO_FREE bool *matched = mem_zeroed(options->ignored.count + 1, sizeof *matched);
    diff.comparison.ignored = (struct ignored_members){options->ignored, matched};
    diff.comparison.limit = options->limit;
    struct walk *const walks[] = {a, b};
    for (size_t i = 0; options->timing && i < ARRAY_SIZE(walks); i++)
        TRY(walk_allow_rewind(walks[i]));
    TRY(comparison_run(&diff.comparison, a, b));
    if (options->timing) {
        slowdowns_find(forest_of(&diff, 0), forest_of(&diff, 1), &diff.slowdowns);
        TRY(profile_changes_find(&diff.profile, walks));
    }
    (options->json ? write_json : write_text)(&diff);
    *differ = diff.comparison.total;
    return NULL;
}
