#include "target/breakpoints.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>

#include "arch/arch.h"
#include "base/map.h"
#include "base/order.h"

enum {
    WINDOW_SIZE = 256 << 10, // how much memory is searched together
    WINDOW_OVERLAP = 16 << 10,
    // Where the place in the file is known, this many bytes on each side must be the file's.
    NEIGHBOURS = 8,
    // In a search, a breakpoint is recognised by the bytes that follow it, and confirmed by a run
    // of the file's bytes around it. Only in a little code that is about to run will a short one
    // do.
    KEY_SIZE = sizeof(uint64_t),
    CONTEXT = 64,
    LONG_RUN = 512,
    SHORT_RUN = 48,
    SHORTEST_RUN = 12,
    FUNCTION_ALIGNMENT = 16,
};

// A probe with no other among the next KEY_SIZE bytes, so that a copy has those unchanged.
struct anchor {
    uint64_t offset;
    uint8_t context[2 * CONTEXT]; // the file's bytes, with the probe's at CONTEXT
    const struct anchor *same_key;
};

struct breakpoints {
    int file;
    const uint64_t *offsets;
    size_t count;
    struct anchor *anchors; // NULL until the first search
    struct map by_key;
};

// Some of a stretch's bytes.
struct window {
    const struct stretch *stretch;
    int memory;
    uint64_t start;
    size_t size;
    uint8_t *bytes;
    uint8_t *file_bytes; // scratch of the same size
};

struct breakpoints *breakpoints_create(int file, const uint64_t *offsets, size_t count) {
    struct breakpoints *breakpoints = NEW(struct breakpoints);
    *breakpoints = (struct breakpoints){.file = file, .offsets = offsets, .count = count};
    return breakpoints;
}

void breakpoints_destroy(struct breakpoints *breakpoints) {
    if (!breakpoints)
        return;
    free(breakpoints->anchors);
    map_deinit(&breakpoints->by_key);
    free(breakpoints);
}

// The index of the first probe at or after the offset.
static size_t first_from(const struct breakpoints *breakpoints, uint64_t offset) {
    size_t low = 0, high = breakpoints->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (breakpoints->offsets[middle] < offset)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static bool is_breakpoint(const struct breakpoints *breakpoints, uint8_t byte, uint64_t offset) {
    if (byte != arch_breakpoint)
        return false;
    size_t index = first_from(breakpoints, offset);
    return index < breakpoints->count && breakpoints->offsets[index] == offset;
}

// How many bytes in a row are the file's own or breakpoints. All three arguments name one place,
// and the count begins one `step` from it.
static size_t run_length(const struct breakpoints *breakpoints, const uint8_t *memory,
                         const uint8_t *file, uint64_t offset, ptrdiff_t step, size_t limit) {
    size_t length = 0;
    for (ptrdiff_t at = step; length < limit; at += step, length++)
        if (memory[at] != file[at] && !is_breakpoint(breakpoints, memory[at], offset + at))
            break;
    return length;
}

// ---- Reading and writing ----

static struct error *window_init(const struct stretch *stretch, struct window *window) {
    AUTO_FREE char *path = str_format("/proc/%d/mem", stretch->pid);
    *window = (struct window){.stretch = stretch, .memory = open(path, O_RDWR | O_CLOEXEC)};
    if (window->memory < 0)
        return error_errno(errno, "can't open %s", path);
    window->bytes = mem_alloc(WINDOW_SIZE);
    window->file_bytes = mem_alloc(WINDOW_SIZE);
    return NULL;
}

static void window_deinit(struct window *window) {
    closep(&window->memory);
    free(window->bytes);
    free(window->file_bytes);
}

// It ends early at memory that can't be read.
static void window_read(struct window *window, uint64_t start, size_t size) {
    size = MIN(size, window->stretch->end - start);
    ssize_t count = pread(window->memory, window->bytes, size, (off_t)start);
    window->start = start;
    window->size = MAX(count, 0);
}

// A shared mapping that the program can't write is written through its file, if that is only
// memory.
static bool write_through_file(const struct stretch *stretch, uint64_t address, uint8_t byte) {
    const struct mapping *mapping = stretch->mapping;
    if (!mapping->shared || !mapping->deleted)
        return false;
    AUTO_FREE char *path = str_format("/proc/%d/map_files/%" PRIx64 "-%" PRIx64, stretch->pid,
                                      mapping->start, mapping->end);
    AUTO_CLOSE int file = open(path, O_WRONLY | O_CLOEXEC);
    return pwrite(file, &byte, 1, (off_t)(mapping->offset + address - mapping->start)) == 1;
}

// Restores the byte at that index of the window. Nothing is written once the process has gone.
static struct error *put_back(struct window *window, size_t index, uint8_t byte) {
    uint64_t address = window->start + index;
    if (window->bytes[index] == byte)
        return NULL;
    window->bytes[index] = byte;
    if (pwrite(window->memory, &byte, 1, (off_t)address) >= 0)
        return NULL;
    int failure = errno;
    if (write_through_file(window->stretch, address, byte))
        return NULL;
    return error_errno(failure, "can't take a breakpoint out of the memory of process %d",
                       window->stretch->pid);
}

// ---- Where the place in the file is known ----

// Restores the breakpoints of the window, which begins at `offset` of the file.
static struct error *restore_window(const struct breakpoints *breakpoints, struct window *window,
                                    uint64_t offset) {
    ssize_t count = pread(breakpoints->file, window->file_bytes, window->size, (off_t)offset);
    size_t size = MAX(count, 0);
    for (size_t i = first_from(breakpoints, offset);
         i < breakpoints->count && breakpoints->offsets[i] < offset + size; i++) {
        uint64_t place = breakpoints->offsets[i];
        size_t at = place - offset;
        const uint8_t *memory = window->bytes + at, *file = window->file_bytes + at;
        if (*memory != arch_breakpoint)
            continue;
        size_t before = MIN(at, NEIGHBOURS), after = MIN(size - at - 1, NEIGHBOURS);
        if (run_length(breakpoints, memory, file, place, -1, before) == before &&
            run_length(breakpoints, memory, file, place, 1, after) == after)
            TRY(put_back(window, at, *file));
    }
    return NULL;
}

struct error *breakpoints_restore_at(const struct breakpoints *breakpoints,
                                     const struct stretch *stretch, uint64_t offset) {
    uint64_t end = offset + (stretch->end - stretch->start), page = getpagesize();
    size_t index = first_from(breakpoints, offset);
    if (index == breakpoints->count || breakpoints->offsets[index] >= end)
        return NULL;
    AUTO(window_deinit) struct window window;
    TRY(window_init(stretch, &window));
    // Only the pages that have a probe are read, so that no other is brought in.
    while (index < breakpoints->count && breakpoints->offsets[index] < end) {
        uint64_t from = MAX(breakpoints->offsets[index] / page * page, offset);
        window_read(&window, stretch->start + (from - offset), page - from % page);
        TRY(restore_window(breakpoints, &window, from));
        index = first_from(breakpoints, from / page * page + page);
    }
    return NULL;
}

// ---- Searching ----

static uint64_t key_after(const uint8_t *breakpoint) {
    uint64_t key;
    memcpy(&key, breakpoint + 1, sizeof key);
    return key;
}

static void make_anchors(struct breakpoints *breakpoints) {
    breakpoints->anchors = mem_zeroed(breakpoints->count, sizeof *breakpoints->anchors);
    for (size_t i = 0; i < breakpoints->count; i++) {
        struct anchor *anchor = &breakpoints->anchors[i];
        anchor->offset = breakpoints->offsets[i];
        bool is_crowded =
            i + 1 < breakpoints->count && breakpoints->offsets[i + 1] - anchor->offset <= KEY_SIZE;
        if (is_crowded || anchor->offset < CONTEXT ||
            pread(breakpoints->file, anchor->context, sizeof anchor->context,
                  (off_t)anchor->offset - CONTEXT) <= CONTEXT + KEY_SIZE)
            continue;
        uint64_t key = key_after(anchor->context + CONTEXT);
        // The padding between functions is often breakpoints, and would match this everywhere.
        if (key == arch_breakpoint * (UINT64_MAX / UINT8_MAX))
            continue;
        anchor->same_key = map_get(&breakpoints->by_key, key);
        map_put(&breakpoints->by_key, key, anchor);
    }
}

// How far a window agrees with the file around one of its breakpoints.
struct run {
    const struct anchor *anchor; // the probe that the breakpoint is taken for
    size_t at;                   // its index in the window
    size_t before, after;
};

static struct run run_in_context(const struct breakpoints *breakpoints, const struct window *window,
                                 const struct anchor *anchor, size_t at) {
    const uint8_t *memory = window->bytes + at, *file = anchor->context + CONTEXT;
    return (struct run){
        anchor,
        at,
        run_length(breakpoints, memory, file, anchor->offset, -1, MIN(at, CONTEXT)),
        run_length(breakpoints, memory, file, anchor->offset, 1,
                   MIN(window->size - at - 1, CONTEXT - 1)),
    };
}

// Follows the run as far as it goes in the window, and leaves the file's bytes in `file_bytes`.
static void extend(const struct breakpoints *breakpoints, struct window *window, struct run *run) {
    uint64_t offset = run->anchor->offset;
    size_t before = MIN(run->at, offset);
    const uint8_t *memory = window->bytes + run->at;
    uint8_t *file = window->file_bytes + run->at;
    ssize_t count = pread(breakpoints->file, file - before, before + window->size - run->at,
                          (off_t)(offset - before));
    bool is_read = count > (ssize_t)before;
    run->before = is_read ? run_length(breakpoints, memory, file, offset, -1, before) : 0;
    run->after = is_read ? run_length(breakpoints, memory, file, offset, 1, count - before - 1) : 0;
}

// The first probe whose surroundings this breakpoint shares for a long way.
static bool find_long_run(const struct breakpoints *breakpoints, struct window *window, size_t at,
                          struct run *run) {
    for (const struct anchor *anchor = map_get(&breakpoints->by_key, key_after(window->bytes + at));
         anchor; anchor = anchor->same_key) {
        *run = run_in_context(breakpoints, window, anchor, at);
        if (run->before < CONTEXT && run->after < CONTEXT - 1)
            continue;
        extend(breakpoints, window, run);
        if (run->before + run->after >= LONG_RUN)
            return true;
    }
    return false;
}

// Whether the run reaches back to a place where a function may start, with nothing before that.
static bool starts_a_copy(const struct window *window, const struct run *run) {
    static const uint8_t nothing[NEIGHBOURS];
    size_t back = (window->start + run->at) % FUNCTION_ALIGNMENT, start = run->at - back;
    return back <= run->before && (start < NEIGHBOURS || memcmp(window->bytes + start - NEIGHBOURS,
                                                                nothing, NEIGHBOURS) == 0);
}

// The probe that fits best, for a copy of a function or two.
static bool find_short_run(const struct breakpoints *breakpoints, struct window *window, size_t at,
                           struct run *best) {
    *best = (struct run){0};
    for (const struct anchor *anchor = map_get(&breakpoints->by_key, key_after(window->bytes + at));
         anchor; anchor = anchor->same_key) {
        struct run run = run_in_context(breakpoints, window, anchor, at);
        size_t length = run.before + run.after;
        bool convinces = (run.before >= NEIGHBOURS && length >= SHORT_RUN) ||
                         (length >= SHORTEST_RUN && starts_a_copy(window, &run));
        if (convinces && length > best->before + best->after)
            *best = run;
    }
    if (best->anchor)
        extend(breakpoints, window, best);
    return best->before + best->after > 0;
}

static struct error *restore_run(const struct breakpoints *breakpoints, struct window *window,
                                 const struct run *run) {
    uint64_t offset = run->anchor->offset;
    for (size_t i = first_from(breakpoints, offset - run->before);
         i < breakpoints->count && breakpoints->offsets[i] <= offset + run->after; i++) {
        size_t index = run->at + breakpoints->offsets[i] - offset;
        TRY(put_back(window, index, window->file_bytes[index]));
    }
    return NULL;
}

typedef bool run_finder(const struct breakpoints *breakpoints, struct window *window, size_t at,
                        struct run *run);

// Adds to `*count` for each copy that it finds.
static struct error *search(const struct breakpoints *breakpoints, struct window *window,
                            run_finder *find, size_t *count) {
    for (size_t at = 0; at + KEY_SIZE < window->size; at++) {
        const uint8_t *found =
            memchr(window->bytes + at, arch_breakpoint, window->size - KEY_SIZE - at);
        if (!found)
            break;
        at = found - window->bytes;
        struct run run;
        if (find(breakpoints, window, at, &run)) {
            TRY(restore_run(breakpoints, window, &run));
            at += run.after;
            ++*count;
        }
    }
    return NULL;
}

struct error *breakpoints_restore_copies(struct breakpoints *breakpoints,
                                         const struct stretch *stretch) {
    if (!breakpoints->anchors)
        make_anchors(breakpoints);
    AUTO(window_deinit) struct window window;
    TRY(window_init(stretch, &window));
    size_t count = 0;
    // The windows overlap, so that a breakpoint near the edge of one is well inside another.
    for (uint64_t start = stretch->start; start < stretch->end;
         start += WINDOW_SIZE - WINDOW_OVERLAP) {
        window_read(&window, start, WINDOW_SIZE);
        TRY(search(breakpoints, &window, find_long_run, &count));
    }
    // In much code, some of the program's own bytes would pass for a short copy by chance.
    if (count || !stretch->mapping->executable || stretch->end - stretch->start > WINDOW_SIZE)
        return NULL;
    window_read(&window, stretch->start, WINDOW_SIZE);
    return search(breakpoints, &window, find_short_run, &count);
}
