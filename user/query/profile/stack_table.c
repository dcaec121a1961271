#include "query/profile/stack_table.h"

#include <xxhash.h>

#include "base/text.h"

enum {
    MAX_DEPTH = 1000,
    // Past half of these, new stacks lose their line numbers, which makes far fewer of them.
    MAX_STACKS = 1000 * 1000,
    MAX_FRAMES = 400 * 1000,
    MAX_SPELLINGS = 200 * 1000,
    MAX_NAMES = 100 * 1000,
};

void stack_table_deinit(struct stack_table *table) {
    map_deinit(&table->by_id);
    map_deinit(&table->earlier_by_id);
    map_deinit(&table->by_step);
    map_deinit(&table->by_spelling);
    text_map_deinit(&table->functions);
    text_map_deinit(&table->frames);
    text_map_deinit(&table->names);
    vec_deinit(&table->line);
    buf_deinit(&table->key);
    arena_deinit(&table->arena);
}

const char *stack_table_name(struct stack_table *table, struct slice string) {
    if (json_scan_type(string) != JSON_SCAN_STRING)
        return NULL;
    char *name = text_map_get(&table->names, string.data, string.length);
    if (name || table->names.by_hash.count >= MAX_NAMES)
        return name;
    AUTO(buf_deinit) struct buf text = {0};
    json_scan_add_text(&text, string);
    name = arena_string(&table->arena, buf_text(&text));
    text_map_put(&table->names, string.data, string.length, name);
    return name;
}

// `file` and `source` are from `stack_table_name`, or NULL.
static const struct traced_function *get_function(struct stack_table *table, const char *name,
                                                  const char *file, const char *source) {
    struct buf *key = &table->key;
    key->length = 0;
    buf_add(key, name, strlen(name) + 1);
    buf_add(key, &file, sizeof file);
    struct traced_function *function = text_map_get(&table->functions, key->data, key->length);
    if (!function) {
        function = ARENA_NEW(&table->arena, struct traced_function);
        function->index = table->function_count++;
        function->name = function->label =
            text_map_put(&table->functions, key->data, key->length, function);
        function->file = file;
    }
    function->source = function->source ?: source;
    return function;
}

static const struct traced_frame *get_frame(struct stack_table *table,
                                            const struct traced_function *function,
                                            const char *source, uint64_t line, bool inlined) {
    const uint64_t key[] = {function->index, (uintptr_t)source, line, inlined};
    struct traced_frame *frame = text_map_get(&table->frames, key, sizeof key);
    if (!frame) {
        frame = ARENA_NEW(&table->arena, struct traced_frame);
        *frame = (struct traced_frame){table->frame_count++, function, source, line, inlined};
        text_map_put(&table->frames, key, sizeof key, frame);
    }
    return frame;
}

static const struct traced_frame *get_placeholder(struct stack_table *table, const char *name) {
    return get_frame(table, get_function(table, name, NULL, NULL), NULL, 0, false);
}

// Code with no symbol is named for its file, since its addresses change from run to run.
static void add_frame_name(struct buf *out, struct slice frame, const char *file) {
    json_scan_add_text(out, json_scan_member(frame, KEY_FN));
    if (*buf_text(out))
        return;
    out->length = 0;
    const char *name = file && *file ? basename(file) : "unknown";
    buf_printf(out, *name == '[' ? "%s" : "[%s]", name);
}

static const struct traced_frame *parse_frame(struct stack_table *table, struct slice json) {
    AUTO(buf_deinit) struct buf name = {0};
    const char *file = stack_table_name(table, json_scan_member(json, KEY_FILE));
    const char *source = stack_table_name(table, json_scan_member(json, KEY_SRC));
    uint64_t line = 0;
    json_scan_u64(json_scan_member(json, KEY_LINE), &line);
    add_frame_name(&name, json, file);
    return get_frame(table, get_function(table, buf_text(&name), file, source), source, line,
                     json_scan_is_true(json_scan_member(json, KEY_INLINED)));
}

// NULL if the table has no room for it.
static const struct traced_frame *read_frame(struct stack_table *table, struct slice json) {
    uint64_t hash = XXH3_64bits(json.data, json.length);
    const struct traced_frame *frame = map_get(&table->by_spelling, hash);
    if (frame || table->frame_count >= MAX_FRAMES)
        return frame;
    if (table->by_spelling.count >= MAX_SPELLINGS)
        map_deinit(&table->by_spelling);
    frame = parse_frame(table, json);
    map_put(&table->by_spelling, hash, (void *)frame);
    return frame;
}

// The stack of `table->line`. NULL if that would make more than `most` stacks in the table.
static struct traced_stack *get_stack(struct stack_table *table, size_t most) {
    struct traced_stack *stack = NULL;
    for (size_t i = table->line.count; i--;) {
        const struct traced_frame *frame = table->line.items[i];
        uint64_t key = (uint64_t)(stack ? stack->index + 1 : 0) << 32 | frame->index;
        struct traced_stack *callee = map_get(&table->by_step, key);
        if (!callee && table->stack_count + i >= most)
            return NULL;
        if (!callee) {
            callee = ARENA_NEW(&table->arena, struct traced_stack);
            *callee = (struct traced_stack){frame, stack, table->stack_count++};
            map_put(&table->by_step, key, callee);
        }
        stack = callee;
    }
    return stack;
}

static void drop_line_numbers(struct stack_table *table) {
    VEC_FOREACH (frame, &table->line)
        *frame = get_frame(table, (*frame)->function, (*frame)->source, 0, (*frame)->inlined);
}

// Returns false if a frame did not fit in the table.
static bool read_frames(struct stack_table *table, const struct record *record) {
    bool cut = json_scan_type(json_scan_member(record->line, KEY_CUT)) == JSON_SCAN_STRING;
    table->line.count = 0;
    for (struct json_scan_items item = json_scan_items(json_scan_member(record->line, KEY_FRAMES));
         json_scan_next(&item);) {
        if (table->line.count == MAX_DEPTH - 2) {
            cut = true;
            break;
        }
        const struct traced_frame *frame = read_frame(table, item.value);
        if (!frame)
            return false;
        VEC_PUSH(&table->line, frame);
    }
    if (cut || !table->line.count)
        VEC_PUSH(&table->line, get_placeholder(table, FRAME_CUT));
    return true;
}

bool stack_table_add(struct stack_table *table, const struct record *record) {
    struct traced_stack *stack = NULL;
    if (read_frames(table, record) && !(stack = get_stack(table, MAX_STACKS / 2))) {
        drop_line_numbers(table);
        stack = get_stack(table, MAX_STACKS);
    }
    bool whole = stack;
    if (!whole) {
        table->line.count = table->line.count > 0;
        VEC_PUSH(&table->line, get_placeholder(table, FRAME_FURTHER));
        stack = get_stack(table, SIZE_MAX);
    }
    map_put(&table->by_id, record->id, stack);
    return whole;
}

void stack_table_begin_part(struct stack_table *table, bool is_new_run) {
    map_deinit(&table->earlier_by_id);
    if (is_new_run) {
        map_deinit(&table->by_id);
        return;
    }
    table->earlier_by_id = table->by_id;
    table->by_id = (struct map){0};
}

const struct traced_stack *stack_table_find(const struct stack_table *table, struct slice id) {
    uint64_t number;
    if (!json_scan_u64(id, &number))
        return NULL;
    return map_get(&table->by_id, number) ?: map_get(&table->earlier_by_id, number);
}
