#include "store/reader.h"

#include <inttypes.h>

#include "base/alloc.h"
#include "base/text.h"
#include "store/parts.h"
#include "store/syntax.h"

enum {
    BLOCK_SIZE = 128 << 10,   // small enough to be parsed while it is still in the CPU's cache
    MAX_FOREIGN_LINES = 10000 // before the first record
};

// Where a pass over the input has got to.
struct progress {
    size_t at, lines_end; // the whole lines in `text` that are still to be parsed
    uint64_t line;        // in the open part
    uint64_t malformed, foreign;
    bool part_ended, last_line_unended, rotated, is_trace, done;
};

struct reader {
    struct parts *parts;
    struct buf text;
    struct buf repaired;
    struct record_parser parser;
    struct record record;
    struct progress progress;
    const char *likeness; // what input that is no trace looks like, or NULL
    struct error *error;
};

struct error *reader_create(const char *path, struct reader **reader) {
    struct parts *parts;
    TRY(parts_create(path, &parts));
    *reader = NEW(struct reader);
    (*reader)->parts = parts;
    return NULL;
}

void reader_destroy(struct reader *reader) {
    if (!reader)
        return;
    parts_destroy(reader->parts);
    buf_deinit(&reader->text);
    buf_deinit(&reader->repaired);
    error_destroy(reader->error);
    free(reader);
}

static bool begins_with(struct slice text, const char *prefix) {
    return text.length >= strlen(prefix) && memcmp(text.data, prefix, strlen(prefix)) == 0;
}

static const char *guess_likeness(struct slice start) {
    static const struct {
        const char *magic, *likeness;
    } kinds[] = {
        {"\x1f\x8b", "it is compressed with gzip: pipe it through zcat, and name - as the run"},
        {"\xff\xfe", "it is UTF-16 text: convert it with `iconv -f utf-16 -t utf-8`"},
        {"\xfe\xff", "it is UTF-16 text: convert it with `iconv -f utf-16 -t utf-8`"},
        {"\177ELF", "it is a program: record it with `tracer run`"},
        {"[", "it may be one JSON array: `jq -c '.[]'` gives each item a line"},
    };
    for (size_t i = 0; i < ARRAY_SIZE(kinds); i++)
        if (begins_with(start, kinds[i].magic))
            return kinds[i].likeness;
    return NULL;
}

static struct error *not_a_trace(const struct reader *reader) {
    return error_hint(
        error_create("%s is not a trace: it has no line that is a JSON object with a \"p\" key",
                     parts_name(reader->parts)),
        "%s", reader->likeness ?: "a run's records are in its calls.jsonl");
}

static struct error *line_too_long(const struct reader *reader) {
    return error_create("%s: line %" PRIu64 " is longer than the limit of %d MiB%s",
                        parts_name(reader->parts), reader->progress.line + 1, READER_MAX_LINE >> 20,
                        reader->progress.is_trace ? "" : "; this is not a trace");
}

static void pad(struct buf *text) {
    memset(buf_reserve(text, SYNTAX_PADDING), 0, SYNTAX_PADDING);
}

// Drops what has been parsed, and reads until there are more whole lines or the part ends.
static struct error *read_lines(struct reader *reader) {
    struct progress *progress = &reader->progress;
    struct buf *text = &reader->text;
    if (progress->at) {
        text->length -= progress->at;
        memmove(text->data, text->data + progress->at, text->length);
        progress->lines_end -= progress->at;
        progress->at = 0;
    }
    for (const char *feed = NULL; !feed && !progress->part_ended;) {
        if (text->length > READER_MAX_LINE)
            return line_too_long(reader);
        size_t got;
        char *fresh = buf_reserve(text, BLOCK_SIZE + SYNTAX_PADDING);
        TRY(parts_read(reader->parts, fresh, BLOCK_SIZE, &got));
        if (!text->length && !progress->line)
            reader->likeness = guess_likeness((struct slice){fresh, got});
        progress->part_ended = !got;
        progress->last_line_unended = !got && text->length > progress->lines_end;
        if (progress->last_line_unended)
            fresh[got++] = '\n';
        text->length += got;
        feed = memrchr(fresh, '\n', got);
        if (feed)
            progress->lines_end = feed + 1 - text->data;
    }
    pad(text);
    return NULL;
}

static struct error *next_part(struct reader *reader) {
    struct progress *progress = &reader->progress;
    if (!progress->is_trace && progress->foreign)
        return not_a_trace(reader);
    if (parts_cut_short(reader->parts) && !progress->last_line_unended)
        progress->malformed++;
    bool opened;
    TRY(parts_next(reader->parts, progress->rotated, &opened));
    progress->done = !opened;
    progress->part_ended = progress->last_line_unended = progress->rotated = false;
    progress->line = 0;
    return NULL;
}

static struct slice line_at(const struct reader *reader, size_t offset) {
    const char *start = reader->text.data + offset;
    const char *feed = memchr(start, '\n', reader->progress.lines_end - offset);
    return (struct slice){start, feed - start};
}

// `jq .` spreads an object over lines: a lone "{", indented lines, and a "}". Makes them one line.
static struct error *join_indented_lines(struct reader *reader) {
    struct progress *progress = &reader->progress;
    struct slice first = line_at(reader, progress->at);
    if (!begins_with(first, "{") || syntax_space(first.data + 1) != first.data + first.length)
        return NULL;
    for (size_t length = first.length + 1;;) {
        if (progress->at + length == progress->lines_end)
            TRY(read_lines(reader));
        if (progress->at + length == progress->lines_end)
            return NULL;
        char *next = reader->text.data + progress->at + length;
        if (*next != ' ' && *next != '\t' && *next != '}')
            return NULL;
        length += line_at(reader, progress->at + length).length + 1;
        next[-1] = ' ';
        progress->line++;
        if (*next == '}')
            return NULL;
    }
}

// Parses a copy in which bytes that are not UTF-8 are \xNN text, as the recorder writes them.
static bool parse_repaired(struct reader *reader, struct slice line) {
    struct buf *copy = &reader->repaired;
    copy->length = 0;
    for (size_t at = 0; at < line.length;) {
        uint32_t code;
        size_t size = utf8_decode(line.data + at, line.length - at, &code);
        if (size)
            buf_add(copy, line.data + at, size);
        else
            buf_printf(copy, "\\\\x%02x", (unsigned char)line.data[at]);
        at += size ?: 1;
    }
    buf_add_char(copy, '\n');
    pad(copy);
    return record_parse(&reader->parser, copy->data, &reader->record);
}

// A run that is appended to a torn one begins in the middle of a line.
static bool parse_appended_meta(struct reader *reader, struct slice line) {
    static const char start[] = "{\"p\":\"meta\",";
    const char *meta = memmem(line.data, line.length, start, strlen(start));
    return meta && record_parse(&reader->parser, meta, &reader->record);
}

// Takes the next line, which record_parse has declined as it stands.
static struct error *parse_irregular(struct reader *reader, bool *parsed) {
    static const char byte_order_mark[] = "\xef\xbb\xbf";
    struct progress *progress = &reader->progress;
    if (begins_with(line_at(reader, progress->at), byte_order_mark))
        progress->at += strlen(byte_order_mark);
    TRY(join_indented_lines(reader));
    struct slice line = line_at(reader, progress->at);
    progress->at += line.length + 1;
    const char *start = syntax_space(line.data);
    *parsed = *start == '{' && parse_repaired(reader, line);
    if (reader->parser.too_deep)
        return error_create("%s: line %" PRIu64 " is nested deeper than the limit of %d levels",
                            parts_name(reader->parts), progress->line, SCAN_MAX_DEPTH);
    if (*parsed || *start == '\n')
        return NULL;

    bool being_written = progress->last_line_unended && parts_recording(reader->parts);
    progress->malformed += !being_written;
    progress->foreign++;
    progress->is_trace |= begins_with(line, "{\"p\":\"");
    *parsed = parse_appended_meta(reader, line);
    return NULL;
}

static struct error *check_version(const struct reader *reader) {
    struct slice stated = scan_member(reader->record.line, "v");
    uint64_t version;
    if (!stated.length || (scan_u64(stated, &version) && version <= RECORD_VERSION))
        return NULL;
    return error_hint(error_create("%s has format version %.*s, which is newer than version %d",
                                   parts_name(reader->parts),
                                   (int)(stated.length < 20 ? stated.length : 20), stated.data,
                                   RECORD_VERSION),
                      "read it with a newer tracer");
}

// Makes one move, whatever is next: a read, a new part, or a line that may hold a record.
static struct error *advance(struct reader *reader, bool *parsed) {
    struct progress *progress = &reader->progress;
    if (!progress->is_trace && progress->foreign > MAX_FOREIGN_LINES)
        return not_a_trace(reader);
    if (progress->at == progress->lines_end)
        return progress->part_ended ? next_part(reader) : read_lines(reader);

    progress->line++;
    const char *text = reader->text.data;
    const char *next = record_parse(&reader->parser, text + progress->at, &reader->record);
    *parsed = next;
    if (next)
        progress->at = next - text;
    else
        TRY(parse_irregular(reader, parsed));
    if (!*parsed)
        return NULL;
    progress->is_trace |= reader->record.has_kind;
    progress->foreign += !reader->record.has_kind;
    progress->rotated = reader->record.kind == RECORD_ROTATED;
    return reader->record.kind == RECORD_META ? check_version(reader) : NULL;
}

const struct record *reader_next(struct reader *reader) {
    while (!reader->progress.done) {
        bool parsed = false;
        reader->error = advance(reader, &parsed);
        if (reader->error)
            reader->progress.done = true;
        else if (parsed)
            return &reader->record;
    }
    return NULL;
}

struct error *reader_take_error(struct reader *reader) {
    return TAKE(reader->error);
}

uint64_t reader_malformed(const struct reader *reader) {
    return reader->progress.malformed;
}

bool reader_is_recording(const struct reader *reader) {
    return parts_recording(reader->parts);
}

struct error *reader_allow_rewind(struct reader *reader) {
    return parts_allow_rewind(reader->parts);
}

struct error *reader_rewind(struct reader *reader) {
    TRY(reader_take_error(reader));
    reader->text.length = 0;
    reader->progress = (struct progress){0};
    return parts_rewind(reader->parts);
}
