#include "store/gc.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/map.h"
#include "base/text.h"
#include "base/units.h"
#include "store/snapshots.h"

// The suffix of a snapshot that is about to be deleted: see `sweep_snapshots`.
#define SET_ASIDE ".gc"
// A draft this old has no writer any more.
#define STALE_DRAFT (3600 * SECOND)

struct gc {
    const struct location *location;
    const struct notices *notices;
    struct gc_result *result;
};

// Reports, counts and frees the error, if there is one.
static void go_on_after(const struct gc *gc, struct error *error) {
    if (!error)
        return;
    notice(gc->notices, NOTICE_ERROR, "%s", error_message(error));
    error_destroy(error);
    gc->result->errors++;
}

static struct error *remove_from(const struct gc *gc, enum area area, const char *name) {
    AUTO(directory_deinit) struct directory directory = {0};
    TRY(area_open(gc->location, area, &directory));
    return directory.path ? directory_remove(&directory, name, &gc->result->bytes_freed) : NULL;
}

static struct error *remove_run(const struct gc *gc, const char *id) {
    TRY(remove_from(gc, AREA_RUNS, id));
    gc->result->runs_removed++;
    // A user who can't enter __host__ can't have made a link or a graph there.
    TRY(error_unless(remove_from(gc, AREA_TRACES, trace_link_name(id).text), EACCES));
    return error_unless(remove_from(gc, AREA_GRAPHS, graph_name(id).text), EACCES);
}

// 0 if the file is missing.
static uint64_t modified(int directory, const char *name) {
    struct stat status;
    if (fstatat(directory, name, &status, AT_SYMLINK_NOFOLLOW))
        return 0;
    return status.st_mtim.tv_sec * SECOND + status.st_mtim.tv_nsec;
}

static uint64_t age(uint64_t wall) {
    uint64_t now = clock_wall();
    return now > wall ? now - wall : 0;
}

// Counted from its last record: a run that took a week is not old on the day it ends.
static uint64_t run_age(const struct stored_run *run) {
    AUTO_FREE char *records = str_format("%s/" RUN_RECORDS, run->path);
    return age(modified(AT_FDCWD, records) ?: run->started);
}

static struct error *remove_runs(const struct gc *gc, const struct gc_options *options) {
    AUTO(catalog_deinit) struct catalog catalog = {0};
    TRY(catalog_list(gc->location, CATALOG_HERE, &catalog));
    uint64_t newer = 0;
    for (size_t i = catalog.runs.count; i--;) {
        const struct stored_run *run = &catalog.runs.items[i];
        if (stored_run_state(run) == RUN_RECORDING)
            gc->result->runs_recording++;
        else if (newer++ >= options->keep && run_age(run) >= options->older_than)
            go_on_after(gc, remove_run(gc, run->id));
    }
    gc->result->runs_kept = catalog.runs.count - gc->result->runs_removed;
    return NULL;
}

static void mark_named(void *named, uint64_t hash) {
    map_put(named, hash, named);
}

static struct error *mark_catalog(const struct location *location, enum catalog_scope scope,
                                  struct map *named) {
    AUTO(catalog_deinit) struct catalog catalog = {0};
    TRY(catalog_list(location, scope, &catalog));
    VEC_FOREACH (run, &catalog.runs)
        TRY(snapshots_each_named(run->path, mark_named, named));
    return NULL;
}

// Adds to `named` the snapshots of every run that is registered in the debug dir, and removes the
// registrations of runs that no longer exist.
static struct error *mark_debug_users(const struct gc *gc, struct map *named) {
    AUTO(directory_deinit) struct directory users = {0};
    AUTO(names_deinit) struct names ids = {0};
    TRY(area_open(gc->location, AREA_DEBUG_USERS, &users));
    if (users.path)
        TRY(directory_list(&users, &ids));
    VEC_FOREACH (id, &ids.list) {
        if (!is_run_id(*id))
            continue;
        AUTO(buf_deinit) struct buf path = {0};
        TRY(file_read(&users, *id, PATH_MAX, &path));
        if (access(buf_text(&path), F_OK) && errno == ENOENT)
            TRY(directory_remove(&users, *id, &gc->result->bytes_freed));
        else
            TRY(snapshots_each_named(buf_text(&path), mark_named, named));
    }
    return NULL;
}

static struct error *mark_all(const struct gc *gc, enum area area, struct map *named) {
    if (area == AREA_DEBUG_SNAPSHOTS) {
        TRY(mark_debug_users(gc, named));
        return mark_catalog(gc->location, CATALOG_CLUSTER, named);
    }
    return mark_catalog(gc->location, CATALOG_HERE, named);
}

struct sweep {
    struct directory directory;
    struct map named;
    VEC(uint64_t) set_aside;
};

static void sweep_deinit(struct sweep *sweep) {
    directory_deinit(&sweep->directory);
    map_deinit(&sweep->named);
    vec_deinit(&sweep->set_aside);
}

static char *aside_name(uint64_t hash) {
    return str_format("%s" SET_ASIDE, snapshot_hash_text(hash).text);
}

static struct error *move(const struct directory *directory, const char *from, const char *to) {
    if (renameat(directory->fd, from, directory->fd, to))
        return error_errno(errno, "can't rename %s/%s", directory->path, from);
    return NULL;
}

static struct error *consider(const struct gc *gc, struct sweep *sweep, const char *name) {
    uint64_t hash;
    if (snapshot_parse_hash(name, ".pkt", &hash) && !map_get(&sweep->named, hash)) {
        AUTO_FREE char *aside = aside_name(hash);
        TRY(move(&sweep->directory, name, aside));
        VEC_PUSH(&sweep->set_aside, hash);
    } else if (snapshot_parse_hash(name, SET_ASIDE, &hash)) {
        VEC_PUSH(&sweep->set_aside, hash); // by a gc that was killed
    } else if (is_draft_name(name) && age(modified(sweep->directory.fd, name)) > STALE_DRAFT) {
        return directory_remove(&sweep->directory, name, &gc->result->bytes_freed);
    }
    return NULL;
}

static struct error *settle(const struct gc *gc, const struct sweep *sweep, uint64_t hash,
                            bool wanted) {
    AUTO_FREE char *aside = aside_name(hash);
    if (wanted)
        return error_unless(move(&sweep->directory, aside, snapshot_name(hash).text), ENOENT);
    TRY(directory_remove(&sweep->directory, aside, &gc->result->bytes_freed));
    gc->result->snapshots_removed++;
    return NULL;
}

// Deletes the snapshots that no run names, without locking out recorders. A recorder adds a
// snapshot to its list and then checks that the file exists. This renames the file and then reads
// the lists again. So in a race, either the recorder writes the file anew or this puts it back.
static struct error *sweep_snapshots(const struct gc *gc, enum area area) {
    AUTO(sweep_deinit) struct sweep sweep = {0};
    TRY(area_open(gc->location, area, &sweep.directory));
    if (!sweep.directory.path)
        return NULL;
    // One gc at a time, where the file system can lock a directory.
    AUTO_CLOSE int lock = -1;
    TRY(file_open(&sweep.directory, ".", O_RDONLY, &lock));
    flock(lock, LOCK_EX);

    AUTO(names_deinit) struct names names = {0};
    TRY(directory_list(&sweep.directory, &names));
    struct error *error = mark_all(gc, area, &sweep.named);
    for (size_t i = 0; i < names.list.count && !error; i++)
        error = consider(gc, &sweep, names.list.items[i]);
    if (!error && sweep.set_aside.count)
        error = mark_all(gc, area, &sweep.named);
    VEC_FOREACH (hash, &sweep.set_aside)
        go_on_after(gc, settle(gc, &sweep, *hash, error || map_get(&sweep.named, *hash)));
    return error_wrap(error, "the snapshots in %s are all kept", sweep.directory.path);
}

struct error *gc_collect(const struct location *location, const struct gc_options *options,
                         const struct notices *notices, struct gc_result *result) {
    *result = (struct gc_result){0};
    const struct gc gc = {location, notices, result};
    // If the runs' directory is a symbolic link that can't be trusted, fail once here rather than
    // once for each run.
    AUTO(directory_deinit) struct directory runs = {0};
    TRY(area_open(location, AREA_RUNS, &runs));
    TRY(remove_runs(&gc, options));
    if (!location->log_dir)
        go_on_after(&gc, sweep_snapshots(&gc, AREA_NODE_SNAPSHOTS));
    if (location->debug_dir)
        go_on_after(&gc, sweep_snapshots(&gc, AREA_DEBUG_SNAPSHOTS));
    return NULL;
}
