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
    // In a search, a breakpoint is recognised by the bytes that follow it, and confirmed by those
    // around it. Fewer will do if they reach back to where a function may start.
    KEY_SIZE = sizeof(uint64_t),
    CONTEXT = 64,
    LONG_RUN = 48,
    SHORT_RUN = 12,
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
        anchor->same_key = map_get(&breakpoints->by_key, key);
        map_put(&breakpoints->by_key, key, anchor);
    }
}

// The probe that the breakpoint at this index of the window was copied from, or NULL.
static const struct anchor *find_anchor(const struct breakpoints *breakpoints,
                                        const struct window *window, size_t at) {
    const uint8_t *memory = window->bytes + at;
    const struct anchor *best = NULL;
    size_t longest = 0;
    for (const struct anchor *anchor = map_get(&breakpoints->by_key, key_after(memory));
         anchor && longest < sizeof anchor->context - 1; anchor = anchor->same_key) {
        const uint8_t *file = anchor->context + CONTEXT;
        size_t before = run_length(breakpoints, memory, file, anchor->offset, -1, MIN(at, CONTEXT));
        size_t after = run_length(breakpoints, memory, file, anchor->offset, 1,
                                  MIN(window->size - at - 1, CONTEXT - 1));
        bool convincing =
            (before >= NEIGHBOURS && before + after >= LONG_RUN) ||
            (before >= (window->start + at) % FUNCTION_ALIGNMENT && before + after >= SHORT_RUN);
        if (convincing && before + after > longest) {
            best = anchor;
            longest = before + after;
        }
    }
    return best;
}

// Restores every breakpoint of the copy that has the anchor at this index, as far as the copy
// reaches in the window.
static struct error *restore_copy(const struct breakpoints *breakpoints, struct window *window,
                                  const struct anchor *anchor, size_t at) {
    size_t before = MIN(at, anchor->offset);
    uint8_t *file = window->file_bytes + at;
    ssize_t count = pread(breakpoints->file, file - before, before + window->size - at,
                          (off_t)(anchor->offset - before));
    if (count <= (ssize_t)before)
        return NULL;
    const uint8_t *memory = window->bytes + at;
    uint64_t first =
        anchor->offset - run_length(breakpoints, memory, file, anchor->offset, -1, before);
    uint64_t last = anchor->offset +
                    run_length(breakpoints, memory, file, anchor->offset, 1, count - before - 1);
    for (size_t i = first_from(breakpoints, first);
         i < breakpoints->count && breakpoints->offsets[i] <= last; i++) {
        size_t index = at + breakpoints->offsets[i] - anchor->offset;
        TRY(put_back(window, index, window->file_bytes[index]));
    }
    return NULL;
}

struct error *breakpoints_restore_copies(struct breakpoints *breakpoints,
                                         const struct stretch *stretch) {
    if (!breakpoints->anchors)
        make_anchors(breakpoints);
    AUTO(window_deinit) struct window window;
    TRY(window_init(stretch, &window));
    // The windows overlap, so that a breakpoint near the edge of one is inside another.
    for (uint64_t start = stretch->start; start < stretch->end;
         start += WINDOW_SIZE - WINDOW_OVERLAP) {
        window_read(&window, start, WINDOW_SIZE);
        bool is_last = start + window.size == stretch->end;
        size_t margin = is_last ? KEY_SIZE : CONTEXT;
        for (size_t at = start == stretch->start ? 0 : CONTEXT; at + margin < window.size; at++) {
            const uint8_t *found =
                memchr(window.bytes + at, arch_breakpoint, window.size - margin - at);
            if (!found)
                break;
            at = found - window.bytes;
            const struct anchor *anchor = find_anchor(breakpoints, &window, at);
            if (anchor)
                TRY(restore_copy(breakpoints, &window, anchor, at));
        }
        if (is_last)
            break;
    }
    return NULL;
}
