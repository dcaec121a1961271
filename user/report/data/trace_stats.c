#include "base/json.h"
#include "base/map.h"
#include "base/order.h"
#include "query/totals.h"
#include "report/data/answer.h"
#include "report/data/trace.h"

// A set of numbers, as a map from n / 64 to a word of bits. Most sets need only the first word.
struct number_set {
    uint64_t low;
    struct map high;
};

struct thread_stats {
    const struct traced_thread *thread; // NULL if unused
    uint64_t count;
    struct number_set functions, cpus;
};

struct totals {
    struct answer answer;
    struct stats stats;
    VEC(struct thread_stats) threads; // by the thread's index
    uint64_t first, last, timed;      // entry times, and how many calls had one
};

static void set_add(struct number_set *set, uint64_t number) {
    uint64_t *word = number < 64 ? &set->low : map_get(&set->high, number / 64);
    if (!word) {
        word = NEW(uint64_t);
        map_put(&set->high, number / 64, word);
    }
    *word |= 1ULL << number % 64;
}

static uint64_t set_size(const struct number_set *set) {
    uint64_t size = __builtin_popcountll(set->low);
    MAP_FOREACH (slot, &set->high)
        size += __builtin_popcountll(*(uint64_t *)slot->value);
    return size;
}

static void set_deinit(struct number_set *set) {
    MAP_FOREACH (slot, &set->high)
        free(slot->value);
    map_deinit(&set->high);
}

static void totals_deinit(struct totals *totals) {
    answer_deinit(&totals->answer);
    stats_deinit(&totals->stats);
    VEC_FOREACH (thread, &totals->threads) {
        set_deinit(&thread->functions);
        set_deinit(&thread->cpus);
    }
    vec_deinit(&totals->threads);
}

static void add_call(struct totals *totals, const struct traced_call *call) {
    stats_add(&totals->stats, call);
    if (call->start && !call->entry_missing) {
        if (!totals->timed++ || call->start < totals->first)
            totals->first = call->start;
        if (call->start > totals->last)
            totals->last = call->start;
    }
    if (!*call->thread->label)
        return;
    while (totals->threads.count <= call->thread->index)
        VEC_PUSH(&totals->threads, (struct thread_stats){0});
    struct thread_stats *thread = &totals->threads.items[call->thread->index];
    thread->thread = call->thread;
    thread->count++;
    set_add(&thread->functions, call->function->index);
    if (call->cpu >= 0)
        set_add(&thread->cpus, call->cpu);
}

static void put_durations(struct buf *out, const struct durations *durations) {
    json_add_key(out, "duration_seconds");
    if (!durations->count) {
        buf_add_text(out, "{\"min\":null,\"max\":null,\"mean\":null,\"total\":0,\"count\":0,"
                          "\"p50\":null,\"p90\":null,\"p99\":null}");
        return;
    }
    buf_add_char(out, '{');
    answer_put_seconds(out, "min", durations->min);
    answer_put_seconds(out, "max", durations->max);
    answer_put_seconds(out, "mean", durations_mean(durations));
    answer_put_seconds(out, "total", durations->total);
    json_put_u64(out, "count", durations->count);
    answer_put_seconds(out, "p50", durations_percentile(durations, 50));
    answer_put_seconds(out, "p90", durations_percentile(durations, 90));
    answer_put_seconds(out, "p99", durations_percentile(durations, 99));
    buf_add_char(out, '}');
}

static void add_function(struct buf *out, const struct function_stats *item) {
    answer_begin_item(out);
    buf_add_char(out, '{');
    json_put_string(out, "name", item->function->name);
    if (item->function->alt)
        json_put_u64(out, "alt", item->function->alt);
    json_put_u64(out, "count", item->count);
    json_put_u64(out, "result", item->result);
    json_put_u64(out, "raised", item->raised);
    json_put_u64(out, "failed", item->failed);
    json_put_u64(out, "unknown", item->unknown);
    answer_put_seconds(out, "total_seconds", item->total);
    answer_put_seconds(out, "self_seconds", item->self);
    put_durations(out, &item->durations);
    buf_add_char(out, '}');
}

static void add_bits(struct buf *out, uint64_t word_index, uint64_t bits) {
    for (; bits; bits &= bits - 1) {
        json_add_comma(out);
        buf_add_u64(out, word_index * 64 + __builtin_ctzll(bits));
    }
}

static void add_members(struct buf *out, const struct number_set *set) {
    AUTO(vec_deinit) slot_list words = {0};
    map_sort(&set->high, &words);
    add_bits(out, 0, set->low);
    VEC_FOREACH (word, &words)
        add_bits(out, word->key, *(uint64_t *)word->value);
}

static void add_thread(struct buf *out, const struct thread_stats *item) {
    answer_begin_item(out);
    buf_add_char(out, '{');
    json_put_string(out, "thread", item->thread->label);
    json_put_u64(out, "count", item->count);
    json_put_u64(out, "functions", set_size(&item->functions));
    buf_add_text(out, ",\"cpus\":[");
    add_members(out, &item->cpus);
    buf_add_text(out, "]}");
}

static int compare_threads(const void *left, const void *right) {
    const struct thread_stats *a = left, *b = right;
    return COMPARE(b->count, a->count) ?: a->count ? strcmp(a->thread->label, b->thread->label) : 0;
}

static void put_timespan(struct buf *out, const struct totals *totals) {
    json_add_key(out, "timespan");
    if (!totals->timed) {
        buf_add_text(out, "{\"first\":null,\"last\":null,\"seconds\":0}");
        return;
    }
    buf_add_char(out, '{');
    json_put_time(out, "first", totals->first);
    json_put_time(out, "last", totals->last);
    answer_put_seconds(out, "seconds", totals->last - totals->first);
    buf_add_char(out, '}');
}

static void write_totals(struct totals *totals, struct output *out) {
    AUTO(durations_deinit) struct durations all = {0};
    stats_sort(&totals->stats, BY_COUNT);
    buf_add_text(&out->buf, ",\"by_function\":[");
    VEC_FOREACH (item, &totals->stats.functions) {
        add_function(&out->buf, item);
        durations_merge(&all, &item->durations);
        output_commit(out);
    }
    VEC_SORT(&totals->threads, compare_threads);
    buf_add_text(&out->buf, "\n],\"by_thread\":[");
    VEC_FOREACH (item, &totals->threads) {
        if (item->count)
            add_thread(&out->buf, item);
        output_commit(out);
    }
    buf_add_text(&out->buf, "\n]");
    put_durations(&out->buf, &all);
    put_timespan(&out->buf, totals);
}

struct error *report_trace_stats(struct walk *walk, struct output *out) {
    AUTO(totals_deinit) struct totals totals = {0};
    for (const struct walk_step *step; (step = walk_next(walk));) {
        if (step->kind != WALK_EXIT)
            continue;
        if (step->call->outcome == OUTCOME_IN_FLIGHT)
            answer_add_in_flight(&totals.answer, step->call);
        else if (step->selected)
            add_call(&totals, step->call);
    }
    TRY(walk_take_error(walk));

    answer_put_start(&totals.answer, walk_facts(walk), &out->buf);
    stats_take_totals(&totals.stats, walk_facts(walk));
    json_put_u64(&out->buf, "total_calls", stats_call_count(&totals.stats, false));
    answer_put_in_flight(&totals.answer, &out->buf);
    write_totals(&totals, out);
    buf_add_text(&out->buf, "}\n");
    return NULL;
}
