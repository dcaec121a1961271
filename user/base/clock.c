#include "base/clock.h"

#include <time.h>

#include "base/units.h"

static uint64_t read_clock(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * SECOND + now.tv_nsec;
}

uint64_t clock_monotonic(void) {
    return read_clock(CLOCK_MONOTONIC);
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
