// Finds stored runs. It reads names, times and locks, never records.
#pragma once

#include "base/error.h"
#include "base/vec.h"
#include "store/location.h"

enum stored_kind {
    STORED_DIRECTORY, // a run's directory
    STORED_FILE,      // one file of records, perhaps compressed; it may be a pipe
    STORED_STDIN,
};

struct stored_run {
    enum stored_kind kind;
    char *path;
    char *id;         // the directory's name; NULL for the other kinds
    uint64_t started; // on the wall clock; 0 if unknown
    int64_t node;     // whose directory holds it; -1 if it was found elsewhere
};

void stored_run_deinit(struct stored_run *run);

// `name` is an id or a unique prefix of one (on any node, or in the log dir), a run's directory, a
// file, or "-". NULL is the last of `catalog_list(location, CATALOG_HERE)`, or if there is none,
// of CATALOG_CLUSTER.
MUST_USE struct error *catalog_resolve(const struct location *location, const char *name,
                                       struct stored_run *run);

struct catalog {
    VEC(struct stored_run) runs; // oldest first
};

enum catalog_scope {
    CATALOG_HERE,    // where a new run would go: the log dir if there is one, else this node
    CATALOG_CLUSTER, // the log dir and every node
};

// A place that does not exist holds no runs; one that can't be read is an error.
MUST_USE struct error *catalog_list(const struct location *location, enum catalog_scope scope,
                                    struct catalog *catalog);
void catalog_deinit(struct catalog *catalog);

enum {
    RUN_SUMMARY_LIMIT = 64 << 20
};

// Opens the directory of a STORED_DIRECTORY, which the user may have named by a link.
MUST_USE struct error *stored_run_open(const struct stored_run *run, struct directory *directory);
// Appends the text of its summary. A run that is still recording, or was interrupted, has none.
MUST_USE struct error *stored_run_read_summary(const struct stored_run *run, struct buf *text);

enum run_state {
    RUN_RECORDING,
    RUN_FINISHED,
    RUN_INTERRUPTED, // its recorder ended without writing a summary
};

// As of now. What is not a directory counts as finished.
enum run_state stored_run_state(const struct stored_run *run);
// "recording", "finished", "interrupted"
const char *run_state_name(enum run_state state);
