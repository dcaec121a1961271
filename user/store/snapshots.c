#include "store/snapshots.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <xxhash.h>

#include "base/io.h"
#include "base/map.h"
#include "base/text.h"

// With a log dir, below the run's directory.
#define OWN_SNAPSHOTS "debug/inputs"
// A line of the list that starts so says which debug dir the run used.
#define DIRECTORY_LINE "in "

enum {
    HASH_DIGITS = 16,
    // A snapshot that is not remembered only has its file checked again.
    MOST_REMEMBERED = 1 << 16,
};

DEFINE_GUARD(FILE *, fclose)

struct snapshots {
    struct run *run;
    char *path;
    struct directory directory;
    int list;
    struct map stored; // hashes that are both listed and on disk
};

uint64_t snapshot_hash(struct slice bytes) {
    return XXH64(bytes.data, bytes.length, 0);
}

static struct file_name hash_with_suffix(uint64_t hash, const char *suffix) {
    struct file_name name = {""};
    for (int i = 0; i < HASH_DIGITS; i++)
        name.text[i] = "0123456789abcdef"[hash >> 4 * (HASH_DIGITS - 1 - i) & 15];
    memcpy(name.text + HASH_DIGITS, suffix, strlen(suffix));
    return name;
}

struct file_name snapshot_hash_text(uint64_t hash) {
    return hash_with_suffix(hash, "");
}

struct file_name snapshot_name(uint64_t hash) {
    return hash_with_suffix(hash, ".pkt");
}

bool snapshot_parse_hash(const char *text, const char *suffix, uint64_t *hash) {
    if (strspn(text, "0123456789abcdef") != HASH_DIGITS || !text_equal(text + HASH_DIGITS, suffix))
        return false;
    *hash = strtoull(text, NULL, 16);
    return true;
}

struct snapshots *snapshots_create(struct run *run) {
    const struct location *location = run_location(run);
    struct snapshots *snapshots = NEW(struct snapshots);
    snapshots->run = run;
    snapshots->list = -1;
    if (location->debug_dir)
        snapshots->path = area_path(location, AREA_DEBUG_SNAPSHOTS);
    else if (location->log_dir)
        snapshots->path = str_format("%s/" OWN_SNAPSHOTS, run_path(run));
    else
        snapshots->path = area_path(location, AREA_NODE_SNAPSHOTS);
    return snapshots;
}

void snapshots_destroy(struct snapshots *snapshots) {
    if (!snapshots)
        return;
    map_deinit(&snapshots->stored);
    closep(&snapshots->list);
    directory_deinit(&snapshots->directory);
    free(snapshots->path);
    free(snapshots);
}

const char *snapshots_path(const struct snapshots *snapshots) {
    return snapshots->path;
}

static struct error *add_to_list(struct snapshots *snapshots, const char *line) {
    if (snapshots->list < 0)
        TRY(file_open(run_files(snapshots->run), RUN_SNAPSHOT_LIST, O_WRONLY | O_APPEND | O_CREAT,
                      &snapshots->list));
    return file_append_lines(snapshots->list, "the run's " RUN_SNAPSHOT_LIST, slice_of(line));
}

static struct error *list_hash(struct snapshots *snapshots, uint64_t hash) {
    return add_to_list(snapshots, hash_with_suffix(hash, "\n").text);
}

// Tells the debug dir where the run is, and the run where the debug dir is.
static struct error *join_debug_dir(struct snapshots *snapshots) {
    AUTO(directory_deinit) struct directory users = {0};
    TRY(area_make(run_location(snapshots->run), AREA_DEBUG_USERS, NULL, &users));
    AUTO_FREE char *run = path_absolute(run_path(snapshots->run));
    TRY(file_replace(&users, run_id(snapshots->run), slice_of(run)));
    AUTO_FREE char *directory = path_absolute(snapshots->path);
    AUTO_FREE char *line = str_format(DIRECTORY_LINE "%s\n", directory);
    return add_to_list(snapshots, line);
}

static struct error *open_directory(struct snapshots *snapshots) {
    const struct location *location = run_location(snapshots->run);
    struct directory *directory = &snapshots->directory;
    if (directory->path)
        return NULL;
    if (!location->debug_dir && location->log_dir)
        return directory_enter(run_files(snapshots->run), OWN_SNAPSHOTS, true, directory);
    if (!location->debug_dir)
        return area_make(location, AREA_NODE_SNAPSHOTS, NULL, directory);
    TRY(area_make(location, AREA_DEBUG_SNAPSHOTS, NULL, directory));
    struct error *error = join_debug_dir(snapshots);
    if (error)
        directory_deinit(directory);
    return error;
}

static void remember(struct snapshots *snapshots, uint64_t hash) {
    if (snapshots->stored.count >= MOST_REMEMBERED)
        map_deinit(&snapshots->stored);
    map_put(&snapshots->stored, hash, snapshots);
}

// The name alone proves nothing: the file may be damaged, or planted.
static bool is_on_disk(const struct snapshots *snapshots, uint64_t hash, struct slice bytes) {
    AUTO(buf_deinit) struct buf found = {0};
    AUTO(error_destroyp)
    struct error *error =
        file_read(&snapshots->directory, snapshot_name(hash).text, bytes.length, &found);
    return !error && found.length == bytes.length && !memcmp(found.data, bytes.data, bytes.length);
}

bool snapshots_reuse(struct snapshots *snapshots, uint64_t hash, struct slice bytes) {
    if (map_get(&snapshots->stored, hash))
        return true;
    AS_USER(run_owner(snapshots->run));
    AUTO(error_destroyp) struct error *error = open_directory(snapshots);
    if (error || faccessat(snapshots->directory.fd, snapshot_name(hash).text, F_OK, AT_EACCESS))
        return false;
    // gc may delete the file until its hash is in the run's list, so check for it after that.
    error = list_hash(snapshots, hash);
    if (error || !is_on_disk(snapshots, hash, bytes))
        return false;
    remember(snapshots, hash);
    return true;
}

struct error *snapshots_write(struct snapshots *snapshots, uint64_t hash, struct slice bytes) {
    AS_USER(run_owner(snapshots->run));
    AUTO(draft_deinit) struct draft draft = {0};
    TRY(open_directory(snapshots));
    TRY(draft_init(&snapshots->directory, snapshot_name(hash).text, &draft));
    TRY(io_write(draft.fd, draft.path, bytes));
    TRY(list_hash(snapshots, hash));
    AUTO(error_destroyp) struct error *error = draft_publish_once(&draft);
    if (error && error_errnum(error) != EEXIST)
        return TAKE(error);
    if (error && !is_on_disk(snapshots, hash, bytes))
        TRY(draft_publish(&draft));
    remember(snapshots, hash);
    return NULL;
}

// Leaves `list` NULL if there is none.
static struct error *open_list(const char *run, FILE **list) {
    AUTO_FREE char *path = str_format("%s/" RUN_SNAPSHOT_LIST, run);
    int fd = open(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    *list = fd < 0 ? NULL : fdopen(fd, "r");
    return *list || errno == ENOENT ? NULL : error_errno(errno, "can't read %s", path);
}

struct error *snapshots_each_named(const char *path, void (*visit)(void *context, uint64_t hash),
                                   void *context) {
    AUTO(fclosep) FILE *list = NULL;
    TRY(open_list(path, &list));
    char line[PATH_MAX];
    uint64_t hash;
    while (list && fgets(line, sizeof line, list))
        if (snapshot_parse_hash(line, "\n", &hash))
            visit(context, hash);
    if (list && ferror(list))
        return error_errno(errno, "can't read %s/" RUN_SNAPSHOT_LIST, path);
    return NULL;
}

static void add_places_of_run(const char *run, struct names *places) {
    VEC_PUSH(&places->list, str_format("%s/" OWN_SNAPSHOTS, run));
    VEC_PUSH(&places->list, str_format("%s/../../store/inputs", run));
    AUTO(fclosep) FILE *list = NULL;
    error_destroy(open_list(run, &list));
    char line[PATH_MAX];
    if (list && fgets(line, sizeof line, list) && text_starts_with(line, DIRECTORY_LINE)) {
        const char *path = line + strlen(DIRECTORY_LINE);
        VEC_PUSH(&places->list, str_copy_n(path, strcspn(path, "\n")));
    }
}

static struct error *read_checked(const char *place, uint64_t hash, struct buf *out) {
    AUTO_FREE char *path = str_format("%s/%s", place, snapshot_name(hash).text);
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (fd < 0)
        return error_errno(errno, "can't open %s", path);
    AUTO(buf_deinit) struct buf bytes = {0};
    TRY(io_read(fd, path, SNAPSHOT_SIZE_LIMIT, &bytes));
    if (snapshot_hash(buf_slice(&bytes)) != hash)
        return error_create("%s is damaged: its name is not the hash of its bytes", path);
    buf_add(out, bytes.data, bytes.length);
    return NULL;
}

struct error *snapshot_read(const struct location *location, const struct stored_run *run,
                            uint64_t hash, struct buf *out) {
    AUTO(names_deinit) struct names places = {0};
    if (run && run->kind == STORED_DIRECTORY)
        add_places_of_run(run->path, &places);
    if (location->debug_dir)
        VEC_PUSH(&places.list, area_path(location, AREA_DEBUG_SNAPSHOTS));
    VEC_PUSH(&places.list, area_path(location, AREA_NODE_SNAPSHOTS));

    AUTO(error_destroyp) struct error *first_fault = NULL;
    VEC_FOREACH (place, &places.list) {
        AUTO(error_destroyp) struct error *error = read_checked(*place, hash, out);
        if (!error)
            return NULL;
        if (!first_fault && error_errnum(error) != ENOENT)
            first_fault = TAKE(error);
    }
    if (first_fault)
        return TAKE(first_fault);
    return error_hint(error_errno(ENOENT, "can't find the snapshot %s", snapshot_name(hash).text),
                      "a cap may have kept it from being written; if it is in a debug dir, give "
                      "--debug-dir");
}
