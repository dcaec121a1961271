#include "store/parts.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <zstd.h>

#include "base/io.h"
#include "base/order.h"
#include "base/text.h"
#include "format/json_scan.h"
#include "format/names.h"
#include "store/catalog.h"
#include "store/temporary.h"

enum {
    INPUT_SIZE = 64 << 10,
    MAGIC_SIZE = 4,
};

enum coding {
    CODING_UNDECIDED, // at the start of a part, and after each compressed frame
    CODING_PLAIN,
    CODING_ZSTD,
};

struct parts {
    char *path;
    int directory; // -1 for a file or a pipe
    bool recording;
    VEC(uint64_t) closed; // the numbers of the closed parts, ascending and with repeats
    int newest;           // calls.jsonl, held open so that a rotation can't take it away; or -1
    uint64_t newest_number;

    // The open part.
    int fd;
    char *name;
    uint64_t number, consumed;
    enum coding coding;
    ZSTD_DCtx *zstd;
    ZSTD_inBuffer input;
    char input_bytes[INPUT_SIZE];

    int spool; // a copy of what a pipe gave, or -1
    off_t start;
    uint64_t last_number, last_size; // where the reading ends
};

static void begin_part(struct parts *parts, int fd, uint64_t number) {
    closep(&parts->fd);
    parts->fd = fd;
    parts->number = number;
    parts->consumed = 0;
    parts->coding = CODING_UNDECIDED;
    parts->input = (ZSTD_inBuffer){.src = parts->input_bytes};
}

static void name_part(struct parts *parts, const char *file) {
    free(parts->name);
    parts->name = str_format("%s/%s", parts->path, file);
}

// Opens `stem`, or else its compressed form. `*fd` is -1 if neither exists.
static struct error *open_in_directory(struct parts *parts, const char *stem, int *fd) {
    static const char *const suffixes[] = {"", ".zst"};
    for (size_t i = 0; i < ARRAY_SIZE(suffixes); i++) {
        AUTO_FREE char *file = str_format("%s%s", stem, suffixes[i]);
        // Without O_NONBLOCK, a FIFO of that name would hang the reader.
        *fd = openat(parts->directory, file, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
        if (*fd >= 0) {
            name_part(parts, file);
            return NULL;
        }
        if (errno != ENOENT)
            return error_errno(errno, "can't read %s/%s", parts->path, file);
    }
    return NULL;
}

// What the file's `meta` line says, or 0.
static uint64_t read_part_number(int fd) {
    char text[4096];
    ssize_t size = pread(fd, text, sizeof text, 0);
    const char *end = size > 0 ? memchr(text, '\n', size) : NULL;
    uint64_t number = 0;
    if (end)
        json_scan_u64(json_scan_member(json_scan_check((struct slice){text, end - text}), KEY_PART),
                      &number);
    return number;
}

// Of calls.000012.jsonl or calls.000012.jsonl.zst; otherwise 0.
static uint64_t number_in_name(const char *name) {
    if (!text_starts_with(name, "calls."))
        return 0;
    char *rest;
    uint64_t number = strtoull(name + strlen("calls."), &rest, 10);
    bool is_part = text_equal(rest, ".jsonl") || text_equal(rest, ".jsonl.zst");
    return is_part && number < UINT32_MAX ? number : 0;
}

static int compare_numbers(const void *left, const void *right) {
    uint64_t a = *(const uint64_t *)left, b = *(const uint64_t *)right;
    return COMPARE(a, b);
}

static struct error *list_closed_parts(struct parts *parts) {
    AUTO(names_deinit) struct names names = {0};
    TRY(directory_list(&(struct directory){parts->directory, parts->path}, &names));
    VEC_FOREACH (name, &names.list) {
        uint64_t number = number_in_name(*name);
        if (number)
            VEC_PUSH(&parts->closed, number);
    }
    return NULL;
}

// Finds the run's parts. The newest is opened first, so that even if a rotation follows, the
// listing has all earlier ones under their numbered names.
static struct error *find_parts(struct parts *parts) {
    closep(&parts->newest);
    TRY(open_in_directory(parts, RUN_RECORDS, &parts->newest));
    parts->closed.count = 0;
    // A part that is compressed during a listing can be missed under both names, but only once.
    TRY(list_closed_parts(parts));
    TRY(list_closed_parts(parts));
    VEC_SORT(&parts->closed, compare_numbers);
    parts->newest_number = parts->newest >= 0 ? read_part_number(parts->newest) : 0;
    if (!parts->newest_number)
        parts->newest_number = parts->closed.count ? VEC_LAST(&parts->closed) + 1 : 1;
    return NULL;
}

// Opens the first of the parts found that comes after the open one.
static struct error *open_next_found(struct parts *parts, bool *opened) {
    *opened = true;
    VEC_FOREACH (number, &parts->closed) {
        if (*number <= parts->number || *number >= parts->newest_number ||
            *number > parts->last_number)
            continue;
        int fd;
        TRY(open_in_directory(parts, closed_part_name(*number, false).text, &fd));
        if (fd >= 0) {
            begin_part(parts, fd, *number);
            return NULL;
        }
    }
    *opened = parts->newest >= 0 && parts->newest_number > parts->number &&
              parts->newest_number <= parts->last_number;
    if (*opened) {
        name_part(parts, RUN_RECORDS);
        begin_part(parts, take_fd(&parts->newest), parts->newest_number);
    }
    return NULL;
}

struct error *parts_next(struct parts *parts, bool rotated, bool *opened) {
    *opened = false;
    if (parts->directory < 0)
        return NULL;
    TRY(open_next_found(parts, opened));
    if (*opened || !rotated)
        return NULL;
    TRY(find_parts(parts));
    return open_next_found(parts, opened);
}

static struct error *open_first_part(struct parts *parts) {
    bool opened;
    parts->number = 0;
    TRY(find_parts(parts));
    TRY(open_next_found(parts, &opened));
    return opened ? NULL : error_create("%s is not a run: it holds no calls.jsonl", parts->path);
}

static struct error *open_path(struct parts *parts) {
    bool is_stdin = text_equal(parts->path, "-");
    parts->name = str_copy(is_stdin ? "standard input" : parts->path);
    AUTO_CLOSE int fd = is_stdin ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
                                 : open(parts->path, O_RDONLY | O_CLOEXEC);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) != 0)
        return error_errno(errno, "can't read %s", parts->name);
    if (!S_ISDIR(status.st_mode)) {
        parts->start = S_ISREG(status.st_mode) ? lseek(fd, 0, SEEK_CUR) : -1;
        begin_part(parts, take_fd(&fd), 1);
        return NULL;
    }
    struct stored_run run = {.kind = STORED_DIRECTORY, .path = parts->path};
    parts->recording = stored_run_state(&run) == RUN_RECORDING;
    parts->directory = take_fd(&fd);
    return open_first_part(parts);
}

struct error *parts_create(const char *path, struct parts **result) {
    AUTO(parts_destroyp) struct parts *parts = NEW(struct parts);
    parts->path = str_copy(path);
    parts->directory = parts->newest = parts->fd = parts->spool = -1;
    parts->last_number = UINT64_MAX;
    TRY(open_path(parts));
    *result = TAKE(parts);
    return NULL;
}

void parts_destroy(struct parts *parts) {
    if (!parts)
        return;
    closep(&parts->directory);
    closep(&parts->newest);
    closep(&parts->fd);
    closep(&parts->spool);
    ZSTD_freeDCtx(parts->zstd);
    vec_deinit(&parts->closed);
    free(parts->name);
    free(parts->path);
    free(parts);
}

static struct error *read_stored(struct parts *parts, char *data, size_t size, size_t *got) {
    if (parts->number == parts->last_number && size > parts->last_size - parts->consumed)
        size = parts->last_size - parts->consumed;
    ssize_t count = TEMP_FAILURE_RETRY(read(parts->fd, data, size));
    if (count < 0)
        return error_errno(errno, "can't read %s", parts->name);
    *got = count;
    parts->consumed += count;
    if (parts->spool < 0)
        return NULL;
    return io_write(parts->spool, "a temporary copy of the input", (struct slice){data, count});
}

static size_t input_left(const struct parts *parts) {
    return parts->input.size - parts->input.pos;
}

// Reads until `wanted` bytes are buffered, or the part ends.
static struct error *buffer_input(struct parts *parts, size_t wanted) {
    for (size_t got = 1; got && input_left(parts) < wanted;) {
        size_t left = input_left(parts);
        memmove(parts->input_bytes, parts->input_bytes + parts->input.pos, left);
        TRY(read_stored(parts, parts->input_bytes + left, INPUT_SIZE - left, &got));
        parts->input.pos = 0;
        parts->input.size = left + got;
    }
    return NULL;
}

static struct error *decide_coding(struct parts *parts) {
    TRY(buffer_input(parts, MAGIC_SIZE));
    uint32_t magic = 0;
    if (input_left(parts) >= MAGIC_SIZE)
        memcpy(&magic, parts->input_bytes + parts->input.pos, MAGIC_SIZE);
    magic = le32toh(magic);
    parts->coding = CODING_PLAIN;
    if (magic != ZSTD_MAGICNUMBER &&
        (magic & ZSTD_MAGIC_SKIPPABLE_MASK) != ZSTD_MAGIC_SKIPPABLE_START)
        return NULL;
    parts->coding = CODING_ZSTD;
    parts->zstd = parts->zstd ?: ZSTD_createDCtx();
    if (!parts->zstd)
        return error_errno(ENOMEM, "can't decompress %s", parts->name);
    ZSTD_DCtx_reset(parts->zstd, ZSTD_reset_session_only);
    return NULL;
}

// Gives nothing only at the end of the frame, or of the part.
static struct error *read_compressed(struct parts *parts, char *data, size_t size, size_t *got) {
    ZSTD_outBuffer output = {.dst = data, .size = size};
    for (bool more = true; more && !output.pos && parts->coding == CODING_ZSTD;) {
        TRY(buffer_input(parts, 1));
        more = input_left(parts);
        size_t status = ZSTD_decompressStream(parts->zstd, &output, &parts->input);
        if (ZSTD_isError(status))
            return error_create("can't decompress %s: %s", parts->name, ZSTD_getErrorName(status));
        if (!status)
            parts->coding = CODING_UNDECIDED;
    }
    *got = output.pos;
    return NULL;
}

static struct error *read_plain(struct parts *parts, char *data, size_t size, size_t *got) {
    if (!input_left(parts))
        return read_stored(parts, data, size, got);
    *got = size < input_left(parts) ? size : input_left(parts);
    memcpy(data, parts->input_bytes + parts->input.pos, *got);
    parts->input.pos += *got;
    return NULL;
}

struct error *parts_read(struct parts *parts, char *data, size_t size, size_t *got) {
    do {
        if (parts->coding == CODING_UNDECIDED)
            TRY(decide_coding(parts));
        TRY((parts->coding == CODING_ZSTD ? read_compressed : read_plain)(parts, data, size, got));
    } while (!*got && parts->coding == CODING_UNDECIDED);
    return NULL;
}

const char *parts_name(const struct parts *parts) {
    return parts->name;
}

bool parts_cut_short(const struct parts *parts) {
    return parts->coding == CODING_ZSTD;
}

bool parts_may_block(const struct parts *parts) {
    return parts->start < 0;
}

bool parts_recording(const struct parts *parts) {
    return parts->recording;
}

struct error *parts_allow_rewind(struct parts *parts) {
    if (parts->start >= 0 || parts->spool >= 0)
        return NULL;
    return temporary_open(&parts->spool);
}

struct error *parts_rewind(struct parts *parts) {
    parts->last_number = parts->number;
    parts->last_size = parts->consumed;
    if (parts->directory >= 0)
        return open_first_part(parts);
    bool spooled = parts->spool >= 0;
    begin_part(parts, take_fd(spooled ? &parts->spool : &parts->fd), 1);
    if (spooled)
        parts->start = 0;
    if (lseek(parts->fd, parts->start, SEEK_SET) < 0)
        return error_errno(errno, "can't read %s again", parts->name);
    return NULL;
}
