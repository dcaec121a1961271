// The tree of a run's processes, each with its command, its time and how it ended.
#include <inttypes.h>

#include "base/arena.h"
#include "base/map.h"
#include "base/order.h"
#include "base/text.h"
#include "base/units.h"
#include "query/describe.h"
#include "query/omissions.h"
#include "report/formats.h"

enum {
    COMMAND_WIDTH = 200,
    MAX_INDENT = 40,
};

// One life of a process id, which the system may give out again.
struct process {
    uint64_t pid;
    struct process *parent, *first_child, *next;
    const char *command; // the latest that it ran, or NULL
    const char *earlier; // the names of the programs that it ran before that, or NULL
    const char *name;
    const char *ending; // "exit 0", "SIGSEGV"; NULL if it was not seen to end
    bool has_own_command, failed;
    uint64_t start, end;
    uint64_t calls, failed_calls;
};

struct family {
    VEC(struct process *) all; // in order of appearance, so parents come first
    struct map by_pid;
    struct process root; // stands for the parent of those that have none in the record
    struct arena arena;
};

static void family_deinit(struct family *family) {
    vec_deinit(&family->all);
    map_deinit(&family->by_pid);
    arena_deinit(&family->arena);
}

static struct process *add_process(struct family *family, uint64_t pid, struct process *parent,
                                   uint64_t time) {
    struct process *process = ARENA_NEW(&family->arena, struct process);
    *process = (struct process){.pid = pid, .parent = parent ?: &family->root, .start = time};
    process->command = process->parent->command;
    VEC_PUSH(&family->all, process);
    map_put(&family->by_pid, pid, process);
    return process;
}

static const char *keep_member(struct family *family, const char *prefix,
                               const struct record *record, const char *key) {
    AUTO(buf_deinit) struct buf text = {0};
    buf_add_text(&text, prefix);
    describe_text(&text, json_scan_member(record->line, key), COMMAND_WIDTH);
    return arena_string(&family->arena, buf_text(&text));
}

static void set_command(struct family *family, struct process *process,
                        const struct record *record) {
    AUTO(buf_deinit) struct buf text = {0};
    const char *name = keep_member(family, "", record, KEY_NAME);
    if (process->has_own_command && !text_equal(name, process->name)) {
        buf_printf(&text, "%s%s%s", process->earlier ?: "", process->earlier ? ", " : "",
                   process->name);
        describe_cut(&text, 0, COMMAND_WIDTH);
        process->earlier = arena_string(&family->arena, buf_text(&text));
    }
    process->has_own_command = true;
    process->name = name;
    text.length = 0;
    describe_command(&text, json_scan_member(record->line, KEY_CMD), COMMAND_WIDTH);
    process->command = text.length ? arena_string(&family->arena, buf_text(&text)) : process->name;
}

static void set_ending(struct family *family, struct process *process,
                       const struct record *record) {
    bool killed = json_scan_member(record->line, KEY_SIG).length;
    process->ending = killed ? keep_member(family, "", record, KEY_SIG)
                             : keep_member(family, "exit ", record, KEY_RC);
    process->failed = killed || record_number(record, KEY_RC);
    process->end = record->time;
}

static void add_event(struct family *family, const struct record *record) {
    uint64_t pid = record_number(record, KEY_PID);
    struct process *process = map_get(&family->by_pid, pid);
    bool forked = record_is_event(record, EV_FORK);
    bool runs = record_is_event(record, EV_EXEC) || record_is_event(record, EV_ATTACH);
    if (process && json_scan_member(record->line, KEY_AGAIN).length &&
        process->start <= record->time && (!runs || process->has_own_command))
        return;
    if (!process || forked || (runs && process->ending))
        process = add_process(
            family, pid, map_get(&family->by_pid, record_number(record, KEY_PPID)), record->time);
    if (runs)
        set_command(family, process, record);
    else if (record_is_event(record, EV_EXIT))
        set_ending(family, process, record);
    else if (forked && !process->command)
        process->command = keep_member(family, "", record, KEY_NAME);
}

static void add_call(struct family *family, const struct traced_call *call) {
    struct process *process = map_get(&family->by_pid, call->thread->pid)
                                  ?: add_process(family, call->thread->pid, NULL, call->start);
    process->calls++;
    process->failed_calls += call->failed;
}

// With filters, only the processes with a selected call are shown, and their ancestors.
static void link_shown(struct family *family, bool filtered) {
    for (size_t i = family->all.count; i--;) {
        struct process *process = family->all.items[i];
        if (filtered && !process->calls && !process->first_child)
            continue;
        process->next = process->parent->first_child;
        process->parent->first_child = process;
    }
}

static void print_process(const struct process *process, size_t depth,
                          const struct run_facts *facts, struct output *out) {
    uint64_t end = process->ending ? process->end : facts->last_time;
    AUTO_FREE char *start = str_format(
        "+%s", format_duration(process->start - MIN(facts->first_time, process->start)).text);
    buf_printf(&out->buf, "%8" PRIu64 " %9s %8s %10s  ", process->pid, start,
               format_duration(end - MIN(process->start, end)).text,
               format_count(process->calls).text);
    output_styled(out,
                  !process->ending  ? STYLE_WARNING
                  : process->failed ? STYLE_BAD
                                    : STYLE_PLAIN,
                  "%-9s", process->ending ?: "not ended");
    buf_printf(&out->buf, "  %*s%s", (int)(2 * MIN(depth, MAX_INDENT)), "",
               process->command ?: "?");
    if (process->earlier)
        output_styled(out, STYLE_FAINT, "  (after %s)", process->earlier);
    else if (!process->has_own_command && process->parent->pid)
        output_styled(out, STYLE_FAINT, "  (fork)");
    if (process->failed_calls)
        output_styled(out, STYLE_BAD, "  %s failed",
                      describe_count(process->failed_calls, "call").text);
    buf_add_char(&out->buf, '\n');
    output_commit(out);
}

static void print_family(const struct family *family, const struct run_facts *facts,
                         struct output *out) {
    output_styled(out, STYLE_FAINT, "%8s %9s %8s %10s  %-9s  %s", "pid", "start", "time", "calls",
                  "status", "command");
    buf_add_char(&out->buf, '\n');
    size_t depth = 0;
    for (const struct process *process = family->root.first_child; process;) {
        print_process(process, depth, facts, out);
        if (process->first_child) {
            process = process->first_child;
            depth++;
            continue;
        }
        for (; depth && !process->next; depth--)
            process = process->parent;
        process = process->next;
    }
}

struct error *report_processes(struct walk *walk, struct output *out) {
    AUTO(family_deinit) struct family family = {0};
    for (const struct walk_step *step; (step = walk_next(walk));) {
        if (step->kind == WALK_EXIT && step->selected)
            add_call(&family, step->call);
        else if (step->kind == WALK_LINE && step->record->kind == RECORD_PROC)
            add_event(&family, step->record);
    }
    TRY(walk_take_error(walk));
    link_shown(&family, walk_is_filtered(walk));
    if (family.root.first_child)
        print_family(&family, walk_facts(walk), out);
    else
        buf_add_text(&out->buf, "no processes\n");
    omissions_describe(&out->buf, walk_facts(walk), "note: ");
    return NULL;
}
