#include "cli/listing/listing.h"

#include <inttypes.h>

#include "base/json.h"
#include "base/order.h"
#include "base/text.h"
#include "base/units.h"
#include "cli/listing/listing_usdt.h"
#include "cli/listing/listing_values.h"
#include "probe/costs.h"

// Measuring the costs needs root, so the listing uses these, from a virtual machine. On bare metal
// a single-stepped instruction costs far less.
static const struct probe_costs TYPICAL_COSTS = {
    .emulated = 750, .stepped = 12000, .uretprobe = 600};

// `exits` counts probes on instructions, so a function with a uretprobe adds none.
struct totals {
    size_t functions, stepped_entries, uretprobes, exits, stepped_exits;
};

static void count_function(struct totals *totals, const struct listing *listing,
                           const struct function_plan *function) {
    bool uretprobe = function_uses_uretprobe(function, listing->hazards.kinds);
    totals->functions++;
    totals->stepped_entries += function->entry->stepped;
    totals->uretprobes += uretprobe;
    for (size_t i = 0; !uretprobe && i < function->exits.count; i++) {
        totals->exits++;
        totals->stepped_exits += function->exits.items[i]->stepped;
    }
}

static void count_file(struct totals *totals, const struct listing *listing,
                       const struct file_plan *file) {
    for (size_t i = 0; i < file->function_count; i++)
        count_function(totals, listing, file->functions[i]);
}

static const char *exit_reason(const struct listing *listing,
                               const struct function_plan *function) {
    if (listing->hazards.kinds & HAZARD_FORBIDDEN)
        return "--exits ret";
    return function->reason;
}

// ---- Text ----

enum column {
    COLUMN_COST,
    COLUMN_ENTRY,
    COLUMN_EXIT,
    COLUMN_SOURCE,
    COLUMN_FUNCTION,
    COLUMN_WHY,
    COLUMN_COUNT,
};

enum {
    WIDEST_COLUMN = 56 // a longer cell shifts only the rest of its own row
};

struct row {
    struct buf cells[COLUMN_COUNT];
    const struct function_plan *function; // NULL for the headings
};

typedef VEC(struct row) row_list;

static const char *instruction_kind(const struct site *site) {
    return site->stepped ? "stepped" : "emulated";
}

static void add_exit_cell(struct buf *out, const struct totals *one) {
    if (one->uretprobes)
        buf_add_text(out, "uretprobe");
    else if (!one->exits)
        buf_add_text(out, "none");
    else
        buf_printf(out, "ret, %zu/%zu stepped", one->stepped_exits, one->exits);
}

static struct row function_row(const struct listing *listing,
                               const struct function_plan *function) {
    struct row row = {.function = function};
    struct totals one = {0};
    count_function(&one, listing, function);
    buf_printf(&row.cells[COLUMN_COST], "%.1fus",
               (double)function_cost(&TYPICAL_COSTS, function, listing->hazards.kinds) /
                   MICROSECOND);
    buf_add_text(&row.cells[COLUMN_ENTRY], instruction_kind(function->entry));
    add_exit_cell(&row.cells[COLUMN_EXIT], &one);
    text_add_printable(&row.cells[COLUMN_WHY], slice_of(exit_reason(listing, function)));

    const char *file = function->position.file;
    text_add_printable(&row.cells[COLUMN_SOURCE], slice_of(file ? basename(file) : "-"));
    if (file)
        buf_printf(&row.cells[COLUMN_SOURCE], ":%u", function->position.line);

    struct buf *name = &row.cells[COLUMN_FUNCTION];
    text_add_printable(name, slice_of(function->signature ?: function->name));
    if (function->function->partial)
        buf_add_text(name, "  [the part that was not inlined]");
    else if (function->inlined)
        buf_add_text(name, "  [also inlined]");
    if (function->also.count) {
        buf_add_text(name, "  [folded with ");
        text_add_printable(name, slice_of(function->also.items[0]));
        buf_printf(name, function->also.count > 1 ? " and %zu more]" : "]",
                   function->also.count - 1);
    }
    return row;
}

// Frees the rows' cells.
static void add_table(struct buf *out, row_list *rows) {
    size_t widths[COLUMN_COUNT] = {0};
    VEC_FOREACH (row, rows)
        for (size_t i = 0; i < COLUMN_WHY; i++)
            widths[i] = MAX(widths[i], MIN(row->cells[i].length, (size_t)WIDEST_COLUMN));
    VEC_FOREACH (row, rows) {
        for (size_t i = 0; i < COLUMN_COUNT; i++) {
            buf_printf(out, "  %*s", i == COLUMN_COST ? (int)widths[i] : -(int)widths[i],
                       buf_text(&row->cells[i]));
            buf_deinit(&row->cells[i]);
        }
        buf_add_char(out, '\n');
        if (row->function)
            function_values_add_text(out, row->function);
    }
}

static void add_functions_text(struct buf *out, const struct listing *listing,
                               const struct file_plan *file) {
    static const char *const HEADINGS[] = {"COST",   "ENTRY",    "EXIT",
                                           "SOURCE", "FUNCTION", "WHY THAT EXIT"};
    AUTO(vec_deinit) row_list rows = {0};
    VEC_PUSH(&rows, (struct row){0});
    for (size_t i = 0; i < COLUMN_COUNT; i++)
        buf_add_text(&rows.items[0].cells[i], HEADINGS[i]);
    for (size_t i = 0; i < file->function_count; i++)
        VEC_PUSH(&rows, function_row(listing, file->functions[i]));
    add_table(out, &rows);

    struct totals totals = {0};
    count_file(&totals, listing, file);
    buf_printf(out, "  %zu function%s, %zu with a uretprobe; stepped: %zu of %zu entries (%.0f%%)",
               totals.functions, text_plural(totals.functions), totals.uretprobes,
               totals.stepped_entries, totals.functions,
               100.0 * (double)totals.stepped_entries / (double)totals.functions);
    if (totals.exits)
        buf_printf(out, ", %zu of %zu exits (%.0f%%)", totals.stepped_exits, totals.exits,
                   100.0 * (double)totals.stepped_exits / (double)totals.exits);
    buf_add_char(out, '\n');
}

// Appends a line with control characters escaped, since its names come from the traced files.
PRINTF_LIKE(2) static void add_line(struct buf *out, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *line = str_vformat(format, arguments);
    va_end(arguments);
    text_add_printable(out, slice_of(line));
    buf_add_char(out, '\n');
}

void listing_add_text(struct buf *out, const struct listing *listing) {
    VEC_FOREACH (item, &listing->files) {
        const struct file_plan *file = *item;
        if (item != listing->files.items)
            buf_add_char(out, '\n');
        add_line(out, "%s", object_path(file->object));
        if (file->function_count)
            add_functions_text(out, listing, file);
        for (size_t i = 0; i < file->marks.count; i++) {
            const struct site *mark = file->marks.items[i];
            if (!mark->capture)
                continue;
            add_line(out, "  %s %s at %#" PRIx64 ", %s", mark->inlined ? "inlined copy of" : "mark",
                     mark->mark_name, mark->address, instruction_kind(mark));
            mark_values_add_text(out, mark);
        }
    }
    if (listing->shows_usdt)
        usdt_listing_add_text(out, listing->image);
    size_t count;
    const struct skipped_function *skipped = planner_skipped(listing->planner, &count);
    if (count)
        buf_printf(out, "%sskipped\n", listing->files.count ? "\n" : "");
    for (size_t i = 0; i < count; i++)
        add_line(out, "  %s (%s): %s", skipped[i].name, basename(skipped[i].file), skipped[i].why);
    if (listing->files.count && listing->hazards.evidence) {
        buf_add_char(out, '\n');
        add_line(out, "Only functions known to be safe get a uretprobe here: %s.",
                 listing->hazards.evidence);
    }
}

// ---- JSON ----

static void open_item(struct buf *out) {
    json_add_comma(out);
    buf_add_char(out, '{');
}

static void open_list(struct buf *out, const char *key) {
    json_add_key(out, key);
    buf_add_char(out, '[');
}

static void put_address(struct buf *out, const char *key, uint64_t address) {
    json_add_key(out, key);
    buf_printf(out, "\"%#" PRIx64 "\"", address);
}

static void put_totals(struct buf *out, const struct totals *totals) {
    json_put_u64(out, "functions", totals->functions);
    json_put_u64(out, "stepped_entries", totals->stepped_entries);
    json_put_u64(out, "uretprobes", totals->uretprobes);
    json_put_u64(out, "exits", totals->exits);
    json_put_u64(out, "stepped_exits", totals->stepped_exits);
}

static void add_function_json(struct buf *out, const struct listing *listing,
                              const struct function_plan *function) {
    struct totals one = {0};
    count_function(&one, listing, function);
    struct strings symbols = function->function->symbols;
    open_item(out);
    json_put_string(out, "name", function->name);
    json_put_string(out, "symbol", symbols.count ? symbols.items[0] : NULL);
    json_put_string(out, "file", object_path(function->object));
    put_address(out, "address", function->function->address);
    json_put_string(out, "signature", function->signature);
    json_add_key(out, "also");
    json_add_strings(out, function->also);
    json_put_string(out, "source", function->position.file);
    json_put_u64(out, "line", function->position.line);
    json_put_bool(out, "exported", function->function->exported);
    json_put_bool(out, "inlined", function->inlined);
    json_put_u64(out, "rank", function->rank);
    json_put_bool(out, "program_calls_only", function->program_calls_only);
    json_put_string(out, "entry", instruction_kind(function->entry));
    put_address(out, "entry_address", function->entry->address);
    json_put_string(out, "exit", one.uretprobes ? "uretprobe" : "ret");
    json_put_u64(out, "exits", one.exits);
    json_put_u64(out, "stepped_exits", one.stepped_exits);
    json_put_string(out, "why", exit_reason(listing, function));
    json_add_key(out, "cost");
    json_add_seconds(out, function_cost(&TYPICAL_COSTS, function, listing->hazards.kinds));
    function_values_put_json(out, function);
    buf_add_char(out, '}');
}

static void add_marks_json(struct buf *out, const struct file_plan *file) {
    for (size_t i = 0; i < file->marks.count; i++) {
        const struct site *mark = file->marks.items[i];
        if (!mark->capture)
            continue;
        open_item(out);
        json_put_string(out, "name", mark->mark_name);
        json_put_bool(out, "inlined", mark->inlined);
        json_put_string(out, "file", object_path(file->object));
        put_address(out, "address", mark->address);
        json_put_bool(out, "stepped", mark->stepped);
        mark_values_put_json(out, mark);
        buf_add_char(out, '}');
    }
}

static void put_skipped(struct buf *out, struct planner *planner) {
    size_t count;
    const struct skipped_function *skipped = planner_skipped(planner, &count);
    open_list(out, "skipped");
    for (size_t i = 0; i < count; i++)
        skipped_function_add_json(out, &skipped[i]);
    buf_add_char(out, ']');
}

static void put_counts(struct buf *out, const struct listing *listing) {
    struct totals all = {0};
    open_list(out, "files");
    VEC_FOREACH (file, &listing->files) {
        struct totals totals = {0};
        count_file(&totals, listing, *file);
        count_file(&all, listing, *file);
        open_item(out);
        json_put_string(out, "path", object_path((*file)->object));
        put_totals(out, &totals);
        buf_add_char(out, '}');
    }
    buf_add_text(out, "],\"totals\":{");
    put_totals(out, &all);
    buf_add_char(out, '}');
}

void listing_add_json(struct buf *out, const struct listing *listing) {
    buf_add_text(out, "{\"ok\":true");
    open_list(out, "functions");
    VEC_FOREACH (file, &listing->files)
        for (size_t i = 0; i < (*file)->function_count; i++)
            add_function_json(out, listing, (*file)->functions[i]);
    buf_add_char(out, ']');
    open_list(out, "marks");
    VEC_FOREACH (file, &listing->files)
        add_marks_json(out, *file);
    buf_add_char(out, ']');
    usdt_listing_put_json(out, listing->image);
    put_skipped(out, listing->planner);
    json_add_key(out, "unmatched");
    json_add_strings(out, planner_unmatched(listing->planner));
    json_put_string(out, "hazard", listing->hazards.evidence);
    put_counts(out, listing);
    buf_add_text(out, "}\n");
}
