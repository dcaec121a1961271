// Snapshots: files of one MessagePack value each, named by the hash of their bytes and shared
// between runs.
#pragma once

#include "store/catalog.h"
#include "store/run.h"

// No argument's snapshot comes near this.
#define SNAPSHOT_SIZE_LIMIT (256 << 20)

uint64_t snapshot_hash(struct slice bytes);
// "e8b6f11aa7a0ccb4", and "e8b6f11aa7a0ccb4.pkt".
struct file_name snapshot_hash_text(uint64_t hash);
struct file_name snapshot_name(uint64_t hash);
// Whether `text` is 16 hex digits and then `suffix`.
bool snapshot_parse_hash(const char *text, const char *suffix, uint64_t *hash);

// The snapshots of a run that is being recorded. Each that it writes or reuses is added to the
// run's RUN_SNAPSHOT_LIST first, so gc knows of it whatever becomes of the run.
struct snapshots;

// Makes nothing on disk until it is used.
struct snapshots *snapshots_create(struct run *run);
void snapshots_destroy(struct snapshots *snapshots);

// Whether these bytes are stored already, by any run. If so, this run now names them too.
bool snapshots_reuse(struct snapshots *snapshots, uint64_t hash, struct slice bytes);
MUST_USE struct error *snapshots_write(struct snapshots *snapshots, uint64_t hash,
                                       struct slice bytes);
// The directory that they go to.
const char *snapshots_path(const struct snapshots *snapshots);

// Calls `visit` for each hash that the run in the directory at `path` names, perhaps repeatedly.
// A run that does not exist names none.
MUST_USE struct error *
snapshots_each_named(const char *path, void (*visit)(void *context, uint64_t hash), void *context);
// Appends a snapshot of a stored run, checked against its hash. It is sought where that run put
// it, and then in the places that `location` has. `run` may be NULL. ENOENT means it is in none.
MUST_USE struct error *snapshot_read(const struct location *location, const struct stored_run *run,
                                     uint64_t hash, struct buf *out);
