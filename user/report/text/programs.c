#include "report/text/programs.h"

#include "base/order.h"
#include "base/sort.h"
#include "base/units.h"
#include "query/describe.h"

enum {
    TOP_PROGRAMS = 8,
    COMMAND_WIDTH = 90,
};

struct program_row {
    size_t index; // in order of appearance
    uint64_t runs, failed, total, longest;
    char *command; // of the longest run
};

// One process, from an exec to its next exec or its exit.
struct execution {
    struct program_row *row;
    uint64_t start;
    char *command;
};

static void execution_destroy(struct execution *execution) {
    free(execution->command);
    free(execution);
}

void program_table_deinit(struct program_table *table) {
    MAP_FOREACH (slot, &table->running)
        execution_destroy(slot->value);
    VEC_FOREACH (row, &table->rows) {
        free((*row)->command);
        free(*row);
    }
    map_deinit(&table->running);
    text_map_deinit(&table->by_name);
    vec_deinit(&table->rows);
}

static void count_execution(struct execution *execution, uint64_t end) {
    struct program_row *row = execution->row;
    uint64_t duration = end > execution->start ? end - execution->start : 0;
    row->runs++;
    row->total += duration;
    if (!row->command || duration > row->longest) {
        free(row->command);
        row->command = TAKE(execution->command);
        row->longest = duration;
    }
}

static void begin_execution(struct program_table *table, uint64_t pid,
                            const struct record *record) {
    AUTO(buf_deinit) struct buf name = {0};
    describe_text(&name, json_scan_member(record->line, KEY_NAME), COMMAND_WIDTH);
    struct program_row *row = text_map_get(&table->by_name, buf_text(&name), name.length);
    if (!row) {
        row = NEW(struct program_row);
        row->index = table->rows.count;
        text_map_put(&table->by_name, buf_text(&name), name.length, row);
        VEC_PUSH(&table->rows, row);
    }
    struct buf command = {0};
    describe_command(&command, json_scan_member(record->line, KEY_CMD), COMMAND_WIDTH);
    // A program that was gone before the tracer could look has only its name.
    if (!command.length)
        buf_add_text(&command, buf_text(&name));
    struct execution *execution = NEW(struct execution);
    *execution = (struct execution){row, record->time, buf_take(&command)};
    map_put(&table->running, pid, execution);
    table->executions++;
}

void program_table_add(struct program_table *table, const struct record *record) {
    struct slice event = json_scan_member(record->line, KEY_EV);
    bool begins = json_scan_equals(event, EV_EXEC);
    if (!begins && !json_scan_equals(event, EV_EXIT))
        return;
    uint64_t pid = record_number(record, KEY_PID);
    struct execution *earlier = map_get(&table->running, pid);
    // Each part of a rotated record repeats the lines of the live processes.
    if (earlier && begins && earlier->start == record->time)
        return;
    if (earlier) {
        count_execution(earlier, record->time);
        earlier->row->failed += record_number(record, KEY_RC) != 0;
        execution_destroy(map_remove(&table->running, pid));
    }
    if (begins)
        begin_execution(table, pid, record);
}

static int by_total(const void *left, const void *right) {
    const struct program_row *a = *(struct program_row *const *)left;
    const struct program_row *b = *(struct program_row *const *)right;
    return COMPARE(b->total, a->total) ?: COMPARE(a->index, b->index);
}

void program_table_print(struct program_table *table, uint64_t end, struct output *out) {
    if (table->executions < 2)
        return;
    MAP_FOREACH (slot, &table->running)
        count_execution(slot->value, end);
    VEC_SORT(&table->rows, by_total);
    output_heading(out, "Programs by time from exec to exit");
    output_styled(out, STYLE_FAINT, "%12s %7s %7s  %s", "runs", "total", "max", "the longest run");
    buf_add_char(&out->buf, '\n');
    for (size_t i = 0; i < table->rows.count && i < TOP_PROGRAMS; i++) {
        const struct program_row *row = table->rows.items[i];
        buf_printf(&out->buf, "%12s %7s %7s  %s", format_count(row->runs).text,
                   format_duration(row->total).text, format_duration(row->longest).text,
                   row->command);
        if (row->failed)
            output_styled(out, STYLE_BAD, "  %s failed", format_count(row->failed).text);
        buf_add_char(&out->buf, '\n');
    }
    if (table->rows.count > TOP_PROGRAMS)
        buf_printf(&out->buf, "  … and %s more\n",
                   format_count(table->rows.count - TOP_PROGRAMS).text);
}
