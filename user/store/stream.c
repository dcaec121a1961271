#include "store/stream.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/files.h"
#include "base/order.h"
#include "base/text.h"
#include "base/units.h"
#include "format/event.h"

enum {
    BACKLOG_LIMIT = 16 << 20,
    // Half of Linux's limit for an unprivileged pipe, so that `abandon_backlog` can enlarge it.
    PIPE_SIZE = 512 << 10,
    POLL_MILLISECONDS = 20,
};

// At the end, how long a reader may take nothing, and how long it may take in all.
#define STALL_LIMIT (2 * SECOND)
#define CATCH_UP_LIMIT (10 * SECOND)

struct stream {
    const char *target; // as messages call it
    const struct identity *owner;
    const struct notices *notices;
    struct directory parent; // none for an inherited descriptor
    const char *name;        // in `parent`
    int fd;                  // -1 while a FIFO has no reader
    mode_t type;
    bool created, begun, ended;

    struct buf backlog;
    size_t sent;           // how much of the backlog has gone
    bool mid_line;         // the reader has had only the start of a line
    uint64_t skips_untold; // lines skipped that no `skipped` line counts yet
    uint64_t lines_skipped;
};

// The descriptor that a path such as /dev/fd/63 stands for, or -1.
static int named_descriptor(const char *target) {
    if (text_equal(target, "-") || text_equal(target, "/dev/stdout"))
        return STDOUT_FILENO;
    if (text_equal(target, "/dev/stderr"))
        return STDERR_FILENO;
    if (!text_starts_with(target, "/dev/fd/") && !text_starts_with(target, "/proc/self/fd/"))
        return -1;
    uint64_t number;
    AUTO(error_destroyp) struct error *error = parse_count(strrchr(target, '/') + 1, &number);
    return error || number > INT_MAX ? -1 : (int)number;
}

static struct error *examine(struct stream *stream) {
    struct stat status;
    if (stream->fd < 0 || fstat(stream->fd, &status))
        return error_errno(errno, "can't open %s", stream->target);
    stream->type = status.st_mode & S_IFMT;
    if (stream->type == S_IFIFO && fcntl(stream->fd, F_GETPIPE_SZ) < PIPE_SIZE)
        fcntl(stream->fd, F_SETPIPE_SZ, PIPE_SIZE);
    return NULL;
}

static struct error *open_inherited(struct stream *stream, int fd) {
    // The tracer's own descriptors are close-on-exec; an inherited one can't be.
    struct stat status;
    if (fstat(fd, &status) || fcntl(fd, F_GETFD) || (fcntl(fd, F_GETFL) & O_ACCMODE) == O_RDONLY)
        return error_hint(error_create("%s is not open for writing", stream->target),
                          "sudo closes descriptors above 2; a FIFO (mkfifo) works in their place");
    if (S_ISREG(status.st_mode) || S_ISSOCK(status.st_mode)) {
        stream->fd = fcntl(fd, F_DUPFD_CLOEXEC, 0);
    } else {
        // Setting O_NONBLOCK on a duplicate would set it for every process that shares the file.
        AUTO_FREE char *path = str_format("/proc/self/fd/%d", fd);
        stream->fd = open(path, O_WRONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    }
    return examine(stream);
}

// Leaves `fd` at -1 for a FIFO with no reader.
static struct error *open_named(struct stream *stream, int flags) {
    AS_USER(stream->owner);
    struct error *error = file_open(&stream->parent, stream->name, O_WRONLY | flags, &stream->fd);
    if (!error)
        return examine(stream);
    struct stat status;
    bool is_fifo = fstatat(stream->parent.fd, stream->name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
                   S_ISFIFO(status.st_mode);
    return is_fifo ? error_unless(error, ENXIO) : error;
}

static struct error *open_target(struct stream *stream, const char *target) {
    int inherited = named_descriptor(target);
    if (inherited >= 0)
        return open_inherited(stream, inherited);
    AS_USER(stream->owner);
    TRY(directory_open_parent(target, &stream->parent, &stream->name));
    if (!*stream->name)
        return error_create("'%s' is not a file's name", target);
    TRY(error_unless(open_named(stream, O_CREAT | O_EXCL), EEXIST));
    stream->created = stream->fd >= 0;
    return stream->created ? NULL : open_named(stream, 0);
}

struct error *stream_create(const char *target, const struct identity *owner,
                            const struct notices *notices, struct stream **stream) {
    struct stream *made = NEW(struct stream);
    *made = (struct stream){.target = text_equal(target, "-") ? "standard output" : target,
                            .owner = owner,
                            .notices = notices,
                            .fd = -1};
    struct error *error = open_target(made, target);
    if (error) {
        stream_destroy(made);
        return error_wrap(error, "--output");
    }
    *stream = made;
    return NULL;
}

void stream_destroy(struct stream *stream) {
    if (!stream)
        return;
    if (stream->created && !stream->begun) {
        AS_USER(stream->owner);
        unlinkat(stream->parent.fd, stream->name, 0);
    }
    closep(&stream->fd);
    directory_deinit(&stream->parent);
    buf_deinit(&stream->backlog);
    free(stream);
}

static void end_stream(struct stream *stream) {
    stream->ended = true;
    closep(&stream->fd);
    buf_deinit(&stream->backlog);
    stream->sent = 0;
}

// If there is an error, reports it, frees it and ends the stream.
static void end_on_error(struct stream *stream, struct error *error) {
    if (!error)
        return;
    if (error_errnum(error) == EPIPE)
        notice(stream->notices, NOTICE_INFO,
               "the reader of %s has closed it; the stored record goes on", stream->target);
    else
        notice(stream->notices, NOTICE_ERROR, "%s; that copy of the records ends here",
               error_message(error));
    error_destroy(error);
    end_stream(stream);
}

static struct error *add_to_file(struct stream *stream, struct slice lines) {
    if (!stream->begun && stream->parent.path && ftruncate(stream->fd, 0))
        return error_errno(errno, "can't write %s", stream->target);
    return file_append_lines(stream->fd, stream->target, lines);
}

static struct slice unsent(const struct stream *stream) {
    const struct buf *backlog = &stream->backlog;
    return (struct slice){backlog->data ? backlog->data + stream->sent : "",
                          backlog->length - stream->sent};
}

static ssize_t send_some(const struct stream *stream, struct slice bytes) {
    if (stream->type != S_IFSOCK)
        return write(stream->fd, bytes.data, bytes.length);
    // A socket takes a short message whole or not at all, so a stalled one ends with a whole line.
    size_t most = MIN(bytes.length, PIPE_BUF);
    const char *newline = memrchr(bytes.data, '\n', most);
    return send(stream->fd, bytes.data, newline ? (size_t)(newline + 1 - bytes.data) : most,
                MSG_DONTWAIT | MSG_NOSIGNAL);
}

// Returns whether the reader took anything.
static bool send_backlog(struct stream *stream) {
    bool progress = false;
    if (stream->fd < 0 && !stream->ended)
        end_on_error(stream, open_named(stream, 0));
    while (stream->fd >= 0 && unsent(stream).length) {
        ssize_t count = send_some(stream, unsent(stream));
        if (count < 0 && errno != EAGAIN && errno != EINTR)
            end_on_error(stream, error_errno(errno, "can't write %s", stream->target));
        if (count <= 0)
            break;
        stream->sent += count;
        stream->mid_line = stream->backlog.data[stream->sent - 1] != '\n';
        progress = true;
    }
    struct slice rest = unsent(stream);
    if (stream->sent && stream->sent >= rest.length) {
        memmove(stream->backlog.data, rest.data, rest.length);
        stream->backlog.length = rest.length;
        stream->sent = 0;
    }
    return progress;
}

static const char *next_line(const char *line, const char *end) {
    const char *newline = memchr(line, '\n', end - line);
    return newline ? newline + 1 : end;
}

static void skip_lines(struct stream *stream, struct slice lines) {
    const char *end = lines.data + lines.length;
    for (const char *line = lines.data, *next; line < end; line = next) {
        next = next_line(line, end);
        size_t length = next - line;
        // One that the reader never got passes its count on.
        if (length > strlen(SKIPPED_LINE_START) &&
            !memcmp(line, SKIPPED_LINE_START, strlen(SKIPPED_LINE_START))) {
            stream->skips_untold += strtoull(line + strlen(SKIPPED_LINE_START), NULL, 10);
        } else {
            stream->skips_untold++;
            stream->lines_skipped++;
        }
    }
}

static void tell_of_skip(struct stream *stream) {
    if (!stream->skips_untold)
        return;
    struct event skipped = {
        .kind = RECORD_SKIPPED, .time = clock_wall(), .count = stream->skips_untold};
    event_add_line(&stream->backlog, &skipped);
    stream->skips_untold = 0;
}

static void add_to_backlog(struct stream *stream, struct slice lines) {
    // After a skip, wait until the backlog is half empty. A slow reader then gets long runs of
    // consecutive lines, not a few between every two skips.
    size_t limit = stream->skips_untold ? BACKLOG_LIMIT / 2 : BACKLOG_LIMIT;
    if (unsent(stream).length < limit) {
        tell_of_skip(stream);
        buf_add(&stream->backlog, lines.data, lines.length);
        return;
    }
    if (!stream->lines_skipped && lines.length)
        notice(
            stream->notices, NOTICE_INFO,
            "the reader of %s is too slow, so the stream skips lines; the stored record does not",
            stream->target);
    skip_lines(stream, lines);
}

void stream_add(struct stream *stream, struct slice lines) {
    if (stream->ended)
        return;
    if (stream->type == S_IFREG && !stream->backlog.length) {
        end_on_error(stream, add_to_file(stream, lines));
    } else {
        add_to_backlog(stream, lines);
        send_backlog(stream);
    }
    stream->begun = true;
}

bool stream_is_behind(const struct stream *stream) {
    return unsent(stream).length > BACKLOG_LIMIT / 2;
}

static void let_reader_catch_up(struct stream *stream) {
    uint64_t start = clock_monotonic(), last_progress = start;
    while (unsent(stream).length) {
        uint64_t now = clock_monotonic();
        if (now - last_progress > STALL_LIMIT || now - start > CATCH_UP_LIMIT)
            return;
        poll(&(struct pollfd){stream->fd, POLLOUT, 0}, 1, POLL_MILLISECONDS);
        if (send_backlog(stream))
            last_progress = clock_monotonic();
    }
}

// Ends the line that the reader is in, and puts a `skipped` line in place of the rest. A full pipe
// is made larger to take them.
static void abandon_backlog(struct stream *stream) {
    struct slice rest = unsent(stream);
    size_t kept = stream->mid_line ? next_line(rest.data, rest.data + rest.length) - rest.data : 0;
    skip_lines(stream, (struct slice){rest.data + kept, rest.length - kept});
    stream->backlog.length = stream->sent + kept;
    tell_of_skip(stream);
    int size = fcntl(stream->fd, F_GETPIPE_SZ);
    if (size > 0)
        fcntl(stream->fd, F_SETPIPE_SZ, size + unsent(stream).length + 2 * PIPE_BUF);
    send_backlog(stream);
}

void stream_finish(struct stream *stream) {
    if (stream->ended)
        return;
    tell_of_skip(stream);
    let_reader_catch_up(stream);
    if (stream->fd >= 0 && unsent(stream).length)
        abandon_backlog(stream);
    if (stream->fd < 0 && !stream->ended)
        notice(stream->notices, NOTICE_INFO, "nothing opened %s for reading, so it got no records",
               stream->target);
    else if (stream->lines_skipped)
        notice(stream->notices, NOTICE_INFO,
               "%s line%s skipped in %s, whose reader was too slow; the stored record has them",
               format_count(stream->lines_skipped).text,
               stream->lines_skipped == 1 ? " was" : "s were", stream->target);
    end_stream(stream);
}
