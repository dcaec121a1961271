#include "query/filter.h"

#include <regex.h>

#include "base/order.h"
#include "base/text.h"
#include "base/units.h"
#include "format/name_pattern.h"

// Text to look for.
struct pattern {
    const char *text; // NULL if there is none
    bool any_case, is_regex;
    regex_t regex;
};

// A --function. It matches as text, and also as it does when recording.
struct function_pattern {
    struct pattern pattern;
    const char *object; // or NULL
    const char *name, *glob;
};

// One end of the window of time.
struct bound {
    bool given, from_origin;
    uint64_t time;
};

enum verdict {
    UNJUDGED,
    ACCEPTED,
    REJECTED,
};

typedef VEC(char) verdict_list; // an `enum verdict` for each function's index

struct filter {
    struct filter_options options;
    VEC(struct function_pattern) functions;
    struct pattern contains;
    struct bound since, until;
    uint64_t tid; // what --thread says if it is a bare number, else 0
    verdict_list by_function, by_frame_function;
    struct buf text;
    struct arena arena;
};

static struct error *pattern_init(struct pattern *pattern, const char *text, bool regex,
                                  bool any_case) {
    *pattern = (struct pattern){.text = text, .any_case = any_case};
    if (!text || !regex)
        return NULL;
    int code =
        regcomp(&pattern->regex, text, REG_EXTENDED | REG_NOSUB | (any_case ? REG_ICASE : 0));
    if (code) {
        char reason[128];
        regerror(code, &pattern->regex, reason, sizeof reason);
        return error_create("'%s' is not a regular expression: %s", text, reason);
    }
    pattern->is_regex = true;
    return NULL;
}

static void pattern_deinit(struct pattern *pattern) {
    if (pattern->is_regex)
        regfree(&pattern->regex);
}

// A NUL follows the text, which may hold others.
static bool pattern_matches(const struct pattern *pattern, struct slice text) {
    if (pattern->is_regex) {
        regmatch_t range = {0, (regoff_t)text.length};
        return regexec(&pattern->regex, text.data, 1, &range, REG_STARTEND) == 0;
    }
    if (pattern->any_case)
        return strcasestr(text.data, pattern->text);
    return memmem(text.data, text.length, pattern->text, strlen(pattern->text));
}

static struct error *parse_bound(const char *option, const char *text, struct bound *bound) {
    bound->given = text;
    if (!text || json_scan_time_text(slice_of(text), &bound->time))
        return NULL;
    bound->from_origin = true;
    AUTO(error_destroyp) struct error *error = parse_time(text, &bound->time);
    if (!error)
        return NULL;
    return error_hint(error_create("%s: '%s' is not a time", option, text),
                      "write a time since the run began (1.5, 250ms), or a date and time in UTC "
                      "(2026-12-25T08:41:26.5Z)");
}

static struct error *add_function_pattern(struct filter *filter, const char *text) {
    const char *colon = name_find_separator(text);
    struct function_pattern added = {.name = colon ? colon + 1 : text};
    TRY(pattern_init(&added.pattern, text, filter->options.regex, true));
    if (colon)
        added.object = arena_string_n(&filter->arena, text, colon - text);
    added.glob = name_make_glob(&filter->arena, added.name);
    VEC_PUSH(&filter->functions, added);
    return NULL;
}

struct error *filter_create(const struct filter_options *options, struct filter **result) {
    AUTO(filter_destroyp) struct filter *filter = NEW(struct filter);
    filter->options = *options;
    for (size_t i = 0; i < options->functions.count; i++)
        TRY(add_function_pattern(filter, options->functions.items[i]));
    TRY(pattern_init(&filter->contains, options->contains, options->regex, false));
    TRY(parse_bound("--since", options->since, &filter->since));
    TRY(parse_bound("--until", options->until, &filter->until));
    if (options->since && options->until && filter->since.time > filter->until.time &&
        filter->since.from_origin == filter->until.from_origin)
        return error_create("--since %s is after --until %s", options->since, options->until);
    if (options->thread)
        error_destroy(parse_count(options->thread, &filter->tid));
    *result = TAKE(filter);
    return NULL;
}

void filter_destroy(struct filter *filter) {
    if (!filter)
        return;
    VEC_FOREACH (function, &filter->functions)
        pattern_deinit(&function->pattern);
    vec_deinit(&filter->functions);
    arena_deinit(&filter->arena);
    pattern_deinit(&filter->contains);
    vec_deinit(&filter->by_function);
    vec_deinit(&filter->by_frame_function);
    buf_deinit(&filter->text);
    free(filter);
}

bool filter_selects_all(const struct filter *filter) {
    return !filter->options.functions.count && filter_is_by_function(filter);
}

bool filter_is_by_function(const struct filter *filter) {
    const struct filter_options *options = &filter->options;
    return !options->contains && !options->thread && !options->tag && !options->outcome &&
           !options->min_duration && !filter_has_window(filter);
}

bool filter_has_window(const struct filter *filter) {
    return filter->since.given || filter->until.given;
}

static struct slice text_of(struct filter *filter, struct slice value) {
    filter->text.length = 0;
    json_scan_add_text(&filter->text, value);
    buf_text(&filter->text);
    return buf_slice(&filter->text);
}

static bool is_in_object(const char *object, const struct traced_function *function) {
    return function->file && name_is_library(basename(object), basename(function->file));
}

static bool function_matches(const struct function_pattern *wanted,
                             const struct traced_function *function) {
    const struct pattern *pattern = &wanted->pattern;
    if (pattern_matches(pattern, slice_of(function->name)) ||
        (strchr(pattern->text, '#') && pattern_matches(pattern, slice_of(function->label))))
        return true;
    if (pattern->is_regex || (wanted->object && !is_in_object(wanted->object, function)))
        return false;
    return (function->symbol && text_equal(function->symbol, wanted->name)) ||
           name_match(wanted->name, wanted->glob, function->name) != MATCH_NONE;
}

static bool any_pattern_matches(const struct filter *filter,
                                const struct traced_function *function) {
    VEC_FOREACH (wanted, &filter->functions)
        if (function_matches(wanted, function))
            return true;
    return false;
}

static bool selects_function(struct filter *filter, verdict_list *verdicts,
                             const struct traced_function *function) {
    if (!filter->functions.count)
        return true;
    while (verdicts->count <= function->index)
        VEC_PUSH(verdicts, UNJUDGED);
    char *verdict = &verdicts->items[function->index];
    if (*verdict == UNJUDGED)
        *verdict = any_pattern_matches(filter, function) ? ACCEPTED : REJECTED;
    return *verdict == ACCEPTED;
}

bool filter_selects_function(struct filter *filter, const struct traced_function *function) {
    return selects_function(filter, &filter->by_function, function);
}

// In the value's JSON, or in the text of any one value inside it.
static bool value_contains(struct filter *filter, struct slice value) {
    if (!value.length)
        return false;
    if (pattern_matches(&filter->contains, text_of(filter, value)))
        return true;
    // Plain text that is not in the value's JSON can't be in one of its items either, unless the
    // JSON has escapes. A regular expression can, through its anchors.
    if (!filter->contains.is_regex && !memchr(filter->text.data, '\\', filter->text.length))
        return false;
    for (struct json_scan_items item = json_scan_items(value); json_scan_next(&item);)
        if (value_contains(filter, item.value))
            return true;
    return false;
}

static bool selects_outcome(enum outcome_filter wanted, const struct traced_call *call) {
    switch (wanted) {
    case ONLY_RESULT:
        return call->outcome == OUTCOME_RESULT;
    case ONLY_RAISED:
        return call->outcome == OUTCOME_RAISED;
    case ONLY_FAILED:
        return call->failed;
    case ONLY_UNKNOWN:
        return call->outcome == OUTCOME_UNKNOWN;
    default:
        return true;
    }
}

static bool selects_thread(const struct filter *filter, const struct traced_thread *thread) {
    const char *wanted = filter->options.thread;
    return !wanted || text_equal(thread->label, wanted) ||
           (filter->tid && thread->tid == filter->tid) ||
           (thread->name && text_equal(thread->name, wanted));
}

static bool selects_tag(struct filter *filter, struct slice tag) {
    const char *wanted = filter->options.tag;
    return !wanted || (tag.length && json_scan_same(text_of(filter, tag), slice_of(wanted)));
}

static uint64_t time_of(const struct bound *bound, uint64_t origin) {
    uint64_t time;
    bool overflows = __builtin_add_overflow(bound->time, bound->from_origin ? origin : 0, &time);
    return overflows ? UINT64_MAX : time;
}

static bool overlaps_window(const struct filter *filter, uint64_t start, uint64_t end,
                            uint64_t origin) {
    return (!filter->since.given || end >= time_of(&filter->since, origin)) &&
           (!filter->until.given || start <= time_of(&filter->until, origin));
}

bool filter_selects_call(struct filter *filter, const struct traced_call *call, uint64_t origin) {
    return call->duration >= filter->options.min_duration &&
           selects_outcome(filter->options.outcome, call) &&
           filter_selects_function(filter, call->function) &&
           overlaps_window(filter, call->start, call->start + call->duration, origin) &&
           selects_thread(filter, call->thread) && selects_tag(filter, call->tag) &&
           (!filter->contains.text || value_contains(filter, call->args) ||
            value_contains(filter, call->kwargs) || value_contains(filter, call->value) ||
            value_contains(filter, call->error) || value_contains(filter, call->outputs) ||
            value_contains(filter, call->error_number));
}

bool filter_selects_line(struct filter *filter, const struct record *record,
                         const struct traced_thread *thread, uint64_t origin) {
    uint64_t end = record->time;
    bool is_goroutine = record->kind == RECORD_STACK && record->goroutine;
    if (record->kind == RECORD_GAP)
        end = record->has_duration ? end + record->duration : UINT64_MAX;
    return (!record->time || overlaps_window(filter, record->time, end, origin)) &&
           (thread ? selects_thread(filter, thread) : !is_goroutine || !filter->options.thread) &&
           ((record->kind != RECORD_MARK && !is_goroutine) || selects_tag(filter, record->tag));
}

bool filter_selects_mark(struct filter *filter, const struct record *mark) {
    if (filter->options.outcome || filter->options.min_duration)
        return false;
    if (filter->functions.count) {
        const char *name = text_of(filter, json_scan_member(mark->line, KEY_NAME)).data;
        if (!any_pattern_matches(filter, &(struct traced_function){.name = name, .label = name}))
            return false;
    }
    return !filter->contains.text || value_contains(filter, mark->args) ||
           value_contains(filter, mark->kwargs);
}

bool filter_judges_calls(const struct filter *filter) {
    const struct filter_options *options = &filter->options;
    return options->functions.count || options->contains || options->outcome ||
           options->min_duration;
}

bool filter_selects_sample(struct filter *filter, struct sample *sample,
                           const struct traced_thread *thread, uint64_t origin) {
    // A sample and a sum of waits stand for time that is not in one piece.
    bool is_interval = sample->activity != ACTIVITY_RUNNING && sample->count == 1;
    uint64_t end = sample->start + (is_interval ? sample->duration : 0);
    if (!overlaps_window(filter, sample->start, end, origin) || !selects_thread(filter, thread) ||
        !selects_tag(filter, sample->tag))
        return false;
    if (filter->since.given)
        sample->start = MAX(sample->start, time_of(&filter->since, origin));
    if (filter->until.given)
        end = MIN(end, time_of(&filter->until, origin));
    if (is_interval)
        sample->duration = end - MIN(sample->start, end);
    return true;
}

bool filter_selects_stack(struct filter *filter, const struct traced_stack *stack) {
    if (filter->options.outcome || filter->options.min_duration || filter->contains.text)
        return false;
    for (; stack; stack = stack->caller)
        if (selects_function(filter, &filter->by_frame_function, stack->frame->function))
            return true;
    return false;
}
