#include "query/run_index.h"

#include <inttypes.h>

#include "base/order.h"
#include "base/text.h"

void run_index_deinit(struct run_index *run_index) {
    totals_index_deinit(&run_index->totals);
    vec_deinit(&run_index->facts.filters);
    text_map_deinit(&run_index->filters);
    vec_deinit(&run_index->facts.muted);
    vec_deinit(&run_index->facts.unprobed);
    text_map_deinit(&run_index->unprobed);
    vec_deinit(&run_index->facts.functions);
    vec_deinit(&run_index->facts.threads);
    vec_deinit(&run_index->facts.processes);
    arena_deinit(&run_index->arena);
    buf_deinit(&run_index->scratch);
    text_map_deinit(&run_index->functions);
    text_map_deinit(&run_index->async_functions);
    text_map_deinit(&run_index->threads);
    text_map_deinit(&run_index->outsiders);
    map_deinit(&run_index->alternatives);
    map_deinit(&run_index->processes);
}

void run_index_restart(struct run_index *run_index) {
    struct run_facts *facts = &run_index->facts;
    VEC_FOREACH (muted, &facts->muted)
        facts->functions.items[muted->function->index]->muted = false;
    totals_index_deinit(&run_index->totals);
    vec_deinit(&facts->unprobed);
    text_map_deinit(&run_index->unprobed);
    *facts = (struct run_facts){
        .path = facts->path,
        .recording = facts->recording,
        .filters = facts->filters,
        .muted = facts->muted,
        .functions = facts->functions,
        .threads = facts->threads,
        .processes = facts->processes,
    };
    facts->muted.count = 0;
    run_index->paused_since = 0;
}

// The value's text, valid until the next call. A NUL in it is spelled out.
static const char *text_of(struct run_index *run_index, struct slice value) {
    struct buf *text = &run_index->scratch;
    text->length = 0;
    json_scan_add_text(text, value);
    if (strlen(buf_text(text)) < text->length) {
        AUTO(buf_deinit) struct buf raw = *text;
        *text = (struct buf){0};
        text_add_printable(text, buf_slice(&raw));
    }
    return buf_text(text);
}

// Sets `*field` to the member's text, if the line has that member.
static void keep_text(struct run_index *run_index, const struct record *record, const char *key,
                      const char **field) {
    struct slice value = json_scan_member(record->line, key);
    if (json_scan_type(value) != JSON_SCAN_STRING)
        return;
    const char *text = text_of(run_index, value);
    if (!*field || !text_equal(*field, text))
        *field = arena_string(&run_index->arena, text);
}

// The text's slot in a small cache of recent names, which saves most lookups in the full table.
static struct cached_name *recent_slot(struct cached_name *recent, struct slice text) {
    uint64_t head = 0, tail = 0;
    if (text.length >= sizeof head) {
        memcpy(&head, text.data, sizeof head);
        memcpy(&tail, text.data + text.length - sizeof tail, sizeof tail);
    } else {
        for (size_t i = 0; i < text.length; i++)
            head = head << 8 | (unsigned char)text.data[i];
    }
    uint64_t hash = (head * 0xff51afd7ed558ccdULL + tail + text.length) * 0x9e3779b97f4a7c15ULL;
    return &recent[hash / (UINT64_MAX / RUN_INDEX_RECENT + 1)];
}

// The name between quotes, with nothing escaped.
static struct slice quoted(struct run_index *run_index, const char *name) {
    return slice_of(arena_format(&run_index->arena, "\"%s\"", name));
}

// What a table of names holds.
struct named {
    void *item;
    struct slice plain_spelling;
};

static void *look_up(struct run_index *run_index, struct text_map *table,
                     struct cached_name *recent, struct slice value,
                     void *(*add)(struct run_index *, const char *name)) {
    struct cached_name *slot = recent_slot(recent, value);
    if (slot->named && json_scan_same(slot->text, value))
        return slot->named;
    const char *name = text_of(run_index, value);
    size_t length = strlen(name);
    struct named *named = text_map_get(table, name, length);
    if (!named) {
        named = ARENA_NEW(&run_index->arena, struct named);
        name = text_map_put(table, name, length, named);
        *named = (struct named){add(run_index, name), quoted(run_index, name)};
    }
    if (json_scan_same(named->plain_spelling, value))
        *slot = (struct cached_name){named->plain_spelling, named->item};
    return named->item;
}

static void *add_function(struct run_index *run_index, const char *name) {
    struct traced_function *function = ARENA_NEW(&run_index->arena, struct traced_function);
    function->index = run_index->facts.functions.count;
    function->name = name;
    function->label = *name ? name : "?";
    VEC_PUSH(&run_index->facts.functions, function);
    return function;
}

struct traced_function *run_index_function(struct run_index *run_index, struct slice fn,
                                           uint32_t alt) {
    struct traced_function *first =
        look_up(run_index, &run_index->functions, run_index->recent_functions, fn, add_function);
    if (!alt)
        return first;
    uint64_t key = (uint64_t)first->index << 32 | alt;
    struct traced_function *function = map_get(&run_index->alternatives, key);
    if (!function) {
        function = add_function(run_index, first->name);
        function->alt = alt;
        function->label = arena_format(&run_index->arena, "%s#%" PRIu32, first->label, alt + 1);
        map_put(&run_index->alternatives, key, function);
    }
    return function;
}

static struct traced_process *process_of(struct run_index *run_index, uint64_t pid) {
    struct traced_process *process = map_get(&run_index->processes, pid);
    if (!process) {
        process = ARENA_NEW(&run_index->arena, struct traced_process);
        process->index = run_index->facts.processes.count;
        process->pid = pid;
        VEC_PUSH(&run_index->facts.processes, process);
        map_put(&run_index->processes, pid, process);
    }
    return process;
}

static void *add_thread(struct run_index *run_index, const char *label) {
    struct traced_thread *thread = ARENA_NEW(&run_index->arena, struct traced_thread);
    char *rest;
    thread->index = run_index->facts.threads.count;
    thread->label = label;
    thread->pid = strtoull(label, &rest, 10);
    thread->tid = *rest == '.' ? strtoull(rest + 1, NULL, 10) : thread->pid;
    thread->process = process_of(run_index, thread->pid);
    VEC_PUSH(&run_index->facts.threads, thread);
    return thread;
}

struct traced_thread *run_index_thread(struct run_index *run_index, struct slice th) {
    return look_up(run_index, &run_index->threads, run_index->recent_threads, th, add_thread);
}

const struct traced_thread *run_index_other_thread(struct run_index *run_index, struct slice th) {
    static struct traced_process untraced = {.index = SIZE_MAX, .name = "not traced"};
    if (json_scan_type(th) != JSON_SCAN_STRING)
        return NULL;
    const char *label = text_of(run_index, th);
    if (map_get(&run_index->processes, strtoull(label, NULL, 10)))
        return run_index_thread(run_index, th);
    struct traced_thread *thread = text_map_get(&run_index->outsiders, label, strlen(label));
    if (!thread) {
        thread = ARENA_NEW(&run_index->arena, struct traced_thread);
        *thread = (struct traced_thread){.index = SIZE_MAX, .process = &untraced};
        thread->label = text_map_put(&run_index->outsiders, label, strlen(label), thread);
    }
    return thread;
}

bool run_index_is_new_run(struct run_index *run_index, const struct record *meta) {
    uint64_t part = record_number(meta, KEY_PART);
    const char *run = text_of(run_index, json_scan_member(meta->line, KEY_RUN));
    return !text_equal(run, run_index->facts.run ?: "") || (part && part <= run_index->facts.part);
}

static void add_filters(struct run_index *run_index, const struct record *meta) {
    for (struct json_scan_items filter = json_scan_items(json_scan_member(meta->line, KEY_FILTER));
         json_scan_next(&filter);) {
        const char *text = text_of(run_index, filter.value);
        run_index->facts.windows.in_use |= text_starts_with(text, "--last ");
        if (!text_map_get(&run_index->filters, text, strlen(text)))
            VEC_PUSH(&run_index->facts.filters,
                     text_map_put(&run_index->filters, text, strlen(text), run_index));
    }
}

static bool add_meta(struct run_index *run_index, const struct record *record) {
    struct run_facts *facts = &run_index->facts;
    if (!facts->runs || run_index_is_new_run(run_index, record)) {
        facts->runs++;
        facts->run = facts->host = facts->cluster = NULL;
        facts->ended = false;
        facts->part = 0;
    }
    keep_text(run_index, record, KEY_RUN, &facts->run);
    keep_text(run_index, record, KEY_HOST, &facts->host);
    keep_text(run_index, record, KEY_CLUSTER, &facts->cluster);
    add_filters(run_index, record);
    facts->node = record_number(record, KEY_NODE);
    facts->sample_hz = record_number(record, KEY_SAMPLE_HZ) ?: facts->sample_hz;
    uint64_t part = record_number(record, KEY_PART) ?: facts->part + 1;
    uint64_t missing = part - facts->part - 1;
    facts->missing_parts += missing;
    facts->part = part;
    VEC_FOREACH (file, &facts->unprobed)
        (*file)->restated = 0;
    return missing;
}

// Async blocks have no name but that of their part.
static void add_async(struct run_index *run_index, struct traced_function *part,
                      struct slice json) {
    const char *text = text_of(run_index, json);
    AUTO_FREE char *label =
        str_format("async %s", text_equal(text, part->name) ? part->label : text);
    struct traced_function *whole = text_map_get(&run_index->async_functions, label, strlen(label));
    if (!whole) {
        whole = add_function(run_index, arena_string(&run_index->arena, text));
        whole->label = text_map_put(&run_index->async_functions, label, strlen(label), whole);
        whole->file = part->file;
        whole->source = part->source;
        whole->line = part->line;
    }
    whole->signature = whole->signature ?: part->signature;
    whole->cost = MAX(whole->cost, part->cost);
    part->async = whole;
    run_index->has_async = true;
}

static void add_fn(struct run_index *run_index, const struct record *record) {
    struct traced_function *function = run_index_function(run_index, record->fn, record->alt);
    keep_text(run_index, record, KEY_FILE, &function->file);
    keep_text(run_index, record, KEY_SYM, &function->symbol);
    keep_text(run_index, record, KEY_SRC, &function->source);
    keep_text(run_index, record, KEY_SIG, &function->signature);
    struct json_scan_items also = json_scan_items(json_scan_member(record->line, KEY_ALSO));
    for (function->also_count = 0; json_scan_next(&also); function->also_count++)
        if (!function->also && json_scan_type(also.value) == JSON_SCAN_STRING)
            function->also = arena_string(&run_index->arena, text_of(run_index, also.value));
    function->line = record_number(record, KEY_LINE);
    json_scan_seconds(json_scan_member(record->line, KEY_COST), &function->cost);
    struct slice async = json_scan_member(record->line, KEY_ASYNC);
    if (json_scan_type(async) == JSON_SCAN_STRING)
        add_async(run_index, function, async);
}

static void add_proc(struct run_index *run_index, const struct record *record) {
    struct slice event = json_scan_member(record->line, KEY_EV);
    if (json_scan_equals(event, EV_THREAD)) {
        keep_text(run_index, record, KEY_NAME, &run_index_thread(run_index, record->thread)->name);
        return;
    }
    struct traced_process *process = process_of(run_index, record_number(record, KEY_PID));
    keep_text(run_index, record, KEY_NAME, &process->name);
    if (json_scan_equals(event, EV_EXIT))
        process->exit_time = record->time;
}

static void add_muted(struct run_index *run_index, const struct record *record) {
    struct traced_function *function = run_index_function(run_index, record->fn, record->alt);
    if (function->async)
        function->async->muted = true;
    if (function->muted)
        return;
    function->muted = true;
    VEC_PUSH(&run_index->facts.muted,
             (struct muted_function){function, record->time, record_number(record, KEY_CALLS)});
}

static void add_unprobed(struct run_index *run_index, const struct record *record) {
    const char *path = text_of(run_index, json_scan_member(record->line, KEY_FILE));
    struct unprobed_file *file = text_map_get(&run_index->unprobed, path, strlen(path));
    if (!file) {
        file = ARENA_NEW(&run_index->arena, struct unprobed_file);
        file->path = text_map_put(&run_index->unprobed, path, strlen(path), file);
        VEC_PUSH(&run_index->facts.unprobed, file);
    }
    uint64_t count = record_number(record, KEY_N);
    file->unplanned |= !count;
    // A part repeats all the earlier lines, some of which may have been read already.
    if (json_scan_member(record->line, KEY_AGAIN).length) {
        file->restated += count;
        file->functions = MAX(file->functions, file->restated);
    } else {
        file->functions += count;
    }
}

static void add_gap(struct run_index *run_index, const struct record *record) {
    struct run_facts *facts = &run_index->facts;
    if (record->has_duration) {
        facts->gaps++;
        facts->gap_time += record->duration;
    } else if (!facts->endless_gaps++) {
        keep_text(run_index, record, KEY_WHY, &facts->endless_gap_why);
    }
}

static void add_window(struct window_facts *windows, const struct record *record) {
    windows->count++;
    windows->time += record->duration;
    windows->full += json_scan_member(record->line, KEY_FULL).length > 0;
    windows->failed += record_number(record, KEY_FAILED);
    windows->suppressed += record_number(record, KEY_SUPPRESSED);
}

static void add_end(struct run_facts *facts, const struct record *record) {
    uint64_t overhead = 0;
    json_scan_seconds(json_scan_member(record->line, KEY_OVERHEAD), &overhead);
    facts->overhead += overhead;
    facts->unlisted_processes += record_number(record, KEY_UNLISTED);
    facts->ended = true;
}

static void end_pause(struct run_index *run_index, uint64_t time) {
    if (run_index->paused_since && time > run_index->paused_since)
        run_index->facts.paused_time += time - run_index->paused_since;
    run_index->paused_since = 0;
}

bool run_index_add_line(struct run_index *run_index, const struct record *record) {
    struct run_facts *facts = &run_index->facts;
    switch (record->kind) {
    case RECORD_META:
        return add_meta(run_index, record);
    case RECORD_SKIPPED:
        facts->skipped_lines += record_number(record, KEY_LINES);
        return true;
    case RECORD_FN:
        add_fn(run_index, record);
        break;
    case RECORD_PROC:
        add_proc(run_index, record);
        break;
    case RECORD_STACK:
        if (record->thread.length && !record->goroutine)
            keep_text(run_index, record, KEY_NAME,
                      &run_index_thread(run_index, record->thread)->name);
        break;
    case RECORD_LOST:
        facts->lost += record_number(record, KEY_N);
        facts->lost_samples += record_number(record, KEY_SAMPLES);
        break;
    case RECORD_GAP:
        add_gap(run_index, record);
        break;
    case RECORD_UNPROBED:
        add_unprobed(run_index, record);
        break;
    case RECORD_MUTED:
        add_muted(run_index, record);
        break;
    case RECORD_TOTALS:
        totals_index_add(&run_index->totals, run_index_function(run_index, record->fn, record->alt),
                         record);
        facts->counted_until = MAX(facts->counted_until, record->time);
        break;
    case RECORD_WINDOW:
        add_window(&facts->windows, record);
        break;
    case RECORD_PAUSED:
        facts->pauses += !run_index->paused_since;
        run_index->paused_since = run_index->paused_since ?: record->time;
        break;
    case RECORD_RESUMED:
        end_pause(run_index, record->time);
        break;
    case RECORD_END:
        add_end(facts, record);
        break;
    default:
        break;
    }
    return false;
}

void run_index_end_run(struct run_index *run_index, uint64_t time, bool is_last) {
    struct run_facts *facts = &run_index->facts;
    facts->cut_runs += facts->runs && !facts->ended && !(is_last && facts->recording);
    end_pause(run_index, time);
    totals_index_end_run(&run_index->totals, facts);
}
