// Where one process has code, and from which files. It can outlive the process.
#pragma once

#include <sys/types.h>

#include "base/map.h"

enum code_kind {
    CODE_FILE,
    CODE_VDSO,
    CODE_ANONYMOUS,
};

// One version of a file.
struct file_identity {
    uint64_t inode, size, change_time; // the time is as in `struct mapping_event`
};

struct code_range {
    uint64_t start, end, offset;
    enum code_kind kind;
    const char *path; // from `name_pool_add`; NULL for CODE_ANONYMOUS
    struct file_identity identity;
};

// Keeps one copy of each text until the map is freed. NULL stays NULL.
const char *name_pool_add(struct text_map *pool, const char *text);

struct code_map {
    pid_t pid;
    struct text_map *names;
    VEC(struct code_range) ranges; // by address
    uint64_t next_look;            // before then, a miss is not looked up in /proc
};

// It starts empty. `names` outlives it.
void code_map_init(pid_t pid, struct text_map *names, struct code_map *map);
void code_map_deinit(struct code_map *map);

void code_map_clear(struct code_map *map, uint64_t start, uint64_t end);
// It takes the place of whatever lay there.
void code_map_add(struct code_map *map, struct code_range range);
// Adds what /proc shows now, where the map has nothing.
void code_map_fill(struct code_map *map);

// Each gives NULL if there is no code there. The second then fills the map, but not too often.
const struct code_range *code_map_find(const struct code_map *map, uint64_t address);
const struct code_range *code_map_seek(struct code_map *map, uint64_t address);

// Opens the very file of a CODE_FILE, whether or not the process lives. -1 if it is gone.
int code_range_open(const struct code_range *range, pid_t pid);
