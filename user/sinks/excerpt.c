#include "sinks/excerpt.h"

#include "sinks/standing.h"

enum {
    // Most runs have fewer `proc` lines than this, and keep them all. A server that forks for each
    // request would fill the disk with them, so later ones are written only when they are needed.
    FREE_PROCESS_LINES = 2000,
    LARGEST_SPARE_CALL = 4 << 10,
};

struct known_function {
    char *definition; // its `fn` line
    uint64_t part;    // the last that has that
    char *totals;     // its latest `totals` line, or NULL
};

// A call whose `in` line has come, and whose `out` line has not.
struct open_entry {
    uint64_t id;
    struct buf line; // packed
    bool written;
    // A process's entries follow a head that is no call's. `next` also links the spare ones.
    struct open_entry *previous, *next;
};

struct excerpt {
    struct writer *writer;
    struct buf *out;
    struct snapshot_taker *snapshots;
    struct standing standing;
    VEC(struct known_function) functions; // by a line's `function`
    struct map open;                      // entries, by the call's id
    struct map processes;                 // the heads of their entries, by pid
    struct map stacks;                    // the ids of this part's `frames` lines
    struct open_entry *spare;
    uint64_t unwritten_entries, process_lines;
    struct excerpt_counts counts;
};

struct excerpt *excerpt_create(struct writer *writer, struct snapshot_taker *snapshots) {
    struct excerpt *excerpt = NEW(struct excerpt);
    excerpt->writer = writer;
    excerpt->out = writer_buffer(writer);
    excerpt->snapshots = snapshots;
    return excerpt;
}

static void entry_destroy(struct open_entry *entry) {
    buf_deinit(&entry->line);
    free(entry);
}

void excerpt_destroy(struct excerpt *excerpt) {
    if (!excerpt)
        return;
    VEC_FOREACH (function, &excerpt->functions) {
        free(function->definition);
        free(function->totals);
    }
    MAP_FOREACH (slot, &excerpt->open)
        entry_destroy(slot->value);
    MAP_FOREACH (slot, &excerpt->processes)
        free(slot->value);
    for (struct open_entry *entry = excerpt->spare, *next; entry; entry = next) {
        next = entry->next;
        entry_destroy(entry);
    }
    vec_deinit(&excerpt->functions);
    map_deinit(&excerpt->open);
    map_deinit(&excerpt->processes);
    map_deinit(&excerpt->stacks);
    standing_deinit(&excerpt->standing);
    free(excerpt);
}

const struct excerpt_counts *excerpt_counts(const struct excerpt *excerpt) {
    return &excerpt->counts;
}

// ---- What lines refer to ----

static struct known_function *function_of(struct excerpt *excerpt, const struct line_facts *facts) {
    while (excerpt->functions.count <= facts->function)
        VEC_PUSH(&excerpt->functions, (struct known_function){0});
    return &excerpt->functions.items[facts->function];
}

static void set_text(char **text, const struct line *line) {
    free(*text);
    *text = str_copy_n(line->text.data, line->text.length);
}

void excerpt_define(struct excerpt *excerpt, const struct line *line) {
    set_text(&function_of(excerpt, &line->facts)->definition, line);
}

static void write_definition(struct excerpt *excerpt, struct known_function *function) {
    if (!function->definition || function->part == writer_part(excerpt->writer))
        return;
    buf_add_text(excerpt->out, function->definition);
    function->part = writer_part(excerpt->writer);
}

static void write_references(struct excerpt *excerpt, const struct line *line) {
    const struct line_facts *facts = &line->facts;
    if (facts->pid)
        standing_introduce(&excerpt->standing, facts->pid, facts->tid, excerpt->out);
    if (facts->kind == RECORD_IN || facts->kind == RECORD_TOTALS)
        write_definition(excerpt, function_of(excerpt, facts));
    if (facts->stack && !map_get(&excerpt->stacks, facts->stack)) {
        map_put(&excerpt->stacks, facts->stack, excerpt);
        buf_add(excerpt->out, line->frames.data, line->frames.length);
    }
}

static void write_line(struct excerpt *excerpt, const struct line *line) {
    if (!line->text.length)
        return;
    write_references(excerpt, line);
    if (line->snapshots.length)
        snapshot_store_held(excerpt->snapshots, line->snapshots);
    buf_add(excerpt->out, line->text.data, line->text.length);
    excerpt->counts.calls_kept += line->facts.kind == RECORD_IN;
}

// ---- Open calls ----

static void open_call(struct excerpt *excerpt, const struct line *line, bool written) {
    struct open_entry *entry = excerpt->spare ?: NEW(struct open_entry);
    excerpt->spare = entry->next;
    entry->id = line->facts.call;
    entry->written = written;
    entry->line.length = 0;
    buf_add(&entry->line, line->packed.data, line->packed.length);
    excerpt->unwritten_entries += !written;
    map_put(&excerpt->open, line->facts.call, entry);

    struct open_entry *head = map_get(&excerpt->processes, line->facts.pid);
    if (!head) {
        head = NEW(struct open_entry);
        map_put(&excerpt->processes, line->facts.pid, head);
    }
    entry->previous = head;
    entry->next = head->next;
    if (entry->next)
        entry->next->previous = entry;
    head->next = entry;
}

static void close_call(struct excerpt *excerpt, uint64_t id) {
    struct open_entry *entry = map_remove(&excerpt->open, id);
    if (!entry)
        return;
    excerpt->unwritten_entries -= !entry->written;
    excerpt->counts.calls_dropped += !entry->written;
    entry->previous->next = entry->next;
    if (entry->next)
        entry->next->previous = entry->previous;
    if (entry->line.capacity > LARGEST_SPARE_CALL)
        buf_deinit(&entry->line);
    entry->next = excerpt->spare;
    excerpt->spare = entry;
}

// They never return, and later parts do not restate them.
static void forget_calls_of(struct excerpt *excerpt, uint32_t pid) {
    AUTO_FREE struct open_entry *head = map_remove(&excerpt->processes, pid);
    while (head && head->next)
        close_call(excerpt, head->next->id);
}

// A caller has a lower id than its callees, so in order of id it comes first.
void excerpt_keep_open_calls(struct excerpt *excerpt) {
    if (!excerpt->unwritten_entries)
        return;
    AUTO(vec_deinit) slot_list slots = {0};
    map_sort(&excerpt->open, &slots);
    VEC_FOREACH (slot, &slots) {
        struct open_entry *entry = slot->value;
        struct line line = line_unpack(entry->line.data);
        if (!entry->written)
            write_line(excerpt, &line);
        entry->written = true;
    }
    excerpt->unwritten_entries = 0;
}

void excerpt_begin_part(struct excerpt *excerpt) {
    map_deinit(&excerpt->stacks);
    standing_repeat(&excerpt->standing, excerpt->out);
    VEC_FOREACH (function, &excerpt->functions) {
        if (function->totals) {
            write_definition(excerpt, function);
            event_repeat_line(excerpt->out, slice_of(function->totals));
        }
    }
    AUTO(vec_deinit) slot_list slots = {0};
    map_sort(&excerpt->open, &slots);
    VEC_FOREACH (slot, &slots) {
        const struct open_entry *entry = slot->value;
        if (entry->written) {
            struct line line = line_unpack(entry->line.data);
            write_references(excerpt, &line);
            event_restate_entry(excerpt->out, line.text);
        }
    }
}

// ---- Keeping and dropping ----

static void take_line(struct excerpt *excerpt, const struct line *line, bool written) {
    const struct line_facts *facts = &line->facts;
    if (written)
        write_line(excerpt, line);
    if (facts->kind == RECORD_IN) {
        open_call(excerpt, line, written);
    } else if (facts->kind == RECORD_OUT) {
        close_call(excerpt, facts->call);
        excerpt->counts.failures_dropped += facts->failed && !written;
    } else if (facts->kind == RECORD_TOTALS) {
        set_text(&function_of(excerpt, facts)->totals, line);
    } else {
        if (line_ends_process(facts)) {
            excerpt->counts.processes_dropped +=
                !standing_is_written(&excerpt->standing, facts->pid, 0);
            forget_calls_of(excerpt, facts->pid);
        }
        excerpt->process_lines += facts->kind == RECORD_PROC && line->text.length;
        standing_update(&excerpt->standing, line, written);
    }
}

static bool is_needed(const struct excerpt *excerpt, const struct line *line) {
    const struct line_facts *facts = &line->facts;
    const struct open_entry *entry;
    switch (facts->kind) {
    case RECORD_IN:
    case RECORD_MARK:
    case RECORD_SAMPLE:
    case RECORD_WAIT:
        return false;
    case RECORD_OUT:
    case RECORD_HANG:
        entry = map_get(&excerpt->open, facts->call);
        return entry && entry->written;
    case RECORD_PROC:
        // A line that changes what the record has said. A fork begins another process.
        return !line->text.length || excerpt->process_lines < FREE_PROCESS_LINES ||
               (facts->change != PROCESS_FORKED &&
                standing_is_written(&excerpt->standing, facts->pid,
                                    facts->change == PROCESS_THREAD_NAMED ? facts->tid : 0));
    default:
        return true;
    }
}

void excerpt_keep(struct excerpt *excerpt, const struct line *line) {
    take_line(excerpt, line, true);
}

void excerpt_drop(struct excerpt *excerpt, const struct line *line) {
    take_line(excerpt, line, is_needed(excerpt, line));
}

// The end of a process takes its dropped entries with it, and they may yet be wanted.
bool excerpt_is_settled(const struct excerpt *excerpt, const struct line *line) {
    return is_needed(excerpt, line) &&
           !(line_ends_process(&line->facts) && excerpt->unwritten_entries);
}
