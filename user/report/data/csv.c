// One row for each call, in order of completion, as RFC 4180 has it.
#include "base/clock.h"
#include "base/json.h"
#include "base/text.h"
#include "query/omissions.h"
#include "report/formats.h"

struct table {
    struct output *out;
    struct buf text, cell;
    bool has_errors;  // some call has an `err`
    bool has_outputs; // some call has `errno` or `o`, so there are columns for them
};

// A spreadsheet runs a cell that starts like this, even after spaces.
static bool looks_like_formula(const char *text) {
    text += strspn(text, " ");
    return *text && strchr("=+-@", *text);
}

static void add_text(struct table *table, struct slice text) {
    struct buf *out = &table->out->buf;
    table->cell.length = 0;
    text_add_printable(&table->cell, text);
    const char *cell = buf_text(&table->cell);
    // Where the list separator is a semicolon, that would start a new cell.
    bool quoted = strpbrk(cell, "\",;");
    buf_add_text(out, quoted ? ",\"" : ",");
    if (looks_like_formula(cell))
        buf_add_char(out, '\'');
    for (const char *quote; (quote = strchr(cell, '"')); cell = quote + 1) {
        buf_add(out, cell, quote + 1 - cell);
        buf_add_char(out, '"');
    }
    buf_add_text(out, cell);
    if (quoted)
        buf_add_char(out, '"');
}

static void add_value(struct table *table, struct slice value) {
    if (json_scan_type(value) == JSON_SCAN_NUMBER) {
        buf_add_char(&table->out->buf, ',');
        buf_add(&table->out->buf, value.data, value.length);
        return;
    }
    table->text.length = 0;
    json_scan_add_text(&table->text, value);
    add_text(table, buf_slice(&table->text));
}

static void add_seconds(struct buf *out, bool known, uint64_t nanoseconds) {
    buf_add_char(out, ',');
    if (known)
        json_add_seconds(out, nanoseconds);
}

static void add_row(struct table *table, const struct traced_call *call) {
    struct buf *out = &table->out->buf;
    if (call->start && !call->entry_missing)
        clock_add_utc(out, call->start);
    add_value(table, call->id_json);
    add_value(table, call_parent_id(call));
    add_text(table, slice_of(call->thread->label));
    buf_add_char(out, ',');
    if (call->cpu >= 0)
        buf_add_u64(out, call->cpu);
    add_text(table, slice_of(call->function->name));
    add_value(table, call->args);
    add_value(table, call->kwargs);
    add_text(table, slice_of(outcome_name(call->outcome)));
    add_value(table, call->value);
    buf_add_text(out, call->failed ? ",true" : ",false");
    add_seconds(out, call->has_duration, call->duration);
    add_seconds(out, call->has_duration, call->self);
    add_value(table, call->tag);
    if (table->has_outputs) {
        add_value(table, call->error_number);
        add_value(table, call->outputs);
    }
    if (table->has_errors)
        add_value(table, call->error);
    buf_add_text(out, "\r\n");
}

static struct error *find_columns(struct walk *walk, struct table *table) {
    TRY(walk_allow_rewind(walk));
    for (const struct walk_step *step; (step = walk_next(walk));) {
        if (step->kind != WALK_EXIT)
            continue;
        table->has_outputs |= step->call->error_number.length || step->call->outputs.length;
        table->has_errors |= step->call->error.length != 0;
    }
    TRY(walk_take_error(walk));
    return walk_rewind(walk);
}

struct error *report_csv(struct walk *walk, struct output *out) {
    struct table table = {.out = out};
    TRY(find_columns(walk, &table));
    buf_add_text(&out->buf, "started,call_id,parent,thread,cpu,name,args,kwargs,outcome_kind,"
                            "outcome,failed,duration,self,tag");
    buf_add_text(&out->buf, table.has_outputs ? ",errno,outputs" : "");
    buf_add_text(&out->buf, table.has_errors ? ",err\r\n" : "\r\n");
    for (const struct walk_step *step; !out->error && (step = walk_next(walk));) {
        if (step->kind == WALK_EXIT && step->selected) {
            add_row(&table, step->call);
            output_commit(out);
        }
    }
    buf_deinit(&table.text);
    buf_deinit(&table.cell);
    TRY(walk_take_error(walk));
    omissions_notify(out->notices, walk_facts(walk));
    return NULL;
}
