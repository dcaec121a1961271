#include "store/catalog.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <time.h>

#include "base/order.h"
#include "base/text.h"
#include "base/units.h"

enum {
    MATCHES_SHOWN = 5,
};

DEFINE_GUARD(DIR *, closedir)

void stored_run_deinit(struct stored_run *run) {
    free(run->path);
    free(run->id);
    *run = (struct stored_run){0};
}

void catalog_deinit(struct catalog *catalog) {
    VEC_FOREACH (run, &catalog->runs)
        stored_run_deinit(run);
    vec_deinit(&catalog->runs);
}

static int open_log(const char *directory) {
    AUTO_FREE char *path = str_format("%s/" RUN_LOG, directory);
    return open(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
}

static bool holds(const char *directory, const char *name) {
    AUTO_FREE char *path = str_format("%s/%s", directory, name);
    return access(path, F_OK) == 0;
}

// An id gives only the second. File times would give more, but copying a run changes them.
static uint64_t start_time(const char *directory, const char *id) {
    AUTO_CLOSE int log = open_log(directory);
    char line[32] = "";
    struct tm time = {0};
    if (log >= 0 && read(log, line, sizeof line - 1) > 0) {
        const char *fraction = strptime(line, "%Y-%m-%dT%H:%M:%S.", &time);
        if (fraction)
            return timegm(&time) * SECOND + strtoull(fraction, NULL, 10);
    }
    return strptime(id, "%Y%m%dT%H%M%SZ", &time) ? timegm(&time) * SECOND : 0;
}

static struct stored_run run_in_directory(const char *path, const char *id, int64_t node) {
    return (struct stored_run){STORED_DIRECTORY, str_copy(path), str_copy(id), start_time(path, id),
                               node};
}

static struct error *open_if_present(const char *path, DIR **directory) {
    *directory = opendir(path);
    if (*directory || errno == ENOENT || errno == ENOTDIR)
        return NULL;
    struct error *error = error_errno(errno, "can't read %s", path);
    if (error_errnum(error) == EACCES)
        return error_hint(error, "runs are private to the user who recorded them");
    return error;
}

static struct error *add_runs(const char *parent, int64_t node, struct catalog *catalog) {
    AUTO(closedirp) DIR *directory = NULL;
    TRY(open_if_present(parent, &directory));
    for (const struct dirent *entry; directory && (entry = readdir(directory));) {
        if (!is_run_id(entry->d_name))
            continue;
        AUTO_FREE char *path = str_format("%s/%s", parent, entry->d_name);
        struct stat status;
        if (lstat(path, &status) == 0 && S_ISDIR(status.st_mode))
            VEC_PUSH(&catalog->runs, run_in_directory(path, entry->d_name, node));
    }
    return NULL;
}

static struct error *add_node(const struct location *location, uint64_t node,
                              struct catalog *catalog) {
    struct location there = *location;
    there.node = node;
    AUTO_FREE char *path = area_path(&there, AREA_NODE_RUNS);
    return add_runs(path, (int64_t)node, catalog);
}

static bool parse_node_name(const char *name, uint64_t *node) {
    if (!text_starts_with(name, "node"))
        return false;
    const char *digits = name + strlen("node");
    AUTO(error_destroyp) struct error *error = parse_count(digits, node);
    return !error && (digits[0] != '0' || !digits[1]);
}

static struct error *add_every_node(const struct location *location, struct catalog *catalog) {
    AUTO_FREE char *path = str_format("%s/%s", location->data_root, location->cluster);
    AUTO(closedirp) DIR *directory = NULL;
    TRY(open_if_present(path, &directory));
    for (const struct dirent *entry; directory && (entry = readdir(directory));) {
        uint64_t node;
        if (!parse_node_name(entry->d_name, &node))
            continue;
        // Another node's directory may belong to another user, and is skipped if it can't be read.
        AUTO(error_destroyp) struct error *error = add_node(location, node, catalog);
        if (error && (node == location->node || error_errnum(error) != EACCES))
            return TAKE(error);
    }
    return NULL;
}

static int by_start(const void *left, const void *right) {
    const struct stored_run *a = left, *b = right;
    return COMPARE(a->started, b->started) ?: strcmp(a->id, b->id);
}

struct error *catalog_list(const struct location *location, enum catalog_scope scope,
                           struct catalog *catalog) {
    *catalog = (struct catalog){0};
    if (location->log_dir)
        TRY(add_runs(location->log_dir, -1, catalog));
    if (scope == CATALOG_CLUSTER)
        TRY(add_every_node(location, catalog));
    else if (!location->log_dir)
        TRY(add_node(location, location->node, catalog));
    VEC_SORT(&catalog->runs, by_start);
    return NULL;
}

static struct stored_run take_run(struct stored_run *run) {
    struct stored_run taken = *run;
    *run = (struct stored_run){0};
    return taken;
}

static struct error *find_newest(const struct location *location, struct stored_run *run) {
    for (enum catalog_scope scope = CATALOG_HERE; scope <= CATALOG_CLUSTER; scope++) {
        AUTO(catalog_deinit) struct catalog catalog = {0};
        TRY(catalog_list(location, scope, &catalog));
        if (catalog.runs.count) {
            *run = take_run(&VEC_LAST(&catalog.runs));
            return NULL;
        }
    }
    AUTO_FREE char *path = area_path(location, AREA_RUNS);
    return error_hint(error_create("there are no runs in %s", path),
                      "record one with `sudo tracer run -- CMD`, or say where they are with "
                      "--data-root or --log-dir");
}

static struct error *find_by_prefix(const struct location *location, const char *prefix,
                                    struct stored_run *run) {
    AUTO(catalog_deinit) struct catalog catalog = {0};
    TRY(catalog_list(location, CATALOG_CLUSTER, &catalog));
    AUTO(buf_deinit) struct buf ids = {0};
    struct stored_run *match = NULL;
    size_t count = 0;
    VEC_FOREACH (candidate, &catalog.runs) {
        // The log dir may be a node's own directory, which lists its runs twice.
        if (!text_starts_with(candidate->id, prefix) ||
            (match && text_equal(match->id, candidate->id)))
            continue;
        match = candidate;
        if (count++ < MATCHES_SHOWN)
            buf_printf(&ids, "%s%s", ids.length ? ", " : "", candidate->id);
    }
    if (!match)
        return error_hint(error_create("no run or file is called '%s'", prefix),
                          "`tracer runs` lists the runs in %s",
                          location->log_dir ?: location->data_root);
    if (count > 1)
        return error_hint(error_create("'%s' is ambiguous: %zu runs start with it", prefix, count),
                          "%s%s", buf_text(&ids), count > MATCHES_SHOWN ? ", …" : "");
    *run = take_run(match);
    return NULL;
}

static struct error *find_directory(const char *path, struct stored_run *run) {
    AUTO_FREE char *real = access(path, R_OK | X_OK) ? NULL : realpath(path, NULL);
    if (!real)
        return error_errno(errno, "can't read %s", path);
    const char *id = strrchr(real, '/') + 1;
    if (!is_run_id(id) && !holds(path, RUN_RECORDS))
        return error_hint(error_create("%s is not a run's directory: it has no " RUN_RECORDS, path),
                          "for a directory of runs, use --data-root or --log-dir");
    *run = run_in_directory(path, id, -1);
    for (size_t end = strlen(run->path); end > 1 && run->path[end - 1] == '/'; end--)
        run->path[end - 1] = '\0';
    return NULL;
}

struct error *catalog_resolve(const struct location *location, const char *name,
                              struct stored_run *run) {
    *run = (struct stored_run){0};
    if (!name)
        return find_newest(location, run);
    if (!*name)
        return error_create("the run's name is empty");
    bool is_stdin = text_equal(name, "-");
    struct stat status = {0};
    if (!is_stdin && stat(name, &status)) {
        if (strpbrk(name, "/."))
            return error_errno(errno, "can't read %s", name);
        return find_by_prefix(location, name, run);
    }
    if (S_ISDIR(status.st_mode))
        return find_directory(name, run);
    *run = (struct stored_run){
        .kind = is_stdin ? STORED_STDIN : STORED_FILE, .path = str_copy(name), .node = -1};
    return NULL;
}

struct error *stored_run_open(const struct stored_run *run, struct directory *directory) {
    AUTO_FREE char *real = realpath(run->path, NULL);
    return directory_open(real ?: run->path, NULL, directory);
}

struct error *stored_run_read_summary(const struct stored_run *run, struct buf *text) {
    AUTO(directory_deinit) struct directory directory = {0};
    TRY(stored_run_open(run, &directory));
    size_t start = text->length, mark = strlen(BYTE_ORDER_MARK);
    TRY(file_read(&directory, RUN_SUMMARY, RUN_SUMMARY_LIMIT, text));
    // An editor may have saved it with this, and JSON allows spaces there.
    if (text->length - start >= mark && memcmp(text->data + start, BYTE_ORDER_MARK, mark) == 0)
        memset(text->data + start, ' ', mark);
    return NULL;
}

enum run_state stored_run_state(const struct stored_run *run) {
    if (run->kind != STORED_DIRECTORY)
        return RUN_FINISHED;
    // A recorder holds a lock on the log. This tests the lock without taking it, so two readers
    // never mistake each other for a recorder.
    AUTO_CLOSE int log = open_log(run->path);
    struct flock lock = {.l_type = F_RDLCK};
    if (log >= 0 && fcntl(log, F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK)
        return RUN_RECORDING;
    return holds(run->path, RUN_SUMMARY) ? RUN_FINISHED : RUN_INTERRUPTED;
}

const char *run_state_name(enum run_state state) {
    static const char *const names[] = {
        [RUN_RECORDING] = "recording",
        [RUN_FINISHED] = "finished",
        [RUN_INTERRUPTED] = "interrupted",
    };
    return names[state];
}
