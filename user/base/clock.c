#include "base/clock.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <time.h>

#include "base/io.h"
#include "base/units.h"

static uint64_t read_clock(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * SECOND + now.tv_nsec;
}

static int64_t namespace_offset;

static void read_namespace_offset(void) {
    AUTO(buf_deinit) struct buf offsets = {0};
    error_destroy(io_read_path("/proc/self/timens_offsets", 4096, &offsets));
    int64_t seconds, nanoseconds;
    if (sscanf(buf_text(&offsets), "monotonic %" SCNd64 " %" SCNd64, &seconds, &nanoseconds) == 2)
        namespace_offset = seconds * (int64_t)SECOND + nanoseconds;
}

// A time namespace shifts the clock for this process, but not for BPF.
uint64_t clock_monotonic(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, read_namespace_offset);
    return read_clock(CLOCK_MONOTONIC) - namespace_offset;
}

uint64_t clock_wall(void) {
    return read_clock(CLOCK_REALTIME);
}

void clock_add_utc(struct buf *out, uint64_t wall) {
    // Most times fall in the same second as the one before.
    static _Thread_local char prefix[sizeof "2026-12-25T08:41:26."];
    static _Thread_local time_t prefix_second = -1;
    time_t second = (time_t)(wall / SECOND);
    if (second != prefix_second) {
        struct tm fields;
        strftime(prefix, sizeof prefix, "%Y-%m-%dT%H:%M:%S.", gmtime_r(&second, &fields));
        prefix_second = second;
    }
    buf_add(out, prefix, sizeof prefix - 1);
    buf_add_padded(out, wall % SECOND, 9);
    buf_add_char(out, 'Z');
}
