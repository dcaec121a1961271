// A profile as `go tool pprof` reads it: the message perftools.profiles.Profile, gzipped.
#include <pb_encode.h>
#define ZLIB_CONST
#include <zlib.h>

#include "base/text.h"
#include "base/units.h"
#include "query/omissions.h"
#include "query/profile/frames.h"
#include "query/profile/waiting.h"
#include "report/formats.h"
#include "report/graphs/timed_paths.h"
#include "report/notes.h"

// The numbers of the messages' fields.
enum {
    PROFILE_SAMPLE_TYPE = 1,
    PROFILE_SAMPLE = 2,
    PROFILE_MAPPING = 3,
    PROFILE_LOCATION = 4,
    PROFILE_FUNCTION = 5,
    PROFILE_STRING = 6,
    PROFILE_TIME = 9,
    PROFILE_DURATION = 10,
    PROFILE_PERIOD_TYPE = 11,
    PROFILE_PERIOD = 12,
    PROFILE_COMMENT = 13,

    VALUE_TYPE_TYPE = 1,
    VALUE_TYPE_UNIT = 2,

    SAMPLE_LOCATIONS = 1,
    SAMPLE_VALUE = 2,

    MAPPING_ID = 1,
    MAPPING_FILE = 5,
    MAPPING_HAS_FUNCTIONS = 7,
    MAPPING_HAS_INLINE_FRAMES = 10, // and between those, that it has file names and lines

    LOCATION_ID = 1,
    LOCATION_MAPPING = 2,
    LOCATION_LINE = 4,

    LINE_FUNCTION = 1,
    LINE_LINE = 2,

    FUNCTION_ID = 1,
    FUNCTION_NAME = 2,
    FUNCTION_FILE = 4,
};

enum {
    CHUNK = 64 << 10,
    GZIP_WINDOW_BITS = 15 + 16,
    MEMORY_LEVEL = 8,
};

// Things that are numbered as they come. Each is written once, where it is first needed.
struct numbering {
    struct text_map numbers;
    uint64_t count;
};

struct pprof {
    struct output *out;
    z_stream gzip;
    struct buf fields; // of the profile, not yet compressed
    struct numbering strings, mappings, functions, locations;
    struct buf sample_locations, lines, leaf;
};

static void pprof_deinit(struct pprof *pprof) {
    deflateEnd(&pprof->gzip);
    buf_deinit(&pprof->fields);
    text_map_deinit(&pprof->strings.numbers);
    text_map_deinit(&pprof->mappings.numbers);
    text_map_deinit(&pprof->functions.numbers);
    text_map_deinit(&pprof->locations.numbers);
    buf_deinit(&pprof->sample_locations);
    buf_deinit(&pprof->lines);
    buf_deinit(&pprof->leaf);
}

static bool append(pb_ostream_t *stream, const pb_byte_t *bytes, size_t count) {
    buf_add(stream->state, bytes, count);
    return true;
}

// Writing to it can't fail.
static pb_ostream_t stream_to(struct buf *message) {
    return (pb_ostream_t){.callback = append, .state = message, .max_size = SIZE_MAX};
}

static void put_number(struct buf *message, uint32_t field, uint64_t number) {
    pb_ostream_t stream = stream_to(message);
    pb_encode_tag(&stream, PB_WT_VARINT, field);
    pb_encode_varint(&stream, number);
}

// A string, a message or packed numbers.
static void put_bytes(struct buf *message, uint32_t field, struct slice bytes) {
    pb_ostream_t stream = stream_to(message);
    pb_encode_tag(&stream, PB_WT_STRING, field);
    pb_encode_string(&stream, (const pb_byte_t *)bytes.data, bytes.length);
}

static void compress_fields(struct pprof *pprof, int flush) {
    struct buf *out = &pprof->out->buf;
    pprof->gzip.next_in = (const Bytef *)pprof->fields.data;
    pprof->gzip.avail_in = pprof->fields.length;
    do {
        pprof->gzip.next_out = (Bytef *)buf_reserve(out, CHUNK);
        pprof->gzip.avail_out = CHUNK;
        deflate(&pprof->gzip, flush);
        out->length += CHUNK - pprof->gzip.avail_out;
        output_commit(pprof->out);
    } while (!pprof->gzip.avail_out);
    pprof->fields.length = 0;
}

// Gives the key's number, from 1, and returns whether it is new.
static bool take_number(struct numbering *numbering, struct slice key, uint64_t *number) {
    *number = (uintptr_t)text_map_get(&numbering->numbers, key.data, key.length);
    if (*number)
        return false;
    *number = ++numbering->count;
    text_map_put(&numbering->numbers, key.data, key.length, (void *)(uintptr_t)*number);
    return true;
}

// pprof prints names as they are, so they are made safe for a terminal here.
static uint64_t string_index(struct pprof *pprof, const char *text) {
    uint64_t number;
    if (take_number(&pprof->strings, slice_of(text ?: ""), &number)) {
        AUTO(buf_deinit) struct buf printable = {0};
        text_add_printable(&printable, slice_of(text ?: ""));
        put_bytes(&pprof->fields, PROFILE_STRING, buf_slice(&printable));
    }
    return number - 1;
}

static void put_value_type(struct pprof *pprof, uint32_t field, const char *type,
                           const char *unit) {
    AUTO(buf_deinit) struct buf message = {0};
    put_number(&message, VALUE_TYPE_TYPE, string_index(pprof, type));
    put_number(&message, VALUE_TYPE_UNIT, string_index(pprof, unit));
    put_bytes(&pprof->fields, field, buf_slice(&message));
}

// It says that its frames have their names already, or pprof would look for the file.
static uint64_t mapping_id(struct pprof *pprof, const char *file) {
    uint64_t id;
    if (!take_number(&pprof->mappings, slice_of(file ?: ""), &id))
        return id;
    AUTO(buf_deinit) struct buf message = {0};
    put_number(&message, MAPPING_ID, id);
    put_number(&message, MAPPING_FILE, string_index(pprof, file));
    for (uint32_t field = MAPPING_HAS_FUNCTIONS; field <= MAPPING_HAS_INLINE_FRAMES; field++)
        put_number(&message, field, true);
    put_bytes(&pprof->fields, PROFILE_MAPPING, buf_slice(&message));
    return id;
}

static uint64_t function_id(struct pprof *pprof, const char *name, const char *source) {
    const uint64_t key[] = {string_index(pprof, name), string_index(pprof, source)};
    uint64_t id;
    if (!take_number(&pprof->functions, (struct slice){(const char *)key, sizeof key}, &id))
        return id;
    AUTO(buf_deinit) struct buf message = {0};
    put_number(&message, FUNCTION_ID, id);
    put_number(&message, FUNCTION_NAME, key[0]);
    put_number(&message, FUNCTION_FILE, key[1]);
    put_bytes(&pprof->fields, PROFILE_FUNCTION, buf_slice(&message));
    return id;
}

// A location has a line for each function that is inlined there, and last one for their host.
static void add_line(struct pprof *pprof, const char *name, const char *source, uint64_t line) {
    AUTO(buf_deinit) struct buf message = {0};
    put_number(&message, LINE_FUNCTION, function_id(pprof, name, source));
    put_number(&message, LINE_LINE, line);
    put_bytes(&pprof->lines, LOCATION_LINE, buf_slice(&message));
}

static void end_location(struct pprof *pprof, const char *file) {
    struct buf *message = &pprof->lines;
    uint64_t id;
    put_number(message, LOCATION_MAPPING, mapping_id(pprof, file));
    if (take_number(&pprof->locations, buf_slice(message), &id)) {
        put_number(message, LOCATION_ID, id);
        put_bytes(&pprof->fields, PROFILE_LOCATION, buf_slice(message));
    }
    message->length = 0;
    pb_ostream_t stream = stream_to(&pprof->sample_locations);
    pb_encode_varint(&stream, id);
}

static void end_sample(struct pprof *pprof, uint64_t count, uint64_t time) {
    AUTO(buf_deinit) struct buf message = {0};
    put_bytes(&message, SAMPLE_LOCATIONS, buf_slice(&pprof->sample_locations));
    put_number(&message, SAMPLE_VALUE, count);
    put_number(&message, SAMPLE_VALUE, time);
    put_bytes(&pprof->fields, PROFILE_SAMPLE, buf_slice(&message));
    pprof->sample_locations.length = 0;
    if (pprof->fields.length >= CHUNK)
        compress_fields(pprof, Z_NO_FLUSH);
}

static void put_entry(struct pprof *pprof, const struct profile_entry *entry) {
    pprof->leaf.length = 0;
    if (entry_describe_leaf(&pprof->leaf, entry)) {
        add_line(pprof, buf_text(&pprof->leaf), NULL, 0);
        end_location(pprof, NULL);
    }
    for (const struct traced_stack *stack = entry_frames(entry); stack; stack = stack->caller) {
        const struct traced_frame *frame = stack->frame;
        add_line(pprof, frame->function->label, frame->source, frame->line);
        if (!frame->inlined || !stack->caller)
            end_location(pprof, frame->function->file);
    }
    end_sample(pprof, entry->count, entry->time);
}

static void put_path(struct pprof *pprof, const struct path *last) {
    static const struct traced_function unknown = {0};
    for (const struct path *path = last; path->parent; path = path->parent) {
        const struct traced_function *function = path->function ?: &unknown;
        add_line(pprof, path_label(path), function->source, function->line);
        end_location(pprof, function->file);
    }
    end_sample(pprof, last->calls, last->self);
}

// pprof takes the first mapping for the program's.
static void put_main_mapping(struct pprof *pprof, const struct timed_paths *timed) {
    for (const struct path *path = &timed->paths.root; (path = path_next(path, 1));) {
        if (path->function && path->function->file && !function_is_runtime(path->function)) {
            mapping_id(pprof, path->function->file);
            return;
        }
    }
}

static void put_heading(struct pprof *pprof, const struct timed_paths *timed,
                        const struct run_facts *facts) {
    const char *time = timed->source == TIME_ON_CPU ? "cpu" : "wall";
    string_index(pprof, ""); // the format wants this one first
    put_value_type(pprof, PROFILE_SAMPLE_TYPE, timed->source == TIME_OF_RUN ? "calls" : "samples",
                   "count");
    put_value_type(pprof, PROFILE_SAMPLE_TYPE, time, "nanoseconds");
    put_value_type(pprof, PROFILE_PERIOD_TYPE, time, "nanoseconds");
    if (timed->source != TIME_OF_RUN && facts->sample_hz)
        put_number(&pprof->fields, PROFILE_PERIOD, SECOND / facts->sample_hz);
    put_number(&pprof->fields, PROFILE_TIME, facts->first_time);
    put_number(&pprof->fields, PROFILE_DURATION, facts->last_time - facts->first_time);
    put_main_mapping(pprof, timed);

    AUTO(buf_deinit) struct buf notes = {0};
    omissions_describe(&notes, facts, "");
    for (struct slice rest = buf_slice(&notes), note; notes_next(&rest, &note);) {
        AUTO_FREE char *text = str_copy_n(note.data, note.length);
        put_number(&pprof->fields, PROFILE_COMMENT, string_index(pprof, text));
    }
}

struct error *report_pprof(struct walk *walk, struct output *out) {
    if (isatty(out->fd))
        return error_hint(error_create("a pprof profile is binary, and this is a terminal"),
                          "write it to a file: -o profile.pb.gz");
    AUTO(timed_paths_deinit) struct timed_paths timed = {0};
    TRY(timed_paths_collect(&timed, walk));
    AUTO(pprof_deinit) struct pprof pprof = {.out = out};
    int result = deflateInit2(&pprof.gzip, Z_DEFAULT_COMPRESSION, Z_DEFLATED, GZIP_WINDOW_BITS,
                              MEMORY_LEVEL, Z_DEFAULT_STRATEGY);
    if (result != Z_OK)
        return error_create("can't compress the profile: %s", zError(result));
    put_heading(&pprof, &timed, walk_facts(walk));
    if (timed.source == TIME_OF_RUN) {
        VEC_FOREACH (path, &timed.paths.all)
            if ((*path)->calls)
                put_path(&pprof, *path);
    } else {
        VEC_FOREACH (entry, &timed.profile.entries)
            if (entry_counts_in(*entry, timed.source))
                put_entry(&pprof, *entry);
    }
    compress_fields(&pprof, Z_FINISH);
    omissions_notify(out->notices, walk_facts(walk));
    return NULL;
}
