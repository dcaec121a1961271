#include "store/batches.h"

#include <inttypes.h>

#include "base/order.h"
#include "base/text.h"
#include "format/json_syntax.h"
#include "store/reader.h"

enum {
    BLOCK_SIZE = 128 << 10,    // small enough to be parsed while it is still in the CPU's cache
    MAX_FOREIGN_LINES = 10000, // before the first record
};

// The whole lines of a batch's text that are still to be parsed.
struct block {
    struct batch *batch;
    char *at, *end;
    bool ends_part;
    bool unended; // its last line had no line feed
};

void batch_deinit(struct batch *batch) {
    vec_deinit(&batch->records);
    error_destroy(TAKE(batch->error));
    buf_deinit(&batch->text);
    arena_deinit(&batch->repaired);
}

void batcher_deinit(struct batcher *batcher) {
    buf_deinit(&batcher->rest);
}

static bool begins_with(struct slice text, const char *prefix) {
    return text.length >= strlen(prefix) && memcmp(text.data, prefix, strlen(prefix)) == 0;
}

static const char *guess_format(struct slice start) {
    static const struct {
        const char *magic, *hint;
    } kinds[] = {
        {"\x1f\x8b", "it is compressed with gzip: pipe it through zcat, and name - as the run"},
        {"\xff\xfe", "it is UTF-16 text: convert it with `iconv -f utf-16 -t utf-8`"},
        {"\xfe\xff", "it is UTF-16 text: convert it with `iconv -f utf-16 -t utf-8`"},
        {"\177ELF", "it is a program: record it with `tracer run`"},
        {"[", "it may be one JSON array: `jq -c '.[]'` gives each item a line"},
    };
    for (size_t i = 0; i < ARRAY_SIZE(kinds); i++)
        if (begins_with(start, kinds[i].magic))
            return kinds[i].hint;
    if (start.length >= 2 && memcmp(start.data, "{\0", 2) == 0)
        return "it is UTF-16 text: convert it with `iconv -f utf-16le -t utf-8`";
    return NULL;
}

static struct error *not_a_trace(const struct batcher *batcher) {
    return error_hint(
        error_create("%s is not a trace: it has no line that is a JSON object with a \"p\" key",
                     parts_name(batcher->parts)),
        "%s", batcher->format_hint ?: "a run's records are in its calls.jsonl");
}

static struct error *line_too_long(const struct batcher *batcher) {
    return error_create("%s: line %" PRIu64 " is longer than the limit of %d MiB%s",
                        parts_name(batcher->parts), batcher->line + 1, READER_MAX_LINE >> 20,
                        batcher->is_trace ? "" : "; this is not a trace");
}

// Reads on until there is another line feed, or the part ends.
static struct error *read_block(struct batcher *batcher, struct block *block) {
    struct buf *text = &block->batch->text;
    text->length = 0;
    buf_add(text, batcher->rest.data, batcher->rest.length);
    char *feed = NULL;
    do {
        size_t got;
        char *fresh = buf_reserve(text, BLOCK_SIZE + JSON_SYNTAX_PADDING);
        TRY(parts_read(batcher->parts, fresh, BLOCK_SIZE, &got));
        if (!text->length && !batcher->line)
            batcher->format_hint = guess_format((struct slice){fresh, got});
        text->length += got;
        block->ends_part = !got;
        feed = memrchr(fresh, '\n', got);
    } while (!feed && !block->ends_part && text->length <= READER_MAX_LINE);
    block->unended = block->ends_part && text->length && text->data[text->length - 1] != '\n';
    if (block->unended)
        buf_add_char(text, '\n');
    memset(text->data + text->length, 0, JSON_SYNTAX_PADDING);
    block->at = text->data;
    block->end = feed ? feed + 1 : text->data + text->length;
    bool too_long = text->length > READER_MAX_LINE && (!feed || batcher->joined);
    return too_long ? line_too_long(batcher) : NULL;
}

static struct slice line_at(const struct block *block, const char *start) {
    return (struct slice){start, (char *)memchr(start, '\n', block->end - start) - start};
}

// Skips a byte order mark, or ends a line at each lone carriage return between two objects. Returns
// whether it changed anything.
static bool tidy_line(struct block *block) {
    struct slice line = line_at(block, block->at);
    if (begins_with(line, BYTE_ORDER_MARK)) {
        block->at += strlen(BYTE_ORDER_MARK);
        return true;
    }
    char *at = block->at;
    for (char *found; (found = memmem(at, line.data + line.length - at, "}\r{", 3)); at = found + 2)
        found[1] = '\n';
    return at != block->at;
}

// `jq .` spreads an object over lines: a lone "{", indented lines, and a "}". This makes them one
// line, and returns false if that goes on past the block.
static bool join_indented_lines(struct batcher *batcher, struct block *block) {
    char *next = block->at + batcher->joined;
    if (!batcher->joined) {
        if (*block->at != '{' || *json_syntax_space(block->at + 1) != '\n')
            return true;
        next += line_at(block, block->at).length + 1;
    }
    bool closed = false;
    while (!closed && next < block->end && (*next == ' ' || *next == '\t' || *next == '}')) {
        closed = *next == '}';
        next[-1] = ' ';
        next += line_at(block, next).length + 1;
        batcher->line++;
    }
    bool whole = closed || next < block->end || block->ends_part;
    batcher->joined = whole ? 0 : next - block->at;
    return whole;
}

// A copy in which bytes that are not UTF-8 are \xNN text, as the recorder writes them. NULL if
// there are none.
static const char *repair(struct arena *arena, struct slice line) {
    AUTO(buf_deinit) struct buf copy = {0};
    size_t copied = 0;
    for (size_t at = 0, size; at < line.length; at += size ?: 1) {
        uint32_t code;
        size = utf8_decode(line.data + at, line.length - at, &code);
        if (size)
            continue;
        buf_add(&copy, line.data + copied, at - copied);
        buf_printf(&copy, "\\\\x%02x", (unsigned char)line.data[at]);
        copied = at + 1;
    }
    if (!copied)
        return NULL;
    buf_add(&copy, line.data + copied, line.length + 1 - copied);
    return memcpy(arena_alloc(arena, copy.length + JSON_SYNTAX_PADDING), copy.data, copy.length);
}

static bool parse_leniently(struct batcher *batcher, struct block *block, struct slice line,
                            struct record *record) {
    if (*json_syntax_space(line.data) != '{')
        return false;
    const char *text = repair(&block->batch->repaired, line) ?: line.data;
    return record_parse(&batcher->parser, text, record);
}

// Takes the next line, which record_parse has declined as it stands. Returns whether it gave a
// record all the same.
static bool take_irregular(struct batcher *batcher, struct block *block, struct record *record) {
    static const char meta_start[] = "{\"p\":\"meta\",";
    struct slice line = line_at(block, block->at);
    block->at += line.length + 1;
    if (*json_syntax_space(line.data) == '\n')
        return false;
    if (parse_leniently(batcher, block, line, record))
        return true;

    bool being_written =
        block->unended && block->at == block->end && parts_recording(batcher->parts);
    batcher->malformed += !being_written;
    batcher->foreign++;
    batcher->is_trace |= begins_with(line, "{\"p\":\"");
    // A run that is appended to a torn one begins in the middle of a line.
    const char *meta = memmem(line.data, line.length, meta_start, strlen(meta_start));
    return meta && record_parse(&batcher->parser, meta, record);
}

static struct error *check_version(const struct batcher *batcher, const struct record *meta) {
    struct slice stated = json_scan_member(meta->line, KEY_V);
    uint64_t version;
    if (!stated.length || (json_scan_u64(stated, &version) && version <= RECORD_VERSION))
        return NULL;
    if (json_scan_type(stated) != JSON_SCAN_NUMBER)
        return error_create("%s: line %" PRIu64 ": the format version is not a number",
                            parts_name(batcher->parts), batcher->line);
    return error_hint(error_create("%s has format version %.*s, which is newer than version %d",
                                   parts_name(batcher->parts), (int)MIN(stated.length, 20),
                                   stated.data, RECORD_VERSION),
                      "read it with a newer tracer");
}

static struct error *parse_block(struct batcher *batcher, struct block *block) {
    __auto_type records = &block->batch->records;
    while (block->at < block->end) {
        VEC_RESERVE(records, records->count + 1);
        struct record *record = &records->items[records->count];
        const char *next = record_parse(&batcher->parser, block->at, record);
        if (next)
            block->at += next - block->at;
        else if (!batcher->joined && tidy_line(block))
            continue;
        if (!next && !join_indented_lines(batcher, block))
            break;
        batcher->line++;
        if (!next && !take_irregular(batcher, block, record)) {
            if (!batcher->parser.too_deep)
                continue;
            return error_create("%s: line %" PRIu64 " is nested deeper than the limit of %d levels",
                                parts_name(batcher->parts), batcher->line, JSON_SCAN_MAX_DEPTH);
        }
        if (record->kind == RECORD_META)
            TRY(check_version(batcher, record));
        batcher->is_trace |= record->has_kind;
        batcher->foreign += !record->has_kind;
        records->count++;
    }
    if (records->count)
        batcher->rotated = VEC_LAST(records).kind == RECORD_ROTATED;
    return NULL;
}

static struct error *fill(struct batcher *batcher, struct batch *batch) {
    struct block block = {.batch = batch};
    TRY(read_block(batcher, &block));
    TRY(parse_block(batcher, &block));
    batcher->rest.length = 0;
    buf_add(&batcher->rest, block.at, batch->text.data + batch->text.length - block.at);
    if (!batcher->is_trace && batcher->foreign > (block.ends_part ? 0 : MAX_FOREIGN_LINES))
        return not_a_trace(batcher);
    if (!block.ends_part)
        return NULL;

    batcher->malformed += parts_cut_short(batcher->parts) && !block.unended;
    bool opened;
    TRY(parts_next(batcher->parts, batcher->rotated, &opened));
    batch->last = !opened;
    batcher->rotated = false;
    batcher->line = 0;
    return NULL;
}

void batcher_fill(struct batcher *batcher, struct batch *batch) {
    // Free the memory that one huge line made the buffer grow to.
    if (batch->text.capacity > 8 * BLOCK_SIZE)
        buf_deinit(&batch->text);
    arena_deinit(&batch->repaired);
    batch->records.count = 0;
    batch->last = false;
    batch->error = fill(batcher, batch);
    batch->last |= batch->error != NULL;
    batch->malformed = batcher->malformed;
}
