#include "store/run.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <time.h>

#include "base/clock.h"
#include "base/order.h"
#include "base/text.h"
#include "base/units.h"

enum {
    // Another run's failed start can remove the empty directories that this one is walking.
    CREATE_ATTEMPTS = 3,
    SUMMARY_RESERVE = 256 << 10,
};

struct run {
    const struct location *location;
    const struct identity *owner;
    uint64_t started;
    char id[RUN_ID_LENGTH + 1];
    struct names made; // the directories above the run's that were made for it
    struct directory parent, directory;
    int log;
    char *cache_path;
};

static struct error *choose_id(struct run *run) {
    uint32_t random;
    if (getrandom(&random, sizeof random, GRND_INSECURE) < 0)
        return error_errno(errno, "can't choose a run id");
    run->started = clock_wall();
    time_t second = (time_t)(run->started / SECOND);
    struct tm fields;
    size_t length = strftime(run->id, sizeof run->id, "%Y%m%dT%H%M%SZ", gmtime_r(&second, &fields));
    snprintf(run->id + length, sizeof run->id - length, "-%08" PRIx32, random);
    return NULL;
}

static struct error *write_log(struct run *run, uint64_t time, const char *text) {
    AUTO(buf_deinit) struct buf entry = {0};
    clock_add_utc(&entry, time);
    buf_add_char(&entry, ' ');
    text_add_printable_lines(&entry, slice_of(text));
    buf_add_char(&entry, '\n');
    return file_append_lines(run->log, "the run's log", buf_slice(&entry));
}

void run_log(struct run *run, const char *text) {
    error_destroy(write_log(run, clock_wall(), text));
}

// Holds blocks past the log's end, so that a run that fills the disk can still say so in its log
// and summary.
static void reserve_room(struct run *run) {
    struct statvfs disk;
    if (fstatvfs(run->log, &disk))
        return;
    uint64_t share = disk.f_bavail * disk.f_frsize / 8;
    fallocate(run->log, FALLOC_FL_KEEP_SIZE, 0, MIN(share, SUMMARY_RESERVE));
}

static void release_room(struct run *run) {
    struct stat status;
    if (fstat(run->log, &status) || ftruncate(run->log, status.st_size))
        run_log(run, "can't free the room kept for the summary");
}

static struct error *begin_log(struct run *run, const struct directory *directory) {
    TRY(file_open(directory, RUN_LOG, O_WRONLY | O_APPEND | O_CREAT | O_EXCL, &run->log));
    struct flock lock = {.l_type = F_WRLCK};
    if (fcntl(run->log, F_OFD_SETLK, &lock))
        return error_errno(errno, "can't lock a file in %s", run->parent.path);
    AUTO_FREE char *entry = str_format("run %s begins (tracer " TRACER_VERSION ")", run->id);
    TRY(write_log(run, run->started, entry));
    reserve_room(run);
    return NULL;
}

static struct error *fill_and_reveal(struct run *run, const char *hidden_name) {
    if (mkdirat(run->parent.fd, hidden_name, S_IRWXU))
        return error_errno(errno, "can't create a run in %s", run->parent.path);
    TRY(directory_enter(&run->parent, hidden_name, false, &run->directory));
    TRY(begin_log(run, &run->directory));
    if (renameat(run->parent.fd, hidden_name, run->parent.fd, run->id))
        return error_errno(errno, "can't create a run in %s", run->parent.path);
    free(run->directory.path);
    run->directory.path = str_format("%s/%s", run->parent.path, run->id);
    return NULL;
}

static void remove_quietly(const struct directory *directory, const char *name) {
    uint64_t bytes = 0;
    error_destroy(directory_remove(directory, name, &bytes));
}

// The directory gets its name only once it is locked, or gc could take it for an interrupted run.
static struct error *make_directory(struct run *run) {
    directory_deinit(&run->parent);
    TRY(area_make(run->location, AREA_RUNS, &run->made, &run->parent));
    TRY(choose_id(run));
    AUTO_FREE char *hidden_name = str_format(".%s", run->id);
    struct error *error = fill_and_reveal(run, hidden_name);
    if (error) {
        closep(&run->log);
        directory_deinit(&run->directory);
        remove_quietly(&run->parent, hidden_name);
    }
    return error;
}

static struct error *advise(const struct run *run, struct error *error) {
    const char *flag = run->location->log_dir ? "--log-dir" : "--data-root";
    int errnum = error_errnum(error);
    if ((errnum == EACCES || errnum == EPERM) && run->owner && run->owner->uid != geteuid())
        return error_hint(error,
                          "a run's files are made as %s, not as root: give %s a directory that "
                          "this user can write",
                          run->owner->name ?: "the user who called sudo", flag);
    return error_hint(error, "to keep the run elsewhere, give %s a directory that can be written",
                      flag);
}

struct error *run_create(const struct location *location, const struct identity *owner,
                         struct run **run) {
    AS_USER(owner);
    struct run *made = NEW(struct run);
    *made = (struct run){.location = location,
                         .owner = owner,
                         .log = -1,
                         .cache_path = area_path(location, AREA_CACHE)};
    struct error *error = make_directory(made);
    for (int i = 1; i < CREATE_ATTEMPTS && error && error_errnum(error) == ENOENT; i++) {
        error_destroy(error);
        error = make_directory(made);
    }
    if (error) {
        error = advise(made, error);
        run_discard(made);
        return error;
    }
    *run = made;
    return NULL;
}

void run_destroy(struct run *run) {
    if (!run)
        return;
    closep(&run->log);
    directory_deinit(&run->directory);
    directory_deinit(&run->parent);
    names_deinit(&run->made);
    free(run->cache_path);
    free(run);
}

void run_discard(struct run *run) {
    if (!run)
        return;
    AS_USER(run->owner);
    if (run->directory.path)
        remove_quietly(&run->parent, run->id);
    // rmdir leaves a directory that another run has begun to use.
    for (size_t i = run->made.list.count; i--;)
        rmdir(run->made.list.items[i]);
    run_destroy(run);
}

const char *run_id(const struct run *run) {
    return run->id;
}

const char *run_path(const struct run *run) {
    return run->directory.path;
}

int run_directory(const struct run *run) {
    return run->directory.fd;
}

const struct directory *run_files(const struct run *run) {
    return &run->directory;
}

const struct location *run_location(const struct run *run) {
    return run->location;
}

const struct identity *run_owner(const struct run *run) {
    return run->owner;
}

uint64_t run_started(const struct run *run) {
    return run->started;
}

const char *run_cache_path(const struct run *run) {
    return run->cache_path;
}

// Within the data root the link is relative, so that it survives a move or a copy.
static char *link_target(const struct run *run) {
    if (!run->location->log_dir)
        return str_format("../../node%" PRIu64 "/trace/%s/" RUN_CHROME, run->location->node,
                          run->id);
    AUTO_FREE char *directory = path_absolute(run_path(run));
    return str_format("%s/" RUN_CHROME, directory);
}

static struct error *link_trace(const struct run *run) {
    AUTO(directory_deinit) struct directory traces = {0};
    TRY(area_make(run->location, AREA_TRACES, NULL, &traces));
    AUTO_FREE char *target = link_target(run);
    struct file_name name = trace_link_name(run->id);
    unlinkat(traces.fd, name.text, 0);
    if (symlinkat(target, traces.fd, name.text))
        return error_errno(errno, "can't create %s/%s", traces.path, name.text);
    return NULL;
}

struct contents {
    struct error *(*fill)(void *context, int fd);
    void *context;
};

static struct error *write_whole(const struct directory *directory, const char *name,
                                 struct contents contents) {
    AUTO(draft_deinit) struct draft draft = {0};
    TRY(draft_init(directory, name, &draft));
    TRY(contents.fill(contents.context, draft.fd));
    return draft_publish(&draft);
}

static struct error *write_chrome(struct run *run, struct contents contents) {
    TRY(write_whole(&run->directory, RUN_CHROME, contents));
    AUTO(error_destroyp) struct error *error = link_trace(run);
    if (!error || !run->location->log_dir)
        return TAKE(error);
    // This is no failure: a log dir may have been given because the data root can't be written.
    run_log(run, error_message(error));
    return NULL;
}

static struct error *write_graph(struct run *run, struct contents contents) {
    AUTO(directory_deinit) struct directory graphs = {0};
    TRY(area_make(run->location, AREA_GRAPHS, NULL, &graphs));
    return write_whole(&graphs, graph_name(run->id).text, contents);
}

struct error *run_write_file(struct run *run, enum run_file file,
                             struct error *(*fill)(void *context, int fd), void *context) {
    AS_USER(run->owner);
    struct contents contents = {fill, context};
    if (file == RUN_FILE_CHROME)
        return write_chrome(run, contents);
    if (file == RUN_FILE_GRAPH)
        return write_graph(run, contents);
    release_room(run);
    return write_whole(&run->directory, RUN_SUMMARY, contents);
}
