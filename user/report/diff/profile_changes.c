#include "report/diff/profile_changes.h"

#include <math.h>

#include "base/json.h"
#include "base/order.h"
#include "base/units.h"
#include "query/profile/hotspots.h"
#include "query/profile/waiting.h"
#include "report/data/answer.h"

enum {
    NAME_WIDTH = 200,
    SHOWN = 10,           // each way
    LEAST_PERCENT = 1,    // of the larger run's time of that kind
    LEAST_DEVIATIONS = 2, // of what chance does to a count of samples
    WAIT_SHARE = 5,       // a wait must change by this part of itself
};

void profile_changes_deinit(struct profile_changes *changes) {
    vec_deinit(&changes->all);
    text_map_deinit(&changes->by_name);
    arena_deinit(&changes->arena);
}

static struct profile_change *change_named(struct profile_changes *changes, bool is_wait,
                                           const char *name) {
    AUTO_FREE char *key = str_format("%d%s", is_wait, name);
    struct profile_change *change = text_map_get(&changes->by_name, key, strlen(key));
    if (!change) {
        change = ARENA_NEW(&changes->arena, struct profile_change);
        change->name = text_map_put(&changes->by_name, key, strlen(key), change) + 1;
        change->is_wait = is_wait;
        VEC_PUSH(&changes->all, change);
    }
    return change;
}

static struct error *add_run(struct profile_changes *changes, struct walk *walk, int side) {
    AUTO(profile_deinit) struct profile profile = {0};
    AUTO(hotspots_deinit) struct hotspots hotspots = {0};
    AUTO(waiting_deinit) struct waiting waiting = {0};
    AUTO(buf_deinit) struct buf name = {0};
    TRY(profile_read_again(&profile, walk));
    hotspots_find(&hotspots, &profile);
    waiting_find(&waiting, &profile,
                 (struct waiting_options){.set_idle_apart = !walk_judges_calls(walk)});
    changes->running[side] = profile.time[ACTIVITY_RUNNING];
    changes->waiting[side] = waiting.time;
    VEC_FOREACH (hotspot, &hotspots.all) {
        name.length = 0;
        hotspot_describe_name(&name, *hotspot, NAME_WIDTH);
        struct profile_change *change = change_named(changes, false, buf_text(&name));
        change->time[side] += (*hotspot)->self;
        change->samples[side] += (*hotspot)->samples;
    }
    VEC_FOREACH (cause, &waiting.causes) {
        struct profile_change *change = change_named(changes, true, (*cause)->text);
        change->time[side] += (*cause)->time;
        change->busy = true;
    }
    // A thread that is idle in only one of the runs still waited in both.
    VEC_FOREACH (cause, &waiting.idle)
        change_named(changes, true, (*cause)->text)->time[side] += (*cause)->time;
    return NULL;
}

static double growth(const struct profile_change *change) {
    return (double)change->time[1] - (double)change->time[0];
}

// A count of n samples varies by about the square root of n.
static double chance_variation(const struct profile_change *change) {
    double variance = 0;
    for (int side = 0; side < 2; side++)
        if (change->samples[side])
            variance += pow((double)change->time[side], 2) / (double)change->samples[side];
    return sqrt(variance);
}

static bool stands_out(const struct profile_changes *changes, const struct profile_change *change) {
    const uint64_t *wholes = change->is_wait ? changes->waiting : changes->running;
    double size = fabs(growth(change));
    if (size < MILLISECOND || 100 * size < LEAST_PERCENT * (double)MAX(wholes[0], wholes[1]))
        return false;
    if (change->is_wait)
        return change->busy && WAIT_SHARE * size >= (double)MAX(change->time[0], change->time[1]);
    return size > LEAST_DEVIATIONS * chance_variation(change);
}

static int by_growth(const void *left, const void *right) {
    const struct profile_change *a = *(struct profile_change *const *)left;
    const struct profile_change *b = *(struct profile_change *const *)right;
    return COMPARE(growth(b), growth(a)) ?: strcmp(a->name, b->name);
}

struct error *profile_changes_find(struct profile_changes *changes, struct walk *const walks[2]) {
    for (int side = 0; side < 2; side++)
        changes->sampled[side] =
            walk_facts(walks[side])->samples || walk_facts(walks[side])->sample_hz;
    if (!changes->sampled[0] || !changes->sampled[1])
        return NULL;
    for (int side = 0; side < 2; side++)
        TRY(add_run(changes, walks[side], side));
    size_t kept = 0;
    VEC_FOREACH (change, &changes->all)
        if (stands_out(changes, *change))
            changes->all.items[kept++] = *change;
    changes->all.count = kept;
    VEC_SORT(&changes->all, by_growth);
    return NULL;
}

static void print_change(const struct profile_change *change, struct output *out) {
    bool grew = growth(change) > 0;
    AUTO_FREE char *size =
        str_format("%c%s", grew ? '+' : '-', format_duration((uint64_t)fabs(growth(change))).text);
    output_styled(out, grew ? STYLE_BAD : STYLE_GOOD, "%10s", size);
    for (int side = 0; side < 2; side++)
        buf_printf(&out->buf, " %8s",
                   change->time[side] ? format_duration(change->time[side]).text : "-");
    buf_printf(&out->buf, "  %s %s\n", change->is_wait ? "waiting" : "on CPU in", change->name);
}

void profile_changes_print(const struct profile_changes *changes, struct output *out) {
    if (changes->sampled[0] != changes->sampled[1])
        output_heading(out, "Only %c has samples, so the profiles are not compared",
                       changes->sampled[0] ? 'A' : 'B');
    if (!changes->sampled[0] || !changes->sampled[1])
        return;
    output_heading(
        out, "On CPU: %s in A, %s in B. Waiting: %s in A, %s in B",
        format_duration(changes->running[0]).text, format_duration(changes->running[1]).text,
        format_duration(changes->waiting[0]).text, format_duration(changes->waiting[1]).text);
    size_t count = changes->all.count, shown = 0;
    if (!count) {
        buf_add_text(&out->buf, "  no function or wait changed by more than chance would\n");
        return;
    }
    output_styled(out, STYLE_FAINT, "%10s %8s %8s  %s\n", "change", "in A", "in B", "where");
    for (size_t i = 0; i < count; i++) {
        if (growth(changes->all.items[i]) > 0 ? i >= SHOWN : i + SHOWN < count)
            continue;
        print_change(changes->all.items[i], out);
        shown++;
    }
    if (shown < count)
        buf_printf(&out->buf, "  … and %s smaller: --json has all\n",
                   format_count(count - shown).text);
}

void profile_changes_put(const struct profile_changes *changes, struct buf *out) {
    if (!changes->sampled[0] || !changes->sampled[1])
        return;
    buf_add_text(out, ",\"profile\":{");
    for (int side = 0; side < 2; side++) {
        json_add_key(out, side ? "b" : "a");
        buf_add_char(out, '{');
        answer_put_seconds(out, "cpu", changes->running[side]);
        answer_put_seconds(out, "waiting", changes->waiting[side]);
        buf_add_char(out, '}');
    }
    buf_add_text(out, ",\"changes\":[");
    VEC_FOREACH (change, &changes->all) {
        answer_begin_item(out);
        buf_add_char(out, '{');
        json_put_string(out, "kind", (*change)->is_wait ? "waiting" : "cpu");
        json_put_string(out, "name", (*change)->name);
        answer_put_seconds(out, "a", (*change)->time[0]);
        answer_put_seconds(out, "b", (*change)->time[1]);
        buf_add_char(out, '}');
    }
    buf_add_text(out, "]}");
}
