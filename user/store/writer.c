#include "store/writer.h"

#include <errno.h>
#include <stdio.h>
#include <sys/utsname.h>

#include "base/clock.h"
#include "base/io.h"
#include "base/order.h"
#include "format/event.h"
#include "store/archiver.h"
#include "store/stream.h"

enum {
    // Large enough that the system call costs nothing, small enough to stay in the CPU's cache.
    WRITE_SIZE = 128 << 10,
};

struct writer {
    struct buf buffer;
    size_t commit_at; // the buffer's length at which a commit has work to do
    size_t stored;    // how much of the buffer the file has already, but not the stream

    struct run *run;
    struct writer_options options;
    struct archiver *archiver; // NULL if closed parts stay as they are
    struct stream *stream;     // or NULL
    char *path;
    int fd;
    uint64_t part;
    uint64_t part_bytes, part_limit, bytes;
    bool rotating;
    struct error *error;
};

static void add_meta(struct writer *writer, uint64_t part) {
    const struct location *location = run_location(writer->run);
    struct utsname system = {0};
    uname(&system);
    struct event meta = {
        .kind = RECORD_META,
        .time = part == 1 ? run_started(writer->run) : clock_wall(),
        .meta = {run_id(writer->run), system.nodename, location->cluster, location->node, part},
    };
    meta.meta.filters = writer->options.filters;
    meta.meta.sample_hz = writer->options.sample_hz;
    event_add_line(&writer->buffer, &meta);
}

// If there is an error, takes it over and stores no more records.
static void stop_storing(struct writer *writer, struct error *error) {
    if (!error)
        return;
    writer->error = error;
    notice(writer->options.notices, NOTICE_ERROR,
           "%s\n  the record ends here; the program is not affected", error_message(error));
}

static uint64_t part_size(const struct writer *writer) {
    return writer->part_bytes + writer->buffer.length - writer->stored;
}

static void plan_next_commit(struct writer *writer) {
    uint64_t room =
        writer->part_limit > writer->part_bytes ? writer->part_limit - writer->part_bytes : 0;
    bool ends_soon = room < WRITE_SIZE && !writer->error && !writer->rotating;
    writer->commit_at = ends_soon ? writer->stored + room : WRITE_SIZE;
}

// A hard link keeps the part readable as calls.jsonl until the next one takes that name. Where
// links fail, it is renamed.
static struct error *give_closed_name(const struct writer *writer) {
    int directory = run_directory(writer->run);
    struct file_name name = closed_part_name(writer->part, false);
    if (linkat(directory, RUN_RECORDS, directory, name.text, 0) &&
        renameat(directory, RUN_RECORDS, directory, name.text))
        return error_errno(errno, "can't rename %s to %s", writer->path, name.text);
    return NULL;
}

// The buffer is empty. The new file has its `meta` line before it has its name.
static struct error *begin_part(struct writer *writer) {
    AS_USER(run_owner(writer->run));
    AUTO(draft_deinit) struct draft draft = {0};
    add_meta(writer, writer->part + 1);
    TRY(draft_init(run_files(writer->run), RUN_RECORDS, &draft));
    TRY(io_write(draft.fd, draft.path, buf_slice(&writer->buffer)));
    if (writer->part)
        TRY(give_closed_name(writer));
    TRY(draft_publish(&draft));
    closep(&writer->fd);
    writer->fd = take_fd(&draft.fd);
    writer->part++;
    writer->part_bytes = writer->stored = writer->buffer.length;
    writer->bytes += writer->part_bytes;
    return NULL;
}

static struct error *start(struct writer *writer) {
    const struct writer_options *options = &writer->options;
    if (options->stream)
        TRY(stream_create(options->stream, run_owner(writer->run), options->notices,
                          &writer->stream));
    if (options->compress || options->rotate_keep)
        TRY(archiver_create(writer->run, options->rotate_keep, options->compress,
                            &writer->archiver));
    TRY(begin_part(writer));
    plan_next_commit(writer);
    return NULL;
}

struct error *writer_create(struct run *run, const struct writer_options *options,
                            struct writer **writer) {
    struct writer *made = NEW(struct writer);
    *made = (struct writer){.run = run,
                            .options = *options,
                            .path = str_format("%s/" RUN_RECORDS, run_path(run)),
                            .fd = -1};
    made->part_limit = made->options.rotate_size = options->rotate_size ?: UINT64_MAX;
    struct error *error = start(made);
    if (error) {
        writer_destroy(made);
        return error;
    }
    *writer = made;
    return NULL;
}

void writer_destroy(struct writer *writer) {
    if (!writer)
        return;
    archiver_destroy(writer->archiver);
    stream_destroy(writer->stream);
    closep(&writer->fd);
    error_destroy(writer->error);
    buf_deinit(&writer->buffer);
    free(writer->path);
    free(writer);
}

struct buf *writer_buffer(struct writer *writer) {
    return &writer->buffer;
}

static void report_archiver(struct writer *writer) {
    if (!writer->archiver)
        return;
    AUTO(error_destroyp) struct error *error = archiver_take_error(writer->archiver);
    if (error)
        notice(writer->options.notices, NOTICE_ERROR, "%s; the closed part stays as it is",
               error_message(error));
}

static void store_buffer(struct writer *writer) {
    struct slice lines = {writer->buffer.data + writer->stored,
                          writer->buffer.length - writer->stored};
    struct error *error = file_append_lines(writer->fd, writer->path, lines);
    size_t written = error ? lseek(writer->fd, 0, SEEK_CUR) - writer->part_bytes : lines.length;
    writer->part_bytes += written;
    writer->bytes += written;
    stop_storing(writer, error);
}

void writer_flush(struct writer *writer) {
    if (!writer->error)
        store_buffer(writer);
    if (writer->stream)
        stream_add(writer->stream, buf_slice(&writer->buffer));
    writer->buffer.length = writer->stored = 0;
    plan_next_commit(writer);
    report_archiver(writer);
}

void writer_commit(struct writer *writer) {
    if (__builtin_expect(writer->buffer.length < writer->commit_at, 1))
        return;
    if (part_size(writer) >= writer->part_limit && !writer->error && !writer->rotating)
        writer_rotate(writer);
    else
        writer_flush(writer);
}

static void restate(struct writer *writer) {
    writer->rotating = true;
    plan_next_commit(writer);
    if (writer->options.part_begun)
        writer->options.part_begun(writer->options.context);
    writer->rotating = false;
    // A new part begins by repeating what its reader needs. Allow it twice that size, or every line
    // could start another part.
    uint64_t least = 2 * part_size(writer), wanted = writer->options.rotate_size;
    writer->part_limit = MAX(wanted, least);
}

void writer_rotate(struct writer *writer) {
    if (writer->error || writer->rotating)
        return;
    event_add_line(&writer->buffer, &(struct event){.kind = RECORD_ROTATED, .time = clock_wall()});
    writer_flush(writer);
    if (writer->error)
        return;
    stop_storing(writer, begin_part(writer));
    if (writer->archiver && !writer->error)
        archiver_add(writer->archiver, writer->part - 1);
    restate(writer);
    writer_flush(writer);
}

void writer_finish(struct writer *writer) {
    writer_flush(writer);
    if (writer->stream)
        stream_finish(writer->stream);
    if (writer->archiver)
        archiver_wait(writer->archiver);
    report_archiver(writer);
}

const struct error *writer_error(const struct writer *writer) {
    return writer->error;
}

bool writer_stream_is_behind(const struct writer *writer) {
    return writer->stream && stream_is_behind(writer->stream);
}

uint64_t writer_bytes(const struct writer *writer) {
    return writer->bytes;
}

uint64_t writer_part(const struct writer *writer) {
    return writer->part;
}
