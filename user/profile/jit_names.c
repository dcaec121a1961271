#include "profile/jit_names.h"

#include <ctype.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <time.h>

#include "base/clock.h"
#include "base/order.h"
#include "base/units.h"
#include "target/procfs.h"
#include "target/unwind/code_map.h"

enum {
    LONGEST_NAME = 512,
    READ_SIZE = 64 << 10, // a longer line is skipped
    LARGEST_FILE = 1 << 30,
    LARGEST_CODE = 16 << 20,
    MOST_POOL_BYTES = 32 << 20,
    // Entries are found by the blocks of memory that they touch.
    BLOCK_SHIFT = 14,
    MOST_ENTRIES = 1 << 20,
    MOST_ENTRIES_TRIED = 4096,
    LISTINGS_FOR_EACH_LINE = 4, // on average, after the first MOST_ENTRIES
    READ_INTERVAL = 5 * MILLISECOND,
    OPEN_INTERVAL = 100 * MILLISECOND,
    // Of a process's start and a file's time, both of which are coarse.
    CLOCK_TOLERANCE = SECOND,
    START_TIME_FIELD = 20, // of /proc/PID/stat, after the name
};

struct entry {
    uint64_t start;
    uint32_t size;
    uint32_t older;      // the next in its block, plus one; or 0
    uint32_t at, length; // of the name in the file
    const char *name;    // once it has been used
};

struct jit_names {
    pid_t pid;
    struct jit_pool *pool;
    int fd;
    uint64_t next_look;
    uint64_t taken;   // how much of the file has been read
    bool within_line; // that ends inside a line which is too long
    VEC(struct entry) entries;
    struct map blocks; // to the newest entry, plus one
    uint64_t listings_left;
};

struct jit_names *jit_names_create(pid_t pid, struct jit_pool *pool) {
    struct jit_names *names = NEW(struct jit_names);
    *names = (struct jit_names){.pid = pid, .pool = pool, .fd = -1, .listings_left = MOST_ENTRIES};
    return names;
}

void jit_names_destroy(struct jit_names *names) {
    if (!names)
        return;
    closep(&names->fd);
    vec_deinit(&names->entries);
    map_deinit(&names->blocks);
    free(names);
}

// ---- Opening ----

// The last number on a line of /proc/PID/status.
static long last_number(const char *status, const char *key) {
    const char *at = strstr(status, key);
    long number = -1;
    for (at = at ? at + strlen(key) : ""; *at == '\t';)
        number = strtol(at + 1, (char **)&at, 10);
    return number;
}

// On the wall clock; 0 if it is unknown.
static uint64_t start_time(pid_t pid) {
    AUTO(buf_deinit) struct buf line = {0};
    error_destroy(procfs_read(pid, "stat", &line));
    const char *at = strrchr(buf_text(&line), ')');
    for (unsigned field = 0; at && field < START_TIME_FIELD; field++)
        at = strchr(at + 1, ' ');
    struct timespec up;
    if (!at || clock_gettime(CLOCK_BOOTTIME, &up))
        return 0;
    uint64_t boot = clock_wall() - (up.tv_sec * SECOND + up.tv_nsec);
    return boot + strtoull(at, NULL, 10) * (SECOND / sysconf(_SC_CLK_TCK));
}

// Anyone can put a file or a link in /tmp, and an earlier process may have had the same id. A
// daemon may have made its file while it was still root.
static bool is_the_processes_own(const struct stat *file, pid_t pid, long user) {
    uint64_t written = file->st_mtim.tv_sec * SECOND + file->st_mtim.tv_nsec;
    return S_ISREG(file->st_mode) && file->st_nlink == 1 &&
           (file->st_uid == user || file->st_uid == 0) &&
           written + CLOCK_TOLERANCE >= start_time(pid);
}

// The file is in the process's own /tmp, and has its id in its own namespace.
static int open_map(pid_t pid) {
    AUTO(buf_deinit) struct buf status = {0};
    error_destroy(procfs_read(pid, "status", &status));
    AUTO_FREE char *path = str_format("/proc/%d/root/tmp", procfs_live_thread(pid));
    AUTO_FREE char *name = str_format("perf-%ld.map", last_number(buf_text(&status), "\nNStgid:"));
    AUTO_CLOSE int directory = open(path, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    AUTO_CLOSE int handle =
        directory < 0 ? -1 : openat(directory, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    struct stat file;
    if (handle < 0 || fstat(handle, &file) ||
        !is_the_processes_own(&file, pid, last_number(buf_text(&status), "\nUid:")))
        return -1;
    AUTO_FREE char *again = str_format("/proc/self/fd/%d", handle);
    return open(again, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
}

// ---- Reading ----

// A number in hex and a space. NULL if the text does not start so.
static const char *parse_field(const char *text, uint64_t *number) {
    char *end;
    if (!text || !isxdigit((unsigned char)*text))
        return NULL;
    *number = strtoull(text, &end, 16);
    return *end == ' ' ? end + 1 : NULL;
}

// The line ends in a line break, at `end`.
static void add_line(struct jit_names *names, const char *line, const char *end) {
    uint64_t start = 0, size = 0;
    const char *name = parse_field(parse_field(line, &start), &size);
    if (!name || name >= end || !size || size > LARGEST_CODE || start + size < start)
        return;
    struct entry entry = {.start = start,
                          .size = size,
                          .at = names->taken + (name - line),
                          .length = MIN(end - name, LONGEST_NAME)};
    // Once the table is full, the older names give way.
    if (names->entries.count >= MOST_ENTRIES) {
        names->entries.count = 0;
        map_deinit(&names->blocks);
    }
    // A large entry is listed many times, so a file of them would take long to read.
    for (uint64_t block = start >> BLOCK_SHIFT;
         block <= (start + size - 1) >> BLOCK_SHIFT && names->listings_left; block++) {
        entry.older = (uintptr_t)map_get(&names->blocks, block);
        VEC_PUSH(&names->entries, entry);
        map_put(&names->blocks, block, (void *)names->entries.count);
        names->listings_left--;
    }
}

// False if there is no further whole line.
static bool read_lines(struct jit_names *names, char *buffer) {
    ssize_t count = pread(names->fd, buffer, READ_SIZE, (off_t)names->taken);
    const char *line = buffer;
    for (const char *end; count > 0 && (end = memchr(line, '\n', buffer + count - line));
         line = end + 1) {
        names->listings_left += LISTINGS_FOR_EACH_LINE;
        if (!names->within_line)
            add_line(names, line, end);
        names->within_line = false;
        names->taken += end + 1 - line;
    }
    if (line != buffer || count < READ_SIZE)
        return line != buffer;
    names->taken += count;
    return names->within_line = true;
}

static void catch_up(struct jit_names *names) {
    uint64_t now = clock_monotonic();
    if (now < names->next_look)
        return;
    if (names->fd < 0)
        names->fd = open_map(names->pid);
    names->next_look = now + (names->fd < 0 ? OPEN_INTERVAL : READ_INTERVAL);
    struct stat file;
    if (names->fd < 0 || fstat(names->fd, &file) || (uint64_t)file.st_size == names->taken)
        return;
    if ((uint64_t)file.st_size < names->taken) { // it is being written anew
        names->taken = names->entries.count = 0;
        map_deinit(&names->blocks);
    }
    AUTO_FREE char *buffer = mem_alloc(READ_SIZE);
    while (names->taken < LARGEST_FILE && read_lines(names, buffer))
        ;
}

static const char *name_of(struct jit_names *names, struct entry *entry) {
    struct jit_pool *pool = names->pool;
    char text[LONGEST_NAME + 1] = {0};
    if (entry->name || pread(names->fd, text, entry->length, entry->at) <= 0)
        return entry->name;
    entry->name = text_map_get(&pool->names, text, strlen(text));
    if (!entry->name && pool->bytes < MOST_POOL_BYTES) {
        entry->name = name_pool_add(&pool->names, text);
        pool->bytes += entry->length + sizeof *entry;
    }
    return entry->name;
}

const char *jit_names_find(struct jit_names *names, uint64_t address) {
    catch_up(names);
    uintptr_t next = (uintptr_t)map_get(&names->blocks, address >> BLOCK_SHIFT);
    for (unsigned tried = 0; next && tried < MOST_ENTRIES_TRIED; tried++) {
        struct entry *entry = &names->entries.items[next - 1];
        if (address - entry->start < entry->size)
            return name_of(names, entry);
        next = entry->older;
    }
    return NULL;
}
