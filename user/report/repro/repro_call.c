#include "report/repro/repro_call.h"

#include <inttypes.h>

#include "base/map.h"
#include "base/text.h"
#include "store/reader.h"
#include "store/snapshots.h"

// The lines that a later call may need. Each value is a `struct slice`.
struct context {
    struct text_map functions; // `fn` lines, by function_key()
    struct map programs;       // the `proc` line that gave each process its program, by pid
};

static void context_deinit(struct context *context) {
    text_map_deinit(&context->functions);
    map_deinit(&context->programs);
}

void repro_call_deinit(struct repro_call *call) {
    vec_deinit(&call->arguments);
    arena_deinit(&call->arena);
}

static struct slice *keep(struct arena *arena, struct slice text) {
    text.data = arena_string_n(arena, text.data, text.length);
    return arena_copy(arena, &text, sizeof text);
}

static const char *text_of(struct arena *arena, struct slice value) {
    AUTO(buf_deinit) struct buf text = {0};
    if (json_scan_type(value) == JSON_SCAN_STRING)
        json_scan_add_text(&text, value);
    return arena_string(arena, buf_text(&text));
}

static const char *member_text(struct arena *arena, const struct slice *line, const char *key) {
    return line ? text_of(arena, json_scan_member(*line, key)) : "";
}

// Absent if there are not that many.
static struct slice item_at(struct slice array, size_t index) {
    for (struct json_scan_items item = json_scan_items(array); json_scan_next(&item);)
        if (!index--)
            return item.value;
    return (struct slice){0};
}

// The summary

static uint64_t failed_call(struct slice failures) {
    uint64_t id = 0;
    for (struct json_scan_items failure = json_scan_items(failures); json_scan_next(&failure);)
        if (!id || json_scan_same(json_scan_member(failure.value, "fatal"), slice_of("true")))
            json_scan_u64(
                json_scan_member(item_at(json_scan_member(failure.value, "frames"), 0), "call_id"),
                &id);
    return id;
}

static struct slice failed_arguments(struct slice failures, uint64_t id) {
    for (struct json_scan_items failure = json_scan_items(failures); json_scan_next(&failure);) {
        struct slice frames = json_scan_member(failure.value, "frames");
        for (struct json_scan_items frame = json_scan_items(frames); json_scan_next(&frame);) {
            uint64_t frame_id;
            if (json_scan_u64(json_scan_member(frame.value, "call_id"), &frame_id) &&
                frame_id == id)
                return json_scan_member(frame.value, "arguments");
        }
    }
    return (struct slice){0};
}

static void add_hashes(struct repro_call *call, struct slice snap, struct slice failed) {
    for (size_t i = 0; i < call->arguments.count; i++) {
        struct repro_argument *argument = &call->arguments.items[i];
        struct slice hash =
            snap.length ? item_at(snap, i) : json_scan_member(item_at(failed, i), "hash");
        argument->hashed = snapshot_parse_hash(text_of(&call->arena, hash), "", &argument->hash);
    }
}

// Arguments

// The record keeps named and unnamed arguments apart. The signature says how they interleave.
struct unmerged {
    struct json_scan_items named, unnamed;
    bool more_named;
    size_t unnamed_count;
    struct slice lossy;
};

static void add_argument(struct repro_call *call, const struct unmerged *values,
                         struct repro_argument argument) {
    for (struct json_scan_items name = json_scan_items(values->lossy); json_scan_next(&name);)
        argument.lossy = argument.lossy || json_scan_equals(name.value, argument.name);
    VEC_PUSH(&call->arguments, argument);
}

static bool add_unnamed(struct repro_call *call, struct unmerged *values, const char *type) {
    if (!json_scan_next(&values->unnamed))
        return false;
    const char *name = arena_format(&call->arena, "a[%zu]", values->unnamed_count++);
    add_argument(call, values, (struct repro_argument){name, type, .value = values->unnamed.value});
    return true;
}

// Where the declaration declares that name, or NULL.
static const char *find_declared(const char *declaration, const char *name) {
    size_t length = strlen(name);
    for (const char *at = declaration; length && (at = strstr(at, name)); at++)
        if (at > declaration && strchr(" *&", at[-1]) && strchr(")[", at[length]))
            return at;
    return NULL;
}

static void add_parameter(struct repro_call *call, struct unmerged *values,
                          const char *declaration) {
    const char *name = values->more_named ? text_of(&call->arena, values->named.key) : "";
    const char *at = find_declared(declaration, name);
    if (at) {
        const char *type = arena_format(&call->arena, "%.*s%s", (int)(at - declaration),
                                        declaration, at + strlen(name));
        add_argument(call, values,
                     (struct repro_argument){name, type, .value = values->named.value});
        values->more_named = json_scan_next(&values->named);
    } else if (text_equal(declaration, "...")) {
        call->variadic = true;
    } else {
        add_unnamed(call, values, declaration);
    }
}

// Named values that the signature lacks come from --read, and are left out.
static void add_arguments(struct repro_call *call, struct slice line) {
    struct unmerged values = {json_scan_items(json_scan_member(line, KEY_K)),
                              json_scan_items(json_scan_member(line, KEY_A)),
                              .lossy = json_scan_member(line, KEY_LOSSY)};
    values.more_named = json_scan_next(&values.named);
    AUTO_FREE char *opening = str_format("%s(", call->function);
    const char *name = strstr(call->signature, opening);
    call->result_type =
        arena_string_n(&call->arena, call->signature, name ? name - call->signature : 0);
    if (!name) {
        while (add_unnamed(call, &values, ""))
            ;
        return;
    }
    int depth = 0;
    for (const char *start = name + strlen(opening), *at = start; *at && depth >= 0; at++) {
        depth += (strchr("(<", *at) != NULL) - (strchr(")>", *at) != NULL);
        if (depth < 0 || (!depth && *at == ',')) {
            add_parameter(call, &values, arena_string_n(&call->arena, start, at - start));
            start = at + 1 + (at[1] == ' ');
        }
    }
}

// The records

static void function_key(const struct record *record, struct buf *key) {
    buf_add_u64(key, record->alt);
    buf_add(key, record->fn.data, record->fn.length);
}

static void remember(struct context *context, struct arena *arena, const struct record *record) {
    if (record->kind == RECORD_FN) {
        AUTO(buf_deinit) struct buf key = {0};
        function_key(record, &key);
        text_map_put(&context->functions, key.data, key.length, keep(arena, record->line));
    } else if (record->kind == RECORD_PROC) {
        struct slice *program = json_scan_member(record->line, KEY_EXE).length
                                    ? keep(arena, record->line)
                                    : map_get(&context->programs, record_number(record, KEY_PPID));
        if (program)
            map_put(&context->programs, record_number(record, KEY_PID), program);
    }
}

static struct error *describe(struct repro_call *call, const struct context *context,
                              const struct record *entry, struct slice failures) {
    struct arena *arena = &call->arena;
    AUTO(buf_deinit) struct buf key = {0};
    function_key(entry, &key);
    const struct slice *function = text_map_get(&context->functions, key.data, key.length);
    const struct slice *program =
        map_get(&context->programs, strtoull(text_of(arena, entry->thread), NULL, 10));
    call->function = text_of(arena, entry->fn);
    call->symbol = member_text(arena, function, KEY_SYM);
    call->file = member_text(arena, function, KEY_FILE);
    call->source = member_text(arena, function, KEY_SRC);
    call->signature = member_text(arena, function, KEY_SIG);
    // The `proc` line may have been in a part that rotation deleted.
    call->program = program ? member_text(arena, program, KEY_EXE) : call->file;
    call->directory = member_text(arena, program, KEY_CWD);
    call->goroutine = entry->goroutine;
    if (!call->file[0] || !call->symbol[0])
        return error_create("the records don't say which file and symbol %s is", call->function);
    struct slice line = *keep(arena, entry->line);
    add_arguments(call, line);
    add_hashes(call, json_scan_member(line, KEY_SNAP), failed_arguments(failures, call->id));
    return NULL;
}

struct error *repro_call_init(const struct stored_run *run, uint64_t id, struct repro_call *call) {
    AUTO(buf_deinit) struct buf summary = {0};
    if (run->kind == STORED_DIRECTORY)
        error_destroy(stored_run_read_summary(run, &summary));
    struct slice failures = json_scan_member(json_scan_check(buf_slice(&summary)), "failures");
    *call = (struct repro_call){.id = id ?: failed_call(failures)};
    if (!call->id)
        return error_hint(error_create("no call failed in this run, so say which to repeat"),
                          "--call takes a `call_id` that `tracer trace` shows");

    AUTO(reader_destroyp) struct reader *reader = NULL;
    AUTO(context_deinit) struct context context = {0};
    TRY(reader_create(run->kind == STORED_STDIN ? "-" : run->path, &reader));
    for (const struct record *record; (record = reader_next(reader));) {
        if ((record->kind == RECORD_IN || record->kind == RECORD_OPEN) && record->id == call->id)
            return describe(call, &context, record, failures);
        remember(&context, &call->arena, record);
    }
    TRY(reader_take_error(reader));
    return error_hint(error_create("the run has no call %" PRIu64, call->id),
                      "`tracer trace` shows each call's `call_id`");
}
