#include "target/unwind/code_map.h"

#include <inttypes.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/text.h"
#include "base/units.h"
#include "elf/root.h"
#include "target/mappings.h"
#include "target/procfs.h"

enum {
    LOOK_INTERVAL = 250 * MILLISECOND,
    HUGE_PAGE_SIZE = 2 << 20,
};

const char *name_pool_add(struct text_map *pool, const char *text) {
    if (!text)
        return NULL;
    size_t length = strlen(text);
    const char *kept = text_map_get(pool, text, length);
    if (!kept) {
        kept = text_map_put(pool, text, length, pool);
        text_map_put(pool, text, length, (void *)kept);
    }
    return kept;
}

void code_map_init(pid_t pid, struct text_map *names, struct code_map *map) {
    *map = (struct code_map){.pid = pid, .names = names};
}

void code_map_deinit(struct code_map *map) {
    vec_deinit(&map->ranges);
}

// The first range that ends after the address.
static size_t index_of(const struct code_map *map, uint64_t address) {
    size_t low = 0, high = map->ranges.count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (map->ranges.items[middle].end <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static void insert(struct code_map *map, size_t at, struct code_range range) {
    VEC_PUSH(&map->ranges, range);
    struct code_range *place = &map->ranges.items[at];
    memmove(place + 1, place, (map->ranges.count - 1 - at) * sizeof *place);
    *place = range;
}

// Makes sure that no range lies on both sides of the address, and returns the first after it.
static size_t split_at(struct code_map *map, uint64_t address) {
    size_t at = index_of(map, address);
    if (at == map->ranges.count || map->ranges.items[at].start >= address)
        return at;
    struct code_range rest = map->ranges.items[at];
    rest.offset += address - rest.start;
    rest.start = map->ranges.items[at].end = address;
    insert(map, at + 1, rest);
    return at + 1;
}

void code_map_clear(struct code_map *map, uint64_t start, uint64_t end) {
    size_t first = split_at(map, start), after = split_at(map, end);
    if (after <= first)
        return;
    struct code_range *ranges = map->ranges.items;
    memmove(ranges + first, ranges + after, (map->ranges.count - after) * sizeof *ranges);
    map->ranges.count -= after - first;
}

// Some programs put a copy of their code in its place, to get huge pages.
static bool is_copy_of_file(const struct code_map *map, const struct code_range *range) {
    const struct code_range *old = code_map_find(map, range->start);
    return range->kind == CODE_ANONYMOUS && old && old->kind == CODE_FILE &&
           range->end <= old->end && (range->start | range->end) % HUGE_PAGE_SIZE == 0;
}

void code_map_add(struct code_map *map, struct code_range range) {
    if (range.start >= range.end || is_copy_of_file(map, &range))
        return;
    code_map_clear(map, range.start, range.end);
    insert(map, index_of(map, range.start), range);
}

static struct file_identity identity_of(const struct stat *status) {
    return (struct file_identity){status->st_ino, status->st_size,
                                  (uint64_t)status->st_ctim.tv_sec << 32 | status->st_ctim.tv_nsec};
}

static struct code_range range_of_file(struct code_map *map, const struct mappings *mappings,
                                       const struct mapping *mapping) {
    struct code_range range = {mapping->start,
                               mapping->end,
                               mapping->offset,
                               CODE_FILE,
                               name_pool_add(map->names, mapping->path),
                               {mapping->inode, 0, 0}};
    AUTO_CLOSE int fd = -1;
    struct stat status;
    error_destroy(mapping_open(mappings, mapping, &fd));
    if (fd >= 0 && fstat(fd, &status) == 0)
        range.identity = identity_of(&status);
    return range;
}

static struct code_range range_of(struct code_map *map, const struct mappings *mappings,
                                  size_t at) {
    const struct mapping *mapping = &mappings->all.items[at];
    if (mapping->inode && mapping->path[0] == '/')
        return range_of_file(map, mappings, mapping);
    struct code_range range = {
        .start = mapping->start, .end = mapping->end, .kind = CODE_ANONYMOUS};
    if (text_equal(mapping->path, "[vdso]")) {
        range.kind = CODE_VDSO;
        range.path = name_pool_add(map->names, mapping->path);
    } else if (at && mappings_precedes_moved_code(mappings, at - 1)) {
        range = range_of_file(map, mappings, mapping - 1);
        range.offset += range.end - range.start;
        range.start = mapping->start;
        range.end = mapping->end;
    }
    return range;
}

void code_map_fill(struct code_map *map) {
    AUTO(mappings_deinit) struct mappings mappings;
    error_destroy(mappings_init(map->pid, &mappings));
    for (size_t i = 0; i < mappings.all.count; i++) {
        const struct mapping *mapping = &mappings.all.items[i];
        size_t at = index_of(map, mapping->start);
        if (!mapping->executable)
            continue;
        if (at == map->ranges.count || map->ranges.items[at].start >= mapping->end)
            insert(map, at, range_of(map, &mappings, i));
        else if (!mapping->inode && !mapping->path[0] &&
                 map->ranges.items[at].kind == CODE_ANONYMOUS)
            code_map_add(map, range_of(map, &mappings, i)); // a JIT's memory has grown
    }
}

const struct code_range *code_map_find(const struct code_map *map, uint64_t address) {
    size_t at = index_of(map, address);
    bool holds = at < map->ranges.count && map->ranges.items[at].start <= address;
    return holds ? &map->ranges.items[at] : NULL;
}

const struct code_range *code_map_seek(struct code_map *map, uint64_t address) {
    const struct code_range *range = code_map_find(map, address);
    if (range || clock_monotonic() < map->next_look)
        return range;
    code_map_fill(map);
    range = code_map_find(map, address);
    if (!range)
        map->next_look = clock_monotonic() + LOOK_INTERVAL;
    return range;
}

// An overlay file system may show another inode, and a file's time changes when it is deleted. But
// a new file at the same path may well have the old one's inode, so that counts only where the
// process leads to the file.
static int open_if_same(const char *root, const char *path, const struct file_identity *wanted,
                        bool is_mapped) {
    AUTO_CLOSE int fd = open_in_root(root, path);
    struct stat status;
    if (fd < 0 || fstat(fd, &status))
        return -1;
    struct file_identity found = identity_of(&status);
    bool same = found.size == wanted->size && (found.change_time == wanted->change_time ||
                                               (is_mapped && found.inode == wanted->inode));
    return same ? take_fd(&fd) : -1;
}

int code_range_open(const struct code_range *range, pid_t pid) {
    pid = procfs_live_thread(pid);
    AUTO_FREE char *mapped =
        str_format("/proc/%d/map_files/%" PRIx64 "-%" PRIx64, pid, range->start, range->end);
    AUTO_FREE char *program = str_format("/proc/%d/exe", pid);
    AUTO_FREE char *root = str_format("/proc/%d/root", pid);
    int fd = open_if_same(NULL, mapped, &range->identity, true);
    if (fd < 0)
        fd = open_if_same(NULL, program, &range->identity, true);
    if (fd < 0)
        fd = open_if_same(root, range->path, &range->identity, false);
    return fd >= 0 ? fd : open_if_same(NULL, range->path, &range->identity, false);
}
