#include "query/run_index.h"

#include <inttypes.h>

#include "base/text.h"

void census_deinit(struct census *census) {
    vec_deinit(&census->facts.muted);
    vec_deinit(&census->facts.functions);
    vec_deinit(&census->facts.threads);
    vec_deinit(&census->facts.processes);
    arena_deinit(&census->arena);
    buf_deinit(&census->scratch);
    text_map_deinit(&census->functions);
    text_map_deinit(&census->threads);
    map_deinit(&census->alternatives);
    map_deinit(&census->processes);
}

void census_restart(struct census *census) {
    struct run_facts *facts = &census->facts;
    *facts = (struct run_facts){
        .path = facts->path,
        .recording = facts->recording,
        .muted = facts->muted,
        .functions = facts->functions,
        .threads = facts->threads,
        .processes = facts->processes,
    };
    facts->muted.count = 0;
    census->paused_since = 0;
}

// The value's text, valid until the next call. A NUL in it is spelled out.
static const char *text_of(struct census *census, struct slice value) {
    struct buf *text = &census->scratch;
    text->length = 0;
    scan_add_text(text, value);
    if (strlen(buf_text(text)) < text->length) {
        AUTO(buf_deinit) struct buf raw = *text;
        *text = (struct buf){0};
        text_add_printable(text, buf_slice(&raw));
    }
    return buf_text(text);
}

// Sets `*field` to the member's text, if the line has that member.
static void keep_text(struct census *census, const struct record *record, const char *key,
                      const char **field) {
    struct slice value = scan_member(record->line, key);
    if (scan_type(value) != SCAN_STRING)
        return;
    const char *text = text_of(census, value);
    if (!*field || !text_equal(*field, text))
        *field = arena_string(&census->arena, text);
}

// Where the spelling would be among the recent ones. Looking there first saves most of a lookup.
static struct spelling *recent_slot(struct spelling *recent, struct slice text) {
    uint64_t head = 0, tail = 0;
    if (text.length >= sizeof head) {
        memcpy(&head, text.data, sizeof head);
        memcpy(&tail, text.data + text.length - sizeof tail, sizeof tail);
    } else {
        for (size_t i = 0; i < text.length; i++)
            head = head << 8 | (unsigned char)text.data[i];
    }
    uint64_t hash = (head * 0xff51afd7ed558ccdULL + tail + text.length) * 0x9e3779b97f4a7c15ULL;
    return &recent[hash / (UINT64_MAX / CENSUS_RECENT + 1)];
}

// A name in the quotes of its plainest spelling. The text between them is the name.
static struct slice quoted(struct census *census, const char *name) {
    return slice_of(arena_format(&census->arena, "\"%s\"", name));
}

// What a table of names holds.
struct named {
    void *item;
    struct slice plain_spelling;
};

static void *look_up(struct census *census, struct text_map *table, struct spelling *recent,
                     struct slice value, void *(*add)(struct census *, const char *name)) {
    struct spelling *slot = recent_slot(recent, value);
    if (slot->named && scan_same(slot->text, value))
        return slot->named;
    const char *name = text_of(census, value);
    size_t length = strlen(name);
    struct named *named = text_map_get(table, name, length);
    if (!named) {
        named = ARENA_NEW(&census->arena, struct named);
        name = text_map_put(table, name, length, named);
        *named = (struct named){add(census, name), quoted(census, name)};
    }
    if (scan_same(named->plain_spelling, value))
        *slot = (struct spelling){named->plain_spelling, named->item};
    return named->item;
}

static void *add_function(struct census *census, const char *name) {
    struct traced_function *function = ARENA_NEW(&census->arena, struct traced_function);
    function->index = census->facts.functions.count;
    function->name = name;
    function->label = *name ? name : "?";
    VEC_PUSH(&census->facts.functions, function);
    return function;
}

struct traced_function *census_function(struct census *census, struct slice fn, uint32_t alt) {
    struct traced_function *first =
        look_up(census, &census->functions, census->recent_functions, fn, add_function);
    if (!alt)
        return first;
    uint64_t key = (uint64_t)first->index << 32 | alt;
    struct traced_function *function = map_get(&census->alternatives, key);
    if (!function) {
        function = add_function(census, first->name);
        function->alt = alt;
        function->label = arena_format(&census->arena, "%s#%" PRIu32, first->label, alt + 1);
        map_put(&census->alternatives, key, function);
    }
    return function;
}

static struct traced_process *process_of(struct census *census, uint64_t pid) {
    struct traced_process *process = map_get(&census->processes, pid);
    if (!process) {
        process = ARENA_NEW(&census->arena, struct traced_process);
        process->index = census->facts.processes.count;
        process->pid = pid;
        VEC_PUSH(&census->facts.processes, process);
        map_put(&census->processes, pid, process);
    }
    return process;
}

static void *add_thread(struct census *census, const char *label) {
    struct traced_thread *thread = ARENA_NEW(&census->arena, struct traced_thread);
    char *rest;
    thread->index = census->facts.threads.count;
    thread->label = label;
    thread->pid = strtoull(label, &rest, 10);
    thread->tid = *rest == '.' ? strtoull(rest + 1, NULL, 10) : thread->pid;
    thread->process = process_of(census, thread->pid);
    VEC_PUSH(&census->facts.threads, thread);
    return thread;
}

struct traced_thread *census_thread(struct census *census, struct slice th) {
    return look_up(census, &census->threads, census->recent_threads, th, add_thread);
}

bool census_is_new_run(struct census *census, const struct record *meta) {
    uint64_t part = record_number(meta, "part");
    const char *run = text_of(census, scan_member(meta->line, "run"));
    return !text_equal(run, census->facts.run ?: "") || (part && part <= census->facts.part);
}

static bool add_meta(struct census *census, const struct record *record) {
    struct run_facts *facts = &census->facts;
    if (!facts->runs || census_is_new_run(census, record)) {
        facts->runs++;
        facts->run = facts->host = facts->cluster = NULL;
        facts->ended = false;
        facts->part = 0;
    }
    keep_text(census, record, "run", &facts->run);
    keep_text(census, record, "host", &facts->host);
    keep_text(census, record, "cluster", &facts->cluster);
    facts->node = record_number(record, "node");
    uint64_t part = record_number(record, "part") ?: facts->part + 1;
    uint64_t missing = part - facts->part - 1;
    facts->missing_parts += missing;
    facts->part = part;
    return missing;
}

static void add_fn(struct census *census, const struct record *record) {
    struct traced_function *function = census_function(census, record->fn, record->alt);
    keep_text(census, record, "file", &function->file);
    keep_text(census, record, "src", &function->source);
    keep_text(census, record, "sig", &function->signature);
    function->line = record_number(record, "line");
    scan_seconds(scan_member(record->line, "cost"), &function->cost);
}

static void add_proc(struct census *census, const struct record *record) {
    struct slice event = scan_member(record->line, "ev");
    if (scan_equals(event, "thread")) {
        keep_text(census, record, "name", &census_thread(census, record->thread)->name);
        return;
    }
    struct traced_process *process = process_of(census, record_number(record, "pid"));
    keep_text(census, record, "name", &process->name);
    if (scan_equals(event, "exit"))
        process->exit_time = record->time;
}

static void add_muted(struct census *census, const struct record *record) {
    struct traced_function *function = census_function(census, record->fn, record->alt);
    function->muted = true;
    VEC_FOREACH (muted, &census->facts.muted)
        if (muted->function == function)
            return;
    VEC_PUSH(&census->facts.muted,
             (struct muted_function){function, record->time, record_number(record, "calls")});
}

static void end_pause(struct census *census, uint64_t time) {
    if (census->paused_since && time > census->paused_since)
        census->facts.paused_time += time - census->paused_since;
    census->paused_since = 0;
}

bool census_add_line(struct census *census, const struct record *record) {
    struct run_facts *facts = &census->facts;
    switch (record->kind) {
    case RECORD_META:
        return add_meta(census, record);
    case RECORD_SKIPPED:
        facts->skipped_lines += record_number(record, "lines");
        return true;
    case RECORD_FN:
        add_fn(census, record);
        break;
    case RECORD_PROC:
        add_proc(census, record);
        break;
    case RECORD_LOST:
        facts->lost += record_number(record, "n");
        break;
    case RECORD_GAP:
        facts->gaps++;
        facts->gap_time += record->duration;
        break;
    case RECORD_MUTED:
        add_muted(census, record);
        break;
    case RECORD_PAUSED:
        facts->pauses += !census->paused_since;
        census->paused_since = census->paused_since ?: record->time;
        break;
    case RECORD_RESUMED:
        end_pause(census, record->time);
        break;
    case RECORD_END:
        facts->ended = true;
        break;
    default:
        break;
    }
    return false;
}

void census_end_run(struct census *census, uint64_t time) {
    end_pause(census, time);
}
