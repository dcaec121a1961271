#include "report/text/stuck.h"

#include "base/order.h"
#include "base/text.h"
#include "base/units.h"
#include "query/describe.h"
#include "query/lanes.h"

enum {
    CALLS_KEPT = 6,  // of each lane, innermost first
    CALL_LINES = 14, // for all lanes together
    LANES_SHOWN = 6,
    FRAMES_SHOWN = 7,
    STACKS_SHOWN = 4,
    HANGS_SHOWN = 3,
    NAME_WIDTH = 60,
};

// A lane with calls that never returned.
struct open_lane {
    const struct lane *lane;
    const struct traced_function *innermost;
    uint64_t innermost_duration;
    char *calls[CALLS_KEPT];
    uint64_t count;
    char *blocked; // what a `hang` line said, or NULL
    const char *signal;
};

// Threads that were in the same place at attach.
struct stack {
    char *place;
    const struct traced_thread *first;
    uint64_t threads;
};

struct stuck {
    struct lanes lanes;
    VEC(struct open_lane) open; // by lane
    uint64_t open_calls;
    struct map signals; // names, by thread index
    VEC(struct stack) stacks;
    uint64_t other_stacks;
    char *hangs[HANGS_SHOWN]; // that ended after all
    uint64_t hang_count;
};

struct stuck *stuck_create(void) {
    return NEW(struct stuck);
}

void stuck_destroy(struct stuck *stuck) {
    if (!stuck)
        return;
    VEC_FOREACH (open, &stuck->open) {
        for (size_t i = 0; i < CALLS_KEPT; i++)
            free(open->calls[i]);
        free(open->blocked);
    }
    MAP_FOREACH (slot, &stuck->signals)
        free(slot->value);
    VEC_FOREACH (stack, &stuck->stacks)
        free(stack->place);
    for (size_t i = 0; i < HANGS_SHOWN; i++)
        free(stuck->hangs[i]);
    lanes_deinit(&stuck->lanes);
    vec_deinit(&stuck->open);
    map_deinit(&stuck->signals);
    vec_deinit(&stuck->stacks);
    free(stuck);
}

static void add_frame(struct buf *out, struct slice frame) {
    struct slice name = json_scan_member(frame, KEY_FN);
    AUTO(buf_deinit) struct buf source = {0};
    json_scan_add_text(&source, json_scan_member(frame, KEY_SRC));
    uint64_t line = 0;
    json_scan_u64(json_scan_member(frame, KEY_LINE), &line);
    describe_text(out, name.length ? name : json_scan_member(frame, KEY_PC), NAME_WIDTH);
    if (source.length) {
        buf_add_text(out, " (");
        describe_source(out, buf_text(&source), line);
        buf_add_char(out, ')');
    }
}

// "blocked in futex: pthread_mutex_lock < take (bank.c:12) < main (bank.c:40)"
static char *describe_place(const struct record *record) {
    struct buf out = {0};
    struct slice syscall = json_scan_member(record->line, KEY_SYSCALL);
    if (syscall.length) {
        buf_add_text(&out, "blocked in ");
        describe_text(&out, syscall, NAME_WIDTH);
    }
    int shown = 0;
    for (struct json_scan_items frame = json_scan_items(json_scan_member(record->line, KEY_FRAMES));
         json_scan_next(&frame); shown++) {
        buf_add_text(&out, shown ? " < " : syscall.length ? ": " : "at ");
        if (shown == FRAMES_SHOWN) {
            buf_add_text(&out, "…");
            break;
        }
        add_frame(&out, frame.value);
    }
    return buf_take(&out);
}

static void add_stack(struct stuck *stuck, const struct walk_step *step) {
    AUTO_FREE char *place = describe_place(step->record);
    VEC_FOREACH (stack, &stuck->stacks) {
        if (text_equal(stack->place, place)) {
            stack->threads++;
            return;
        }
    }
    if (stuck->stacks.count < STACKS_SHOWN)
        VEC_PUSH(&stuck->stacks, (struct stack){TAKE(place), step->thread, 1});
    else
        stuck->other_stacks++;
}

static void add_signal(struct stuck *stuck, const struct walk_step *step) {
    struct buf name = {0};
    describe_text(&name, json_scan_member(step->record->line, KEY_SIG), NAME_WIDTH);
    free(map_remove(&stuck->signals, step->thread->index));
    map_put(&stuck->signals, step->thread->index, buf_take(&name));
}

static void add_line(struct stuck *stuck, const struct walk_step *step) {
    const struct record *record = step->record;
    if (record->kind == RECORD_HANG && step->call) {
        free(step->call->user);
        step->call->user = describe_place(record);
    } else if (record->kind == RECORD_STACK && step->thread && step->selected) {
        add_stack(stuck, step);
    } else if (record->kind == RECORD_PROC && step->thread &&
               json_scan_equals(json_scan_member(record->line, KEY_EV), EV_SIGNAL)) {
        add_signal(stuck, step);
    }
}

static char *describe_open_call(const struct traced_call *call) {
    struct buf out = {0};
    buf_printf(&out, "%8s  ", format_duration(call->duration).text);
    describe_call(&out, call, TEXT_CALL_WIDTH);
    if (function_shows_registers(call->function))
        buf_add_text(&out, RAW_REGISTERS_NOTE);
    describe_reference(&out, call);
    return buf_take(&out);
}

// They come innermost first.
static void add_open_call(struct stuck *stuck, const struct traced_call *call, char **blocked) {
    const struct lane *lane = lanes_get(&stuck->lanes, call->thread, call->goroutine);
    if (lane->index == stuck->open.count)
        VEC_PUSH(&stuck->open, (struct open_lane){
                                   .lane = lane,
                                   .innermost = call->function,
                                   .innermost_duration = call->duration,
                                   .signal = map_get(&stuck->signals, call->thread->index),
                               });
    struct open_lane *open = &stuck->open.items[lane->index];
    // Only the innermost call's `hang` line still holds: if an outer call was blocked, the thread
    // has gone on to make calls since.
    if (!open->count && *blocked && **blocked)
        open->blocked = TAKE(*blocked);
    if (open->count < CALLS_KEPT)
        open->calls[open->count] = describe_open_call(call);
    open->count++;
    stuck->open_calls++;
}

static void add_ended_hang(struct stuck *stuck, const struct traced_call *call,
                           const char *blocked) {
    if (stuck->hang_count < HANGS_SHOWN) {
        AUTO_FREE char *line = describe_open_call(call);
        stuck->hangs[stuck->hang_count] =
            *blocked ? str_format("%s\n%12swas %s", line, "", blocked) : TAKE(line);
    }
    stuck->hang_count++;
}

void stuck_add(struct stuck *stuck, const struct walk_step *step) {
    if (step->kind == WALK_LINE) {
        add_line(stuck, step);
        return;
    }
    AUTO_FREE char *blocked = TAKE(step->call->user);
    if (step->selected && step->call->outcome == OUTCOME_IN_FLIGHT)
        add_open_call(stuck, step->call, &blocked);
    else if (step->selected && blocked)
        add_ended_hang(stuck, step->call, blocked);
}

// A crash first, then a reported hang, then the longest wait.
static int compare_lanes(const void *left, const void *right) {
    const struct open_lane *a = left, *b = right;
    return COMPARE(!a->signal, !b->signal)
               ?: COMPARE(!a->blocked, !b->blocked)
                      ?: COMPARE(b->innermost_duration, a->innermost_duration)
                             ?: COMPARE(b->lane->index, a->lane->index);
}

static void print_lane(const struct open_lane *open, uint64_t most_calls, struct output *out) {
    buf_add_text(&out->buf, "  ");
    lane_describe(&out->buf, open->lane);
    if (open->signal)
        output_styled(out, STYLE_BAD, " got %s", open->signal);
    if (open->blocked)
        output_styled(out, STYLE_WARNING, " %s", open->blocked);
    buf_add_char(&out->buf, '\n');
    uint64_t shown = 0;
    for (; shown < open->count && shown < most_calls && shown < CALLS_KEPT; shown++)
        buf_printf(&out->buf, "  %s\n", open->calls[shown]);
    if (shown < open->count)
        buf_printf(&out->buf, "%12s… and %s\n", "",
                   describe_count(open->count - shown, "more caller").text);
}

// Names the innermost function of the first few lanes that are not shown.
static void print_other_lanes(const struct stuck *stuck, struct output *out) {
    const struct traced_function *named[LANES_SHOWN];
    size_t count = 0;
    buf_printf(&out->buf, "  … and %s, in ",
               describe_count(stuck->open.count - LANES_SHOWN, "more thread").text);
    for (size_t i = LANES_SHOWN; i < stuck->open.count && count < ARRAY_SIZE(named); i++) {
        const struct traced_function *function = stuck->open.items[i].innermost;
        size_t seen = 0;
        while (seen < count && named[seen] != function)
            seen++;
        if (seen < count)
            continue;
        buf_add_text(&out->buf, count ? ", " : "");
        describe_name(&out->buf, function->label, NAME_WIDTH);
        named[count++] = function;
    }
    buf_add_text(&out->buf, count == ARRAY_SIZE(named) ? ", …\n" : "\n");
}

static void print_open_calls(struct stuck *stuck, bool recording, struct output *out) {
    output_heading(out, "%s: %s, innermost first",
                   recording ? "Not yet returned" : "Never returned",
                   describe_count(stuck->open_calls, "call").text);
    VEC_SORT(&stuck->open, compare_lanes);
    size_t shown = MIN(stuck->open.count, LANES_SHOWN);
    for (size_t i = 0; i < shown; i++)
        print_lane(&stuck->open.items[i], CALL_LINES / shown, out);
    if (shown < stuck->open.count)
        print_other_lanes(stuck, out);
}

static void print_stacks(const struct stuck *stuck, struct output *out) {
    output_heading(out, "Where threads were at attach");
    VEC_FOREACH (stack, &stuck->stacks) {
        buf_add_text(&out->buf, "  ");
        describe_thread(&out->buf, stack->first);
        if (stack->threads > 1)
            buf_printf(&out->buf, " and %s more", format_count(stack->threads - 1).text);
        buf_printf(&out->buf, " %s\n", stack->place);
    }
    if (stuck->other_stacks)
        buf_printf(&out->buf, "  … and %s\n",
                   describe_count(stuck->other_stacks, "more thread").text);
}

static void print_ended_hangs(const struct stuck *stuck, struct output *out) {
    output_heading(out, "Hung, then ended: %s", describe_count(stuck->hang_count, "call").text);
    for (size_t i = 0; i < HANGS_SHOWN && i < stuck->hang_count; i++)
        buf_printf(&out->buf, "  %s\n", stuck->hangs[i]);
}

void stuck_print(struct stuck *stuck, const struct run_facts *facts, struct output *out) {
    if (stuck->open.count)
        print_open_calls(stuck, facts->recording, out);
    if (stuck->stacks.count)
        print_stacks(stuck, out);
    if (stuck->hang_count)
        print_ended_hangs(stuck, out);
}
