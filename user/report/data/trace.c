#include "report/data/trace.h"

#include <inttypes.h>
#include <xxhash.h>

#include "base/json.h"
#include "base/order.h"
#include "query/lanes.h"
#include "query/omissions.h"
#include "query/spool.h"
#include "report/data/answer.h"

// Where a completed call is. Counting within its part keeps a cursor good after older parts have
// been deleted. In stable order, only `call` is used.
struct position {
    uint64_t run, part, call;
};

// A match that --tail may still want.
struct candidate {
    struct position position;
    struct buf json;
};

// The matches of one lane, for stable order.
struct series {
    struct spooled_lines records;
    uint64_t first_hash, hash;
    bool is_main;
};

struct listing {
    const struct trace_options *options;
    struct answer answer;
    struct position cursor, current, next;
    bool has_next;
    uint64_t matched, returned;
    struct buf json;
    struct spool spool;
    struct spooled_lines page;
    VEC(struct candidate) tail; // a ring
    struct lanes lanes;
    VEC(struct series) series; // by lane
    struct error *error;
};

static void listing_deinit(struct listing *listing) {
    answer_deinit(&listing->answer);
    buf_deinit(&listing->json);
    spool_deinit(&listing->spool);
    spooled_lines_deinit(&listing->page);
    VEC_FOREACH (candidate, &listing->tail)
        buf_deinit(&candidate->json);
    vec_deinit(&listing->tail);
    lanes_deinit(&listing->lanes);
    VEC_FOREACH (series, &listing->series)
        spooled_lines_deinit(&series->records);
    vec_deinit(&listing->series);
    error_destroy(listing->error);
}

// A cursor starts with a letter that says which order it counts in.
static char order_letter(const struct listing *listing) {
    return listing->options->stable ? 's' : 'c';
}

static char *format_cursor(const struct listing *listing, struct position position) {
    return str_format("%c%" PRIu64 ".%" PRIu64 ".%" PRIu64, order_letter(listing), position.run,
                      position.part, position.call);
}

static struct error *parse_cursor(struct listing *listing, const char *text) {
    uint64_t *fields[] = {&listing->cursor.run, &listing->cursor.part, &listing->cursor.call};
    char *at = (char *)text;
    for (size_t i = 0; i < ARRAY_SIZE(fields) && *at; i++)
        *fields[i] = strtoull(at + 1, &at, 10);
    AUTO_FREE char *again = format_cursor(listing, listing->cursor);
    if (strcmp(again, text) == 0)
        return NULL;
    return error_hint(error_create("'%s' is not a cursor", text),
                      "pass the next_cursor of an answer to the same question");
}

static void render(struct listing *listing, const struct traced_call *call, uint64_t index,
                   struct buf *out) {
    const struct answer *answer = &listing->answer;
    bool unknown = call->outcome == OUTCOME_UNKNOWN;
    struct slice none = {0};
    out->length = 0;
    buf_add_char(out, '{');
    if (!answer->stable) {
        json_put_u64(out, "index", index);
        answer_put_identity(call, out);
    }
    json_put_string(out, "name", call->function->name);
    answer_put_arguments(answer, call, out);
    json_put_string(out, "outcome_kind", outcome_name(call->outcome));
    answer_put_value(answer, "outcome", call, unknown ? none : call->value, call->value_literal,
                     out);
    if (call->blocked && !answer->stable)
        answer_put_seconds(out, "blocked", call->blocked);
    if (call->queued && !answer->stable)
        answer_put_seconds(out, "queued", call->queued);
    if (call->future.number && !answer->stable) {
        json_put_u64(out, "fut", call->future.number);
        json_put_u64(out, "polls", call->future.polls);
        answer_put_seconds(out, "busy", call->future.busy);
        answer_put_seconds(out, "suspended", call_suspended(call));
    }
    if (call->error.length)
        answer_put_value(answer, "err", call, call->error, none, out);
    if (call->error_number.length)
        answer_put_value(answer, "errno", call, call->error_number, none, out);
    if (call->outputs.length)
        answer_put_value(answer, "outputs", call, call->outputs, call->value_literal, out);
    json_put_bool(out, "failed", call->failed);
    answer_put_value(answer, "why", call, unknown ? call->value : none, none, out);
    if (answer->stable) {
        json_put_string(out, "caller", call->parent ? call->parent->function->name : NULL);
    } else {
        json_add_key(out, "duration");
        if (call->has_duration)
            json_add_seconds(out, call->duration);
        else
            buf_add_text(out, "null");
        answer_put_place(call, out);
        answer_put_value(answer, "parent", call, call_parent_id(call), none, out);
    }
    answer_put_value(answer, "tag", call, call->tag, call->literal, out);
    buf_add_char(out, '}');
}

// Whether the match at this position goes on the page. Offer them in order.
static bool page_takes(struct listing *listing, struct position position) {
    const struct position *cursor = &listing->cursor;
    int order = COMPARE(position.run, cursor->run)
                    ?: COMPARE(position.part, cursor->part) ?: COMPARE(position.call, cursor->call);
    if (order < 0 || listing->has_next)
        return false;
    listing->has_next = listing->options->limit && listing->returned == listing->options->limit;
    listing->next = position;
    return !listing->has_next;
}

static void add_to_page(struct listing *listing, struct slice json) {
    listing->returned++;
    listing->error = listing->error ?: spool_add(&listing->spool, &listing->page, json);
}

static void add_to_tail(struct listing *listing, const struct traced_call *call, uint64_t index) {
    size_t slot = listing->matched % listing->options->tail;
    if (slot == listing->tail.count)
        VEC_PUSH(&listing->tail, (struct candidate){0});
    listing->tail.items[slot].position = listing->current;
    render(listing, call, index, &listing->tail.items[slot].json);
}

static void page_from_tail(struct listing *listing) {
    for (size_t i = 0; i < listing->tail.count; i++) {
        const struct candidate *candidate =
            &listing->tail.items[(listing->matched + i) % listing->tail.count];
        if (page_takes(listing, candidate->position))
            add_to_page(listing, buf_slice(&candidate->json));
    }
}

static void add_to_series(struct listing *listing, const struct traced_call *call) {
    struct buf *json = &listing->json;
    render(listing, call, 0, json);
    const struct lane *lane = lanes_get_for_call(&listing->lanes, call);
    if (lane->index == listing->series.count)
        VEC_PUSH(&listing->series,
                 (struct series){.first_hash = XXH3_64bits(json->data, json->length),
                                 .is_main = lane_is_main(lane)});
    struct series *series = &listing->series.items[lane->index];
    series->hash = XXH3_64bits_withSeed(json->data, json->length, series->hash);
    listing->error = spool_add(&listing->spool, &series->records, buf_slice(json));
}

// Orders lanes by their calls and not by time, so that the order is the same in every run.
static int compare_series(const void *left, const void *right) {
    const struct series *a = left, *b = right;
    return COMPARE(b->is_main, a->is_main)
               ?: COMPARE(a->first_hash, b->first_hash) ?: COMPARE(a->hash, b->hash);
}

static void offer_stable(void *context, struct slice json) {
    struct listing *listing = context;
    uint64_t tail = listing->options->tail;
    if ((!tail || listing->matched - listing->current.call <= tail) &&
        page_takes(listing, listing->current))
        add_to_page(listing, json);
    listing->current.call++;
}

static struct error *page_from_series(struct listing *listing) {
    VEC_SORT(&listing->series, compare_series);
    listing->current = (struct position){0};
    VEC_FOREACH (series, &listing->series)
        TRY(spool_each(&listing->spool, &series->records, offer_stable, listing));
    return NULL;
}

static void add_match(struct listing *listing, const struct traced_call *call, uint64_t index) {
    if (listing->options->stable) {
        add_to_series(listing, call);
    } else if (listing->options->tail) {
        add_to_tail(listing, call, index);
    } else if (page_takes(listing, listing->current)) {
        render(listing, call, index, &listing->json);
        add_to_page(listing, buf_slice(&listing->json));
    }
    listing->matched++;
}

static struct error *collect(struct listing *listing, struct walk *walk) {
    const struct run_facts *facts = walk_facts(walk);
    for (const struct walk_step *step; !listing->error && (step = walk_next(walk));) {
        if (step->kind == WALK_LINE && step->record->kind == RECORD_META)
            listing->current = (struct position){facts->runs, facts->part, 0};
        if (step->kind != WALK_EXIT)
            continue;
        if (step->call->outcome == OUTCOME_IN_FLIGHT) {
            answer_add_in_flight(&listing->answer, step->call);
            continue;
        }
        if (step->selected)
            add_match(listing, step->call, facts->calls - 1);
        listing->current.call++;
    }
    TRY(walk_take_error(walk));
    page_from_tail(listing);
    TRY(page_from_series(listing));
    return TAKE(listing->error);
}

static void write_record(void *context, struct slice json) {
    struct output *out = context;
    answer_begin_item(&out->buf);
    buf_add(&out->buf, json.data, json.length);
    output_commit(out);
}

struct error *report_trace(struct walk *walk, const struct trace_options *options,
                           struct output *out) {
    AUTO(listing_deinit)
    struct listing listing = {.options = options, .answer.stable = options->stable};
    if (options->cursor)
        TRY(parse_cursor(&listing, options->cursor));
    TRY(collect(&listing, walk));

    AUTO_FREE char *next = listing.has_next ? format_cursor(&listing, listing.next) : NULL;
    answer_put_start(&listing.answer, walk_facts(walk), &out->buf);
    // The words hold times and counts, which would make two like runs print differently.
    if (options->stable)
        omissions_notify(out->notices, walk_facts(walk));
    json_put_u64(&out->buf, "matched", listing.matched);
    json_put_u64(&out->buf, "returned", listing.returned);
    json_put_string(&out->buf, "next_cursor", next);
    answer_put_in_flight(&listing.answer, &out->buf);
    buf_add_text(&out->buf, ",\"records\":[");
    TRY(spool_each(&listing.spool, &listing.page, write_record, out));
    buf_add_text(&out->buf, "\n]}\n");
    return NULL;
}
